"""The intervals of states: as results, and as events that other rules read."""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.engine.results.recognition import FormattedTime, Result
from chronicle.engine.routing.derived import DerivedEvent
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
