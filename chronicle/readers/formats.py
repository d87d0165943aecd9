"""Tells an input's format from how it begins, and hands it to that format's reader.

A reader is a module with `read(chunks, dialect)`, which yields blocks. It is imported when it is needed.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from io import BufferedReader, BytesIO
from itertools import chain, islice

from chronicle.events.options import FORMATS
from chronicle.readers import foreign, json_array, json_lines, trace, wrappers
from chronicle.readers.block import BadFile, Dialect, RecordBlock
from chronicle.readers.json_records import LENIENT
from chronicle.readers.lines import is_filler, without_colours
from chronicle.readers.text import as_utf8, preview

PARQUET, ZIP = b"PAR1", b"PK\x03\x04"

_HEAD = 1 << 16
_READERS = {"csv": "delimited", "access": "access_log", "otlp-logs": "otlp", "otlp-metrics": "otlp"}
_ARRAY = re.compile(r"\[\s*([{\]]|$)")
_SEPARATOR = re.compile("[,;\t|]")
_OTLP = re.compile(r'\{\s*"resource(Logs|Metrics)"')
_LEVEL = r"\[?(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL|SEVERE)\b"
# How a line of each kind of log begins.
_LOGS = {
    "syslog": re.compile(
        r"(?:<\d{1,3}>)?(?:1 \d{4}-\d\d-\d\dT\S+(?: \S+){4} [-\[]"
        rf"|[A-Z][a-z][a-z] +\d\d?(?: \d{{4}})? \d\d:\d\d:\d\d(?:\.\d+)?:? (?!{_LEVEL})[^\s,;]+ "
        rf"|\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d:[\d.:Z+-]+ (?!(?i:{_LEVEL} ))[\w.:-]+ [^\s\[:]+(?:\[\d+\])?:(?: |$))"
        r"|<\d{1,3}>"
    ),
    "access": re.compile(r'[^\s"]+ [^\s"]+ (?:[^"]{1,200}|"") \[\d[^\]"]+\] "'),
    "logfmt": re.compile(r'[\w.@-]+=(?:"(?:[^"\\]|\\.)*+"|[^\s"]*+)\s+[\w.@-]+='),
}


def read(
    file: BufferedReader, chunks: Iterable[bytes], dialect: Dialect, is_delimited: bool
) -> Iterator[RecordBlock]:
    """The blocks of a `file` in any format, of which `chunks` are the content.

    `is_delimited` says that its name or media type is CSV's.
    """
    if file.peek(4).startswith(PARQUET):
        dialect.steps["Parquet"] = None
        stored = file if file.seekable() else _whole(chunks, dialect)
        blocks: Iterator[RecordBlock] = import_module("chronicle.readers.tables").read_parquet(
            stored, dialect
        )
    elif file.peek(4).startswith(ZIP):
        dialect.steps["an xlsx workbook"] = None
        blocks = import_module("chronicle.readers.workbook").read(_whole(chunks, dialect), dialect)
    else:
        blocks = _read_text(chunks, dialect, is_delimited)
    return reshaped(blocks, dialect)


def reshaped(blocks: Iterator[RecordBlock], dialect: Dialect) -> Iterator[RecordBlock]:
    if not dialect.unpivot:
        return blocks
    from chronicle.readers.unpivot import unpivoted

    return unpivoted(blocks, dialect)


def has_lines(head: bytes, dialect: Dialect) -> bool:
    """Whether the places of such an input are lines, and not numbers of rows."""
    return not (head.startswith((PARQUET, ZIP)) or (dialect.input_format or "").startswith("otlp"))


def _whole(chunks: Iterable[bytes], dialect: Dialect) -> BytesIO:
    file = BytesIO()
    for chunk in chunks:
        file.write(chunk)
        dialect.check_unpacked(file.tell())
    return file


def _read_text(chunks: Iterable[bytes], dialect: Dialect, is_delimited: bool) -> Iterator[RecordBlock]:
    chunks = as_utf8(chunks, dialect.encoding) if dialect.encoding else iter(chunks)
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD or _first_lines(head[: head.rfind(b"\n") + 1]) or head.startswith(b"\0"):
            break
    head = head.removeprefix(BOM_UTF8)
    chunks, lines = chain([head], chunks), _first_lines(head)
    name = dialect.input_format or (
        "line_pattern" if dialect.line_pattern else _format_of(head, lines, is_delimited)
    )
    if name == "json":
        return _read_json(lines, chunks, dialect)
    if dialect.records not in (None, wrappers.ITSELF) and lines:
        raise BadFile(f"--records is for JSON, and this is read as {FORMATS[name]}")
    dialect.steps[FORMATS.get(name, "lines, by --line-pattern")] = None
    blocks: Iterator[RecordBlock] = import_module(f"chronicle.readers.{_READERS.get(name, name)}").read(
        chunks, dialect
    )
    return blocks


def _format_of(head: bytes, lines: list[str], is_delimited: bool) -> str:
    foreign.refuse_binary(head)
    first = lines[0] if lines else ""
    if (
        head.lstrip().startswith((b"#separator ", b"#separator\t"))
        or head.startswith(b"#fields\t")
        or b"\n#types\t" in head[:_HEAD]
    ):
        return "zeek"
    if (
        first.startswith("{")
        or _ARRAY.match(first)
        or (first.startswith("[") and not is_delimited and _is_json(first))
    ):
        return "json"
    if first.startswith(("<?xml", "<log", "<!")):
        return "xes"
    for name, start in _LOGS.items():
        if _is_log([bool(start.match(line)) for line in lines], lines, is_delimited):
            return name
    if not is_delimited and (not lines or (trace.is_trace(first) and all(map(_may_be_trace, lines[:3])))):
        return "trace"
    # These are JSON Lines whose first line is damaged.
    if any(line.startswith('{"') and _is_json(line) for line in lines[:3]):
        return "json"
    if first.startswith("<") and first.endswith(">") and not is_delimited:
        return "xes"
    return "csv"


def _is_log(fits: list[bool], lines: list[str], is_delimited: bool) -> bool:
    """A log may begin with a line that was cut short, and a table with a title that looks like a log's line."""
    if any(fits[:1]):
        return any(fits[1:]) or not (len(lines) > 2 and all(_SEPARATOR.search(line) for line in lines[-2:]))
    is_header = bool(lines and _SEPARATOR.search(lines[0]) and not re.search(r"\d", lines[0]))
    return any(fits) and 2 * sum(fits) >= len(fits) and not (is_delimited or is_header)


