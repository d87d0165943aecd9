"""Keeps each Sigma file's translation beside it. Only translations are compiled, so a store opens without pySigma."""

from msgspec import json

from chronicle import RuleError, sigma
from chronicle.extras import MissingExtra
from chronicle.language.diagnostics import Findings
from chronicle.language.parser import parse

from ..refusal import Refusal
from ..store.definitions import PIPELINES, Edits
from .changes import refusal_of
from .rulebook import Rulebook


def with_translations(rulebook: Rulebook, edits: Edits) -> Edits:
    """The edits as they are stored. A Sigma file can change the translation of any other, as a filter does."""
    given = {name: text for (kind, name), text in edits.items() if kind == "rules"}
    sources = {name: text for name, text in given.items() if sigma.is_sigma(name)}
    pipelines = edits.get(PIPELINES, rulebook.definitions.get(PIPELINES))
    if not (sources or pipelines != rulebook.definitions.get(PIPELINES) or _takes_a_name(rulebook, given)):
        return edits
    written = {
        name: text for name, text in rulebook.files.items() if not sigma.is_sigma(name)
    } | rulebook.sigma
    files = {name: text for name, text in (written | given).items() if text is not None}
    try:
        texts = sigma.translate(
            files, json.decode(pipelines or "[]", type=tuple[sigma.Pipeline, ...]), _types_read(rulebook)
        )
    except MissingExtra as error:
        raise Refusal(501, str(error)) from None
    except RuleError as error:
        raise refusal_of(error) from None
    stored = dict(edits)
    for name, text in sources.items():
        if text != rulebook.sigma.get(name):
            stored["sigma", name] = text
    for name, text in texts.items():
        if name in sources or text != rulebook.files.get(name):
            stored["rules", name] = text
            if rulebook.off and ("sigma", name) not in stored:
                stored |= _switches_moved(rulebook, name, text)
    return stored


def _types_read(rulebook: Rulebook) -> set[str]:
    """A rule whose title gave it such a name would stand in for those events, and silence their readers."""
    rules = rulebook.rules
    return {side.type for side in rules.sides() if side.type and side.hears_input} - set(rules.names)


def _switches_moved(rulebook: Rulebook, file: str, translation: str) -> Edits:
    """A namesake in another file renames a rule. If it was off, it stays so."""
    old, new = (
        sigma.rule_names(parse(text, file, Findings())) for text in (rulebook.files[file], translation)
    )
    edits: Edits = {}
    for before, after in zip(old, new, strict=True) if len(old) == len(new) else ():
        if before in rulebook.off and before != after:
            edits |= {("off", before): None, ("off", after): rulebook.definitions["off", before]}
    return edits


def as_uploaded(rulebook: Rulebook, edits: Edits) -> Edits:
    """`with_translations`, but it refuses files that give no rule at all, and edits that cost another file one."""
    stored = with_translations(rulebook, edits)
    texts = {name: text for (kind, name), text in stored.items() if kind == "rules" and text}
    files = {name: text for (kind, name), text in edits.items() if kind == "rules" and text is not None}
    if files and all(map(sigma.is_sigma, files)):
        try:
            sigma.refuse_if_all_skipped(files, texts)
        except RuleError as error:
            raise refusal_of(error) from None
    for name in sorted(texts.keys() - files.keys()):
        known = {one.line for one in rulebook.skipped[name]}
        for lost in sigma.skipped(name, rulebook.sigma[name], texts[name]):
            if lost.line not in known:
                raise Refusal(409, f"{name} needs the rules as they are; after this change, {lost.message}")
    return stored


def _takes_a_name(rulebook: Rulebook, given: dict[str, str | None]) -> bool:
    """Whether a file declares the name of a Sigma rule, which must then get another."""
    if not (rulebook.sigma and given):
        return False
    declared = sigma.declared_names({name: text for name, text in given.items() if text})
    return any(rule.name in declared for rule in rulebook.rules.ordered if rule.file in rulebook.sigma)
