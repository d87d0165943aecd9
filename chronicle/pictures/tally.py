"""What a report keeps of a run. Its size does not grow with the run's."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable

import pyarrow.compute as pc

from chronicle.engine import Recognition, Result, StateInterval
from chronicle.events.event import types_of
from chronicle.pictures.axis import BINS, Axis
from chronicle.readers import Stream
from chronicle.readers.columns import integers
from chronicle.readers.stream.input_reader import TYPE
from chronicle.readers.stream.sorting import TIME

# At most this many recognitions of a chronicle, or intervals of a state, are listed.
MOST_LISTED = 100
# At most this many keys of a state get a lane of their own.
MOST_KEYS = 12

Bins = Counter[int]


class StateTally:
    def __init__(self) -> None:
        # For each bin, how many more intervals hold than in the bin before.
        self.turns: Bins = Counter()
        self.lanes: dict[str, list[StateInterval]] = {}
        # Whether the lanes still show every interval.
        self.whole = True

    def add(self, interval: StateInterval, axis: Axis) -> None:
        self.turns[axis.bin(interval.began)] += 1
        self.turns[BINS if interval.ended is None else axis.bin(interval.ended) + 1] -= 1
        if self.whole:
            lane = self.lanes.setdefault(", ".join(map(str, interval.args)), [])
            lane.append(interval)
            self.whole = len(self.lanes) <= MOST_KEYS and len(lane) <= BINS


class RunTally:
    def __init__(self, names: Iterable[str], axis: Axis) -> None:
        self.axis = axis
        self.counts = Counter(dict.fromkeys(names, 0))
        self.listed: dict[str, list[Result]] = {name: [] for name in self.counts}
        self.recognitions: dict[str, Bins] = defaultdict(Counter)
        self.states: dict[str, StateTally] = defaultdict(StateTally)

    def add(self, results: list[Result]) -> None:
        groups = defaultdict(list)
        for result in results:
            groups[result.name].append(result)
        axis = self.axis
        for name in groups.keys() & self.counts.keys():
            group, listed = groups[name], self.listed[name]
            self.counts[name] += len(group)
            listed += group[: MOST_LISTED - len(listed)]
            if isinstance(group[0], Recognition):
                width = axis.width
                for at, count in Counter([one.instant // width for one in group]).items():
                    self.recognitions[name][axis.bin(at * width)] += count
                continue
            for interval in group:
                assert isinstance(interval, StateInterval)
                self.states[name].add(interval, axis)


def event_bins(stream: Stream, axis: Axis) -> dict[str, Bins]:
    """By type. The rows are counted as columns, and never become Python objects."""
    bins: dict[str, Bins] = defaultdict(Counter)
    names = stream.stats.names
    for rows in (rows for time_slice in stream.slices() for rows in time_slice.parts.values()):
        times, types = integers(rows.column(TIME)), rows.column(TYPE)
        first = 0
        while first < len(times):  # the rows are sorted, so each bin is one slice
            at = times[first] // axis.width
            last = bisect_left(times, (at + 1) * axis.width, first)
            for pair in pc.value_counts(types.slice(first, last - first)).to_pylist():
                for type in types_of(names[pair["values"]]):
                    bins[type][axis.bin(at * axis.width)] += pair["counts"]
            first = last
    return bins
