"""The days on which there are events. They show the gaps in a stream, and rows whose time is surely wrong."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.time import DURATIONS
from chronicle.readers.columns import integers
from chronicle.readers.inputs import Input

_DAY = DURATIONS["d"]
# The most days at either end that can be strays. It also limits their rows, unless they are decades away.
_MOST_STRAYS = 3
_FAR = 20 * _DAY
_DECADE = 3652 * _DAY
_TIMES_THE_LONGEST_PAUSE = 5


@dataclass(slots=True)
class DaySummary:
    """The first and last time of one day's rows, and their number."""

    first: int
    last: int
    rows: int
    # The time of one of its rows, and where that row is.
    example: tuple[int, Input, int]


class Days:
    def __init__(self) -> None:
        self._days: dict[int, DaySummary] = {}

    def add(self, times: pa.Array, source: Input, places: Sequence[int]) -> None:
        """Python takes one step for each day, not for each row."""
        order = pc.array_sort_indices(times) if pc.greater(times[:-1], times[1:]).true_count else None
        ordered, start = integers(times if order is None else times.take(order)), 0
        while start < len(ordered):
            first = ordered[start]
            end = bisect_left(ordered, (first // _DAY + 1) * _DAY, start)
            if (day := self._days.get(first // _DAY)) is None:
                place = places[start if order is None else order[start].as_py()]
                day = self._days[first // _DAY] = DaySummary(first, first, 0, (first, source, place))
            day.first, day.last = min(day.first, first), max(day.last, ordered[end - 1])
            day.rows += end - start
            start = end

    def bounds(self) -> list[int]:
        """The first and the last time of each day, in order."""
        return sorted({time for day in self._days.values() for time in (day.first, day.last)})

    def strays(self) -> list[tuple[DaySummary, int]]:
        """The days at either end that stand far apart from all the rest, each with its distance from them."""
        days = [self._days[number] for number in sorted(self._days)]
        pauses = [later.first - earlier.last for earlier, later in pairwise(days)]
        rows = sum(day.rows for day in days)
        cuts = [(head, tail) for head in range(_MOST_STRAYS + 1) for tail in range(_MOST_STRAYS + 1)]
        for head, tail in sorted(cuts[1:], key=sum, reverse=True):
            end = len(days) - tail
            if head >= end:
                continue
            apart = min(pauses[:head][-1:] + pauses[end - 1 :][:1])
            strays = days[:head] + days[end:]
            count = sum(day.rows for day in strays)
            are_few = 2 * count < rows if apart > _DECADE else count <= _MOST_STRAYS and 5 * count <= rows
            if are_few and apart > max([_FAR, _TIMES_THE_LONGEST_PAUSE * max([0, *pauses[head : end - 1]])]):
                return [
                    (day, max(days[head].first - day.last, day.first - days[end - 1].last)) for day in strays
                ]
        return []
