"""What all the keyspaces of one worker share."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from chronicle import Rules
from chronicle.engine import Activity, Engine, Result, Stopwatch, engine_for, format_2_identities
from chronicle.events.time import FOREVER

from ..settings import ServiceSettings
from ..store.checkpoints import Checkpoint
from ..store.output import Finding
from .findings import finding_of
from .journal import Stretch

if TYPE_CHECKING:
    from .gateway import Gateway


@dataclass
class Host:
    store: Gateway
    settings: ServiceSettings
    partition: int
    partitions: int
    activity: Activity
    # Oldest first.
    checkpoints: list[Checkpoint] = field(default_factory=list)
    # The end of the log, as a checkpoint at the next position would have it.
    now: Checkpoint = field(default_factory=Checkpoint)
    retracted: set[int] = field(default_factory=set)
    tail: Stretch = field(default_factory=Stretch)
    filing: Stretch = field(default_factory=Stretch)
    stopwatch: Stopwatch = field(default_factory=lambda: Stopwatch(time.perf_counter_ns))
    # Results up to this instant may be stored under the ids of store format 2.
    old_ids_until: int = -FOREVER
    # The stored ids of one name and instant, cached because many results can share them.
    _stored_ids: tuple[object, set[str]] = field(default_factory=lambda: (None, set()))

    def engine(self, rules: Rules, known_from: int, snapshots: Any = ()) -> Engine:
        settings, known = self.settings, known_from if known_from > -FOREVER else None
        options = settings.decoder, settings.budget, None, snapshots, known
        engine = engine_for(settings.uncertainty, rules, *options, activity=self.activity)
        engine.stopwatch = self.stopwatch
        return engine

    def finding(self, result: Result, position: int, space: int, key: str) -> Finding:
        return finding_of(result, position, self.id_of(result), space, key)

    def id_of(self, result: Result) -> str:
        """A result that an older store format has stored keeps the id that it got there."""
        id = result.identity()
        if result.instant <= self.old_ids_until:
            if self._stored_ids[0] != (where := (result.name, result.instant)):
                self._stored_ids = where, self.store.ids_at(*where)
            if (stored := self._stored_ids[1]) and id not in stored:
                return next((old for old in format_2_identities(result.rank()) if old in stored), id)
        return id
