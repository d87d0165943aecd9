"""The part of the stored log that bears on a question."""

import threading
from collections.abc import Iterator
from typing import Final, NamedTuple

from chronicle import Rules
from chronicle.engine import Snapshot
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, INFINITY, SECOND
from chronicle.explain.question import History, Question, named, resumable_from

from .core import history
from .core.progress import Progress
from .refusal import Refusal
from .settings import Settings
from .store import Store

_LEAST_REACH: Final = 3600 * SECOND
_BATCH: Final = 20_000  # events; the log may hold them one by one


class Start(NamedTuple):
    """The events from the time `first`, in the entries `after` a position, give all results from `since` on."""

    first: int
    after: int
    since: int
    snapshots: list[Snapshot]


def history_for(
    store: Store, settings: Settings, rules: Rules, abandoned: threading.Event, question: Question
) -> History:
    progress = store.fact("progress", Progress) or Progress()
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
    """The stretch of the log that bears on the time asked about, with room for events that came far too late."""
    if question.at is None or rules.history >= INFINITY // 2:
        return -FOREVER, FOREVER
    reach = max(_LEAST_REACH, 10 * rules.history)
    return question.at - reach, question.at + reach


def _resumed(store: Store, rules: Rules, question: Question, since: int, watermark: int) -> Start | None:
    """From the newest checkpoint that is before `since`; or else the oldest, which knows what has been purged."""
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
