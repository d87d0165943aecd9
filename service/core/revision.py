"""Corrects the results after a late or retracted event.

A revision restores the last checkpoint before the event, and replays the log with the event in its proper place. It
retracts the results that it does not find again, and announces the new ones.

If the engine comes to equal an old checkpoint on the way, the event has no further effect, and the replay skips
ahead.
"""

import time
from collections import deque
from collections.abc import Sequence
from typing import Final

from chronicle.events.time import FOREVER

from ..store.checkpoints import Checkpoint
from ..store.output import Finding
from . import withholding
from .difference import Difference
from .ledger import Ledger
from .pacing import USUAL_WORK, Effort
from .progress import PendingRevision
from .replay import LogReplay

# A revision that replays at most this many events is made within the request.
_CHEAP: Final = 100_000
# Comparing two engines costs about five checkpoints, so it is tried only if it can skip this many events.
MIN_EVENTS_TO_SKIP = 100_000


def is_due(ledger: Ledger) -> bool:
    """Whether a revision is pending, and there is time to make it now."""
    if (pending_revision := ledger.progress.pending_revision) is None:
        return withholding.is_over(ledger)
    allowance, new = ledger.allowance, ledger.progress.next_seq - pending_revision.next_seq
    return allowance.left() > 0 or allowance.pays(ledger.events_to_repeat(pending_revision), new)


def revise_if_cheap(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Make a short revision within the request, so that the answer has its results."""
    if (pending_revision := ledger.progress.pending_revision) is None or not is_due(ledger):
        return []
    if ledger.resting or ledger.progress.next_seq - ledger.start_of(pending_revision).next_seq <= _CHEAP:
        return revise(ledger)
    return []


def revise(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Make the pending revision, if there is one. Return what is newly announced."""
    progress = ledger.progress
    if progress.pending_revision is not None or withholding.is_over(ledger):
        withholding.seek_again(ledger)
    if (pending_revision := progress.pending_revision) is None:
        return []
    effort = Effort()
    # Log the watermark, which may have moved since the last entry.
    ledger.append(progress.watermark)
    difference = Difference(ledger)
    start: Checkpoint | None = ledger.start_of(pending_revision)
    while start is not None:
        start = _replay(ledger, pending_revision, start, difference, effort)
    ledger.note_suspensions(ledger.head.suspended_at)
    announced = difference.announce()
    ledger.note_overlap()
    progress.pending_revision, progress.rests_at, ledger.lateness_seen = None, None, 0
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
    """Replay from `start`. Return a later checkpoint to skip to, or None at the end of the log."""
    checkpoints = ledger.store.checkpoints
    unverified = deque(c for c in checkpoints.all() if c.position > start.position)
    ledger.head = head = LogReplay(ledger.store, ledger.settings, start, ledger.head.rulebook)
    effort.restoring = effort.restoring or time.monotonic() - effort.began
    ledger.checkpointer.rewind(start.position)
    difference.skip_to(start.position)
    # If the next late events are about as late as these, the next revision starts here. So a checkpoint at this
    # position is worth more than usual.
    next_start = ledger.store.log.last_until(
        ledger.progress.watermark - ledger.lateness_seen * 3 // 2, start.position
    )
    reached = start.next_seq
    for position, next_seq, results in head.run(ledger.rebuilds, start.position):
        difference.add(results, position)
        if reached <= pending_revision.next_seq:
            effort.repeating = time.monotonic() - effort.began
        effort.events, reached = effort.events + next_seq - reached, next_seq
        while unverified and unverified[0].position <= position:
            old = unverified.popleft()
            target = (
                _skip_target(ledger, pending_revision, old, unverified) if old.position == position else None
            )
            if target is not None and head.agrees_with(old):
                difference.compare_through(position)
                return target
            checkpoints.remove(old.position, old.position)
        ledger.checkpointer.offer(
            head.engine, position, next_seq, 2 if position == next_start else USUAL_WORK
        )
    for old in unverified:
        checkpoints.remove(old.position, old.position)
    return None


def _skip_target(
    ledger: Ledger, pending_revision: PendingRevision, here: Checkpoint, later: Sequence[Checkpoint]
) -> Checkpoint | None:
    """The last checkpoint that is still valid if `here` is, provided that it is far enough ahead.

    The replay cannot skip another late or retracted event. Nor can it skip a rule change, whose rebuild reads the
    late events too, or results that were withheld.
    """
    if not later or later[-1].next_seq - here.next_seq < MIN_EVENTS_TO_SKIP:
        return None
    if (withheld := ledger.progress.withheld) is not None and here.position < withheld.last:
        return None
    log = ledger.store.log
    time, seq = log.next_invalidation(ledger.engine.watermark, pending_revision.next_seq)
    change = min(log.changes(here.position), default=FOREVER)
    valid = [c for c in later if c.watermark <= time and c.next_seq <= seq and c.position < change]
    return valid[-1] if valid and valid[-1].next_seq - here.next_seq >= MIN_EVENTS_TO_SKIP else None
