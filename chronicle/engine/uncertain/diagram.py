"""Sets of possible worlds, as ordered binary decision diagrams whose variables are events.

The newest event is at the top. So a formula that says "as before, unless this event happened" is one
new node above the old diagram, and since each node knows its probability, nothing is counted twice.
"""

from collections.abc import Iterable
from operator import attrgetter
from typing import Final

from chronicle.engine.matching.scope import OverBudget
from chronicle.events.time import INFINITY


class Worlds:
    """Those of `high` in which `variable` happened, as it does with `weight`, and those of `low` in which not."""

    __slots__ = ("high", "low", "probability", "variable", "weight")

    def __init__(self, variable: int, weight: float, probability: float) -> None:
        self.variable = variable
        self.weight = weight
        self.probability = probability
        self.low: Worlds = self
        self.high: Worlds = self


BOTTOM: Final = -(1 << 61)
NONE: Final = Worlds(BOTTOM, 0.0, 0.0)
ALL: Final = Worlds(BOTTOM, 0.0, 1.0)

# The worlds in which something has each value.
Distribution = dict[object, Worlds]


class Diagram:
    def __init__(self) -> None:
        # The budget of steps between two calls of `keep`.
        self.room = INFINITY
        self._nodes: dict[tuple[int, Worlds, Worlds], Worlds] = {}
        self._chosen: dict[tuple[Worlds, Worlds, Worlds], Worlds] = {}

    def size(self) -> int:
        return len(self._nodes) + len(self._chosen)

    def keep(self, nodes: Iterable[Worlds]) -> None:
        """Let go of all other nodes."""
        self._nodes = {(node.variable, node.low, node.high): node for node in nodes}
        self._chosen = {}

    def node(self, variable: int, weight: float, low: Worlds, high: Worlds) -> Worlds:
        if low is high:
            return low
        key = (variable, low, high)
        node = self._nodes.get(key)
        if node is None:
            probability = weight * high.probability + (1 - weight) * low.probability
            node = self._nodes[key] = Worlds(variable, weight, probability)
            node.low, node.high = low, high
        return node

    def choose(self, test: Worlds, then: Worlds, otherwise: Worlds) -> Worlds:
        """The worlds of `then` that are in `test`, and those of `otherwise` that are not."""
        chosen = self._known(test, then, otherwise)
        if chosen is not None:
            return chosen
        # Use a stack, because a diagram can be deeper than Python's recursion limit.
        stack = [(test, then, otherwise)]
        while stack:
            one, two, three = stack[-1]
            top = one if one.variable >= two.variable else two
            top = top if top.variable >= three.variable else three
            at = top.variable
            first, second, third = one.variable == at, two.variable == at, three.variable == at
            without = (one.low if first else one, two.low if second else two, three.low if third else three)
            low = self._known(*without)
            if low is None:
                stack.append(without)
                continue
            within = (one.high if first else one, two.high if second else two, three.high if third else three)
            high = self._known(*within)
            if high is None:
                stack.append(within)
                continue
            chosen = self._chosen[stack.pop()] = self.node(at, top.weight, low, high)
            if len(self._chosen) > self.room:
                self._chosen = {}
                raise OverBudget("work on exact probabilities: too many uncertain events bear on one result")
        assert chosen is not None
        return chosen

    def _known(self, test: Worlds, then: Worlds, otherwise: Worlds) -> Worlds | None:
        if test is ALL or then is otherwise:
            return then
        if test is NONE:
            return otherwise
        if (then is ALL or then is test) and (otherwise is NONE or otherwise is test):
            return test
        if then is NONE and otherwise is test:
            return NONE
        if test.low is NONE and test.high is ALL and then.variable < test.variable > otherwise.variable:
            return self.node(test.variable, test.weight, otherwise, then)
        return self._chosen.get((test, then, otherwise))

    def both(self, one: Worlds, other: Worlds) -> Worlds:
        return other if one is ALL else self.choose(other, one, NONE)

    def either(self, one: Worlds, other: Worlds) -> Worlds:
        return other if one is NONE else self.choose(other, ALL, one)

    def without(self, one: Worlds, other: Worlds) -> Worlds:
        return self.choose(other, NONE, one)

    def union(self, sets: Iterable[Worlds]) -> Worlds:
        """Cheapest if the oldest come first."""
        union = NONE
        for worlds in sets:
            if worlds is ALL:
                return ALL
            union = self.either(union, worlds)
        return union

    def add(self, distribution: Distribution, value: object, worlds: Worlds) -> None:
        if worlds is not NONE:
            distribution[value] = self.either(distribution.get(value, NONE), worlds)

    def count(self, sets: list[Worlds], most: int) -> list[Worlds]:
        """At each index, the worlds that lie in just that many of the sets; at `most`, in that many or more."""
        certain = min(most, sum([worlds is ALL for worlds in sets]))
        counts = [NONE] * certain + [ALL]
        for worlds in sets if certain < most else []:
            if worlds is ALL:
                continue
            if len(counts) <= most:
                counts.append(NONE)
            top = len(counts) - 1
            counts[top] = self.choose(worlds, self.either(counts[top - 1], counts[top]), counts[top])
            for count in range(top - 1, certain - 1, -1):
                counts[count] = self.choose(worlds, counts[count - 1] if count else NONE, counts[count])
        return counts

    def first(self, options: list[tuple[object, Worlds]], otherwise: object) -> Distribution:
        """In each world, the value of the first option that holds there."""
        distribution: Distribution = {}
        left = ALL
        for value, worlds in options:
            self.add(distribution, value, self.both(left, worlds))
            if (left := self.without(left, worlds)) is NONE:
                break
        self.add(distribution, otherwise, left)
        return distribution


def below(roots: Iterable[Worlds]) -> list[Worlds]:
    """The roots and all nodes under them, each after its children."""
    seen: dict[Worlds, None] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node.variable != BOTTOM and node not in seen:
            seen[node] = None
            stack += [node.low, node.high]
    return sorted(seen, key=attrgetter("variable"))
