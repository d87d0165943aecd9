"""Stale keys: those whose results may be wrong from some log position on, until a revision has replayed them."""

import sqlite3
from typing import Final

from chronicle.events.time import to_column

from .database import as_parameter

# Every key that a keyspace may have: one with events from a time on, or with a base, or with a state handed to it.
_ALL_KEYS: Final = """
SELECT key FROM journal WHERE field IN (SELECT value FROM json_each(:fields))
    AND page IN (SELECT page FROM pages WHERE latest >= :since)
UNION SELECT key FROM bases WHERE space = :space
UNION SELECT key FROM handed WHERE space = :space
"""


class StaleKeys:
    """A key can have several marks. Each has an id, and later marks have greater ids."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def mark(self, space: int, positions: dict[str, int]) -> None:
        statement = "INSERT INTO stale (space, key, position) SELECT ?, key, value FROM json_each(?)"
        self._db.execute(statement, (space, as_parameter(positions)))

    def mark_all(self, space: int, fields: list[int], since: int, position: int) -> None:
        statement = (
            f"INSERT INTO stale (space, key, position) SELECT :space, key, :position FROM ({_ALL_KEYS})"
        )
        self._db.execute(statement, _of_space(space, fields, since) | {"position": position})

    def all_keys(self, space: int, fields: list[int], since: int) -> list[str]:
        return [key for [key] in self._db.execute(_ALL_KEYS, _of_space(space, fields, since))]

    def known(self, space: int, fields: list[int], keys: list[str]) -> list[str]:
        """Those of `keys` that have events in the journal, or a base."""
        rows = self._db.execute(
            "SELECT value FROM json_each(?) AS wanted WHERE EXISTS"
            f" (SELECT 1 FROM journal WHERE journal.key = value AND field IN ({', '.join(map(str, fields))}))"
            " OR EXISTS (SELECT 1 FROM bases WHERE space = ? AND bases.key = value)",
            (as_parameter(keys), space),
        )
        return [key for [key] in rows]

    def span(self) -> tuple[int, int] | None:
        """The first and the last id of the marks that wait for a revision."""
        ends = [f"(SELECT {end}(id) FROM stale WHERE withheld IS NULL)" for end in ("min", "max")]
        first, last = self._db.execute(f"SELECT {', '.join(ends)}").fetchone()
        return None if first is None else (first, last)

    def waiting(self, after: int, limit: int) -> list[tuple[int, str]]:
        """The keyspace and the key of the first marks after an id."""
        query = "SELECT space, key FROM stale WHERE withheld IS NULL AND id > ? ORDER BY id LIMIT ?"
        return self._db.execute(query, (after, limit)).fetchall()

    def marks(self, space: int, keys: list[str]) -> list[tuple[int, str, int]]:
        """The id, key and position of each mark of these keys."""
        query = (
            "SELECT id, key, position FROM stale WHERE space = ? AND key IN (SELECT value FROM json_each(?))"
        )
        return self._db.execute(query, (space, as_parameter(keys))).fetchall()

    def remove(self, ids: list[int]) -> None:
        self._db.execute(
            "DELETE FROM stale WHERE id IN (SELECT value FROM json_each(?))", (as_parameter(ids),)
        )

    def withhold(self, space: int, keys: list[tuple[str, int, int]]) -> None:
        """Mark keys whose new results were kept back, each with a position and the time of its first such result."""
        self._db.executemany("INSERT INTO stale VALUES (NULL, ?, ?, ?, ?)", [(space, *one) for one in keys])

    def any_withheld(self) -> bool:
        return self._db.execute("SELECT 1 FROM stale WHERE withheld IS NOT NULL").fetchone() is not None

    def any_unannounced(self, space: int) -> bool:
        """Whether the keyspace is new, and its first revision is not over."""
        return bool(
            self._db.execute("SELECT 1 FROM stale WHERE space = ? AND position = 0", (space,)).fetchone()
        )

    def release(self, through: int) -> None:
        self._db.execute("UPDATE stale SET withheld = NULL WHERE withheld <= ?", (to_column(through),))


def _of_space(space: int, fields: list[int], since: int) -> dict[str, object]:
    return {"space": space, "fields": as_parameter(fields), "since": to_column(since)}
