"""Reads a choice's times against the network, and names the statements behind each bound that it breaks."""

from dataclasses import dataclass
from itertools import pairwise, permutations

import networkx as nx

from chronicle.compiler import model as m
from chronicle.compiler.network import FINE, Constraint
from chronicle.engine.matching.buffer import Entry
from chronicle.events.time import INFINITY
from chronicle.explain.trial.attempt import FAILED, Verdict, Window, gap
from chronicle.language.diagnostics import Place


@dataclass
class End:
    """The start or the time of a chosen event."""

    point: str
    time: int
    index: int
    start: bool


@dataclass
class Breach:
    """`later` came more than `bound` fine units after `earlier`."""

    earlier: End
    later: End
    bound: int
    places: list[Place]


class Timing:
    def __init__(self, body: m.Chronicle, unit: int) -> None:
        self.body = body
        self.unit = unit
        self.network = body.network
        self.written: dict[Place, list[Constraint]] = {}
        self._graph: nx.DiGraph[str] = nx.DiGraph()
        for edge in sorted(self.network.constraints, key=lambda edge: -edge.bound):
            self._graph.add_edge(edge.earlier, edge.later, weight=edge.bound, place=edge.place)
            if edge.place is not None and edge.place is not body.place:
                self.written.setdefault(edge.place, []).append(edge)
        self._paths: dict[tuple[str, str], list[Place]] = {}

    def ends(self, entries: list[Entry | None]) -> list[End]:
        ends = []
        for index, (event, entry) in enumerate(zip(self.body.events, entries, strict=True)):
            if entry is not None:
                ends += [End(event.start, entry.start, index, True)] if event.start else []
                ends.append(End(event.point, entry.time, index, False))
        return ends

    def fixed(self, entries: list[Entry | None]) -> set[str]:
        """The time points that have their value from these events."""
        return {end.point for end in self.ends(entries) if self.body.fixing(end.point) == end.index}

    def window(self, entries: list[Entry | None], index: int) -> Window:
        """When an event may happen, given the others. Where they disagree already, the last written count."""
        low, high = -INFINITY, INFINITY
        for end in reversed(self.ends(entries)):
            if end.index != index:
                least, most = self.network.window(end.point, self.body.events[index].point)
                if max(low, end.time + least) <= min(high, end.time + most):
                    low, high = max(low, end.time + least), min(high, end.time + most)
        return low, high

    def breaches(self, entries: list[Entry | None]) -> list[Verdict]:
        """Empty if, and only if, the minimal network allows these times."""
        broken = [
            (one, other, bound)
            for one, other in permutations(self.ends(entries), 2)
            if (bound := self.network.bound(one.point, other.point)) is not None
            and (other.time - one.time) * FINE > bound
        ]
        found = [breach for one, other, _ in broken for breach in self._direct(one, other)]
        implied = [Breach(one, other, bound, self._path(one, other)) for one, other, bound in broken]
        blamed: set[Place] = set()
        verdicts = []
        for breach in found + sorted(implied, key=lambda breach: len(breach.places)):
            if blamed.isdisjoint(breach.places):
                blamed.update(breach.places)
                verdicts.append(Verdict(breach.places[-1], "failed", breach, FAILED + self._gap(breach)))
        return verdicts

    def _direct(self, one: End, other: End) -> list[Breach]:
        return [
            Breach(one, other, edge.bound, [place])
            for place, edges in self.written.items()
            for edge in edges
            if (edge.earlier, edge.later) == (one.point, other.point)
            and (other.time - one.time) * FINE > edge.bound
        ]

    def _path(self, one: End, other: End) -> list[Place]:
        """The statements that together make the bound; or the later event's own, if they share a point."""
        ends = one.point, other.point
        if ends not in self._paths:
            steps = pairwise(nx.bellman_ford_path(self._graph, *ends)) if one.point != other.point else ()
            places = {self._graph.edges[step]["place"] for step in steps} & self.written.keys()
            self._paths[ends] = sorted(places, key=lambda place: place.start)
        return self._paths[ends] or [self.body.events[max(one.index, other.index)].place]

    def _gap(self, breach: Breach) -> float:
        low, high = self.network.window(breach.earlier.point, breach.later.point)
        scale = high - low if high - low < INFINITY // 2 else abs(breach.bound) // FINE
        return gap(breach.later.time - breach.earlier.time - breach.bound // FINE, max(scale, self.unit))
