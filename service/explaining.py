"""Selects the part of the stored log that `chronicle.explain` needs to answer a question."""

import threading
from collections.abc import Iterator
from typing import Final, NamedTuple

from chronicle import Rules
from chronicle.compiler import model as m
from chronicle.engine import Snapshot
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, INFINITY, SECOND
from chronicle.explain.question import History, Question, named, resumable_from

from .core import history
from .core.keyspaces import Keyspaces
from .core.past import Past
from .core.progress import LedgerProgress
from .core.rulebook import Rulebook
from .refusal import Refusal
from .settings import ServiceSettings
from .store import Store
from .store.spaces import SpacePlan
from .workers.keys import WHOLE, text_of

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
    store: Store,
    settings: ServiceSettings,
    rulebook: Rulebook,
    abandoned: threading.Event,
    question: Question,
) -> History:
    progress, rules = LedgerProgress.load(store), rulebook.rules
    needed = rules.only(named(rules, question.name))
    since, enough = _around(question, needed)
    start = Start(since, 0, since, [])
    if needed.remembers:
        resumed = None if settings.uncertainty else _resumed(store, settings, rulebook, question, since)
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


def _resumed(
    store: Store, settings: ServiceSettings, rulebook: Rulebook, question: Question, since: int
) -> Start | None:
    """Start from the state at a checkpoint, rather than from the start of the log.

    For one key, that is the newest checkpoint before `since`. For all keys it would cost as much as reading the log,
    so then it is only the oldest, which covers purged events.
    """
    progress, asked = LedgerProgress.load(store), named(rulebook.rules, question.name)
    spaces = Keyspaces(store, settings, progress.position, rulebook)
    plans = [
        (plan, rule) for plan in spaces.plans.values() for rule in asked if rule.fingerprint in plan.live
    ]
    keys = [_key_asked(plan, rule, question) for plan, rule in plans]
    oldest, *later = store.checkpoints.all()
    level = [one for one in later if one.watermarks.least == one.watermarks.most < since and None not in keys]
    candidates = [one for one in [*level[-1:], oldest] if one.position]
    past = Past(store, settings, spaces, progress) if candidates else None
    for checkpoint in candidates:
        assert past is not None
        latest = store.log.latest_by(checkpoint.position)
        snapshots = [
            _as_of(past.engine(plan, checkpoint, key).snapshot(), latest)
            for (plan, _), key in zip(plans, keys, strict=True)
            if plan.kind != "stateless" and plan.floor <= checkpoint.position
        ]
        whole = resumable_from(rulebook.rules, question.name, snapshots)
        if whole <= (progress.watermark if checkpoint is oldest else min(since, progress.watermark)):
            return Start(checkpoint.watermarks.least, checkpoint.position, whole, snapshots)
    return None


def _key_asked(plan: SpacePlan, rule: m.Rule, question: Question) -> list[str] | None:
    key = plan.keys[rule.fingerprint]
    name = m.argument_names(rule)[key] if isinstance(key, int) else key
    return [WHOLE] if key is None else [text_of(question.where[name])] if name in question.where else None


def _as_of(snapshot: Snapshot, latest: int) -> Snapshot:
    """A worker's engine knows the stream as it is now. This one must know it as it was at its `latest` event."""
    earliest, _, dated = snapshot["stream"]
    breaks = [one for one in snapshot["activity"][1] if one[1] <= latest]
    spans = [[max([earliest, *(end for _, end in breaks)]), latest]] if earliest <= latest else []
    return snapshot | {"stream": [earliest, latest, dated], "activity": [spans, breaks], "ahead": None}


def _join(joined: Batch, batch: Batch) -> None:
    joined.dated = batch.dated if batch.earliest < joined.earliest else joined.dated
    joined.earliest, joined.latest = min(joined.earliest, batch.earliest), max(joined.latest, batch.latest)
    joined.count += batch.count
    joined.events += batch.events
    joined.times += batch.times
