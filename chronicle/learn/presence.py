"""Until when the events tell of each key. A state that is still open is scored only so far."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from chronicle.batch.hints import input_slots
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine.routing import Reader
from chronicle.events.event import Event
from chronicle.events.values import canonical
from chronicle.learn.labels import FieldReader, Key
from chronicle.learn.scoring import key_places


def last_seen(events: Iterable[Event], key: Sequence[str], state: m.State, rules: Rules) -> dict[Key, int]:
    """The time of each key's last event: one that has the key's fields, or from which the rules read the key."""
    named, by_type = [FieldReader(name) for name in key], _readers(key, state, rules)
    seen: dict[Key, int] = {}
    for event in events:
        seen[tuple([reader.read(event) for reader in named])] = event.time
        for readers in by_type.get(event.type, ()):
            seen[tuple([canonical(reader.read(event)) for reader in readers])] = event.time
    return seen


def _readers(key: Sequence[str], state: m.State, rules: Rules) -> dict[str | None, list[list[Reader]]]:
    """For each type, where the state and the rules below it read the variables of the key."""
    variables = [state.fields[place] for place in key_places(state, key) or ()]
    patterns = [pattern for rule in rules.only([state]).ordered for pattern in rule.patterns()]
    readers = defaultdict(list)
    for side in (side for pattern in patterns for side in pattern.sides):
        fields = {name: field for field, term in input_slots(side) if (name := m.name_of(term))}
        if variables and all(name in fields for name in variables):
            readers[side.type].append([Reader(fields[name]) for name in variables if name])
    return readers
