"""Runs changed rules over the log, so that they take over with the open instances that they would have had.

A rebuild reads in short turns while ingest goes on, so a late event can land in a part that it has already read. It
therefore takes savepoints, and goes back to the last one before that event.
"""

import time
from math import inf
from typing import Any, Final, NamedTuple

from msgspec import json

from chronicle import Rules
from chronicle.engine import Engine, Result, migration
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER

from ..settings import ServiceSettings
from ..store import Store
from ..store.blobs import sealed, unsealed
from ..store.log import LogEntry, RuleChange
from . import history
from .engines import new_engine

# With fewer events left to read, a savepoint is not worth its cost.
MIN_EVENTS_AFTER_SAVEPOINT = 10_000
# Each savepoint is this many times nearer to the log's end than the one before, since most late events are recent.
_SAVEPOINT_SPACING: Final = 4
# The rebuilds of this many past rule changes are kept.
_MOST_KEPT: Final = 4


class _Savepoint(NamedTuple):
    position: int
    watermark: int
    # How many events were still to be read.
    behind: int
    # How many results had been found.
    results: int
    snapshot: bytes


class Rebuild:
    """The changed rules' own engine, on its way through the log."""

    def __init__(self, rules: Rules, change: RuleChange, settings: ServiceSettings) -> None:
        self.rules = rules
        self.change = change
        # Events read, including those that were read again.
        self.read_so_far = 0
        # How many events there were to read at first.
        self.backlog = 0
        self._settings = settings
        self._engine: Engine | None = None
        # The position and watermark of the last entry read.
        self._position, self._watermark = 0, -FOREVER
        self._results: list[Result] = []
        self._savepoints: list[_Savepoint] = []

    def read(self, store: Store, live: Engine, through: int, next_seq: int, seconds: float = inf) -> int:
        """Read toward the position `through` for some `seconds`, and return how many events are left.

        `live` is the engine that runs the installed rules. `next_seq` is the first seq after `through`.
        """
        deadline = time.monotonic() + seconds
        engine = self._engine = self._engine or self._resumed(live)
        since = max(self.change.rebuild_from, self._watermark)
        for entry, batch in history.steps(store, since, lambda: self.rules.types, self._position, through):
            self._push(engine, entry, batch)
            behind = next_seq - entry.first_seq - entry.size
            self.read_so_far += entry.size
            self.backlog = self.backlog or behind + entry.size
            previous = self._savepoints[-1].behind if self._savepoints else self.backlog
            if MIN_EVENTS_AFTER_SAVEPOINT <= behind <= previous // _SAVEPOINT_SPACING:
                snapshot = sealed(json.encode([engine.snapshot()]))
                self._savepoints.append(
                    _Savepoint(entry.position, entry.watermark, behind, len(self._results), snapshot)
                )
            if time.monotonic() > deadline:
                return behind
        return 0

    def finish(self, store: Store, live: Engine, entry: LogEntry) -> tuple[Any, list[Result]]:
        """Read up to the rule change's own `entry`. Return the engine's snapshot, and the results to announce."""
        self.read(store, live, entry.position, entry.first_seq)
        assert self._engine and entry.change
        outcome = self._engine.snapshot(), _announced(self._results, entry.change)
        self._engine, self._results = None, []
        self._savepoints = [point for point in self._savepoints if not point.results]
        return outcome

    def invalidate(self, time: int, position: int) -> None:
        """Forget what depends on an event that arrived late at `time`, or was retracted from `position`."""
        self._savepoints = [
            point for point in self._savepoints if point.watermark <= time and point.position < position
        ]
        if self._watermark > time or self._position >= position:
            self._engine = None

    def _resumed(self, live: Engine) -> Engine:
        """An engine at the last savepoint. Without one, a new engine that holds the migrated state."""
        change, last = self.change, self._savepoints[-1] if self._savepoints else None
        snapshots = json.decode(unsealed(last.snapshot)) if last else []
        engine = new_engine(self.rules, self._settings, snapshots, change.known_from)
        self._position, self._watermark = (last.position, last.watermark) if last else (0, -FOREVER)
        del self._results[last.results if last else 0 :]
        if change.migration and not last:
            state = change.migration.earlier | change.migration.then
            migration.begin(engine, state, change.known_from, live.context)
        return engine

    def _push(self, engine: Engine, entry: LogEntry, batch: Batch) -> None:
        found, migrated = [], self.change.migration
        if migrated and self._watermark < migrated.time <= entry.watermark:
            found = engine.push(batch, migrated.time)
            migration.take_over(engine, migrated.then)
            batch = Batch()
        found += engine.push(batch, entry.watermark)
        self._results += _announced(found, self.change)
        self._position, self._watermark = entry.position, entry.watermark


def _announced(results: list[Result], change: RuleChange) -> list[Result]:
    return [one for one in results if one.instant >= change.announce_from.get(one.name, FOREVER)]


class Rebuilds:
    """The rebuild under way, and those of the last few rule changes, which a revision may have to repeat."""

    def __init__(self) -> None:
        self.upcoming: Rebuild | None = None
        self._made: dict[int, Rebuild] = {}  # by the change's position

    def keep(self, position: int, rebuild: Rebuild) -> Rebuild:
        """Keep `rebuild` for this position, unless there is one already. Return the one that is kept."""
        kept = self._made.setdefault(position, rebuild)
        if len(self._made) > _MOST_KEPT:
            del self._made[min(self._made)]
        return kept

    def invalidate(self, time: int, position: int) -> None:
        for rebuild in filter(None, [self.upcoming, *self._made.values()]):
            rebuild.invalidate(time, position)
