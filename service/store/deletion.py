"""Deletes results, in two steps.

1. The record is erased, so that queries and streams no longer see it. If a webhook has yet to get it, a copy
   waits in the table `undelivered`. The row stays with its id: a revision or a backfill that finds the result
   again must know that it was announced.
2. The row is removed once nothing can find the result again, and the copy once every webhook is past it.
"""

import sqlite3
from collections.abc import Sequence
from typing import Final, Literal

from msgspec import json

from chronicle.events.time import to_column

from .deliveries import Deliveries

ResultKind = Literal["recognition", "state", "forecast"]

_AT_A_TIME: Final = 2000  # rows
_OLD: Final = """
SELECT seq FROM output INDEXED BY output_by_time WHERE record IS NOT NULL AND instant <= :until
AND kind IN ('recognized', 'started', 'ended', 'retracted', 'forecast')
"""
# A retraction goes with what it retracts, and only its record tells what that was.
_OF_KINDS: Final = """
AND (:kinds = '[]' OR CASE
    WHEN kind = 'forecast' THEN 'forecast'
    WHEN kind = 'recognized' THEN 'recognition'
    WHEN kind = 'retracted' AND json_type(CAST(record AS TEXT), '$.state') IS NULL THEN 'recognition'
    ELSE 'state'
END IN (SELECT value FROM json_each(:kinds)))
"""
_OF_NAMES: Final = "AND (:names = '[]' OR name IN (SELECT value FROM json_each(:names)))"


class Deletion:
    def __init__(self, db: sqlite3.Connection, deliveries: Deliveries) -> None:
        self._db = db
        self._deliveries = deliveries

    def delete(self, until: int, kinds: Sequence[ResultKind], names: Sequence[str]) -> int:
        """No kinds, or no names, means all. Returns how many results stood; an interval counts at its end."""
        chosen = _OLD + _OF_KINDS + _OF_NAMES
        values = {
            "until": to_column(until),
            "kinds": json.encode(kinds).decode(),
            "names": json.encode(names).decode(),
        }
        query = f"SELECT count(*) FROM ({chosen} AND stands AND kind != 'started')"
        [count] = self._db.execute(query, values).fetchone()
        self._erase(chosen, values)
        return int(count)

    def expire(self, until: int) -> bool:
        """Delete some old results of every kind. Says whether there may be more."""
        return self._erase(f"{_OLD} LIMIT {_AT_A_TIME}", {"until": to_column(until)}) == _AT_A_TIME

    def purge(self, through: int, before: int) -> bool:
        """Remove some of what was deleted. Says whether there may be more.

        No revision may start before the position `through`, and no backfill read before the time `before`.
        The latest row of each name stays, since a change of rules asks whether a name was ever announced.
        """
        rows = self._db.execute(
            "DELETE FROM output WHERE seq IN (SELECT seq FROM output AS old INDEXED BY output_deleted"
            " WHERE record IS NULL AND instant < ? AND position <= ? AND seq !="
            " (SELECT seq FROM output WHERE name = old.name ORDER BY instant DESC, seq DESC LIMIT 1) LIMIT ?)",
            (to_column(before), through, _AT_A_TIME),
        )
        copies = self._db.execute(
            "DELETE FROM undelivered WHERE seq IN (SELECT seq FROM undelivered WHERE seq <= ? LIMIT ?)",
            (self._deliveries.slowest(), _AT_A_TIME),
        )
        return _AT_A_TIME in (rows.rowcount, copies.rowcount)

    def _erase(self, chosen: str, values: dict[str, object]) -> int:
        self._db.execute(
            "INSERT INTO undelivered SELECT seq, kind, name, instant, record FROM output"
            f" WHERE seq > :slowest AND seq IN ({chosen})",
            values | {"slowest": self._deliveries.slowest()},
        )
        erase = f"UPDATE output SET record = NULL, bindings = NULL WHERE seq IN ({chosen})"
        return self._db.execute(erase, values).rowcount
