"""Decodes the fields of JSON objects that may hold the time, the type or the identity, and skips the rest."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from chronicle.readers.block import Documents

_MOST_NAMES = 200
_LONGEST_TEXT = 4000  # a longer one may hide an integer that is too long to decode later

_decode = msgspec.json.Decoder().decode


def decode_checked(texts: list[bytes]) -> list[Any]:
    """The values of texts that were skimmed. A number too large for a float counts as missing."""
    try:
        return list(map(_decode, texts))
    except msgspec.ValidationError:
        return [_decode(msgspec.json.encode(json.loads(text))) for text in texts]


def skim_field(lines: Any, name: str) -> list[Any] | None:
    """Each object's value under a dotted `name`. None if one is shaped otherwise, such as with a dot in a key."""
    keys = name.split(".")
    try:
        rows = msgspec.json.Decoder(_leading_to(keys)).decode_lines(lines)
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


class Skimmed(Documents):
    """Each of `rows` has an attribute for every top-level name so far. Only `texts` has the whole records."""

    def __init__(
        self, rows: list[Any], attributes: dict[str, str], places: Sequence[int], texts: list[bytes]
    ) -> None:
        super().__init__(rows, places, texts=texts)
        self._attributes = attributes

    def records(self) -> list[Any]:
        return decode_checked(self.texts or [])

    def names(self) -> set[Any]:
        return set(self._attributes)

    def field(self, name: str) -> list[Any]:
        return list(map(attrgetter(self._attributes[name]), self.values))


class Skimmer:
    """Learns top-level names from the blocks that it decodes whole, and skims those that have no others.

    `is_read` says of a name whether its values are needed. Without it, nothing is skimmed.
    """

    def __init__(self, is_read: Callable[[str], bool] | None) -> None:
        self._is_read = is_read
        self._attributes: dict[str, str] = {}
        self._skim: Callable[[bytes], object] | None = None

    def block(self, texts: list[bytes], places: Sequence[int]) -> Documents:
        """Raises ValueError or RecursionError unless every text is strict JSON."""
        if self._skim and max(map(len, texts), default=0) <= _LONGEST_TEXT:
            b"\n".join(texts).decode()  # skipping does not check for UTF-8
            with suppress(msgspec.ValidationError):  # a new name, or no object
                return Skimmed(list(map(self._skim, texts)), self._attributes, places, texts)
        block = Documents(list(map(_decode, texts)), places, texts=texts)
        if self._is_read:
            self._learn(block.names().union(self._attributes), self._is_read)
        return block

    def _learn(self, names: set[str], is_read: Callable[[str], bool]) -> None:
        if not len(self._attributes) < len(names) <= _MOST_NAMES:
            return
        attributes = {name: f"field_{number}" for number, name in enumerate(names)}
        fields: list[Any] = [
            (attribute, Any if is_read(name) else msgspec.Raw, msgspec.field(default=None, name=name))
            for name, attribute in attributes.items()
        ]
        with suppress(ValueError):  # msgspec takes no name that JSON must escape
            row = msgspec.defstruct("Row", fields, forbid_unknown_fields=True, gc=False)
            self._attributes, self._skim = attributes, msgspec.json.Decoder(row).decode
