"""What crosses the shuffle. Spark moves a shuffle block as one row, and never looks at the events in it."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec
import pyarrow as pa

from chronicle.events.dates import ORDERS
from chronicle.events.time import FOREVER

SCHEMA = pa.schema(
    [("shard", pa.int32()), ("place", pa.int64()), ("label", pa.binary()), ("body", pa.binary())]
)
# An event's place is its partition's number, and then this many bits for its row.
ROW_BITS = 40


class Events(msgspec.Struct, tag=True):
    """The body is Arrow rows: a time, a type code, the fields, the event's place, and `home`.

    An event may go to several shards. `home` marks one of its copies, so that a late event is reported once.
    """

    cells: Literal["typed", "text", "json"]
    dated: bool
    # The name of each type code.
    types: list[str]


class StreamExtent(msgspec.Struct, tag=True):
    """What one partition tells every shard of all its events, so that all keep the same time."""

    earliest: int = FOREVER
    latest: int = -FOREVER
    # A sample of the times, for the clock and for finding gaps.
    times: list[int] = []
    # The wall clock, in a stream.
    now: int | None = None
    dated: bool = False
    # The orders of day and month that the partition's dates allow.
    orders: frozenset[str] = ORDERS

    def include(self, other: StreamExtent) -> None:
        self.earliest = min(self.earliest, other.earliest)
        self.latest = max(self.latest, other.latest)
        self.times += other.times
        self.now = other.now or self.now
        self.dated |= other.dated
        self.orders &= other.orders


class Remarks(msgspec.Struct, tag=True):
    """Records that a shard only passes on."""

    kind: Literal["rejected", "note"]
    records: list[Any]


Label = Events | StreamExtent | Remarks
_labels = msgspec.json.Decoder(Label)


class ShuffleBlock(NamedTuple):
    shard: int
    # The place of its first event.
    place: int
    label: bytes
    body: bytes

    @staticmethod
    def of(shard: int, place: int, label: Label, rows: pa.RecordBatch | None = None) -> ShuffleBlock:
        body = pa.BufferOutputStream()
        if rows is not None:
            with pa.ipc.new_stream(body, rows.schema) as writer:
                writer.write_batch(rows)
        return ShuffleBlock(
            shard, place, msgspec.json.encode(label, enc_hook=str), body.getvalue().to_pybytes()
        )

    def read_label(self) -> Label:
        label: Label = _labels.decode(self.label)
        return label

    def read_body(self) -> pa.RecordBatch:
        return pa.ipc.open_stream(self.body).read_next_batch()


def to_arrow(blocks: list[ShuffleBlock]) -> pa.RecordBatch:
    return pa.record_batch([list(column) for column in zip(*blocks, strict=True)], SCHEMA)


def from_arrow(batches: Iterable[pa.RecordBatch]) -> Iterator[ShuffleBlock]:
    for batch in batches:
        yield from map(ShuffleBlock, *[column.to_pylist() for column in batch.columns], strict=False)
