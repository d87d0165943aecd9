"""Runs a case, the way `chronicle run` would, and says how it went."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Literal

from chronicle import RuleError, Rules
from chronicle.batch import Run
from chronicle.batch.hints import Seen, fields_read, hints
from chronicle.batch.summary import Summary
from chronicle.events.decoder import EventError
from chronicle.language.diagnostics import did_you_mean
from chronicle.testing import inputs, messages, results
from chronicle.testing.script import CHECKS, Case, ScriptError, read_script


@dataclass
class CaseOutcome:
    path: Path
    line: int
    name: str
    status: Literal["passed", "failed", "broken"]  # a broken test could not be run
    report: str = ""
    seconds: float = 0.0


def run_file(path: Path, containing: str = "") -> Iterator[CaseOutcome]:
    """The outcome of each case of the file that has `containing` in its name."""
    try:
        cases = read_script(path)
    except (ScriptError, OSError) as error:
        yield CaseOutcome(path, 1, "reading the file", "broken", _worded(error))
    else:
        yield from (run_case(case) for case in cases if containing.casefold() in case.name.casefold())


def run_case(case: Case) -> CaseOutcome:
    outcome = CaseOutcome(case.path, case.line, case.name, "passed")
    began = perf_counter()
    try:
        if rows := _differences(case):
            outcome.status, outcome.report = "failed", "\n".join(rows)
    except (ScriptError, EventError, OSError) as error:
        outcome.status, outcome.report = "broken", _worded(error)
    outcome.seconds = perf_counter() - began
    return outcome


def _worded(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: error: {error.strerror}"
    return str(error)


def _differences(case: Case) -> list[str]:
    expect, errors, warnings = map(case.sections.get, CHECKS)
    if not (expect or errors or warnings):
        raise ScriptError(case.path, case.line, "the test checks nothing", "add `expect` or `errors`")
    if expect and errors and any(errors.lines()):
        raise expect.fault("rules that have `errors` give no results to expect")
    offset = inputs.rules_offset(case)
    try:
        rules = inputs.compiled_rules(case)
    except RuleError as error:
        return messages.differences(errors, error.diagnostics, offset) if errors else [str(error)]
    rows = messages.differences(errors, [], offset) if errors else []
    rows += messages.differences(warnings, rules.warnings, offset) if warnings else []
    return rows + (_result_differences(case, rules) if expect else [])


def _result_differences(case: Case, rules: Rules) -> list[str]:
    for table in sorted(rules.tables_needed):
        if f"table {table}" not in case.sections:
            fix = f"give it with `table {table} FILE`"
            raise ScriptError(case.path, case.line, f"the rules look into the table {table!r}", fix)
    decoder = inputs.time_decoder(case, rules.unit)
    names = _compared_names(case, rules)
    expected = results.expected_results(case.sections["expect"], decoder)
    run = Run(rules, inputs.event_stream(case, rules), inputs.final_watermark(case, rules.unit))
    found = [results.found_result(result, decoder) for result in run if result.name in names]
    rows = [f"{name} was suspended: {reason}" for name, reason in run.engine.suspended.items()]
    rows += results.differences(expected, found)
    if any(row.startswith("missing") for row in rows):
        rows += [f"note: {note}" for note in _notes(expected, names, run)]
    return rows


def _compared_names(case: Case, rules: Rules) -> set[str]:
    only = case.sections.get("only")
    if only is None:
        return set(rules.names)
    names = set(only.word().replace(",", " ").split())
    for name in sorted(names - set(rules.names)):
        raise only.fault(f"no rule is called {name!r}", did_you_mean(name, rules.names))
    return names


def _notes(expected: list[results.Expected], names: set[str], run: Run) -> Iterator[str]:
    """Likely reasons for a failure."""
    for name in sorted({wanted.key.name for wanted in expected} - names):
        fix = did_you_mean(name, names, "see `rules` and `only`")
        yield f"no rule under test is called {name!r}; {fix}"
    yield from run.stream.notes(fields_read(run.rules))
    yield from hints(run.rules, Summary.of(run.engine, run.rules), Seen.of(run.stream))
