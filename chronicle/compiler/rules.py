"""A compiled set of rules."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from chronicle.compiler import model as m
from chronicle.events.time import INFINITY
from chronicle.language.diagnostics import Diagnostic

Tables = Mapping[str, Sequence[Mapping[str, Any]]]

# A file that declares this bears on all others.
ANY_NAME = ""

_TOKEN = re.compile(
    r"""(?://|#)[^\n]*|/\*.*?\*/|("[^"\n]*"|'[^'\n]*'|\w+|(?<=\n)[ \t]*-|[^\s;])""", re.DOTALL
)


@dataclass(eq=False, repr=False)
class Rules:
    ordered: list[m.Rule]  # each after those that it reads
    unit: int
    tables: Tables
    warnings: list[Diagnostic]
    files: Mapping[str, str]  # the texts that they were compiled from, by name
    serials: Mapping[str, int] = field(default_factory=dict)  # see `alternatives.number`
    constants: Mapping[str, set[str]] = field(default_factory=dict)  # each with the files whose rules use it
    declared: Mapping[str, set[str]] = field(default_factory=dict)  # by file: the names that others can use
    table_digests: Mapping[str, str] = field(default_factory=dict)  # of the tables that it needs

    def __repr__(self) -> str:
        return f"<Rules: {', '.join(self.names)}>"

    @property
    def chronicles(self) -> list[m.Chronicle]:
        return [rule for rule in self.ordered if isinstance(rule, m.Chronicle)]

    @property
    def chronicle_names(self) -> list[str]:
        """Those that are not private, each once, however many alternatives have it."""
        return list(dict.fromkeys(chronicle.name for chronicle in self.chronicles if not chronicle.private))

    @property
    def states(self) -> list[m.State]:
        return [rule for rule in self.ordered if isinstance(rule, m.State) and not rule.hidden]

    @property
    def models(self) -> list[m.State]:
        """The states that run models, weighted states and plans."""
        return [rule for rule in self.ordered if isinstance(rule, m.State) and rule.model]

    def bodies(self) -> Iterator[m.Chronicle]:
        """Every chronicle, and every block of a state."""
        return (body for rule in self.ordered for body in rule.bodies())

    def sides(self) -> Iterator[m.Selector]:
        """Those of every pattern."""
        return (side for rule in self.ordered for pattern in rule.patterns() for side in pattern.sides)

    @cached_property
    def names(self) -> list[str]:
        """In the order written."""
        written = sorted([*self.chronicles, *self.states], key=lambda rule: (rule.file, rule.place.start))
        return list(dict.fromkeys(rule.name for rule in written))

    @cached_property
    def public_names(self) -> list[str]:
        """Those under which results come out."""
        private = {rule.name for rule in self.ordered if rule.private}
        return [name for name in self.names if name not in private]

    @cached_property
    def types(self) -> frozenset[str] | None:
        """The types of the input events that the engine wants to see, or None for all."""
        types = [side.type for side in self.sides() if not isinstance(side.source, m.Schedule)]
        return None if None in types else frozenset([*filter(None, types), *self.names])

    @cached_property
    def awaited(self) -> dict[m.Rule, frozenset[str] | None]:
        """For each rule, the types of input event that it depends on, through the hierarchy. None means any."""
        found: dict[m.Rule, frozenset[str] | None] = {}
        for rule in self.ordered:
            types = [side.type for pattern in rule.patterns() for side in pattern.sides if side.hears_input]
            below = [found[read] for read in rule.reads]
            # A rule that reads no input waits for all of it, and so must the rules that read that one.
            is_open = None in types or None in below or not (types or below)
            found[rule] = None if is_open else frozenset(filter(None, types)).union(*filter(None, below))
        return found

    @cached_property
    def tables_needed(self) -> set[str]:
        return {name for rule in self.ordered for name in tables_of(rule)}

    @cached_property
    def delay(self) -> int:
        """All results before watermark - delay are out."""
        return max((rule.delay for rule in self.ordered), default=0)

    @cached_property
    def history(self) -> int:
        """How much of the past rebuilds every open instance, through the hierarchy."""
        spans: dict[m.Rule, int] = {}
        for rule in self.ordered:
            spans[rule] = max(rule.horizon, rule.delay) + max((spans[read] for read in rule.reads), default=0)
        return min(INFINITY, max(spans.values(), default=0))

    @cached_property
    def remembers(self) -> bool:
        """Whether results also depend on events older than `history`."""
        stateful = any(not isinstance(rule, m.Chronicle) or rule.thinned for rule in self.ordered)
        counts = [one.range.count for body in self.bodies() for one in body.watches()]
        return stateful or any(counts) or any(side.source for side in self.sides())

    def only(self, wanted: Iterable[m.Rule]) -> Rules:
        """The wanted rules, and those that they read."""
        kept = set(wanted)
        for rule in reversed(self.ordered):
            if rule in kept:
                kept.update(rule.reads)
        return replace(self, ordered=[rule for rule in self.ordered if rule in kept])


def fingerprint(rules: Rules) -> None:
    """Pass: name each rule's stored state by its words, so that comments, layout and file do not count."""
    rules.table_digests = tables = {name: table_digest(rules.tables, name) for name in rules.tables_needed}
    for rule in rules.ordered:
        words = words_of(rule.text)
        upstream = sorted(read.fingerprint for read in rule.reads)
        inputs = [side.input for pattern in rule.patterns() for side in pattern.sides]
        identity = [rule.name, getattr(rule, "twin", 0), rules.unit, inputs]
        rule.fingerprint = digest(
            repr([identity, words, upstream, [tables[name] for name in sorted(tables_of(rule))]])
        )


def words_of(text: str) -> list[str]:
    """Without comments and layout."""
    return [word.strip(" \t") for word in _TOKEN.findall(text) if word]


def table_digest(tables: Tables, name: str) -> str:
    return digest(repr(tables.get(name)))


def tables_of(rule: m.Rule) -> set[str]:
    population = [rule.model.table] if isinstance(rule, m.State) and rule.model and rule.model.table else []
    return {*population, *(lookup.table for body in rule.bodies() for lookup in body.lookups())}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
