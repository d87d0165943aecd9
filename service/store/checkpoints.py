"""Checkpoints: the points in the log at which the state of a key can be stored."""

import sqlite3
from typing import Any

from msgspec import Struct, json

from chronicle.events.event import Event
from chronicle.events.time import from_column, to_column
from chronicle.events.watermarks import Watermarks

from .blobs import unsealed


class Checkpoint(Struct, frozen=True, array_like=True):
    """The default is the point before the first event."""

    position: int = 0
    watermarks: Watermarks = Watermarks()
    next_seq: int = 1
    made: int = 0  # by the wall clock

    def includes(self, event: Event) -> bool:
        """Whether the state at this point has taken the event. A late one counts as if it had been on time."""
        return event.seq < self.next_seq or event.time < self.watermarks.of(event.type)


class Checkpoints:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> list[Checkpoint]:
        """Oldest first. Results up to the oldest are final."""
        rows = self._db.execute(
            "SELECT position, watermark, next_seq, made, ahead FROM checkpoints ORDER BY 1"
        )
        return [
            Checkpoint(
                position,
                json.decode(ahead, type=Watermarks) if ahead else Watermarks.at(from_column(least)),
                seq,
                made,
            )
            for position, least, seq, made, ahead in rows
        ]

    def add(self, checkpoint: Checkpoint) -> None:
        """It replaces one at the same position."""
        marks = checkpoint.watermarks
        row = (
            checkpoint.position,
            to_column(marks.least),
            checkpoint.next_seq,
            checkpoint.made,
            json.encode(marks),
        )
        self._db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?, x'', ?)", row)

    def remove_before(self, position: int) -> None:
        self._db.execute("DELETE FROM checkpoints WHERE position < ?", (position,))

    def old_snapshots(self, checkpoint: Checkpoint) -> list[Any]:
        """The state of the whole engine, as stores of format 2 kept it."""
        query = "SELECT snapshot FROM checkpoints WHERE position = ?"
        [blob] = self._db.execute(query, (checkpoint.position,)).fetchone() or [b""]
        snapshots: list[Any] = json.decode(unsealed(blob)) if blob else []
        return snapshots
