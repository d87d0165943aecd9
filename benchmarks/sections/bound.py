"""Ten million keys of `fleet` in a service with `--memory 1GB`, beside a million with default settings."""

from dataclasses import replace

from benchmarks.headline.fleet import RULES, Fleet
from benchmarks.headline.jobs import Contest
from benchmarks.measure import Figures, Job, Label
from benchmarks.tables import Row, Table, Target, count, number, thousands

ROW = "bound"
USUAL, BOUND = "a million keys", "ten million keys, `--memory 1GB`"


def jobs(scale: float) -> dict[Label, Job]:
    def posted(keys: int, *options: str) -> Job:
        job = Contest(RULES, Fleet(round(keys * scale))).post(*options)
        return replace(job, question=keys, repeats=1)

    return {(ROW, USUAL): posted(1_000_000), (ROW, BOUND): posted(10_000_000, "--memory", "1GB")}


def tables(figures: Figures) -> list[Table]:
    usual, bound = figures[ROW, USUAL], figures[ROW, BOUND]
    peak, share = Target(bound.megabytes, at_most=1024, unit=" MB"), bound.rate / usual.rate
    rows: list[Row] = [
        [USUAL, thousands(usual), count(usual), number(usual.megabytes, " MB"), ""],
        [BOUND, thousands(bound), count(bound), peak, Target(share, at_least=0.25)],
    ]
    header = ["", "thousand events a second", "recognitions", "peak memory", "rate / a million keys"]
    return [Table(header, rows)]
