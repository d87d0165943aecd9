"""Answers questions about all the keys of a keyspace, in memory or not. It changes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import batched, chain, islice
from typing import Any, Final

from chronicle.engine import Engine
from chronicle.events.event import Record
from chronicle.events.time import LIMIT
from chronicle.events.values import canonical

from ..store.cold import Holding
from .findings import record_of
from .handover import holding_of, interval_of
from .journal import keys_in
from .keys import key_of, text_of, texts_of
from .space import KEYS_AT_ONCE, Space

# Ingest waits for an answer, so only this many instances of a keyspace's cold keys are compared by deadline.
_MOST_RANKED: Final = 10_000


def _live_names(space: Space, names: list[str]) -> list[str]:
    """No `names` means all."""
    live = dict.fromkeys(
        name for fingerprint, name in space.plan.public.items() if fingerprint in space.plan.live
    )
    return [name for name in live if name in names or not names] if space.is_keyed or space.owns(None) else []


def holding(space: Space, names: list[str], until: int, limit: int) -> list[tuple[Holding, Record]]:
    """The first states to have begun, by a time, each with its record."""
    host, wanted = space.host, _live_names(space, names)
    if not (wanted and space.rules.states):
        return []
    live = space.load([], host.now, may_write=False)
    hot = [one for one in live.states(space.plan.live) if one.name in wanted and one.began <= until]
    found = [(one, text_of(live.key_of(one))) for one in hot]
    if space.is_keyed:
        # The rows of other workers' keys, and of keys that are in memory, take up some of the limit.
        asked = limit * host.partitions + len(hot)
        while True:
            rows = host.store.holding(space.plan.id, wanted, until, asked)
            cold = [one for one in rows if (key := key_of(one.key)) not in space.hot and space.owns(key)]
            if len(cold) >= limit or len(rows) < asked:
                break
            asked *= 4
        found += [(interval_of(one, space.rules.unit), one.key) for one in cold[:limit]]
    found.sort(key=lambda pair: pair[0].began)
    return [(holding_of(state, key), record_of(state)) for state, key in found[:limit]]


def count_holding(space: Space) -> tuple[Counter[str], list[str]]:
    """How many intervals of each state hold in memory, and the keys that are there."""
    if not _live_names(space, []):
        return Counter(), []
    live = space.load([], space.host.now, may_write=False)
    return Counter(one.name for one in live.states(space.plan.live)), texts_of(space.hot)


def instances(
    space: Space, names: list[str], where: list[tuple[str, object]], limit: int, urgent: bool
) -> list[Record]:
    """`where` has the canonical values that some variables must have. The `urgent` have the nearest deadlines."""
    if not (wanted := _live_names(space, names)):
        return []

    def matching(engines: Iterable[Engine]) -> Iterator[Record]:
        for engine, name in ((engine, name) for engine in engines for name in wanted):
            for instance in engine.instances(None if where or urgent else limit, name):
                if all(canonical(instance["bindings"].get(name)) == value for name, value in where):
                    yield instance

    hot = matching([space.load([], space.host.now, may_write=False).engine])
    cold = matching(_cold_engines(space, wanted, dict(where), urgent) if space.is_keyed else ())
    if urgent:
        return nsmallest(limit, chain(hot, islice(cold, _MOST_RANKED)), urgency)
    return list(islice(chain(hot, cold), limit))


def urgency(instance: Record) -> tuple[bool, Any]:
    """Orders instances by deadline. Without its Z, a date sorts as text however many decimals it has."""
    deadline = instance["deadline"]
    return deadline is None, deadline.removesuffix("Z") if isinstance(deadline, str) else deadline or 0


def _cold_engines(space: Space, names: list[str], where: dict[str, object], urgent: bool) -> Iterator[Engine]:
    """The cold keys that may have instances, a page at a time. If `urgent`, those that are due next come first."""
    host = space.host
    variables = {body.key for rule in space.rules.ordered if rule.name in names for body in rule.bodies()}
    named = [text_of(where[str(name)]) for name in variables] if variables <= where.keys() else None
    seen: set[str] = set()
    for page in [named] if named else chain(space.due_next() if urgent else (), _recent_keys(space)):
        keys = [
            text
            for text in dict.fromkeys(page)
            if text not in seen and (key := key_of(text)) not in space.hot and space.owns(key)
        ]
        seen.update(keys)
        for some in batched(keys, KEYS_AT_ONCE, strict=False):
            with space.replayed_to(host.now, list(some)) as done:
                yield done.runner.engine


def _recent_keys(space: Space) -> Iterator[list[str]]:
    """Those that have had an event within the rules' windows, newest first. Some come more than once."""
    host, fields = space.host, space.plan.field_numbers
    yield texts_of(
        key for one in (host.tail, host.filing) for field in fields for key in one.events.get(field, ())
    )
    before = LIMIT - 1
    while pages := host.store.pages_since(fields, host.now.watermarks.least - space.plan.history, before):
        yield [key for _, page in pages for key in keys_in(page)]
        before = pages[-1][0]
