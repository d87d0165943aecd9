"""What is remembered of each route: how far it has come, whether it is off, its alarms, and what it refused."""

import sqlite3
import time
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from msgspec import json

from chronicle.events.time import LIMIT

from ..settings import MAX_REFUSED, MAX_REFUSED_BYTES
from . import facts
from .output import Announcement

_CONFIGURED: Final = "webhooks"
_CHOSEN: Final = "webhook = ?1 AND (?2 = '[]' OR seq IN (SELECT value FROM json_each(?2)))"


class Refused(NamedTuple):
    alert: Announcement
    made: int  # when it was last refused, in nanoseconds
    reason: str
    retrying: bool


class Alarm(NamedTuple):
    """An interval of a state, as one route knows it."""

    starts: int  # those that stand, less the ends
    note: Any


class Deliveries:
    """A route is named by its key. An empty list of `seqs` means all that it refused."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def configure(self, keys: Sequence[str]) -> None:
        facts.write(self._db, _CONFIGURED, keys)

    def position(self, key: str) -> int | None:
        return facts.read(self._db, key, int)

    def set_position(self, key: str, seq: int) -> None:
        facts.write(self._db, key, seq)

    def slowest(self) -> int:
        """The seq up to which no configured webhook needs anything."""
        keys = facts.read(self._db, _CONFIGURED, list[str]) or ()
        return min((self.position(key) or 0 for key in keys), default=LIMIT - 1)

    def off(self, key: str) -> str:
        """Why the webhook is off; empty if it is on."""
        return facts.read(self._db, f"{key} off", str) or ""

    def set_off(self, key: str, reason: str) -> None:
        facts.write(self._db, f"{key} off", reason)

    def selection(self, key: str) -> str | None:
        """By what its alarms were picked."""
        return facts.read(self._db, f"{key} selection", str)

    def start_selection(self, key: str, selection: str) -> None:
        facts.write(self._db, f"{key} selection", selection)
        facts.remove_all(self._db, f"{key} alarm ")

    def alarms(self, key: str) -> dict[str, Alarm]:
        return facts.read_all(self._db, f"{key} alarm ", Alarm)

    def set_alarms(self, key: str, alarms: dict[str, Alarm]) -> None:
        for id, alarm in alarms.items():
            if alarm.starts:
                facts.write(self._db, f"{key} alarm {id}", alarm)
            else:
                facts.remove(self._db, f"{key} alarm {id}")

    def keep_refused(self, key: str, alerts: Sequence[Announcement], reason: str) -> list[int]:
        """Returns the seqs of the oldest ones, which were dropped to make room."""
        rows = [(key, time.time_ns(), reason, *alert) for alert in alerts]
        self._db.executemany("REPLACE INTO refused VALUES (?, ?, ?, 0, ?, ?, ?, ?, ?)", rows)
        query = "SELECT count(*), total(length(record)) FROM refused WHERE webhook = ?"
        count, size = self._db.execute(query, (key,)).fetchone()
        dropped = []
        while count > MAX_REFUSED or size > MAX_REFUSED_BYTES:
            [(seq, freed)] = self._db.execute(
                "DELETE FROM refused WHERE webhook = ?1"
                " AND seq = (SELECT min(seq) FROM refused WHERE webhook = ?1) RETURNING seq, length(record)",
                (key,),
            )
            count, size = count - 1, size - freed
            dropped.append(seq)
        return dropped

    def count_refused(self, key: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM refused WHERE webhook = ?", (key,)).fetchone()[0])

    def refused(self, key: str, after: int, limit: int, *, only_retrying: bool = False) -> list[Refused]:
        rows = self._db.execute(
            "SELECT made, reason, retrying, seq, kind, name, instant, record FROM refused"
            " WHERE webhook = ? AND seq > ? AND retrying >= ? ORDER BY seq LIMIT ?",
            (key, after, only_retrying, limit),
        )
        return [
            Refused(Announcement(*alert), made, reason, bool(retrying))
            for made, reason, retrying, *alert in rows
        ]

    def retry(self, key: str, seqs: Sequence[int]) -> int:
        return self._change("UPDATE refused SET retrying = 1", key, seqs)

    def refuse_again(self, key: str, seqs: Sequence[int], reason: str) -> None:
        statement = "UPDATE refused SET retrying = 0, made = ?3, reason = ?4"
        self._change(statement, key, seqs, time.time_ns(), reason)

    def discard(self, key: str, seqs: Sequence[int]) -> int:
        return self._change("DELETE FROM refused", key, seqs)

    def _change(self, statement: str, key: str, seqs: Sequence[int], *more: object) -> int:
        values = key, json.encode(seqs).decode(), *more
        return self._db.execute(f"{statement} WHERE {_CHOSEN}", values).rowcount
