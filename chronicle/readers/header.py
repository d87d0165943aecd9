"""Finds the separator and the header of delimited text, below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from chronicle.readers.block import Dialect

SEPARATORS = ",;\t|"
SAMPLE_LINES = 100

# A first line that names the separator, as Excel understands it.
_DECLARED = re.compile(r'"?sep=([\t!#-~])"?[,;\t]*\s*', re.IGNORECASE)
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Header:
    separator: str
    cells: list[str]
    last_line: int


def find_header(lines: list[str], dialect: Dialect, separators: str) -> Header | None:
    """The likeliest header among a file's first `lines`, or None if they are all blank."""
    if header := _obvious(lines, dialect, separators):
        return header
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    sample = ["\n", *lines[1:]] if declared else lines
    candidates = [
        candidate
        for separator in (declared[1] if declared else separators)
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
    return _widened(header, sample, dialect)


def _widened(header: Header, lines: list[str], dialect: Dialect) -> Header:
    """With an unnamed column if each row has one cell too many: R's row names in front, or a remark behind."""
    rows = [row for row in _rows(lines, header.separator) if row.last_line > header.last_line]
    if {len(row.cells) for row in rows} != {len(header.cells) + 1} or not any(row.cells[-1] for row in rows):
        return header
    time = dialect.layout(header.cells).time if dialect.layout else []
    at = header.cells.index(time[0][0]) if time else None
    fits = [at is None or all(_DIGIT.search(row.cells[at + shift]) for row in rows) for shift in (0, 1)]
    firsts = [row.cells[0] for row in rows]
    is_quoted = all(lines[row.last_line - 1].startswith('"') for row in [header, *rows])
    is_counted = len(rows) > 1 and firsts == [str(number) for number in range(1, len(rows) + 1)]
    if fits[1] and len(set(firsts)) == len(rows) and (is_quoted or (is_counted and not fits[0])):
        place, cells = "first", ["", *header.cells]
    elif (
        len(rows) > 1 and fits[0] and not (fits[1] and is_counted) and not _may_be_cut(rows, header.separator)
    ):
        place, cells = "last", [*header.cells, ""]
    else:
        return header
    dialect.notes.append(f"the rows have one cell more than the header, so the {place} of each was left out")
    return Header(header.separator, cells, header.last_line)


def _may_be_cut(rows: list[Header], separator: str) -> bool:
    """Whether the extra cell may come of a number that has a comma and no quotes."""
    pairs = [pair for row in rows for pair in pairwise(row.cells[1:])]
    return separator == "," and any(left[-1:].isdigit() and right.isdigit() for left, right in pairs)


def _obvious(lines: list[str], dialect: Dialect, separators: str) -> Header | None:
    """A full first line that names a time and a type, over rows all as wide: no other has more merit."""
    for separator in separators:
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
