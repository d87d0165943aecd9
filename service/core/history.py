"""The stored history, as it would have been had no event been late and none been retracted."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush

from chronicle.events.event import Batch, Event
from chronicle.events.time import FOREVER, LIMIT

from ..store import Store
from ..store.log import LogEntry


def steps(
    store: Store,
    since: int,
    wanted: Callable[[], frozenset[str] | None] = lambda: None,
    after: int = 0,
    through: int = LIMIT - 1,
) -> Iterator[tuple[LogEntry, Batch]]:
    """The entries between two positions, each with the events from `since` on that belong to it.

    A late event belongs to the entry whose watermark first passes it. So the engine never meets an event
    behind its watermark, and the events of one instant still come in the order of their arrival.
    Events whose type is not `wanted` at the time may be left out.
    """
    retracted = store.log.retracted(since)
    late = (event for event in store.log.late(since) if event.seq not in retracted)
    waiting = next(late, None)
    for entry in store.log.entries(after, through, since):
        batch = _on_time(entry, max(since, entry.floor), wanted(), retracted)
        while waiting is not None and waiting.time < entry.watermark:
            batch.events.append(waiting)
            batch.times.append(waiting.time)
            batch.count += 1
            batch.latest = max(batch.latest, waiting.time)
            if waiting.time < batch.earliest:
                batch.earliest, batch.dated = waiting.time, waiting.dated
            waiting = next(late, None)
        yield entry, batch


def _on_time(entry: LogEntry, floor: int, types: frozenset[str] | None, retracted: set[int]) -> Batch:
    if retracted and not retracted.isdisjoint(range(entry.first_seq, entry.first_seq + entry.size)):
        return Batch([e for e in entry.batch().events if e.time >= floor and e.seq not in retracted])
    batch = entry.batch(types) if entry.latest >= floor else Batch()
    batch.drop_before(floor)
    return batch


def events(store: Store, since: int = -FOREVER, until: int = FOREVER) -> Iterator[Event]:
    """The stored events from `since` through `until`, by time and then by arrival."""
    unsettled: list[tuple[int, int, Event]] = []
    for entry, batch in steps(store, since):
        for event in batch.events:
            if event.time <= until:
                heappush(unsettled, (event.time, event.seq, event))
        while unsettled and unsettled[0][0] < entry.watermark:
            yield heappop(unsettled)[2]
        if entry.watermark > until:
            break
    yield from (event for _, _, event in sorted(unsettled))
