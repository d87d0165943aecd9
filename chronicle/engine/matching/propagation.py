"""Path consistency over the stored events, for a root whose search is getting nowhere.

A long chronicle can have very many partial choices that all fail at a later step. So each step's
window shrinks to the events that it really has, and the network carries that to the other steps.
"""

from chronicle.compiler.model import Chronicle
from chronicle.engine.matching.buffer import first_from, key_at
from chronicle.engine.matching.scope import Scope
from chronicle.engine.matching.steps import Step


class WindowPropagation:
    def __init__(self, chronicle: Chronicle, steps: list[Step]) -> None:
        points = [chronicle.events[step.index].point for step in steps]
        self.steps = steps
        self.windows = [[chronicle.network.window(one, other) for other in points] for one in points]

    def cap(self, scope: Scope) -> None:
        """Give each step the floor and the ceiling that follow from the root in the scope."""
        steps = self.steps
        root = scope.entries[steps[0].index].time
        for depth, step in enumerate(steps):
            step.floor, step.ceiling = root + self.windows[0][depth][0], root + self.windows[0][depth][1]
            step.capped = True
        changed = True
        while changed:
            changed = False
            for depth in range(1, len(steps)):
                scope.spend(1)
                changed |= self._shrink(depth, scope)
                if steps[depth].floor > steps[depth].ceiling:
                    for step in steps:
                        step.floor, step.ceiling = 1, 0
                    return

    def _shrink(self, depth: int, scope: Scope) -> bool:
        step = self.steps[depth]
        keyed = set(step.key_slots) <= set(self.steps[0].subscription.slots)
        series = (step.buffer.get(key_at(scope.values, step.key_slots)) or []) if keyed else step.buffer.log
        first, last = first_from(series, step.floor), first_from(series, step.ceiling + 1)
        frontier = scope.watermark - step.lag  # from here on, anything can still come
        floor = max(step.floor, min(series[first].time, frontier) if first < last else frontier)
        ceiling = series[last - 1].time if first < last and step.ceiling < frontier else step.ceiling
        if floor == step.floor and ceiling == step.ceiling:
            return False
        for other, (low, high) in zip(self.steps, self.windows[depth], strict=True):
            other.floor, other.ceiling = max(other.floor, floor + low), min(other.ceiling, ceiling + high)
        return True
