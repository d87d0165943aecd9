"""The values that one state can have, and how uncertain effects change them. Compare `states/fluent.py`."""

from typing import Any

from chronicle.engine.matching.buffer import key_at
from chronicle.engine.states.formula import Index, Values
from chronicle.engine.uncertain.diagram import NONE, Diagram, Distribution, Worlds
from chronicle.engine.uncertain.lineage import Table
from chronicle.events.values import FALSE

_Row = dict[Any, Worlds]


class UncertainFluent:
    def __init__(self, diagram: Diagram, indexes: list[Index]) -> None:
        self.diagram = diagram
        # Indexes of the latches, for blocks that name only some arguments.
        self.indexes = indexes
        # The values that were initiated and not yet ended: by arguments, then by value and time of expiry.
        self.latches: Table = {}
        # The values that a formula, span or level supports: by arguments, then by definition, value and reason.
        self.supports: Table = {}
        self.touched: dict[Values, None] = {}

    def values(self, args: Values) -> Distribution:
        """A value with support goes before the latched one. Where neither is, the state does not hold."""
        diagram = self.diagram
        latched: Distribution = {}
        latches: _Row = self.latches.get(args, {})
        for (value, _), worlds in latches.items():
            diagram.add(latched, value, worlds)
        if args not in self.supports:
            return latched
        supports: _Row = self.supports[args]
        supported: _Row = {}
        for (definition, value, _), worlds in supports.items():
            diagram.add(supported, (definition, value), worlds)
        strongest = sorted(supported, key=lambda key: (key[0], repr(key[1])), reverse=True)
        values = diagram.first([*[(key[1], supported[key]) for key in strongest], *latched.items()], FALSE)
        values.pop(FALSE, None)
        return values

    def initiate(self, head: Values, expiry: int | None, worlds: Worlds) -> None:
        args, value = head[:-1], head[-1]
        latches = self._ended(args, worlds, None)
        if value is not None and value != FALSE:
            self.diagram.add(latches, (value, expiry), worlds)
        self.latch(args, latches)

    def terminate(self, head: Values, partial: int, any_value: bool, worlds: Worlds) -> None:
        matching = [head[:-1]]
        if partial >= 0:
            index = self.indexes[partial]
            matching = list(index.groups.get(key_at(list(head), index.positions), {}))
        for args in matching:
            if args in self.latches and (any_value or head[-1] is not None):
                self.latch(args, self._ended(args, worlds, None if any_value else head[-1]))

    def expire(self, head: Values, time: int) -> None:
        latches = self.latches.get(head[:-1], {})
        if latches.pop((head[-1], time), None) is not None:
            self.latch(head[:-1], latches)

    def _ended(self, args: Values, worlds: Worlds, value: object) -> Distribution:
        """The latches that are left if those of `value`, or all, end in these worlds."""
        latches: _Row = self.latches.get(args, {})
        left: Distribution = {}
        for key, held in latches.items():
            if value is None or key[0] == value:
                held = self.diagram.without(held, worlds)
            if held is not NONE:
                left[key] = held
        return left

    def latch(self, args: Values, latches: Distribution) -> None:
        if bool(latches) != (args in self.latches):
            for index in self.indexes:
                index.update(args, bool(latches))
        self.latches[args], self.touched[args] = latches, None
        if not latches:
            del self.latches[args]

    def supported(self, head: Values, definition: int, reason: object) -> Worlds:
        return self.supports.get(head[:-1], {}).get((definition, head[-1], reason), NONE)

    def support(self, head: Values, definition: int, reason: object, worlds: Worlds) -> None:
        """Say in which worlds one reason supports a value."""
        if (
            head[-1] is not None
            and head[-1] != FALSE
            and worlds is not self.supported(head, definition, reason)
        ):
            put(self.supports, head[:-1], (definition, head[-1], reason), worlds)
            self.touched[head[:-1]] = None


def put(table: Table, row: object, column: object, worlds: Worlds) -> None:
    """A table holds nothing that is impossible."""
    table.setdefault(row, {})[column] = worlds
    if worlds is NONE:
        del table[row][column]
        if not table[row]:
            del table[row]
