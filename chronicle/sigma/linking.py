"""Joins the documents of all files: each rule with its filters, each correlation with the rules that it reads."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Final

from chronicle.sigma.model import Document, Rule, Untranslatable, listed
from chronicle.sigma.sources import views
from chronicle.sigma.spelling import identifier, unused

_MOST_READ: Final = 500  # by one correlation, directly or through others
_LONGEST_CHAIN: Final = 20
_OPERAND: Final = re.compile(r"\b(?!(?:and|or|not)\b)\w+")


class Collection:
    def __init__(self, documents: list[Document], taken: set[str]) -> None:
        """No rule gets one of the names that are `taken`."""
        sound = [one for one in documents if not one.fault]
        rules = [one for one in sound if one.kind != "filter"]
        self._by_reference: dict[str, list[Document]] = defaultdict(list)
        for rule in rules:
            for reference in {str(rule.body.get("id", "")).lower(), str(rule.body.get("name", ""))} - {""}:
                self._by_reference[reference].append(rule)
        self._names = _names(rules, taken)
        self._filters: dict[Document, list[Document]] = defaultdict(list)
        self._filtered: Counter[Document] = Counter()
        for one in sound:
            if one.kind == "filter":
                self._add_filter(one, rules)

    def name_of(self, rule: Document) -> str:
        return self._names[rule]

    def private(self, loaded: Iterable[Document]) -> set[Document]:
        """The rules that the correlations among `loaded` read, unless one of those says `generate`."""
        read: dict[bool, set[Document]] = {True: set(), False: set()}
        for one in loaded:
            if one.kind == "correlation":
                generates = True in (one.body.get("generate"), one.body["correlation"].get("generate"))
                read[generates].update(rule for name in _references(one) for rule in self._named(name))
        return read[False] - read[True]

    def count_filtered(self, filter: Document) -> int:
        if not self._filtered[filter]:
            raise Untranslatable(
                "no detection has both its log source and one of the ids or names in its `rules`"
            )
        return self._filtered[filter]

    def linked(self, rule: Document) -> Rule:
        return self._linked(rule, (), count())

    def _linked(self, rule: Document, above: tuple[Document, ...], visits: Iterator[int]) -> Rule:
        if rule in above:
            raise Untranslatable(f"'{rule.title}' reads itself")
        if next(visits) > _MOST_READ or len(above) > _LONGEST_CHAIN:
            raise Untranslatable(
                f"it reads more than {_MOST_READ} rules, or a chain of over {_LONGEST_CHAIN}"
            )
        reads = {}
        for reference in _references(rule) if rule.kind == "correlation" else ():
            found = self._named(reference)
            if len(found) != 1:
                raise Untranslatable(f"{len(found) or 'no'} rules have the id or name '{reference}'")
            reads[reference] = self._linked(found[0], (*above, rule), visits)
        return Rule(rule.body, [one.body for one in self._filters[rule]], reads)

    def _named(self, reference: str) -> list[Document]:
        return self._by_reference.get(reference) or self._by_reference.get(reference.lower(), [])

    def _add_filter(self, filter: Document, rules: list[Document]) -> None:
        references = [str(one) for one in listed(filter.body["filter"].get("rules"))]
        if [one.lower() for one in references] not in ([], ["any"]):
            rules = list(dict.fromkeys(rule for one in references for rule in self._named(one)))
        wanted = {key: filter.body["logsource"].get(key) for key in ("category", "product", "service")}
        for rule in rules:
            source = rule.body.get("logsource")
            if isinstance(source, dict) and all(
                value in (None, source.get(key)) for key, value in wanted.items()
            ):
                self._filters[rule].append(filter)
                self._filtered[filter] += 1


def _references(correlation: Document) -> list[str]:
    section = correlation.body["correlation"]
    if not section.get("rules") and isinstance(section.get("condition"), str):
        return _OPERAND.findall(section["condition"])
    return [str(one) for one in listed(section.get("rules"))]


def _names(rules: list[Document], taken: set[str]) -> dict[Document, str]:
    """Where names clash, each gets a suffix of its own, so that no name depends on the order of the files.

    A chronicle with the name of an event type would stand in for those events.
    """
    taken = taken | {
        type for rule in rules for view in views(rule.body.get("logsource")) for type in view.types
    }
    wished = {rule: identifier(str(rule.body.get("name") or rule.title.lower()), "rule") for rule in rules}
    wishes = Counter(wished.values())
    names = {rule: name for rule, name in wished.items() if wishes[name] == 1 and name not in taken}
    taken |= set(names.values())
    for number, rule in enumerate(rule for rule in rules if rule not in names):
        own = str(rule.body.get("id") or hashlib.sha256(ascii(rule.body).encode()).hexdigest())
        name = identifier(f"{wished[rule]} {own[:8]}", "rule")
        names[rule] = unused(f"{name}_{number + 1}", taken) if name in taken else name
        taken.add(names[rule])
    return names
