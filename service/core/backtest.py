"""Tries a rule file on the stored history, without installing it."""

import threading
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Final

from msgspec import Raw, json

from chronicle import Rules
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
from .changes import conflicts, described, runnable
from .progress import LedgerProgress
from .rulebook import Rulebook
from .translation import as_uploaded

# Two results that agree in these fields count as the same, whichever events they took.
_GIST: Final = ("chronicle", "state", "args", "value", "time")


class _Run:
    """The rules of some names, run over the stored events."""

    def __init__(self, store: Store, settings: ServiceSettings, rules: Rules, names: set[str]) -> None:
        self._store, self._progress = store, LedgerProgress.load(store)
        self._rules = rules.only([rule for rule in rules.ordered if rule.name in names])
        self._names = names
        known_from = self._progress.known_from if self._progress.known_from > -FOREVER else None
        options = settings.decoder, settings.budget, None, (), known_from, settings.longest_gap
        self.engine = bounded_engine(settings.memory // 4, settings.uncertainty, self._rules, *options)
        self.events = 0

    def results(self, search: OutputQuery, abandoned: threading.Event) -> Iterator[Result]:
        """Those in the range of time, and then the intervals that are still open."""
        first = -FOREVER if self._rules.remembers else search.since - self._rules.history
        for result in chain.from_iterable(completed(self.engine, self._pushes(first, abandoned))):
            if result.name in self._names and search.since <= result.instant <= search.until:
                yield result
        yield from (
            one for one in self.engine.states() if one.name in self._names and one.began <= search.until
        )

    def _pushes(self, first: int, abandoned: threading.Event) -> Iterator[Push]:
        latest = -FOREVER
        for entry, batch in history.steps(self._store, max(self._progress.known_from, first)):
            self.events += len(batch.events)
            latest = max(latest, batch.latest)
            yield batch, entry.watermark
            if abandoned.is_set():
                break
        # As in `chronicle run`, all is decided up to the last event.
        yield Batch(), max(self._progress.watermark, latest + bool(self.events))


def backtest(
    store: Store,
    settings: ServiceSettings,
    installed: Rulebook,
    file: str,
    text: str,
    search: OutputQuery,
    abandoned: threading.Event,
    compare: bool = False,
) -> dict[str, Any]:
    """What the file's rules would have announced. They may read installed rules, and replace namesakes.

    To `compare`, the file is taken as an upload would take it, and the installed rules are run too.
    """
    if compare or is_sigma(file):
        rulebook = installed.edited(as_uploaded(installed, {("rules", file): text}))
    else:
        rulebook = installed.overridden(file, text)
    rules = runnable(rulebook, settings)
    names = {rule.name for rule in rules.ordered if rule.file == file} & {*rules.public_names}
    if compare:
        names |= _affected(installed.rules, rules)
    run = _Run(store, settings, rules, names)
    counts: Counter[str] = Counter(dict.fromkeys(sorted(names), 0))
    gists: Counter[bytes] = Counter()
    recognitions: list[Result] = []
    intervals: list[Result] = []
    for result in run.results(search, abandoned):
        counts[result.name] += 1
        shown = intervals if isinstance(result, StateInterval) else recognitions
        if len(shown) < search.limit:
            shown.append(result)
        if compare:
            gists[_gist(result)] += 1
    suspended = run.engine.suspended
    going_on = {one.name for one in run.engine.set_aside if one.rule.key is not None}
    found = {
        "events": run.events,
        "counts": counts,
        "recognized": sum(counts[name] for name in names - {state.name for state in rules.states}),
        "recognitions": [record_of(one) for one in sorted(recognitions, key=lambda one: one.instant)],
        "states": [record_of(one) for one in intervals],
        "pending": sum(instance["chronicle"] in names for instance in pending(run.engine, use_up=True)),
        "suspended": suspended,
        "stopped": sorted(suspended.keys() - going_on),
        "warnings": [described(warning) for warning in rulebook.warnings(file)],
    }
    if compare:
        old = Counter(map(_gist, _Run(store, settings, installed.rules, names).results(search, abandoned)))
        found["added"], found["lost"] = _listed(gists - old, search.limit), _listed(old - gists, search.limit)
        found["conflicts"] = conflicts(installed, rulebook, file)
    return found


def _affected(before: Rules, after: Rules) -> set[str]:
    """The public rules, of any file, that the change adds, removes or alters."""
    differing = {rule.fingerprint for rule in before.ordered} ^ {rule.fingerprint for rule in after.ordered}
    names = {rule.name for rule in [*before.ordered, *after.ordered] if rule.fingerprint in differing}
    return names & {*before.public_names, *after.public_names}


def _gist(result: Result) -> bytes:
    record = result.record()
    fields = (*_GIST, "start", "end") if isinstance(result, StateInterval) else _GIST
    return json.encode({name: record[name] for name in fields if name in record})


def _listed(gists: Counter[bytes], limit: int) -> dict[str, Any]:
    return {"count": gists.total(), "results": [Raw(one) for one in islice(gists.elements(), limit)]}
