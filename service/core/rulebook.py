"""The rule files and tables that are installed at one position of the log."""

import hashlib
from functools import cached_property
from typing import Any, Final

from msgspec import json

from chronicle import Rules
from chronicle.batch.hints import fields_read
from chronicle.cache import compiled
from chronicle.compiler.model import Chronicle, Rule, State, names, walk
from chronicle.events.fields import START_FIELDS
from chronicle.language import syntax
from chronicle.language.diagnostics import Diagnostic, Findings
from chronicle.language.parser import parse
from chronicle.sigma import skipped

from ..store.definitions import DefinitionKind, Definitions, Edits

# The key under which the serial numbers of the rules' alternatives are stored. The compiler keeps them across
# edits, so that the ids of results stay the same.
SERIALS: Final[tuple[DefinitionKind, str]] = ("serials", "")


class Rulebook:
    """The definitions, and what is compiled from them. It is immutable, so any thread may read it."""

    def __init__(self, definitions: Definitions, time_unit: str, earlier: Rules | None = None) -> None:
        self.definitions = definitions
        self._earlier = earlier
        self._time_unit = time_unit
        self.files = {name: text for (kind, name), text in sorted(definitions.items()) if kind == "rules"}
        self.sigma = {name: text for (kind, name), text in definitions.items() if kind == "sigma"}
        # The names of the rules that are switched off.
        self.off = {name for kind, name in definitions if kind == "off"}

    @cached_property
    def version(self) -> str:
        """Changes with the rule files, and with which rules are off."""
        return hashlib.sha256(json.encode([self.files, self.sigma, sorted(self.off)])).hexdigest()[:16]

    @cached_property
    def tables(self) -> dict[str, list[dict[str, Any]]]:
        return {name: json.decode(text) for (kind, name), text in self.definitions.items() if kind == "table"}

    @cached_property
    def rules(self) -> Rules:
        """The compiled rules. Raises RuleError.

        Tables are checked against the rules only at an upload, so that a stored rulebook always opens.
        """
        serials = json.decode(self.definitions.get(SERIALS, "{}"))
        rules = compiled(
            self.files, self._time_unit, self.tables, self._earlier, fitted=False, serials=serials
        )
        self._earlier = None
        return rules

    @cached_property
    def skipped(self) -> dict[str, list[Diagnostic]]:
        """For each Sigma file, a warning for each rule that could not be translated."""
        return {name: skipped(name, text, self.files[name]) for name, text in self.sigma.items()}

    def warnings(self, file: str) -> list[Diagnostic]:
        return [one for one in self.rules.warnings if one.file == file] + self.skipped.get(file, [])

    def as_written(self, file: str) -> str | None:
        return self.sigma.get(file, self.files.get(file))

    @cached_property
    def switched_on(self) -> list[Rule]:
        """The rules that announce their results. One that is off still runs for those that read it."""
        return [rule for rule in self.rules.ordered if rule.name not in self.off]

    def changed_since(self, old: Rulebook) -> list[Rule]:
        """The rules that are on, and that `old` has not been running."""
        known = {rule.fingerprint for rule in old.switched_on}
        return [rule for rule in self.switched_on if rule.fingerprint not in known]

    @cached_property
    def fields(self) -> list[str]:
        return fields_read(self.rules)

    @cached_property
    def time_fields(self) -> set[str]:
        """The fields that rules read as times, beside an event's own."""
        fields = set(START_FIELDS)
        for body in self.rules.bodies():
            nodes = body.nodes()
            calls = [node for node in nodes if isinstance(node, syntax.Operation) and node.operator == "time"]
            read = {one.name for call in calls for one in walk(call) if isinstance(one, syntax.Variable)}
            slots = (slot for pattern in body.patterns() for side in pattern.sides for slot in side.slots)
            fields |= {field.name for field, term in slots if field.name and read.intersection(names([term]))}
        return fields

    def edited(self, edits: Edits) -> Rulebook:
        definitions = {key: text for key, text in {**self.definitions, **edits}.items() if text is not None}
        if definitions != self.definitions and (self.rules.serials or SERIALS in definitions):
            definitions[SERIALS] = json.encode(self.rules.serials).decode()
        return self.replaced(definitions)

    def replaced(self, definitions: Definitions) -> Rulebook:
        """The rulebook of other definitions. It takes from this one what need not be compiled again."""
        if definitions == self.definitions:
            return self
        return Rulebook(definitions, self._time_unit, vars(self).get("rules"))

    def overridden(self, file: str, text: str) -> Rulebook:
        """A rulebook with `text` as `file`, whose declarations replace those of the same names in other files."""
        declared = {_declared(node) for node in parse(text, file, Findings())}
        edits: Edits = {("rules", file): text}
        names = {name for _, name in declared}
        for name in {name for name, own in self.rules.declared.items() if own & names} - {file}:
            nodes = parse(self.files[name], name, Findings())
            # Blank lines keep the line numbers of the other declarations, which an error may name.
            kept, line = "", 1
            for place in (node.place for node in nodes if _declared(node) not in declared):
                kept += "\n" * (place.line - line) + f" {place.text}"
                line = place.line + place.text.count("\n")
            edits["rules", name] = kept
        return self.edited(edits)


def meta_of(rule: Rule) -> dict[str, object] | None:
    """Its `meta` as written, or None if it has none."""
    if isinstance(rule, State):
        return next((one.meta for one in rule.definitions if one.meta is not None), None)
    return rule.meta or None if isinstance(rule, Chronicle) else None


def _declared(node: syntax.Node) -> tuple[str, str]:
    is_rule = isinstance(node, (syntax.Chronicle, syntax.State))
    return "rule" if is_rule else type(node).__name__, syntax.declared_name(node)
