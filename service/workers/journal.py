"""The newest part of the journal, which a worker has in memory, and how it becomes pages.

Events collect in the *tail*. A checkpoint cuts the tail off, and the next few requests each file a share of it, in
the order of the keys. So no request pauses for long, and each touches only one stretch of the journal's index.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Final

from msgspec import Raw, json

from chronicle.engine import KeyReader
from chronicle.events.event import Batch, Document, Event, Row
from chronicle.events.time import FOREVER

from ..store.blobs import packed, unpacked
from ..store.database import as_parameter
from ..store.journal import Page
from ..store.packing import sheet_of
from ..store.spaces import KeyField
from .keys import texts_of

# A page is closed at about this many bytes. Smaller pages are read sooner, and larger ones compress better.
_PAGE: Final = 16_384
_ENCODE: Final = json.Encoder().encode
_PAGE_OF: Final = json.Decoder(dict[str, Raw]).decode


class Stretch:
    """The events of a stretch of the log, as JSON, by field and key."""

    def __init__(self) -> None:
        self.events: dict[int, dict[object, list[bytes]]] = {}
        self.first_seq = self.earliest = FOREVER
        self.latest = -FOREVER
        # Set when it is cut off: its last log position, and what is left to file, last first.
        self.position = 0
        self._queue: list[tuple[int, list[tuple[str, object]]]] = []

    def add(self, readers: dict[int, KeyReader], batch: Batch, columns: bool) -> None:
        texts: dict[int, bytes] = {}
        for field, reader in readers.items():
            known = self.events.setdefault(field, {})
            for key, events in reader.by_key(batch.events).items():
                own = known.get(key)
                if own is None:
                    own = known[key] = []
                for event in events:
                    text = texts.get(event.seq)
                    if text is None:
                        fields = event.type, event.time, event.seq, event.dated, event.record(), columns
                        text = texts[event.seq] = _ENCODE(fields)
                    own.append(text)
        if texts:
            self.first_seq = min(self.first_seq, *texts)
            self.earliest, self.latest = min(self.earliest, batch.earliest), max(self.latest, batch.latest)

    def of(self, fields: list[int], keys: Iterable[object]) -> list[Event]:
        known = [self.events[field] for field in fields if field in self.events]
        texts = [text for some in known for key in keys if key in some for text in some[key]]
        return _events(json.decode(b"[%b]" % b",".join(texts))) if texts else []

    def cut_off(self, position: int) -> None:
        self.position = position
        for field, known in self.events.items():
            self._queue.append((field, sorted(zip(texts_of(known), known, strict=True), reverse=True)))

    @property
    def is_filed(self) -> bool:
        return not self._queue

    def pages(self, size: int) -> Iterator[tuple[Page, str]]:
        """Take out about `size` bytes, as pages with their keys."""
        while self._queue and size > 0:
            field, queue = self._queue[-1]
            known, page, length = self.events[field], {}, 0
            while queue and length < _PAGE:
                text, key = queue.pop()
                page[text] = events = Raw(b"[%b]" % b",".join(known.pop(key)))
                length += len(events)
            if not queue:
                self._queue.pop()
            if page:
                size -= length
                bounds = self.first_seq, self.earliest, self.latest
                yield Page(field, self.position, *bounds, packed(_ENCODE(page))), as_parameter(list(page))


def readers_for(fields: Iterable[KeyField], partition: int, partitions: int) -> dict[int, KeyReader]:
    """By the number of their field."""
    wanted: dict[int, dict[Any, Any]] = {}
    for one in fields:
        wanted.setdefault(one.number, {})[one.type] = frozenset([one.field])
    return {number: KeyReader(types, partition, partitions) for number, types in wanted.items()}


def keys_in(page: bytes) -> list[str]:
    return list(_PAGE_OF(unpacked(page)))


def events_in(page: bytes, keys: list[str]) -> list[Event]:
    by_key = _PAGE_OF(unpacked(page))
    return _events([fields for key in keys for fields in json.decode(by_key[key])])


def _events(rows: list[Any]) -> list[Event]:
    return [
        Row(type, time, seq, dated, sheet_of([record]), 0)
        if columns
        else Document(type, time, seq, dated, record)
        for type, time, seq, dated, record, columns in rows
    ]
