"""Events and entries as plain data. Each event is stored once, and referred to by its index."""

from typing import Any

from chronicle.engine.matching.buffer import SIDES, Entry
from chronicle.engine.routing.derived import Change, DerivedEvent, Share
from chronicle.events.event import Document, Event


def frozen(value: Any) -> Any:
    """A canonical value again, after JSON has made lists of its tuples."""
    return tuple([frozen(item) for item in value]) if isinstance(value, (list, tuple)) else value


def thawed_values(values: Any) -> list[object]:
    return [frozen(value) for value in values]


class Packer:
    def __init__(self) -> None:
        self.events: list[list[Any]] = []
        self._indexes: dict[Event, int] = {}

    def event(self, event: Event) -> int:
        index = self._indexes.get(event)
        if index is None:
            index = self._indexes[event] = self.place(event)
        return index

    def place(self, event: Event) -> int:
        packed = self._pack(event)
        self.events.append(packed)
        return len(self.events) - 1

    def _pack(self, event: Event) -> list[Any]:
        if isinstance(event, Change):
            return ["change", self.event(event.cause), event.args, event.old, event.new]
        if isinstance(event, Share):
            return ["share", self.event(event.whole), event.key]
        if isinstance(event, DerivedEvent):
            evidence = [self.event(one) for one in event.evidence]
            return [
                "made",
                event.type,
                event.time,
                event.start,
                event.dated,
                event.written(),
                event.order(),
                evidence,
                *([event.causes] if event.causes else []),
            ]
        record = event.record()
        event.shed()
        return ["input", event.type, event.time, event.seq, event.dated, record]

    def entries(self, entries: list[Entry]) -> list[list[Any]]:
        return [
            [self.event(entry.event), entry.values, entry.role(), entry.time - entry.start]
            for entry in entries
        ]


class Unpacker:
    def __init__(self, packed: list[list[Any]]) -> None:
        self.events: list[Event] = []
        for fields in packed:
            self.events.append(self._unpack(fields))

    def _unpack(self, fields: list[Any]) -> Event:
        if fields[0] == "change":
            return Change(self.events[fields[1]], fields[2], fields[3], fields[4])
        if fields[0] == "share":
            return Share(self.events[fields[1]], frozen(fields[2]))
        if fields[0] == "input":
            return Document(fields[1], fields[2], fields[3], fields[4], fields[5])
        made = DerivedEvent(fields[1], fields[2], fields[3], fields[4], fields[5], frozen(fields[6]))
        made.evidence = [self.events[index] for index in fields[7]]
        made.causes = fields[8] if len(fields) > 8 else made.causes
        return made

    def entries(self, packed: list[list[Any]]) -> list[Entry]:
        entries = []
        for reference, values, role, length in packed:
            event = self.events[reference]
            entry = Entry(event.time, event, frozen(values), role % SIDES)
            entry.variant = role // SIDES
            entry.start -= length
            entries.append(entry)
        return entries


class Lender(Packer):
    """For another engine in the same process, which can use the events themselves."""

    def __init__(self) -> None:
        super().__init__()
        self.unpacker = Unpacker([])

    def place(self, event: Event) -> int:
        self.unpacker.events.append(event)
        return len(self.unpacker.events) - 1
