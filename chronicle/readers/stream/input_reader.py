"""Finds the time and the type of every record of a source, a column at a time.

A row that the columns do not explain goes to the decoder, which reads it or says what is wrong.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.dates import ORDERS, orders_shown
from chronicle.events.decoder import Decoder, as_record, type_name
from chronicle.events.error import EventError, counted
from chronicle.events.event import is_wanted
from chronicle.events.fields import FieldLayout
from chronicle.events.time_reader import AmbiguousDate, TimeReader
from chronicle.readers.block import BadRow, Dialect, Documents, RecordBlock
from chronicle.readers.inputs import FileInput, Input
from chronicle.readers.stream.days import Days
from chronicle.readers.stream.skimming import Skimmer
from chronicle.readers.stream.sorting import TIME
from chronicle.readers.stream.time_column import TimeColumn
from chronicle.readers.stream.views import ColumnPayload, Payload, View, view_of
from chronicle.readers.years import Years

# The index of the column of type codes. The times come before it, and the payload's columns after.
TYPE = 1


@dataclass
class ReadStats:
    """Counts of what all the inputs held: types, days and bad rows."""

    skip_bad: bool = False
    # Each type has a code, numbered from 0. These two map names to codes, and back.
    codes: dict[str, int] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    # The number of events for each type code.
    counts: Counter[int] = field(default_factory=Counter)
    days: Days = field(default_factory=Days)
    skipped: int = 0
    first_skipped: list[EventError] = field(default_factory=list)

    def code(self, name: str | None) -> int | None:
        if name is not None and name not in self.codes:
            self.codes[name] = len(self.names)
            self.names.append(name)
        return None if name is None else self.codes[name]

    def count(self, codes: pa.Array) -> None:
        distinct, counts = codes.value_counts().flatten()
        self.counts.update(dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True)))

    def among(self, types: frozenset[str], codes: pa.Array) -> pa.Array:
        """For each of `codes`, whether it is that of one of the `types`."""
        flags = bytes(is_wanted(name, types) for name in self.names)
        return (
            pa.Array.from_buffers(pa.uint8(), len(flags), [None, pa.py_buffer(flags)])
            .take(codes)
            .cast(pa.bool_())
        )

    def reject(self, error: EventError) -> None:
        if not self.skip_bad:
            raise error
        self.skipped += 1
        if len(self.first_skipped) < 5:
            self.first_skipped.append(error)

    def notes(self, decoder: Decoder) -> list[str]:
        """Of the rows that were left out."""
        first = "".join(f"\n  {error}" for error in self.first_skipped)
        notes = [f"skipped {counted(self.skipped, 'bad row')}, first:{first}"] if self.skipped else []
        return notes + [f"left out {counted(decoder.duplicates, 'duplicate')}"] * bool(decoder.duplicates)


class InputReader:
    """Reads one input into Arrow rows of a time, a type code and a payload.

    `is_one_of_several` lets the input lack a field that --time-field names, if it has a time of its own.
    """

    def __init__(
        self,
        source: Input,
        decoder: Decoder,
        dialect: Dialect,
        stats: ReadStats,
        is_one_of_several: bool = False,
    ) -> None:
        self.source = source
        self.decoder = decoder
        self.dialect = replace(dialect, skim=Skimmer(decoder))
        self.stats = stats
        self.time_column = TimeColumn(decoder, is_one_of_several)
        self.dated = False
        self.payload = Payload()
        self._is_settled = False
        self._orders: frozenset[str] | None = None

    @property
    def times(self) -> TimeReader:
        return self.time_column.reader

    def rows(self) -> Iterator[pa.RecordBatch]:
        """The good records in the source's order, each as a time, a type code and the payload."""
        for block in _read_ahead(self.source.blocks(self.dialect)):
            view = view_of(block, self.payload, isinstance(self.source, FileInput))
            self.payload = view.payload
            layout = self.decoder.layout(view.names)
            times, types = self.time_column.read(view), self._types(view, layout)
            bad = list(block.bad)
            if times.null_count or types.null_count:
                times, types = self._fill_in(view, times, types, bad)
            for place, cause in sorted(bad):
                self.stats.reject(self.source.error(place, cause))
            self.dated = self.time_column.dated
            names = ["time", "type", *[f".{name}" for name in view.stored.schema.names]]
            rows = pa.record_batch(
                [self.time_column.resolved(view, times), types, *view.stored.columns], names
            )
            places = view.places
            if (kept := self._kept(view, layout, times)) is not None:
                rows, places = rows.filter(kept), list(compress(places, kept.to_pylist()))
            if len(rows):
                self.stats.count(rows.column(TYPE))
                self.stats.days.add(rows.column(TIME), self.source, places)
                yield rows

    def doubts(self, fields: Sequence[str]) -> list[str]:
        """Notes on times, and on the numbers in `fields`, that may have been meant otherwise."""
        doubts = self.payload.cells.doubts(fields) if isinstance(self.payload, ColumnPayload) else []
        return [f"{self.source.name}: {doubt}" for doubt in [*self.time_column.notes(), *doubts]]

    def date_orders(self) -> frozenset[str]:
        """The orders of day and month that the source's dates allow. This reads it again, until they show one.

        The rows' own times come first, and then the dates in other fields.
        """
        if self._orders is None:
            reader, others = self.time_column.reader, ORDERS
            for block in self.source.blocks(replace(self.dialect, notes=[], years=Years())):
                view = view_of(block, Payload(), False)
                for written in self.time_column.written_days(view):
                    reader = reader.settled_by(written)
                if len(reader.orders) == 1:
                    break
                others &= orders_shown(view.possible_dates())
            self._orders = reader.narrowed(others).orders
        return self._orders

    def _types(self, view: View, layout: FieldLayout) -> pa.Array:
        if self.decoder.type:
            return pa.repeat(pa.scalar(self.stats.code(self.decoder.type), pa.int32()), len(view))
        codes = None
        for path in layout.types:
            distinct, indices = view.distinct(path)
            named = pa.array([self.stats.code(type_name(value)) for value in distinct], pa.int32())
            codes = named.take(indices) if codes is None else pc.coalesce(codes, named.take(indices))
            if not codes.null_count:
                break
        return pa.nulls(len(view), pa.int32()) if codes is None else codes

    def _fill_in(
        self, view: View, times: pa.Array, types: pa.Array, bad: list[BadRow]
    ) -> tuple[pa.Array, pa.Array]:
        """Have the decoder fill in the rows that lack a time or a type. A bad row's time stays null."""
        lacking = pc.or_(times.is_null(), types.is_null())
        indices = pc.indices_nonzero(lacking)
        filled: list[tuple[int | None, int | None]] = []
        for index, record in zip(indices.to_pylist(), view.records(indices), strict=True):
            place = view.places[index]
            try:
                filled.append(self._decode(view, record))
            except AmbiguousDate as error:
                # Even --skip-bad stops here, since skipping such rows would drop good events.
                if self._is_settled:
                    raise self.source.error(place, error) from None
                self._is_settled = True
                self.time_column.reader = self.time_column.reader.narrowed(self.date_orders())
                bad[:] = view.bad
                return self._fill_in(view, self.time_column.read(view), types, bad)
            except EventError as error:
                filled.append((None, None))
                bad.append((place, str(error)))
                if not self.stats.skip_bad:
                    return times, types
        return (
            pc.replace_with_mask(times, lacking, pa.array([time for time, _ in filled], pa.int64())),
            pc.replace_with_mask(types, lacking, pa.array([code for _, code in filled], pa.int32())),
        )

    def _decode(self, view: View, record: object) -> tuple[int | None, int | None]:
        fields = as_record(record)
        if view.has_header and not fields:
            # An empty row is no event, and no error.
            return None, None
        layout = self.time_column.layout_of(view, fields)
        return self.time_column.read_one(fields, layout), self.stats.code(
            self.decoder.type_in(fields, layout)
        )

    def _kept(self, view: View, layout: FieldLayout, times: pa.Array) -> pa.Array | None:
        """Which rows are neither bad nor duplicates; None if all."""
        if layout.id is None:
            return times.is_valid() if times.null_count else None
        rows = zip(times.is_valid().to_pylist(), view.values(layout.id), strict=True)
        return pa.array([good and not self.decoder.is_duplicate(id) for good, id in rows], pa.bool_())


def _read_ahead(blocks: Iterator[RecordBlock]) -> Iterator[RecordBlock]:
    """Another thread reads columns while the last are used. Documents would only fight over the GIL."""
    # The first block may wait for a pipe, and only the main thread can be interrupted.
    block = next(blocks, None)
    if isinstance(block, Documents):
        yield block
        yield from blocks
        return
    with ThreadPoolExecutor(1) as thread:
        ahead = deque([thread.submit(next, blocks, None)])
        while block is not None:
            ahead.append(thread.submit(next, blocks, None))
            yield block
            block = ahead.popleft().result()
