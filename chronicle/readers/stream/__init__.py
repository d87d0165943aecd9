"""The events of several sources as one stream in order of time.

Reading has two phases. The first goes through every source once: it finds each record's time and
type (`input_reader`), and sorts the rows into runs (`sorting`). So a bad row is met before any result is
printed. The second merges the runs, and makes Python objects of only the rows that are wanted.

What must stay true: each row gets the time and type that the `Decoder` would give it, and the rows of one
instant keep the order of their lines and of their sources.
"""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.compiler import Rules
from chronicle.events.advice import advising_keywords
from chronicle.events.dates import ORDERS
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, counted, quoted
from chronicle.events.event import Batch, Event, types_of
from chronicle.events.rows import looked_up
from chronicle.events.time import DURATIONS, FOREVER, format_time, to_datetime
from chronicle.events.time_reader import doubts_on_numbers
from chronicle.readers.block import Dialect
from chronicle.readers.columns import integers
from chronicle.readers.inputs import input_of, is_table
from chronicle.readers.options import FormatOptions
from chronicle.readers.stream.input_reader import TYPE, InputReader, ReadStats
from chronicle.readers.stream.iso_dates import rewrite_dates
from chronicle.readers.stream.sorting import TIME, SortedRun, Sorter, SpillStore, joined, merge
from chronicle.readers.stream.time_slice import TimeSlice, kept, stored

Prefilter = Callable[[Iterator[TimeSlice]], Iterator[TimeSlice]]


