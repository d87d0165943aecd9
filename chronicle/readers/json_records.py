"""Parses JSON into records. Every reader of JSON cuts its input into texts and brings them here.

msgspec parses strict JSON. What it refuses goes to the standard library, which is slower, but takes
the things that real loggers write, and says in which column an error is.
"""

import json
from contextlib import suppress
from typing import Any

import msgspec

from chronicle.events.error import EventError
from chronicle.readers.nesting import TOO_DEEP, is_shallow

# Python converts no integer with more digits, so such a one stays text.
_LONGEST_INTEGER = 4300


class _Lenient(json.JSONDecoder):
    """Python and pandas write NaN, which is not JSON, for a missing number.

    Loggers that build JSON by hand leave tabs and other control characters in strings as they are.
    """

    def __init__(self) -> None:
        super().__init__(
            parse_constant=lambda name: None if name == "NaN" else name,
            parse_int=lambda digits: digits if len(digits) > _LONGEST_INTEGER else int(digits),
            strict=False,
        )


LENIENT = _Lenient()
STRICT = msgspec.json.Decoder()


def parse_record(text: str) -> Any:
    """The value of one JSON text, which a comma may follow. Raises EventError."""
    with suppress(ValueError, RecursionError):
        return parse_strict(text.encode())
    try:
        # Through strict JSON and back, a number too large for a float becomes a missing one.
        return parse_strict(msgspec.json.encode(LENIENT.decode(text.strip().removesuffix(","))))
    except (ValueError, RecursionError) as error:
        raise EventError(cause_of(error)) from None


def parse_strict(data: bytes) -> Any:
    """Raises ValueError unless `data` is strict JSON, and RecursionError if it is nested too deep."""
    value = STRICT.decode(data)
    if not is_shallow(data):
        raise RecursionError
    return value


def cause_of(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return TOO_DEEP if isinstance(error, RecursionError) else "the JSON has half of a \\u surrogate pair"
