"""Blocks of Arrow columns, and how their cells become Python values."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import Decoder
from chronicle.events.event import Record, Sheet
from chronicle.events.fields import matching_name
from chronicle.events.rows import looked_up, records_of
from chronicle.events.time import SECOND, UNITS
from chronicle.events.values import canonical, cell
from chronicle.readers.block import BadRow, RecordBlock
from chronicle.readers.text import binary_cell


class Cells:
    """Reads typed cells, as Parquet and data frames have them, into the values that JSON would give."""

    def values(self, name: str, column: pa.Array) -> list[Any]:
        return _values(column)

    def value(self, name: str, column: pa.Array, index: int) -> object:
        return self.values(name, column.slice(index, 1))[0]

    def normalized(self, name: str, column: pa.Array) -> pa.Array:
        """The column as a reader of times should see it."""
        return column

    def doubts(self, fields: Sequence[str]) -> list[str]:
        """A note for each of `fields` whose cells may have been meant otherwise."""
        return []

    def sheet(self, rows: pa.RecordBatch) -> Sheet:
        """`rows` as events read them. A rule may write a column's name in another letter case."""
        names = rows.schema.names
        columns = dict(zip(names, rows.columns, strict=True))

        def load(asked: str) -> list[Any] | None:
            name = asked if asked in columns else matching_name(asked, names)
            return None if name is None else self.values(name, columns[name])

        def load_row(index: int) -> Record:
            values = {name: self.value(name, column, index) for name, column in columns.items()}
            return {name: value for name, value in values.items() if value is not None}

        return Sheet(names, len(rows), load, load_row)

    def records(self, rows: pa.RecordBatch) -> list[Record]:
        names = rows.schema.names
        return records_of(names, [self.values(name, rows.column(name)) for name in names], len(rows))


class Columns(RecordBlock):
    def __init__(
        self, rows: pa.RecordBatch, cells: Cells, places: Sequence[int], bad: list[BadRow] | None = None
    ) -> None:
        super().__init__(places, bad)
        self.rows = rows
        self.cells = cells
        self._renamed: dict[Any, str] = {}

    def records(self) -> list[Record]:
        records = self.cells.records(self.rows)
        if not self._renamed:
            return records
        return [{self._renamed.get(name, name): value for name, value in row.items()} for row in records]

    def size(self) -> int:
        return int(self.rows.nbytes)

    def event_entries(self, decoder: Decoder) -> list[tuple[int, Any]]:
        """Without the empty rows.

        A record leaves out its empty cells. But an empty time stays, as None, or else the decoder would
        settle for any other likely field, such as a bare date. Only `end` is meant to stand in for it.
        """
        layout = decoder.layout([self._renamed.get(name, name) for name in self.rows.schema.names])
        entries = [(place, record) for place, record in self.entries() if record]
        for _, record in entries if layout.time else []:
            is_empty = isinstance(record, dict) and layout.time[0][0] not in record
            if is_empty and decoder.layout(record).time != [layout.end]:
                record[layout.time[0][0]] = None
        return entries

    def doubts(self, fields: Sequence[str]) -> list[str]:
        return self.cells.doubts(fields)

    def named_for(self, fields: Sequence[str]) -> Columns:
        names = self.rows.schema.names
        self._renamed = {
            name: field for field in fields if (name := matching_name(field, names)) not in (None, *fields)
        }
        return self


def _values(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_int64(kind) and not column.null_count:
        return integers(column).tolist()
    if pa.types.is_nested(kind) and not pa.types.is_union(kind):
        return _nested(column)
    if pa.types.is_floating(kind):
        column = column.cast(pa.string()).cast(pa.float64()) if kind != pa.float64() else column
        # pandas makes floats of integers that have gaps. Nobody wrote a port as 22.0.
        return list(map(canonical, column.to_pylist()))
    if pa.types.is_duration(kind):
        column = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), SECOND / UNITS[kind.unit])
    elif pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        column = pc.replace_substring(column.cast(pa.string()), " ", "T")
    elif not (pa.types.is_string(kind) or pa.types.is_primitive(kind)):
        return list(map(_plain, column.to_pylist()))
    return list(column.to_pylist())


def _nested(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_struct(kind):
        rows = zip(column.is_valid().to_pylist(), *map(_values, column.flatten()), strict=True)
        return [dict(zip(kind.names, row, strict=True)) if is_valid else None for is_valid, *row in rows]
    if pa.types.is_map(kind):
        lists = _nested(column.cast(pa.list_(kind.field(0).type)))
        return [
            None if pairs is None else {str(key): item for key, item in map(dict.values, pairs)}
            for pairs in lists
        ]
    items = iter(_values(column.flatten()))
    return [
        None if size is None else list(islice(items, size))
        for size in pc.list_value_length(column).to_pylist()
    ]


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return binary_cell(value)
    if not isinstance(value, Decimal):
        return str(value) if isinstance(value, UUID) else value
    text = f"{value:f}"
    return cell(text.rstrip("0").removesuffix(".") if "." in text else text)


def integers(column: pa.Array) -> memoryview:
    """A column of int32 or int64 without nulls, as a sequence that Python reads without Arrow's scalars."""
    if not len(column):
        return memoryview(b"")
    whole = memoryview(column.buffers()[1])[: (column.offset + len(column)) * column.type.byte_width]
    return (whole.cast("q") if column.type.byte_width == 8 else whole.cast("i"))[column.offset :]


def text_of(column: pa.Array) -> bytes:
    """The cells of a column of strings, run together; for a slice, those of the whole."""
    return bytes(column.buffers()[2] or b"")


def iso_times(instants: pa.Array) -> pa.Array:
    """Timestamps that have fractions of a second and no zone, as ISO 8601 in UTC."""
    written = pc.ascii_rtrim(pc.ascii_rtrim(instants.cast(pa.string()), "0"), ".")
    return pc.binary_join_element_wise(pc.binary_replace_slice(written, 10, 11, "T"), "Z", "")


def spread(distinct: list[Any], encoded: pa.DictionaryArray) -> list[Any]:
    """A value for each row of `encoded`, given one for each entry of its dictionary."""
    return looked_up(distinct, integers(encoded.indices).tolist())


def unique_names(names: Sequence[str], notes: list[str]) -> list[str]:
    """Column names with the repeats numbered, so that no column hides another."""
    taken, numbers, unique = set(names), dict.fromkeys(names, 0), []
    for name in names:
        free = name
        while numbers[name] and free in taken:
            numbers[name] += 1
            free = f"{name}_{numbers[name]}"
        if numbers[name] == 0:
            numbers[name] = 1
        else:
            notes.append(f"several columns are named {name!r}; the later one is read as {free!r}")
        taken.add(free)
        unique.append(free)
    return unique
