"""Events that nearly matched a pattern, and what was wrong with each."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice

from chronicle.compiler import model as m
from chronicle.engine import FieldReader, arguments, spellings
from chronicle.engine.inspect import Analysis, Change, Entry, Evidence, Values, Window
from chronicle.events.event import Event
from chronicle.events.time import FOREVER
from chronicle.events.values import TRUE, canonical, number
from chronicle.explain.answer import CitedEvent
from chronicle.explain.words.conditions import condition
from chronicle.explain.words.phrases import Phrases, backquoted, flattened, listed, value
from chronicle.language.diagnostics import did_you_mean
from chronicle.language.syntax import Constant, Term, Variable

# How many events of a type are scanned for those with the right key.
_SCANNED = 50_000
_TRIED = 50
_SHOWN = 2
# The weight of having the wrong key. Somebody else's event is further off than one's own with two faults.
_OTHER_KEY = 2.5

# What is wrong with an event: how much it weighs, and in words.
Objection = tuple[float, str]
# For a pattern of an analysis: the same two, as recorded with the events of all keys.
WithAllKeys = Callable[[Analysis, m.Pattern], tuple[Analysis, m.Pattern]]


class NearMatches:
    def __init__(
        self,
        analysis: Analysis,
        evidence: Evidence,
        phrases: Phrases,
        types: Collection[str],
        with_all_keys: WithAllKeys,
    ) -> None:
        self.analysis = analysis
        self.evidence = evidence
        self.phrases = phrases
        self.types = types
        self.with_all_keys = with_all_keys

    def unheard_of(self, pattern: m.Pattern) -> str:
        """Empty unless no event at all has the pattern's type, or none that has it sets the attribute."""
        types = [
            side.type for side in pattern.sides if side.type and (side.input or _is_input_attribute(side))
        ]
        if len(types) < len(pattern.sides) or any(map(self.analysis.was_offered, pattern.sides)):
            return ""
        analysis, pattern = self.with_all_keys(self.analysis, pattern)
        if any(map(analysis.was_offered, pattern.sides)):
            return ""
        if lacking := analysis.lacking(pattern):
            return listed(
                f"{count:,} {backquoted(types[0])} lacked `{field}`" for field, count in lacking.items()
            )
        if any(type in self.types for type in types):
            return ""
        hint = did_you_mean(types[0], [type for type in islice(self.types, 1000) if type.isprintable()])
        whole = (self.analysis.since, self.analysis.until) == (-FOREVER, FOREVER)
        which = "no event" if whole else "no event around then"
        return f"{which} has the type {backquoted(types[0])}" + (f" ({hint})" if hint else "")

    def within(
        self,
        pattern: m.Pattern,
        known: Values,
        window: Window,
        focus: int,
        counted: bool = False,
    ) -> list[CitedEvent]:
        """The nearest matches in a window. With `counted`, the pattern is that of a count or an aggregate.

        Otherwise the attempt's own events are left out, and one of another key is shown if there is nothing closer.
        """
        found: dict[object, tuple[float, int, Event, list[Objection]]] = {}
        analysis, _ = self.with_all_keys(self.analysis, pattern)
        for side in pattern.sides:
            for entry in self._candidates(side, known, analysis.offered(side, window, focus)):
                objections = self._objections(pattern, side, entry.event, known)
                if counted or not self.evidence.attempt.takes(entry):
                    rank = sum(weight for weight, _ in objections), abs(entry.time - focus)
                    if rank < found.get(entry.event.order(), (float("inf"), 0))[:2]:
                        found[entry.event.order()] = (*rank, entry.event, objections)
        ranked = sorted(
            (one for one in found.values() if 0 < one[0] <= _OTHER_KEY + 1), key=lambda one: one[:2]
        )
        best = [one for one in ranked[:_SHOWN] if one[0] < _OTHER_KEY or (not counted and one is ranked[0])]
        return [
            self.phrases.cite("near", event, "; ".join(text for _, text in objections))
            for _, _, event, objections in best
        ]

    def _candidates(self, side: m.Selector, known: Values, offered: Iterator[Entry]) -> list[Entry]:
        entries = list(islice(offered, _SCANNED))
        alike = entries
        for field, term in side.slots if len(entries) > _TRIED else ():
            if isinstance(term, Variable) and term.name in known:
                read, wanted = FieldReader(field).read, loosely(known[term.name])
                alike = [entry for entry in alike if loosely(canonical(read(entry.event))) == wanted]
        return alike[:_TRIED] + (entries[:_TRIED] if alike is not entries else [])

    def _objections(
        self, pattern: m.Pattern, side: m.Selector, event: Event, known: Values
    ) -> list[Objection]:
        args = arguments(event)
        if side.arity and (not side.declared if args is None else len(args) != side.arity):
            has = (
                "no `args`, so name its fields in the pattern"
                if args is None
                else f"{len(args)} `args`, not {side.arity}"
            )
            return [(1, f"it has {has}")]
        values: Values = {}
        objections = [
            objection
            for field, term in side.slots
            for objection in self._of_field(field, term, event, known, values)
        ]
        if all(
            values.get(name) is not None
            for name in m.names([term for _, term in side.slots if not _optional(term)])
        ):
            objections += self._of_where(pattern, values, conditions=not objections)
        return objections

    def _of_field(
        self, field: m.Field, term: Term, event: Event, known: Values, values: Values
    ) -> Iterator[Objection]:
        found = canonical(FieldReader(field).read(event))
        what = f"`{field.name}`" if field.name else f"argument {(field.position or 0) + 1}"
        if isinstance(event, Change) and field.name:
            what = f"{field.name} value"
        if isinstance(term, Variable):
            earlier = values.setdefault(term.name, found)
            wanted = known.get(term.name, earlier)
        if found is None:
            if not _optional(term) and (field.position is None or isinstance(term, (Variable, Constant))):
                names = [name for name, _ in flattened(event.record()) if name.isprintable()]
                hint = did_you_mean(field.name or "", [name for name in names if name != field.name])
                yield 1, f"it has no {what}" + (f" ({hint})" if hint else "")
        elif isinstance(term, Constant) and found not in spellings(term):
            yield (
                0.5 if loosely(found) == loosely(term.value) else 1,
                f"its {what} is {value(found)}, not {value(term.value)}",
            )
        elif isinstance(term, Variable) and wanted != found:
            weight = 0.5 if loosely(found) == loosely(wanted) else _OTHER_KEY if term.name in known else 1
            yield weight, f"its {what} is {value(found)}, but ?{term.name} is {value(wanted)}"

    def _of_where(self, pattern: m.Pattern, values: Values, conditions: bool) -> list[Objection]:
        evidence = self.evidence.assuming(values)
        timeless = [
            one for one in pattern.conditions if not any(isinstance(part, m.Instant) for part in m.walk(one))
        ]
        return [
            (
                0.6 + 0.4 * evidence.shortfall(test),
                f"it fails `{test.place.one_line}`, as {condition(test, evidence, self.phrases)}",
            )
            for test in pattern.filters + (timeless if conditions else [])
            if evidence.value(test) != TRUE
        ]


def _optional(term: Term) -> bool:
    return isinstance(term, Variable) and term.optional


def _is_input_attribute(side: m.Selector) -> bool:
    return isinstance(side.source, m.Attribute) and not side.source.state


def loosely(given: object) -> object:
    """The same for values that differ only in letter case, spaces or leading zeros."""
    if not isinstance(given, str):
        return given
    text = given.strip().casefold()
    return text if (amount := number(text)) is None else amount
