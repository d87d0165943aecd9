"""Where a replay gets its events: from the journal if the rules have keys, and otherwise from the log."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Final

from chronicle.events.event import Event, is_wanted
from chronicle.events.time import FOREVER

from ..store.journal import Mention
from ..store.log import LogEntry, late_event
from .journal import events_in
from .keys import key_of
from .timeline import Timeline

if TYPE_CHECKING:
    from .host import Host

# Parts of the history, in order. Each is the first point that can include its events, and what reads them.
type Chunks = Iterator[tuple[int, partial[list[Event]]]]

_PAGES_AT_ONCE: Final = 64


def from_journal(host: Host, fields: list[int], after: dict[str, int], timeline: Timeline) -> Chunks:
    """The events of some keys, each after a position. Some may come twice, and some be from before."""
    by_position: defaultdict[int, list[str]] = defaultdict(list)
    for key, position in after.items():
        by_position[position].append(key)
    pages: defaultdict[tuple[int, int], list[Mention]] = defaultdict(list)
    for mention in host.store.mentions(fields, by_position):
        pages[timeline.first_with_any(mention.first_seq, mention.earliest), mention.page].append(mention)

    def read(some: tuple[tuple[int, int], ...]) -> list[Event]:
        blobs = host.store.pages([page for _, page in some])
        keys = ([mention.key for mention in pages[one]] for one in some)
        return events_in(zip(blobs, keys, strict=True))

    chunks = [
        (some[0][0], partial(read, some)) for some in batched(sorted(pages), _PAGES_AT_ONCE, strict=False)
    ]
    if recent := [one for one in (host.filing, host.tail) if one.first_seq < FOREVER]:
        wanted = list(map(key_of, after))
        for one in recent:
            chunks.append(
                (timeline.first_with_any(one.first_seq, one.earliest), partial(one.of, fields, wanted))
            )
    return iter(sorted(chunks, key=lambda chunk: chunk[0]))


def from_log(host: Host, types: frozenset[str] | None, after: int, since: int, timeline: Timeline) -> Chunks:
    """All events of some types, after the point at the index `after`, and from a time on."""

    def read(index: int) -> list[Event]:
        point, before = timeline.points[index], timeline.points[index - 1] if index else None
        events: list[Event] = []
        for entry in entries(host, before.position if before else -1, point.position, since):
            floor = max(entry.floor, since)
            events += [event for event in entry.batch(types).events if event.time >= floor]
        first = max(since, before.watermarks.least if before else -FOREVER)
        late = map(late_event, host.store.late_between(first, point.watermarks.least))
        return events + [event for event in late if types is None or is_wanted(event.type, types)]

    for index in range(after + 1, timeline.last + 1):
        earliest = timeline.points[index - 1].watermarks.least if index else -FOREVER
        yield min(index, timeline.reaching(earliest + 1)), partial(read, index)


def entries(host: Host, after: int, through: int, since: int = -FOREVER) -> Iterator[LogEntry]:
    while after < through and (some := host.store.entries(after, through, since)):
        yield from some
        after = some[-1].position


def judged(host: Host, entry: LogEntry, types: frozenset[str] | None) -> list[Event]:
    """An entry's events, apart from those that came too late to be judged."""
    events = entry.batch(types).events
    if all(event.time >= entry.floor for event in events):
        return events
    late = host.store.late_among(entry.first_seq, entry.first_seq + entry.size)
    return [event for event in events if event.time >= entry.floor or event.seq in late]
