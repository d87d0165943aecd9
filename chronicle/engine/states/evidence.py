"""What the record of an alarm carries: its `meta`, and the events behind it."""

from typing import Any

from chronicle.compiler import model as m
from chronicle.engine.results.recognition import filled
from chronicle.engine.routing.derived import Change, DerivedEvent
from chronicle.events.event import Event, Record
from chronicle.events.values import canonical
from chronicle.language.syntax import Constant


def records_behind(events: list[Event]) -> list[Record]:
    """A state stands for the events that changed it, and a tick of the clock for none."""
    records: list[Record] = []
    for event in events:
        cause = event.cause if isinstance(event, Change) else event
        if isinstance(cause, DerivedEvent) and not cause.evidence:
            records += cause.causes
        else:
            records.append(cause.record())
    return records


def meta_of(state: m.State, head: list[Any]) -> Record | None:
    """That of the last definition which has one, and fits these arguments and this value."""
    for definition in reversed(state.definitions):
        pairs = list(zip(definition.head, head, strict=True))
        fits = all([term.value == canonical(one) for term, one in pairs if isinstance(term, Constant)])
        if definition.meta is not None and fits:
            values = {m.name_of(term): one for term, one in pairs}
            return {name: filled(entry, values.get) for name, entry in definition.meta.items()}
    return None
