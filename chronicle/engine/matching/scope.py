"""The choice of events that is being worked on, and the times that follow from it."""

import math
from typing import Final

from chronicle.compiler.network import FINE, coarse
from chronicle.engine.matching.buffer import Entry
from chronicle.events.event import Event
from chronicle.events.time import FOREVER, from_number
from chronicle.events.values import number

# The allowance of each event that starts a search: steps of work, and choices.
_FREE_STEPS: Final = 1000
_FREE_CHOICES: Final = 8
UNLIMITED: Final = 1 << 60

NOTHING = Entry(0, Event("", 0, 0, False), (), 0)


class OverBudget(Exception):
    """A rule has done more than its budget allows."""


class Creditor:
    """Takes note of the work that a search does beyond its allowance."""

    def charge_work(self, scope: Scope, steps: int) -> None:
        raise NotImplementedError


class Scope:
    """Filled in place as the search goes down the instance tree, so that trying an event allocates nothing."""

    def __init__(self, events: int, free_points: int) -> None:
        self.entries = [NOTHING] * events  # in the order written
        self.values: list[object] = []  # of every variable, by slot
        self.free = [0] * free_points  # the movable points, in fine units
        self.watermark = -FOREVER
        # The watermark, if ranges behind it may be trusted in the middle of a search. With uncertain events
        # or a state that reads itself they may not, and this stays behind.
        self.settled = -FOREVER
        self.known_from: int | None = None  # what happened before this is unknown
        self.work = 0  # the steps of work so far
        self.credit = UNLIMITED  # and those that are left
        # While a rule runs, this extends the credit. Whoever only looks at a rule sets `credit` instead.
        self.creditor: Creditor | None = None
        self.began = 0  # the time of the event that started the search under way
        self.choices = 0  # how many it has found, partial ones included
        self.unknown = 0  # conditions that could not be computed
        self.is_excused = False  # the next such condition only lacks events so far, which is not worth a note
        self.skipped = 0  # values that an aggregate could not use

    def spend(self, steps: int) -> None:
        self.work += steps
        self.credit -= steps
        if self.credit < 0:
            if self.creditor is None:
                raise OverBudget("work")
            owed, self.credit = _FREE_STEPS - self.credit, _FREE_STEPS
            self.creditor.charge_work(self, owed)

    def count_unknown(self) -> None:
        self.unknown += 0 if self.is_excused else 1
        self.is_excused = False

    def begin(self, time: int) -> None:
        """Give a new search its allowance."""
        if self.creditor is not None:
            self.credit, self.began, self.choices = _FREE_STEPS, time, 0

    def count_choice(self) -> bool:
        """Says whether this one is beyond the allowance."""
        self.choices += 1
        return self.choices > _FREE_CHOICES and self.creditor is not None


class TimePoint:
    """Tells the time of a moment in the choice at hand."""

    def at(self, scope: Scope) -> int:
        raise NotImplementedError

    def fine(self, scope: Scope) -> int:
        return self.at(scope) * FINE


class EventTime(TimePoint):
    def __init__(self, index: int, start: bool, offset: int) -> None:
        self.index = index
        self.start = start
        self.offset = offset

    def at(self, scope: Scope) -> int:
        entry = scope.entries[self.index]
        return (entry.start if self.start else entry.time) + self.offset


class FreeTime(TimePoint):
    def __init__(self, index: int, offset: int) -> None:
        self.index = index
        self.offset = offset

    def at(self, scope: Scope) -> int:
        return coarse(self.fine(scope))

    def fine(self, scope: Scope) -> int:
        return scope.free[self.index] + self.offset * FINE


class Extreme(TimePoint):
    """The latest of several times, or the earliest."""

    def __init__(self, time_points: list[TimePoint], latest: bool) -> None:
        self.time_points = time_points
        self.latest = latest

    def at(self, scope: Scope) -> int:
        best = self.time_points[0].at(scope)
        for index in range(1, len(self.time_points)):
            time = self.time_points[index].at(scope)
            if (time > best) == self.latest:
                best = time
        return best


class Shifted(TimePoint):
    """A time, moved by a duration from the data. `scale` is the time unit, negative to move back."""

    def __init__(self, base: TimePoint, slot: int, scale: int) -> None:
        self.base = base
        self.slot = slot
        self.scale = scale

    def _shift(self, scope: Scope) -> int:
        amount = number(scope.values[self.slot])
        if not isinstance(amount, (int, float)) or (isinstance(amount, float) and not math.isfinite(amount)):
            return 0  # the condition that bounds the duration rejects this choice
        return from_number(amount, abs(self.scale)) * (1 if self.scale > 0 else -1)

    def at(self, scope: Scope) -> int:
        return self.base.at(scope) + self._shift(scope)

    def fine(self, scope: Scope) -> int:
        return self.base.fine(scope) + self._shift(scope) * FINE


class Span:
    """A range, as its first and last whole nanosecond."""

    def __init__(self, first: TimePoint, last: TimePoint, after: bool, through: bool) -> None:
        self.first = first
        self.last = last
        self.lead = 1 if after else 0
        self.trail = 0 if through else 1
        self.count = 0  # if not 0, it has no first end, and is the last so many events
        # For `between`: the indexes of the events at its ends.
        self.opening = self.closing = -1

    def low(self, scope: Scope) -> int:
        return self.first.at(scope) + self.lead

    def high(self, scope: Scope) -> int:
        return self.last.at(scope) - self.trail


class MovableSpan(Span):
    """A range with an end that can lie between two nanoseconds."""

    def low(self, scope: Scope) -> int:
        return -((-self.first.fine(scope) - self.lead) // FINE)

    def high(self, scope: Scope) -> int:
        return (self.last.fine(scope) - self.trail) // FINE
