"""Gets each event to the patterns that can match it: by type, and then by a constant."""

import sys
from functools import lru_cache

from chronicle.compiler.model import Field
from chronicle.engine.routing.lists import distinct_values, elements
from chronicle.engine.scheduling.stopwatch import Sampler, Stopwatch
from chronicle.events.event import TYPE_SEPARATOR, Document, Event, types_of
from chronicle.events.values import canonical
from chronicle.language.syntax import ALL_FIELDS


def arguments(event: Event) -> list[object] | None:
    args = event.get("args")
    if args is None or isinstance(args, list):
        return args
    return list(args) if isinstance(args, tuple) else [args]


def _leaves(value: object, found: list[object]) -> list[object]:
    if isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            _leaves(inner, found)
    elif value is not None:
        found.append(value)
    return found


class Path:
    """A dotted name inside an object. Any dot may be a step into another object, or part of a key."""

    def __init__(self, name: str, known: dict[str, Path] | None = None) -> None:
        known = {} if known is None else known
        self.name = name
        self.inner: list[tuple[str, Path]] = []
        for at in [at for at, letter in enumerate(name) if letter == "."]:
            rest = name[at + 1 :]
            known[rest] = known.get(rest) or Path(rest, known)
            self.inner.append((name[:at], known[rest]))

    def read(self, value: object) -> object:
        if isinstance(value, list):
            return [one for item in value for one in elements(self.read(item))] or None
        if not isinstance(value, dict):
            return None
        found = value.get(self.name)
        for outer, path in self.inner:
            if found is None:
                found = path.read(value.get(outer))
        return found


class FieldReader:
    """Reads one field of an event, as it came in."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self.name = sys.intern(field.name or "")  # dicts find the same object without comparing it
        self.position = -1 if field.position is None else field.position
        self.arity = field.arity
        self.inner = Path(self.name).inner

    def read(self, event: Event) -> object:
        value = event.get(self.name) if self.name else None
        if value is not None:
            return value
        if self.position >= 0:
            args = arguments(event)
            return args[self.position] if args is not None and len(args) == self.arity else None
        for outer, path in self.inner:
            if (value := path.read(event.get(outer))) is not None:
                return value
        if self.name == ALL_FIELDS:
            return _leaves(event.record(), [])
        if self.name != "type":
            return None
        return types_of(event.type) if TYPE_SEPARATOR in event.type else event.type


@lru_cache(maxsize=1024)
def reader_of(field: Field) -> FieldReader:
    """Rules share their readers, so that a thousand rules do not each bring theirs into the processor's cache."""
    return FieldReader(field)


class Listener:
    def hear(self, event: Event) -> None:
        raise NotImplementedError


class _Switch:
    """The listeners that each want one value of the same field."""

    def __init__(self, field: Field) -> None:
        self.reader = reader_of(field)
        self.cases: dict[object, list[Listener]] = {}


class Route:
    """All the listeners to one kind of event."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.switches: list[_Switch] = []
        self.lacking: dict[Field, int] = {}  # events that a switch could not place

    def join(
        self, listener: Listener, field: Field | None = None, values: list[object] | None = None
    ) -> None:
        """With `field`, the listener hears only the events that have one of `values` there."""
        if field is None:
            self.listeners.append(listener)
            return
        if field not in self.lacking:
            self.lacking[field] = 0
            self.switches.append(_Switch(field))
        switch = next(switch for switch in self.switches if switch.reader.field == field)
        for value in values or []:
            switch.cases.setdefault(value, []).append(listener)

    def send(self, event: Event) -> None:
        for listener in self.listeners:
            listener.hear(event)
        for switch in self.switches:
            written = switch.reader.read(event)
            value = canonical(written)
            if isinstance(written, list):
                wanting = [one for item in distinct_values(written) for one in switch.cases.get(item, [])]
                for listener in {one: None for one in wanting}:
                    listener.hear(event)
            elif value is None:
                self.lacking[switch.reader.field] += 1
            elif (listeners := switch.cases.get(value)) is not None:
                for listener in listeners:
                    listener.hear(event)


class EventRouter:
    def __init__(self) -> None:
        self.inputs: dict[str, Route] = {}
        self.any_input: Route | None = None
        self.made: dict[str, Route] = {}  # recognitions, emitted events, and the intervals of states
        self.changes: dict[str, Route] = {}  # of states
        self.sampler = Sampler()

    def for_input(self, type: str | None) -> Route:
        if type is not None:
            return self.inputs.setdefault(sys.intern(type), Route())
        self.any_input = self.any_input or Route()
        return self.any_input

    def deliver(self, events: list[Event], stopwatch: Stopwatch | None) -> None:
        for event in events:
            is_unread = isinstance(event, Document) and event.fields is None
            if stopwatch is not None and stopwatch.takes_sample():
                event.get("type")  # parsing is no one rule's cost
                self.sampler.stopwatch = stopwatch
            self._send(event)
            self.sampler.stopwatch = None
            # Freed now, the fields are still in the processor's cache, and the next event's take their place.
            if is_unread:
                event.shed()

    def _send(self, event: Event) -> None:
        route = self.inputs.get(event.type)
        if route is not None:
            route.send(event)
        elif TYPE_SEPARATOR in event.type:
            for type in types_of(event.type):
                if (route := self.inputs.get(type)) is not None:
                    route.send(event)
        if self.any_input is not None:
            self.any_input.send(event)
