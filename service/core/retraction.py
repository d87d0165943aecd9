"""Takes events back."""

from typing import NamedTuple

from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks

from ..refusal import Refusal
from ..store.log import LogEntry
from . import revision, rewinding
from .ledger import Ledger


class Retracted(NamedTuple):
    events: int
    too_old: int
    # The time of the latest retracted event.
    latest: int


def retract(ledger: Ledger, first: int, last: int) -> Retracted:
    """Retract the events with seqs `first` to `last`, and mark their keys stale. Retracting twice is harmless."""
    log, progress = ledger.store.log, ledger.progress
    for seq in (first, last):
        if not 0 < seq < progress.next_seq:
            raise Refusal(404, f"there is no event {seq}")
    oldest = ledger.checkpoints[0].position
    known, count, latest = log.retracted(-FOREVER), 0, -FOREVER
    earliest = FOREVER
    for entry in log.entries_of(first, last):
        events = [event for event in entry.batch().events if first <= event.seq <= last]
        fresh = [
            event
            for event in events
            if event.seq not in known and event.time >= progress.revisable and entry.position > oldest
        ]
        count += len(fresh) + sum(event.seq in known for event in events)
        if fresh:
            log.retract(fresh)
            _mark_stale(ledger, entry, {event.seq for event in fresh})
            earliest = min(earliest, *(event.time for event in fresh))
            latest = max(latest, *(event.time for event in fresh))
    if not count:
        which = f"event {first} is" if first == last else "these events are"
        raise Refusal(410, f"{which} older than the retention, and can no longer be retracted")
    if earliest <= ledger.activity.earliest:
        rewinding.recount_activity(ledger)
    return Retracted(count, last - first + 1 - count, latest)


def _mark_stale(ledger: Ledger, entry: LogEntry, seqs: set[int]) -> None:
    for plan in ledger.spaces.plans.values():
        if plan.kind == "stateless":
            ledger.store.stale.mark(plan.id, {str(entry.position): entry.position})
    ledger.ask("retract", entry, seqs)
    ledger.revisions.look()


def undo_request(ledger: Ledger, first: int, last: int) -> Retracted:
    """Retract events, and also take back how far they moved the clock."""
    retracted, clock = retract(ledger, first, last), ledger.clock
    moved = any(retracted.latest >= source.newest for source in clock.sources.values())
    if moved and (withdrawn := clock.withdraw(latest := ledger.store.log.latest_standing())):
        ledger.unsaved_sources.update(withdrawn)
        ledger.progress.newest = min(ledger.progress.newest, latest)
        rewinding.rewind(ledger, clock.complete_by_type(ledger.now), Watermarks())
        rewinding.recount_activity(ledger)
    revision.revise_in_request(ledger)
    return retracted
