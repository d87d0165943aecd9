"""Sorts events by the key of a chronicle, and names each with a symbol."""

from chronicle.compiler import model as m
from chronicle.engine.inspect.tracking.instances import InstanceFinder
from chronicle.engine.inspect.tracking.situation import Key
from chronicle.engine.routing.router import FieldReader
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.event import Event
from chronicle.events.values import canonical
from chronicle.language.syntax import Constant, Variable

# An event's time, key, type and symbol; and itself, if it is input.
KeyEvent = tuple[int, Key, str, str, Event | None]


class KeyEventReader:
    """A key's events are all those with its fields, also of types that the chronicle does not name.

    A symbol is the type, and which of the chronicle's more selective patterns the event matches.
    """

    def __init__(
        self, finders: list[InstanceFinder], positions: list[int], more: dict[str | None, list[m.Field]]
    ) -> None:
        """`more` has the key's fields for types that the finders do not read themselves."""
        self.readers: dict[str | None, list[FieldReader]] = {}
        self.selective: list[Subscription] = []
        self.made: list[tuple[Subscription, list[int]]] = []
        for finder in finders:
            names = m.names([finder.chronicle.head[at] for at in positions])
            for subscription in finder.parts.subscriptions:
                self._add(subscription, names, bool(finder.chronicle.reads))
        for type, fields in more.items():
            self.readers.setdefault(type, [FieldReader(field) for field in fields])
        self.usual = self.readers.get(None) or next(iter(self.readers.values()), None if positions else [])

    def field_names(self) -> set[str]:
        """Of the fields that hold the key."""
        return {one.name or f"args.{one.position}" for readers in self.readers.values() for one in readers}

    def _add(self, subscription: Subscription, names: list[str], hierarchical: bool) -> None:
        pattern = subscription.pattern
        if pattern.filters or any(
            isinstance(term, Constant) for one in pattern.sides for _, term in one.slots
        ):
            self.selective.append(subscription)
        if not set(names) <= set(pattern.variables):
            return
        if hierarchical or any(side.source for side in pattern.sides):
            self.made.append((subscription, [pattern.variables.index(name) for name in names]))
        for side in pattern.sides:
            fields = {term.name: field for field, term in side.slots if isinstance(term, Variable)}
            if side.source is None and side.input and set(names) <= set(fields):
                self.readers.setdefault(side.type, [FieldReader(fields[name]) for name in names])

    def of(self, events: list[Event]) -> tuple[list[KeyEvent], list[KeyEvent]]:
        """The input events, and those that rules made. Call it before the finders drain their subscriptions."""
        marks: dict[Event, str] = {}
        for number, subscription in enumerate(self.selective):
            for entry in subscription.fresh:
                marks[entry.event] = f"{marks.get(entry.event, entry.event.type)}#{number}"
        key_events: list[KeyEvent] = []
        by_type, usual = self.readers, self.usual
        for event in events:
            type = event.type
            if (readers := by_type.get(type, usual)) is None:
                continue
            if len(readers) == 1:
                key: Key = (canonical(readers[0].read(event)),)
            else:
                key = tuple([canonical(reader.read(event)) for reader in readers])
            if None not in key:
                key_events.append((event.time, key, type, marks.get(event, type), event))
        return key_events, self._made(set(events), marks) if self.made else []

    def _made(self, inputs: set[Event], marks: dict[Event, str]) -> list[KeyEvent]:
        """Recognitions and changes count from when they are known."""
        key_events: dict[object, KeyEvent] = {}
        for subscription, positions in self.made:
            for entry in subscription.fresh:
                event, key = entry.event, tuple([entry.values[at] for at in positions])
                if event not in inputs:
                    key_event = (
                        entry.time + subscription.pattern.lag,
                        key,
                        event.type,
                        marks.get(event, event.type),
                        None,
                    )
                    key_events[event.order(), key] = key_event
        return list(key_events.values())
