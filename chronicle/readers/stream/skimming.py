"""Decodes a few fields of JSON objects, and skips the rest."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import Decoder
from chronicle.events.fields import TIME_FIELDS, TYPE_FIELDS, path_of
from chronicle.readers.block import Documents
from chronicle.readers.json_lines import parse_lines
from chronicle.readers.nesting import DEEPEST, are_shallow

_MOST_NAMES = 200

_top_levels = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode_lines


class Skimmed(Documents):
    """Each of `rows` has an attribute for the top-level names that matter. Only `texts` has the whole records."""

    def __init__(
        self, rows: list[Any], attributes: dict[str, str], places: Sequence[int], texts: pa.Array
    ) -> None:
        super().__init__(rows, places)
        self.texts = texts
        self._attributes = attributes

    def records(self) -> list[Any]:
        return parse_lines(as_lines(self.texts))

    def names(self) -> set[Any]:
        return set(self._attributes)

    def field(self, name: str) -> list[Any]:
        return list(map(attrgetter(self._attributes[name]), self.values))


class Skimmer:
    """Reads what may be the time, the type or the identity.

    Until it has met the names that no other can outrank, it knows every name, so that it notices a new one.
    """

    def __init__(self, decoder: Decoder) -> None:
        options = [*decoder.time_fields, decoder.type_field or "", decoder.id_field or ""]
        fields = [*TIME_FIELDS, *TYPE_FIELDS, *options, *",".join(options).split(",")]
        self._fields = {*fields, *map(str.strip, fields)}
        self._foremost = {*(decoder.time_fields or TIME_FIELDS[:1]), decoder.type_field or TYPE_FIELDS[0]}
        self._foremost.update([decoder.id_field] if decoder.id_field else [])
        self._learn([])

    def __call__(self, lines: bytes, places: Sequence[int]) -> Skimmed | None:
        """None unless each line is one object of strict JSON."""
        texts = pc.split_pattern(pa.array([lines], pa.binary()), b"\n").values[:-1]
        # No value can go on from a line that ends with } to one that starts with {.
        if pc.and_(pc.starts_with(texts, "{"), pc.ends_with(texts, "}")).false_count or not len(texts):
            return None
        if pc.max(pc.binary_length(texts)).as_py() > 2 * DEEPEST and not are_shallow(lines):
            return None
        try:
            if not lines.isascii():
                lines.decode()  # skipping does not check for UTF-8
            rows = self._rows(lines)
        except (ValueError, RecursionError):
            return None
        return Skimmed(rows, self._attributes, places, texts) if len(rows) == len(texts) else None

    def _rows(self, lines: bytes) -> list[Any]:
        try:
            return self._skim(lines)
        except msgspec.ValidationError:
            if len(self._attributes) == _MOST_NAMES:
                raise
        self._learn(list(dict.fromkeys(chain(self._attributes, *_top_levels(lines)))))
        return self._skim(lines)

    def _learn(self, names: list[str]) -> None:
        """msgspec is fastest with `names` in the objects' order. It raises ValueError for one that JSON escapes."""
        is_final = self._foremost.issubset(names)
        names = list(filter(self._is_read, names)) if is_final else names
        attributes = {name: f"field_{number}" for number, name in enumerate(names[:_MOST_NAMES])}
        fields: list[Any] = [
            (attribute, Any if self._is_read(name) else msgspec.Raw, msgspec.field(default=None, name=name))
            for name, attribute in attributes.items()
        ]
        row = msgspec.defstruct("Row", fields, forbid_unknown_fields=not is_final, gc=False)
        self._attributes, self._skim = attributes, msgspec.json.Decoder(row).decode_lines

    def _is_read(self, name: str) -> bool:
        return any(path_of(field, [name]) for field in self._fields)


def as_lines(texts: pa.Array) -> Any:
    """One buffer of JSON Lines."""
    offsets = pa.array([0, len(texts)], pa.int32())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), b"\n")[0].as_buffer()


def skim_field(texts: pa.Array, name: str) -> list[Any] | None:
    """Each object's value under a dotted `name`. None if one is shaped otherwise, such as with a dot in a key."""
    keys = name.split(".")
    try:
        rows = msgspec.json.Decoder(_leading_to(keys)).decode_lines(as_lines(texts))
    except ValueError:
        return None
    return list(map(attrgetter(".".join(["inner"] * len(keys))), rows))


def _leading_to(keys: list[str]) -> Any:
    inner = _leading_to(keys[1:]) if keys[1:] else Any
    fields: list[Any] = [("inner", inner, msgspec.field(default=inner() if keys[1:] else None, name=keys[0]))]
    fields += [
        (f"flat_{cut}", None, msgspec.field(default=None, name=".".join(keys[:cut])))
        for cut in range(2, len(keys) + 1)
    ]
    return msgspec.defstruct("Step", fields, frozen=True, gc=False)
