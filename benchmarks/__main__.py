"""Measure the installed package. Exits 1 if a job fails or results differ, not for a missed target."""

import argparse
import shlex
import subprocess
import sys
import time

from benchmarks import page, readme
from benchmarks.drivers import CHRONICLE
from benchmarks.measure import FAILED, Figures, Job, Label, ResultsDiffer, measure
from benchmarks.sections import (
    BASELINE,
    batches,
    bound,
    chronicles,
    cliffs,
    connectors,
    constructs,
    crowds,
    detections,
    editing,
    engines,
    explaining,
    fleet,
    focusing,
    formats,
    requests,
    shapes,
    shop,
    size,
    startup,
)
from benchmarks.streams import write_missing
from benchmarks.tables import targets

SECTIONS = {
    section.__name__.rpartition(".")[2]: section
    for section in (
        shop,
        detections,
        fleet,
        bound,
        editing,
        engines,
        batches,
        requests,
        connectors,
        focusing,
        shapes,
        formats,
        constructs,
        chronicles,
        explaining,
        size,
        startup,
        cliffs,
        crowds,
    )
}


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench ARGS=",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:12}{module.__doc__}" for name, module in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="all, if none is named")
    parser.add_argument("--only", action="append", metavar="TEXT", help="the rows whose name holds TEXT")
    parser.add_argument("--repeats", type=int, help="runs of every job (by default 3, and 1 for slow ones)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events (1)")
    parser.add_argument("--prepare", action="store_true", help="only install the peers and write the streams")
    parser.add_argument("--commands", action="store_true", help="only print the command of each job")
    parser.add_argument("--write", action="store_true", help="put the named sections into the pages")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)!r}; there are {', '.join(SECTIONS)}")
    if (options.repeats is not None and options.repeats < 1) or options.scale < 0.001:
        parser.error("--repeats is at least 1, and --scale at least 0.001")
    complete = not options.only and options.scale == 1
    if options.write and not complete:
        parser.error("the pages take only whole sections at full scale: leave out --only and --scale")
    options.write |= complete and not options.sections
    return options


def chosen_jobs(options: argparse.Namespace) -> dict[str, dict[Label, Job]]:
    """The jobs of each section that has a row that was asked for."""
    chosen = {}
    for name in options.sections or SECTIONS:
        jobs = SECTIONS[name].jobs(options.scale)
        rows = {label[0] for label in jobs if any(text in label[0] for text in options.only or [""])}
        if rows:
            chosen[name] = {label: job for label, job in jobs.items() if label[0] in {*rows, BASELINE}}
    return chosen


def run_section(name: str, jobs: dict[Label, Job], repeats: int | None) -> tuple[Figures, str]:
    started = time.perf_counter()
    figures = measure(jobs, repeats)
    tables = "\n\n".join(map(str, SECTIONS[name].tables(figures)))
    print(f"## {name} ({time.perf_counter() - started:.0f} s)", tables, "", sep="\n\n", flush=True)
    return figures, tables


def summary(tables: dict[str, str]) -> str:
    found = [(section, *target) for section, own in tables.items() for target in targets(own)]
    missed = [f"- {section}, {target}" for section, target, met in found if not met]
    return "\n".join([f"{len(found) - len(missed)} of {len(found)} targets are met.", "", *missed]).strip()


def record(figures: dict[str, Figures], tables: dict[str, str]) -> None:
    from benchmarks import chart  # late, because matplotlib's memory would count into every job's

    version = subprocess.run([CHRONICLE, "--version"], check=True, capture_output=True, text=True).stdout
    setting = f"Measured on {page.setting(version.strip())}."
    for name, own in tables.items():
        page.write(page.PAGE, name, f"{own}\n\n{setting}")
    # From the page, so that it also covers the sections that were not run this time.
    written = page.PAGE.read_text(encoding="utf-8")
    page.write(page.PAGE, "summary", summary({name: page.block(written, name) for name in SECTIONS}))
    print(f"Wrote {', '.join(tables)} into {page.PAGE}.")
    if "engines" in figures:
        chart.draw(figures["engines"], page.CHART)
    if {"shop", "fleet"} <= figures.keys():
        page.write(page.README, "speed", f"{readme.speed(figures['shop'], figures['fleet'])}\n\n{setting}")
        print(f"Wrote the table in {page.README}.")


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    jobs = chosen_jobs(options)
    write_missing(stream for own in jobs.values() for job in own.values() for stream in job.streams)
    if options.commands:
        for label, job in (item for own in jobs.values() for item in own.items()):
            print(f"# {', '.join(label)}\n{shlex.join(job.words)}")
    if options.prepare or options.commands:
        return
    figures, tables = {}, {}
    for name, own in jobs.items():
        figures[name], tables[name] = run_section(name, own, options.repeats)
    print(summary(tables))
    if options.write:
        record(figures, tables)
    if any(figure.fault == FAILED for own in figures.values() for figure in own.values()):
        sys.exit("error: some jobs failed; their commands are above")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ResultsDiffer as error:
        sys.exit(f"error: the recognitions differ: {error}")