class Stream:
    """`sources` is a path, "-", a pandas, Polars or Arrow table, an iterable of dicts, or a list of those."""

    def __init__(
        self,
        sources: Any,
        decoder: Decoder,
        skip_bad: bool = False,
        format: FormatOptions | None = None,
    ) -> None:
        self.decoder = decoder
        decoder.times.counts_years = True
        self.stats = ReadStats(skip_bad)
        self.dialect = Dialect.of(format or FormatOptions(), decoder)
        each = each_source(sources)
        self.readers = [
            InputReader(input_of(one), decoder, self.dialect, self.stats, len(each) > 1) for one in each
        ]
        # Is called with a message that says how far reading has come.
        self.progress: Callable[[str], None] = lambda text: None
        # Set this before reading if no other types will be asked for. Their rows are then not stored.
        self.only: frozenset[str] | None = None
        # Whether some inputs write the day first, and others the month.
        self.has_mixed_dates = False
        self._spill = SpillStore()
        self._runs: list[tuple[InputReader, SortedRun]] | None = None

    @staticmethod
    def of(
        events: Any, unit: int, skip_bad: bool = False, rules: Rules | None = None, **options: Any
    ) -> Stream:
        """The `events` of a Python call, under its reading `options`. Give the `rules` that will run on them."""
        from chronicle.readers.stream.mixed import KeywordStream

        if isinstance(events, Stream):
            return events
        with advising_keywords():
            return KeywordStream(events, unit, skip_bad, options, rules)

    def runs(self) -> list[tuple[InputReader, SortedRun]]:
        """The first phase's result. It is done on first use."""
        if self._runs is None:
            try:
                self._runs = [(reader, run) for reader in self.readers for run in self._sorted(reader)]
            finally:
                self.progress("")
            self._check_time_fields()
            self.decoder.find_orders = self._date_orders
            shown = ORDERS.intersection(self.decoder.times.shown, *[one.times.orders for one in self.readers])
            self.has_mixed_dates = len(self.readers) > 1 and not shown
            if self.stats.skipped and not self.count:
                raise EventError(f"no row could be read; the first: {self.stats.first_skipped[0]}")
        return self._runs

    def _check_time_fields(self) -> None:
        """A source may call its time otherwise than --time-field does. If all do, the option is a slip."""
        found = {name for reader in self.readers for name in reader.time_column.decoder.time_fields}
        if self.readers and self.decoder.time_fields and not found:
            names = ", ".join(map(quoted, self.decoder.time_fields))
            raise EventError(f"--time-field names {names}, but no file has such a field")

    def _date_orders(self) -> frozenset[str]:
        """For the dates that rules read, such as `start`. Empty if the sources differ."""
        return ORDERS.intersection(*[reader.date_orders() for reader in self.readers])

    @property
    def count(self) -> int:
        self.runs()
        return self.stats.counts.total()

    @property
    def types(self) -> Counter[str]:
        """How many events there are of each type. One that has several types counts under each."""
        self.runs()
        types: Counter[str] = Counter()
        for code, count in self.stats.counts.items():
            types.update(dict.fromkeys(types_of(self.stats.names[code]), count))
        return types

    @property
    def earliest(self) -> int:
        return min((run[0].earliest for _, run in self.runs()), default=FOREVER)

    @property
    def latest(self) -> int:
        return max((run[-1].latest for _, run in self.runs()), default=-FOREVER)

    @property
    def dated(self) -> bool:
        return any(reader.dated for reader, _ in self.runs())

    def events(self, types: frozenset[str] | None = None) -> Iterator[Event]:
        for batch in self.batches(types):
            yield from batch.events

    def batches(
        self, types: frozenset[str] | None = None, prefilter: Prefilter | None = None
    ) -> Iterator[Batch]:
        """The events of the wanted `types` that pass the `prefilter`, by time and then in the sources' order.

        The batches' `times` are thinned to the first and the last of each day, among events of any type.
        """
        self.runs()
        slices, seq = self.slices(types), 0
        times, start = self.stats.days.bounds(), 0
        for time_slice in prefilter(slices) if prefilter else slices:
            batch = Batch()
            batch.count, batch.earliest, batch.latest = (
                time_slice.count,
                time_slice.earliest,
                time_slice.latest,
            )
            batch.times = times[start : (start := bisect_right(times, time_slice.latest, start))]
            batch.earliest = min([batch.earliest, *batch.times[:1]])
            batch.dated = self.dated
            for reader in filter(time_slice.parts.__contains__, self.readers):
                batch.events += self._events(time_slice.parts[reader], reader, seq + len(batch.events))
            seq += len(batch.events)
            if len(time_slice.parts) > 1:
                self._interleave(batch.events, seq)
            yield batch

    def slices(self, types: frozenset[str] | None = None) -> Iterator[TimeSlice]:
        """The rows of the wanted `types`."""
        runs = self.runs()
        for parts in merge([run for _, run in runs], self._spill):
            times = [integers(rows.column(TIME)) for _, rows in parts]
            wanted = {
                reader: joined([self._of_types(rows, types) for _, rows in group])
                for reader, group in groupby(parts, key=lambda part: runs[part[0]][0])
            }
            yield TimeSlice(sum(map(len, times)), min(t[0] for t in times), max(t[-1] for t in times), wanted)

    def _events(self, rows: pa.RecordBatch, reader: InputReader, seq: int) -> list[Event]:
        if not len(rows):
            return []
        types = looked_up(self.stats.names, integers(rows.column(TYPE)).tolist())
        times = integers(rows.column(TIME)).tolist()
        events = reader.payload.events(stored(rows), types, times, seq, reader.dated)
        if self.has_mixed_dates:
            rewrite_dates(events, reader.date_orders())
        return events

    def _interleave(self, events: list[Event], next_seq: int) -> None:
        """Sort the events of several sources. Their seqs follow, or ties would hang on where batches end."""
        events.sort(key=attrgetter("time"))
        for seq, event in enumerate(events, next_seq - len(events)):
            event.seq = seq

    def notes(self, fields: Sequence[str] = ()) -> list[str]:
        """What the user should know about how the sources were read. `fields` are those that matter."""
        notes = list(dict.fromkeys(self.dialect.notes))
        notes += [doubt for reader in self.readers for doubt in reader.doubts(fields)]
        notes += [*self._doubts_on_times(), *self._strays()] if self.count else []
        return notes + self.decoder.notes() + self.stats.notes(self.decoder)

    def _strays(self) -> Iterator[str]:
        for day, distance in self.stats.days.strays():
            time, source, place = day.example
            more = f", and so are {counted(day.rows - 1, 'more row')} of that day" * (day.rows > 1)
            written, days = format_time(time, self.decoder.unit, self.dated), distance // DURATIONS["d"]
            yield str(source.error(place, f"the time {written} is {days:,} days from all the others{more}"))

    def _doubts_on_times(self) -> Iterator[str]:
        first, last, unit = self.earliest, self.latest, self.decoder.unit
        if self.decoder.times.lacks_year and last - first > 300 * DURATIONS["d"]:
            yield "the dates have no year; if they cross New Year, name the files oldest first"
        if self.decoder.times.guesses_year and to_datetime(first).month <= 2 < to_datetime(last).month:
            yield "the dates have no year, so February was given 29 days; name the year with --year"
        if self.decoder.times.guesses_year and self.decoder.times.zone.utcoffset(None) is None:
            yield "the dates have no year, so clocks change as in 2000; name the year with --year"
        if not self.dated:
            yield from doubts_on_numbers(first, last, unit)

    def _sorted(self, reader: InputReader) -> list[SortedRun]:
        sorter = Sorter(self._spill)
        for rows in reader.rows():
            sorter.add(rows if self.only is None else self._narrowed(rows, self.only))
            self.progress(f"read {self.stats.counts.total():,} events")
        return sorter.runs()

    def _narrowed(self, rows: pa.RecordBatch, types: frozenset[str]) -> pa.RecordBatch:
        """The rows of these `types`, and those that show when the block starts and ends."""
        times = rows.column(TIME)
        ends = [pc.equal(times, end) for end in pc.min_max(times).values()]
        return kept(rows, reduce(pc.or_, ends, self.stats.among(types, rows.column(TYPE))))

    def _of_types(self, rows: pa.RecordBatch, types: frozenset[str] | None) -> pa.RecordBatch:
        if types is None or types == self.only:
            return rows
        return kept(rows, self.stats.among(types, rows.column(TYPE)))


def each_source(sources: Any) -> list[Any]:
    def is_source(given: object) -> bool:
        return isinstance(given, (str, os.PathLike, list)) or is_table(given)

    several = isinstance(sources, (list, tuple)) and len(sources) > 0 and all(map(is_source, sources))
    return list(sources) if several else [sources]
