"""Runs engines over the stored history."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from chronicle.engine import Result, alike
from chronicle.events.event import Batch
from chronicle.events.time import LIMIT

from ..settings import Settings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.log import Entry
from . import handover, history
from .engines import new_engine
from .rebuilding import Rebuild, Rebuilds
from .rulebook import Rulebook


def _as_stored(snapshots: list[Any]) -> list[Any]:
    """JSON makes lists of tuples, so that what goes on from memory equals what goes on from the store."""
    return json.decode(json.encode(snapshots), type=list)


class Replay:
    """An engine with its rules, restored from a checkpoint, that can follow the log from there."""

    def __init__(self, store: Store, settings: Settings, start: Checkpoint, at_hand: Rulebook | None) -> None:
        self._store = store
        self._settings = settings
        self._at_hand = at_hand
        self.rulebook = self._rulebook_at(start.position)
        self.engine = new_engine(self.rulebook.rules, settings, store.checkpoints.snapshots(start))
        self.suspended_at: dict[str, int] = {}  # as the last `run` found

    def run(
        self, rebuilds: Rebuilds, after: int, through: int | None = None
    ) -> Iterator[tuple[int, int, list[Result]]]:
        """For each entry that follows the one it stands at: its position, the next seq, and its results."""
        since, last = self.engine.watermark, LIMIT - 1 if through is None else through
        self.suspended_at = dict.fromkeys(self.engine.suspended, since)
        for entry, batch in history.steps(self._store, since, lambda: self.rulebook.rules.types, after, last):
            floor = self.engine.watermark
            results = self.engine.push(batch, entry.watermark)
            if entry.change:
                results += self.switch(self._rulebook_at(entry.position), entry, rebuilds)
            self.suspended_at = {name: self.suspended_at.get(name, floor) for name in self.engine.suspended}
            yield entry.position, entry.first_seq + entry.size, results

    def foresee(self, watermark: int) -> list[Result]:
        """What it would find if the watermark moved on. It stays where it is."""
        copy = new_engine(self.rulebook.rules, self._settings, _as_stored([self.engine.snapshot()]))
        return copy.push(Batch(), watermark)

    def agrees_with(self, checkpoint: Checkpoint) -> bool:
        """Whether it has come to the state that an earlier run had, at the same position of the log."""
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

    def switch(self, rulebook: Rulebook, entry: Entry, rebuilds: Rebuilds) -> list[Result]:
        """Go on under new rules. Returns what the changed ones find in the events so far."""
        assert entry.change
        changed = rulebook.rules.changed_since(self.rulebook.rules)
        snapshots = [self.engine.snapshot()]
        results: list[Result] = []
        if changed.fresh:
            rebuild = rebuilds.keep(entry.position, Rebuild(changed, entry.change, self._settings))
            warmed, results = rebuild.finish(self._store, self.engine.context, entry)
            snapshots.append(warmed)
        old, self.rulebook = self.engine, rulebook
        self.engine = new_engine(rulebook.rules, self._settings, _as_stored(snapshots))
        return results + handover.hand_over(old, self.engine, entry.change, results)

    def _rulebook_at(self, position: int) -> Rulebook:
        """Compiling is the dear part of a short replay, and the rules have seldom changed."""
        sources = self._store.sources.at(position)
        if self._at_hand and self._at_hand.sources == sources:
            return self._at_hand
        return Rulebook(sources, self._settings.time_unit)
