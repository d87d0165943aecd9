"""Accumulators summarize a stretch of one series, and slide along it."""

import math
from bisect import bisect_left, insort
from decimal import Decimal
from fractions import Fraction
from heapq import heappop, heappush
from typing import Any, Final

from sortedcontainers import SortedList

from chronicle.engine.matching.buffer import Entry
from chronicle.engine.routing.lists import combinations, scalars
from chronicle.events.values import number, whole

SCALE: Final = 10**30
_MILLIONTH: Final = 10**24
_LONG: Final = 16_384


def usable(value: object) -> Any:
    amount = number(value)
    return None if isinstance(amount, float) and not math.isfinite(amount) else amount


def exact(amount: Any) -> Any:
    """A number's decimal spelling, scaled, so that sums do not depend on what was added and removed before."""
    if isinstance(amount, int):
        return amount * SCALE
    if abs(amount) < 4e9 and (millionths := round(amount * 1e6)) / 1e6 == amount:
        return millionths * _MILLIONTH
    scaled = Decimal(repr(float(amount))).scaleb(30)
    return int(scaled) if abs(amount) > 1e-13 else Fraction(scaled)


def quotient(dividend: Any, divisor: Any) -> object:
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

    def distance(self, first: int, last: int) -> int:
        return abs(first - self.first) + abs(last - self.last)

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
            self.integers, self.scale = False, SCALE
            self.total, self.squares = self.total * SCALE, self.squares * SCALE * SCALE
        scaled = amount if self.integers else exact(amount)
        self.size += sign
        self.total = self.total + scaled if sign > 0 else self.total - scaled
        if self.squared:
            self.squares = self.squares + scaled * scaled if sign > 0 else self.squares - scaled * scaled

    def result(self) -> object:
        size, scale = self.size, self.scale
        if self.function == "sum":
            return quotient(self.total, scale)
        if not self.squared:
            return quotient(self.total, scale * size) if size else None
        spread = size * self.squares - self.total * self.total
        return whole(math.sqrt(spread / (size * (size - 1) * scale * scale))) if size > 1 else None


class ExtremeAccumulator(Accumulator):
    """min and max, on a heap. A value that has left stays there until it comes to the top."""

    def __init__(self, function: str, position: int) -> None:
        super().__init__(function, position)
        self.sign = 1 if function == "min" else -1
        self.counts: dict[Any, int] = {}
        self.heap: list[Any] = []

    def count(self, value: object, sign: int) -> None:
        if (amount := usable(value)) is None:
            return
        amount *= self.sign
        count = self.counts.pop(amount, 0) + sign
        if count:
            self.counts[amount] = count
        if count == 1 and sign > 0:
            heappush(self.heap, amount)
        if len(self.heap) > 2 * len(self.counts) + 16:
            self.heap = sorted(self.counts)

    def result(self) -> object:
        heap = self.heap
        while heap and heap[0] not in self.counts:
            heappop(heap)
        return heap[0] * self.sign if heap else None


class RankAccumulator(Accumulator):
    """median and percentile. A short list is kept in order faster by hand."""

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
        return quotient(exact(lower) * (self.whole - part) + exact(upper) * part, self.whole * SCALE)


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
        scaled, time = exact(amount), self.time * sign
        self.size += sign
        self.times += time
        self.squares += time * self.time
        self.total += scaled * sign
        self.products += scaled * time

    def result(self) -> object:
        spread = self.size * self.squares - self.times * self.times
        rise = self.size * self.products - self.times * self.total
        return quotient(rise * self.unit, spread * SCALE) if spread else None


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
