"""The ids of the events that were accepted.

Random ids, put into an index as they come, would each cost a page of writing. So a request's ids are
stored as one row of `new_ids`, and found in memory. When there are many, they are sorted, and filed in
the index `ids` a share with each request, so that neighbours there share a page.
"""

import sqlite3
from typing import Final

from msgspec import json

from chronicle.events.time import to_column

from . import facts
from .blobs import sealed, unsealed
from .database import as_parameter

MOST_UNFILED = 24 << 20  # bytes of memory; as many again are held while they are being filed
_FILING: Final = "ids being filed"  # their last row, and the last of them that is in the index
_BYTES_PER_ID: Final = 90  # beside its text
SWEPT_AT_A_TIME = 10_000


class Ids:
    """Its memory follows one connection's writes, so it must be made anew after a rollback."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._new: dict[str, int] = {}  # each with the time from which its age counts
        self._new_bytes = 0
        self._filing: dict[str, int] = {}  # those of the rows of `new_ids` through `_filing_through`
        self._filing_through, filed_to = facts.read(db, _FILING, tuple[int, str]) or (0, "")
        for row, time, blob in db.execute("SELECT * FROM new_ids ORDER BY row"):
            ids = json.decode(unsealed(blob))
            if row <= self._filing_through:
                self._filing.update({id: time for id in ids if id > filed_to})
            else:
                self._hold(ids, time)
        self._queue = sorted(self._filing, reverse=True)  # those that are not in the index yet, last first
        self._swept_to = ""

    def seen(self, ids: set[str], since: int) -> set[str]:
        """Those of `ids` that are known from `since` on."""
        query = "SELECT value FROM json_each(?) CROSS JOIN ids ON ids.id = value WHERE time >= ?"
        found = {id for [id] in self._db.execute(query, (as_parameter(list(ids)), to_column(since)))}
        for times in (self._new, self._filing):
            found.update(id for id in times.keys() & ids if times[id] >= since)
        return found

    def add(self, ids: list[str], time: int) -> None:
        row = self._db.execute("INSERT INTO new_ids VALUES (NULL, ?, ?)", (time, sealed(json.encode(ids))))
        size = self._hold(ids, time)
        if self._new_bytes >= MOST_UNFILED and not self._queue:
            self._filing, self._new, self._new_bytes = self._new, {}, 0
            self._queue, self._filing_through = sorted(self._filing, reverse=True), row.lastrowid or 0
        if self._queue:
            self._file(2 * size // _BYTES_PER_ID)

    def sweep(self, before: int) -> bool:
        """Delete some of those before a time. Says whether there may be more."""
        start, before = self._swept_to, to_column(before)
        query = "SELECT max(id) FROM (SELECT id FROM ids WHERE id > ? ORDER BY id LIMIT ?)"
        [end] = self._db.execute(query, (start, SWEPT_AT_A_TIME)).fetchone()
        if end is None:
            self._db.execute("DELETE FROM new_ids WHERE time < ? AND row > ?", (before, self._filing_through))
        else:
            self._db.execute("DELETE FROM ids WHERE id > ? AND id <= ? AND time < ?", (start, end, before))
        self._swept_to = end or ""
        return end is not None

    def _hold(self, ids: list[str], time: int) -> int:
        size = _BYTES_PER_ID * len(ids) + sum(map(len, ids))
        self._new.update(dict.fromkeys(ids, time))
        self._new_bytes += size
        return size

    def _file(self, count: int) -> None:
        times = self._filing
        share = {id: times[id] for id in reversed(self._queue[-count:])}
        del self._queue[-count:]
        self._db.execute("REPLACE INTO ids SELECT key, value FROM json_each(?)", (as_parameter(share),))
        if not self._queue:
            self._db.execute("DELETE FROM new_ids WHERE row <= ?", (self._filing_through,))
            self._filing, self._filing_through = {}, 0
        facts.write(self._db, _FILING, (self._filing_through, next(reversed(share))))
