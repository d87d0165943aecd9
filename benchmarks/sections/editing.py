"""A service with 1,000 rules that read the same events: its memory, and the edit of one rule."""

import sys

from benchmarks.headline.shop import Shop
from benchmarks.measure import Figures, Job, Label
from benchmarks.tables import Table, Target, memory, number, thousands

ROW = "editing"
FEW, MANY = "10 rules", "1,000 rules"


def jobs(scale: float) -> dict[Label, Job]:
    log = Shop(round(50_000 * scale))
    return {
        (ROW, name): Job((sys.executable, "-m", "benchmarks.drivers.editing", count, log), log.events)
        for name, count in {FEW: 10, MANY: 1000}.items()
    }


def tables(figures: Figures) -> list[Table]:
    few, many = figures[ROW, FEW], figures[ROW, MANY]
    growth, edit = Target(many.megabytes / few.megabytes, at_most=2), many.reading("edit")
    return [
        Table(
            ["", "thousand events a second", "peak MB", "memory / 10 rules", "editing one"],
            [
                [FEW, thousands(few), memory(few), "", number(few.reading("edit"), " s")],
                [MANY, thousands(many), memory(many), growth, Target(edit, at_most=0.5, unit=" s")],
            ],
        )
    ]
