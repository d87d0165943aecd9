"""`POST /events` in other bodies, with late events, and beside routes that do half of its work."""

import random
import sys
from collections.abc import Sequence
from itertools import permutations

from benchmarks.cache import rule_file
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import BASELINE, row_names
from benchmarks.tables import Row, Table, Target, count, number, rate
from benchmarks.workloads import SEQUENCE

LATE, HEAVY, HEAVY_AND_LATE = "1% of the events late", "30 chronicles", "30 chronicles, 1% late"
MODES = {
    BASELINE: "batches",
    LATE: "late",
    HEAVY: "batches",
    HEAVY_AND_LATE: "late",
    "ISO times": "iso",
    "JSON Lines": "lines",
    "CSV": "csv",
    "random ids, for `id_field`": "ids",
    "no recognition: only storing each body": "stored",
    "no storage: only parsing and `feed`": "fed",
}
ON_TIME = {LATE: BASELINE, HEAVY_AND_LATE: HEAVY}


def jobs(scale: float) -> dict[Label, Job]:
    return {(name,): _job(name, scale) for name in MODES}


def _job(name: str, scale: float) -> Job:
    stream = SEQUENCE.scaled(scale).stream
    rules = _heavy_rules(stream.types) if name in (HEAVY, HEAVY_AND_LATE) else SEQUENCE.rules
    command = sys.executable, "-m", "benchmarks.service", MODES[name], rule_file(rules), stream
    return Job(command, stream.events, (stream, rules))


def _heavy_rules(types: Sequence[str]) -> str:
    """Sequences of other types. With so many, recognizing takes most of a request's time."""
    triples = random.Random(1).sample(list(permutations(types, 3)), 30)
    return "".join(
        f"chronicle {a}{b}{c}[?k] {{ event({a}[key=?k], T0) event({b}[key=?k], T1) event({c}[key=?k], T2)"
        " T0 < T1 < T2  T2 - T0 <= 1000 }\n"
        for a, b, c in triples
    )


def tables(figures: Figures) -> list[Table]:
    header = ["", "million events a second", "recognitions", "rate / `sequence`", "rate / on time"]
    return [Table(header, [_row(figures, name) for name in row_names(figures)])]


def _row(figures: Figures, name: str) -> Row:
    own, on_time = figures[name,], figures.get((ON_TIME.get(name, ""),))
    share = "" if name == BASELINE else f"{number(own.rate / figures[BASELINE,].rate)}x"
    return [
        name,
        rate(own),
        count(own),
        share,
        Target(own.rate / on_time.rate, at_least=0.5) if on_time else "",
    ]
