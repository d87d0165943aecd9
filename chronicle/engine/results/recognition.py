"""What comes out of the engine: results, of which recognitions are one kind."""

import json
from collections.abc import Callable
from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.compiler.passes.resolve import PLACEHOLDER
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.results.form import ResultTemplate
from chronicle.engine.results.identity import RECOGNITION, identity_of
from chronicle.engine.routing.derived import DerivedEvent, input_seqs
from chronicle.events.event import Event, Record
from chronicle.events.time import format_time
from chronicle.events.values import canonical

FormattedTime = int | float | str
Counted = list[tuple[int, list[Entry]]]
NOTHING_COUNTED: Final[Counted] = []


@mypyc_attr(acyclic=True)
class Result:
    """`instant` is in nanoseconds. A result can also be read like its record: `result["args"]`."""

    def __init__(self, name: str, instant: int) -> None:
        self.name = name
        self.instant = instant
        self.probability: float | None = None  # only where events are uncertain

    def record(self) -> Record:
        raise NotImplementedError

    def to_dict(self) -> Record:
        return self.record()

    def rank(self) -> tuple[Any, ...]:
        """Tells it from every other result, across restarts and replays."""
        raise NotImplementedError

    def identity(self) -> str:
        return identity_of(self.rank())

    @property
    def event_seqs(self) -> list[int]:
        return []

    def __getitem__(self, field: str) -> Any:
        return self.record()[field]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self.record() == other.record()

    def __hash__(self) -> int:
        return hash((self.name, self.instant))


@mypyc_attr(acyclic=True)
class Recognition(Result):
    def __init__(
        self,
        form: ResultTemplate,
        entries: list[Entry],
        values: list[object],
        instant: int,
        began: int,
        ended: int,
    ) -> None:
        super().__init__(form.name, instant)
        self.form = form
        self.entries = entries
        self.values = values
        self.began = began
        self.ended = ended
        self.tallies = NOTHING_COUNTED
        self.emit_times: list[int] | None = None
        self.merged = 0  # how many recognitions `merge` has joined in this one

    def _formatted(self, time: int) -> FormattedTime:
        return format_time(time, self.form.unit, self.entries[0].event.dated)

    def shown(self, name: str) -> object:
        return self.form.variables[name].show(self.entries, self.values)

    def key(self) -> tuple[object, ...]:
        """The arguments, canonical."""
        return self.form.head.of(self.values)

    @property
    def chronicle(self) -> str:
        return self.name

    @property
    def args(self) -> list[Any]:
        return [printer.show(self.entries, self.values) for printer in self.form.args]

    @property
    def bindings(self) -> Record:
        return {name: self.shown(name) for name in self.form.slots if name[0] != "#"}

    @property
    def time(self) -> FormattedTime:
        return self._formatted(self.instant)

    @property
    def start(self) -> FormattedTime:
        return self._formatted(self.began)

    @property
    def end(self) -> FormattedTime:
        return self._formatted(self.ended)

    @property
    def events(self) -> list[Record]:
        return [entry.event.record() for entry in self.entries]

    @property
    def event_seqs(self) -> list[int]:
        return input_seqs([entry.event for entry in self.entries])

    @property
    def counted(self) -> list[Record]:
        return [
            {"statement": place.text, "count": count, "events": [entry.event.record() for entry in entries]}
            for place, (count, entries) in zip(self.form.counted, self.tallies, strict=False)
        ]

    @property
    def meta(self) -> Record:
        return {name: filled(one, self.shown) for name, one in self.form.meta.items()}

    def record(self) -> Record:
        time = self.time
        record: Record = {"chronicle": self.name, "args": self.args, "bindings": self.bindings, "time": time}
        record["start"] = time if self.began == self.instant else self.start
        record["end"] = time if self.ended == self.instant else self.end
        record["events"] = self.events
        if self.tallies:
            record["counted"] = self.counted
        if self.form.meta:
            record["meta"] = self.meta
        if self.merged:
            record["merged"] = self.merged
        if self.probability is not None:
            record["probability"] = self.probability
        return record

    def rank(self) -> tuple[Any, ...]:
        orders = tuple([entry.event.order() for entry in self.entries])
        return (RECOGNITION, self.name, self.form.serial, orders, self.instant, repr(self.key()), self.merged)

    def as_event(self) -> DerivedEvent:
        fields: Record = {"type": self.name, "time": self.time, "start": self.start}
        if self.merged:
            fields["merged"] = self.merged
        for name in self.form.fields:
            fields[name] = self.shown(name)
        fields["args"] = self.args
        return self._made(self.name, self.instant, self.began, fields, self.rank())

    def emitted(self, index: int, time: int) -> DerivedEvent:
        emit = self.form.chronicle.emits[index]
        fields: Record = {"type": emit.type, "time": self._formatted(time)}
        for (field, _), printer in zip(emit.slots, self.form.emits[index], strict=True):
            value = printer.show(self.entries, self.values)
            if field.name:
                fields[field.name] = value
            else:
                fields.setdefault("args", []).append(value)
        return self._made(emit.type, time, time, fields, (*self.rank(), *self.form.emit_ranks[index]))

    def _made(self, type: str, time: int, start: int, fields: Record, rank: tuple[Any, ...]) -> DerivedEvent:
        made = DerivedEvent(type, time, start, self.entries[0].event.dated, fields, rank)
        made.evidence = [entry.event for entry in self.entries]
        return made

    def __repr__(self) -> str:
        return f"Recognition(chronicle={self.name!r}, args={self.args!r}, time={self.time!r})"


def filled(entry: object, shown: Callable[[str], object]) -> object:
    """An entry of `meta`, with the value of each `{?variable}`."""
    if isinstance(entry, list):
        return [filled(one, shown) for one in entry]
    if isinstance(entry, str) and "{?" in entry:
        return PLACEHOLDER.sub(lambda found: _as_text(shown(found[1])), entry)
    return entry


def _as_text(value: object) -> str:
    if isinstance(value, (dict, list)):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(canonical(value) if isinstance(value, bool) else value)


def precedence(entries: list[Entry]) -> tuple[Any, ...]:
    """The order of choices at one time: by their events' times as written, then by arrival."""
    events: list[Event] = [entry.event for entry in entries]
    return (
        [event.time for event in events],
        [event.order() for event in events],
        [entry.side for entry in entries] + [entry.variant for entry in entries],
    )
