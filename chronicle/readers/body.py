"""Records from text in memory, such as the body of a request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, check_not_junk
from chronicle.readers.block import BadFile, BadRow, Dialect
from chronicle.readers.formats import read_text
from chronicle.readers.json_lines import LENIENT, plain
from chronicle.readers.nesting import TOO_DEEP, is_shallow

_DELIMITED = ("text/csv", "text/tab-separated-values")
_CHUNK = 1 << 18  # junk is noticed after this much of it
_BOM = b"\xef\xbb\xbf"
_GAP = re.compile(r"[\s,]*")


class Origin(NamedTuple):
    line: int
    text: str


class ParsedBody:
    """A row that cannot be parsed has an EventError in its record's place. Without `lines`, `data` is JSON."""

    def __init__(
        self, data: bytes, records: list[Any], lines: list[int] | None = None, notes: Sequence[str] = ()
    ) -> None:
        self.records = records
        self.notes = notes  # on what may have been meant otherwise
        self._data = data
        self._lines = lines

    def origins(self, indexes: Sequence[int]) -> list[Origin | None]:
        """Where these records are. It is worked out only on demand, since few requests have a bad row."""
        if self._lines is None:
            found: list[Origin] = []
            with suppress(ValueError, RecursionError):
                found.extend(islice(_json_origins(self._data), max(indexes, default=0) + 1))
            return [found[index] if index < len(found) else None for index in indexes]
        lines = [self._lines[index] for index in indexes]
        return [Origin(line, self._texts[line - 1].decode(errors="replace")) for line in lines]

    @cached_property
    def _texts(self) -> list[bytes]:
        return self._data.splitlines()


def parse_body(data: bytes, media_type: str = "") -> list[Any]:
    return read_body(data, media_type, (), Decoder()).records


def read_body(
    data: bytes, media_type: str, fields: Iterable[str], decoder: Decoder, decimal: str | None = None
) -> ParsedBody:
    """A column that is one of `fields` in another letter case is renamed. `decoder` helps to find the header."""
    data = data.removeprefix(_BOM)
    try:
        value = msgspec.json.decode(data)
        records = value if isinstance(value, list) else [value]
    except ValueError, RecursionError:
        if items := _items_apart(data):
            return ParsedBody(data, items)
        return _parse_text(data, media_type, list(fields), decoder, decimal)
    if not is_shallow(data):
        records = [one if is_shallow(msgspec.json.encode(one)) else EventError(TOO_DEEP) for one in records]
    return ParsedBody(data, records)


def _items_apart(data: bytes) -> list[Any]:
    """The items of an array that is JSON but for some bad bytes, which must not cost the other items."""
    try:
        items = LENIENT.decode(data.decode(errors="surrogateescape")) if data.lstrip()[:1] == b"[" else []
    except ValueError, RecursionError:
        return []
    return list(map(_checked, items))


def _checked(item: object) -> object:
    try:
        return plain(item)
    except RecursionError:
        return EventError(TOO_DEEP)
    except ValueError:
        return EventError("the event has text that is not UTF-8")


def _json_origins(data: bytes) -> Iterator[Origin]:
    """Of the items of an array, or of values that follow one another. Raises ValueError after the last."""
    text = data.decode(errors="replace")
    start, line = 0, 1
    end = text.index("[") + 1 if text.lstrip().startswith("[") else 0
    while gap := _GAP.match(text, end):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        _, end = LENIENT.raw_decode(text, start)
        yield Origin(line, text[start:end])


def _parse_text(
    data: bytes, media_type: str, fields: list[str], decoder: Decoder, decimal: str | None
) -> ParsedBody:
    dialect = Dialect(decimal=decimal, layout=decoder.layout)
    chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    blocks, good = [], 0
    bad: list[BadRow] = []
    try:
        for block in read_text(chunks, dialect, media_type.lower().startswith(_DELIMITED)):
            blocks.append(block)
            good, bad = good + len(block.places), bad + block.bad
            if bad:
                check_not_junk(len(bad), good, "line {}: {}".format(*bad[0]))
    except BadFile as error:
        raise EventError(f"line {error.line}: {error}" if error.line else str(error)) from None
    # Cells become values only now, since the last row may show what a comma means in the first.
    rows = [row for block in blocks for row in block.named_for(fields).event_entries(decoder)]
    notes = [*dialect.notes, *(blocks[-1].doubts(fields) if blocks else [])]
    return ParsedBody(data, [record for _, record in rows], [line for line, _ in rows], notes)
