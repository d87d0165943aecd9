"""`POST /events` in other bodies, with late events, and beside routes that do half of its work."""

import sys

from benchmarks.cache import rule_file
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import BASELINE, row_names
from benchmarks.tables import Row, Table, Target, count, number, rate
from benchmarks.workloads import SEQUENCE

LATE, STORED = "1% of the events late", "no recognition: only storing each body"
MODES = {
    BASELINE: "batches",
    LATE: "late",
    "ISO times": "iso",
    "JSON Lines": "lines",
    "CSV": "csv",
    "random ids, for `id_field`": "ids",
    STORED: "stored",
    "no storage: only parsing and `feed`": "fed",
}


def jobs(scale: float) -> dict[Label, Job]:
    return {(name,): _job(mode, scale) for name, mode in MODES.items()}


def _job(mode: str, scale: float) -> Job:
    stream = SEQUENCE.scaled(scale).stream
    command = sys.executable, "-m", "benchmarks.service", mode, rule_file(SEQUENCE.rules), stream
    return Job(command, stream.events, stream)


def tables(figures: Figures) -> list[Table]:
    header = ["", "million events a second", "recognitions", "rate / `sequence`"]
    return [Table(header, [_row(figures, name) for name in row_names(figures)])]


def _row(figures: Figures, name: str) -> Row:
    own = figures[name,]
    share = own.rate / figures[BASELINE,].rate
    shown = Target(share, at_least=0.5) if name == LATE else "" if name == BASELINE else f"{number(share)}x"
    return [name, rate(own), count(own), shown]
