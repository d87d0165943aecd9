"""Records from text in memory, such as the body of a request."""

from collections.abc import Iterable
from typing import Any

import msgspec

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.readers.block import BadFile, Block, Dialect, Documents
from chronicle.readers.formats import read_text

DEEPEST = 64

_ARRAY = msgspec.json.Decoder(list[dict[str, Any]])
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_DELIMITED = ("text/csv", "text/tab-separated-values")


def parse_body(
    data: bytes, media_type: str = "", fields: Iterable[str] = (), decoder: Decoder | None = None
) -> list[Any]:
    """The records in `data`. A line that cannot be parsed gives an EventError in its record's place.

    A column that is one of `fields` in another letter case is renamed. `decoder` helps to find the header.
    """
    try:
        value = msgspec.json.decode(data)
        records = value if isinstance(value, list) else [value]
    except (ValueError, RecursionError):
        records = _parse_text(data, media_type, list(fields), decoder or Decoder())
    if _is_shallow(data):
        return records
    too_deep = EventError(f"the event is nested more than {DEEPEST} deep")
    return [
        record if isinstance(record, EventError) or _is_shallow(msgspec.json.encode(record)) else too_deep
        for record in records
    ]


def json_array(data: bytes) -> list[Any] | None:
    """The records, if `data` is one JSON array of objects and all is well with it. Then it can be stored as it came."""
    try:
        records = _ARRAY.decode(data)
    except (ValueError, RecursionError):
        return None
    flat = data.find(b"[", 1) < 0 and data.count(b"{") == len(records)
    return records if flat or _is_shallow(data) else None


def _is_shallow(text: bytes) -> bool:
    """Whether JSON is nested no more than DEEPEST deep, judged by its brackets alone."""
    if len(text) <= 2 * DEEPEST:
        return True
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = text.translate(_AS_SQUARE, _NOT_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(DEEPEST):
        brackets = brackets.replace(b"[]", b"")
    return not brackets


def _parse_text(data: bytes, media_type: str, fields: list[str], decoder: Decoder) -> list[Any]:
    dialect = Dialect(layout=decoder.layout)
    try:
        blocks = list(read_text([data], dialect, media_type.lower().startswith(_DELIMITED)))
    except BadFile as error:
        raise EventError(f"line {error.line}: {error}" if error.line else str(error)) from None
    return [record for block in blocks for record in _records(block, fields)]


def _records(block: Block, fields: list[str]) -> list[Any]:
    if isinstance(block, Documents) and not block.bad:
        return block.values
    return [
        record for _, record in block.named_for(fields).entries() if record or isinstance(block, Documents)
    ]
