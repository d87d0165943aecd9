"""The intervals of states: as results, and as events that other rules read."""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.engine.results.recognition import FormattedTime, Result
from chronicle.engine.routing.derived import NO_RECORDS, DerivedEvent
from chronicle.events.event import Record
from chronicle.events.time import format_time
from chronicle.events.values import canonical

_UNWRITTEN: Final[Record] = {}


@mypyc_attr(acyclic=True)
class StateInterval(Result):
    """A maximal interval of a state. It comes out when it starts, with no end, and again when it ends."""

    def __init__(
        self, name: str, args: list[Any], value: Any, began: int, ended: int | None, unit: int, dated: bool
    ) -> None:
        super().__init__(name, began if ended is None else ended)
        self.args = args
        self.value = value
        self.began = began
        self.ended = ended
        self.unit = unit
        self.dated = dated
        # Only a state that is written with `meta` shows these.
        self.meta: Record | None = None
        self.events = NO_RECORDS  # those that started it, and then those that ended it

    def ending(self, time: int | None, events: list[Record]) -> StateInterval:
        ended = StateInterval(self.name, self.args, self.value, self.began, time, self.unit, self.dated)
        ended.meta, ended.events = self.meta, self.events + events if events else self.events
        return ended

    def packed(self) -> list[Any]:
        """While it is open."""
        fields = [self.args, self.value, self.began, self.dated]
        return fields if self.meta is None else [*fields, self.meta, self.events]

    @property
    def state(self) -> str:
        return self.name

    @property
    def start(self) -> FormattedTime:
        return format_time(self.began, self.unit, self.dated)

    @property
    def end(self) -> FormattedTime | None:
        return None if self.ended is None else format_time(self.ended, self.unit, self.dated)

    def record(self) -> Record:
        record = {
            "state": self.name,
            "args": self.args,
            "value": self.value,
            "start": self.start,
            "end": self.end,
        }
        if self.meta is not None:
            record["interval"] = self.ending(None, NO_RECORDS).identity()
            record["events"], record["meta"] = self.events, self.meta
        if self.probability is not None:
            record["probability"] = self.probability
        return record

    def rank(self) -> tuple[Any, ...]:
        return (
            2,
            self.name,
            repr(canonical(self.args)),
            repr(canonical(self.value)),
            self.began,
            repr(self.ended),
        )

    def __repr__(self) -> str:
        return f"StateInterval({', '.join([f'{name}={value!r}' for name, value in self.record().items()])})"


def open_interval(name: str, unit: int, packed: list[Any]) -> StateInterval:
    interval = StateInterval(name, packed[0], packed[1], packed[2], None, unit, packed[3])
    if len(packed) > 4:
        interval.meta, interval.events = packed[4], packed[5]
    return interval


@mypyc_attr(acyclic=True)
class StateEvent(DerivedEvent):
    """An interval or a change of a state, as an event. Few are ever read, so it is written out only then."""

    def __init__(
        self, interval: StateInterval, names: list[str | None], value: object, start: int, kind: str
    ) -> None:
        super().__init__(interval.name, interval.instant, start, interval.dated, _UNWRITTEN, ())
        self.interval = interval
        self.names = names
        self.value = value
        self.kind = kind

    def written(self) -> Record:
        if not self.fields:
            interval = self.interval
            self.fields = {"type": self.type, "time": format_time(self.time, interval.unit, self.dated)}
            if self.start < self.time:
                self.fields["start"] = interval.start
            self.fields.update({name: interval.args[at] for at, name in enumerate(self.names) if name})
            self.fields["args"], self.fields["value"] = interval.args, self.value
        return self.fields

    def order(self) -> tuple[Any, ...]:
        self.rank = self.rank or (2, self.type, repr(canonical(self.interval.args)), self.time, self.kind)
        return self.rank
