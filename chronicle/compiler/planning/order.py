"""Plans: the order in which a chronicle's events are filled. Every plan gives the same recognitions.

Time order is classic CRS. Starting from a rare event is temporal focusing: the frequent ones are
only stored, and work begins when the rare one comes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

from chronicle.compiler.model import Chronicle, Policy, Test, names
from chronicle.compiler.network import END, START
from chronicle.events.time import INFINITY
from chronicle.language.syntax import Term, Variable

Order = tuple[int, ...]
Planner = Callable[[Chronicle, Iterator[Order]], Order]

_MOST_ORDERS = 24
_WAITING = 3.0  # an instance that is stored to wait costs about this many that are not
_TRYING = 0.2  # and trying one event for an instance, this many


@dataclass
class Traffic:
    """What has been seen of each event's pattern."""

    counts: Sequence[float]
    duration: float
    spread: dict[str, float]  # how many different values each variable takes
    passing: Mapping[Test, float] = field(
        default_factory=dict
    )  # the share of choices that each condition lets by


def ready(chronicle: Chronicle, filled: Sequence[int]) -> list[int]:
    """The events that can be filled next. A neighbour needs its anchor and the events written above it."""
    events = chronicle.events
    left = [index for index in range(len(events)) if index not in filled]
    return [at for at in left if events[at].anchor is None or (at == left[0] and events[at].anchor in filled)]


def legal_orders(chronicle: Chronicle) -> Iterator[Order]:
    for order in permutations(range(len(chronicle.events))):
        if all(index in ready(chronicle, order[:at]) for at, index in enumerate(order)):
            yield order


def _cheapest_first(chronicle: Chronicle, start: list[int], cost: Callable[[list[int], int], float]) -> Order:
    order = list(start)
    while len(order) < len(chronicle.events):
        order.append(min(ready(chronicle, order), key=lambda index: cost(order, index)))
    return tuple(order)


def _earlier(chronicle: Chronicle) -> list[int]:
    """For each event, how many others come no later than it."""
    return chronicle.network.ranks([event.point for event in chronicle.events])


def time_order(chronicle: Chronicle, orders: Iterable[Order] = ()) -> Order:
    earlier = _earlier(chronicle)
    return _cheapest_first(chronicle, [], lambda _, index: earlier[index])


def arrival_orders(chronicle: Chronicle) -> list[Order]:
    """The orders in which its events can happen. Of very many, the first few."""
    points = [event.point for event in chronicle.events]
    orders: list[Order] = [()]
    for _ in points:
        longer = []
        for order in orders:
            left = [at for at in range(len(points)) if at not in order]
            able = ready(chronicle, order)
            first = [
                at
                for at in able
                if all(chronicle.network.window(points[at], points[other])[1] >= 0 for other in left)
            ]
            longer += [(*order, at) for at in first or able]
        orders = longer[:_MOST_ORDERS]
    return orders


def best_order(chronicle: Chronicle, traffic: Traffic | None = None, current: Order | None = None) -> Order:
    """The plan with the fewest expected instances; `current` stays unless another is clearly better."""
    count = len(chronicle.events)
    if count == 1:
        return (0,)
    estimate = _Estimate(chronicle, traffic)
    roots = ready(chronicle, [])
    roots = [root for root in roots if chronicle.events[root].rare] or roots
    earlier = _earlier(chronicle)
    promising = sorted(roots, key=lambda root: (estimate.roots(root), -earlier[root]))[:3]
    promising.append(max(roots, key=earlier.__getitem__))
    best = min(
        (_cheapest_first(chronicle, [root], estimate.step_cost) for root in promising), key=estimate.cost
    )
    return current if current and estimate.cost(best) > 0.7 * estimate.cost(current) else best


def greedy_orders(chronicle: Chronicle) -> list[tuple[Order, int]]:
    """The plans under which `consume` or `cooldown` cut the search, or none if they can only filter.

    Each starts from an event that can fix the recognition's time, which is given as an offset from it.
    """
    events, cooldown = chronicle.events, chronicle.cooldown
    times = [time for moment in chronicle.time if (time := chronicle.at_event(moment))]
    key = set(names(cooldown.key)) if cooldown else set()
    if (
        not (chronicle.consume or (cooldown and cooldown.duration > 0))
        or len(events) < 2
        or len(times) < len(chronicle.time)
        or chronicle.movable
        or chronicle.consume_counted
        or any(event.anchor is not None for event in events)
        or (chronicle.ambiguous and not key <= set(names(chronicle.head)))
    ):
        return []
    roots = [next(at for at, event in enumerate(events) if event.point == time.point) for time in times]
    orders = [(root, *(at for at in range(len(events)) if at != root)) for root in roots]
    if not all(_keyed(chronicle, order) for order in orders):
        return []
    return [(order, time.offset) for order, time in zip(orders, times, strict=True)]


