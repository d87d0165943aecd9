"""Finds the fields that events have, and reads them by name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Final

from chronicle.compiler import model as m
from chronicle.engine.routing.router import FieldReader, arguments
from chronicle.events.decoder import Decoder
from chronicle.events.event import Event
from chronicle.events.fields import START_FIELDS
from chronicle.events.values import canonical

# This many events of each type are read to find its fields.
_SAMPLE: Final = 200
_DEEPEST: Final = 4


class NameReader:
    """Reads a field as a pattern would. `args.0` is the first position of `args`."""

    def __init__(self, name: str) -> None:
        self.position = position_of(name)
        self.reader = FieldReader(m.Field(name))

    def read(self, event: Event) -> object:
        if self.position is None:
            return canonical(self.reader.read(event))
        args = arguments(event) or []
        return canonical(args[self.position]) if self.position < len(args) else None


def position_of(field: str) -> int | None:
    index = field.removeprefix("args.")
    return int(index) if index != field and index.isdecimal() else None


def field_names(events: Sequence[Event], decoder: Decoder) -> list[str]:
    """The commonest first, without those that say when and of which type an event is."""
    by_type: dict[str, list[Event]] = {}
    for event in events:
        by_type.setdefault(event.type, []).append(event)
    names: Counter[str] = Counter()
    for record in [event.record() for own in by_type.values() for event in own[:: len(own) // _SAMPLE + 1]]:
        layout = decoder.layout(record)
        paths = [*layout.time, *layout.types[:1], layout.date, layout.end, layout.id]
        taken = {*START_FIELDS, *[".".join(path) for path in paths if path]}
        names.update([name for name in _paths(record, "", _DEEPEST) if name not in taken])
    return [name for name, _ in names.most_common()]


def _paths(record: dict[Any, Any], prefix: str, depth: int) -> list[str]:
    paths: list[str] = []
    for name, value in record.items():
        if name == "args" and not prefix:
            paths += [f"args.{at}" for at in range(len(value) if isinstance(value, (list, tuple)) else 1)]
        elif isinstance(value, dict):
            paths += _paths(value, f"{prefix}{name}.", depth - 1) if depth else []
        elif not isinstance(value, (list, tuple)):
            paths.append(f"{prefix}{name}")
    return paths
