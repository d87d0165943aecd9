"""Has changed rules read the log, so that they take over with their open instances."""

import time
from math import inf
from typing import Any, Final, NamedTuple

from msgspec import json

from chronicle import Rules
from chronicle.engine import Engine, Result
from chronicle.engine import migration as migrated
from chronicle.engine.routing.intake import Context
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER

from ..settings import Settings
from ..store import Store
from ..store.blobs import sealed, unsealed
from ..store.log import Change, Entry
from . import history
from .engines import new_engine

WORTH_A_MARK = 10_000  # events
_MARK_SPACING: Final = 4  # each mark is this many times nearer to the log's end than the one before
_MOST_KEPT: Final = 4  # changes


class _Mark(NamedTuple):
    position: int
    watermark: int
    behind: int  # how many events were still to be read
    results: int  # how many there were
    snapshot: bytes


class Rebuild:
    """It reads in as many goes as it is told, and leaves marks to go back to when a late event comes."""

    def __init__(self, rules: Rules, change: Change, settings: Settings) -> None:
        self.rules = rules
        self.change = change
        self.read_so_far = 0  # events, counting those read again
        self.backlog = 0  # the events that lay ahead at first
        self._settings = settings
        self._engine: Engine | None = None
        self._position, self._watermark = 0, -FOREVER  # of the last entry read
        self._results: list[Result] = []
        self._marks: list[_Mark] = []

    def read(self, store: Store, stream: Context, through: int, next_seq: int, seconds: float = inf) -> int:
        """Go on toward a position of the log, which `next_seq` follows. Returns how many events are left."""
        deadline = time.monotonic() + seconds
        engine = self._engine = self._engine or self._resumed(stream)
        since = max(self.change.warm_from, self._watermark)
        for entry, batch in history.steps(store, since, lambda: self.rules.types, self._position, through):
            self._push(engine, entry, batch)
            behind = next_seq - entry.first_seq - entry.size
            self.read_so_far += entry.size
            self.backlog = self.backlog or behind + entry.size
            marked = self._marks[-1].behind if self._marks else self.backlog
            if WORTH_A_MARK <= behind <= marked // _MARK_SPACING:
                snapshot = sealed(json.encode([engine.snapshot()]))
                self._marks.append(
                    _Mark(entry.position, entry.watermark, behind, len(self._results), snapshot)
                )
            if time.monotonic() > deadline:
                return behind
        return 0

    def finish(self, store: Store, stream: Context, entry: Entry) -> tuple[Any, list[Result]]:
        """The rules' state at the `entry` of their change, and what they are to announce."""
        self.read(store, stream, entry.position, entry.first_seq)
        assert self._engine and entry.change
        outcome = self._engine.snapshot(), _announced(self._results, entry.change)
        self._engine, self._results = None, []
        self._marks = [mark for mark in self._marks if not mark.results]
        return outcome

    def disturb(self, time: int, position: int) -> None:
        """An event came late at that time, or was retracted from that entry."""
        self._marks = [mark for mark in self._marks if mark.watermark <= time and mark.position < position]
        if self._watermark > time or self._position >= position:
            self._engine = None

    def _resumed(self, stream: Context) -> Engine:
        change, last = self.change, self._marks[-1] if self._marks else None
        snapshots = json.decode(unsealed(last.snapshot)) if last else []
        engine = new_engine(self.rules, self._settings, snapshots, change.known_from)
        self._position, self._watermark = (last.position, last.watermark) if last else (0, -FOREVER)
        del self._results[last.results if last else 0 :]
        if change.migration and not last:
            migrated.begin(
                engine, change.migration.earlier | change.migration.then, change.known_from, stream
            )
        return engine

    def _push(self, engine: Engine, entry: Entry, batch: Batch) -> None:
        found, migration = [], self.change.migration
        if migration and self._watermark < migration.time <= entry.watermark:
            found = engine.push(batch, migration.time)
            migrated.take_over(engine, migration.then)
            batch = Batch()
        found += engine.push(batch, entry.watermark)
        self._results += _announced(found, self.change)
        self._position, self._watermark = entry.position, entry.watermark


def _announced(results: list[Result], change: Change) -> list[Result]:
    return [one for one in results if one.instant >= change.announce_from.get(one.name, FOREVER)]


class Rebuilds:
    """That of a change under way; and those of the last few, which a revision may have to make again."""

    def __init__(self) -> None:
        self.upcoming: Rebuild | None = None
        self._made: dict[int, Rebuild] = {}  # by the change's position

    def keep(self, position: int, rebuild: Rebuild) -> Rebuild:
        """Gives the one that is kept for this position: `warming`, unless there was one already."""
        kept = self._made.setdefault(position, rebuild)
        if len(self._made) > _MOST_KEPT:
            del self._made[min(self._made)]
        return kept

    def disturb(self, time: int, position: int) -> None:
        for rebuild in filter(None, [self.upcoming, *self._made.values()]):
            rebuild.disturb(time, position)
