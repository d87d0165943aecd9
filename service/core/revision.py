"""Brings the results to what they would have been, had no event been late and none been retracted."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Final

from chronicle.events.time import FOREVER

from ..store.checkpoints import Checkpoint
from ..store.output import Finding
from .difference import Difference
from .ledger import Ledger
from .pacing import USUAL_WORK, Effort
from .progress import PendingRevision
from .replay import Replay

_CHEAP: Final = 100_000  # events to replay
WORTH_A_LEAP = 100_000  # events not replayed; comparing two engines costs about as much as five checkpoints


def is_due(ledger: Ledger) -> bool:
    if (pending_revision := ledger.progress.pending_revision) is None:
        return False
    allowance, new = ledger.allowance, ledger.progress.next_seq - pending_revision.next_seq
    return allowance.left() > 0 or allowance.pays(ledger.way_back(pending_revision), new)


def revise_if_cheap(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Within a request, so that its answer has the results."""
    if (pending_revision := ledger.progress.pending_revision) is None or not is_due(ledger):
        return []
    if ledger.resting or ledger.progress.next_seq - ledger.start_of(pending_revision).next_seq <= _CHEAP:
        return revise(ledger)
    return []


def revise(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Pay the debt, if there is one. Returns what is newly announced."""
    progress = ledger.progress
    if (pending_revision := progress.pending_revision) is None:
        return []
    effort = Effort()
    ledger.append(progress.watermark)  # the watermark may have moved since the last entry
    difference = Difference(ledger)
    start: Checkpoint | None = ledger.start_of(pending_revision)
    while start is not None:
        start = _replay(ledger, pending_revision, start, difference, effort)
    ledger.note_suspensions(ledger.head.suspended_at)
    announced = difference.announce()
    ledger.note_overlap()
    progress.pending_revision, progress.rests_at, ledger.reach = None, None, 0
    ledger.tally["revisions", ""] += 1
    ledger.allowance.spend(effort)
    ledger.strain.disregard(effort)
    return announced


def _replay(
    ledger: Ledger,
    pending_revision: PendingRevision,
    start: Checkpoint,
    difference: Difference,
    effort: Effort,
) -> Checkpoint | None:
    """Replay from `start` to the present; or only until the difference has died out, and say where to go on."""
    checkpoints = ledger.store.checkpoints
    doubted = deque(c for c in checkpoints.all() if c.position > start.position)
    ledger.head = head = Replay(ledger.store, ledger.settings, start, ledger.head.rulebook)
    effort.restoring = effort.restoring or time.monotonic() - effort.began
    ledger.checkpointer.rewind(start.position)
    difference.skip_to(start.position)
    # Where the next revision will start, if the next late events are like these.
    foothold = ledger.store.log.last_until(ledger.progress.watermark - ledger.reach * 3 // 2, start.position)
    reached = start.next_seq
    for position, next_seq, results in head.run(ledger.rebuilds, start.position):
        difference.add(results, position)
        if reached <= pending_revision.next_seq:
            effort.repeating = time.monotonic() - effort.began
        effort.events, reached = effort.events + next_seq - reached, next_seq
        while doubted and doubted[0].position <= position:
            old = doubted.popleft()
            leap = _leap(ledger, pending_revision, old, doubted) if old.position == position else None
            if leap is not None and head.agrees_with(old):
                difference.compare_through(position)
                return leap
            checkpoints.remove(old.position, old.position)
        ledger.checkpointer.offer(head.engine, position, next_seq, 2 if position == foothold else USUAL_WORK)
    for old in doubted:
        checkpoints.remove(old.position, old.position)
    return None


def _leap(
    ledger: Ledger, pending_revision: PendingRevision, here: Checkpoint, later: Sequence[Checkpoint]
) -> Checkpoint | None:
    """The last checkpoint that is still true if this one is, provided that it lies far enough ahead.

    A change of rules reads the log again, late events included, so a replay must go through it.
    """
    if not later or later[-1].next_seq - here.next_seq < WORTH_A_LEAP:
        return None
    log = ledger.store.log
    time, seq = log.next_disturbance(ledger.engine.watermark, pending_revision.next_seq)
    change = min(log.changes(here.position), default=FOREVER)
    calm = [c for c in later if c.watermark <= time and c.next_seq <= seq and c.position < change]
    return calm[-1] if calm and calm[-1].next_seq - here.next_seq >= WORTH_A_LEAP else None
