"""The CRS trace: `16338 qrs[normal]`, `[200, 400] unit_a`, `12 login[user=ann]`, `3 valve[v1]:open`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from chronicle.events.error import EventError, quoted
from chronicle.events.event import Record
from chronicle.events.values import cell
from chronicle.readers.block import Dialect, Documents
from chronicle.readers.lines import numbered_lines, parse_each

_LONGEST_CACHED = 200
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'[^']*+'"""
_LINE = re.compile(
    rf"""\s*+(?: \[ \s*+(?P<start>[^\s,\]]++) \s*+,\s*+ (?P<end>[^\s,\]]++) \s*+\] \s*+
              | (?P<time>[^\s,;\[]++(?:\ \d\d:\d\d\S*+)?+) \s+ )
        (?P<type>{_QUOTED}|[^\s\[\]:,;"']++) \s*+
        (?: \[ (?P<inside>(?:[^\]"']++|{_QUOTED}|[^\]"])*+) \] )? \s*+
        (?: : \s*+ (?P<value>{_QUOTED}|[^\s;]++) )? \s*+ ;? \s*+ (?:(?://|\#).*)?""",
    re.VERBOSE,
)
_ITEM = re.compile(rf"""\s*+(?:({_QUOTED}|[^,="]++)\s*+=\s*+)?({_QUOTED}|[^,"]*+)\s*+(,|\Z)""")


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    for lines, places in numbered_lines(chunks):
        yield parse_each(lines, places, parse_line)


def is_trace(line: str) -> bool:
    found = _LINE.fullmatch(line)
    return found is not None and (found["time"] or found["end"]).lstrip("+-.")[:1].isdigit()


def parse_line(line: str) -> Record:
    """The record that one line describes. Bare values are read as cells are; quoted ones stay text."""
    found = _LINE.fullmatch(line.rstrip())
    if found is None:
        raise EventError(f"{quoted(line.strip())} is not a trace line, such as: 12 login[ann]")
    start, end, time, kind, inside, state = found.groups()
    record: Record = {"type": _unquoted(kind) if kind[0] in "\"'" else kind, "time": cell(time or end)}
    if start:
        record["start"] = cell(start)
    for name, value in _items(inside) if inside else ():
        if name is None:
            record.setdefault("args", []).append(value)
        elif name in record or name == "args":
            raise EventError(f"the line gives {name!r} twice")
        else:
            record[name] = value
    if state:
        record["value"] = _value(state)
    return record


def _items(inside: str) -> Iterable[tuple[str | None, object]]:
    if '"' in inside or "'" in inside or len(inside) > _LONGEST_CACHED or inside.isspace():
        return _scanned(inside)
    return map(_bare_item, inside.split(","))


@lru_cache(maxsize=1 << 14)
def _bare_item(text: str) -> tuple[str | None, object]:
    """Arguments repeat from line to line."""
    return next(_scanned(text), (None, None))


def _scanned(inside: str) -> Iterator[tuple[str | None, object]]:
    position, more = 0, bool(inside.strip())
    while more:
        item = _ITEM.match(inside, position)
        if item is None:
            raise EventError(f"cannot read the arguments {quoted(inside)}; is a comma or a quote missing?")
        yield item[1] and _unquoted(item[1].strip()), _value(item[2].strip())
        position, more = item.end(), bool(item[3])


def _value(text: str) -> object:
    bare = _unquoted(text)
    return cell(text) if bare == text else bare


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "\"'":
        return text
    return text[1:-1].replace('\\"', '"')
