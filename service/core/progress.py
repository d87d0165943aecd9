"""The service's state that recovery cannot derive from the log. Field names are stored, so keep them."""

from typing import Any

from msgspec import Struct

from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks
from chronicle.runtime.pace import Pace

from ..store import Store
from ..store.checkpoints import Checkpoint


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
    watermarks: Watermarks = Watermarks()
    # No watermark goes back beyond this time. See `rewinding.py`.
    settled: int = -FOREVER
    # How far the watermarks had come before a rewind. Results up to there are provisional.
    doubted: Watermarks = Watermarks()
    # The latest event time that the clock has accepted.
    newest: int = -FOREVER
    # Whether times are formatted as dates, or as numbers.
    dated: bool = False
    # When the stream started and where it broke off, as `Activity.summary` gives it.
    activity: list[Any] | None = None
    late_arrival: LateArrival | None = None
    # The journal's pages have the log up to this position.
    filed: int = 0
    # How many keyspaces there have been. It is None in a store that `upgrade.py` has yet to see.
    spaces: int | None = None
    # The oldest checkpoint's watermark. Results before it can no longer be revised.
    revisable: int = -FOREVER
    # Events before this time count as purged.
    known_from: int = -FOREVER
    # The budget of work at the last start. With a higher one, keys that were set aside catch up.
    budget: int = 0
    notices: dict[str, Notice] = {}  # by subject
    # Set only in a store of format 2, until it is first saved.
    clock: Format2Clock | None = None
    # Results up to this instant may be stored under the ids of format 2.
    old_ids_until: int = -FOREVER

    @property
    def watermark(self) -> int:
        """All events before this time have arrived."""
        return self.watermarks.least

    @property
    def end(self) -> Checkpoint:
        """The end of the log, as a checkpoint at the next position would have it."""
        return Checkpoint(self.position + 1, self.watermarks, self.next_seq)

    @staticmethod
    def load(store: Store) -> LedgerProgress:
        return store.fact("progress", LedgerProgress) or LedgerProgress(spaces=0)
