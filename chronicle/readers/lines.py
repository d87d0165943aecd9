"""Cuts a stream of bytes at line ends."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from chronicle.events.error import EventError
from chronicle.readers.block import BadFile, Documents
from chronicle.readers.text import decode

LONGEST_RECORD = 64 << 20

_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")


class TooLong(BadFile):
    def __init__(self, line: int | None = None) -> None:
        super().__init__(f"a record is longer than {LONGEST_RECORD >> 20} MB", line)


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in pieces that end where a line does."""
    rest = bytearray()
    for chunk in chunks:
        # A CR at the very end may be half of a CRLF, so it ends no line yet.
        cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if cut:
            yield b"".join([rest, memoryview(chunk)[:cut]])
            rest.clear()
        rest += chunk[cut:]
        if len(rest) > LONGEST_RECORD:
            raise TooLong
    if rest:
        yield bytes(rest) + b"\n"


def numbered_lines(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, range]]:
    """Pieces in which every line ends in a line feed, each with the numbers of its lines."""
    first = 1
    try:
        for piece in whole_lines(chunks):
            lines = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in piece else piece
            yield lines, range(first, first := first + lines.count(b"\n"))
    except TooLong:
        raise TooLong(first) from None


def without_colours(text: bytes) -> bytes:
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def is_filler(line: str) -> bool:
    """Whether a line is blank or a comment."""
    text = line.lstrip()
    return not text or text.startswith(("#", "//"))


def parse_each(lines: bytes, numbers: Sequence[int], parse: Callable[[str], object]) -> Documents:
    """Parse one record from each line, so that a bad one costs no other."""
    values, places, bad = [], [], []
    try:
        texts: Sequence[str | bytes] = "".join(decode([lines])).split("\n")
    except BadFile:
        texts = lines.split(b"\n")
    for number, line in zip(numbers, texts, strict=False):
        try:
            text = (line if isinstance(line, str) else "".join(decode([line]))).removeprefix("\ufeff")
            if text[:1].isdigit() or not is_filler(text):
                values.append(parse(text))
                places.append(number)
        except EventError as error:
            bad.append((number, str(error)))
    return Documents(values, places, bad)
