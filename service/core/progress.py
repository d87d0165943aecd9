"""The service's state that recovery cannot derive from the log. Field names are stored, so keep them."""

from msgspec import Struct, field

from chronicle.events.time import FOREVER
from chronicle.runtime.pace import Pace

from ..store import Store


class PendingRevision(Struct):
    """A revision that has yet to be made: results may be wrong from this event time or log position on."""

    time: int
    position: int
    # The next event's seq at the moment when the revision became necessary.
    next_seq: int


class LateArrival(Struct):
    """The last request that brought late events beside a live stream. See `withholding.py`."""

    # The time of its last late event.
    time: int
    # By the wall clock: when it came, and until when the next is expected.
    heard: int
    until: int
    pace: Pace
    # Whether such requests keep pace with the wall clock.
    steady: bool


class Withheld(Struct):
    """The log positions between which results were found and not announced."""

    first: int
    last: int


class Notice(Struct):
    """Something that went wrong once. `/health` shows it `until` a time of the wall clock."""

    text: str
    until: int


class Format2Clock(Struct):
    """The one clock that a store of format 2 kept for all its events."""

    newest: int | None = None
    live: bool = False


class LedgerProgress(Struct):
    # The position of the log's last entry.
    position: int = 0
    next_seq: int = 1
    # The seq of the output's last record.
    announced: int = 0
    watermark: int = -FOREVER
    # The watermark never goes back beyond this time. See `rewinding.py`.
    settled: int = -FOREVER
    # How far the watermark had come before a rewind. Results up to this time are provisional.
    provisional_until: int = -FOREVER
    # The latest event time that the clock has accepted.
    newest: int = -FOREVER
    # Whether times are formatted as dates, or as numbers.
    dated: bool = False
    # Stores know this field by another name.
    pending_revision: PendingRevision | None = field(default=None, name="debt")
    late_arrival: LateArrival | None = None
    withheld: Withheld | None = None
    # If set, the live engine has been given nothing since this position. See `resting.py`.
    rests_at: int | None = None
    # The oldest checkpoint's watermark. Results before it can no longer be revised.
    revisable: int = -FOREVER
    # Events before this time count as purged.
    known_from: int = -FOREVER
    # For each suspended chronicle, the time from which it has missed results.
    suspended_at: dict[str, int] = {}
    # The budget of work at the last start. A higher one makes suspended chronicles run again.
    budget: int = 0
    notices: dict[str, Notice] = {}  # by subject
    # Set only in a store of format 2, until it is first saved.
    clock: Format2Clock | None = None
    # Results up to this instant may be stored under the ids of format 2.
    old_ids_until: int = -FOREVER

    @staticmethod
    def load(store: Store) -> LedgerProgress:
        return store.fact("progress", LedgerProgress) or LedgerProgress()
