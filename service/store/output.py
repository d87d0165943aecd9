"""The output log: recognitions, the starts and ends of states, retractions of those, and forecasts."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple
from zlib import crc32

from msgspec import Struct, json

from chronicle.events.time import FOREVER, from_column, to_column
from chronicle.events.values import canonical

from .database import as_parameter

OutputKind = Literal["recognized", "started", "ended", "retracted", "forecast"]

# The position given to a result that the watermark, after a rewind, has yet to reach again.
PROVISIONAL: Final = 1 << 62
_AT_A_POSITION: Final = "space IN (SELECT space FROM spaces) AND position = ? AND stands"


class Finding(Struct, gc=False):
    """A result as it is stored."""

    kind: OutputKind
    name: str
    instant: int
    began: int | None  # of a state
    # The position of the log entry that produced it.
    position: int
    id: str
    bindings: bytes | None  # see `searchable`
    record: bytes
    # The keyspace that found it, and its key there.
    space: int = 0
    key: str = ""
    # The seq of its last event. It orders the results of one instant, whichever workers found them.
    arrival: int = 0


class Standing(NamedTuple):
    """What a revision needs to know of a result that was announced."""

    id: str
    seq: int
    name: str
    key: str
    position: int
    checksum: int | None  # of its record, unless that was deleted


class Announcement(NamedTuple):
    seq: int
    kind: OutputKind
    name: str
    instant: int
    record: bytes  # JSON, with its seq


@dataclass(frozen=True)
class OutputQuery:
    names: Sequence[str] = ()
    since: int = -FOREVER
    until: int = FOREVER
    where: Sequence[tuple[str, object]] = ()
    order: Literal["oldest", "newest", "seq"] = "oldest"
    after: tuple[int, int] | None = None  # an instant and a seq
    limit: int = 1000
    retracted: bool = False  # whether retracted recognitions count
    arg: str | None = None  # one of a state's arguments


def searchable(bindings: dict[str, Any]) -> bytes:
    """Encode bindings as `,"user":"ann","port":22,`, so that a query can find one as a substring."""
    return b",%b," % json.encode({name: canonical(value) for name, value in bindings.items()})[1:-1]


def numbered(seq: int, record: bytes) -> bytes:
    return b'%b,"seq":%d}' % (record[:-1], seq)


class Output:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def append(self, first_seq: int, findings: Sequence[Finding]) -> None:
        # sqlite3 looks for an adapter for each None and each bytes, which would take a quarter of the time.
        rows = [
            (seq, f.kind, f.name, f.instant, "" if f.began is None else f.began, f.position, f.id,
             bytearray(f.bindings or b""), bytearray(f.record), f.space, f.key)
            for seq, f in enumerate(findings, first_seq)
        ]  # fmt: skip
        self._db.executemany(
            "INSERT INTO output VALUES (?, ?, ?, ?, nullif(?, ''), ?, 1, ?, nullif(?, x''), ?, ?, ?)", rows
        )

    def retract(self, old_seq: int, seq: int, position: int) -> None:
        self._db.execute("UPDATE output SET stands = 0 WHERE seq = ?", (old_seq,))
        self._db.execute(
            "INSERT INTO output SELECT ?, 'retracted', name, instant, NULL, ?, 0, id, NULL, record,"
            " NULL, NULL FROM output WHERE seq = ?",
            (seq, position, old_seq),
        )
        # A webhook that has yet to get a deleted result must also get its retraction.
        self._db.execute(
            "INSERT INTO undelivered SELECT ?, 'retracted', name, instant, record FROM undelivered WHERE seq = ?",
            (seq, old_seq),
        )

    def amend(self, seq: int, finding: Finding) -> None:
        """Bring up to date a result that keeps its identity, such as one whose count has grown."""
        self._db.execute(
            "UPDATE output SET position = ?, bindings = iif(record IS NULL, NULL, ?),"
            " record = iif(record IS NULL, NULL, ?), space = ?, key = ? WHERE seq = ?",
            (finding.position, finding.bindings, finding.record, finding.space, finding.key, seq),
        )

    def make_provisional(self, seqs: Sequence[int]) -> None:
        self._db.executemany(
            "UPDATE output SET position = ? WHERE seq = ?", [(PROVISIONAL, seq) for seq in seqs]
        )

    def any_provisional(self) -> bool:
        return bool(
            self._db.execute(f"SELECT 1 FROM output WHERE {_AT_A_POSITION}", (PROVISIONAL,)).fetchone()
        )

    def recognized_by(self, spaces: list[int], after_seq: int, limit: int) -> tuple[int, list[Announcement]]:
        """How many recognitions some keyspaces have announced after a seq, and the first of them."""
        terms = (
            "NOT INDEXED WHERE seq > ? AND kind = 'recognized' AND space IN (SELECT value FROM json_each(?))"
        )
        values: list[object] = [after_seq, as_parameter(spaces)]
        [count] = self._db.execute(f"SELECT count(*) FROM output {terms}", values).fetchone()
        return count, self._select(f"{terms} AND record IS NOT NULL ORDER BY seq LIMIT ?", [*values, limit])

    def provisional_intervals(self) -> list[tuple[OutputKind, str, int, bytes]]:
        """The kind, name, start and record of the provisional starts and ends of states."""
        terms = f"{_AT_A_POSITION} AND began IS NOT NULL AND record IS NOT NULL"
        rows = self._db.execute(f"SELECT kind, name, began, record FROM output WHERE {terms}", (PROVISIONAL,))
        return rows.fetchall()

    def place_of(self, finding: Finding) -> tuple[int, int, int] | None:
        """The seq, log position and keyspace of the finding, if it was announced and has not been retracted."""
        terms = "name = ? AND instant = ? AND id = ? AND stands"
        query = f"SELECT seq, position, coalesce(space, 0) FROM output WHERE {terms}"
        row: tuple[int, int, int] | None = self._db.execute(
            query, (finding.name, finding.instant, finding.id)
        ).fetchone()
        return row

    def ids_at(self, name: str, instant: int) -> set[str]:
        rows = self._db.execute(
            "SELECT id FROM output WHERE name = ? AND instant = ?", (name, to_column(instant))
        )
        return {id for [id] in rows}

    def latest_of_all(self) -> int:
        [instant] = self._db.execute("SELECT max(instant) FROM output").fetchone()
        return -FOREVER if instant is None else from_column(instant)

    def latest(self, name: str) -> int:
        [instant] = self._db.execute("SELECT max(instant) FROM output WHERE name = ?", (name,)).fetchone()
        return -FOREVER if instant is None else from_column(instant)

    def standing(self, space: int, keys: list[str], after: int, after_seq: int = 0) -> list[Standing]:
        """The unretracted results of some keys, since a log position and a seq."""
        rows = self._db.execute(
            "SELECT id, seq, name, key, position, record FROM output INDEXED BY output_by_owner WHERE space = ?"
            " AND position > ? AND +key IN (SELECT value FROM json_each(?)) AND seq > ? AND stands",
            (space, after, as_parameter(keys), after_seq),
        )
        return [Standing(*row[:5], row[5] and crc32(row[5])) for row in rows]  # type: ignore[call-arg]

    def keys_with_results(self, space: int, after: int, since: int) -> list[str]:
        """Those that have results after a log position, whose time is `since` or later."""
        query = (
            "SELECT DISTINCT key FROM output WHERE space = ? AND position > ? AND stands AND +instant >= ?"
        )
        return [key for [key] in self._db.execute(query, (space, after, to_column(since)))]

    def unowned(self, name: str, after: int, through: int) -> list[int]:
        """The seqs of the results of a store of format 2 that no keyspace has found again."""
        terms = "name = ? AND position > ? AND position <= ? AND space IS NULL AND stands"
        rows = self._db.execute(f"SELECT seq FROM output WHERE {terms}", (name, after, through))
        return [seq for [seq] in rows]

    def give_one_key(self, space: int, key: str) -> None:
        self._db.execute("UPDATE output SET key = ? WHERE space = ?", (key, space))

    def after(self, seq: int, limit: int) -> list[Announcement]:
        return self._select("WHERE seq > ? AND record IS NOT NULL ORDER BY seq LIMIT ?", [seq, limit])

    def undelivered_after(self, seq: int, limit: int) -> list[Announcement]:
        """Like `after`, but with the results that were deleted before every webhook had them."""
        clauses = (
            "WHERE seq > ?1 AND record IS NOT NULL UNION ALL"
            " SELECT seq, kind, name, instant, record FROM undelivered WHERE seq > ?1 ORDER BY seq LIMIT ?2"
        )
        return self._select(clauses, [seq, limit])

    def of_rule(self, name: str, through: int) -> Iterator[Announcement]:
        """All that was announced of one rule up to a seq, by time."""
        query = (
            "SELECT seq, kind, name, instant, record FROM output INDEXED BY output_by_name"
            " WHERE name = ? AND seq <= ? AND record IS NOT NULL ORDER BY instant, seq"
        )
        return map(Announcement._make, self._db.execute(query, (name, through)))

    def recognitions(self, query: OutputQuery) -> list[Announcement]:
        since, until = query.since, query.until
        terms = ["kind = 'recognized' AND record IS NOT NULL", *["stands"] * (not query.retracted)]
        values: list[object] = []
        if query.after and query.order == "seq":
            terms.append("seq > ?")
            values.append(query.after[1])
        elif query.after:
            instant = query.after[0]
            newest = query.order == "newest"
            since, until = (since, min(until, instant)) if newest else (max(since, instant), until)
            terms.append(f"(instant, seq) {'<' if newest else '>'} (?, ?)")
            values += query.after
        if query.names:
            terms.append(f"name IN ({', '.join('?' * len(query.names))})")
            values += query.names
        for name, value in query.where:
            terms.append("instr(bindings, ?)")
            values.append(searchable({name: value}))
        terms.append("instant BETWEEN ? AND ?")
        values += [to_column(since), to_column(until), query.limit]
        path, order = _access(query)
        return self._select(f"{path} WHERE {' AND '.join(terms)} ORDER BY {order} LIMIT ?", values)

    def retracted_among(self, seqs: list[int]) -> set[int]:
        query = "SELECT seq FROM output WHERE seq IN (SELECT value FROM json_each(?)) AND NOT stands"
        return {seq for [seq] in self._db.execute(query, (as_parameter(seqs),))}

    def intervals(self, query: OutputQuery) -> list[tuple[int, bytes]]:
        """The start and record of each state that has ended, and that held at some time in the query's range.

        The oldest are those that began first, and the newest those that ended last.
        """
        order = "instant DESC" if query.order == "newest" else "began, seq"
        rows = self._db.execute(
            "SELECT began, record FROM output INDEXED BY output_intervals"
            " WHERE kind = 'ended' AND instant > ?1 AND began <= ?2 AND stands AND record IS NOT NULL"
            " AND (?3 = '[]' OR name IN (SELECT value FROM json_each(?3)))"
            " AND (?5 IS NULL OR EXISTS (SELECT 1 FROM json_each(CAST(record AS TEXT), '$.args')"
            " WHERE atom = ?5 OR CAST(record AS TEXT) -> fullkey = ?5))"
            f" ORDER BY {order} LIMIT ?4",
            (
                to_column(query.since),
                to_column(query.until),
                json.encode(query.names).decode(),
                query.limit,
                query.arg,
            ),
        )
        return rows.fetchall()

    def _select(self, clauses: str, values: list[object]) -> list[Announcement]:
        rows = self._db.execute(f"SELECT seq, kind, name, instant, record FROM output {clauses}", values)
        return [
            Announcement(seq, kind, name, at, numbered(seq, record)) for seq, kind, name, at, record in rows
        ]


def _access(query: OutputQuery) -> tuple[str, str]:
    """The index that gives rows in the wanted order, so that a page costs no sort; and that order."""
    if query.order == "seq":
        return "NOT INDEXED", "seq"
    index = "output_by_name" if len(query.names) == 1 else "output_by_time"
    return f"INDEXED BY {index}", "instant DESC, seq DESC" if query.order == "newest" else "instant, seq"
