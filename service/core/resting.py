"""Under strain, the live engine leaves new events to the revision that is owed, which would redo them anyway."""

from typing import Final

from ..store.output import Finding
from .ledger import Ledger

_LONGEST_WAY_BACK: Final = 0.5  # seconds; results wait a few times as long


def rest_or_wake(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Returns what is announced on waking."""
    progress, seconds_for = ledger.progress, ledger.allowance.seconds_for
    pending_revision = progress.pending_revision
    if (
        pending_revision
        and ledger.strain.high
        and seconds_for(ledger.events_to_repeat(pending_revision)) <= _LONGEST_WAY_BACK
    ):
        progress.rests_at = progress.rests_at or progress.position
        return []
    return wake(ledger)


def wake(ledger: Ledger) -> list[tuple[int, Finding]]:
    """Give the engine the entries that it has missed. The revision is still owed."""
    progress = ledger.progress
    if progress.rests_at is None:
        return []
    ledger.append(progress.watermark)  # the watermark may have moved since the last entry
    announced = []
    for position, _, results in ledger.head.run(ledger.rebuilds, progress.rests_at):
        announced += ledger.announce(results, position)
    ledger.note_suspensions(ledger.head.suspended_at)
    progress.rests_at = None
    return announced
