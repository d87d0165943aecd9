"""Arguments and options that several commands share.

A command's parameter whose type is a dataclass stands for all of that class's options.
"""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from chronicle.cli.progress import ProgressLine
from chronicle.events.options import READING_OPTIONS
from chronicle.readers.options import FormatOptions

if TYPE_CHECKING:
    from chronicle import Rules
    from chronicle.engine import Uncertainty
    from chronicle.events.decoder import Decoder
    from chronicle.readers import Stream

RulesPath = Annotated[Path, Argument(metavar="RULES", help="A .crs or Sigma file, or a folder of them.")]
SigmaPipelines = Annotated[
    list[str] | None, Option(metavar="NAME|FILE", help="A pySigma pipeline for Sigma rules, such as sysmon.")
]
EventPaths = Annotated[
    list[str], Argument(metavar="EVENTS", help="Files of events, in any order; - is standard input.")
]
Until = Annotated[
    str | None, Option(metavar="TIME", help="Nothing else happened before this time; oo for ever.")
]
BudgetFactor = Annotated[
    int, Option(min=1, metavar="N", help="Multiply what one key may use before it is set aside.")
]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="Beyond this, such as 2GB, state goes to disk (half of the machine's)."),
]


class Fault(Exception):
    """A fault in the user's rules or input. The command prints it and exits with status 1."""


class TimeUnit(StrEnum):
    s = "s"
    ms = "ms"
    us = "us"
    ns = "ns"


@dataclass
class RuleOptions:
    time_unit: Annotated[TimeUnit, Option(help="What a bare number counts, in rules and events.")] = (
        TimeUnit.s
    )
    table: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="A table for lookup(...).")] = None
    sigma_pipeline: SigmaPipelines = None

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        tables = {}
        for given in self.table or []:
            from chronicle.readers import read_records

            name, _, path = given.partition("=")
            if not (name and path):
                raise BadParameter(f"write NAME=FILE, not {given!r}", param_hint="--table")
            tables[name] = read_records(path)
        return tables

    def compile(self, path: Path) -> Rules:
        """The compiled rules. Their warnings go to standard error."""
        from chronicle import load

        pipelines = self.sigma_pipeline or ()
        rules = load(path, time_unit=self.time_unit.value, tables=self.tables(), sigma_pipeline=pipelines)
        for warning in rules.warnings:
            print(warning, file=sys.stderr)
        return rules

    def load(self, path: Path) -> Rules:
        """The compiled rules, ready to run."""
        rules = self.compile(path)
        for name in sorted(set(rules.tables_needed) - set(rules.tables)):
            raise Fault(f"the rules look into the table {name!r}; give it with --table {name}=FILE")
        return rules


def _reading(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Reading events")


def _shared(name: str) -> Any:
    option = READING_OPTIONS[name]
    return _reading(option.metavar, option.help, f"--{name.replace('_', '-')}")


@dataclass
class FieldOptions:
    time_field: Annotated[list[str] | None, _shared("time_field")] = None
    time_format: Annotated[str | None, _shared("time_format")] = None
    timezone: Annotated[str | None, _shared("timezone")] = None
    year: Annotated[str | None, _shared("year")] = None
    type_field: Annotated[str | None, _shared("type_field")] = None
    type: Annotated[str | None, _shared("type")] = None
    id_field: Annotated[str | None, _shared("id_field")] = None

    def decoder(self, unit: int) -> Decoder:
        from chronicle.events.decoder import Decoder, EventError

        try:
            return Decoder(
                unit,
                self.time_field,
                self.type_field,
                self.type,
                self.time_format,
                self.timezone,
                self.id_field,
                self.year,
            )
        except EventError as error:
            raise BadParameter(str(error), param_hint="--timezone or --year") from None

    def until(self, text: str | None, unit: int) -> int | None:
        """The watermark that `--until` names."""
        from chronicle.batch import until_time
        from chronicle.events.error import EventError

        try:
            return None if text is None else until_time(self.decoder(unit), text)
        except EventError as error:
            raise BadParameter(str(error), param_hint="--until") from None


@dataclass
class EventOptions(FieldOptions):
    encoding: Annotated[str | None, _shared("encoding")] = None
    decimal: Annotated[str | None, _shared("decimal")] = None
    input_format: Annotated[str | None, _shared("input_format")] = None
    line_pattern: Annotated[str | None, _shared("line_pattern")] = None
    records: Annotated[str | None, _shared("records")] = None
    sheet: Annotated[str | None, _shared("sheet")] = None
    unpivot: Annotated[str | None, _shared("unpivot")] = None
    keep: Annotated[list[str] | None, _shared("keep")] = None
    skip_bad: Annotated[bool, _reading("", "Count bad rows and go on.", "--skip-bad")] = False

    def format(self) -> FormatOptions:
        try:
            return FormatOptions.split(vars(self))[0]
        except ValueError as error:
            raise BadParameter(str(error)) from None

    def stream(self, paths: list[str], unit: int, rules: Rules | None = None) -> Stream:
        """The events of the files, merged by time."""
        from chronicle.readers.stream.mixed import MixedStream

        options = {name: getattr(self, name) for name in READING_OPTIONS}
        try:
            stream = MixedStream(paths, unit, self.skip_bad, options, rules)
        except ValueError as error:
            raise BadParameter(str(error)) from None
        stream.progress = ProgressLine()
        return stream

    def stream_for(self, paths: list[str], rules: Rules) -> Stream:
        """The same, for `rules` to run on."""
        return self.stream(paths, rules.unit, rules)


@dataclass
class UncertaintyOptions:
    probability_field: Annotated[
        str | None, _reading("NAME", "Each event happened with the probability in this field.")
    ] = None
    threshold: Annotated[float | None, _reading("P", "Hide results less probable than this (0.5).")] = None

    def uncertainty(self, skip_bad: bool = False) -> Uncertainty | None:
        from chronicle.engine import Uncertainty

        try:
            given = Uncertainty.of(self.probability_field, self.threshold)
        except ValueError as error:
            raise BadParameter(str(error), param_hint="--probability-field and --threshold") from None
        return given and replace(given, skip_bad=skip_bad)


def duration(text: str, unit: int, option: str) -> int:
    """Nanoseconds in a duration that is written as in a rule."""
    from chronicle.language import literals

    try:
        nanoseconds = literals.duration(text, unit)
    except ValueError:
        nanoseconds = -1
    if nanoseconds < 0:
        raise BadParameter(f"write a duration such as 30s, 5min or 7d, not {text!r}", param_hint=option)
    return nanoseconds


def memory_in_bytes(text: str | None) -> int:
    from chronicle.runtime.memory import size_in_bytes

    try:
        return size_in_bytes(text)
    except ValueError as error:
        raise BadParameter(str(error), param_hint="--memory") from None


def default_workers(spare: int = 0) -> int:
    """One for each core, less those to `spare`. Each worker parses every event, so more than a few add little."""
    return max(1, min((os.process_cpu_count() or 1) - spare, 4))


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer needs it: with each dataclass parameter spread out into its fields."""
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [p for name in own for p in (members[name].values() if name in groups else [own[name]])]

    @wraps(command)
    def call(**given: Any) -> None:
        built = {name: groups[name](**{key: given.pop(key) for key in members[name]}) for name in groups}
        command(**given, **built)

    call.__annotations__ = {p.name: p.annotation for p in spread}
    vars(call)["__signature__"] = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])
    return call
