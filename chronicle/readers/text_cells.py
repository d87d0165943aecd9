"""Reads cells of text: trims them, and reads numbers, also those with decimal commas or grouped digits."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.error import quoted
from chronicle.events.fields import START_FIELDS, matching_name
from chronicle.events.values import cell
from chronicle.readers.block import Dialect
from chronicle.readers.columns import Cells, integers, spread, text_of
from chronicle.readers.grouped_times import GroupedTimes
from chronicle.readers.json_records import parse_strict

_SPACES = " '\u2019\u00a0\u202f"
_WITH_COMMA = rf"^\s*[-+]?(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+([eE][-+]?\d+)?)?\s*$"
_WITH_POINT = r"^\s*[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?\s*$"
# 192.168.100.200 is more likely an address than 192 billion.
_ADDRESS = r"^\s*[12]?\d?\d(\.[0-2]\d\d){3}\s*$"
_LIST = r"^\s*\d+(,\d+){2,}\s*$"


class TextCells(Cells):
    """A comma in `12,5` or `1,234` means what the rest of the file shows it to mean, or stays text."""

    def __init__(self, separator: str, dialect: Dialect) -> None:
        self.separator = separator
        self._dialect = dialect
        # For each column, what its cells show: a decimal "comma", a decimal "point", or a "list".
        self._signs: defaultdict[str, set[str]] = defaultdict(set)
        # For each column, one of its numbers that has a comma.
        self._examples: dict[str, str] = {}
        # For each column, one of its numbers such as 1.234.
        self._pointed: dict[str, str] = {}
        # For each column of times, whether it groups digits.
        self._times: defaultdict[str, GroupedTimes] = defaultdict(GroupedTimes)

    def survey(self, rows: pa.RecordBatch) -> None:
        """Learn from `rows` how the file writes numbers."""
        if self._dialect.layout and not self._dialect.decimal:
            layout = self._dialect.layout(rows.schema.names)
            for name in {path[0] for path in layout.time}.union(START_FIELDS).intersection(layout.names):
                self._times[name].survey(rows.column(name))
        for name, column in zip(rows.schema.names, rows.columns, strict=True):
            text = text_of(column)
            if b"," in text:
                self._survey(name, column.unique())
            elif b"." in text and not self._signs[name]:
                self._survey(name, column[:100])

    def _survey(self, name: str, cells: pa.Array) -> None:
        comma, point, listing = (
            pc.match_substring_regex(cells, p) for p in (_WITH_COMMA, _WITH_POINT, _LIST)
        )
        has_comma = pc.match_substring(cells, ",")
        if len(numbers := cells.filter(pc.and_(pc.or_(comma, point), has_comma))):
            self._examples.setdefault(name, numbers[0].as_py())
        if len(numbers := cells.filter(pc.and_(pc.and_(comma, point), pc.match_substring(cells, ".")))):
            self._pointed.setdefault(name, numbers[0].as_py())
        signs = {
            "comma": pc.and_(pc.and_not(comma, point), has_comma),
            "point": pc.and_not(point, comma),
            "list": pc.and_not(listing, point),
        }
        self._signs[name].update(sign for sign, shown in signs.items() if shown.true_count)

    def normalized(self, name: str, column: pa.Array) -> pa.Array:
        mark = self._decimal_mark(name)
        if mark is None:
            return column
        plain = pc.replace_substring_regex(column, f"[.{_SPACES}]" if mark == "comma" else ",", "")
        is_number = pc.match_substring_regex(column, _WITH_COMMA if mark == "comma" else _WITH_POINT)
        is_number = pc.and_not(is_number, pc.match_substring_regex(column, _ADDRESS))
        return pc.if_else(is_number, pc.replace_substring(plain, ",", "."), column)

    def values(self, name: str, column: pa.Array) -> list[Any]:
        if (whole := _whole_numbers(column)) is not None:
            return integers(whole).tolist()
        encoded = column.dictionary_encode()
        return spread(
            [_cell(text.strip()) for text in self.normalized(name, encoded.dictionary).to_pylist()], encoded
        )

    def value(self, name: str, column: pa.Array, index: int) -> object:
        if self._decimal_mark(name):
            return super().value(name, column, index)
        return _cell(column[index].as_py().strip())

    def doubts(self, fields: Sequence[str]) -> list[str]:
        as_text = "were read as text; if they are numbers, say --decimal comma or --decimal point"
        doubts = {name: f"{quoted(text)} {as_text}" for name, text in self._examples.items()}
        if self._signs_of_file() == {"comma"} and self.separator != ",":
            as_decimal = "were read with a decimal point; if it groups digits, say --decimal comma"
            doubts = {name: f"{quoted(text)} {as_decimal}" for name, text in self._pointed.items()} | doubts
        doubts = {
            name: doubt
            for name, doubt in doubts.items()
            if matching_name(name, fields) and not (self._dialect.decimal or self._decimal_mark(name))
        }
        for name, times in self._times.items():
            if times.doubtful:
                option = "--decimal comma" if "." in times.doubtful else "--decimal point"
                doubts[name] = (
                    f"{quoted(times.doubtful)} were read as fractions; if they are thousands, say {option}"
                )
        return [f"cells of {name!r} such as {doubt}" for name, doubt in doubts.items()]

    def _signs_of_file(self) -> set[str]:
        return set().union(*self._signs.values())

    def _decimal_mark(self, name: str) -> str | None:
        if self._dialect.decimal:
            return (
                self._dialect.decimal if name in self._examples or self._dialect.decimal == "comma" else None
            )
        if name in self._times and (grouping := self._times[name].grouping):
            return "comma" if grouping == "." else "point"
        if name not in self._examples:
            return None
        signs = self._signs[name] or self._signs_of_file()
        if signs == {"point"}:
            return "point"
        # Between commas, "4,5" is as likely a list. Semicolons are used because the comma is decimal.
        if (signs == {"comma"} and self.separator != ",") or (not signs and self.separator == ";"):
            return "comma"
        return None


def _whole_numbers(column: pa.Array) -> pa.Array | None:
    """The column as integers, if every cell is one in its shortest form."""
    if not len(column) or not column[0].as_py().isdigit() or not pc.all(pc.ascii_is_decimal(column)).as_py():
        return None
    lengths = pc.binary_length(column)
    if (
        pc.max(lengths).as_py() > 18
        or pc.and_(pc.starts_with(column, "0"), pc.greater(lengths, 1)).true_count
    ):
        return None
    return column.cast(pa.int64())


def _cell(text: str) -> object:
    """A cell may hold a list, written in JSON."""
    if text[:1] == "[":
        with suppress(ValueError, RecursionError):
            return parse_strict(text.encode())
    return cell(text)
