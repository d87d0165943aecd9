"""The event, and the batch in which events travel."""

from collections.abc import Callable
from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.events.fields import START_FIELDS
from chronicle.events.time import FOREVER
from chronicle.events.values import canonical

Record = dict[str, Any]
Parse = Callable[[bytes], Record]

# Joins the types of an event whose type field holds a list.
TYPE_SEPARATOR: Final = "\x1f"


def types_of(type: str) -> list[str]:
    """The types that an event has: one, unless its type field held a list."""
    return type.split(TYPE_SEPARATOR)


def is_wanted(type: str, wanted: frozenset[str]) -> bool:
    """Whether any of an event's types is `wanted`."""
    return type in wanted or (TYPE_SEPARATOR in type and not wanted.isdisjoint(types_of(type)))


@mypyc_attr(acyclic=True)
class Event:
    """Something that happened at `time`, in nanoseconds.

    Its fields stay where the parser put them: in a dict or a text (`Document`), or in the columns of a table (`Row`).
    """

    def __init__(self, type: str, time: int, seq: int, dated: bool) -> None:
        self.type = type
        self.time = time
        # Its place in the order of arrival, or -1 if a rule made it.
        self.seq = seq
        # Whether its time was written as a date rather than as a number.
        self.dated = dated

    def get(self, name: str) -> object:
        """The top-level field `name` as it came in, or None."""
        return self.record().get(name)

    def record(self) -> Record:
        """The whole event as it came in."""
        raise NotImplementedError

    def written_start(self) -> object:
        """When it began, as written in its record; None for an instant."""
        for name in START_FIELDS:
            if canonical(start := self.get(name)) is not None:
                return start
        return None

    def order(self) -> tuple[Any, ...]:
        """Identifies the event across replays, and breaks ties between events of one instant."""
        return (0, self.seq)

    def keep_as(self, text: bytes, parse: Parse) -> None:
        """Offer it a text from which its fields can be parsed again, and have it shed them."""

    def shed(self) -> None:
        """Free its fields, if it has such a text."""


@mypyc_attr(acyclic=True)
class Document(Event):
    """An event whose fields are in a dict. While nothing reads them, it may keep only its text, which is smaller."""

    def __init__(self, type: str, time: int, seq: int, dated: bool, fields: Record | None) -> None:
        """Without `fields`, it must be given a text."""
        super().__init__(type, time, seq, dated)
        self.fields = fields
        self._text = b""
        self._parse: Parse | None = None

    def record(self) -> Record:
        fields = self.fields
        if fields is None:
            assert self._parse is not None
            fields = self.fields = self._parse(self._text)
        return fields

    def keep_as(self, text: bytes, parse: Parse) -> None:
        self.fields, self._text, self._parse = None, text, parse

    def shed(self) -> None:
        if self._parse is not None:
            self.fields = None


class Sheet:
    """Columns that become Python values only when something reads them."""

    def __init__(
        self,
        names: list[str],
        size: int,
        load: Callable[[str], list[Any] | None],
        load_row: Callable[[int], Record],
    ) -> None:
        self.names = names
        self._load = load
        self._load_row = load_row
        # This many rows are loaded one by one. After that, loading whole columns is cheaper.
        self._single_rows = size // 30
        self._columns: dict[str, list[Any] | None] = {}

    def column(self, name: str) -> list[Any] | None:
        column = self._columns.get(name)
        if column is None and name not in self._columns:
            column = self._columns[name] = self._load(name)
        return column

    def record(self, index: int) -> Record:
        if self._single_rows:
            self._single_rows -= 1
            return self._load_row(index)
        record: Record = {}
        for name in self.names:
            if (column := self.column(name)) is not None and column[index] is not None:
                record[name] = column[index]
        return record


@mypyc_attr(acyclic=True)
class Row(Event):
    """An event whose fields are one row of a sheet."""

    def __init__(self, type: str, time: int, seq: int, dated: bool, sheet: Sheet, index: int) -> None:
        super().__init__(type, time, seq, dated)
        self.sheet = sheet
        self.index = index

    def get(self, name: str) -> object:
        column = self.sheet.column(name)
        return None if column is None else column[self.index]

    def record(self) -> Record:
        return self.sheet.record(self.index)


class Batch:
    """Events that arrive together, in any order.

    `events` may leave out those that no rule can use; the other figures cover them too.
    """

    def __init__(self, events: list[Event] | None = None) -> None:
        self.events: list[Event] = events or []
        self.count = len(self.events)
        # The events' times, in order of arrival.
        self.times = [event.time for event in self.events]
        self.types = {event.type for event in self.events}
        self.earliest = min(self.times, default=FOREVER)
        self.latest = max(self.times, default=-FOREVER)
        self.dated = bool(self.events) and self.events[0].dated
        # Whether some event had no time, and was given one.
        self.stamped = False
        # The index of each bad record, and why.
        self.rejected: list[tuple[int, str]] = []
        # Warnings about times that may have been meant otherwise.
        self.notes: list[str] = []
        # The first bad record whose day and month cannot be told apart. It puts the whole source in doubt.
        self.ambiguous: tuple[int, str] | None = None

    def drop_before(self, time: int) -> list[Event]:
        """Take out the events before `time`, and give them. Only a stream's very first time need be exact."""
        if self.earliest >= time:
            return []
        dropped = [event for event in self.events if event.time < time]
        self.events = [event for event in self.events if event.time >= time]
        self.earliest = time
        return dropped