def _read_json(lines: list[str], chunks: Iterable[bytes], dialect: Dialect) -> Iterator[RecordBlock]:
    first = lines[0] if lines else ""
    is_line_by_line = (
        _is_line_by_line(lines) if first.startswith("{") else not (_ARRAY.match(first) or _is_json(first))
    )
    if not dialect.records and (found := _OTLP.match("".join(line[:100] for line in lines))):
        from chronicle.readers import otlp

        dialect.steps[f"OTLP {found[1].lower()} in JSON"] = None
        return otlp.read_json(chunks, dialect, is_line_by_line)
    dialect.steps["JSON Lines" if is_line_by_line else "JSON"] = None
    return wrappers.unwrapped((json_lines if is_line_by_line else json_array).read(chunks, dialect), dialect)


def _first_lines(head: bytes) -> list[str]:
    lines = preview(without_colours(head[:_HEAD])).replace("\r", "\n").split("\n")
    return list(islice((line.strip() for line in lines[:2000] if not is_filler(line)), 5))


def _is_line_by_line(lines: list[str]) -> bool:
    """Whether objects stand one a line, even if the first is damaged, or longer than the head."""
    with suppress(ValueError, RecursionError):
        return not lines[0][LENIENT.raw_decode(lines[0])[1] :].lstrip(", ").startswith("{")
    if len(lines) == 1:
        return len(lines[0]) >= _HEAD // 2 or lines[0].endswith("}")
    # A list may open on the first line, and have an item on each of the next.
    is_in_list = "[" in lines[0] and lines[0].endswith("},")
    return lines[1].startswith("{") and not (lines[0].endswith(("[", ":")) or is_in_list)


def _may_be_trace(line: str) -> bool:
    """False for a header, which follows a title that looks like a trace line."""
    return not (line[0].isalpha() and re.search("[,;\t]", line.partition("[")[0]))


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return False
    return True
