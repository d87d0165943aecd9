"""Selects the events that can bear on one key, so that explaining it does not run the rules for all the others."""

from collections.abc import Callable, Iterator
from itertools import islice

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.planning import keys
from chronicle.compiler.planning.keyspaces import groups
from chronicle.engine import KeyReader
from chronicle.engine.inspect import Values
from chronicle.events.event import Batch, Event, is_wanted
from chronicle.runtime.pushing import Push

# Gives each batch of some types, with its watermark.
Steps = Callable[[frozenset[str] | None], Iterator[Push]]

# How many events and times a selection keeps for its next reader.
_MOST_KEPT = 500_000


class Tangled(Exception):
    """One of the key's events is also that of other keys, which may change the answer through it."""


class Selection:
    """The events that have one of `values` where `routes` find a key, and all those of a type that has none."""

    def __init__(self, steps: Steps, routes: keys.Routes, values: set[object], thinned: bool) -> None:
        self._steps = steps
        self._routes = routes
        self._values = values
        # Under a policy, no miss is sought from an event that any key's recognition took.
        self._thinned = thinned
        self._fields = {type: frozenset(filter(None, fields)) for type, fields in routes.items()}
        self._shared = frozenset(type for type, fields in routes.items() if type and None in fields)
        # The first steps, since each part of an alarm goes through them again.
        self._kept: list[Push] = []
        self._size = 0
        self._has_all = False

    @staticmethod
    def of(steps: Steps, rules: Rules, asked: list[m.Rule], where: Values) -> Selection | None:
        """None unless `where` gives the key of each rule that is `asked` about. `rules` has all that those read."""
        chosen = {rule: key for group in groups(rules.ordered) for rule, key in keys.choose(group).items()}
        names = [_variable(rule, chosen[rule]) for rule in asked]
        routes = keys.routes(chosen)
        if None in routes.get(None, ()) or not all(name in where for name in names):
            return None
        thinned = any(body.thinned for rule in asked for body in rule.bodies())
        if thinned and len(where) > 1 and any(None in fields for fields in routes.values()):
            return None
        return Selection(steps, routes, {where[name] for name in names if name}, thinned)

    def covers(self, other: Selection) -> bool:
        return (
            self._values == other._values
            and self._thinned >= other._thinned
            and all(
                type in self._shared or fields <= self._routes.get(type, frozenset())
                for type, fields in other._routes.items()
            )
        )

    def steps(self) -> Iterator[Push]:
        """Each batch still has the count and the times of all its events, which `warmup` and schedules need."""
        yield from self._kept
        if self._has_all:
            return
        types = None if None in self._routes else frozenset(filter(None, self._routes))
        for whole, watermark in islice(self._steps(types), len(self._kept), None):
            batch = _with_events(whole, self._selected(whole.events))
            self._size += len(batch.events) + len(batch.times)
            if self._size <= _MOST_KEPT:
                self._kept.append((batch, watermark))
            yield batch, watermark
        self._has_all = self._size <= _MOST_KEPT

    def _selected(self, events: list[Event]) -> list[Event]:
        by_key = KeyReader(self._fields).by_key(events)
        seqs = {event.seq for value in self._values for event in by_key.get(value, ())}
        own = [event for event in events if event.seq in seqs]
        others = (reader := KeyReader(self._fields)).by_key(own).keys() - self._values
        if reader.met_list or (self._thinned and others):
            raise Tangled
        if not self._shared:
            return own
        return [event for event in events if event.seq in seqs or is_wanted(event.type, self._shared)]


def _with_events(whole: Batch, events: list[Event]) -> Batch:
    batch = Batch(events)
    batch.count, batch.times, batch.dated = whole.count, whole.times, whole.dated
    batch.earliest, batch.latest = whole.earliest, whole.latest
    return batch


def _variable(rule: m.Rule, key: keys.Key) -> str | None:
    return m.argument_names(rule)[key] if isinstance(key, int) else key
