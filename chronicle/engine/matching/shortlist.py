"""Jumps over the entries of a long series that a comparison with another event rules out.

A key finds the entries that join by a shared variable. This serves the joins that are written as conditions:
`?a != ?b`, `lower(?a) = lower(?b)`, and `?a = ?b` in the `where` of a range. The condition is still tried.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from chronicle.compiler.passes.joins import Comparison
from chronicle.engine.matching.buffer import Buffer, Entry
from chronicle.events.values import canonical

_SHORT: Final = 24


def _folded(value: object) -> object:
    return canonical(value.lower()) if isinstance(value, str) else value


class SeriesIndex:
    """Where each value stands in one series, and where each run of one value starts."""

    def __init__(self, series: list[Entry]) -> None:
        self.series = series
        self.entries: list[Entry] = []
        self.values: list[object] = []
        self.places: dict[object, list[int]] = {}
        self.runs: list[int] = []
        # A list can equal a value by any of its elements.
        self.has_lists = False

    def catch_up(self, position: int, folds: bool) -> None:
        """Entries have been put into the series, and none taken out."""
        series, entries, values = self.series, self.entries, self.values
        while entries and entries[-1] is not series[len(entries) - 1]:
            entries.pop()
            self.places[values.pop()].pop()
            if self.runs[-1] == len(entries):
                self.runs.pop()
        for index in range(len(entries), len(series)):
            value = series[index].values[position]
            value = _folded(value) if folds else value
            if not index or values[-1] != value:
                self.runs.append(index)
            self.places.setdefault(value, []).append(index)
            self.has_lists = self.has_lists or isinstance(value, tuple)
            entries.append(series[index])
            values.append(value)


class Shortlist:
    """For the entries of `buffer`, whose value at `position` is compared with another."""

    def __init__(self, buffer: Buffer, position: int, comparison: Comparison) -> None:
        self.buffer = buffer
        self.position = position
        self.equal = comparison.equal
        self.indexes: dict[int, SeriesIndex] = {}
        self.removals = buffer.removals

    def next(self, series: list[Entry], index: int, other: object) -> int:
        """The first index from `index` on whose entry could pass the comparison with `other`."""
        if len(series) - index < _SHORT or other is None or isinstance(other, tuple):
            return index
        if not self.equal:
            if series[index].values[self.position] != other:
                return index
            runs = self._index(series).runs
            at = bisect_right(runs, index)
            return runs[at] if at < len(runs) else len(series)
        known = self._index(series)
        if known.has_lists:
            return index
        places = known.places.get(_folded(other)) or []
        at = bisect_left(places, index)
        return places[at] if at < len(places) else len(series)

    def _index(self, series: list[Entry]) -> SeriesIndex:
        if self.removals != self.buffer.removals:
            self.indexes, self.removals = {}, self.buffer.removals
        known = self.indexes.get(id(series))
        if known is None:
            known = self.indexes[id(series)] = SeriesIndex(series)
        if len(known.entries) < len(series):
            known.catch_up(self.position, self.equal)
        return known
