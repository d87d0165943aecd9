"""The rows that come out."""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import msgspec
import pyarrow as pa

from chronicle.batch import standing
from chronicle.engine import Result, StateInterval
from chronicle.events.event import Event

SCHEMA = pa.schema(
    {
        "kind": pa.string(),
        "name": pa.string(),
        "args": pa.list_(pa.string()),
        "time": pa.timestamp("us", "UTC"),
        "id": pa.string(),
        "record": pa.string(),
    }
)
_ROWS_A_BATCH = 4096
_json = msgspec.json.Encoder(enc_hook=str).encode


class OutputRow(NamedTuple):
    kind: str
    name: str | None
    args: list[str | None] | None
    time: int | None
    id: str | bytes | None
    record: bytes


def of_result(result: Result, printed: bool) -> OutputRow:
    """If it is to be `printed`, its id is a JSON array that sorts as `chronicle run` does."""
    record, kind = result.record(), "recognized"
    if isinstance(result, StateInterval):
        kind = "began" if result.ended is None else "ended"
    args = [one if one is None or isinstance(one, str) else _json(one).decode() for one in record["args"]]
    id = _json([result.instant, standing(result)]) if printed else result.identity()
    return OutputRow(kind, result.name, args, result.instant // 1000, id, _json(record))


def of_late(event: Event) -> OutputRow:
    return OutputRow("late", event.type, None, event.time // 1000, None, _json(event.record()))


def of_remark(kind: str, record: object) -> OutputRow:
    return OutputRow(kind, None, None, None, None, _json(record))


def to_arrow(rows: Iterable[OutputRow]) -> Iterator[pa.RecordBatch]:
    for some in batched(rows, _ROWS_A_BATCH, strict=False):
        yield pa.record_batch([list(column) for column in zip(*some, strict=True)], SCHEMA)
