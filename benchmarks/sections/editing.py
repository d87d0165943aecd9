"""A service with 1,000 rules that read the same events: its memory, and the edit of one rule."""

import sys

from benchmarks.headline.shop import Shop
from benchmarks.measure import Figures, Job, Label
from benchmarks.tables import Row, Table, Target, memory, number, thousands

ROW = "editing"
FEW = "10 rules"
# The numbers of rules and of files.
SETS = {FEW: (10, 1), "1,000 rules in one file": (1000, 1), "1,000 rules in 100 files": (1000, 100)}


def jobs(scale: float) -> dict[Label, Job]:
    log = Shop(round(50_000 * scale))
    return {
        (ROW, name): Job((sys.executable, "-m", "benchmarks.drivers.editing", *numbers, log), log.events)
        for name, numbers in SETS.items()
    }


def tables(figures: Figures) -> list[Table]:
    few = figures[ROW, FEW]
    rows: list[Row] = [[FEW, thousands(few), memory(few), "", number(few.reading("edit"), " s")]]
    for name in list(SETS)[1:]:
        many = figures[ROW, name]
        growth = Target(many.megabytes / few.megabytes, at_most=2)
        edit = Target(many.reading("edit"), at_most=0.5, unit=" s")
        rows.append([name, thousands(many), memory(many), growth, edit])
    return [Table(["", "thousand events a second", "peak MB", "memory / 10 rules", "editing one"], rows)]
