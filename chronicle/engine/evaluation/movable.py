"""Finds values for the movable time points of a choice of events.

Each range has at most one movable end, and its predicate confines that end to an interval. The
minimal network then carries each interval to the other points, and since it is decomposable, they
can be fixed one after another, each as near the first event as it can be. All is in fine units.
"""

from typing import Final

from chronicle.compiler.network import FINE
from chronicle.engine.evaluation.checks import Count
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import first_from
from chronicle.engine.matching.scope import Scope, TimePoint
from chronicle.events.time import INFINITY

FAR: Final = INFINITY * FINE


class Limit:
    """A predicate with the movable point `point` at one end of its range. It narrows that end's `low` and `high`."""

    def __init__(self, watch: Watch, point: int, moves_last: bool) -> None:
        self.watch = watch
        self.point = point
        self.moves_last = moves_last
        self.low = 0
        self.high = 0
        self.unsure_until: int | None = None  # events that may yet come before this would lower `low`

    def narrow(self, scope: Scope) -> bool:
        raise NotImplementedError


class CountLimit(Limit):
    def __init__(self, count: Count, point: int, moves_last: bool) -> None:
        super().__init__(count.watch, point, moves_last)
        self.count = count

    def narrow(self, scope: Scope) -> bool:
        watch, span, least, most = self.watch, self.watch.span, self.count.least, self.count.most
        if not self.moves_last:
            found = watch.locate_between(scope, self.low // FINE, span.high(scope), -1)
            if 0 <= most < found:
                self.low = max(self.low, watch.found[watch.last - most - 1].time * FINE + 1 - span.lead)
            if 0 < least <= found:
                self.high = min(self.high, watch.found[watch.last - least].time * FINE - span.lead)
            return found >= least
        last = self.high // FINE
        found = watch.locate_between(scope, span.low(scope), last, self.count.enough)
        if 0 <= most < found:
            self.high = min(self.high, watch.found[watch.first + most].time * FINE - 1 + span.trail)
        if least:
            needed = watch.found[watch.first + least - 1].time if found >= least else last + 1
            frontier = scope.watermark - watch.lag
            if needed >= frontier:  # at best, the missing events come right now
                self.unsure_until, needed = min(needed, last), frontier
            self.low = max(self.low, needed * FINE + span.trail)
        return True


class HoldLimit(Limit):
    def __init__(self, hold: Hold, point: int, moves_last: bool) -> None:
        super().__init__(hold.watch, point, moves_last)
        self.hold = hold

    def narrow(self, scope: Scope) -> bool:
        hold, span = self.hold, self.watch.span
        lows, highs = [], []
        for series in hold.candidates(scope):
            if self.moves_last:
                index = first_from(series, span.first.at(scope) + 1)
                if hold.value_before(scope, series, index) is not None:
                    lows.append(-FAR)
                    highs.append(series[index].time * FINE - 1 + span.trail if index < len(series) else FAR)
                continue
            last = span.last.at(scope)
            index = first_from(series, last + 1 - span.trail)
            if hold.value_before(scope, series, index) is not None:
                lows.append(series[index - 1].time * FINE if index else -FAR)
                highs.append(last * FINE - span.trail)
            if hold.value_before(scope, series, first_from(series, last + 1)) is not None:  # the empty range
                lows.append(last * FINE)
                highs.append(last * FINE)
        if lows:
            self.low, self.high = max(self.low, min(lows)), min(self.high, max(highs))
        return bool(lows)


class Solver:
    def __init__(self, anchors: list[TimePoint], reach: list[list[int]], limits: list[Limit]) -> None:
        self.anchors = anchors  # the events' points
        self.reach = reach  # the minimal network: the movable points, and then the anchors
        self.limits = limits
        self.due = 0  # the watermark at which the last solution is certain, or should be sought again
        self.awaited: list[Watch] = []  # where a new event could bring that forward

    def solve(self, scope: Scope) -> bool:
        """Put the values in the scope. False if there are none, whatever comes."""
        count = len(scope.free)
        lows, highs = [-FAR] * count, [FAR] * count
        times = [anchor.fine(scope) for anchor in self.anchors]
        for index, time in enumerate(times):
            self._confine(count + index, time, time, lows, highs)
        for limit in self.limits:
            end = limit.watch.span.last if limit.moves_last else limit.watch.span.first
            shift = end.fine(scope) - scope.free[limit.point]
            limit.low, limit.high = lows[limit.point] + shift, highs[limit.point] + shift
            limit.unsure_until = None
            if not limit.narrow(scope) or limit.low > limit.high:
                return False
            self._confine(limit.point, limit.low - shift, limit.high - shift, lows, highs)
        for point in range(count):
            if lows[point] > highs[point]:
                return False
            scope.free[point] = value = max(lows[point], min(highs[point], min(times)))
            self._confine(point, value, value, lows, highs)
        self._schedule(scope)
        return all(isinstance(limit, HoldLimit) or limit.watch.known(scope) for limit in self.limits)

    def _confine(self, node: int, low: int, high: int, lows: list[int], highs: list[int]) -> None:
        for point in range(len(lows)):
            if (back := self.reach[point][node]) < FAR:
                lows[point] = max(lows[point], low - back)
            if (ahead := self.reach[node][point]) < FAR:
                highs[point] = min(highs[point], high + ahead)

    def _schedule(self, scope: Scope) -> None:
        self.awaited = [limit.watch for limit in self.limits if limit.unsure_until is not None]
        unsure = [one.unsure_until + one.watch.lag + 1 for one in self.limits if one.unsure_until is not None]
        sure = [limit.watch.span.high(scope) + limit.watch.lag + 1 for limit in self.limits]
        self.due = max(scope.watermark + 1, min(unsure)) if unsure else max(sure, default=scope.watermark)
