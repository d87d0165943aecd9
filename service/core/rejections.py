"""Says why rows of a request were rejected, and keeps them for `GET /rejected`."""

import re
from typing import Any, Final

from msgspec import json

from chronicle.events.advice import respelled
from chronicle.events.error import EventError
from chronicle.readers.body import Origin

# The most characters of a rejected event that are stored.
_LONGEST_KEPT: Final = 10_000
# The most that an answer quotes, so that one with thousands of rejections stays small.
_LONGEST_ANSWERED: Final = 200
_PARAMETER: Final = re.compile(r"\?(\w+=[^\s,;)]+|\w+(?==))=?")


def in_parameters(message: str) -> str:
    """The readers advise options of `run`, such as `--time-format dmy`. Here that is `?time_format=dmy`."""
    return respelled(message, lambda name, value: f"?{name}={value}")


def answered(index: int, reason: str, origin: Origin | None) -> dict[str, Any]:
    line, text = (origin.line, origin.text[:_LONGEST_ANSWERED]) if origin else (None, None)
    return {"index": index, "line": line, "reason": in_parameters(reason), "text": text}


def kept(record: object, reason: str, origin: Origin | None) -> tuple[str, str]:
    """The reason, and the event as JSON. A row that gave no record is kept as its text."""
    event = origin.text if origin and isinstance(record, EventError) else record
    return in_parameters(reason), json.encode(event, enc_hook=str).decode()[:_LONGEST_KEPT]


def of_source(source: str, reason: str, event: str) -> tuple[str, str]:
    """What `kept` gave, for a connector. Its options are in the configuration, and it has no requests."""
    reason = _PARAMETER.sub(r"`\1`", reason.partition("; with curl")[0])
    return f"{source}: {re.sub(r'^line \d+: ', '', reason)}", event
