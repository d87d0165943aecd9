"""Tells a text's format from how it begins, and hands it to that format's reader."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from chronicle.readers import json_array, json_lines, trace, xes
from chronicle.readers.block import BadFile, Dialect, RecordBlock
from chronicle.readers.json_records import LENIENT
from chronicle.readers.lines import is_filler
from chronicle.readers.text import as_utf8, preview

_HEAD = 1 << 16
_ARRAY = re.compile(r"\[\s*([{\]]|$)")
_FOREIGN = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "this is a workbook or a zip archive; save it as CSV, or unpack it",
    (b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY"): "only gzip is read as it is; unpack this file first",
}


def read_text(chunks: Iterable[bytes], dialect: Dialect, is_delimited: bool = False) -> Iterator[RecordBlock]:
    """The blocks of a text in any format. `is_delimited` says that its name or media type is CSV's."""
    chunks = as_utf8(chunks, dialect.encoding) if dialect.encoding else iter(chunks)
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD or _first_lines(head[: head.rfind(b"\n") + 1]):
            break
    head = head.removeprefix(BOM_UTF8)
    for marks, cause in _FOREIGN.items():
        if head.startswith(marks):
            raise BadFile(cause)
    return _read(_first_lines(head), chain([head], chunks), dialect, is_delimited)


def _read(
    lines: list[str], chunks: Iterable[bytes], dialect: Dialect, is_delimited: bool
) -> Iterator[RecordBlock]:
    first = lines[0] if lines else ""
    if first.startswith("{"):
        read = json_lines.read if _is_line_by_line(lines) else json_array.read
        return read(chunks, dialect)
    if _ARRAY.match(first) or (first.startswith("[") and not is_delimited and _is_json(first)):
        return json_array.read(chunks, dialect)
    if first.startswith(("<?xml", "<log", "<!")):
        return xes.read(chunks, dialect)
    if not is_delimited and (not lines or (trace.is_trace(first) and all(map(_may_be_trace, lines[:3])))):
        return trace.read(chunks, dialect)
    # These are JSON Lines whose first line is damaged.
    if any(line.startswith('{"') and _is_json(line) for line in lines[:3]):
        return json_lines.read(chunks, dialect)
    from chronicle.readers import delimited

    return delimited.read(chunks, dialect)


def _first_lines(head: bytes) -> list[str]:
    lines = preview(head[:_HEAD]).splitlines()
    return list(islice((line.strip() for line in lines[:1000] if not is_filler(line)), 5))


def _is_line_by_line(lines: list[str]) -> bool:
    """Whether objects stand one a line, even if the first is damaged, or longer than the head."""
    with suppress(ValueError, RecursionError):
        return not lines[0][LENIENT.raw_decode(lines[0])[1] :].lstrip(", ").startswith("{")
    if len(lines) == 1:
        return len(lines[0]) >= _HEAD // 2 or lines[0].endswith("}")
    return lines[1].startswith("{") and not lines[0].endswith(("[", ":"))


def _may_be_trace(line: str) -> bool:
    """False for a header, which follows a title that looks like a trace line."""
    return not (line[0].isalpha() and re.search("[,;\t]", line.partition("[")[0]))


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return False
    return True
