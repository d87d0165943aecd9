"""JSON that is not one object a line: an array, or indented objects one after another.

It is cut into items a chunk at a time, so an array may be larger than memory.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from chronicle.events.error import EventError
from chronicle.readers.block import BadFile, BadRow, Dialect, Documents
from chronicle.readers.json_records import cause_of, parse_record, parse_strict
from chronicle.readers.lines import LONGEST_RECORD, TooLong
from chronicle.readers.text import decode

# The number of the line on which an item starts, and the item's text.
Item = tuple[int, str]

_GAP = re.compile(r"(?:[\s,]+|(?://|#)[^\n]*\n)*")
# Finds where an item ends. It takes what `parse_record` does, and converts no number.
_SKIPPER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)
_LONG = 1 << 20
# An error this near the end of a chunk may be a word or an escape that was cut in two.
_LONGEST_TOKEN = 12


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    for items in split(chunks):
        if whole := _strictly(items):
            yield Documents(whole, [line for line, _ in items])
            continue
        records: list[object] = []
        places: list[int] = []
        bad: list[BadRow] = []
        for line, text in items:
            # A block orders its good and bad rows by line, so what follows a bad item on its line starts another.
            if bad and bad[-1][0] == line:
                yield Documents(records, places, bad)
                records, places, bad = [], [], []
            try:
                records.append(parse_record(text))
                places.append(line)
            except EventError as error:
                bad.append((line, str(error)))
        yield Documents(records, places, bad)


def _strictly(items: list[Item]) -> list[object] | None:
    """All the items at once, if they are strict JSON."""
    with suppress(ValueError, RecursionError):
        return list(parse_strict(f"[{','.join([text for _, text in items])}]".encode()))
    return None


def split(chunks: Iterable[bytes]) -> Iterator[list[Item]]:
    """The items that each chunk completes. Raises BadFile where it cannot tell the end of one."""
    splitter = _Splitter()
    for text in decode(chunks):
        yield splitter.add(text)
    yield splitter.add("\n", is_last=True)
    if splitter.in_array:
        raise BadFile("the JSON array is not closed; is the file cut short?", splitter.line)


class _Splitter:
    def __init__(self) -> None:
        self.in_array = False
        # The text that is not yet part of an item, and the line on which it starts.
        self._rest = ""
        self.line = 1
        # A long item is tried again only once there is twice as much of it.
        self._awaited = 0

    def add(self, more: str, is_last: bool = False) -> list[Item]:
        text = self._rest = self._rest + more
        if len(text) < self._awaited and not is_last:
            return []
        items = []
        counted = position = 0
        while (position := _after_gap(text, position)) < len(text):
            self.line += text.count("\n", counted, position)
            counted = position
            if text[position] == ("]" if self.in_array else "["):
                self.in_array = not self.in_array
                position += 1
                continue
            try:
                _, end = _SKIPPER.raw_decode(text, position)
            except (ValueError, RecursionError) as error:
                if not is_last and _is_cut_short(error, text, position):
                    break
                below = text.count("\n", position, getattr(error, "pos", position))
                raise BadFile(cause_of(error), self.line + below) from None
            items.append((self.line, text[position:end]))
            position = end
        self.line += text.count("\n", counted, position)
        self._rest = text[position:]
        if len(self._rest) > LONGEST_RECORD:
            raise TooLong(self.line)
        self._awaited = min(2 * len(self._rest), LONGEST_RECORD + 1) if len(self._rest) > _LONG else 0
        return items


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _is_cut_short(error: Exception, text: str, position: int) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    is_comment = text.startswith(("//", "#"), position)
    return (
        is_comment or error.pos >= len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated string")
    )
