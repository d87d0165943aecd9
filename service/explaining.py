"""Selects the part of the stored log that `chronicle.explain` needs to answer a question."""

import threading
from collections.abc import Iterator
from typing import Final, NamedTuple

from chronicle import Rules
from chronicle.engine import Snapshot
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, INFINITY, SECOND
from chronicle.explain.question import History, Question, named, resumable_from

from .core import history
from .core.progress import LedgerProgress
from .refusal import Refusal
from .settings import ServiceSettings
from .store import Store

_LEAST_REACH: Final = 3600 * SECOND
# Entries are joined into batches of this many events, since the log may hold one event an entry.
_BATCH: Final = 20_000


class Start(NamedTuple):
    """Where to start: at the time `first`, after the position `after`. Results are complete from `since` on."""

    first: int
    after: int
    since: int
    snapshots: list[Snapshot]


def history_for(
    store: Store, settings: ServiceSettings, rules: Rules, abandoned: threading.Event, question: Question
) -> History:
    progress = LedgerProgress.load(store)
    needed = rules.only(named(rules, question.name))
    since, enough = _around(question, needed)
    start = Start(since, 0, since, [])
    if needed.remembers:
        resumed = (
            None if settings.uncertainty else _resumed(store, needed, question, since, progress.watermark)
        )
        start = resumed or Start(-FOREVER, 0, -FOREVER, [])
    seen = set[str]()

    def steps(types: frozenset[str] | None) -> Iterator[tuple[Batch, int]]:
        joined, sampled = Batch(), 0

        def wanted() -> frozenset[str] | None:
            return None if sampled < _BATCH else types  # the first events show which types there are

        for entry, batch in history.steps(store, max(start.first, progress.known_from), wanted, start.after):
            if abandoned.is_set():
                raise Refusal(400, "the client has gone")
            if sampled < _BATCH:
                sampled += batch.count
                seen.update(event.type for event in batch.events)
            _join(joined, batch)
            if joined.count >= _BATCH or entry.floor < enough <= entry.watermark:
                yield joined, entry.watermark
                joined = Batch()
        yield joined, progress.watermark

    known_from = max(start.since, progress.known_from)
    options = settings.budget, settings.uncertainty, known_from if known_from > -FOREVER else None
    return History(
        rules,
        settings.decoder,
        steps,
        seen,
        *options,
        start.since,
        enough,
        start.snapshots,
        settings.longest_gap,
    )


def _around(question: Question, rules: Rules) -> tuple[int, int]:
    """The range of time to read for a question, with a margin for events that missed their window by far."""
    if question.at is None or rules.history >= INFINITY // 2:
        return -FOREVER, FOREVER
    reach = max(_LEAST_REACH, 10 * rules.history)
    return question.at - reach, question.at + reach


def _resumed(store: Store, rules: Rules, question: Question, since: int, watermark: int) -> Start | None:
    """Start from the newest checkpoint before `since`. Failing that, from the oldest, which covers purged events."""
    oldest, *later = store.checkpoints.all()
    for checkpoint in [*reversed([one for one in later if one.watermark < since]), oldest]:
        snapshots = store.checkpoints.snapshots(checkpoint)
        whole = resumable_from(rules, question.name, snapshots)
        if whole <= (watermark if checkpoint is oldest else min(since, watermark)):
            return Start(checkpoint.watermark, checkpoint.position, whole, snapshots)
        if whole == FOREVER:
            break
    return None


def _join(joined: Batch, batch: Batch) -> None:
    joined.dated = batch.dated if batch.earliest < joined.earliest else joined.dated
    joined.earliest, joined.latest = min(joined.earliest, batch.earliest), max(joined.latest, batch.latest)
    joined.count += batch.count
    joined.events += batch.events
    joined.times += batch.times
