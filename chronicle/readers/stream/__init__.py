"""The events of several sources as one stream in order of time.

Reading has two phases. The first goes through every source once: it finds each record's time and
type (`intake`), and sorts the rows into runs (`sorting`). So a bad row is met before any result is
printed. The second merges the runs, and makes Python objects of only the rows that are wanted.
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

from chronicle.events.dates import ORDERS
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, counted, quoted
from chronicle.events.event import Batch, Event, types_of
from chronicle.events.rows import looked_up
from chronicle.events.spelling import doubts_on_numbers
from chronicle.events.time import DURATIONS, FOREVER, format_time, to_datetime
from chronicle.readers.block import Dialect
from chronicle.readers.columns import integers
from chronicle.readers.source import is_table, source_of
from chronicle.readers.stream.intake import TYPE, Census, Intake
from chronicle.readers.stream.iso_dates import rewrite_dates
from chronicle.readers.stream.sorting import TIME, Run, Sorter, Spool, joined, merge
from chronicle.readers.stream.stretch import Stretch, kept, stored

Prefilter = Callable[[Iterator[Stretch]], Iterator[Stretch]]


class Stream:
    """`sources` is a path, "-", a pandas, Polars or Arrow table, an iterable of dicts, or a list of those."""

    def __init__(
        self,
        sources: Any,
        decoder: Decoder,
        skip_bad: bool = False,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> None:
        self.decoder = decoder
        decoder.times.counts_years = True
        self.census = Census(skip_bad)
        self.dialect = Dialect(encoding, decimal, decoder.layout)
        each = _each(sources)
        self.intakes = [
            Intake(source_of(one), decoder, self.dialect, self.census, len(each) > 1) for one in each
        ]
        self.progress: Callable[[str], None] = lambda text: None  # told how far reading has come
        self.only: frozenset[str] | None = None  # set before reading if no other types will be asked for
        self.has_mixed_dates = False  # some sources have days first, and others months
        self._spool = Spool()
        self._runs: list[tuple[Intake, Run]] | None = None

    @staticmethod
    def of(
        events: Any, unit: int, encoding: str | None = None, decimal: str | None = None, **fields: Any
    ) -> Stream:
        """The `events` of a Python call, under its options. `fields` are the decoder's."""
        if isinstance(events, Stream):
            return events
        return Stream(events, Decoder(unit, **fields), encoding=encoding, decimal=decimal)

    def runs(self) -> list[tuple[Intake, Run]]:
        """The first phase's result. It is done on first use."""
        if self._runs is None:
            try:
                self._runs = [(intake, run) for intake in self.intakes for run in self._sorted(intake)]
            finally:
                self.progress("")
            self._check_time_fields()
            self.decoder.find_orders = self._date_orders
            shown = ORDERS.intersection(self.decoder.times.shown, *[one.times.orders for one in self.intakes])
            self.has_mixed_dates = len(self.intakes) > 1 and not shown
            if self.census.skipped and not self.count:
                raise EventError(f"no row could be read; the first: {self.census.first_skipped[0]}")
        return self._runs

    def _check_time_fields(self) -> None:
        """A source may call its time otherwise than --time-field does. If all do, the option is a slip."""
        found = {name for intake in self.intakes for name in intake.time_column.decoder.time_fields}
        if self.intakes and self.decoder.time_fields and not found:
            names = ", ".join(map(quoted, self.decoder.time_fields))
            raise EventError(f"--time-field names {names}, but no file has such a field")

    def _date_orders(self) -> frozenset[str]:
        """For the dates that rules read, such as `start`. Empty if the sources differ."""
        return ORDERS.intersection(*[intake.date_orders() for intake in self.intakes])

    @property
    def count(self) -> int:
        self.runs()
        return self.census.counts.total()

    @property
    def types(self) -> Counter[str]:
        """How many events there are of each type. One that has several types counts under each."""
        self.runs()
        types: Counter[str] = Counter()
        for code, count in self.census.counts.items():
            types.update(dict.fromkeys(types_of(self.census.names[code]), count))
        return types

    @property
    def earliest(self) -> int:
        return min((run[0].earliest for _, run in self.runs()), default=FOREVER)

    @property
    def latest(self) -> int:
        return max((run[-1].latest for _, run in self.runs()), default=-FOREVER)

    @property
    def dated(self) -> bool:
        return any(intake.dated for intake, _ in self.runs())

    def events(self, types: frozenset[str] | None = None) -> Iterator[Event]:
        for batch in self.batches(types):
            yield from batch.events

    def batches(
        self, types: frozenset[str] | None = None, prefilter: Prefilter | None = None
    ) -> Iterator[Batch]:
        """The events of the wanted `types` that pass the `sieve`, by time and then in the sources' order.

        The batches' `times` are thinned to the first and the last of each day, among events of any type.
        """
        self.runs()
        stretches, seq = self.stretches(types), 0
        times, start = self.census.days.bounds(), 0
        for stretch in prefilter(stretches) if prefilter else stretches:
            batch = Batch()
            batch.count, batch.earliest, batch.latest = stretch.count, stretch.earliest, stretch.latest
            batch.times = times[start : (start := bisect_right(times, stretch.latest, start))]
            batch.earliest = min([batch.earliest, *batch.times[:1]])
            batch.dated = self.dated
            for intake in filter(stretch.parts.__contains__, self.intakes):
                batch.events += self._events(stretch.parts[intake], intake, seq + len(batch.events))
            seq += len(batch.events)
            if len(stretch.parts) > 1:
                self._interleave(batch.events, seq)
            yield batch

    def stretches(self, types: frozenset[str] | None = None) -> Iterator[Stretch]:
        """The rows of the wanted `types`."""
        runs = self.runs()
        for parts in merge([run for _, run in runs], self._spool):
            times = [integers(rows.column(TIME)) for _, rows in parts]
            wanted = {
                intake: joined([self._of_types(rows, types) for _, rows in group])
                for intake, group in groupby(parts, key=lambda part: runs[part[0]][0])
            }
            yield Stretch(sum(map(len, times)), min(t[0] for t in times), max(t[-1] for t in times), wanted)

    def _events(self, rows: pa.RecordBatch, intake: Intake, seq: int) -> list[Event]:
        if not len(rows):
            return []
        types = looked_up(self.census.names, integers(rows.column(TYPE)).tolist())
        times = integers(rows.column(TIME)).tolist()
        events = intake.payload.events(stored(rows), types, times, seq, intake.dated)
        if self.has_mixed_dates:
            rewrite_dates(events, intake.date_orders())
        return events

    def _interleave(self, events: list[Event], next_seq: int) -> None:
        """Sort the events of several sources. Their seqs follow, or ties would hang on where batches end."""
        events.sort(key=attrgetter("time"))
        for seq, event in enumerate(events, next_seq - len(events)):
            event.seq = seq

    def notes(self, fields: Sequence[str] = ()) -> list[str]:
        """What the user should know about how the sources were read. `fields` are those that matter."""
        notes = list(dict.fromkeys(self.dialect.notes))
        notes += [doubt for intake in self.intakes for doubt in intake.doubts(fields)]
        notes += [*self._doubts_on_times(), *self._strays()] if self.count else []
        return notes + self.decoder.notes() + self.census.notes(self.decoder)

    def _strays(self) -> Iterator[str]:
        for day, distance in self.census.days.strays():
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

    def _sorted(self, intake: Intake) -> list[Run]:
        sorter = Sorter(self._spool)
        for rows in intake.rows():
            sorter.add(rows if self.only is None else self._narrowed(rows, self.only))
            self.progress(f"read {self.census.counts.total():,} events")
        return sorter.runs()

    def _narrowed(self, rows: pa.RecordBatch, types: frozenset[str]) -> pa.RecordBatch:
        """The rows of these `types`, and those that show when the block starts and ends."""
        times = rows.column(TIME)
        ends = [pc.equal(times, end) for end in pc.min_max(times).values()]
        return kept(rows, reduce(pc.or_, ends, self.census.among(types, rows.column(TYPE))))

    def _of_types(self, rows: pa.RecordBatch, types: frozenset[str] | None) -> pa.RecordBatch:
        if types is None or types == self.only:
            return rows
        return kept(rows, self.census.among(types, rows.column(TYPE)))


def _each(sources: Any) -> list[Any]:
    def is_source(given: object) -> bool:
        return isinstance(given, (str, os.PathLike, list)) or is_table(given)

    several = isinstance(sources, (list, tuple)) and len(sources) > 0 and all(map(is_source, sources))
    return list(sources) if several else [sources]
