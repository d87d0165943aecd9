"""Headline: a pack of Sigma rules on process creations, beside pySigma with SQLite. SIGMA_RULES adds a folder."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from benchmarks import peers
from benchmarks.drivers import CHRONICLE
from benchmarks.headline.detections import Processes, pack
from benchmarks.headline.jobs import RUN
from benchmarks.measure import Figures, Job, Label
from benchmarks.tables import Row, Table, Target, count, lead, number, seconds, thousands

ROW = "detections"
GENERATED, GIVEN = "1,200 generated rules", "those of `SIGMA_RULES`"
FEW, MANY = "300 rules", "3,000 rules"
SQLITE, CHECK, LOAD, FIRST_LOAD = "pySigma with SQLite", "the peer's events", "one event", "with no cache"
LEADS = {GENERATED: 8, GIVEN: 40}
# The peer's time is in proportion to the events, so it gets only the first of them.
PEERS_SHARE = 0.1


def jobs(scale: float) -> dict[Label, Job]:
    log = Processes(round(Processes().events * scale))
    start = Processes(max(1, round(log.events * PEERS_SHARE)))
    folders = {GENERATED: pack(1200), FEW: pack(300), MANY: pack(3000)}
    if given := os.environ.get("SIGMA_RULES"):
        folders[GIVEN] = Path(given)
    found: dict[Label, Job] = {}
    for name, rules in folders.items():
        subprocess.run([CHRONICLE, "import", rules], capture_output=True, check=True)  # fills the cache
        found[ROW, name, RUN] = _run(rules, log if name in LEADS else Processes(log.events // 2))
        if name in LEADS:
            asked = peers.SQLITE.asked(rules, start, events=start.events, question=(rules, start))
            found[ROW, name, SQLITE] = replace(asked, lists=True)
            found[ROW, name, CHECK] = replace(_run(rules, start), repeats=1)
        else:
            found[ROW, name, LOAD] = _run(rules, Processes(1))
    load = found[ROW, MANY, LOAD]
    uncached = ("env", f"XDG_CACHE_HOME={os.devnull}", *load.command)
    return found | {(ROW, MANY, FIRST_LOAD): replace(load, command=uncached, repeats=1)}


def _run(rules: Path, log: Processes) -> Job:
    command = (CHRONICLE, "run", rules, log, "--quiet")
    return Job(command, log.events, (rules, log), whole=True, lists=True, cap=60)


def tables(figures: Figures) -> list[Table]:
    contests = [_contest(figures, name) for name in LEADS if (ROW, name, RUN) in figures]
    whole, loads = ([figures[ROW, name, job] for name in (FEW, MANY)] for job in (RUN, LOAD))
    less = [one.seconds - load.seconds for one, load in zip(whole, loads, strict=True)]
    return [
        Table(
            ["thousand events a second", RUN, SQLITE, "recognitions", "peak memory", "rate / peer"], contests
        ),
        Table(
            ["seconds", FEW, MANY, "ten times the rules"],
            [
                [RUN, *map(seconds, whole), number(whole[1].seconds / whole[0].seconds, "x")],
                ["less loading", *map(number, less), Target(less[1] / less[0], at_most=2)],
            ],
        ),
        Table(
            [f"loading {MANY}", "cached", FIRST_LOAD],
            [
                [
                    RUN,
                    Target(loads[1].seconds, at_most=5, unit=" s"),
                    number(figures[ROW, MANY, FIRST_LOAD].seconds, " s"),
                ]
            ],
        ),
    ]


def _contest(figures: Figures, name: str) -> Row:
    ours, theirs = figures[ROW, name, RUN], figures[ROW, name, SQLITE]
    ratio = Target(lead(ours, theirs), at_least=LEADS[name])
    return [name, thousands(ours), thousands(theirs), count(ours), number(ours.megabytes, " MB"), ratio]
