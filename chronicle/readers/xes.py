"""XES (IEEE 1849), the format of process mining. A trace's attributes reach its events as `case:NAME`."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn
from xml.parsers import expat

import msgspec

from chronicle.events.event import Record
from chronicle.readers import json_lines
from chronicle.readers.block import BadFile, Dialect, Documents
from chronicle.readers.nesting import DEEPEST, TOO_DEEP

# A trace's attributes are limited to this many bytes, since each of its events gets a copy.
_LONGEST_CASE = 64 << 10
_EVENTS_A_BLOCK = 2500
_END_OF_TRACE = b"</trace>"
# This many bytes wait for the end of their trace, in the hope of the short cut.
_LONGEST_AWAITED = 4 << 20


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    # With --encoding the text is UTF-8 by now, whatever it declares.
    log = _Log("utf-8" if dialect.encoding else None)
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        if not log.is_between_traces:
            first, end, data = data.partition(_END_OF_TRACE)
            yield from log.read(first + end, is_last=False)
        traces, end, rest = data.rpartition(_END_OF_TRACE)
        if end:
            yield from log.read_traces(traces + end, dialect)
        if len(rest) > _LONGEST_AWAITED:
            yield from log.read(rest, is_last=False)
            rest = b""
    yield from log.read(rest, is_last=True)


class _Log:
    def __init__(self, encoding: str | None) -> None:
        self._parser = expat.ParserCreate(encoding)
        # For each open element, the dict or list that takes its children, or None.
        self._path: list[Any] = []
        self._parser.StartElementHandler = self._open
        self._parser.EndElementHandler = lambda _: self._path.pop()
        self._parser.EntityDeclHandler = lambda *_: self._refuse("XES has no entity declarations")
        # The events not yet given out, each with its line and its trace's attributes.
        self._events: list[tuple[Record, int, Record]] = []
        # How many of them are complete, because they came before the log's latest child.
        self._whole = 0
        # Whether the last bytes closed a trace, and the line on which they did.
        self.is_between_traces = False
        self._line = 1
        self._is_utf8 = True
        self._parser.XmlDeclHandler = None if encoding else self._declare

    def _declare(self, version: str, encoding: str | None, standalone: int) -> None:
        self._is_utf8 = (encoding or "utf-8").lower() == "utf-8"

    def read_traces(self, traces: bytes, dialect: Dialect) -> Iterator[Documents]:
        """The same as `read` for whole traces, which may take the short cut."""
        from chronicle.readers.xes_columns import as_json_lines

        may_cut = self.is_between_traces and (self._is_utf8 or traces.isascii())
        if not (may_cut and (short := as_json_lines(traces, self._line, _LONGEST_CASE))):
            yield from self.read(traces, is_last=False)
            return
        events, places, last = short
        # The parser goes on counting lines.
        self._parser.Parse(b" " + b"\n" * (last - self._line), False)
        self._line = last
        yield json_lines.parse(events, places, dialect)

    def read(self, chunk: bytes, is_last: bool) -> Iterator[Documents]:
        """The events of the traces that have ended. A trace's attributes may follow its events."""
        try:
            self._parse(chunk, is_last)
        except expat.ExpatError as error:
            raise BadFile(f"not valid XML: {expat.ErrorString(error.code)}", error.lineno) from None
        except BadFile:
            raise
        except LookupError, ValueError:
            self._refuse("the XML declares an encoding that cannot be read; name it with --encoding")
        done = len(self._events) if len(self._path) <= 1 else self._whole
        events, self._events, self._whole = self._events[:done], self._events[done:], 0
        for line, case in {id(case): (line, case) for _, line, case in events}.values():
            if len(msgspec.json.encode(case)) > _LONGEST_CASE:
                raise BadFile(f"the trace's attributes take more than {_LONGEST_CASE >> 10} kB", line)
        for start in range(0, len(events), _EVENTS_A_BLOCK):
            some = events[start : start + _EVENTS_A_BLOCK]
            yield Documents([event | case for event, _, case in some], [line for _, line, _ in some])

    def _parse(self, chunk: bytes, is_last: bool) -> None:
        """Only the change of depth shows that an end tag was no part of a comment."""
        end = _END_OF_TRACE if chunk.endswith(_END_OF_TRACE) else b""
        self._parser.Parse(chunk.removesuffix(end), False)
        depth = len(self._path)
        self._parser.Parse(end, is_last)
        self.is_between_traces = (depth, len(self._path)) == (2, 1)
        self._line = self._parser.CurrentLineNumber

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        """The first branch is a short cut for a plain attribute of an event, which nearly every element is."""
        path = self._path
        if tag in _READERS and "value" in attributes and path and type(parent := path[-1]) is dict:
            text = attributes["value"]
            parent[attributes.get("key", "")] = text if tag == "string" else _READERS[tag](text)
            path.append(None)
        else:
            path.append(self._opened(tag.rpartition(":")[2], attributes))

    def _opened(self, tag: str, attributes: dict[str, str]) -> Any:
        """What takes the element's children."""
        path = self._path
        if not path:
            if tag != "log":
                self._refuse(
                    f"this is XML but not XES: it opens with <{tag}>, not <log>; convert it to JSON Lines or CSV"
                )
            return None
        if len(path) == 1:
            self._whole = len(self._events)
        if tag == "event" and (len(path) == 1 or (len(path) == 2 and type(path[1]) is _Case)):
            event: Record = {}
            self._events.append((event, self._parser.CurrentLineNumber, path[1] if path[1:] else {}))
            return event
        if tag == "trace" and len(path) == 1:
            return _Case()
        if tag in ("event", "trace"):
            self._refuse(f"<{tag}> cannot stand here; is a closing tag misplaced?")
        if len(path) > DEEPEST:
            self._refuse(TOO_DEEP)
        return path[-1] if tag == "values" else _attribute(path[-1], tag, attributes)

    def _refuse(self, cause: str) -> NoReturn:
        raise BadFile(cause, self._parser.CurrentLineNumber)


class _Case(dict[str, Any]):
    """A trace's attributes."""

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(f"case:{name}", value)


def _attribute(parent: Any, tag: str, attributes: dict[str, str]) -> Any:
    children: Any = [] if tag == "list" else {} if tag == "container" else None
    text = attributes.get("value")
    value = children if children is not None or text is None else _READERS.get(tag, str)(text)
    if isinstance(parent, list):
        parent.append(value)
    elif parent is not None:
        parent[attributes.get("key", "")] = value
    return children


def _number(convert: Callable[[str], float]) -> Callable[[str], object]:
    def read(text: str) -> object:
        try:
            number = convert(text)
        except ValueError:
            return text
        return None if isinstance(number, float) and not math.isfinite(number) else number

    return read


_READERS: dict[str, Callable[[str], object]] = {
    "string": str,
    "date": str,
    "int": _number(int),
    "float": _number(float),
    "boolean": lambda text: text.strip().lower() in ("true", "1"),
}
