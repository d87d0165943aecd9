"""After the shuffle: a shard's blocks as a stream in order of time. Like a file's, it spills to disk."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import Decoder
from chronicle.events.event import Event
from chronicle.events.time import LIMIT
from chronicle.readers.block import Dialect
from chronicle.readers.columns import Cells, integers
from chronicle.readers.inputs import Input
from chronicle.readers.stream import Stream
from chronicle.readers.stream.input_reader import TYPE, InputReader
from chronicle.readers.stream.sorting import TIME, SortedRun
from chronicle.readers.stream.views import ColumnPayload, JsonPayload, Payload
from chronicle.readers.text_cells import TextCells
from chronicle.spark.shuffle import Events, Remarks, ShuffleBlock, StreamExtent

Opened = tuple[Events, pa.RecordBatch]


class Arrivals(Stream):
    """`blocks` come in order of place. `turn` counts a stream's micro-batches."""

    def __init__(self, blocks: Iterable[ShuffleBlock], decoder: Decoder, watermark: int, turn: int) -> None:
        super().__init__([], decoder)
        self.extent = StreamExtent()
        self.remarks: list[Remarks] = []
        self.late: list[Event] = []
        self._watermark = watermark
        self.readers = []
        runs: list[tuple[InputReader, SortedRun]] = []
        for (cells, dated, schema), alike in groupby(self._opened(blocks), _form):
            reader = _Unpacking(self, _payload(cells, schema, turn), dated, alike)
            self.readers.append(reader)
            runs += [(reader, run) for run in self._sorted(reader)]
        self._runs = runs

    def _opened(self, blocks: Iterable[ShuffleBlock]) -> Iterator[Opened]:
        for block in blocks:
            label = block.read_label()
            if isinstance(label, StreamExtent):
                self.extent.include(label)
            elif isinstance(label, Remarks):
                self.remarks.append(label)
            else:
                yield label, block.read_body()

    def _interleave(self, events: list[Event], next_seq: int) -> None:
        events.sort(key=attrgetter("seq"))

    def on_time(self, rows: pa.RecordBatch, payload: Payload) -> pa.RecordBatch:
        """The rows that are not behind the watermark, without their last column. The others go to `late`."""
        home, rows = rows.column(-1), rows.remove_column(rows.num_columns - 1)
        if self._watermark <= -LIMIT:
            return rows
        behind = pc.less_equal(rows.column(TIME), self._watermark - 1)
        if len(late := rows.filter(pc.and_(behind, home))):
            names = list(self.stats.codes)
            types = [names[code] for code in late.column(TYPE).to_pylist()]
            stored = late.select(range(TYPE + 1, late.num_columns))
            self.late += payload.events(stored, types, late.column(TIME).to_pylist(), 0, False)
        return rows.filter(pc.invert(behind))


class _Unpacking(InputReader):
    """Shuffle blocks of one form. Their times and types were read before the shuffle."""

    def __init__(self, arrivals: Arrivals, payload: Payload, dated: bool, opened: Iterator[Opened]) -> None:
        super().__init__(Input(), arrivals.decoder, arrivals.dialect, arrivals.stats)
        self.payload, self.dated = payload, dated
        self._arrivals = arrivals
        self._opened = opened

    def rows(self) -> Iterator[pa.RecordBatch]:
        assert self.payload is not None
        for label, rows in self._opened:
            codes = pa.array(map(self.stats.code, label.types), pa.int32()).take(rows.column(TYPE))
            rows = self._arrivals.on_time(rows.set_column(TYPE, "type", codes), self.payload)
            if len(rows):
                self.stats.count(rows.column(TYPE))
                yield rows


class _Placed(Payload):
    """Numbers events by time and then by place, which orders them as one process would, on every shard."""

    turn = 0

    def events(
        self, rows: pa.RecordBatch, types: list[str], times: list[int], seq: int, dated: bool
    ) -> list[Event]:
        events = super().events(rows.remove_column(rows.num_columns - 1), types, times, seq, dated)
        start = (LIMIT << 112) + (self.turn << 64)
        for event, time, place in zip(events, times, integers(rows.column(-1)), strict=True):
            event.seq = start + (time << 112) + place
        return events


class _PlacedColumns(_Placed, ColumnPayload):
    pass


class _PlacedJson(_Placed, JsonPayload):
    pass


def _form(opened: Opened) -> tuple[str, bool, pa.Schema]:
    label, rows = opened
    return label.cells, label.dated, rows.schema


def _payload(cells: str, schema: pa.Schema, turn: int) -> Payload:
    names = [name.removeprefix(".") for name in schema.names[TYPE + 1 : -2]]
    reader = TextCells(",", Dialect()) if cells == "text" else Cells()
    payload = _PlacedJson() if cells == "json" else _PlacedColumns(reader, names)
    payload.turn = turn
    return payload
