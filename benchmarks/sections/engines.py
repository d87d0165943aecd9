"""The three micro-benchmarks on Chronicle and on its peers."""

from dataclasses import replace

from benchmarks import drivers, peers
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import row_names
from benchmarks.tables import NONE, Row, Table, Target, count, lead, number, rate
from benchmarks.workloads import RARE, WORKLOADS, Workload

FEED, RUN = "Chronicle, `feed`", "Chronicle, `run`"
STREAMING = CORE, SIDDHI, FLINK = "CORE", "Siddhi", "Flink CEP"
PYCHRONICLES, DUCKDB = "pychronicles", "DuckDB, tuned, all cores"
WITNESS = "Chronicle, on the same quarter"


def jobs(scale: float) -> dict[Label, Job]:
    return {
        (workload.name, engine): job
        for workload in WORKLOADS
        for engine, job in _contest(workload.scaled(scale), workload.scaled(5 * scale)).items()
    }


def _contest(short: Workload, long: Workload) -> dict[str, Job]:
    return {
        FEED: drivers.feed(short.rules, short.stream, question=short),
        CORE: peers.CORE.job(short),
        **_java_peers(short),
        RUN: drivers.whole_run(long.rules, long.stream, question=long),
        PYCHRONICLES: peers.PYCHRONICLES.job(short),
        DUCKDB: peers.DUCKDB.job(long),
    }


def _java_peers(workload: Workload) -> dict[str, Job]:
    """All of `rare` takes them over a minute, so they get its first quarter, and we count that too."""
    witness = {}
    if workload.name == RARE.name:
        workload = workload.scaled(1 / 4)
        witness[WITNESS] = drivers.feed(workload.rules, workload.stream, question=workload)
    found = {SIDDHI: peers.SIDDHI.job(workload), FLINK: peers.FLINK.job(workload), **witness}
    return {engine: replace(job, repeats=1) for engine, job in found.items()}


def engines(figures: Figures) -> list[str]:
    return list(dict.fromkeys(engine for _, engine in figures if engine != WITNESS))


def tables(figures: Figures) -> list[Table]:
    names = row_names(figures)
    rates = [_rates(figures, engine) for engine in engines(figures)]
    for engine in (FEED, RUN):
        title = f"*recognitions in {figures[names[0], engine].events:,} events*"
        rates.append([title, *(count(figures[name, engine]) for name in names), "", ""])
    versus = ["`feed` / best streaming peer", "`run` / pychronicles", "`run` / DuckDB", "`run`, peak memory"]
    return [
        Table(["million events a second", *names, "events", "peak MB"], rates),
        Table(["workload", *versus], [_targets(figures, name) for name in names]),
    ]


def _rates(figures: Figures, engine: str) -> Row:
    own = [figures[name, engine] for name in row_names(figures)]
    peak = max((figure.megabytes for figure in own if not figure.fault), default=0)
    return [engine, *map(rate, own), f"{own[0].events:,}", f"{peak:.0f}" if peak else NONE]


def _targets(figures: Figures, name: str) -> Row:
    run = figures[name, RUN]
    share = lead(run, figures[name, DUCKDB])
    return [
        name,
        Target(lead(figures[name, FEED], *(figures[name, engine] for engine in STREAMING)), at_least=8),
        Target(lead(run, figures[name, PYCHRONICLES]), at_least=2),
        Target(share, at_least=0.5) if name == RARE.name else number(share, "x"),
        Target(run.megabytes, at_most=250, unit=" MB"),
    ]
