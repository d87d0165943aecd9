"""The log: everything that was given to the engine, in order. An entry is a batch and a watermark."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from msgspec import Raw, json

from chronicle.events.event import Batch, Document, Event, Row
from chronicle.events.time import FOREVER, from_column, to_column

from .blobs import sealed, unsealed
from .packing import sheet_of, texts, unpack

LateRow = tuple[int, int, bytes]

_BYTES_AT_ONCE: Final = 4 << 20


class LogEntry(NamedTuple):
    position: int
    first_seq: int
    size: int
    latest: int
    # The watermark before this entry. Its events before this time were late.
    floor: int
    watermark: int
    packed: bytes | None = None  # see `packing.py`

    def batch(self, types: frozenset[str] | None = None) -> Batch:
        """Its events as they came, late ones included. Those of other `types` may be left out."""
        return Batch() if self.packed is None else unpack(self.packed, self.first_seq, types)

    def texts(self) -> list[Raw]:
        """See `packing.texts`."""
        return texts(self.packed or b"", self.size)


class InputLog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def append(self, entry: LogEntry) -> None:
        position, first_seq, size, latest, floor, watermark, packed = entry
        times = to_column(latest), to_column(floor), to_column(watermark)
        self._db.execute(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, NULL, ?)",
            (position, first_seq, size, *times, packed and sealed(packed)),
        )

    def entries(self, after: int, through: int, since: int) -> Iterator[LogEntry]:
        """The entries between two positions, except those that concern only the time before `since`."""
        rows = self._db.execute(
            "SELECT * FROM log WHERE position > ?1 AND position <= ?2"
            " AND (latest >= ?3 OR watermark > ?3) ORDER BY position",
            (after, through, to_column(since)),
        )
        return map(_entry, rows)

    def entries_of(self, first: int, last: int) -> Iterator[LogEntry]:
        """The entries that hold the events from one seq through another. Seqs grow with positions."""

        def first_seq(position: int) -> Any:
            query = "SELECT first_seq FROM log WHERE position >= ? ORDER BY position LIMIT 1"
            return self._db.execute(query, (position,)).fetchone()[0]

        [end] = self._db.execute("SELECT coalesce(max(position), -1) FROM log").fetchone()
        ends = [bisect_right(range(end + 1), seq, key=first_seq) - 1 for seq in (first, last)]
        return map(_entry, self._db.execute("SELECT * FROM log WHERE position BETWEEN ? AND ?", ends))

    def entries_before(self, seq: int, since: int) -> Iterator[LogEntry]:
        """Those that have events before a seq and from the time `since` on, the last first."""
        query = "SELECT * FROM log WHERE count AND first_seq < ? AND latest >= ? ORDER BY position DESC"
        return map(_entry, self._db.execute(query, (seq, to_column(since))))

    def latest_standing(self) -> int:
        """The time of the latest event that has not been retracted."""
        retracted, latest = self.retracted(-FOREVER), -FOREVER
        query = "SELECT position, latest FROM log WHERE count ORDER BY latest DESC"
        for position, at_most in self._db.execute(query):
            if at_most <= latest:
                break
            [entry] = self.entries(position - 1, position, -FOREVER)
            latest = max([latest, *(one.time for one in entry.batch().events if one.seq not in retracted)])
        return latest

    def rewind(self, after: int, watermark: int) -> None:
        """Make the entries after a position what they would be, had the watermark never passed this one."""
        values = after, to_column(watermark)
        self._db.execute(
            "UPDATE log SET watermark = ?2, floor = min(floor, ?2) WHERE position > ?1 AND watermark > ?2",
            values,
        )
        self._db.execute("DELETE FROM late WHERE time >= ?", values[1:])

    def add_late(self, events: Sequence[Event], columns: bool) -> None:
        """Late events are also kept in order of time, which is where a replay needs them."""
        mark = ["columns"] * columns
        rows = [(e.time, e.seq, sealed(json.encode((e.type, e.dated, e.record(), *mark)))) for e in events]
        self._db.executemany("INSERT INTO late VALUES (?, ?, ?)", rows)

    def late(self, since: int) -> Iterator[Event]:
        query = "SELECT * FROM late WHERE time >= ? ORDER BY time, seq"
        return map(late_event, self._db.execute(query, (to_column(since),)))

    def late_between(self, since: int, before: int) -> list[LateRow]:
        query = "SELECT * FROM late WHERE time >= ? AND time < ?"
        return self._db.execute(query, (to_column(since), to_column(before))).fetchall()

    def late_among(self, first_seq: int, next_seq: int) -> set[int]:
        """The seqs of the late events that were not too old to judge."""
        rows = self._db.execute("SELECT seq FROM late WHERE seq >= ? AND seq < ?", (first_seq, next_seq))
        return {seq for [seq] in rows}

    def some_entries(self, after: int, through: int, since: int = -FOREVER) -> list[LogEntry]:
        """The first few that have events from `since` on, so that a caller can read the log in parts."""
        query = "SELECT * FROM log WHERE position > ? AND position <= ? AND count AND latest >= ? ORDER BY 1"
        entries, size = [], 0
        for entry in map(_entry, self._db.execute(query, (after, through, to_column(since)))):
            entries.append(entry)
            if (size := size + len(entry.packed or b"")) > _BYTES_AT_ONCE:
                break
        return entries

    def latest_by(self, position: int) -> int:
        """The time of the latest event that had arrived by a position."""
        [latest] = self._db.execute("SELECT max(latest) FROM log WHERE position <= ?", (position,)).fetchone()
        return -FOREVER if latest is None else from_column(latest)

    def positions(self, since: int) -> list[int]:
        """Those of the entries that have events from `since` on."""
        rows = self._db.execute("SELECT position FROM log WHERE count AND latest >= ?", (to_column(since),))
        return [position for [position] in rows]

    def old_changes(self) -> list[tuple[int, Any]]:
        """The changes of rules, by position, as stores of format 2 logged them."""
        rows = self._db.execute("SELECT position, change FROM log WHERE change IS NOT NULL ORDER BY 1")
        return [(position, json.decode(unsealed(change))) for position, change in rows]

    def retract(self, events: Sequence[Event]) -> None:
        self._db.executemany("INSERT INTO retractions VALUES (?, ?)", [(one.seq, one.time) for one in events])

    def retracted(self, since: int) -> set[int]:
        rows = self._db.execute("SELECT seq FROM retractions WHERE time >= ?", (to_column(since),))
        return {seq for [seq] in rows}

    def purge(self, through: int, before: int) -> bool:
        """Delete some of what lies before both a position and a time. Says whether there may be more."""
        before = to_column(before)
        entries = self._db.execute(
            "DELETE FROM log WHERE position IN"
            " (SELECT position FROM log WHERE position <= ?1 AND latest < ?2 AND watermark < ?2 LIMIT 500)",
            (through, before),
        ).rowcount
        late = self._db.execute(
            "DELETE FROM late WHERE (time, seq) IN (SELECT time, seq FROM late WHERE time < ? LIMIT 10000)",
            (before,),
        ).rowcount
        # A page of the journal may still hold an older event than the log does.
        self._db.execute(
            "DELETE FROM retractions WHERE time < min(?1, (SELECT coalesce(min(earliest), ?1) FROM pages))",
            (before,),
        )
        return entries + late > 0


def _entry(row: Any) -> LogEntry:
    position, first_seq, size, latest, floor, watermark, _, packed = row
    times = latest, from_column(floor), from_column(watermark)
    return LogEntry(position, first_seq, size, *times, packed and unsealed(packed))


def late_event(row: LateRow) -> Event:
    time, seq, event = row
    type, dated, record, *columns = json.decode(unsealed(event))
    return (
        Row(type, time, seq, dated, sheet_of([record]), 0)
        if columns
        else Document(type, time, seq, dated, record)
    )
