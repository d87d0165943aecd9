"""What every reader yields: a part of a file, parsed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.fields import FieldLayout
from chronicle.events.rows import field_of

# A bad row's place, and what is wrong with it.
BadRow = tuple[int, str]


class BadFile(EventError):
    """A file cannot be read past `line`."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Dialect:
    """What the user says about how files are written, and what helps to find a header."""

    encoding: str | None = None
    # The decimal mark: "comma" or "point".
    decimal: str | None = None
    layout: Callable[[Sequence[str]], FieldLayout] | None = None
    # Readers add here what the user should know.
    notes: list[str] = field(default_factory=list)
    # Reads only the needed fields of JSON Lines. It gives None for lines that need the full parser.
    skim: Callable[[bytes, Sequence[int]], Documents | None] | None = None


class RecordBlock:
    def __init__(self, places: Sequence[int], bad: list[BadRow] | None = None) -> None:
        # Each record's line, or its number where there are no lines.
        self.places = places
        # The lines that gave no record.
        self.bad = bad or []

    def records(self) -> list[Any]:
        raise NotImplementedError

    def named_for(self, fields: Sequence[str]) -> RecordBlock:
        """The block with each column that is one of `fields`, but for letter case, renamed to that field."""
        return self

    def entries(self) -> list[tuple[int, Any]]:
        """The places in order, each with its record, or with an EventError if it gave none."""
        entries = [*zip(self.places, self.records(), strict=True)]
        entries += [(place, EventError(cause)) for place, cause in self.bad]
        return sorted(entries, key=lambda entry: entry[0])

    def event_entries(self, decoder: Decoder) -> list[tuple[int, Any]]:
        """The same for a `decoder` that takes each record on its own."""
        return self.entries()

    def doubts(self, fields: Sequence[str]) -> list[str]:
        """A note for each of `fields` whose values, up to this block, may have been meant otherwise."""
        return []


class Documents(RecordBlock):
    """Records as Python values."""

    def __init__(self, values: list[Any], places: Sequence[int], bad: list[BadRow] | None = None) -> None:
        super().__init__(places, bad)
        self.values = values

    def records(self) -> list[Any]:
        return self.values

    def names(self) -> set[Any]:
        """The top-level names that the records may have."""
        return set().union(*self._objects)

    def field(self, name: str) -> list[Any]:
        return field_of(self._objects, name)

    @cached_property
    def _objects(self) -> list[Any]:
        if set(map(type, self.values)) == {dict}:
            return self.values
        return [record if type(record) is dict else {} for record in self.values]
