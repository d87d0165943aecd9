"""The newest part of the journal, which a worker has in memory, and how it becomes pages.

Events collect in the *tail*. A checkpoint cuts the tail off, and the next few requests each file a share of it, in
the order of the keys. So no request pauses for long, and each touches only one stretch of the journal's index.
"""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, Final

from msgspec import Raw, json

from chronicle.engine import KeyReader, add_by_key
from chronicle.events.event import Document, Event, Record, Row
from chronicle.events.time import FOREVER

from ..store.blobs import packed, unpacked
from ..store.database import as_parameter
from ..store.journal import Page
from ..store.log import LogEntry
from ..store.packing import is_of_columns, sheet_of
from ..store.spaces import KeyField
from .keys import texts_of

# A page is closed at about this many bytes. Smaller pages are read sooner, and larger ones compress better.
_PAGE: Final = 12_000
_ENCODE: Final = json.Encoder().encode
# An event's *form* is its type, time and seq, whether it is dated, its record, and whether that is a table's row.
_FORMS: Final = json.Decoder(list[tuple[str, int, int, bool, Raw, bool]]).decode


class Stretch:
    """The events of a stretch of the log, as JSON, by field and key."""

    def __init__(self) -> None:
        self.events: dict[int, dict[object, list[bytes]]] = {}
        self.first_seq = self.earliest = FOREVER
        self.latest = -FOREVER
        # Set when it is cut off: its last log position, and what is left to file, last first.
        self.position = 0
        self._queue: list[tuple[int, list[tuple[str, object]]]] = []

    def add(self, entry: LogEntry, by_field: dict[int, dict[object, list[Event]]], earliest: int) -> None:
        """Some of an entry's events, none of which is before `earliest`."""
        if not any(by_field.values()):
            return
        texts, first, columns = entry.texts(), entry.first_seq, is_of_columns(entry.packed or b"")

        def form_of(event: Event) -> bytes:
            record = texts[event.seq - first] if texts else event.record()
            form = _ENCODE((event.type, event.time, event.seq, event.dated, record, columns))
            # Rules may hold the event for long.
            event.keep_as(form, _record_in)
            return form

        forms: dict[int, bytes] = {}
        for field, by_key in by_field.items():
            add_by_key(by_key, form_of, forms, self.events.setdefault(field, {}))
        self.first_seq = min(self.first_seq, first)
        self.earliest, self.latest = min(self.earliest, earliest), max(self.latest, entry.latest)

    def of(self, fields: list[int], keys: Iterable[object]) -> list[Event]:
        known = [self.events[field] for field in fields if field in self.events]
        return _events([text for some in known for key in keys if key in some for text in some[key]])

    def cut_off(self, position: int) -> None:
        self.position = position
        for field, known in self.events.items():
            keys = zip(texts_of(known), known, strict=True)
            self._queue.append((field, sorted(keys, key=itemgetter(0), reverse=True)))

    @property
    def is_filed(self) -> bool:
        return not self._queue

    def pages(self, size: int) -> Iterator[tuple[Page, str]]:
        """The next `size` bytes or so, as pages with their keys."""
        while self._queue and size > 0:
            field, queue = self._queue[-1]
            known, keys, lines, length = self.events[field], [], [], 0
            while queue and length < _PAGE:
                text, key = queue.pop()
                keys.append(text)
                lines.append(line := b"\n%b\t%b" % (text.encode(), b",".join(known[key])))
                length += len(line)
            if not queue:
                self._queue.pop()
            if keys:
                size -= length
                bounds = self.first_seq, self.earliest, self.latest
                yield (
                    Page(field, self.position, *bounds, packed(b"".join([*lines, b"\n"]))),
                    as_parameter(keys),
                )


def readers_for(fields: Iterable[KeyField], partition: int, partitions: int) -> dict[int, KeyReader]:
    """By the number of their field."""
    wanted: dict[int, dict[Any, Any]] = {}
    for one in fields:
        wanted.setdefault(one.number, {})[one.type] = frozenset([one.field])
    return {number: KeyReader(types, partition, partitions) for number, types in wanted.items()}


def keys_in(page: bytes) -> list[str]:
    return [line.partition(b"\t")[0].decode() for line in unpacked(page).split(b"\n")[1:-1]]


def events_in(pages: Iterable[tuple[bytes, list[str]]]) -> list[Event]:
    """Those of some keys in each page."""
    texts = []
    for page, keys in pages:
        lines = unpacked(page)
        for key in keys:
            start = lines.index(opening := b"\n%b\t" % key.encode()) + len(opening)
            texts.append(lines[start : lines.index(b"\n", start)])
    return _events(texts)


def _events(forms: list[bytes]) -> list[Event]:
    """Their records are parsed only when read, since a replay leaves out many that its bases have already."""
    events: list[Event] = []
    for type, time, seq, dated, record, columns in _FORMS(b"[%b]" % b",".join(forms)):
        if columns:
            events.append(Row(type, time, seq, dated, sheet_of([json.decode(record)]), 0))
        else:
            events.append(event := Document(type, time, seq, dated, None))
            event.keep_as(bytes(record), json.decode)
    return events


def _record_in(form: bytes) -> Record:
    record: Record = json.decode(form)[4]
    return record
