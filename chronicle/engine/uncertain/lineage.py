"""The worlds in which each event happens, be it an input event or one that a rule made."""

from typing import Any

from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.routing.derived import Change
from chronicle.engine.routing.router import Route
from chronicle.engine.uncertain.diagram import ALL, NONE, Diagram, Distribution, Worlds, below
from chronicle.engine.uncertain.forgetting import forget
from chronicle.engine.uncertain.odds import Odds
from chronicle.events.event import Event

Table = dict[Any, Distribution]


class InUse:
    """All that a stage still needs of the diagram. Garbage collection and snapshots both start from this."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.tables: list[Table] = []


class Lineage:
    def __init__(self, odds: Odds, diagram: Diagram) -> None:
        self.odds = odds
        self.diagram = diagram
        self.worlds: dict[Event, Worlds] = {}
        # For each change, the values that its attribute can have after it.
        self.outcomes: Table = {}

    def of(self, event: Event) -> Worlds:
        worlds = self.worlds.get(event)
        if worlds is None:
            # A schedule's ticks are certain.
            weight = self.odds.of(event) if event.seq >= 0 else 1.0
            if weight == 1.0 or weight == 0.0:
                return ALL if weight else NONE
            worlds = self.worlds[event] = self.diagram.node(event.seq, weight, NONE, ALL)
        return worlds

    def send(self, route: Route, event: Event, worlds: Worlds) -> None:
        self.worlds[event] = worlds
        route.send(event)

    def send_change(self, route: Route, change: Change, worlds: Worlds, outcome: Distribution) -> None:
        self.outcomes[change] = outcome
        self.send(route, change, worlds)

    def size(self) -> int:
        return len(self.worlds) + self.diagram.size()

    def keep(self, in_use: InUse) -> None:
        """Forget everything else."""
        inputs = {event.seq for event in in_use.events if event.seq >= 0 and not isinstance(event, Change)}
        self.worlds = {event: self.worlds[event] for event in in_use.events if event in self.worlds}
        self.outcomes = {event: self.outcomes[event] for event in self.worlds if event in self.outcomes}
        roots = {*self.worlds.values(), *_cells([*in_use.tables, self.outcomes])}
        forget(self.diagram, roots, inputs)

    def save(self, in_use: InUse, packer: Packer) -> Any:
        worlds = {packer.event(one): self.worlds[one] for one in in_use.events if one in self.worlds}
        outcomes = {packer.event(one): self.outcomes[one] for one in in_use.events if one in self.outcomes}
        tables: list[Table] = [{at: {None: one} for at, one in worlds.items()}, outcomes, *in_use.tables]
        nodes = below(_cells(tables))
        index = {node: at for at, node in enumerate([NONE, ALL, *nodes])}
        return [
            [[node.variable, node.weight, index[node.low], index[node.high]] for node in nodes],
            [
                [[key, [[value, index[one]] for value, one in row.items()]] for key, row in table.items()]
                for table in tables
            ],
        ]

    def restore(self, saved: Any, unpacker: Unpacker) -> list[Table]:
        """Gives the tables that were in use when it was saved."""
        nodes = [NONE, ALL]
        for variable, weight, low, high in saved[0]:
            nodes.append(self.diagram.node(variable, weight, nodes[low], nodes[high]))
        worlds, outcomes, *tables = [
            {frozen(key): {frozen(value): nodes[at] for value, at in row} for key, row in table}
            for table in saved[1]
        ]
        self.worlds.update({unpacker.events[at]: row[None] for at, row in worlds.items()})
        self.outcomes.update({unpacker.events[at]: row for at, row in outcomes.items()})
        return tables


def _cells(tables: list[Table]) -> list[Worlds]:
    return [worlds for table in tables for row in table.values() for worlds in row.values()]
