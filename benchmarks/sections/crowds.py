"""One key with ten times the events in its window, under rules that compare events with each other."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks import drivers
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import row_names
from benchmarks.streams import Record, Stream
from benchmarks.tables import Row, Table, Target, count, seconds

SIZES = {"small": 20_000, "large": 200_000}
MOST_GROWTH = 15
CAP = 30  # seconds


@dataclass(frozen=True)
class Crowd(Stream):
    """Events A and B in turn, and ten of type S. Only the very first is from abroad; a name is used twice."""

    def records(self) -> Iterator[Record]:
        rng = random.Random(self.seed)
        for time in range(self.events):
            kind = "S" if time % (self.events // 10) == 2 else "AB"[time % 2]
            name = f"{'User' if kind == 'A' else 'uSER'}-{time // 2}"
            place, amount = "home" if time else "abroad", round(rng.uniform(0, 1000), 3)
            yield {"time": time, "type": kind, "key": 1, "name": name, "place": place, "amount": amount}


def rules(window: int) -> dict[str, str]:
    def pair(field: str, rest: str) -> str:
        return (
            f"event(A[key=?k, {field}=?a], S) event(B[key=?k, {field}=?b], T) T - S in ]0, {window}] {rest}"
        )

    recent = f"(T - {window}, T)"
    between = f"event(S[key=?k], S) event(B[key=?k], T) T - S in ]0, {window}]"
    at_b = "event(B[key=?k, amount=?b], T)"
    return {
        "a join by `!=`": pair("place", "?a != ?b"),
        "a join on `lower`": pair("name", "lower(?a) = lower(?b)"),
        "`cooldown` with `!=`": pair("place", "?a != ?b cooldown 10"),
        "an absence with `!=`": f"event(B[key=?k, place=?b], T) "
        f"noevent(B[key=?k, place=?a] where ?a != ?b, {recent})",
        "a sum between two events": f"{between} round(sum(?x, A[key=?k, amount=?x], (S, T))) % 1000 = 0",
        "a maximum between two events": f"{between} max(?x, A[key=?k, amount=?x], (S, T)) < 900",
        "a count above another event": f"{at_b} count(A[key=?k, amount=?a] where ?a > ?b, {recent}) = 3",
        "a sum above another event": f"{at_b} sum(?a, A[key=?k, amount=?a] where ?a > ?b, {recent}) < 999",
        "`merge`": f"event(B[key=?k], T) occurs(2, oo, A[key=?k], {recent}) merge {window}",
    }


def jobs(scale: float) -> dict[Label, Job]:
    return {
        (name, size): replace(
            drivers.run(f"chronicle c[?k] {{ {body} }}", Crowd(events), "--until=oo"), cap=CAP
        )
        for size, events in ((size, round(events * scale)) for size, events in SIZES.items())
        for name, body in rules(events).items()
    }


def tables(figures: Figures) -> list[Table]:
    header = ["", "events", "recognitions", "seconds", "seconds for a tenth", "growth"]
    return [Table(header, [_row(figures, name) for name in row_names(figures)])]


def _row(figures: Figures, name: str) -> Row:
    small, large = (figures[name, size] for size in SIZES)
    growth = Target(large.seconds / small.seconds, at_most=MOST_GROWTH)
    return [name, f"{large.events:,}", count(large), seconds(large), seconds(small), growth]
