"""Aggregates over a range. A tally slides along each key's events, so an event costs the same in any window."""

from typing import Final

from chronicle.compiler import model as m
from chronicle.engine.evaluation import accumulators as a
from chronicle.engine.evaluation.accumulators import Accumulator, usable
from chronicle.engine.evaluation.expressions import MISSING, Expression
from chronicle.engine.evaluation.partial_sums import PartialSums
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import Buffer, Entry, first_from
from chronicle.engine.matching.scope import Scope
from chronicle.engine.routing.lists import scalars

OF_NUMBERS: Final = ("sum", "avg", "stddev", "min", "max", "median", "percentile", "slope")
_FEW: Final = 12  # up to this many events are tallied afresh
# Each open instance may have a range of its own, as that between two events is.
_MOST_TALLIES: Final = 64


class TalliedBuffer(Buffer):
    def __init__(self, keep: int, positions: list[int]) -> None:
        super().__init__(keep, positions)
        self.tallies: dict[object, list[Accumulator]] = {}

    def clear(self) -> None:
        self.tallies = {}
        super().clear()

    def remove_from(self, key: object, series: list[Entry], entries: list[Entry]) -> None:
        self.tallies.pop(key, None)
        super().remove_from(key, series, entries)

    def trim(self, key: object, series: list[Entry], count: int) -> None:
        if kept := [tally for tally in self.tallies.pop(key, []) if tally.last > count]:
            self.tallies[key] = kept
        for tally in kept:
            tally.slide(series, max(tally.first, count), tally.last)
            tally.first -= count
            tally.last -= count
        del series[:count]


class LastEvents(TalliedBuffer):
    """Keeps the last `count` entries of each key, however old they are."""

    def __init__(self, keep: int, positions: list[int], count: int) -> None:
        super().__init__(keep, positions)
        self.count = count
        self.keeps_last = True

    def add(self, entries: list[Entry]) -> None:
        super().add(entries)
        self.catch_up()

    def sweep(self, count: int, cutoff: int) -> None:
        for key in {self.log[at].key(self.positions) for at in range(count)}:
            series = self.index[key]
            if (old := first_from(series, cutoff) - self.count) > 0:
                self.trim(key, series, old)

    def held(self) -> int:
        return len(self.log) + len(self.index) * self.count


class Aggregate(Expression):
    def __init__(self, node: m.Aggregate, watch: Watch, buffer: TalliedBuffer, unit: int) -> None:
        variables = node.pattern.variables
        self.function = node.function
        self.position = variables.index(node.variable) if node.variable else -1
        self.others = [variables.index(name) for name in node.others]
        self.share, self.whole = (node.percent / 100).as_integer_ratio()
        self.unit = unit
        # A state's window is often empty, or has only its first event.
        self.of_state = False
        self.watch = watch
        self.buffer = buffer

    def value(self, scope: Scope) -> object:
        watch = self.watch
        if not watch.known(scope):
            return None
        count = watch.locate(scope)
        if count < watch.span.count or (self.of_state and count < 2):
            scope.is_excused = True
        if count < watch.span.count:
            return None
        if self.position < 0:
            return count
        if self.function in ("first", "last"):
            if not count:
                return None
            # A text function reads how this entry wrote the value.
            watch.subscription.loaded = entry = watch.found[
                watch.first if self.function == "first" else watch.last - 1
            ]
            return entry.values[self.position]
        tally = self.nearest_tally(scope) if count > _FEW and watch.is_plain() else self.new_tally(False)
        self.slide(tally, scope)
        try:
            return tally.result()
        except OverflowError:
            return None

    def slide(self, tally: Accumulator, scope: Scope) -> None:
        watch = self.watch
        scope.spend(min(watch.last - watch.first, tally.distance(watch.first, watch.last)) >> 4)
        tally.slide(watch.found, watch.first, watch.last)

    def nearest_tally(self, scope: Scope) -> Accumulator:
        """The one that has least far to slide to the watch's range; or a new one, if that would slide back."""
        first, last = self.watch.first, self.watch.last
        tallies = self.buffer.tallies.setdefault(self.watch.key(scope), [])
        if len(tallies) == 1 and tallies[0].distance(first, last) <= _FEW:
            return tallies[0]
        nearest, least = -1, 0
        for at in range(len(tallies)):
            if (distance := tallies[at].distance(first, last)) < least or nearest < 0:
                nearest, least = at, distance
        if nearest < 0 or (tallies[nearest].first - first > _FEW and len(tallies) < _MOST_TALLIES):
            tallies.append(self.new_tally(True))
            return tallies[-1]
        return tallies[nearest]

    def new_tally(self, is_kept: bool) -> Accumulator:
        if self.others:
            return a.TupleAccumulator(self.function, [self.position, *self.others])
        if self.function == "slope":
            return a.SlopeAccumulator(self.function, self.position, self.unit)
        if self.function == "distinct":
            return a.DistinctAccumulator(self.function, self.position)
        if self.function in ("min", "max"):
            return a.ExtremeAccumulator(self.function, self.position)
        if self.function in ("median", "percentile"):
            return a.RankAccumulator(self.function, self.position, self.share, self.whole)
        return a.MomentAccumulator(self.function, self.position)


class PartialAggregate(Aggregate):
    """Its only condition is that the value at `compared` stands to the value of `other` as `sign` says."""

    compared = 0
    sign = ""
    other = Expression()

    def value(self, scope: Scope) -> object:
        watch = self.watch
        if (
            watch.unused is None
            and watch.known(scope)
            and not watch.repeats()
            and watch.bound(scope) > 4 * _FEW
        ):
            other, tally = self.other.value(scope), self.nearest_tally(scope)
            assert isinstance(tally, PartialSums)
            self.slide(tally, scope)
            if other is not MISSING and tally.can_compare(self.sign, other):
                try:
                    return tally.result_where(self.sign, other)
                except OverflowError:
                    return None
        return super().value(scope)

    def new_tally(self, is_kept: bool) -> Accumulator:
        return (
            PartialSums(self.function, self.position, self.compared) if is_kept else super().new_tally(False)
        )


class NumberWatch(Watch):
    """Counts, as they come, the values that a numeric aggregate will skip."""

    position = 0

    def absorb(self) -> list[Entry]:
        fresh = super().absorb()
        for entry in fresh:
            value = entry.values[self.position]
            if usable(value) is None and not any([usable(one) is not None for one in scalars(value)]):
                self.subscription.scope.skipped += 1
        return fresh
