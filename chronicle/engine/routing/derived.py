"""Events that rules make, as opposed to those that come in."""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.events.event import Event, Parse, Record

_NO_EVIDENCE: Final[list[Event]] = []
NO_RECORDS: Final[list[Record]] = []


@mypyc_attr(acyclic=True)
class DerivedEvent(Event):
    """A recognition, an emitted event, a tick of a schedule or an interval of a state, as other rules see it."""

    def __init__(
        self, type: str, time: int, start: int, dated: bool, fields: Record, rank: tuple[Any, ...]
    ) -> None:
        super().__init__(type, time, -1, dated)
        self.start = start
        self.fields = fields
        self.rank = rank
        self.evidence = _NO_EVIDENCE
        self.causes = NO_RECORDS  # for a change of a traced state: the events behind it

    def written(self) -> Record:
        return self.fields

    def get(self, name: str) -> object:
        return self.written().get(name)

    def record(self) -> Record:
        if not self.evidence:
            return self.written()
        return {"events": [event.record() for event in self.evidence], **self.written()}

    def order(self) -> tuple[Any, ...]:
        return self.rank


@mypyc_attr(acyclic=True)
class Change(Event):
    """A change of an attribute or a state. It is the event that made it, seen through other fields."""

    def __init__(self, cause: Event, args: list[object], old: object, new: object) -> None:
        super().__init__(cause.type, cause.time, cause.seq, cause.dated)
        self.cause = cause
        self.args = args
        self.old = old
        self.new = new
        self.listed = False  # its cause named several attributes in a list

    def get(self, name: str) -> object:
        return self.args if name == "args" else self.new if name == "new" else self.old

    def record(self) -> Record:
        return self.cause.record()

    def order(self) -> tuple[Any, ...]:
        return self.cause.order()


@mypyc_attr(acyclic=True)
class Share(Event):
    """An input event that has several keys, as one of them gets it. It matches only under that key."""

    def __init__(self, whole: Event, key: object) -> None:
        super().__init__(whole.type, whole.time, whole.seq, whole.dated)
        self.whole = whole
        self.key = key

    def get(self, name: str) -> object:
        return self.whole.get(name)

    def record(self) -> Record:
        return self.whole.record()

    def keep_as(self, text: bytes, parse: Parse) -> None:
        self.whole.keep_as(text, parse)

    def shed(self) -> None:
        self.whole.shed()


def input_seqs(events: list[Event]) -> list[int]:
    """The numbers of the input events behind `events`, through the hierarchy."""
    seqs: list[int] = []
    for event in events:
        seqs += (
            input_seqs(event.evidence) if isinstance(event, DerivedEvent) else [event.seq] * (event.seq >= 0)
        )
    return seqs
