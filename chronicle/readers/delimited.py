"""CSV and TSV.

Arrow parses each piece in which every line is one whole row. The other pieces go to the `csv` module,
which is several times slower, but can say on which line a bad row is and go on after it.
"""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.csv

from chronicle.readers.block import BadFile, BadRow, Dialect
from chronicle.readers.columns import Columns, unique_names
from chronicle.readers.foreign import refuse_text
from chronicle.readers.header import SAMPLE_LINES, SEPARATORS, Header, find_header
from chronicle.readers.lines import LONGEST_RECORD, TooLong, whole_lines
from chronicle.readers.text import decode
from chronicle.readers.text_cells import TextCells

MOST_COLUMNS = 20_000
# The most lines that one row may span.
MOST_LINES = 100_000

# Characters of one line that are looked at to find the header.
_LONGEST_SAMPLED = 1 << 20
_UNCLOSED = "a quote opens on this line and is not closed"


def read(chunks: Iterable[bytes], dialect: Dialect, separators: str = SEPARATORS) -> Iterator[Columns]:
    csv.field_size_limit(max(csv.field_size_limit(), 3 * LONGEST_RECORD))
    pieces, above = whole_lines(chunks), b""
    for piece in pieces:
        above += piece
        lines = above.splitlines(True)[:SAMPLE_LINES]
        if header := find_header([line[:_LONGEST_SAMPLED] for line in decode(lines)], dialect, separators):
            if dialect.layout and not dialect.layout(header.cells).time:
                refuse_text(lines, header.last_line)
            below = above[sum(map(len, lines[: header.last_line])) :]
            yield from _Parser(header, dialect).blocks(chain([below], pieces))
        elif sum(map(len, lines)) < len(above.rstrip()):
            raise BadFile(f"there is no header in the first {SAMPLE_LINES} lines")


class _Parser:
    def __init__(self, header: Header, dialect: Dialect) -> None:
        if len(header.cells) > MOST_COLUMNS:
            raise BadFile(f"the header has more than {MOST_COLUMNS:,} columns", header.last_line)
        self.separator = header.separator
        self.width = len(header.cells)
        self.named = [index for index, name in enumerate(header.cells) if name]
        self.names = unique_names([header.cells[index] for index in self.named], dialect.notes)
        self.cells = TextCells(header.separator, dialect)
        self.line = header.last_line + 1
        # The lines of a row whose quoted cell runs on into the next piece.
        self.rest: list[str] = []
        self.rest_size = 0
        self._spaced_quote = re.compile(rb'(?:^|[%b\r\n]) +"' % re.escape(header.separator.encode()))

    def blocks(self, pieces: Iterable[bytes]) -> Iterator[Columns]:
        try:
            for piece in pieces:
                rows = None if self.rest else self._parse_regular(piece)
                yield self._parse_any(piece, is_last=False) if rows is None else self._numbered(rows)
        except TooLong:
            raise TooLong(self.line + len(self.rest)) from None
        if self.rest:
            yield self._parse_any(b"", is_last=True)

    def _numbered(self, rows: pa.RecordBatch) -> Columns:
        first, self.line = self.line, self.line + len(rows)
        self.cells.survey(rows)
        return Columns(rows, self.cells, range(first, self.line))

    def _parse_regular(self, data: bytes) -> pa.RecordBatch | None:
        has_quotes = b'"' in data
        if data.startswith(BOM_UTF8) or (has_quotes and b' "' in data and self._spaced_quote.search(data)):
            # Arrow would drop the byte-order mark, and would keep quotes that follow a space.
            return None
        numbers = [str(index) for index in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=numbers, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbers, pa.string()), check_utf8=not data.isascii()
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes and (len(table) != _line_count(data) or table[-1][-1].as_py().endswith(("\r", "\n"))):
            return None
        return table.select(self.named).combine_chunks().to_batches()[0].rename_columns(self.names)

    def _parse_any(self, piece: bytes, is_last: bool) -> Columns:
        rows: list[list[str]] = []
        places: list[int] = []
        bad: list[BadRow] = []
        first = self.line
        for index, row in self._rows(piece, is_last):
            if row is None or (cause := self._fault(row)):
                bad.append((first + index, _UNCLOSED if row is None else cause))
            elif len(row) > self.named[-1]:
                rows.append(row)
                places.append(first + index)
        columns = [pa.array([row[index] for row in rows], pa.string()) for index in self.named]
        batch = pa.record_batch(columns, self.names)
        self.cells.survey(batch)
        return Columns(batch, self.cells, places, bad)

    def _rows(self, piece: bytes, is_last: bool) -> Iterator[tuple[int, list[str] | None]]:
        """Each row with the index of its first line. None is an open quote, which swallows no other row."""
        is_open = bool(self.rest) and not is_last and b'"' not in piece.replace(b'""', b"")
        self.rest += list(decode(piece.splitlines(True), line=self.line + len(self.rest)))
        self.rest_size += len(piece)
        if is_open and _may_go_on(len(self.rest), self.rest_size):
            return
        lines, start = self.rest, 0
        while start < len(lines):
            offset, reader = (
                start,
                self._reader(map(lines.__getitem__, range(start, len(lines))), strict=True),
            )
            try:
                for row in reader:
                    yield start, row
                    start = offset + reader.line_num
            except csv.Error as error:
                runs_on = "end of data" in str(error) and not is_last
                if runs_on and _may_go_on(len(lines) - start, sum(map(len, lines[start:]))):
                    break
                # A quote that opens on one of the lines passed would fail at the same place.
                stop = max(offset + reader.line_num - 1, start + 1)
                yield from ((index, self._alone(lines[index])) for index in range(start, stop))
                start = stop
        self.line, self.rest = self.line + start, lines[start:]
        self.rest_size = sum(map(len, self.rest))

    def _alone(self, line: str) -> list[str] | None:
        row, *after = self._reader([line, "\n"], strict=False)
        return row if after else None

    def _reader(self, lines: Iterable[str], strict: bool) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _fault(self, row: list[str]) -> str:
        if self.named[-1] < len(row) <= self.width or not "".join(row).strip():
            return ""
        if len(row) > self.width and not "".join(row[self.width :]).strip():
            return ""
        return (
            f"the row has {len(row)} {'cell' if len(row) == 1 else 'cells'}, but the header has {self.width}"
        )


def _may_go_on(lines: int, size: int) -> bool:
    return lines < MOST_LINES and size < LONGEST_RECORD


def _line_count(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
