"""`chronicle run`: recognize chronicles in files of events."""

import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from chronicle.batch import Run, until_in
from chronicle.batch.hints import Seen, fields_read, hints
from chronicle.cli import pictures
from chronicle.cli.options import (
    BudgetFactor,
    EventOptions,
    EventPaths,
    Fault,
    RuleOptions,
    RulesPath,
    UncertaintyOptions,
    Until,
    duration,
)
from chronicle.cli.output import OutputOptions, ResultWriter
from chronicle.cli.progress import NoteOptions
from chronicle.compiler import Rules
from chronicle.compiler.planning.order import Planner, time_order
from chronicle.engine import Budget, Result, engine_for
from chronicle.events.time import FOREVER


class Plan(StrEnum):
    auto = "auto"
    time = "time"


@dataclass
class EngineOptions:
    plan: Annotated[Plan, Option(help="Start from the rarest event, or go in order of time.")] = Plan.auto
    budget: BudgetFactor = 1

    def planner(self) -> Planner | None:
        return time_order if self.plan == Plan.time else None

    def limits(self) -> Budget:
        return Budget().times(self.budget)


def run(
    rules: RulesPath,
    events: EventPaths,
    *,
    printing: OutputOptions,
    noting: NoteOptions,
    until: Until = None,
    follow: Annotated[bool, Option("--follow", help="Read a live pipe, and print results at once.")] = False,
    lateness: Annotated[
        str, Option(metavar="DURATION", help="With --follow: how far out of order events may come.")
    ] = "5s",
    max_lateness: Annotated[
        str, Option(metavar="DURATION", help="With --follow: the widest spread of delays that is waited for.")
    ] = "2min",
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with a timeline of the run.")
    ] = None,
    spark: Annotated[
        str | None, Option(metavar="MASTER", help="Run on Apache Spark: local[4], or spark://HOST:PORT.")
    ] = None,
    compiling: RuleOptions,
    running: EngineOptions,
    reading: EventOptions,
    doubting: UncertaintyOptions,
) -> None:
    """Print the recognitions in files of events, in order of time."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", write_through=False)
    uncertainty = doubting.uncertainty(reading.skip_bad)
    compiled = printing.selected(compiling.load(rules))
    # Refuse a bad --until before the events are read.
    reading.until(until, compiled.unit)
    if spark is not None:
        from chronicle.cli.spark import run_on_spark

        if follow or report or uncertainty or running.planner():
            others = "--follow, --report, --plan or --probability-field"
            raise BadParameter(f"it cannot be combined with {others}", param_hint="--spark")
        return run_on_spark(spark, compiled, events, reading, until, running.limits(), printing, noting)
    if report is not None:
        if follow or str(report) == "-":
            raise BadParameter("it needs a file, and events that end", param_hint="--report")
        pictures.check_destination(report, ".html", "--report")
    if follow:
        from chronicle.cli.follow import follow_pipes
        from chronicle.runtime.clock import Clock
        from chronicle.runtime.source import Lateness

        engine = engine_for(
            uncertainty, compiled, reading.decoder(compiled.unit), running.limits(), running.planner()
        )
        margin = duration(lateness, compiled.unit, "--lateness")
        clock = Clock("auto", Lateness(margin, duration(max_lateness, compiled.unit, "--max-lateness")))
        notes = follow_pipes(
            compiled, engine, events, reading, clock, until, printing.writer(compiled, bool(uncertainty))
        )
    else:
        stream = reading.stream(events, compiled.unit)
        stream.only = None if report else compiled.types
        job = Run(compiled, stream, until_in(stream, until), running.planner(), running.limits(), uncertainty)
        # Read the input first, so that an error in it comes before any output, even a header.
        job.stream.runs()
        writer = printing.writer(compiled, bool(uncertainty))
        if report is None:
            _print_results(job, writer, lambda results: None)
            notes = [] if noting.quiet else _notes(job, compiled)
        else:
            notes = _print_and_report(
                job, writer, report, f"{rules.name} on {', '.join(Path(one).name for one in events)}"
            )
        engine = job.engine
    noting.note(*notes, *engine.notes())
    if engine.suspended:
        reasons = [f"{name!r} was suspended: {reason}" for name, reason in engine.suspended.items()]
        raise Fault("\n".join([*reasons, "the results are incomplete; tighten the rule, or raise --budget"]))


def _print_and_report(job: Run, writer: ResultWriter, path: Path, title: str) -> list[str]:
    from chronicle.pictures.report import RunReport

    report = RunReport(job.rules, writer.names, job.stream, job.until)
    _print_results(job, writer, report.add)
    notes = _notes(job, job.rules)
    suspended = [f"{name!r} was suspended: {reason}" for name, reason in job.engine.suspended.items()]
    pictures.save(path, report.page(title, suspended + notes))
    return notes


def _print_results(job: Run, writer: ResultWriter, also: Callable[[list[Result]], None]) -> None:
    progress, first, last = job.stream.progress, job.stream.earliest, job.stream.latest
    for results in job.in_order() if writer.shows_order else job.as_decided():
        if results and sys.stdout.isatty():
            progress("")
        writer.write(results)
        also(results)
        progress(f"recognizing: {min((job.engine.watermark - first) / (last + 1 - first), 1):.0%}")
    progress("")
    writer.close()


def _notes(job: Run, rules: Rules) -> list[str]:
    stream = job.stream
    notes = stream.notes(fields_read(rules))
    if job.until is not None and -FOREVER < job.until <= stream.latest:
        notes.append("--until is not past the last event, so it changed nothing")
    return notes + hints(rules, job.engine, Seen.of(stream))
