"""Aggregates over a range. A tally slides along each key's events, so an event costs the same in any window."""

import math
from bisect import bisect_left, insort
from decimal import Decimal
from fractions import Fraction
from typing import Any, Final

from sortedcontainers import SortedList

from chronicle.compiler import model as m
from chronicle.engine.evaluation.expressions import Expression
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import Buffer, Entry
from chronicle.engine.matching.scope import Scope
from chronicle.engine.routing.lists import combinations, scalars
from chronicle.events.values import number, whole

_SCALE: Final = 10**30
_MILLIONTH: Final = 10**24
_LONG: Final = 16_384
_FEW: Final = 12  # up to this many events are tallied afresh
OF_NUMBERS: Final = ("sum", "avg", "stddev", "min", "max", "median", "percentile", "slope")


def usable(value: object) -> Any:
    amount = number(value)
    return None if isinstance(amount, float) and not math.isfinite(amount) else amount


def _exact(amount: Any) -> Any:
    """A number's decimal spelling, scaled, so that sums do not depend on what was added and removed before."""
    if isinstance(amount, int):
        return amount * _SCALE
    if abs(amount) < 4e9 and (millionths := round(amount * 1e6)) / 1e6 == amount:
        return millionths * _MILLIONTH
    scaled = Decimal(repr(float(amount))).scaleb(30)
    return int(scaled) if abs(amount) > 1e-13 else Fraction(scaled)


def _quotient(dividend: Any, divisor: Any) -> object:
    return dividend // divisor if dividend % divisor == 0 else whole(float(dividend / divisor))


def _counted(value: object) -> list[object]:
    """Each element of a list counts, and an object counts as one."""
    return scalars(value) or ([value] if value else [])


class Accumulator:
    """Summarizes the entries from `first` up to `last` of one series."""

    def __init__(self, function: str, position: int) -> None:
        self.function = function
        self.position = position
        self.first = 0
        self.last = 0

    def slide(self, series: list[Entry], first: int, last: int) -> None:
        for index in range(max(first, self.last), last):
            self.add(series[index], 1)
        for index in range(first, min(last, self.first)):
            self.add(series[index], 1)
        for index in range(self.first, min(first, self.last)):
            self.add(series[index], -1)
        for index in range(max(last, self.first), self.last):
            self.add(series[index], -1)
        self.first, self.last = first, last

    def add(self, entry: Entry, sign: int) -> None:
        value = entry.values[self.position]
        if isinstance(value, tuple):
            for element in _counted(value):
                self.count(element, sign)
        else:
            self.count(value, sign)

    def count(self, value: object, sign: int) -> None:
        raise NotImplementedError

    def result(self) -> object:
        raise NotImplementedError


class MomentAccumulator(Accumulator):
    """sum, avg and stddev."""

    def __init__(self, function: str, position: int) -> None:
        super().__init__(function, position)
        self.squared = function == "stddev"
        self.size = 0
        self.total: Any = 0
        self.squares: Any = 0
        self.scale: Any = 1  # until a fraction comes
        self.integers = True

    def count(self, value: object, sign: int) -> None:
        if (amount := usable(value)) is None:
            return
        if self.integers and not isinstance(amount, int):
            self.integers, self.scale = False, _SCALE
            self.total, self.squares = self.total * _SCALE, self.squares * _SCALE * _SCALE
        exact = amount if self.integers else _exact(amount)
        self.size += sign
        self.total = self.total + exact if sign > 0 else self.total - exact
        if self.squared:
            self.squares = self.squares + exact * exact if sign > 0 else self.squares - exact * exact

    def result(self) -> object:
        size, scale = self.size, self.scale
        if self.function == "sum":
            return _quotient(self.total, scale)
        if not self.squared:
            return _quotient(self.total, scale * size) if size else None
        spread = size * self.squares - self.total * self.total
        return whole(math.sqrt(spread / (size * (size - 1) * scale * scale))) if size > 1 else None


class RankAccumulator(Accumulator):
    """min, max, median and percentile. A short list is kept in order faster by hand."""

    def __init__(self, function: str, position: int, share: int, whole: int) -> None:
        """The result lies `share` / `whole` of the way from the least to the greatest."""
        super().__init__(function, position)
        self.share = share
        self.whole = whole
        self.amounts: Any = []

    def count(self, value: object, sign: int) -> None:
        if (amount := usable(value)) is None:
            return
        amounts = self.amounts
        if not isinstance(amounts, list):
            (amounts.add if sign > 0 else amounts.remove)(amount)
        elif sign < 0:
            del amounts[bisect_left(amounts, amount)]
        else:
            insort(amounts, amount)
            if len(amounts) > _LONG:
                self.amounts = SortedList(amounts)

    def result(self) -> object:
        amounts, size = self.amounts, len(self.amounts)
        if not size:
            return None
        index, part = divmod((size - 1) * self.share, self.whole)
        lower, upper = amounts[index], amounts[index + 1 if part else index]
        if lower == upper:
            return lower
        return _quotient(_exact(lower) * (self.whole - part) + _exact(upper) * part, self.whole * _SCALE)


