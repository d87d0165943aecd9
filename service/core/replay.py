"""Runs engines over the stored history."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from chronicle.engine import Result, alike
from chronicle.events.event import Batch
from chronicle.events.time import LIMIT

from ..settings import ServiceSettings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.log import LogEntry
from . import handover, history
from .engines import new_engine
from .rebuilding import Rebuild, Rebuilds
from .rulebook import Rulebook


def _as_stored(snapshots: list[Any]) -> list[Any]:
    """Pass snapshots through JSON, so that an engine restored from memory equals one restored from the store."""
    return json.decode(json.encode(snapshots), type=list)


class LogReplay:
    """An engine with its rules, restored from a checkpoint, that can follow the log from there."""

    def __init__(
        self, store: Store, settings: ServiceSettings, start: Checkpoint, cached: Rulebook | None
    ) -> None:
        self._store = store
        self._settings = settings
        self._cached = cached
        self.rulebook = self._rulebook_at(start.position)
        self.engine = new_engine(self.rulebook.rules, settings, store.checkpoints.snapshots(start))
        # When each chronicle was suspended, as the last `run` found.
        self.suspended_at: dict[str, int] = {}

    def run(
        self, rebuilds: Rebuilds, after: int, through: int | None = None
    ) -> Iterator[tuple[int, int, list[Result]]]:
        """Push the entries after the position `after`. For each, yield its position, the next seq and its results."""
        since, last = self.engine.watermark, LIMIT - 1 if through is None else through
        self.suspended_at = dict.fromkeys(self.engine.suspended, since)
        for entry, batch in history.steps(self._store, since, lambda: self.rulebook.rules.types, after, last):
            floor = self.engine.watermark
            results = self.engine.push(batch, entry.watermark)
            if entry.change:
                results += self.switch(self._rulebook_at(entry.position), entry, rebuilds)
            self.suspended_at = {name: self.suspended_at.get(name, floor) for name in self.engine.suspended}
            yield entry.position, entry.first_seq + entry.size, results

    def preview(self, watermark: int) -> list[Result]:
        """The results that would come if the watermark moved on. This works on a copy of the engine."""
        copy = new_engine(self.rulebook.rules, self._settings, _as_stored([self.engine.snapshot()]))
        return copy.push(Batch(), watermark)

    def agrees_with(self, checkpoint: Checkpoint) -> bool:
        """Whether the engine is in the same state as a checkpoint that was taken at this position of the log."""
        if self._settings.uncertainty or self.engine.watermark > checkpoint.watermark:
            return False
        ours, theirs = (
            new_engine(self.rulebook.rules, self._settings, snapshots)
            for snapshots in (
                _as_stored([self.engine.snapshot()]),
                self._store.checkpoints.snapshots(checkpoint),
            )
        )
        decided = [engine.push(Batch(), checkpoint.watermark) for engine in (ours, theirs)]
        return not any(decided) and alike(ours, theirs)

    def switch(self, rulebook: Rulebook, entry: LogEntry, rebuilds: Rebuilds) -> list[Result]:
        """Replace the engine with one for new rules. Return what the changed rules find in the events so far."""
        assert entry.change
        changed = rulebook.rules.changed_since(self.rulebook.rules)
        snapshots = [self.engine.snapshot()]
        results: list[Result] = []
        if changed.fresh:
            rebuild = rebuilds.keep(entry.position, Rebuild(changed, entry.change, self._settings))
            rebuilt, results = rebuild.finish(self._store, self.engine, entry)
            snapshots.append(rebuilt)
        old, self.rulebook = self.engine, rulebook
        self.engine = new_engine(rulebook.rules, self._settings, _as_stored(snapshots))
        return results + handover.hand_over(old, self.engine, entry.change, results)

    def _rulebook_at(self, position: int) -> Rulebook:
        """The rulebook at a log position. Reuse the cached one if possible, since compiling dominates a short
        replay.
        """
        definitions = self._store.definitions.at(position)
        if self._cached and self._cached.definitions == definitions:
            return self._cached
        return Rulebook(definitions, self._settings.time_unit)
