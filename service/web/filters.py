"""The filters that several queries share: names of rules, and `where=`."""

from chronicle import Rules
from chronicle.events.values import canonical
from chronicle.language.diagnostics import did_you_mean

from ..refusal import Refusal


def conditions(where: list[str]) -> list[tuple[str, str]]:
    for condition in where:
        if ":" not in condition:
            raise Refusal(422, f"where: write VARIABLE:VALUE, not {condition!r}")
    return [(name.removeprefix("?"), value) for name, _, value in (text.partition(":") for text in where)]


def canonical_conditions(where: list[str]) -> list[tuple[str, object]]:
    """With each value in the form under which it joins."""
    return [(name, canonical(value)) for name, value in conditions(where)]


def misspellings(rules: Rules, names: list[str], where: list[str]) -> dict[str, list[str]]:
    """Notes for an empty answer. They are no errors, since results outlast their rules."""
    notes = [
        f"there is no rule {name!r}; {did_you_mean(name, rules.names, 'it may have been removed')}"
        for name in names
        if name not in rules.names
    ]
    if where and not notes:
        bodies = [
            body
            for rule in rules.ordered
            if not names or rule.written_name in names
            for body in rule.bodies()
        ]
        known = sorted({name for body in bodies for name in body.variables if "#" not in name})
        listed = f"there are {', '.join(known[:20]) or 'none'}{', ...' * (len(known) > 20)}"
        notes = [
            f"there is no variable {name!r}; {did_you_mean(name, known, listed)}"
            for name, _ in conditions(where)
            if name not in known
        ]
    return {"notes": notes} if notes else {}
