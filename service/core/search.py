"""Finds stored events, the last to arrive first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from msgspec import json

from chronicle.compiler.model import Field
from chronicle.engine import FieldReader
from chronicle.events.event import Event, is_wanted
from chronicle.events.values import canonical

from ..store import Store

# The log has no index of fields. So a page ends after about this many events, however few of them matched.
MOST_EXAMINED: Final = 200_000


@dataclass(frozen=True)
class EventSearch:
    types: frozenset[str] | None
    where: Sequence[tuple[str, str]]
    text: str
    since: int
    until: int
    before: int  # a seq
    limit: int


def search(store: Store, wanted: EventSearch) -> tuple[list[Event], int | None]:
    """A page of events, and the seq before which the search can go on."""
    fields = [(FieldReader(Field(name, None)).read, canonical(value)) for name, value in wanted.where]
    text = json.encode(wanted.text).decode()[1:-1].casefold()

    def matches(event: Event) -> bool:
        return (
            event.seq < wanted.before
            and wanted.since <= event.time <= wanted.until
            and (wanted.types is None or is_wanted(event.type, wanted.types))
            and all(_has(read(event), value) for read, value in fields)
            and (not text or text in json.encode(event.record(), enc_hook=str).decode().casefold())
        )

    found: list[Event] = []
    examined = 0
    for entry in store.log.entries_before(wanted.before, wanted.since):
        if examined >= MOST_EXAMINED:
            return found, entry.first_seq + entry.size
        examined += entry.size
        events = sorted(entry.batch(wanted.types).events, key=lambda event: -event.seq)
        for event in filter(matches, events):
            if len(found) == wanted.limit:
                return found, event.seq + 1
            found.append(event)
    return found, None


def _has(field: object, value: object) -> bool:
    """A list matches by any element, as in a rule."""
    return value in map(canonical, field if isinstance(field, list) else [field])
