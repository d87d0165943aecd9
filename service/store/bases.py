"""Bases: the state of one key at one checkpoint. A replay starts from a base, and takes the events after it."""

import sqlite3
from typing import Final, NamedTuple

from chronicle.events.time import to_column

from .database import as_parameter

_AT_A_TIME: Final = 2000  # rows


class Base(NamedTuple):
    key: str
    position: int
    # The watermark from which nothing is left of this state.
    lasts: int
    state: bytes


class Bases:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, space: int, bases: list[Base]) -> None:
        rows = [(space, key, position, to_column(lasts), state) for key, position, lasts, state in bases]
        self._db.executemany("REPLACE INTO bases VALUES (?, ?, ?, ?, ?)", rows)

    def newest(self, space: int, before: dict[str, int]) -> list[Base]:
        """For each key, its last base before a position."""
        rows = self._db.execute(
            "SELECT bases.key, position, lasts, state FROM json_each(?2) AS wanted CROSS JOIN bases ON bases.rowid ="
            " (SELECT rowid FROM bases WHERE space = ?1 AND key = wanted.key AND position < wanted.value"
            " ORDER BY position DESC LIMIT 1)",
            (space, as_parameter(before)),
        )
        return [Base(*row) for row in rows]

    def remove_after(self, space: int, after: dict[str, int], kept: list[tuple[str, int]]) -> None:
        """Remove each key's bases after a position, apart from those `kept`."""
        rows = self._db.execute(
            "SELECT bases.rowid, bases.key, position FROM json_each(?2) AS wanted"
            " CROSS JOIN bases ON space = ?1 AND bases.key = wanted.key AND position > wanted.value",
            (space, as_parameter(after)),
        )
        wanted = set(kept)
        doomed = [(row,) for row, key, position in rows if (key, position) not in wanted]
        self._db.executemany("DELETE FROM bases WHERE rowid = ?", doomed)

    def remove_from(self, position: int) -> None:
        self._db.execute("DELETE FROM bases WHERE position >= ?", (position,))

    def remove_replaced(self, after: int, through: int) -> None:
        """No replay starts before the position `through` any more, so each key needs only its last base by then."""
        self._db.execute(
            "DELETE FROM bases WHERE rowid IN (SELECT old.rowid FROM bases AS new INDEXED BY bases_by_position"
            " CROSS JOIN bases AS old ON old.space = new.space AND old.key = new.key AND old.position < new.position"
            " WHERE new.position > ? AND new.position <= ?)",
            (after, through),
        )

    def remove_before(self, space: int, keys: list[str], position: int) -> None:
        self._db.execute(
            "DELETE FROM bases WHERE space = ? AND key IN (SELECT value FROM json_each(?)) AND position < ?",
            (space, as_parameter(keys), position),
        )

    def purge(self, through: int, before: int) -> bool:
        """Remove some that hold nothing any more. Says whether there may be more.

        An empty base must stay while the journal has earlier events, or a replay would take those again.
        """
        removed = self._db.execute(
            "DELETE FROM bases WHERE rowid IN (SELECT rowid FROM bases INDEXED BY bases_by_end"
            " WHERE lasts < ? AND position <= ? AND NOT EXISTS"
            " (SELECT 1 FROM journal WHERE journal.key = bases.key AND journal.position <= bases.position) LIMIT ?)",
            (to_column(before), through, _AT_A_TIME),
        )
        return removed.rowcount == _AT_A_TIME
