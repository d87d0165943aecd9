"""What every reader yields: a part of a file, parsed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.fields import FieldLayout
from chronicle.events.rows import field_of
from chronicle.readers.options import FormatOptions
from chronicle.readers.years import Years

# A bad row's place, and what is wrong with it.
BadRow = tuple[int, str]


class BadFile(EventError):
    """A file cannot be read past `line`."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True, kw_only=True)
class Dialect(FormatOptions):
    """What the user says about how inputs are written, and what their readers share."""

    # Tells which fields hold a time and a type, and so helps to find a header or a list of events.
    decoder: Decoder | None = None
    # Readers add here what the user should know.
    notes: list[str] = field(default_factory=list)
    # The format that was found, and then each step that reshaped its records.
    steps: dict[str, None] = field(default_factory=dict)
    years: Years = field(default_factory=Years)
    # The most bytes that a workbook, or the events of one wrapper, may come to in memory.
    most_unpacked: int = 1 << 30
    # Reads only the needed fields of JSON Lines. It gives None for lines that need the full parser.
    skim: Callable[[bytes, Sequence[int]], Documents | None] | None = None

    @staticmethod
    def of(options: FormatOptions, decoder: Decoder | None) -> Dialect:
        return Dialect(**options.as_dict(), decoder=decoder)

    @property
    def layout(self) -> Callable[[Sequence[str]], FieldLayout] | None:
        return self.decoder.layout if self.decoder else None

    @property
    def has_time_format(self) -> bool:
        """The user's format is for times as they are written, so a reader must not rewrite them."""
        return bool(self.decoder and self.decoder.times.pattern)

    def check_unpacked(self, size: int) -> None:
        if size > self.most_unpacked:
            raise BadFile(f"unpacked, it takes more than {self.most_unpacked >> 20:,} MB; cut it in parts")


class RecordBlock:
    def __init__(self, places: Sequence[int], bad: list[BadRow] | None = None) -> None:
        # Each record's line, or its number where there are no lines.
        self.places = places
        # The lines that gave no record.
        self.bad = bad or []

    def records(self) -> list[Any]:
        raise NotImplementedError

    def first(self) -> Any:
        return self.records()[0]

    def size(self) -> int:
        """About how many bytes the records take."""
        return len(msgspec.json.encode(self.records()))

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
