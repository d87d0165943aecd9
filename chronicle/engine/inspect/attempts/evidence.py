"""The numbers and the events behind a verdict."""

from dataclasses import dataclass, replace

from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.engine.evaluation.holds import Timelines
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.inspect.attempts.attempt import Attempt
from chronicle.engine.inspect.attempts.examiner import Examiner
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.buffer import Entry, first_from
from chronicle.engine.matching.scope import Scope
from chronicle.events.event import Event
from chronicle.language.syntax import Node


@dataclass(frozen=True)
class Bounds:
    """A range. `first` and `last` are its ends as written; `low` and `high` are the first and last time inside it."""

    first: int
    last: int
    low: int
    high: int
    # False if it reaches back into time whose events have been purged.
    known: bool


@dataclass(frozen=True)
class AttributeValue:
    """One attribute at the start of a `hold`. `value` and `since` are None if it had not been set by then."""

    args: object
    value: object
    # The change that gave it the value.
    since: Event | None
    # Its next change, if there was one, and the value after that.
    until: Event | None
    next_value: object


class Evidence:
    """What the statements of a rule read in one attempt. A range is named by the pattern of its statement."""

    def __init__(self, examiner: Examiner, attempt: Attempt) -> None:
        self.attempt = attempt
        self._examiner = examiner
        self._values = attempt.values

    def _scope(self) -> Scope:
        self._examiner.load(replace(self.attempt, values=self._values))
        return self._examiner.scope

    def _watch(self, pattern: m.Pattern) -> Watch:
        return self._examiner.recording.watches[pattern]

    def assuming(self, values: Values) -> Evidence:
        """The same, with other values for some variables."""
        return Evidence(self._examiner, replace(self.attempt, values=self._values | values))

    def value(self, expression: Node) -> object:
        """Canonical; None if it is missing or cannot be computed. A `lookup` leaves its variables bound to the row."""
        scope = self._scope()
        value = self._examiner.expressions.value(expression)
        self._values = dict(zip(self._examiner.parts.slots, scope.values, strict=True))
        return value

    def shortfall(self, condition: Node) -> float:
        """How widely a condition failed: from 0, for the narrowest of misses, toward 0.9."""
        self._scope()
        return self._examiner.expressions.shortfall(condition)

    def time_of(self, point: str) -> int:
        return self._examiner.parts.time_point(Moment(point)).at(self._scope())

    def bounds(self, pattern: m.Pattern) -> Bounds:
        watch, scope = self._watch(pattern), self._scope()
        span = watch.span
        return Bounds(
            span.first.at(scope), span.last.at(scope), span.low(scope), span.high(scope), watch.known(scope)
        )

    def events_in(self, pattern: m.Pattern) -> list[Event]:
        """The events that count in a range."""
        watch = self._watch(pattern)
        watch.locate(self._scope())
        return [entry.event for entry in watch.found[watch.first : watch.last]]

    def just_outside(self, pattern: m.Pattern) -> list[Entry]:
        """The last match before a range, and the first after it."""
        series, bounds = self._watch(pattern).series(self._scope()), self.bounds(pattern)
        first, last = first_from(series, bounds.low), first_from(series, bounds.high + 1)
        return series[max(0, first - 1) : first] + series[last : last + 1]

    def attributes(self, pattern: m.Pattern) -> list[AttributeValue]:
        """Each attribute that a `hold` can mean, of those that were ever set."""
        watch, scope = self._watch(pattern), self._scope()
        assert isinstance(watch.buffer, Timelines)
        timelines = watch.buffer.groups.get(watch.key(scope), {})
        return [_value_at(series, watch.span.first.at(scope)) for series in timelines.values()]


def _value_at(timeline: list[Entry], time: int) -> AttributeValue:
    index = first_from(timeline, time + 1)
    before = timeline[index - 1] if index else None
    after = timeline[index] if index < len(timeline) else None
    return AttributeValue(
        timeline[0].values[-2],
        before.values[-1] if before else None,
        before.event if before else None,
        after.event if after else None,
        after.values[-1] if after else None,
    )
