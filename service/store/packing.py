"""The events of one entry of the log, as bytes. They are kept in one of two ways.

- *As posted:* a line that says how to read them, and then the JSON that the client sent.
- *Decoded:* with their types and times beside them, where reading them again might give other ones.
"""

import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from itertools import count, repeat
from typing import Any, Final

from msgspec import Raw, json

from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch, Document, Event, Row, Sheet
from chronicle.events.fields import matching_name
from chronicle.readers.objects import parse_objects

from . import unversioned

# A replay must give the times and types that the events had on arrival. So whoever changes how the decoder
# finds them raises this number, and keeps a reader for the older entries, as `unversioned` is.
_VERSION: Final = 2
_ITEMS: Final = json.Decoder(list[Raw]).decode


def preamble(unit: int, fields: dict[str, Any]) -> bytes:
    """`fields` are the options of a `Decoder` that only name fields."""
    return json.encode({"version": _VERSION, "unit": unit, **fields})


def as_posted(preamble: bytes, objects: bytes) -> bytes:
    return b"%b\n%b" % (preamble, objects)


def decoded(events: Sequence[Event], columns: bool) -> bytes:
    types = [event.type for event in events]
    times = [event.time for event in events]
    dated = [event.dated for event in events]
    parts = (types, times, dated, [event.record() for event in events])
    return json.encode((*parts, "columns") if columns else parts)


def unpack(text: bytes, first_seq: int, types: frozenset[str] | None) -> Batch:
    """Events of other `types` may be left out."""
    if text.startswith(b"{"):
        first_line, _, body = text.partition(b"\n")
        options = json.decode(first_line)
        if "version" not in options:
            return unversioned.decode(parse_objects(body), first_seq, types, **options)
        return _decoder(first_line).decode(parse_objects(body), first_seq, types, shared=False)
    match json.decode(text):
        case [kinds, times, dated, records]:
            return Batch(list(map(Document, kinds, times, count(first_seq), dated, records)))
        case [kinds, times, dated, records, "columns"]:
            sheet = repeat(sheet_of(records))
            return Batch(list(map(Row, kinds, times, count(first_seq), dated, sheet, count())))
    raise sqlite3.DatabaseError(f"the events from {first_seq} on cannot be read from the log")


def texts(text: bytes, size: int) -> list[Raw]:
    """Each of `size` events as it was posted, which saves encoding it again. There are none unless each is one line."""
    if not text.startswith(b"{"):
        return []
    _, *lines = text.rstrip().split(b"\n")
    if lines[0].startswith(b"["):
        return _ITEMS(lines[0]) if len(lines) == 1 else []
    # In JSON, "}" and then "{" can only be the end of one record and the start of the next.
    breaks = text.count(b"}\n{")
    return list(map(Raw, lines)) if len(lines) == size == breaks else []


def is_of_columns(text: bytes) -> bool:
    return text.startswith(b"[") and text.endswith(b',"columns"]')


@lru_cache(maxsize=64)
def _decoder(preamble: bytes) -> Decoder:
    options = json.decode(preamble)
    if options.pop("version") != _VERSION:
        raise sqlite3.DatabaseError("the log was written by a later version of Chronicle")
    return Decoder(**options).stateless()


def sheet_of(records: list[dict[str, Any]]) -> Sheet:
    """The rows of a table. A rule uploaded later may write a header in another letter case."""
    headers = list(dict.fromkeys(header for record in records for header in record))

    def column(name: str) -> list[Any] | None:
        header = matching_name(name, headers)
        return None if header is None else [record.get(header) for record in records]

    return Sheet(headers, len(records), column, records.__getitem__)
