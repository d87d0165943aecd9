"""Decodes a few fields of JSON objects, and skips the rest."""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import Decoder
from chronicle.events.fields import TIME_FIELDS, TYPE_FIELDS, XES_TYPE, path_of
from chronicle.readers.block import Documents
from chronicle.readers.json_lines import parse_lines
from chronicle.readers.nesting import DEEPEST, are_shallow
from chronicle.readers.text import decode

_MOST_NAMES = 200
# Lines are parsed this many bytes at a time, so that their objects stay in the processor's cache.
_PORTION = 1 << 16

_top_levels = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode_lines


class Skimmed(Documents):
    """`fields` has each record's value under the names that matter. Only `texts` has the whole records."""

    def __init__(self, fields: dict[str, list[Any]], places: Sequence[int], texts: pa.Array) -> None:
        super().__init__([], places)
        self.texts = texts
        self._fields = fields

    def records(self) -> list[Any]:
        return parse_lines(as_lines(self.texts))

    def first(self) -> Any:
        return parse_lines(self.texts[0].as_py())[0]

    def names(self) -> set[Any]:
        return set(self._fields)

    def field(self, name: str) -> list[Any]:
        return self._fields[name]


class Skimmer:
    """Reads only the fields that may be the time, the type or the id.

    At first it knows every name that it has met, so that it notices a new one. Once it has met the
    preferred names (`time` and `type`, or those in the options), it watches only for their *rivals*:
    other likely names, such as a `timestamp` beside the `time`.
    """

    def __init__(self, decoder: Decoder) -> None:
        options = [*decoder.time_fields, decoder.type_field or "", decoder.id_field or ""]
        fields = [*TIME_FIELDS, *TYPE_FIELDS, *options, *",".join(options).split(",")]
        self._fields = {*fields, *map(str.strip, fields)}
        self._preferred = {*(decoder.time_fields or TIME_FIELDS[:1]), decoder.type_field or TYPE_FIELDS[0]}
        self._preferred.update([decoder.id_field] if decoder.id_field else [])
        self._rivals = [
            *(() if decoder.time_fields else TIME_FIELDS),
            *(() if decoder.type_field else [XES_TYPE]),
        ]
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
                # msgspec does not look for bad bytes in the fields that it skips.
                list(decode([lines]))
            fields, count = self._skimmed(lines)
        except ValueError, RecursionError:
            return None
        return Skimmed(fields, places, texts) if count == len(texts) else None

    def _skimmed(self, lines: bytes) -> tuple[dict[str, list[Any]], int]:
        fields: dict[str, list[Any]] = {}
        count = 0
        for portion in _portions(lines):
            rows = self._rows(portion)
            for name, getter in self._getters.items():
                if name not in fields:
                    fields[name] = [None] * count
                fields[name] += map(getter, rows)
            count += len(rows)
        return fields, count

    def _rows(self, lines: memoryview) -> list[Any]:
        try:
            return self._skim(lines)
        except msgspec.ValidationError:
            if len(self._names) >= _MOST_NAMES:
                raise
        self._learn(list(dict.fromkeys(chain(self._names, *_top_levels(lines)))))
        return self._skim(lines)

    def _learn(self, names: list[str]) -> None:
        """msgspec is fastest with `names` in the objects' order. It raises ValueError for one that JSON escapes."""
        is_final = self._preferred.issubset(names)
        names = (list(filter(self._is_read, names)) if is_final else names)[:_MOST_NAMES]
        read = {name: f"field_{at}" for at, name in enumerate(names) if self._is_read(name)}
        fields: list[Any] = [
            (f"field_{at}", Any if name in read else msgspec.Raw, msgspec.field(default=None, name=name))
            for at, name in enumerate(names)
        ]
        # A rival's slot takes only null. So a value there fails validation, and the names are learnt again.
        fields += [
            (f"rival_{at}", None, msgspec.field(default=None, name=name))
            for at, name in enumerate(self._rivals)
            if is_final and name not in names
        ]
        row = msgspec.defstruct("Row", fields, forbid_unknown_fields=not is_final, gc=False)
        self._names, self._skim = names, msgspec.json.Decoder(row).decode_lines
        self._getters = {name: attrgetter(attribute) for name, attribute in read.items()}

    def _is_read(self, name: str) -> bool:
        return any(path_of(field, [name]) for field in self._fields)


def _portions(lines: bytes) -> Iterator[memoryview]:
    start = 0
    while start < len(lines):
        end = lines.find(b"\n", start + _PORTION) + 1 or len(lines)
        yield memoryview(lines)[start:end]
        start = end


def as_lines(texts: pa.Array) -> bytes:
    offsets = pa.array([0, len(texts)], pa.int32())
    return bytes(pc.binary_join(pa.ListArray.from_arrays(offsets, texts), b"\n")[0].as_py())


def skim_field(texts: pa.Array, name: str) -> list[Any] | None:
    """Each object's value under a dotted `name`. None if one is shaped otherwise, such as with a dot in a key."""
    keys, values = name.split("."), []
    try:
        skim = msgspec.json.Decoder(_leading_to(keys)).decode_lines
        for rows in map(skim, _portions(as_lines(texts))):
            for _ in keys:
                rows = [row.inner for row in rows]
            values += rows
    except ValueError:
        return None
    return values


def _leading_to(keys: list[str]) -> Any:
    inner = _leading_to(keys[1:]) if keys[1:] else Any
    fields: list[Any] = [("inner", inner, msgspec.field(default=inner() if keys[1:] else None, name=keys[0]))]
    fields += [
        (f"flat_{cut}", None, msgspec.field(default=None, name=".".join(keys[:cut])))
        for cut in range(2, len(keys) + 1)
    ]
    return msgspec.defstruct("Step", fields, frozen=True, gc=False)
