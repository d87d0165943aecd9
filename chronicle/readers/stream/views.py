"""One interface to blocks of columns and blocks of documents.

A `View` reads a block's fields before sorting. A `Payload` makes events of the rows that were stored, after it.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import as_record, type_name
from chronicle.events.event import Event, Record
from chronicle.events.fields import Path, matching_name, value_below
from chronicle.events.rows import documents_of, field_of, lines_of, looked_up, rows_of
from chronicle.readers.block import Documents, RecordBlock
from chronicle.readers.columns import Cells, Columns, integers
from chronicle.readers.json_lines import parse_line, parse_lines
from chronicle.readers.stream.skimming import Skimmed, as_lines, skim_field

# A column as its distinct values, and for each row the index of its value.
Encoded = tuple[list[Any], pa.Array]

# How a date such as 03/04/2026 begins. JSON may escape a slash.
DAY_OR_MONTH = r"\s*\d\d?\\?[-/.]\d"

_ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string()}


class Payload:
    """Makes events from stored rows."""

    def events(
        self, rows: pa.RecordBatch, types: list[str], times: list[int], seq: int, dated: bool
    ) -> list[Event]:
        return documents_of(self.records(rows), types, times, seq, dated)

    def records(self, rows: pa.RecordBatch) -> list[Record]:
        raise NotImplementedError

    def field(self, rows: pa.RecordBatch, name: str) -> Encoded | None:
        """What a rule reads under `name` in each row, if that can be told without making events."""
        raise NotImplementedError


class ColumnPayload(Payload):
    def __init__(self, cells: Cells, names: list[str]) -> None:
        self.cells = cells
        self.names = names

    def events(
        self, rows: pa.RecordBatch, types: list[str], times: list[int], seq: int, dated: bool
    ) -> list[Event]:
        return rows_of(self.cells.sheet(rows.rename_columns(self.names)), types, times, seq, dated)

    def field(self, rows: pa.RecordBatch, name: str) -> Encoded | None:
        header = matching_name(name, self.names)
        outer = [matching_name(name[:at], self.names) for at, letter in enumerate(name) if letter == "."]
        if header is None or any(outer):
            return None
        try:
            encoded = rows.column(self.names.index(header)).dictionary_encode(null_encoding="encode")
        except pa.ArrowNotImplementedError:
            # Arrow cannot encode lists and structs.
            return None
        return self.cells.values(header, encoded.dictionary), encoded.indices


class JsonPayload(Payload):
    def events(
        self, rows: pa.RecordBatch, types: list[str], times: list[int], seq: int, dated: bool
    ) -> list[Event]:
        return lines_of(as_lines(rows.column(0)).split(b"\n"), parse_line, types, times, seq, dated)

    def records(self, rows: pa.RecordBatch) -> list[Record]:
        return parse_lines(as_lines(rows.column(0)))

    def field(self, rows: pa.RecordBatch, name: str) -> Encoded | None:
        values = skim_field(rows.column(0), name)
        return None if values is None else (values, pa.arange(0, len(values)))


class HeldPayload(Payload):
    """Records that are in memory anyway, and may hold any object. Only their positions are stored."""

    def __init__(self) -> None:
        self.held: list[Any] = []

    def records(self, rows: pa.RecordBatch) -> list[Record]:
        return list(map(as_record, looked_up(self.held, integers(rows.column(0)).tolist())))

    def field(self, rows: pa.RecordBatch, name: str) -> Encoded | None:
        return None if "." in name else (field_of(self.records(rows), name), pa.arange(0, len(rows)))


class View:
    names: list[str]
    payload: Payload
    stored: pa.RecordBatch
    # Whether all records have the same fields, though some may be empty.
    has_header = False

    def __init__(self, block: RecordBlock) -> None:
        self.places: Sequence[int] = block.places
        self.bad = block.bad

    def __len__(self) -> int:
        return len(self.places)

    def normalized(self, path: Path) -> pa.Array:
        """The field as a column for `read_times`; null where only the decoder can tell."""
        raise NotImplementedError

    def values(self, path: Path) -> list[Any]:
        raise NotImplementedError

    def distinct(self, path: Path) -> tuple[list[Any], pa.Array]:
        """The field's distinct values, and for each row the index of its own."""
        values = self.values(path)
        try:
            column = pa.array(values, pa.string())
        except pa.ArrowException, UnicodeError:
            column = pa.array([type_name(value) for value in values], pa.string())
        encoded = column.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices

    def records(self, indices: pa.Array) -> list[Any]:
        raise NotImplementedError

    def possible_dates(self) -> list[Any]:
        """Lists or dicts that have, somewhere in them, every date such as 03/04/2026 of the block."""
        raise NotImplementedError


