"""Writes results as JSON Lines, as CSV, as a table for people, or as counts."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from typer import BadParameter, Option

from chronicle.batch.frames import Columns
from chronicle.compiler import Rules
from chronicle.engine import Result
from chronicle.language.diagnostics import did_you_mean

_AT_ONCE = 2000
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMERAL = re.compile(r"[-+]?[0-9]*\.?[0-9]+")
_json = msgspec.json.Encoder(enc_hook=str)


class ResultFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


@dataclass
class OutputOptions:
    format: Annotated[ResultFormat | None, Option(help="A table on a terminal, else jsonl.")] = None
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Print only this rule's results.")] = None
    count: Annotated[bool, Option("--count", help="Print only how many results each rule has.")] = False

    def selected(self, rules: Rules) -> Rules:
        """The rules that are needed for what is printed."""
        names = self.names(rules)
        return rules.only(rule for rule in rules.ordered if rule.name in names) if self.only else rules

    def writer(self, rules: Rules, uncertain: bool = False) -> ResultWriter:
        format = self.format or (ResultFormat.table if sys.stdout.isatty() else ResultFormat.jsonl)
        writers = {
            ResultFormat.table: TableWriter,
            ResultFormat.jsonl: JsonLinesWriter,
            ResultFormat.csv: CsvWriter,
        }
        return (CountsWriter if self.count else writers[format])(rules, self.names(rules), uncertain)

    def names(self, rules: Rules) -> list[str]:
        asked = [name.strip() for given in self.only or [] for name in given.split(",")]
        for name in set(asked) - set(rules.names):
            offer = did_you_mean(name, rules.names, f"there are {', '.join(rules.names[:20])}")
            raise BadParameter(f"no chronicle or state is named {name!r}; {offer}", param_hint="--only")
        for name in set(asked) - set(rules.public_names):
            raise BadParameter(f"{name!r} is private, and so is in no output", param_hint="--only")
        return [name for name in rules.public_names if name in asked or not asked]


class ResultWriter:
    shows_order = True

    def __init__(self, rules: Rules, names: list[str], uncertain: bool = False) -> None:
        self.rules = rules
        self.uncertain = uncertain
        self.names = names
        self._wanted = None if names == rules.public_names else set(names)
        self._open()

    def write(self, results: Sequence[Result]) -> None:
        wanted = results if self._wanted is None else [one for one in results if one.name in self._wanted]
        for start in range(0, len(wanted), _AT_ONCE):
            self._write(wanted[start : start + _AT_ONCE])
        sys.stdout.flush()

    def portable(self, result: Result) -> Any:
        """What another process sends for its record."""
        return result.record()

    def _open(self) -> None:
        """Get ready for the first result."""

    def _write(self, results: Sequence[Result]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Write what only the end can tell."""


class JsonLinesWriter(ResultWriter):
    def portable(self, result: Result) -> Any:
        return msgspec.Raw(_json.encode(result.record()))

    def _write(self, results: Sequence[Result]) -> None:
        sys.stdout.buffer.write(_json.encode_lines([result.record() for result in results]))


class CountsWriter(ResultWriter):
    shows_order = False

    def _open(self) -> None:
        self._counts = Counter(dict.fromkeys(self.names, 0))

    def _write(self, results: Sequence[Result]) -> None:
        self._counts.update(map(attrgetter("name"), results))

    def close(self) -> None:
        sys.stdout.buffer.write(msgspec.json.format(_json.encode(dict(self._counts)), indent=0) + b"\n")


class CsvWriter(ResultWriter):
    """Writes a column for each variable and each `meta` key. Text that looks like a spreadsheet formula is escaped."""

    def _open(self) -> None:
        self._columns = Columns(self.rules, self.names, self.uncertain)
        self._rows = csv.writer(sys.stdout, lineterminator="\n")
        self._rows.writerow(self._columns.names)

    def _write(self, results: Sequence[Result]) -> None:
        self._rows.writerows(map(harmless, self._columns.row(result)) for result in results)


class TableWriter(ResultWriter):
    """Writes columns that widen as needed, so that rows can be shown as they come."""

    def _open(self) -> None:
        self._heading = [["TIME", "RECOGNIZED", "SINCE", ""]]
        self._widths = [0, 0, 0, 0]

    def _write(self, results: Sequence[Result]) -> None:
        rows = self._heading + [[visible(cell) for cell in _shown(result.record())] for result in results]
        self._heading = []
        columns = zip(self._widths, *rows, strict=True)
        self._widths = [max(width, min(60, max(map(len, cells)))) for width, *cells in columns]
        for row in rows:
            print("  ".join(map(str.ljust, row, self._widths, strict=False)).rstrip())

    def close(self) -> None:
        if self._heading:
            print("nothing was recognized", file=sys.stderr)


def _shown(record: dict[str, Any]) -> list[object]:
    name = record.get("chronicle") or record["state"]
    name += f"[{', '.join(map(_text, record['args']))}]" if record["args"] else ""
    details = {
        **(record.get("meta") or {}),
        **{key: record[key] for key in ("merged", "probability") if key in record},
    }
    notes = [f"{key}={_text(value)}" for key, value in details.items()]
    if "state" not in record:
        return [record["time"], name, record["start"], "  ".join(notes)]
    name += "" if record["value"] is True else f":{_text(record['value'])}"
    time, fate = ("-", "still holds") if record["end"] is None else (record["end"], "ended")
    return [time, name, record["start"], "  ".join([fate, *notes])]


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else _json.encode(value).decode()


def visible(value: object) -> str:
    """Text that cannot move the cursor or colour the terminal."""
    text = _text(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def harmless(value: object) -> object:
    if not isinstance(value, str):
        return value if type(value) is int else _text(value)
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(value) and not _NUMERAL.fullmatch(value) else text
