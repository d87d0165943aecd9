"""Parses batch after batch of JSON objects, and learns their fields so that it need not make dicts."""

import sys
from collections.abc import Callable
from itertools import chain
from typing import Any, Final, Literal, NamedTuple

import msgspec

from chronicle.events.event import Record
from chronicle.events.shape import Shape
from chronicle.readers.nesting import is_shallow

_WORTH_A_SHAPE: Final = 2048  # bytes
_MOST_FIELDS: Final = 48  # past this, slots would be slower than a dict where each object has only a few
_MOST_WORDS: Final = 64
_LONGEST_WORD: Final = 64
_REST: Final = 100  # batches between attempts at objects that have no shape

# For each field, the few words that it has held; or None, if it may hold anything.
Fields = dict[str, frozenset[str] | None]


class Objects(NamedTuple):
    records: list[Any]  # dicts, unless there is a shape
    shape: Shape | None = None


class _Parser:
    def __init__(self, kind: Any, shape: Shape | None = None, fields: Fields | None = None) -> None:
        self._array: Callable[[bytes], list[Any]] = msgspec.json.Decoder(list[kind]).decode
        self._run = msgspec.json.Decoder(kind).decode_lines
        self._shape = shape
        self.fields = fields or {}

    def parse(self, data: bytes) -> Objects:
        return Objects(self._run(data) if data.startswith(b"{") else self._array(data), self._shape)


_DICTS: Final = _Parser(dict[str, Any])


class ObjectReader:
    """For the batches of one source. Several threads may share it."""

    def __init__(self) -> None:
        self._parser = _DICTS
        self._resting = 0

    def read(self, data: bytes, *, shaped: bool = True) -> Objects | None:
        """None unless `data` is only a JSON array of objects or a run of them, and all is well with it."""
        try:
            objects = self.parse(data) if shaped else _DICTS.parse(data)
        except ValueError, RecursionError:
            return None
        flat = data.find(b"[", 1) < 0 and data.count(b"{") == len(objects.records)
        return objects if flat or is_shallow(data) else None

    def parse(self, data: bytes) -> Objects:
        """The same with no limit on nesting, for data that was checked before. Raises ValueError."""
        if len(data) < _WORTH_A_SHAPE:
            return _DICTS.parse(data)
        parser = self._parser
        try:
            objects = parser.parse(data)
        except msgspec.ValidationError:  # most likely a new field or word
            objects = _DICTS.parse(data)
        if objects.shape is None:
            self._resting -= 1
            if self._resting < 0:
                self._parser = _widened(parser.fields, objects.records)
                self._resting = _REST if self._parser is _DICTS else 0
        return objects


def _widened(known: Fields, records: list[Record]) -> _Parser:
    """A parser that takes what is `known`, and the like of `records`."""
    names = list(dict.fromkeys(chain(known, *records)))
    # Of two names that differ only in case, the first in each object may be its time: only a dict knows which.
    if len(names) > _MOST_FIELDS or len({name.strip().casefold() for name in names}) < len(names):
        return _DICTS
    fields = {name: _words(known.get(name, frozenset()), name, records) for name in names}
    slots = {sys.intern(name): sys.intern(f"field_{at}") for at, name in enumerate(names)}
    members: list[Any] = [
        (slot, _one_of(fields[name]), msgspec.field(default=msgspec.UNSET, name=name))
        for name, slot in slots.items()
    ]
    try:
        kind = msgspec.defstruct("Packed", members, forbid_unknown_fields=True, gc=False)
    except ValueError:  # a name that JSON has to escape
        return _DICTS
    return _Parser(kind, Shape(slots, msgspec.UNSET), fields)


def _words(known: frozenset[str] | None, name: str, records: list[Record]) -> frozenset[str] | None:
    if known is None:
        return None
    values = [record[name] for record in records if name in record]
    if not all(isinstance(value, str) and len(value) <= _LONGEST_WORD for value in values):
        return None
    words = known.union(values)
    return words if len(words) <= _MOST_WORDS else None


def _one_of(words: frozenset[str] | None) -> Any:
    """msgspec gives the same object for each occurrence of a literal, and so allocates nothing."""
    return Literal[tuple(map(sys.intern, words))] if words else Any
