"""The simple temporal network of a chronicle, and its tightening by path consistency.

An edge from A to B says how much later than A the point B can be. Its weight is in *fine* units,
FINE to the nanosecond, and a strict bound is one fine unit less. So strictness adds up along a
path, and A < B <= A is a negative cycle like any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx

from chronicle.events.time import INFINITY, format_duration
from chronicle.language.diagnostics import Place, RuleError, fault

FINE = 1024
START, END = "start", "end"


@dataclass(frozen=True)
class Moment:
    """A time point, plus an offset, plus or minus (`sign`) the duration in a variable."""

    point: str
    offset: int = 0
    variable: str | None = None
    sign: int = 1
    least: int = 0  # the bounds of the variable's part
    most: int = 0


@dataclass(frozen=True)
class Constraint:
    """later - earlier <= bound, in fine units. One that the language implies has no place."""

    earlier: str
    later: str
    bound: int
    place: Place | None = None


def coarse(fine: int) -> int:
    """The nearest nanosecond: a strict bound becomes the bound itself."""
    return (fine + FINE // 2) // FINE


class Network:
    def __init__(self, points: list[str] | None = None) -> None:
        self.points = points or []  # the named ones; START and END are nodes too
        self.constraints = [Constraint(*ends, 0) for p in self.points for ends in ((p, START), (END, p))]
        self._distances: Mapping[str, Mapping[str, float]] = {}

    def tighten(self, name: str, unit: int) -> None:
        """Compute the minimal network, or raise the statements that contradict each other."""
        graph = _graph(self.constraints)
        if nx.negative_edge_cycle(graph):
            raise _contradiction(name, self.constraints, unit)
        self._distances = {point: dict(row) for point, row in nx.floyd_warshall(graph).items()}

    def bound(self, earlier: str, later: str) -> int | None:
        """The tightest bound on later - earlier, in fine units, or None if there is none."""
        distance = self._distances[earlier][later]
        return None if distance == float("inf") else int(distance)

    def window(self, known: str, point: str) -> tuple[int, int]:
        """The least and the greatest whole nanoseconds that point - known can be."""
        low, high = self.bound(point, known), self.bound(known, point)
        return -INFINITY if low is None else -(low // FINE), INFINITY if high is None else high // FINE

    def interval(self, earlier: str, later: str, unit: int) -> str:
        """What later - earlier can be, as a rule would write it."""
        low, high = self.bound(later, earlier), self.bound(earlier, later)
        opening = (
            "]-oo" if low is None else f"{']' if low % FINE else '['}{format_duration(-coarse(low), unit)}"
        )
        closing = (
            "+oo[" if high is None else f"{format_duration(coarse(high), unit)}{'[' if high % FINE else ']'}"
        )
        return f"{opening}, {closing}"

    def precedes(self, earlier: str, later: str) -> bool:
        """Whether earlier <= later in every recognition."""
        return self.window(earlier, later)[0] >= 0

    def ranks(self, points: Sequence[str]) -> list[int]:
        """For each of the points, how many of them come no later than it."""
        return [sum(self.precedes(other, point) for other in points) for point in points]

    def in_order(self) -> list[str]:
        """Its points, each after those that must come before it."""
        return sorted(
            self.points, key=dict(zip(self.points, self.ranks(self.points), strict=True)).__getitem__
        )

    def extremes(self, which: str) -> list[str]:
        """The points that START or END can be. Of points that coincide, the first named stands for all."""
        ahead = self.precedes if which == END else lambda one, other: self.precedes(other, one)
        kept: list[str] = []
        for point in self.points:
            if not any(ahead(point, other) for other in kept):
                kept = [other for other in kept if not ahead(other, point)] + [point]
        return kept

    def reach(self, origin: Moment, target: Moment) -> int:
        """How much later than `origin` the moment `target` can be."""
        distance = self._reach(origin.point, target.point) + target.offset - origin.offset
        if (origin.variable, origin.sign) != (target.variable, target.sign):
            distance += target.most - origin.least
        return INFINITY if distance > INFINITY // 2 else distance

    def _reach(self, origin: str, target: str) -> int:
        direct = self.bound(origin, target)
        distance = INFINITY if direct is None else coarse(direct)
        if target in (START, END) and origin != target:
            distances = [self._reach(origin, point) for point in self.points]
            return min(distance, max(distances) if target == END else min(distances))
        if origin in (START, END) and origin != target:
            distances = [self._reach(point, target) for point in self.points]
            return min(distance, max(distances) if origin == START else min(distances))
        return distance


def _graph(constraints: list[Constraint]) -> nx.DiGraph[str]:
    graph: nx.DiGraph[str] = nx.DiGraph()
    for edge in sorted(constraints, key=lambda edge: -edge.bound):  # the tightest comes last, and stays
        graph.add_edge(edge.earlier, edge.later, weight=edge.bound, constraint=edge)
    return graph


def _contradiction(name: str, constraints: list[Constraint], unit: int) -> RuleError:
    """The first constraint that closes a negative cycle, against the path that it contradicts."""
    ordered = sorted(constraints, key=lambda edge: edge.place.start if edge.place else -1)
    low, high = 0, len(ordered)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if nx.negative_edge_cycle(_graph(ordered[:middle])) else (middle, high)
    last, graph = ordered[low], _graph(ordered[:low])
    path = [
        graph.edges[ends]["constraint"]
        for ends in pairwise(nx.bellman_ford_path(graph, last.later, last.earlier))
    ]
    assert last.place
    places = [edge.place for edge in path if edge.place]
    lines = sorted({place.line for place in places})
    named = ", ".join(map(str, lines[:-1])) + " and " if len(lines) > 1 else ""
    who = (
        f"lines {named}{lines[-1]} put"
        if named
        else f"line {lines[0]} puts"
        if lines
        else "their meaning puts"
    )
    forced = -sum(edge.bound for edge in path)
    least = f"{'more than' if forced % FINE else 'at least'} {format_duration(coarse(forced), unit)}"
    most = f"{'less than' if last.bound % FINE else 'at most'} {format_duration(coarse(last.bound), unit)}"
    reason = f"{who} {last.later} {least} after {last.earlier}, but line {last.place.line} allows {most}"
    return fault(last.place, f"the time constraints of '{name}' contradict each other", reason, places)
