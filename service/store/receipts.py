"""What is remembered of requests: the answers given, and the events rejected."""

import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

from ..settings import IDEMPOTENCY_KEY_LIFE, MAX_REJECTED


class Answer(NamedTuple):
    status: int
    body: bytes


class Receipts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def answer(self, key: str) -> tuple[bytes, Answer] | None:
        """The digest of the request that first took effect under this idempotency key, and its answer."""
        query = "SELECT request, status, body FROM answers WHERE key = ? AND status = 200"
        row = self._db.execute(query, (key,)).fetchone()
        return (row[0], Answer(*row[1:])) if row else None

    def add_answer(self, key: str, request: bytes, answer: Answer) -> None:
        self._db.execute(
            "REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", (key, time.time_ns(), request, *answer)
        )

    def rejected(self, after: int, limit: int) -> list[tuple[int, int, str, str]]:
        query = "SELECT * FROM rejected WHERE seq > ? ORDER BY seq LIMIT ?"
        return self._db.execute(query, (after, limit)).fetchall()

    def add_rejected(self, reasons_and_events: Iterable[tuple[str, str]]) -> None:
        now = time.time_ns()
        rows = [(now, reason, event) for reason, event in reasons_and_events]
        self._db.executemany("INSERT INTO rejected VALUES (NULL, ?, ?, ?)", rows)
        self._db.execute(
            "DELETE FROM rejected WHERE seq <= (SELECT max(seq) FROM rejected) - ?", (MAX_REJECTED,)
        )

    def purge(self) -> bool:
        """Delete some old answers. Says whether there may be more."""
        answers = self._db.execute(
            "DELETE FROM answers WHERE rowid < (SELECT min(rowid) FROM answers) + 1000 AND made < ?",
            (time.time_ns() - IDEMPOTENCY_KEY_LIFE,),
        )
        return answers.rowcount > 0
