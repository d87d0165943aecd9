"""JSON Lines: one object a line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from chronicle.events.error import EventError
from chronicle.readers.block import Dialect, Documents
from chronicle.readers.lines import numbered_lines, parse_each
from chronicle.readers.nesting import TOO_DEEP, are_shallow, is_shallow

_LONGEST_INTEGER = 4300  # Python converts no longer one, so it stays text


class _Lenient(json.JSONDecoder):
    """Python and pandas write NaN, which is not JSON, for a missing number.

    Loggers that build JSON by hand leave tabs and other control characters in strings as they are.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(parse_constant=lambda name: None if name == "NaN" else name, strict=False, **options)

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        try:
            return super().raw_decode(s, idx)
        except ValueError as error:
            if isinstance(error, json.JSONDecodeError) or self.parse_int is _integer:
                raise
        return _Lenient(parse_int=_integer).raw_decode(s, idx)  # ten times as slow, so only when needed


def _integer(digits: str) -> int | str:
    return digits if len(digits) > _LONGEST_INTEGER else int(digits)


LENIENT = _Lenient()
_strict = msgspec.json.Decoder()


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    for lines, places in numbered_lines(chunks):
        yield documents(lines, places, dialect)


def documents(lines: bytes, places: Sequence[int], dialect: Dialect) -> Documents:
    """The records of `lines`, which each end in a line feed, by the quickest way that takes them."""
    if dialect.skim and (skimmed := dialect.skim(lines, places)):
        return skimmed
    if are_shallow(lines):
        with suppress(ValueError, RecursionError):
            return Documents(list(map(_strict.decode, lines.split(b"\n")[:-1])), places)
    return parse_each(lines, places, parse_line)


def parse_lines(lines: bytes) -> list[Any]:
    """The records of lines that were skimmed, which let through numbers of any size."""
    try:
        return _strict.decode_lines(lines)
    except msgspec.ValidationError:
        return [parse_line(line.decode()) for line in lines.split(b"\n")]


def parse_line(line: str) -> object:
    with suppress(ValueError, RecursionError):
        if is_shallow(text := line.encode()):
            return _strict.decode(text)
    try:
        return plain(LENIENT.decode(line.strip().removesuffix(",")))
    except (ValueError, RecursionError) as error:
        raise EventError(cause_of(error)) from None


def plain(value: object) -> object:
    """`value` as strict JSON has it: a number too large for a float is missing. Half a surrogate pair raises."""
    if not is_shallow(text := msgspec.json.encode(value)):
        raise RecursionError
    return _strict.decode(text)


def cause_of(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return TOO_DEEP if isinstance(error, RecursionError) else "the JSON has half of a \\u surrogate pair"
