"""Records from text in memory, such as the body of a request."""

from collections.abc import Iterable
from typing import Any

import msgspec

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.readers.block import BadFile, Block, Dialect, Documents
from chronicle.readers.formats import read_text
from chronicle.readers.json_lines import LENIENT, plain
from chronicle.readers.lines import NOT_UTF8
from chronicle.readers.nesting import TOO_DEEP, is_shallow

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
    except ValueError, RecursionError:
        return _items_apart(data) or _parse_text(data, media_type, list(fields), decoder or Decoder())
    if is_shallow(data):
        return records
    return [one if is_shallow(msgspec.json.encode(one)) else EventError(TOO_DEEP) for one in records]


def _items_apart(data: bytes) -> list[Any]:
    """The items of an array that is JSON but for some bad bytes, which must not cost the other items."""
    try:
        items = LENIENT.decode(data.decode(errors="surrogateescape")) if data.startswith(b"[") else []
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


def _parse_text(data: bytes, media_type: str, fields: list[str], decoder: Decoder) -> list[Any]:
    dialect = Dialect(layout=decoder.layout)
    try:
        blocks = list(read_text([data], dialect, media_type.lower().startswith(_DELIMITED)))
    except BadFile as error:
        cause = "the text is not UTF-8" if str(error) == NOT_UTF8 else str(error)  # a body has no --encoding
        raise EventError(f"line {error.line}: {cause}" if error.line else cause) from None
    return [record for block in blocks for record in _records(block, fields)]


def _records(block: Block, fields: list[str]) -> list[Any]:
    block = block.named_for(fields)
    records = [record for _, record in block.entries()] if block.bad else block.records()
    return records if isinstance(block, Documents) else list(filter(None, records))
