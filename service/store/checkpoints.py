"""Checkpoints: the engine's state after some entry of the log, as plain data."""

import sqlite3
import time
from typing import Any, NamedTuple

from msgspec import json

from .blobs import sealed, unsealed
from .database import from_column, to_column


class Checkpoint(NamedTuple):
    position: int
    watermark: int
    next_seq: int
    made: int  # by the wall clock


class Checkpoints:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> list[Checkpoint]:
        """Oldest first. The empty engine before the first entry is one too, for as long as it is kept."""
        rows = self._db.execute("SELECT position, watermark, next_seq, made FROM checkpoints ORDER BY 1")
        return [Checkpoint(position, from_column(mark), seq, made) for position, mark, seq, made in rows]

    def snapshots(self, checkpoint: Checkpoint) -> list[Any]:
        query = "SELECT snapshot FROM checkpoints WHERE position = ?"
        [blob] = self._db.execute(query, (checkpoint.position,)).fetchone()
        snapshots: list[Any] = json.decode(unsealed(blob))
        return snapshots

    def add(self, position: int, watermark: int, next_seq: int, snapshots: list[Any]) -> int:
        """Returns its size in bytes."""
        row = position, to_column(watermark), next_seq, time.time_ns(), sealed(json.encode(snapshots))
        self._db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?)", row)
        return len(row[-1])

    def remove(self, first: int, last: int) -> None:
        self._db.execute("DELETE FROM checkpoints WHERE position BETWEEN ? AND ?", (first, last))
