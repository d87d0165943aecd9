"""Finds the keys of input events, and the partition that each key belongs to."""

from collections.abc import Callable
from zlib import crc32

from chronicle.compiler.model import Field
from chronicle.compiler.planning.keyspaces import KeyFields
from chronicle.engine.routing.derived import Share
from chronicle.engine.routing.lists import distinct_values
from chronicle.engine.routing.router import FieldReader, reader_of
from chronicle.events.event import Event, types_of
from chronicle.events.values import canonical


def partition_of(key: object, partitions: int) -> int:
    """The same for a canonical value in any process, on any machine."""
    return crc32(ascii(key).encode()) % partitions


class KeyReader:
    """Reads the keys that belong to one of several partitions."""

    def __init__(self, fields: KeyFields, partition: int = 0, partitions: int = 1) -> None:
        self.fields = fields
        self.partition = partition
        self.partitions = partitions
        # Whether some event has had a list where a key is.
        self.met_list = False
        self._readers: dict[str, list[FieldReader]] = {}

    def owns(self, key: object) -> bool:
        return self.partitions == 1 or partition_of(key, self.partitions) == self.partition

    def by_key(self, events: list[Event]) -> dict[object, list[Event]]:
        """The events of each key, in their order. An event that has several keys is a `Share` under each."""
        found: dict[object, list[Event]] = {}
        for event in events:
            readers = self._readers_for(event.type)
            if not readers:
                continue
            written = readers[0].read(event)
            if len(readers) == 1 and not isinstance(written, list):
                self._add(found, canonical(written), event)
            else:
                for key in self._keys(event, readers):
                    self._add(found, key, Share(event, key))
        return found

    def _add(self, found: dict[object, list[Event]], key: object, event: Event) -> None:
        own = found.get(key)
        if own is not None:
            own.append(event)
        elif self.owns(key):
            found[key] = [event]

    def _keys(self, event: Event, readers: list[FieldReader]) -> list[object]:
        """Some patterns take a list whole and others by its elements, so both are keys."""
        keys: list[object] = []
        for reader in readers:
            written = reader.read(event)
            keys.append(canonical(written))
            if isinstance(written, list):
                self.met_list = True
                keys += distinct_values(written) or [None]
        return list({key: None for key in keys})

    def _readers_for(self, type: str) -> list[FieldReader]:
        readers = self._readers.get(type)
        if readers is None:
            fields: set[Field] = set(self.fields.get(None, ()))
            for one in types_of(type):
                fields.update(self.fields.get(one, ()))
            if len(self._readers) > 10_000:
                self._readers.clear()
            readers = self._readers[type] = [reader_of(field) for field in fields]
        return readers


def merged(by_key: dict[object, list[Event]]) -> list[Event]:
    return [event for events in by_key.values() for event in events]


def add_by_key(
    by_key: dict[object, list[Event]],
    form_of: Callable[[Event], bytes],
    forms: dict[int, bytes],
    into: dict[object, list[bytes]],
) -> None:
    """Append each event's form to its key's list. `forms` has those that have been made, by seq."""
    for key, events in by_key.items():
        own = into.get(key)
        if own is None:
            own = into[key] = []
        for event in events:
            form = forms.get(event.seq)
            if form is None:
                form = forms[event.seq] = form_of(event)
            own.append(form)
