"""`POST /events` in other bodies, with late events, and beside routes that do half of its work."""

import sys

from benchmarks.cache import rule_file
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import BASELINE, row_names
from benchmarks.tables import Row, Table, Target, count, number, rate
from benchmarks.workloads import SEQUENCE

LATE = "1% of the events late"
MODES = {
    BASELINE: "batches",
    LATE: "late",
    "ISO times": "iso",
    "JSON Lines": "lines",
    "CSV": "csv",
    "random ids, for `id_field`": "ids",
    "no recognition: only storing each body": "stored",
    "no storage: only parsing and `feed`": "fed",
}


def jobs(scale: float) -> dict[Label, Job]:
    return {(name,): _job(name, scale) for name in MODES}


def _job(name: str, scale: float) -> Job:
    rules, stream = SEQUENCE.rules, SEQUENCE.scaled(scale).stream
    command = sys.executable, "-m", "benchmarks.service", MODES[name], rule_file(rules), stream
    return Job(command, stream.events, (stream, rules))


def tables(figures: Figures) -> list[Table]:
    header = ["", "million events a second", "recognitions", "rate / `sequence`"]
    return [Table(header, [_row(figures, name) for name in row_names(figures)])]


def _row(figures: Figures, name: str) -> Row:
    own = figures[name,]
    ratio = own.rate / figures[BASELINE,].rate
    share = Target(ratio, at_least=0.5) if name == LATE else number(ratio, "x")
    return [name, rate(own), count(own), "" if name == BASELINE else share]
