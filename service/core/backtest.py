"""Tries a rule file on the stored history, without installing it."""

import threading
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from chronicle.engine import Result, StateInterval
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER
from chronicle.runtime.ending import pending
from chronicle.runtime.pushing import Push, completed
from chronicle.runtime.spilling import bounded_engine
from chronicle.sigma import is_sigma

from ..settings import ServiceSettings
from ..store import Store
from ..store.output import OutputQuery
from ..workers.findings import record_of
from . import history
from .changes import described, runnable
from .progress import LedgerProgress
from .rulebook import Rulebook
from .translation import as_uploaded


def backtest(
    store: Store,
    settings: ServiceSettings,
    file: str,
    text: str,
    search: OutputQuery,
    abandoned: threading.Event,
) -> dict[str, Any]:
    """What the file's rules would have announced. They may read installed rules, and replace namesakes."""
    progress = LedgerProgress.load(store)
    installed = Rulebook(store.definitions.at(progress.position), settings.time_unit)
    if is_sigma(file):
        rulebook = installed.edited(as_uploaded(installed, {("rules", file): text}))
    else:
        rulebook = installed.overridden(file, text)
    together = runnable(rulebook, settings)
    tried = [rule for rule in together.ordered if rule.file == file]
    rules, names = together.only(tried), {rule.name for rule in tried} & {*together.names}
    known_from = progress.known_from if progress.known_from > -FOREVER else None
    options = settings.decoder, settings.budget, None, (), known_from, settings.longest_gap
    engine = bounded_engine(settings.memory // 4, settings.uncertainty, rules, *options)
    counts: Counter[str] = Counter(dict.fromkeys(sorted(names), 0))
    shown: list[Result] = []
    since = max(progress.known_from, -FOREVER if rules.remembers else search.since - rules.history)
    events = 0

    def pushes() -> Iterator[Push]:
        nonlocal events
        for entry, batch in history.steps(store, since):
            events += len(batch.events)
            yield batch, entry.watermark
            if abandoned.is_set():
                break
        yield Batch(), progress.watermark

    for result in chain.from_iterable(completed(engine, pushes())):
        if result.name in names and search.since <= result.instant <= search.until:
            counts[result.name] += 1
            if len(shown) < search.limit:
                shown.append(result)
    shown.sort(key=lambda result: result.instant)
    intervals = [result for result in shown if isinstance(result, StateInterval)]
    lasting = [state for state in engine.states() if state.name in names]
    suspended = engine.suspended
    return {
        "events": events,
        "counts": counts,
        "recognized": sum(counts[name] for name in names - {state.name for state in rules.states}),
        "recognitions": [record_of(result) for result in shown if not isinstance(result, StateInterval)],
        "states": [record_of(state) for state in [*intervals, *lasting][: search.limit]],
        "pending": sum(instance["chronicle"] in names for instance in pending(engine, use_up=True)),
        "suspended": suspended,
        "warnings": [described(warning) for warning in rulebook.warnings(file)],
    }
