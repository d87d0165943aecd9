"""Finds the separator and the header of delimited text, below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from chronicle.readers.block import Dialect

SEPARATORS = ",;\t|"
SAMPLE_LINES = 100

# A first line that names the separator, as Excel understands it.
_DECLARED = re.compile(r'"?sep=([\t!#-~])"?[,;\t]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    separator: str
    cells: list[str]
    last_line: int


def find_header(lines: list[str], dialect: Dialect) -> Header | None:
    """The likeliest header among a file's first `lines`, or None if they are all blank."""
    if header := _obvious(lines, dialect):
        return header
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    sample = ["\n", *lines[1:]] if declared else lines
    candidates = [
        candidate
        for separator in (declared[1] if declared else SEPARATORS)
        for candidate in _candidates(_rows(sample, separator), dialect)
    ]
    if not candidates:
        return None
    _, header = max(candidates, key=lambda candidate: candidate[0])
    above = [row for row in _rows(sample, header.separator) if row.last_line < header.last_line]
    # A row of several cells is more than a title, so the user is told.
    if any(_filled(row) > 1 for row in above):
        dialect.notes.append(
            f"line {header.last_line} was taken as the header, and those above it were left out"
        )
    return header


def _obvious(lines: list[str], dialect: Dialect) -> Header | None:
    """A full first line that names a time and a type, over rows all as wide: no other has more merit."""
    for separator in SEPARATORS:
        for first in _rows(lines[:1], separator):
            if _filled(first) == len(first.cells) > 1 and all(_names(first, dialect)):
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                widths = list(map(len, reader))
                return first if widths == [len(first.cells)] * len(lines) else None
    return None


def _rows(lines: list[str], separator: str) -> list[Header]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [Header(separator, [cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row in rows if any(row.cells)]


def _candidates(rows: list[Header], dialect: Dialect) -> Iterator[tuple[tuple[int, ...], Header]]:
    """Each row that may be the header, with its merits, the weightiest first."""
    if not rows:
        return
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=lambda width: (widths[width], width))
    fullest = max(_filled(row) for row in rows if len(row.cells) == usual)
    first_full = next(row for row in rows if 2 * _filled(row) > fullest)
    for row, below in zip(rows, [*rows[1:], None], strict=True):
        if not (row is first_full or (below is not None and _is_wordy(row) and _has_digits(below))):
            continue
        names_time, names_type = _names(row, dialect)
        if row is first_full or names_time:
            is_full = 2 * _filled(row) > fullest
            is_table = usual > 1 and (row is rows[0] or 2 * widths[usual] >= len(rows))
            yield (names_time, names_type, is_full, is_table, widths[len(row.cells)], _filled(row)), row


def _names(row: Header, dialect: Dialect) -> tuple[bool, bool]:
    layout = dialect.layout(row.cells) if dialect.layout else None
    return (bool(layout.time), bool(layout.types)) if layout else (False, False)


def _filled(row: Header) -> int:
    return sum(map(bool, row.cells))


def _has_digits(row: Header) -> bool:
    return any(character.isdigit() for cell in row.cells for character in cell)


def _is_wordy(row: Header) -> bool:
    """Whether the row is unlike data, where a type such as `end` may pass for a column's name."""
    return 2 * sum(cell[:1].isdigit() for cell in row.cells) < _filled(row) - 1 or not _has_digits(row)