class ColumnView(View):
    has_header = True

    def __init__(self, block: Columns) -> None:
        super().__init__(block)
        self.cells = block.cells
        self.stored = block.rows
        self.names = block.rows.schema.names
        self.payload = ColumnPayload(block.cells, self.names)

    def normalized(self, path: Path) -> pa.Array:
        column = self.stored.column(path[0])
        for key in path[1:]:
            if not pa.types.is_struct(column.type) or column.type.get_field_index(key) < 0:
                return pa.nulls(len(self))
            column = pc.struct_field(column, key)
        return self.cells.normalized(path[0], column)

    def values(self, path: Path) -> list[Any]:
        values = self.cells.values(path[0], self.stored.column(path[0]))
        return [value_below(value, path[1:]) for value in values] if path[1:] else values

    def distinct(self, path: Path) -> tuple[list[Any], pa.Array]:
        column = self.stored.column(path[0])
        if path[1:] or not pa.types.is_string(column.type):
            return super().distinct(path)
        encoded = column.dictionary_encode()
        return self.cells.values(path[0], encoded.dictionary), encoded.indices

    def records(self, indices: pa.Array) -> list[Any]:
        return self.cells.records(self.stored.take(indices))

    def possible_dates(self) -> list[Any]:
        found = []
        for name, column in zip(self.names, self.stored.columns, strict=True):
            if pa.types.is_string(column.type):
                found.append(
                    column.filter(pc.match_substring_regex(column, f"^{DAY_OR_MONTH}")).unique().to_pylist()
                )
            elif pa.types.is_nested(column.type):
                found.append(self.cells.values(name, column))
        return found


class DocumentView(View):
    def __init__(self, block: Documents, payload: Payload) -> None:
        super().__init__(block)
        self.payload = payload
        self._block = block
        self.names = sorted(block.names(), key=str)
        if isinstance(payload, HeldPayload):
            first = len(payload.held)
            payload.held += block.records()
            column = pa.arange(first, len(payload.held))
        elif isinstance(block, Skimmed):
            column = block.texts
        else:
            lines = msgspec.json.Encoder().encode_lines(block.records())
            column = pc.split_pattern(pa.array([lines], pa.binary()), b"\n").values[:-1]
        self.stored = pa.record_batch([column], ["record"])

    def normalized(self, path: Path) -> pa.Array:
        values = self.values(path)
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {int, float} and all(abs(value or 0) < 1 << 53 for value in values):
            kinds = {float}
        elif len(kinds) != 1 or not kinds <= _ARROW_TYPES.keys():
            kinds, values = {str}, [value if type(value) is str else None for value in values]
        try:
            return pa.array(values, _ARROW_TYPES[kinds.pop()])
        except pa.ArrowException, OverflowError, UnicodeError:
            return pa.nulls(len(self))

    def values(self, path: Path) -> list[Any]:
        values = self._block.field(path[0])
        # Some records may write the name in another letter case.
        for name in self.names:
            if name != path[0] and matching_name(path[0].strip(), [name]):
                pairs = zip(values, self._block.field(name), strict=True)
                values = [other if value is None else value for value, other in pairs]
        return [value_below(value, path[1:]) for value in values] if path[1:] else values

    def records(self, indices: pa.Array) -> list[Any]:
        return looked_up(self._block.records(), indices.to_pylist())

    def possible_dates(self) -> list[Any]:
        if not isinstance(self._block, Skimmed):
            return self._block.records()
        texts = self._block.texts
        return parse_lines(as_lines(texts.filter(pc.match_substring_regex(texts, f'"{DAY_OR_MONTH}'))))


def view_of(block: RecordBlock, payload: Payload, is_file: bool) -> View:
    """A view of `block`, whose source's earlier blocks had `payload`."""
    if isinstance(block, Columns):
        return ColumnView(block)
    assert isinstance(block, Documents)
    if is_file:
        return DocumentView(block, JsonPayload())
    return DocumentView(block, payload if isinstance(payload, HeldPayload) else HeldPayload())
