"""Wide tables, with a column for each sensor: each cell that is not empty becomes an event."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import Decoder
from chronicle.events.error import quoted
from chronicle.events.fields import START_FIELDS, FieldLayout, matching_name
from chronicle.events.values import canonical, number
from chronicle.readers.block import BadFile, Dialect, Documents, RecordBlock
from chronicle.readers.columns import Cells, Columns, integers
from chronicle.readers.lines import LONGEST_RECORD
from chronicle.readers.text_cells import TextCells

USUAL_TYPE = "reading"

_BYTES_A_BLOCK = 4 << 20
_RECORDS_A_BLOCK = 1 << 14


def unpivoted(blocks: Iterable[RecordBlock], dialect: Dialect) -> Iterator[RecordBlock]:
    dialect.steps["unpivoted"] = None
    table = _Table(dialect)
    for block in blocks:
        bad = block.bad
        for part in table.columns(block) if isinstance(block, Columns) else table.records(block):
            part.bad, bad = bad, []
            yield part
    table.check_kept()


class _Table:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._decoder = dialect.decoder or Decoder()
        self._name, self._value = dialect.unpivoted
        self._text_cells = TextCells(",", dialect)
        self._roles: dict[tuple[Any, ...], tuple[list[Any], list[Any], Any]] = {}
        self._has_doubted = False
        # The names in --keep that no row has had yet, or None before the first row.
        self._unseen: set[str] | None = None

    def columns(self, block: Columns) -> Iterator[RecordBlock]:
        rows = block.rows
        kept, spread, id = self._split(rows.schema.names)
        self.check_kept()
        if not (layout := self._layout(rows.schema.names)).time:
            raise BadFile(str(layout.no_time()))
        if id or len({rows.schema.field(name).type for name in spread}) > 1:
            yield from self.records(block)
            return
        self._doubt(block.cells.records(rows[:1]), spread)
        if len(rows):
            self._check_size(rows.select(kept).nbytes // len(rows) * len(spread), block.places[0])
        size = (rows.select(kept).nbytes + len(rows) * (max(map(len, spread)) + 8)) * len(spread)
        step = max(1, len(rows) * _BYTES_A_BLOCK // (size + 1))
        for start in range(0, len(rows) or 1, step):
            yield self._long(
                rows[start : start + step], block.places[start : start + step], kept, spread, block.cells
            )

    def _long(
        self, rows: pa.RecordBatch, places: Sequence[int], kept: list[str], spread: list[str], cells: Cells
    ) -> Columns:
        """The cells in the order in which they are written: row by row."""
        at = pa.arange(0, len(rows) * len(spread))
        row = pc.divide(at, len(spread))
        column = pc.subtract(at, pc.multiply(row, len(spread)))
        values = pa.concat_arrays(rows.select(spread).columns).take(
            pc.add(pc.multiply(column, len(rows)), row)
        )
        if isinstance(cells, TextCells):
            is_filled = pc.not_equal(pc.utf8_trim_whitespace(values), "")
        else:
            is_filled = pc.invert(values.is_null(nan_is_null=True))
        row, column, values = (one.filter(is_filled) for one in (row, column, values))
        long = pa.record_batch(
            [*(rows.column(name).take(row) for name in kept), pa.array(spread).take(column), values],
            [*kept, self._name, self._value],
        )
        for name, type in self._typed(kept).items():
            long = long.append_column(name, pa.repeat(type, len(long)))
        if isinstance(cells, TextCells):
            self._text_cells.separator = cells.separator
            (cells := self._text_cells).survey(long)
        return Columns(long, cells, integers(pa.array(places, pa.int64()).take(row)))

    def records(self, block: RecordBlock) -> Iterator[Documents]:
        """For JSON, and for tables whose columns differ in type. There is always one block, for the bad rows."""
        events = (
            (place, event)
            for place, record in zip(block.places, block.records(), strict=True)
            for event in (self._events(record, place) if isinstance(record, dict) else [record])
        )
        yield Documents([], [])
        for some in batched(events, _RECORDS_A_BLOCK, strict=False):
            yield Documents([event for _, event in some], [place for place, _ in some])

    def _events(self, record: dict[str, Any], place: int) -> Iterator[dict[str, Any]]:
        kept, spread, id = self._split(record, may_be_empty=True)
        self._doubt([record], spread)
        shared = {name: record[name] for name in kept} | self._typed(kept)
        self._check_size(len(msgspec.json.encode(shared, enc_hook=str)) * len(spread), place)
        for name in spread:
            if canonical(record[name]) is not None:
                event = shared | {self._name: name, self._value: record[name]}
                # With the row's id, all cells but the first would be left out as duplicates.
                yield event | {id: f"{record[id]}:{name}"} if id and record[id] is not None else event

    def _split(self, fields: Iterable[Any], may_be_empty: bool = False) -> tuple[list[Any], list[Any], Any]:
        """The fields that stay with each cell, those that become events, and the id's."""
        names = tuple(fields)
        if names not in self._roles:
            layout = self._layout(names)
            asked = {one: matching_name(one, names) for one in _each(self._dialect.keep, names)}
            missing = {one for one, name in asked.items() if name is None}
            self._unseen = missing if self._unseen is None else self._unseen & missing
            types = [] if self._decoder.type else layout.types
            id = layout.id and layout.id[0]
            own = {id, *START_FIELDS, *asked.values(), *(path[0] for path in [*layout.time, *types])}
            kept, spread = (
                [name for name in names if name in own],
                [name for name in names if name not in own],
            )
            if clash := matching_name(self._name, kept) or matching_name(self._value, kept):
                raise BadFile(
                    f"--unpivot names {quoted(clash)}, which is a column that stays; choose another name"
                )
            if not (spread or may_be_empty):
                raise BadFile("--unpivot leaves no column to make events of")
            self._roles = self._roles if len(self._roles) < 1000 else {}
            self._roles[names] = kept, spread, id
        return self._roles[names]

    def _layout(self, names: Sequence[Any]) -> FieldLayout:
        return self._decoder.for_fields(names).layout(names)

    def _typed(self, kept: list[Any]) -> dict[str, str]:
        """The type of events that would otherwise have none."""
        decoder = self._decoder
        has_type = (
            decoder.type or decoder.type_field or decoder.layout([*kept, self._name, self._value]).types
        )
        return {} if has_type else {"type": USUAL_TYPE}

    def check_kept(self) -> None:
        if self._unseen:
            raise BadFile(
                f"--keep names {', '.join(map(quoted, sorted(self._unseen)))}, but there is no such column"
            )

    def _doubt(self, records: list[Any], spread: list[Any]) -> None:
        """A column of text in the first row may say whose readings those are."""
        if records and not self._has_doubted:
            self._has_doubted = True
            values = {name: canonical(records[0].get(name)) for name in spread}
            texts = [name for name, value in values.items() if _is_word(value)]
            if texts and any(number(value) is not None for value in values.values()):
                self._dialect.notes.append(
                    f"each cell of {quoted(texts[0])} became an event; if it says what its row is about, "
                    f"say --keep {quoted(texts[0])}"
                )

    def _check_size(self, size: int, place: int) -> None:
        if size > LONGEST_RECORD:
            raise BadFile(
                f"with --unpivot, the events of one row take more than {LONGEST_RECORD >> 20} MB", place
            )


def _each(given: Sequence[str], names: Sequence[Any]) -> list[str]:
    """Several names may be given as one, between commas."""
    return [
        part.strip() for one in given for part in ([one] if matching_name(one, names) else one.split(","))
    ]


def _is_word(value: object) -> bool:
    return (
        isinstance(value, str) and value[0].isalpha() and value.lower() not in ("true", "false", "na", "nan")
    )
