"""Parses batch after batch of JSON objects, and learns their fields so that it need not make dicts."""

import sys
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, Final, NamedTuple

import msgspec

from chronicle.events.event import Record
from chronicle.events.shape import Shape
from chronicle.readers.nesting import is_shallow

# A batch of fewer bytes is parsed into dicts.
_WORTH_A_SHAPE: Final = 2048
# With more fields, slots would be slower than dicts if each object has only a few of them.
_MOST_FIELDS: Final = 48
# After objects that fit no shape, this many batches pass before the next attempt.
_RETRY_AFTER: Final = 100


class Objects(NamedTuple):
    # The records are dicts, unless there is a shape.
    records: list[Any]
    shape: Shape | None = None


class _Parser:
    def __init__(self, kind: Any, shape: Shape | None = None) -> None:
        self._array: Callable[[bytes], list[Any]] = msgspec.json.Decoder(list[kind]).decode
        self._run = msgspec.json.Decoder(kind).decode_lines
        self._shape = shape
        self.names = list(shape.slots if shape else ())

    def parse(self, data: bytes) -> Objects:
        return Objects(self._run(data) if data.startswith(b"{") else self._array(data), self._shape)


_DICTS: Final = _Parser(dict[str, Any])


def parse_objects(data: bytes) -> list[Record]:
    """Of data that an `ObjectReader` has accepted."""
    return _DICTS.parse(data).records


class ObjectReader:
    """For the batches of one source. Several threads may share it."""

    def __init__(self) -> None:
        self._parser = _DICTS
        self._until_retry = 0

    def read(self, data: bytes, *, shaped: bool = True) -> Objects | None:
        """None unless `data` is only a JSON array of objects or a run of them, and all is well with it."""
        try:
            objects = self._parse(data) if shaped else _DICTS.parse(data)
        except ValueError, RecursionError:
            return None
        flat = data.find(b"[", 1) < 0 and data.count(b"{") == len(objects.records)
        return objects if flat or is_shallow(data) else None

    def _parse(self, data: bytes) -> Objects:
        if len(data) < _WORTH_A_SHAPE:
            return _DICTS.parse(data)
        parser = self._parser
        try:
            objects = parser.parse(data)
        except msgspec.ValidationError:
            # Most likely the batch has a new field.
            objects = _DICTS.parse(data)
        if objects.shape is None:
            self._until_retry -= 1
            if self._until_retry < 0:
                self._parser = _widened(parser.names, objects.records)
                self._until_retry = _RETRY_AFTER if self._parser is _DICTS else 0
        return objects


def _widened(known: Iterable[str], records: list[Record]) -> _Parser:
    """A parser for objects that have the `known` fields, or those of `records`."""
    names = list(dict.fromkeys(chain(known, *records)))
    # Of two names that differ only in case, the first in each object may be its time: only a dict knows which.
    if len(names) > _MOST_FIELDS or len({name.strip().casefold() for name in names}) < len(names):
        return _DICTS
    slots = {sys.intern(name): sys.intern(f"field_{at}") for at, name in enumerate(names)}
    members: list[Any] = [
        (slot, Any, msgspec.field(default=msgspec.UNSET, name=name)) for name, slot in slots.items()
    ]
    try:
        kind = msgspec.defstruct("Packed", members, forbid_unknown_fields=True, gc=False)
    except ValueError:
        # msgspec refuses a name that JSON has to escape.
        return _DICTS
    return _Parser(kind, Shape(slots, msgspec.UNSET))
