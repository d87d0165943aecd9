"""JSON Lines: one object a line."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from chronicle.readers.block import Dialect, Documents
from chronicle.readers.json_records import STRICT, parse_record
from chronicle.readers.lines import numbered_lines, parse_each
from chronicle.readers.nesting import are_shallow
from chronicle.readers.text import decode


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    for lines, places in numbered_lines(chunks):
        yield parse(lines, places, dialect)


def parse(lines: bytes, places: Sequence[int], dialect: Dialect) -> Documents:
    return (dialect.skim and dialect.skim(lines, places)) or _parsed(lines, places)


def _parsed(lines: bytes, places: Sequence[int]) -> Documents:
    """All the lines at once if they are strict JSON, and otherwise one by one."""
    if are_shallow(lines):
        with suppress(ValueError, RecursionError):
            return Documents(list(map(STRICT.decode, lines.split(b"\n")[:-1])), places)
    return parse_each(lines, places, parse_record)


def parse_line(line: bytes) -> Any:
    try:
        return STRICT.decode(line)
    except msgspec.ValidationError:
        return parse_lines(line)[0]


def parse_lines(lines: bytes) -> list[Any]:
    """The records of lines that were skimmed. Skimming lets through numbers that are too large for msgspec."""
    try:
        return STRICT.decode_lines(lines)
    except msgspec.ValidationError:
        return list(map(parse_record, decode(lines.split(b"\n"))))
