"""Headline: a million open keys, under a pair, an absence and an attribute with 30-day windows."""

from dataclasses import replace

from benchmarks.headline.fleet import HELD, RULES, Fleet
from benchmarks.headline.jobs import POST, Contest
from benchmarks.measure import Figure, Figures, Job, Label
from benchmarks.tables import Row, Table, Target, count, memory, number, thousands

ROW = "fleet"


def jobs(scale: float) -> dict[Label, Job]:
    contest = Contest(RULES, Fleet(round(Fleet().keys * scale)))
    found = contest.ours() | {POST: contest.post("probe")}
    # They are slow, and no target rests on them.
    found |= {name: replace(job, repeats=1) for name, job in contest.theirs("fleet").items()}
    return {(ROW, name): job for name, job in found.items()}


def tables(figures: Figures) -> list[Table]:
    rates: list[Row] = [[name, thousands(own), count(own), memory(own)] for (_, name), own in figures.items()]
    return [
        Table(["", "thousand events a second", "recognitions", "peak MB"], rates),
        Table(["the service, with all keys open", "measured"], _costs(figures[ROW, POST])),
    ]


def _costs(service: Figure) -> list[Row]:
    def milliseconds(name: str) -> float:
        return 1000 * service.reading(name)

    per_key = service.reading("growth") / Fleet.keys_in(service.events)
    unread, on_time = milliseconds("late, unread"), milliseconds("on time")
    return [
        ["memory a key", number(per_key, " bytes")],
        ["memory a buffered event", Target(per_key / HELD, at_most=200, unit=" bytes")],
        ["longest pause", Target(milliseconds("slowest"), at_most=250, unit=" ms")],
        ["one event on time", number(on_time, " ms")],
        ["one late event that a rule reads", Target(milliseconds("late, read"), at_most=50, unit=" ms")],
        ["one late event that no rule reads", number(unread, " ms")],
        ["the unread late event / the one on time", Target(unread / on_time, at_most=2)],
        ["from a restart to the first answer", Target(service.reading("restart"), at_most=2, unit=" s")],
    ]
