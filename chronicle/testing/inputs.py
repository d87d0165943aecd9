"""The rules, tables and events that a case gives, inline or by file."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import dedent
from typing import Any

from chronicle import Rules, compile, load
from chronicle.batch import until_time
from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import FOREVER, UNITS
from chronicle.loading import RULE_SUFFIXES
from chronicle.readers import Stream, read_records
from chronicle.readers.body import parse_body
from chronicle.readers.options import FormatOptions, own_options
from chronicle.readers.stream.mixed import MixedStream
from chronicle.readers.trace import parse_line
from chronicle.testing.script import READING, Case, ScriptError, Section


def compiled_rules(case: Case) -> Rules:
    """The case's rules; if it gives none, those of the rule file that has its file's name."""
    keywords = ("rules", "table", "time-unit", "sigma-pipeline")
    sections = [one for one in case.sections.values() if one.keyword in keywords]
    key = tuple((one.keyword, one.rest, one.line if one.text.strip() else 0) for one in sections)
    if key not in case.compiled:
        case.compiled.clear()
        case.compiled[key] = _compile(case)
    return case.compiled[key]


def _compile(case: Case) -> Rules:
    unit = _time_unit(case)
    tables = {s.words()[0]: _table(s) for s in case.sections.values() if s.keyword == "table"}
    section = case.sections.get("rules")
    if section is None:
        candidates = [case.path.with_suffix(suffix) for suffix in RULE_SUFFIXES]
        beside = next(filter(Path.is_file, candidates), candidates[0])
        if not beside.is_file():
            raise ScriptError(case.path, case.line, f"the test gives no `rules`, and there is no {beside}")
        return load(beside, time_unit=unit, tables=tables, sigma_pipeline=_pipelines(case))
    if file := _file_or_body(section, section.words()):
        return load(file, time_unit=unit, tables=tables, sigma_pipeline=_pipelines(case))
    # Leading blank lines make the compiler report the line numbers of the test file.
    return compile("\n" * section.line + section.text, name=str(case.path), time_unit=unit, tables=tables)


def _pipelines(case: Case) -> list[str | Path]:
    if (section := case.sections.get("sigma-pipeline")) is None:
        return []
    return [_existing(section, word) if Path(word).suffix else word for word in section.words()]


def rules_offset(case: Case) -> int:
    """How many lines the compiler counts before the first line of the rules."""
    section = case.sections.get("rules")
    return section.line if section and not section.words() else 0


def event_stream(case: Case, rules: Rules) -> Stream:
    section = case.sections.get("events")
    if section is None:
        raise ScriptError(case.path, case.line, "the test has `expect` but no `events`")
    options = _reading_options(case, READING)
    sources: list[Any] = [_event_file(section, word) for word in section.words()]
    if lines := list(section.items()):
        records = [_record(section, line, text) for line, text in lines]
        format, fields = FormatOptions.split(options)
        # A record that will be reshaped is not yet an event.
        if not (format.records or format.unpivot):
            for index, reason in Decoder(rules.unit, **fields).decode(records).rejected:
                raise section.fault(reason, line=lines[index][0])
        sources.append(records)
    return MixedStream(sources or [[]], rules.unit, False, options, rules)


def _event_file(section: Section, word: str) -> str:
    """The file's path, followed by any options of its own."""
    if (path := section.path.parent / word).exists():
        return str(path)
    try:
        name, _ = own_options(word)
    except EventError as error:
        raise section.fault(str(error)) from None
    return f"{_existing(section, name)}{word.removeprefix(name)}"


def time_decoder(case: Case, unit: int) -> Decoder:
    """Reads the times that the test itself writes, which are numbers or ISO 8601 whatever the events use."""
    return Decoder(unit, **_reading_options(case, ["timezone"]))


def final_watermark(case: Case, unit: int) -> int | None:
    """The watermark after the last event: for ever, unless the case says otherwise. None stops at that event."""
    section = case.sections.get("until")
    if section is None:
        return FOREVER
    try:
        return None if section.word() == "end" else until_time(time_decoder(case, unit), section.word())
    except EventError as error:
        raise section.fault(str(error), "`until` takes a time, `end` or `oo`") from None


def _time_unit(case: Case) -> str:
    section = case.sections.get("time-unit")
    if section and section.word() not in UNITS:
        raise section.fault(f"the time unit is one of {', '.join(UNITS)}")
    return section.word() if section else "s"


def _reading_options(case: Case, keywords: Iterable[str]) -> dict[str, Any]:
    """They are checked one at a time, so that a wrong one is reported at its own line."""
    given: dict[str, Any] = {}
    for section in filter(None, map(case.sections.get, keywords)):
        values = [one.word() for one in (section, *section.repeats)]
        given[section.keyword.replace("-", "_")] = values if READING[section.keyword].repeats else values[0]
        try:
            Decoder(**FormatOptions.split(given)[1])
        except EventError as error:
            raise section.fault(str(error)) from None
    return given


def _record(section: Section, line: int, text: str) -> Any:
    try:
        return parse_body(text.encode(), "application/json")[0] if text.startswith("{") else parse_line(text)
    except EventError as error:
        raise section.fault(str(error), line=line) from None


def _table(section: Section) -> list[dict[str, Any]]:
    if file := _file_or_body(section, section.words()[1:]):
        return read_records(str(file))
    try:
        rows = parse_body(dedent(section.text).strip().encode(), "text/csv")
    except EventError as error:
        rows = [error]
    for row in rows:
        if isinstance(row, EventError):
            raise section.fault(f"cannot read the table: {row}")
    return rows


def _file_or_body(section: Section, words: list[str]) -> Path | None:
    if bool(words) == bool(section.text.strip()):
        raise section.fault(f"`{section.keyword}` takes either a file on its line or indented lines below it")
    return _existing(section, " ".join(words)) if words else None


def _existing(section: Section, name: str) -> Path:
    path = section.path.parent / name
    if not path.exists():
        raise section.fault(
            f"there is no file {path}", f"inline {section.keyword} go on indented lines below"
        )
    return path
