"""Takes events back."""

from typing import NamedTuple

from chronicle.events.time import FOREVER

from ..refusal import Refusal
from ..store.output import Finding
from . import revision, rewinding
from .ledger import Ledger


class Retracted(NamedTuple):
    events: int
    too_old: int
    # The time of the latest retracted event.
    latest: int


def retract(ledger: Ledger, first: int, last: int) -> Retracted:
    """Retract the events with seqs `first` to `last`, and schedule a revision. Retracting twice is harmless."""
    log, progress = ledger.store.log, ledger.progress
    for seq in (first, last):
        if not 0 < seq < progress.next_seq:
            raise Refusal(404, f"there is no event {seq}")
    oldest = ledger.store.checkpoints.all()[0].position
    known, count, latest = log.retracted(-FOREVER), 0, -FOREVER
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
            ledger.schedule_revision(min(event.time for event in fresh), entry.position)
            latest = max(latest, *(event.time for event in fresh))
    if not count:
        which = f"event {first} is" if first == last else "these events are"
        raise Refusal(410, f"{which} older than the retention, and can no longer be retracted")
    return Retracted(count, last - first + 1 - count, latest)


def undo_request(ledger: Ledger, first: int, last: int) -> tuple[Retracted, list[tuple[int, Finding]]]:
    """Retract events, and also take back how far they moved the clock."""
    retracted, clock = retract(ledger, first, last), ledger.clock
    moved = any(retracted.latest >= source.newest for source in clock.sources.values())
    if moved and (withdrawn := clock.withdraw(latest := ledger.store.log.latest_standing())):
        ledger.unsaved_sources.update(withdrawn)
        ledger.progress.newest = min(ledger.progress.newest, latest)
        announced = rewinding.rewind(ledger, clock.complete(ledger.now), -FOREVER)
        return retracted, announced + revision.revise_if_cheap(ledger)
    return retracted, revision.revise_if_cheap(ledger)
