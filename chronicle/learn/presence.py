"""Finds when each key was last seen. A state that is still open is scored only up to that time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from chronicle.batch.hints import input_slots
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import FieldReader
from chronicle.events.event import Event, types_of
from chronicle.events.values import canonical
from chronicle.learn.labels import Key, key_reader
from chronicle.learn.scoring import key_places

Places = tuple[int, ...]  # some of a key's fields


class Presence:
    """An event is of a key if it has the key's fields, or if the state's rules read the key from it."""

    def __init__(self, events: Iterable[Event], key: Sequence[str], state: m.State, rules: Rules) -> None:
        self._whole = tuple(range(len(key)))
        self._times: defaultdict[Places, dict[Key, int]] = defaultdict(dict)
        key_of, by_type = key_reader(key), _readers(key, state, rules)
        for event in events:
            self._times[self._whole][key_of(event)] = event.time
            for places, readers in (one for type in types_of(event.type) for one in by_type.get(type, ())):
                self._times[places][tuple([canonical(one.read(event)) for one in readers])] = event.time

    def last_seen(self, key: Key) -> int | None:
        """The time of the key's last event. If no event has the whole key, as with a pair of people, a part counts."""
        if key in self._times[self._whole]:
            return self._times[self._whole][key]
        times = [seen.get(tuple([key[at] for at in places])) for places, seen in self._times.items()]
        return max((time for time in times if time is not None), default=None)


def _readers(
    key: Sequence[str], state: m.State, rules: Rules
) -> dict[str | None, list[tuple[Places, list[FieldReader]]]]:
    """For each type, where the state and the rules below it read the variables of the key."""
    variables = [state.fields[place] for place in key_places(state, key) or ()]
    patterns = [pattern for rule in rules.only([state]).ordered for pattern in rule.patterns()]
    readers = defaultdict(list)
    for side in (side for pattern in patterns for side in pattern.sides):
        fields = {name: field for field, term in input_slots(side) if (name := m.name_of(term))}
        if read := {at: FieldReader(fields[name]) for at, name in enumerate(variables) if name in fields}:
            readers[side.type].append((tuple(read), list(read.values())))
    return readers
