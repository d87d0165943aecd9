"""A range with one end known and the other at the next event narrows that event's window.

Each narrowing only leaves out choices that the statement's own check would reject later.
"""

from chronicle.compiler import model as m
from chronicle.compiler.passes.tighten import origins
from chronicle.engine.evaluation.checks import Count
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import first_from
from chronicle.engine.matching.scope import EventTime, Scope


class Window:
    """When an event may happen, both ends included."""

    def __init__(self) -> None:
        self.low = 0
        self.high = 0


class CountNarrowing:
    """A count with an upper limit: the window ends at one event too many."""

    def __init__(self, watch: Watch, most: int, offset: int, ends_here: bool) -> None:
        self.most = most
        self.watch = watch
        self.offset = offset
        self.ends_here = ends_here

    def narrow(self, window: Window, scope: Scope) -> None:
        series, span = self.watch.series(scope), self.watch.span
        if not series:
            return
        if self.ends_here:
            index = first_from(series, span.low(scope)) + self.most
            if index < len(series):
                window.high = min(window.high, series[index].time - 1 + span.trail - self.offset)
        elif (index := first_from(series, span.high(scope) + 1) - self.most) > 0:
            window.low = max(window.low, series[index - 1].time + 1 - span.lead - self.offset)


class HoldNarrowing:
    """A `hold`: the window ends at the nearest change, and is empty where the value is wrong."""

    def __init__(self, hold: Hold, offset: int, ends_here: bool) -> None:
        self.hold = hold
        self.offset = offset
        self.ends_here = ends_here

    def narrow(self, window: Window, scope: Scope) -> None:
        span, settled = self.hold.watch.span, scope.settled - self.hold.watch.lag
        if not self.ends_here:
            window.low = max(window.low, self._earliest(window, scope, min(span.high(scope), settled - 1)))
        elif (first := span.first.at(scope)) < settled:
            window.high = min(window.high, self._latest(window, scope, first))

    def _earliest(self, window: Window, scope: Scope, through: int) -> int:
        earliest = through + 1 - self.offset
        for series in self.hold.candidates(scope):
            index = first_from(series, through + 1)
            if self.hold.value_before(scope, series, index) is not None:
                earliest = min(earliest, series[index - 1].time - self.offset if index else window.low)
        return earliest

    def _latest(self, window: Window, scope: Scope, first: int) -> int:
        latest, slack = window.low - 1, self.hold.watch.span.trail - 1 - self.offset
        for series in self.hold.candidates(scope):
            index = first_from(series, first + 1)
            if self.hold.value_before(scope, series, index) is not None:
                latest = max(latest, series[index].time + slack if index < len(series) else window.high)
        return latest


def narrowings(
    parts: Parts, point: str, known: set[str], fixed: set[str]
) -> tuple[list[CountNarrowing], list[HoldNarrowing]]:
    """Those for the event at `point`, given the variables and the time points of the events before it."""
    absences: list[CountNarrowing] = []
    holds: list[HoldNarrowing] = []
    for test, check in parts.checks.items():
        if not (isinstance(test, (m.Count, m.Hold)) and isinstance(check, (Count, Hold))):
            continue
        if check.watch.conditions or not test.needs <= known or parts.chronicle.consume_counted:
            continue
        for offset, ends_here in _ends_at(parts.chronicle, point, fixed, check.watch, test.range):
            if isinstance(check, Hold):
                holds.append(HoldNarrowing(check, offset, ends_here))
            elif check.most >= 0:
                absences.append(CountNarrowing(check.watch, check.most, offset, ends_here))
    return absences, holds


def _ends_at(
    chronicle: m.Chronicle, point: str, fixed: set[str], watch: Watch, range: m.Range
) -> list[tuple[int, bool]]:
    """The ends of a range that lie at `point`, if the other is known: their offset, and whether it is the last."""
    ends = []
    for here, there, is_last in ((watch.span.last, range.first, True), (watch.span.first, range.last, False)):
        other_known = {origin for origin in origins(chronicle, there.point) if origin[0] != "?"} <= fixed
        if isinstance(here, EventTime) and not here.start and other_known:
            ends += [(here.offset, is_last)] if chronicle.events[here.index].point == point else []
    return ends
