"""A short cut for ISO times. Most differ from the one before only in their time of day, so only that is read.

Once compiled, this is several times as fast as `datetime.fromisoformat`, and allocates nothing.
"""

from typing import Final

from mypy_extensions import i64

from chronicle.events.time import SECOND

UNLIKE: Final = -1
_CLOCK_AT: Final = len("2026-01-31T")


class IsoDay:
    """One day, written in ISO 8601 with one offset."""

    def __init__(self, text: str, offset: str, time: int) -> None:
        """`text`, which ends in `offset`, was read as `time`."""
        self.date = text[:_CLOCK_AT]
        self.offset = offset
        self.midnight = time - self.clock(text)

    def clock(self, text: str) -> int:
        """The nanoseconds since midnight, or UNLIKE unless `text` is a plain time of this day."""
        end: i64 = len(text) - len(self.offset)
        if end < _CLOCK_AT + 8 or not text.startswith(self.date) or not text.endswith(self.offset):
            return UNLIKE
        hour, minute, second = _number(text, 11, 13), _number(text, 14, 16), _number(text, 17, 19)
        if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
            return UNLIKE
        if ord(text[13]) != ord(":") or ord(text[16]) != ord(":"):
            return UNLIKE
        fraction: i64 = 0
        if end > 19:
            if not 20 < end <= 29 or ord(text[19]) != ord(".") or (fraction := _number(text, 20, end)) < 0:
                return UNLIKE
            for _ in range(29 - end):
                fraction *= 10
        return ((hour * 60 + minute) * 60 + second) * SECOND + fraction


def _number(text: str, start: i64, end: i64) -> i64:
    number: i64 = 0
    for at in range(start, end):
        digit: i64 = ord(text[at]) - ord("0")
        if not 0 <= digit <= 9:
            return UNLIKE
        number = number * 10 + digit
    return number
