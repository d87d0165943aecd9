"""Records from bytes in memory, such as the body of a request."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, check_not_junk
from chronicle.readers import json_array
from chronicle.readers.block import BadFile, BadRow, Dialect
from chronicle.readers.formats import read_text
from chronicle.readers.json_records import parse_strict
from chronicle.readers.text import preview

_DELIMITED = ("text/csv", "text/tab-separated-values")
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*\{")
# Junk is noticed after this many bytes of it.
_CHUNK = 1 << 18


class Origin(NamedTuple):
    """Where a record stands in the body, and how it is written there."""

    line: int
    text: str


class ParsedBody:
    """The records of a body. A row that cannot be parsed has an EventError in its record's place.

    `lines` has each record's line. Without it, the records are the JSON items of `data`.
    """

    def __init__(
        self, data: bytes, records: list[Any], lines: list[int] | None = None, notes: Sequence[str] = ()
    ) -> None:
        self.records = records
        self.notes = notes
        self._data = data
        self._lines = lines

    def origins(self, indexes: Sequence[int]) -> list[Origin | None]:
        """Where these records are. It is worked out only on demand, since few requests have a bad row."""
        if self._lines is not None:
            texts, lines = self._data.splitlines(), [self._lines[index] for index in indexes]
            return [Origin(line, preview(texts[line - 1])) for line in lines]
        items: list[json_array.Item] = []
        with suppress(BadFile):
            every = chain.from_iterable(json_array.split(_chunks(self._data)))
            items.extend(islice(every, max(indexes, default=0) + 1))
        return [Origin(*items[index]) if index < len(items) else None for index in indexes]


def parse_body(data: bytes, media_type: str = "") -> list[Any]:
    return read_body(data, media_type, (), Decoder()).records


def read_body(
    data: bytes, media_type: str, fields: Iterable[str], decoder: Decoder, decimal: str | None = None
) -> ParsedBody:
    """A column that is one of `fields` in another letter case is renamed. `decoder` helps to find the header."""
    data = data.removeprefix(BOM_UTF8)
    try:
        value = parse_strict(data)
    except ValueError, RecursionError:
        return _read_as_file(data, media_type, list(fields), decoder, decimal)
    return ParsedBody(data, value if isinstance(value, list) else [value])


def _read_as_file(
    data: bytes, media_type: str, fields: list[str], decoder: Decoder, decimal: str | None
) -> ParsedBody:
    dialect = Dialect(decimal=decimal, layout=decoder.layout)
    blocks, good = [], 0
    bad: list[BadRow] = []
    try:
        for block in read_text(_chunks(data), dialect, media_type.lower().startswith(_DELIMITED)):
            blocks.append(block)
            good += len(block.places)
            bad += block.bad
            if bad:
                check_not_junk(len(bad), good, "line {}: {}".format(*bad[0]))
    except BadFile as error:
        raise EventError(f"line {error.line}: {error}" if error.line else str(error)) from None
    # Cells become values only now, since the last row may show what a comma means in the first.
    rows = [row for block in blocks for row in block.named_for(fields).event_entries(decoder)]
    notes = [*dialect.notes, *(blocks[-1].doubts(fields) if blocks else [])]
    lines = None if _ARRAY_OF_OBJECTS.match(data) else [line for line, _ in rows]
    return ParsedBody(data, [record for _, record in rows], lines, notes)


def _chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
