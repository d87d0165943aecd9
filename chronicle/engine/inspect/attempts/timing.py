"""Compares the times of a choice with the time constraints, and names the statements that it breaks."""

from itertools import pairwise, permutations

import networkx as nx

from chronicle.compiler import model as m
from chronicle.compiler.network import FINE, Constraint
from chronicle.engine.inspect.attempts.attempt import FAILED, BrokenBound, Endpoint, Verdict, Window, gap
from chronicle.engine.matching.buffer import Entry
from chronicle.events.time import INFINITY
from chronicle.language.diagnostics import Place


class Timing:
    def __init__(self, body: m.Chronicle, unit: int) -> None:
        self.body = body
        self.unit = unit
        self.network = body.network
        # The constraints that the user wrote, by statement.
        self.written: dict[Place, list[Constraint]] = {}
        self._graph: nx.DiGraph[str] = nx.DiGraph()
        for edge in sorted(self.network.constraints, key=lambda edge: -edge.bound):
            self._graph.add_edge(edge.earlier, edge.later, weight=edge.bound, place=edge.place)
            if edge.place is not None and edge.place is not body.place:
                self.written.setdefault(edge.place, []).append(edge)
        self._paths: dict[tuple[str, str], list[Place]] = {}

    def ends(self, entries: list[Entry | None]) -> list[Endpoint]:
        ends = []
        for index, (event, entry) in enumerate(zip(self.body.events, entries, strict=True)):
            if entry is not None:
                ends += [Endpoint(event.start, entry.start, index, True)] if event.start else []
                ends.append(Endpoint(event.point, entry.time, index, False))
        return ends

    def fixed(self, entries: list[Entry | None]) -> set[str]:
        """The time points that have their value from these events."""
        return {end.point for end in self.ends(entries) if self.body.fixing(end.point) == end.index}

    def window(self, entries: list[Entry | None], index: int) -> Window:
        """When an event may happen, given the others.

        Unlike those of the engine's search, these may contradict each other. Then the last written prevail.
        """
        low, high = -INFINITY, INFINITY
        for end in reversed(self.ends(entries)):
            if end.index != index:
                least, most = self.network.window(end.point, self.body.events[index].point)
                if max(low, end.time + least) <= min(high, end.time + most):
                    low, high = max(low, end.time + least), min(high, end.time + most)
        return low, high

    def broken_bounds(self, entries: list[Entry | None]) -> list[Verdict]:
        """Empty if, and only if, the minimal network allows these times."""
        pairs = [
            (one, other, bound)
            for one, other in permutations(self.ends(entries), 2)
            if (bound := self.network.bound(one.point, other.point)) is not None
            and (other.time - one.time) * FINE > bound
        ]
        found = [broken for one, other, _ in pairs for broken in self._direct(one, other)]
        implied = [BrokenBound(one, other, bound, self._path(one, other)) for one, other, bound in pairs]
        blamed: set[Place] = set()
        verdicts = []
        for broken in found + sorted(implied, key=lambda broken: len(broken.places)):
            if blamed.isdisjoint(broken.places):
                blamed.update(broken.places)
                verdicts.append(Verdict(broken.places[-1], "failed", broken, FAILED + self._gap(broken)))
        return verdicts

    def _direct(self, one: Endpoint, other: Endpoint) -> list[BrokenBound]:
        return [
            BrokenBound(one, other, edge.bound, [place])
            for place, edges in self.written.items()
            for edge in edges
            if (edge.earlier, edge.later) == (one.point, other.point)
            and (other.time - one.time) * FINE > edge.bound
        ]

    def _path(self, one: Endpoint, other: Endpoint) -> list[Place]:
        """The statements that together make the bound; or the later event's own, if they share a point."""
        ends = one.point, other.point
        if ends not in self._paths:
            steps = pairwise(nx.bellman_ford_path(self._graph, *ends)) if one.point != other.point else ()
            places = {self._graph.edges[step]["place"] for step in steps} & self.written.keys()
            self._paths[ends] = sorted(places, key=lambda place: place.start)
        return self._paths[ends] or [self.body.events[max(one.index, other.index)].place]

    def _gap(self, broken: BrokenBound) -> float:
        low, high = self.network.window(broken.earlier.point, broken.later.point)
        scale = high - low if high - low < INFINITY // 2 else abs(broken.bound) // FINE
        return gap(broken.later.time - broken.earlier.time - broken.bound // FINE, max(scale, self.unit))
