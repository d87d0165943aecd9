"""Headline: 30 rules on a web shop's JSON, beside Flink CEP and Siddhi on the rules that they share."""

from dataclasses import replace

from benchmarks.cache import rule_file
from benchmarks.headline.jobs import FEED, PEERS, POST, RUN, Contest
from benchmarks.headline.shop import RULES, SHARED, Shop, shared_rules
from benchmarks.measure import Figures, Job, Label
from benchmarks.tables import Row, Table, Target, count, lead, number, thousands
from chronicle.cli.options import default_workers

# One row, since no table can do without any of the jobs.
ROW = "shop"
ALL, FEW = "30 rules", f"{len(SHARED)} rules"
FLOOR, LATE = "only decoding, with msgspec", f"{POST}, 1% late"
ONE_WORKER, TWO_WORKERS = f"{POST}, one worker", f"{POST}, two workers"
# On two cores the default is one worker, and that job is not run twice.
IS_ONE_BY_DEFAULT = default_workers(spare=1) == 1


def jobs(scale: float) -> dict[Label, Job]:
    log = Shop(round(Shop().events * scale))
    whole, shared = Contest(RULES, log), Contest(rule_file(shared_rules()), log)
    contests = {
        ALL: {
            FLOOR: whole.floor(),
            **whole.ours(),
            LATE: Contest(RULES, replace(log, late=0.01)).post(),
            TWO_WORKERS: whole.post("--workers", "2"),
            **({} if IS_ONE_BY_DEFAULT else {ONE_WORKER: whole.post("--workers", "1")}),
        },
        FEW: shared.ours() | shared.theirs("shop"),
    }
    return {(ROW, rules, name): job for rules, own in contests.items() for name, job in own.items()}


def tables(figures: Figures) -> list[Table]:
    columns = ["thousand events a second", "recognitions", "peak memory"]
    return [
        Table([ALL, *columns, "time / decoding"], _all_rules(figures)),
        Table(["1% late", "rate / on time", "slowest answer", "slowest answer on time"], [_late(figures)]),
        Table(["workers", "rate / one worker"], [[TWO_WORKERS, _against_one_worker(figures)]]),
        Table([FEW, *columns, "rate / faster peer"], _shared_rules(figures)),
    ]


def _all_rules(figures: Figures) -> list[Row]:
    floor = figures[ROW, ALL, FLOOR]
    rows: list[Row] = [[FLOOR, thousands(floor), "", "", ""]]
    for name, most in {RUN: 5, FEED: None, POST: 7, LATE: None, TWO_WORKERS: None}.items():
        own = figures[ROW, ALL, name]
        peak, time = own.megabytes, own.seconds / floor.seconds
        cells: Row = [number(peak, " MB"), number(time, "x")]
        if most:
            cells = [Target(peak, at_most=300, unit=" MB"), Target(time, at_most=most)]
        rows.append([name, thousands(own), count(own), *cells])
    return rows


def _late(figures: Figures) -> Row:
    late, on_time = figures[ROW, ALL, LATE], figures[ROW, ALL, POST]
    return [
        LATE,
        Target(late.rate / on_time.rate, at_least=0.8),
        Target(1000 * late.reading("slowest"), at_most=250, unit=" ms"),
        number(1000 * on_time.reading("slowest"), " ms"),
    ]


def _against_one_worker(figures: Figures) -> Target:
    one = figures[ROW, ALL, POST if IS_ONE_BY_DEFAULT else ONE_WORKER]
    return Target(figures[ROW, ALL, TWO_WORKERS].rate / one.rate, at_least=1.5)


def against_peers(figures: Figures, name: str) -> str | Target:
    ratio = lead(figures[ROW, FEW, name], *(figures[ROW, FEW, peer] for peer in PEERS))
    return "" if name in PEERS else Target(ratio, at_least=3) if name == POST else number(ratio, "x")


def _shared_rules(figures: Figures) -> list[Row]:
    own = {name: figures[ROW, FEW, name] for name in (RUN, FEED, POST, *PEERS)}
    return [
        [name, thousands(one), count(one), number(one.megabytes, " MB"), against_peers(figures, name)]
        for name, one in own.items()
    ]
