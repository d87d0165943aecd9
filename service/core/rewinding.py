"""Moves the watermark back, when a slower source shows that it had advanced too far.

Treating each of that source's events as late would be slow, and would announce absences that its next event
disproves. So the log is rewritten as if the watermark had never passed the new one, and is replayed. The source's
events are then on time.

Results that were announced in between are *provisional*: they stand unless an event disproves them, and are not
announced again when the watermark returns. `difference.py` decides which results those are.
"""

from chronicle.events.time import FOREVER

from ..store.output import Finding
from . import revision
from .ledger import Ledger
from .rebuilding import Rebuilds


def wait_for_slowest(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Rewind to the slowest source, before taking events that are behind the watermark. Return what is announced."""
    complete = ledger.clock.complete(ledger.now)
    if ledger.clock.mode != "auto" or complete == -FOREVER:
        return []
    progress = ledger.progress
    return rewind(ledger, complete, max(progress.watermark, progress.provisional_until))


def rewind(ledger: Ledger, watermark: int, provisional_until: int) -> list[tuple[int, Finding]]:
    progress, store = ledger.progress, ledger.store
    watermark = max(watermark, progress.settled, progress.revisable)
    if watermark >= progress.watermark:
        return []
    start = max(one.position for one in store.checkpoints.all() if one.watermark <= watermark)
    store.checkpoints.remove(start + 1, progress.position)
    store.log.rewind(start, watermark)
    progress.watermark, progress.provisional_until = watermark, provisional_until
    ledger.rebuilds = Rebuilds()
    ledger.schedule_revision(watermark, progress.position + 1)
    return revision.revise(ledger)
