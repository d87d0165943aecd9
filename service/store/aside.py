"""The keys that were set aside for exceeding their budget, kept for as long as their rules could catch up."""

import sqlite3
from typing import NamedTuple

from chronicle.events.time import to_column

from .database import as_parameter


class Aside(NamedTuple):
    space: int
    key: str
    name: str
    # The log position at which it first happened.
    position: int
    since: int
    until: int
    reason: str


class AsideKeys:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, found: list[Aside]) -> None:
        self._db.executemany(
            "INSERT INTO aside VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET reason = excluded.reason,"
            " position = min(position, excluded.position), since = min(since, excluded.since),"
            " until = max(until, excluded.until)",
            [one._replace(since=to_column(one.since), until=to_column(one.until)) for one in found],
        )

    def all(self) -> list[Aside]:
        return [Aside(*row) for row in self._db.execute("SELECT * FROM aside ORDER BY since")]

    def remove_after(self, space: int, after: dict[str, int]) -> int:
        """Those of each key after a position, which a revision has replayed. Returns how many there were."""
        return self._db.execute(
            "DELETE FROM aside WHERE rowid IN (SELECT aside.rowid FROM json_each(?2) AS wanted"
            " CROSS JOIN aside ON space = ?1 AND aside.key = wanted.key AND position > wanted.value)",
            (space, as_parameter(after)),
        ).rowcount

    def remove_rule(self, space: int, name: str) -> None:
        self._db.execute("DELETE FROM aside WHERE space = ? AND name = ?", (space, name))

    def purge(self, before: int) -> int:
        return self._db.execute("DELETE FROM aside WHERE until < ?", (to_column(before),)).rowcount
