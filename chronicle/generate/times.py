"""Samples the time points of a chronicle from its minimal network."""

import math
from random import Random

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.network import Moment, coarse
from chronicle.events.time import INFINITY
from chronicle.events.values import number
from chronicle.generate.values import Values

Times = dict[str, int]


def durations(chronicle: m.Chronicle) -> list[int]:
    """The finite lengths of time that a chronicle names."""
    bounds = [coarse(edge.bound) for edge in chronicle.network.constraints]
    ends = [end.offset for watch in chronicle.watches() for end in (watch.range.first, watch.range.last)]
    return [abs(length) for length in bounds + ends if 0 < abs(length) < INFINITY // 2]


class TimeSampler:
    """Draws times as multiples of `grain`, a power of ten that is fine enough for every bound in the rules."""

    def __init__(self, rules: Rules, rng: Random) -> None:
        self.unit, self.rng = rules.unit, rng
        lengths = [length for body in rules.bodies() for length in durations(body)]
        self.grain = min(10 ** int(math.log10(max(1, min(lengths, default=self.unit) // 100))), 10**9)
        while any(length % self.grain for length in lengths):
            self.grain //= 10

    def scale(self, chronicle: m.Chronicle) -> int:
        """How long to wait where the chronicle sets no limit."""
        return max(durations(chronicle), default=max(10 * self.unit, 100 * self.grain))

    def between(self, low: int, high: int) -> int:
        first, last = -(-low // self.grain), high // self.grain
        return self.rng.randint(first, last) * self.grain if first <= last else low

    def shortly_before(self, time: int, chronicle: m.Chronicle) -> int:
        return time - self.between(self.grain, self.scale(chronicle) // 4)

    def sample(self, chronicle: m.Chronicle, values: Values) -> Times:
        """Draw a time for each point in turn. In a minimal network, any choice within a point's window can be
        completed.
        """
        network, scale = chronicle.network, self.scale(chronicle)
        order = network.in_order()
        times: Times = {}
        for point in order:
            windows = [(time, *network.window(known, point)) for known, time in times.items()]
            low = max((time + low for time, low, _ in windows if low > -INFINITY // 2), default=None)
            high = min((time + high for time, _, high in windows if high < INFINITY // 2), default=None)
            if low is None:
                low = (high or 0) - scale
            high = low + scale if high is None else high
            # Leave room for the points that must still come between this one and a shared limit.
            waiting = sum(network.precedes(point, other) for other in order if other not in times)
            shared = any(_shares_limit(chronicle, known, point) for known in times)
            times[point] = min(self.between(low, high) for _ in range(waiting if shared else 1))
        for point, moment in chronicle.pinned.items():
            times[point] = self.at(moment, times, values)
        return times

    def at(self, moment: Moment, times: Times, values: Values) -> int:
        extreme = min if moment.point == "start" else max
        time = times[moment.point] if moment.point in times else extreme(times.values())
        amount = number(values.get(moment.variable or ""))
        extra = round(amount * self.unit) if isinstance(amount, (int, float)) else 0
        # A wait in working hours is only guessed. The engine's check of the story shows when it really ends.
        return time + moment.offset + min(max(moment.sign * extra, moment.least), moment.most)


def _shares_limit(chronicle: m.Chronicle, known: str, point: str) -> bool:
    """Whether a point after `point` can be no further from `known` than `point` itself can."""
    network = chronicle.network
    limit = network.window(known, point)[1]
    later = [other for other in network.points if network.window(point, other)[1] > 0 and other != point]
    return 0 < limit < INFINITY // 2 and any(
        network.precedes(point, other) and network.window(known, other)[1] <= limit + len(later)
        for other in later
    )
