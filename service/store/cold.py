"""What must be known of the keys that are not in memory: when they are due, and which states they hold."""

import sqlite3
from typing import NamedTuple

from chronicle.events.time import to_column

from .database import as_parameter


class Holding(NamedTuple):
    """A state that holds."""

    key: str
    name: str
    began: int
    # JSON: `StateInterval.packed`, without the start.
    state: bytes


class ColdKeys:
    """A *lane* is the rules of a keyspace that share a watermark. A timer that fires for nothing does no harm."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add_timers(self, space: int, lane: int, soonest: int, dues: str) -> None:
        """`dues` is a JSON object, with a time for each key. None is set before `soonest`."""
        statement = (
            "INSERT OR IGNORE INTO timers SELECT ?, ?, CAST(max(value, ?) AS INTEGER), key FROM json_each(?)"
        )
        self._db.execute(statement, (space, lane, soonest, dues))

    def timers(self, space: int, lane: int, after: int, through: int, limit: int) -> list[tuple[int, str]]:
        """Those that are due between two times, each with its key, and the first one after that.

        It stops at about `limit` of them, but never between two of one instant.
        """
        query = "SELECT due, key FROM timers WHERE space = ? AND lane = ? AND due > ? ORDER BY due"
        found: list[tuple[int, str]] = []
        for row in self._db.execute(query, (space, lane, to_column(after))):
            if found and (found[-1][0] > through or (len(found) >= limit and row[0] > found[-1][0])):
                break
            found.append(row)
        return found

    def remove_timers(self, space: int, lane: int, through: int) -> None:
        statement = "DELETE FROM timers WHERE space = ? AND lane = ? AND due <= ?"
        self._db.execute(statement, (space, lane, to_column(through)))

    def set_holding(self, space: int, keys: list[str], states: list[Holding]) -> None:
        """Replace what these keys hold."""
        statement = "DELETE FROM holding WHERE space = ? AND key IN (SELECT value FROM json_each(?))"
        self._db.execute(statement, (space, as_parameter(keys)))
        self._db.executemany("INSERT INTO holding VALUES (?, ?, ?, ?, ?)", [(space, *one) for one in states])

    def count_holding(self, space: int, names: list[str], but: list[str]) -> dict[str, int]:
        """How many intervals of each state hold, leaving out some keys."""
        rows = self._db.execute(
            "SELECT name, count(*) FROM holding WHERE space = ? AND name IN (SELECT value FROM json_each(?))"
            " AND key NOT IN (SELECT value FROM json_each(?)) GROUP BY name",
            (space, as_parameter(names), as_parameter(but)),
        )
        return dict(rows.fetchall())

    def holding(self, space: int, names: list[str], until: int, limit: int) -> list[Holding]:
        """The first to have begun, by a time. A key that is in memory may have changed since."""
        rows = self._db.execute(
            "SELECT key, name, began, state FROM holding INDEXED BY holding_by_start WHERE space = ? AND began <= ?"
            " AND name IN (SELECT value FROM json_each(?)) ORDER BY began LIMIT ?",
            (space, to_column(until), as_parameter(names), limit),
        )
        return [Holding(*row) for row in rows]
