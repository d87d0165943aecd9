"""All that recovery cannot get from the log. It is stored with every commit."""

from msgspec import Struct, field

from chronicle.events.time import FOREVER


class PendingRevision(Struct):
    """A revision that is owed: the results may be wrong from this time, or this entry, on."""

    time: int
    position: int
    next_seq: int  # when it arose


class Notice(Struct):
    """Something that went wrong once. `/health` shows it `until` a time of the wall clock."""

    text: str
    until: int


class Format2Clock(Struct):
    """The one clock that a store of format 2 kept for all its events."""

    newest: int | None = None
    live: bool = False


class Progress(Struct):
    position: int = 0  # of the log's last entry
    next_seq: int = 1
    announced: int = 0  # the seq of the output's last record
    watermark: int = -FOREVER
    settled: int = -FOREVER  # the watermark never goes back beyond this; see `rewinding.py`
    provisional_until: int = -FOREVER  # results were announced while the watermark stood this far ahead
    newest: int = -FOREVER  # the latest event time that is believed
    dated: bool = False  # times are spelt as dates
    pending_revision: PendingRevision | None = field(default=None, name="debt")  # its name in stores
    rests_at: int | None = None  # the engine has been given nothing since this position; see `resting.py`
    revisable: int = -FOREVER  # the oldest checkpoint's watermark
    known_from: int = -FOREVER  # events before this time count as purged
    suspended_at: dict[str, int] = {}
    budget: int = 0  # the work that a rule was allowed at the last start
    notices: dict[str, Notice] = {}  # by subject
    clock: Format2Clock | None = None  # only until the store is first saved in this format
    old_ids_until: int = -FOREVER  # results up to this instant may be stored under the ids of format 2
