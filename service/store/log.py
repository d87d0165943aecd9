"""The log: everything that was given to the engine, in order. An entry is a batch and a watermark."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from msgspec import Struct, json

from chronicle.events.event import Batch, Document, Event, Row
from chronicle.events.time import FOREVER

from .blobs import sealed, unsealed
from .database import from_column, to_column
from .packing import sheet_of, unpack

# The JSON keys under which stores hold these fields.
_STORED_NAMES: Final = {"rebuild_from": "warm_from", "migration": "bequest"}


class Migration(Struct):
    """The state that changed rules take over for the purged part of the log. See `core/migration.py`."""

    # The oldest checkpoint's watermark.
    time: int
    # State of which only the part that was set before the log's first event counts.
    earlier: dict[str, list[Any]]
    # State as it stood at `time`.
    then: dict[str, list[Any]]


class _RebuildStart(Struct, rename=_STORED_NAMES):
    """One field of a `RuleChange`, to read it without decoding the migration."""

    rebuild_from: int


class RuleChange(Struct, rename=_STORED_NAMES):
    """How new rules took over, so that a replay can do the same."""

    # The rebuild reads the events from this time on.
    rebuild_from: int
    # Events before this time had been purged.
    known_from: int
    # For each changed rule, the time from which it announces.
    announce_from: dict[str, int]
    # The changed rules that had announced something before.
    continued: list[str] = []
    migration: Migration | None = None


class LogEntry(NamedTuple):
    position: int
    first_seq: int
    size: int
    latest: int
    # The watermark before this entry. Its events before this time were late.
    floor: int
    watermark: int
    change: RuleChange | None = None
    packed: bytes | None = None

    def batch(self, types: frozenset[str] | None = None) -> Batch:
        """Its events as they came, late ones included. Those of other `types` may be left out."""
        return Batch() if self.packed is None else unpack(self.packed, self.first_seq, types)


class InputLog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def append(self, entry: LogEntry) -> None:
        position, first_seq, size, latest, floor, watermark, change, packed = entry
        times = to_column(latest), to_column(floor), to_column(watermark)
        self._db.execute(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (position, first_seq, size, *times, change and sealed(json.encode(change)), packed),
        )

    def entries(self, after: int, through: int, since: int) -> Iterator[LogEntry]:
        """The entries between two positions, except those that concern only the time before `since`."""
        rows = self._db.execute(
            "SELECT * FROM log WHERE position > ?1 AND position <= ?2"
            " AND (latest >= ?3 OR watermark > ?3 OR change IS NOT NULL) ORDER BY position",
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
        query = "SELECT * FROM log WHERE change IS NOT NULL AND position > ? AND watermark > ?"
        for entry in map(_entry, self._db.execute(query, values).fetchall()):
            change = entry.change
            assert change
            change.rebuild_from = max(change.known_from, change.rebuild_from - (entry.watermark - watermark))
            change.announce_from |= {
                name: min(change.announce_from[name], watermark) for name in change.continued
            }
            row = sealed(json.encode(change)), entry.position
            self._db.execute("UPDATE log SET change = ? WHERE position = ?", row)
        self._db.execute(
            "UPDATE log SET watermark = ?2, floor = min(floor, ?2) WHERE position > ?1 AND watermark > ?2",
            values,
        )
        self._db.execute("DELETE FROM late WHERE time >= ?", values[1:])

    def last_until(self, watermark: int, after: int) -> int | None:
        """The last position after the given one at which the log had not passed `watermark`."""
        query = "SELECT max(position) FROM log WHERE position > ? AND watermark <= ?"
        position: int | None = self._db.execute(query, (after, to_column(watermark))).fetchone()[0]
        return position

    def changes(self, after: int) -> dict[int, int]:
        """For each rule change after a position: its position, and the time from which its rebuild reads the log."""
        query = "SELECT position, change FROM log WHERE change IS NOT NULL AND position > ?"
        rows = self._db.execute(query, (after,))
        return {
            position: json.decode(unsealed(change), type=_RebuildStart).rebuild_from
            for position, change in rows
        }

    def add_late(self, events: Sequence[Event], columns: bool) -> None:
        """Late events are also kept in order of time, which is where a replay needs them."""
        mark = ["columns"] * columns
        rows = [(e.time, e.seq, sealed(json.encode((e.type, e.dated, e.record(), *mark)))) for e in events]
        self._db.executemany("INSERT INTO late VALUES (?, ?, ?)", rows)

    def late(self, since: int) -> Iterator[Event]:
        query = "SELECT * FROM late WHERE time >= ? ORDER BY time, seq"
        for time, seq, event in self._db.execute(query, (to_column(since),)):
            type, dated, record, *columns = json.decode(unsealed(event))
            if columns:
                yield Row(type, time, seq, dated, sheet_of([record]), 0)
            else:
                yield Document(type, time, seq, dated, record)

    def next_invalidation(self, since: int, first_seq: int) -> tuple[int, int]:
        """How far the old checkpoints can be valid, looking from the time `since` on.

        Returns the earliest time of an event that was retracted, or that arrived late with a seq from `first_seq`
        on; and the least seq of a retracted event.
        """
        time, seq = self._db.execute(
            "SELECT min(coalesce((SELECT time FROM late WHERE time >= ?1 AND seq >= ?2 ORDER BY time LIMIT 1), ?3),"
            " coalesce(min(time), ?3)), coalesce(min(seq), ?3) FROM retractions WHERE time >= ?1",
            (to_column(since), first_seq, to_column(FOREVER)),
        ).fetchone()
        return time, seq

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
        self._db.execute("DELETE FROM retractions WHERE time < ?", (before,))
        return entries + late > 0


def _entry(row: Any) -> LogEntry:
    position, first_seq, size, latest, floor, watermark, change, packed = row
    change = change and json.decode(unsealed(change), type=RuleChange)
    return LogEntry(
        position, first_seq, size, latest, from_column(floor), from_column(watermark), change, packed
    )
