"""`chronicle run`: recognize chronicles in files of events."""

import io
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from chronicle.batch import Run, until_in
from chronicle.batch.hints import Seen, fields_read, hints
from chronicle.batch.profile import Profile
from chronicle.batch.summary import Summary
from chronicle.cli import pictures
from chronicle.cli.options import (
    BudgetFactor,
    EventOptions,
    EventPaths,
    Fault,
    Memory,
    RuleOptions,
    RulesPath,
    UncertaintyOptions,
    Until,
    default_workers,
    duration,
    memory_in_bytes,
)
from chronicle.cli.output import OutputOptions, ResultWriter
from chronicle.cli.progress import NoteOptions
from chronicle.compiler import Rules
from chronicle.compiler.planning.order import Planner, time_order
from chronicle.engine import Budget, Result
from chronicle.events.time import FOREVER
from chronicle.readers.options import own_options
from chronicle.runtime.spilling import bounded_engine


class Plan(StrEnum):
    auto = "auto"
    time = "time"


@dataclass
class EngineOptions:
    plan: Annotated[Plan, Option(help="Start from the rarest event, or go in order of time.")] = Plan.auto
    budget: BudgetFactor = 1
    memory: Memory = None
    workers: Annotated[
        int | None,
        Option(metavar="N", min=1, max=64, help="The most processes to use (one a core, up to 4)."),
    ] = None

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
    profile: Annotated[
        bool, Option("--profile", help="Say on standard error which rules cost the time and the memory.")
    ] = False,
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
    if profile and (follow or spark):
        raise BadParameter("it cannot be combined with --follow or --spark", param_hint="--profile")
    if (follow or spark) and any(own_options(one)[1] for one in events):
        raise BadParameter("with --follow or --spark, a file has no options of its own", param_hint="EVENTS")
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
    memory = memory_in_bytes(running.memory)
    if follow:
        from chronicle.cli.follow import follow_pipes
        from chronicle.runtime.clock import Clock
        from chronicle.runtime.source import Lateness

        engine = bounded_engine(
            memory, uncertainty, compiled, reading.decoder(compiled.unit), running.limits(), running.planner()
        )
        margin = duration(lateness, compiled.unit, "--lateness")
        clock = Clock("auto", Lateness(margin, duration(max_lateness, compiled.unit, "--max-lateness")))
        notes, summary = follow_pipes(
            compiled, engine, events, reading, clock, until, printing.writer(compiled, bool(uncertainty))
        )
    else:
        stream = reading.stream_for(events, compiled)
        stream.only = None if report else compiled.types
        last = until_in(stream, until)
        # Read the input first, so that an error in it comes before any output, even a header.
        stream.runs()
        from chronicle.batch.parallel import shares

        parts = shares(compiled, stream, 1 if report or profile else running.workers or default_workers())
        options = running.planner(), running.limits(), uncertainty, memory // len(parts)
        jobs = [Run(part.rules, stream, last, *options) for part in parts]
        for job, part in zip(jobs, parts, strict=True):
            job.turn = part.turn
        jobs[0].profile = Profile(jobs[0].engine) if profile else None
        writer = printing.writer(compiled, bool(uncertainty))
        if report is None:
            summary = _print_results(compiled, jobs, writer, noting.quiet)
            notes = [] if noting.quiet else _notes(jobs[0], compiled, summary)
        else:
            title = f"{rules.name} on {', '.join(Path(one).name for one in events)}"
            notes, summary = _print_and_report(jobs[0], writer, report, title)
        if jobs[0].profile:
            print("\n".join(jobs[0].profile.lines()), file=sys.stderr)
    noting.note(*dict.fromkeys([*notes, *summary.notes]))
    if summary.suspended:
        advice = (
            "the results are incomplete; tighten the rule, or raise --budget (or --memory, if that ran out)"
        )
        raise Fault("\n".join([*_suspensions(summary), advice]))


def _suspensions(summary: Summary) -> list[str]:
    return [f"{name!r} was suspended: {reason}" for name, reason in summary.suspended.items()]


def _print_and_report(job: Run, writer: ResultWriter, path: Path, title: str) -> tuple[list[str], Summary]:
    from chronicle.pictures.report import RunReport

    report = RunReport(job.rules, writer.names, job.stream, job.until)
    _print(job, job.in_order(), writer, report.add)
    summary = Summary.of(job.engine, job.rules)
    notes = _notes(job, job.rules, summary)
    pictures.save(path, report.page(title, _suspensions(summary) + notes))
    return notes, summary


def _print_results(rules: Rules, jobs: list[Run], writer: ResultWriter, quiet: bool) -> Summary:
    """The first job runs here, and each other in a process of its own."""
    from chronicle.batch.parallel import ParallelRun

    def summarize(job: Run) -> Summary:
        summary = Summary.of(job.engine, rules, brief=quiet)
        summary.notes += job.stream.decoder.notes()
        return summary

    own, *others = jobs
    if not others:
        _print(own, own.in_order() if writer.shows_order else own.as_decided(), writer)
        return summarize(own)
    for job in jobs:
        job.all_rules = rules
    together = ParallelRun(own, others, summarize, writer.portable if writer.shows_order else None)
    _print(own, together.in_order(), writer)
    return Summary.total(together.summaries)


def _print(
    job: Run,
    found: Iterator[list[Result]],
    writer: ResultWriter,
    also: Callable[[list[Result]], None] | None = None,
) -> None:
    progress, first, last = job.stream.progress, job.stream.earliest, job.stream.latest
    for results in found:
        if results and sys.stdout.isatty():
            progress("")
        writer.write(results)
        if also:
            also(results)
        progress(f"recognizing: {min((job.engine.watermark - first) / (last + 1 - first), 1):.0%}")
    progress("")
    writer.close()


def _notes(job: Run, rules: Rules, summary: Summary) -> list[str]:
    stream = job.stream
    notes = stream.notes(fields_read(rules))
    if job.until is not None and -FOREVER < job.until <= stream.latest:
        notes.append("--until is not past the last event, so it changed nothing")
    return notes + hints(rules, summary, Seen.of(stream))