def shortcut_of(block: Chronicle) -> Chronicle | None:
    """A state asks only whether its block has a choice for a head at an instant, however many there are.

    A cooldown of one instant stops the search at the first, if the root gives the whole head.
    """
    if block.kind in ("chronicle", "level") or block.thinned or block.recursive:
        return None
    if block.kind == "initiated" and isinstance(block.head[-1], Variable):
        return None  # among values that disagree, the last choice wins
    key: list[Term] = [one for one in block.head if isinstance(one, Variable) and one.name in block.variables]
    shortcut = replace(block, cooldown=Policy(block.place, 1, key))
    orders = [order for order, _ in greedy_orders(shortcut)]
    if not orders or any(set(names(key)) - set(block.events[order[0]].pattern.variables) for order in orders):
        return None
    ends = [block.network.extremes(END), block.network.extremes(START)]
    widest_first = len(orders) == 1 and ends == [[block.events[at].point] for at in orders[0][:2]]
    return shortcut if block.kind != "during" or widest_first else None


def _keyed(chronicle: Chronicle, order: Order) -> bool:
    """Whether no event is looked up without a key that a later one would have given it."""
    variables = [set(chronicle.events[index].pattern.variables) for index in order]
    return all(
        any(own & earlier for earlier in variables[:at])
        or not any(own & later for later in variables[at + 1 :])
        for at, own in enumerate(variables)
        if at
    )


class _Estimate:
    def __init__(self, chronicle: Chronicle, traffic: Traffic | None) -> None:
        self.events = chronicle.events
        self.tests = [test for test in chronicle.tests if not test.waits]
        points = [event.point for event in self.events]
        self.windows = [[chronicle.network.window(one, other) for other in points] for one in points]
        if traffic is None:  # equal rates, and about one event of a key in a window
            horizon = min(chronicle.horizon, INFINITY) + 1.0
            traffic = Traffic([10.0] * len(points), horizon, dict.fromkeys(chronicle.variables, 10.0))
        self.traffic = traffic
        self.counts = [count + 0.5 for count in traffic.counts]

    def _fanout(self, filled: Sequence[int], index: int) -> float:
        """How many events are expected to extend one instance."""
        width = min(self.windows[at][index][1] - self.windows[at][index][0] + 1 for at in filled)
        expected = self.counts[index] * min(float(width), 100 * self.traffic.duration) / self.traffic.duration
        known = {name for at in filled for name in self.events[at].pattern.variables}
        keys = [
            self.traffic.spread.get(name, 1.0)
            for name in self.events[index].pattern.variables
            if name in known
        ]
        expected /= max(keys, default=1.0)
        return expected if self.events[index].anchor is None else min(expected, 1.0)

    def _passing(self, filled: Sequence[int]) -> float:
        """The share of the choices of these events that pass all the conditions which they allow."""
        known = {name for at in filled for name in self.events[at].pattern.variables}
        points = {point for at in filled for point in (self.events[at].point, self.events[at].start)}
        share = 1.0
        for test in self.tests if self.traffic.passing else ():
            if test.needs <= known and test.points <= points:
                known |= test.binds
                share *= self.traffic.passing.get(test, 1.0)
        return max(share, 1e-100)

    def roots(self, index: int) -> float:
        """How many instances would start from this event."""
        return self.counts[index] * self._passing([index])

    def _waits(self, filled: Sequence[int], index: int) -> bool:
        return all(self.windows[at][index][1] > 0 for at in filled)

    def step_cost(self, filled: Sequence[int], index: int) -> float:
        passing = self._passing([*filled, index]) / self._passing(filled)
        return self._fanout(filled, index) * passing + _WAITING * self._waits(filled, index)

    def cost(self, order: Order) -> float:
        instances, total = self.counts[order[0]], 0.0
        for at in range(1, len(order)):
            alive = instances * self._passing(order[:at])
            total += alive * (1 + _WAITING * self._waits(order[:at], order[at]))
            instances = min(1e100, instances * (fanout := self._fanout(order[:at], order[at])))
            total += alive * min(fanout, 1e100) * _TRYING
        return total