class SlopeAccumulator(Accumulator):
    """Least squares, in exact sums."""

    def __init__(self, function: str, position: int, unit: int) -> None:
        super().__init__(function, position)
        self.unit = unit
        self.time = 0  # of the entry at hand
        self.size = 0
        self.times = 0
        self.squares = 0
        self.total: Any = 0
        self.products: Any = 0

    def add(self, entry: Entry, sign: int) -> None:
        self.time = entry.time
        super().add(entry, sign)

    def count(self, value: object, sign: int) -> None:
        if (amount := usable(value)) is None:
            return
        exact, time = _exact(amount), self.time * sign
        self.size += sign
        self.times += time
        self.squares += time * self.time
        self.total += exact * sign
        self.products += exact * time

    def result(self) -> object:
        spread = self.size * self.squares - self.times * self.times
        rise = self.size * self.products - self.times * self.total
        return _quotient(rise * self.unit, spread * _SCALE) if spread else None


class DistinctAccumulator(Accumulator):
    def __init__(self, function: str, position: int) -> None:
        super().__init__(function, position)
        self.counts: dict[object, int] = {}

    def count(self, value: object, sign: int) -> None:
        if value is None:
            return
        if count := self.counts.get(value, 0) + sign:
            self.counts[value] = count
        else:
            del self.counts[value]

    def result(self) -> object:
        return len(self.counts)


class TupleAccumulator(DistinctAccumulator):
    def __init__(self, function: str, positions: list[int]) -> None:
        super().__init__(function, positions[0])
        self.positions = positions

    def add(self, entry: Entry, sign: int) -> None:
        for values in combinations([_counted(entry.values[at]) for at in self.positions]):
            self.count(None if None in values else values, sign)


class TalliedBuffer(Buffer):
    def __init__(self, keep: int, positions: list[int]) -> None:
        super().__init__(keep, positions)
        self.tallies: dict[object, Accumulator] = {}

    def clear(self) -> None:
        self.tallies = {}
        super().clear()

    def remove_from(self, key: object, series: list[Entry], entries: list[Entry]) -> None:
        self.tallies.pop(key, None)
        super().remove_from(key, series, entries)

    def trim(self, key: object, series: list[Entry], count: int) -> None:
        tally = self.tallies.get(key)
        if tally is not None and tally.last <= count:
            del self.tallies[key]
        elif tally is not None:
            tally.slide(series, max(tally.first, count), tally.last)
            tally.first -= count
            tally.last -= count
        del series[:count]


class Aggregate(Expression):
    def __init__(self, node: m.Aggregate, watch: Watch, buffer: TalliedBuffer, unit: int) -> None:
        variables = node.pattern.variables
        self.function = node.function
        self.position = variables.index(node.variable) if node.variable else -1
        self.others = [variables.index(name) for name in node.others]
        percent = {"min": Decimal(0), "max": Decimal(100)}.get(node.function, node.percent)
        self.share, self.whole = (percent / 100).as_integer_ratio()
        self.unit = unit
        self.watch = watch
        self.buffer = buffer

    def value(self, scope: Scope) -> object:
        watch = self.watch
        if not watch.known(scope):
            return None
        count = watch.locate(scope)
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
        sliding = count > _FEW and not watch.conditions
        tally = self.buffer.tallies.get(watch.key(scope)) if sliding else None
        if tally is None:
            tally = self._tally()
            if sliding:
                self.buffer.tallies[watch.key(scope)] = tally
        scope.spend(min(count, abs(watch.first - tally.first) + abs(watch.last - tally.last)) >> 4)
        tally.slide(watch.found, watch.first, watch.last)
        try:
            return tally.result()
        except OverflowError:
            return None

    def _tally(self) -> Accumulator:
        if self.others:
            return TupleAccumulator(self.function, [self.position, *self.others])
        if self.function == "slope":
            return SlopeAccumulator(self.function, self.position, self.unit)
        if self.function == "distinct":
            return DistinctAccumulator(self.function, self.position)
        if self.function in ("min", "max", "median", "percentile"):
            return RankAccumulator(self.function, self.position, self.share, self.whole)
        return MomentAccumulator(self.function, self.position)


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
