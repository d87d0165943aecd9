"""Compares the results of a run with the `expect` section."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from chronicle.engine import Result, StateInterval
from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import FOREVER
from chronicle.events.values import TRUE, canonical, cell
from chronicle.readers.trace import parse_line
from chronicle.testing.pairing import pair_up
from chronicle.testing.script import QUOTED, Section

_WITH = re.compile(rf"""((?:{QUOTED}|[^"])+?)\s+with\s+([^\s\[=]+\s*=.*)""")
_DETAIL = re.compile(rf"([^\s,=]+)\s*=\s*({QUOTED}|[^,]*)|[^\s,]+")
_BARE = re.compile(r"[^\W\d]\w*")
_MOST_SHOWN = 50


class Key(NamedTuple):
    """The part of a result that every expectation states. A state's time is its end; a recognition's value is true."""

    time: int
    name: str
    args: object
    value: object


@dataclass
class Found:
    key: Key
    start: int
    record: dict[str, Any]

    def text(self, paths: list[str]) -> str:
        """As it would be written under `expect`, with the details at `paths`."""
        record = self.record
        end = record.get("time", record["end"])
        is_instant = "time" in record and record["start"] == end
        when = end if is_instant else f"[{record['start']}, {'oo' if end is None else end}]"
        args = f"[{', '.join(map(_formatted, record['args']))}]" if record["args"] else ""
        value = "" if self.key.value == TRUE else f":{_formatted(record['value'])}"
        details = ", ".join(f"{path}={_formatted(_at(record, path))}" for path in paths)
        return f"{when} {_formatted(self.key.name)}{args}{value}" + (f" with {details}" if details else "")


@dataclass
class Expected:
    key: Key
    start: int | None
    details: dict[str, Any]
    line: int
    text: str

    def fits(self, found: Found) -> bool:
        """Whether a result with the same key also has the start and the details."""
        return self.start in (None, found.start) and all(
            _formatted(_at(found.record, path)) == _formatted(value) for path, value in self.details.items()
        )


def expected_results(section: Section, decoder: Decoder) -> list[Expected]:
    expected = []
    for line, text in section.items():
        try:
            expected.append(_expected(line, text, decoder))
        except EventError as error:
            fix = "a result is written `340 overheated[p4]`, and a state `[10, 70] jammed[north]`"
            raise section.fault(str(error), fix, line) from None
    return expected


def found_result(result: Result, decoder: Decoder) -> Found:
    record = result.record()
    args = canonical(record["args"])
    if isinstance(result, StateInterval):
        end = FOREVER if result.ended is None else result.ended
        return Found(Key(end, result.name, args, canonical(record["value"])), result.began, record)
    return Found(Key(result.instant, result.name, args, TRUE), decoder.time(record["start"]), record)


def differences(expected: list[Expected], found: list[Found]) -> list[str]:
    """A line for each result that is missing or unexpected, in order of time."""
    groups: dict[Key, tuple[list[Expected], list[Found]]] = defaultdict(lambda: ([], []))
    for wanted in expected:
        groups[wanted.key][0].append(wanted)
    for result in found:
        groups[result.key][1].append(result)
    rows = []
    for key in sorted(groups, key=lambda key: key.time):
        missing, unexpected = _unpaired(*groups[key])
        paths = list(dict.fromkeys(path for wanted in missing for path in wanted.details))
        rows += [f"missing     {wanted.text}    (line {wanted.line})" for wanted in missing]
        rows += [f"unexpected  {result.text(paths)}" for result in unexpected]
    more = len(rows) - _MOST_SHOWN
    return [*rows[:_MOST_SHOWN], f"and {more} more"] if more > 0 else rows


def _unpaired(expected: list[Expected], found: list[Found]) -> tuple[list[Expected], list[Found]]:
    """What is left after pairing the results of one key. A vague expectation fits any, so those are only counted."""
    precise = [one for one in expected if one.start is not None or one.details]
    vague = [one for one in expected if one.start is None and not one.details]
    missing, left = pair_up(precise, found, Expected.fits)
    return sorted(missing + vague[len(left) :], key=lambda one: one.line), left[len(vague) :]


def _expected(line: int, text: str, decoder: Decoder) -> Expected:
    detailed = _WITH.fullmatch(text)
    written = parse_line(detailed[1] if detailed else text)
    for name in sorted(written.keys() - {"time", "start", "type", "args", "value"}):
        raise EventError(f"arguments go by position here, so write {name!r} as `with bindings.{name}=...`")
    time = FOREVER if written["time"] == "oo" else decoder.time(written["time"])
    key = Key(
        time, written["type"], canonical(written.get("args", [])), canonical(written.get("value", True))
    )
    start = decoder.time(written["start"]) if "start" in written else None
    return Expected(key, start, _details(detailed[2]) if detailed else {}, line, text)


def _details(text: str) -> dict[str, Any]:
    details = {}
    for path, value in _DETAIL.findall(text):
        if not path:
            raise EventError(f"`with` takes NAME=VALUE pairs, not {text!r}")
        details[path] = parse_line(f"0 result[field={value}]").get("field")
    return details


def _at(value: Any, path: str) -> object:
    for step in path.split("."):
        if isinstance(value, list):
            value = {str(at): item for at, item in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _formatted(value: object) -> str:
    if isinstance(value, float):
        value = canonical(value)
    bare = isinstance(value, str) and _BARE.fullmatch(value) and cell(value) == value
    return str(value) if bare else json.dumps(value, ensure_ascii=False, default=str)
