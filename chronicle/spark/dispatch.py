"""Before the shuffle: reads one partition's events as `chronicle run` would, and packs them for the shards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chronicle.batch.hints import fields_read
from chronicle.compiler import Rules
from chronicle.events.error import EventError
from chronicle.events.time import DURATIONS
from chronicle.language.syntax import Operation
from chronicle.readers import read_records
from chronicle.readers.block import Dialect
from chronicle.readers.inputs import FileInput, Input, TableInput
from chronicle.readers.stream.input_reader import TYPE, InputReader, ReadStats
from chronicle.readers.stream.sorting import TIME, SpillStore
from chronicle.readers.stream.views import ColumnPayload
from chronicle.readers.text_cells import TextCells
from chronicle.spark.job import Job
from chronicle.spark.routing import RowRouter
from chronicle.spark.shuffle import ROW_BITS, Events, Remarks, ShuffleBlock, StreamExtent

# Rows are gathered up to this size before they are sent to the shards.
GATHERED_BYTES = 4 << 20
# About how many of the gathered rows' times go into their sample.
_SAMPLED = 256


class _BadRow(EventError):
    record: object


class _Rows(TableInput):
    """Part of a DataFrame. Its rows have no number that the user could find, so an error shows the row."""

    def error(self, place: int | None, cause: object) -> EventError:
        record = None if place is None else next(iter(read_records(self.table.slice(place - 1, 1))), {})
        error = _BadRow(f"{cause}; the row is {ascii(record)[:300]}")
        error.record = {"reason": str(cause), "event": record}
        return error


@dataclass
class _ReadStats(ReadStats):
    rejected: list[object] = field(default_factory=list)

    def reject(self, error: EventError) -> None:
        super().reject(error)
        if isinstance(error, _BadRow):
            self.rejected.append(error.record)


class Dispatcher:
    """Gives shuffle blocks a list at a time. `now` is the wall clock, for a stream."""

    def __init__(self, job: Job, partition: int, now: int | None = None) -> None:
        self._layout = job.layout()
        self._decoder = job.decoder()
        self._dialect = Dialect.of(job.format, self._decoder)
        self._stats = _ReadStats(job.skip_bad)
        self._reads_dates = _reads_dates(self._layout.rules)
        # The shard that passes on this partition's remarks.
        self._reporter = partition % max(len(self._layout.shards), 1)
        self._place = partition << ROW_BITS
        self._extent = StreamExtent(now=now)

    def table(self, batches: Iterable[pa.RecordBatch]) -> Iterator[list[ShuffleBlock]]:
        for rows in _gathered(batches):
            reader = self._reader(_Rows(pa.table(rows)))
            yield from self._dealt(reader, reader.rows())
            self._decoder.times = reader.times
            if rejected := self._stats.rejected:
                self._stats.rejected = []
                yield [ShuffleBlock.of(self._reporter, self._place, Remarks("rejected", rejected))]
        yield from self._closing()

    def files(self, paths: list[str]) -> Iterator[list[ShuffleBlock]]:
        self._decoder.times.counts_years = True
        for path in paths:
            # What a comma in a number means is known only at the end of a file, so its rows wait on disk.
            reader, spill = self._reader(FileInput(path)), SpillStore()
            spilled = [spill.put(rows) for rows in reader.rows()]
            yield from self._dealt(reader, map(spill.get, spilled))
            self._dialect.notes.extend(reader.doubts(fields_read(self._layout.rules)))
        if notes := [*self._dialect.notes, *self._stats.notes(self._decoder)]:
            yield [ShuffleBlock.of(self._reporter, self._place, Remarks("note", list(notes)))]
        yield from self._closing()

    def _reader(self, source: Input) -> InputReader:
        return InputReader(source, self._decoder, self._dialect, self._stats, isinstance(source, FileInput))

    def _dealt(self, reader: InputReader, batches: Iterable[pa.RecordBatch]) -> Iterator[list[ShuffleBlock]]:
        for rows in _gathered(batches):
            times = rows.column(TIME).to_numpy()
            span = int(times.min()), int(times.max())
            orders = reader.date_orders() if self._reads_dates else reader.times.orders
            self._extent.include(StreamExtent(*span, _sample(times), None, reader.dated, orders))
            if blocks := list(self._blocks(reader, rows)):
                yield blocks
            self._place += len(rows)

    def _blocks(self, reader: InputReader, rows: pa.RecordBatch) -> Iterator[ShuffleBlock]:
        payload, types = reader.payload, list(self._stats.codes)
        assert payload is not None
        router, label = RowRouter(rows, payload, types), Events("json", reader.dated, types)
        if isinstance(payload, ColumnPayload):
            label.cells = "text" if isinstance(payload.cells, TextCells) else "typed"
            cells = map(payload.cells.normalized, payload.names, rows.columns[TYPE + 1 :], strict=False)
            rows = pa.record_batch([*rows.columns[: TYPE + 1], *cells], rows.schema.names)
        homeless = np.ones(len(rows), bool)
        for team in self._layout.teams:
            for shard, indexes in router.deal(team):
                some = rows.take(indexes).append_column("place", pa.array(indexes + self._place))
                yield ShuffleBlock.of(
                    shard, self._place, label, some.append_column("home", pa.array(homeless[indexes]))
                )
                homeless[indexes] = False

    def _closing(self) -> Iterator[list[ShuffleBlock]]:
        if self._stats.counts and self._layout.shards:
            one = ShuffleBlock.of(0, self._place, self._extent)
            yield [one._replace(shard=shard) for shard in range(len(self._layout.shards))]


def _reads_dates(rules: Rules) -> bool:
    """Whether the shards need the order of day and month: for an event's `start`, or for `time(...)`."""
    bodies = list(rules.bodies())
    return any(event.start for body in bodies for event in body.events) or any(
        isinstance(node, Operation) and node.operator == "time" for body in bodies for node in body.nodes()
    )


def _sample(times: NDArray[np.int64]) -> list[int]:
    """In order of arrival: an even spread, the greatest, one of each month, and the last two."""
    order = np.argsort(times, kind="stable")
    _, months = np.unique(times // (30 * DURATIONS["d"]), return_index=True)
    spread = order[:: max(1, len(times) // _SAMPLED)]
    chosen = np.concatenate([spread, order[-32:], months, np.arange(len(times))[-2:]])
    sample: list[int] = times[np.unique(chosen)].tolist()
    return sample


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= GATHERED_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
