"""JSON that is not one object a line: an array, or indented objects one after another.

It is read a stretch at a time, so an array may be larger than memory.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec

from chronicle.readers.block import BadFile, Dialect, Documents
from chronicle.readers.json_lines import LENIENT, cause_of, documents, plain
from chronicle.readers.lines import LONGEST_RECORD, NOT_UTF8, TooLong

_GAP = re.compile(r"(?:[\s,]+|(?://|#)[^\n]*\n)*")
_OPENING = re.compile(r'\{\s*"[^"]*"')
_LONG = 1 << 20
_LONGEST_TOKEN = 12  # an error this near the end of a chunk may be a word or an escape cut in two
_ONE_A_LINE = bytes.maketrans(b"\r\n\0", b"  \n")

_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    scanner = _Scanner()
    try:
        for text in chain(codecs.iterdecode(chunks, "utf-8"), [""]):
            scanner.rest += text or "\n"
            if text and len(scanner.rest) < scanner.awaited:
                continue
            if block := scanner.scan_at_once(dialect):
                yield block
            yield scanner.scan(more=bool(text))
    except UnicodeDecodeError as error:
        raise BadFile(NOT_UTF8, scanner.line + error.object.count(b"\n", 0, error.start)) from None
    if scanner.in_array:
        raise BadFile("the JSON array is not closed; is the file cut short?", scanner.line)


class _Scanner:
    def __init__(self) -> None:
        self.rest = ""
        self.line = 1  # of the start of `rest`
        self.in_array = False
        self.awaited = 0  # a long record is tried again only once there is twice as much of it

    def scan_at_once(self, dialect: Dialect) -> Documents | None:
        """The items before the last that opens as the first does, if they are strict JSON in an array."""
        text = self.rest
        start = _after_gap(text, 0)
        opening = _OPENING.match(text, start)
        if not (self.in_array and opening and (end := text.rfind(opening[0])) > start):
            return None
        data, line = text[start:end].encode(), self.line + text.count("\n", 0, start)
        try:
            items = _items(b"[%b{}]" % data)[:-1]
        except ValueError, RecursionError:
            return None
        self.rest, self.line = text[end:], line + data.count(b"\n")
        lines = b"\0".join([*items, b""]).translate(_ONE_A_LINE)
        return documents(lines, _lines_of(items, data, line), dialect)

    def scan(self, more: bool) -> Documents:
        """The complete values in `rest`, one by one. `more` says that the file goes on."""
        text, values, places = self.rest, [], []
        counted = position = 0
        while (position := _after_gap(text, position)) < len(text):
            self.line += text.count("\n", counted, position)
            counted = position
            if text[position] == ("]" if self.in_array else "["):
                self.in_array = not self.in_array
                position += 1
                continue
            try:
                value, end = LENIENT.raw_decode(text, position)
                values.append(plain(value))
            except (ValueError, RecursionError) as error:
                if more and _is_cut_short(error, text, position):
                    break
                below = text.count("\n", position, getattr(error, "pos", position))
                raise BadFile(cause_of(error), self.line + below) from None
            places.append(self.line)
            position = end
        self.line += text.count("\n", counted, position)
        self.rest = text[position:]
        if len(self.rest) > LONGEST_RECORD:
            raise TooLong(self.line)
        self.awaited = min(2 * len(self.rest), LONGEST_RECORD + 1) if len(self.rest) > _LONG else 0
        return Documents(values, places)


def _lines_of(items: list[msgspec.Raw], data: bytes, line: int) -> list[int]:
    """The line on which each of `items` starts in `data`, which itself starts on `line`."""
    if b"\n" not in data:
        return [line] * len(items)
    lines, counted, end = [], 0, 0
    for text in map(bytes, items):
        start = data.find(text[:1], end)
        line += data.count(b"\n", counted, start)
        lines.append(line)
        counted, end = start, start + len(text)
    return lines


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _is_cut_short(error: Exception, text: str, position: int) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    if text.startswith(("//", "#"), position):  # a comment whose line has not ended
        return True
    return error.pos >= len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated string")
