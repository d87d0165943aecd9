"""A search that `consume` and `cooldown` cut short, instead of filtering all its choices.

A *lane* starts from an event that can fix the recognition's time. Behind the watermark, its roots
are taken in order of time and the other events in the order written, which is the policies' own
order: the first choice that passes is the one to keep.
"""

from heapq import heappop, heappush
from typing import Any

from chronicle.compiler.model import names
from chronicle.compiler.planning.order import Order
from chronicle.engine.evaluation.choices import event_key, order
from chronicle.engine.evaluation.evaluator import Evaluator
from chronicle.engine.evaluation.policies import PolicyFilter
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import Entry, first_from, key_at
from chronicle.engine.matching.meter import KeyOverBudget
from chronicle.engine.matching.search import Search
from chronicle.engine.matching.steps import Tie
from chronicle.engine.results.recognition import Recognition
from chronicle.events.time import INFINITY


class Lane(Search):
    def __init__(
        self, parts: Parts, plan: Order, offset: int, evaluator: Evaluator, policy_filter: PolicyFilter
    ) -> None:
        super().__init__(parts, plan, evaluator)
        chronicle = parts.chronicle
        self.evaluator = evaluator
        self.policy_filter = policy_filter
        self.offset = offset
        self.next = 0  # the index of the next root to search
        self.found: Recognition | None = None
        self.successes = 0
        root = chronicle.events[plan[0]]
        key = set(names(chronicle.cooldown.key if chronicle.cooldown else []))
        shared = key.union(*[test.needs for test in chronicle.tests])
        shared = shared.union(*[event.pattern.variables for event in chronicle.events if event is not root])
        # The root's variables that anything else reads. Roots that agree on them would find the same partners.
        self.shared_positions = [at for at, name in enumerate(root.pattern.variables) if name in shared]
        self.alike = not (chronicle.ambiguous or root.start)
        unbound = [
            key.difference(*[chronicle.events[at].pattern.variables for at in plan[: depth + 1]])
            for depth in range(len(plan))
        ]
        # The step after which the key of `cooldown` is known, or -1 if events alone never give it.
        self.keyed_at = unbound.index(set()) if not unbound[-1] else -1
        self.once = chronicle.consume or self.keyed_at == 0  # a root gives at most one kept recognition

    def roots(self) -> list[Entry]:
        return self.steps[0].buffer.log

    def best(self, root: Entry) -> Recognition | None:
        """The first choice under this root that the policies would keep now."""
        self.start_afresh()
        try:
            if not self._consumed(root) and self.may_begin(0, root) and self._takes(0, root):
                self.descend(1)
        except KeyOverBudget:
            self.found = None
        best, self.found = self.found, None
        return best

    def _takes(self, depth: int, entry: Entry) -> bool:
        scope = self.scope
        if not self.steps[depth].take(entry, scope):
            return False
        time = scope.entries[self.steps[0].index].time + self.offset
        return depth != self.keyed_at or not self.policy_filter.cools(scope.values, time)

    def _consumed(self, entry: Entry) -> bool:
        return self.policy_filter.consume and event_key(entry) in self.policy_filter.consumed.until

    def _unconsumed(self, series: list[Entry], start: int) -> int:
        """The first index from `start` on. Runs of consumed entries are remembered, and jumped."""
        index = start
        while index < len(series) and (series[index].skip or self._consumed(series[index])):
            index += series[index].skip or 1
        while start < index:
            hop = series[start].skip or 1
            series[start].skip = index - start
            start += hop
        return index

    def descend(self, depth: int) -> None:
        scope, step = self.scope, self.steps[depth]
        series = step.buffer.get(key_at(scope.values, step.key_slots))
        if series is None:
            return
        step.open_window(scope)
        high, last = step.high, depth + 1 == len(self.steps)
        index = self._unconsumed(series, step.next(series, first_from(series, step.low), scope))
        while index < len(series) and series[index].time <= high:
            self.count_step()
            successes = self.successes
            if self._takes(depth, series[index]):
                if last:
                    self._try()
                else:
                    self.descend(depth + 1)
            if self.successes > successes:
                if last:
                    return
                # Only an event of the same instant can still lead to a better choice.
                high = series[index].time
            index = self._unconsumed(series, step.next(series, index + 1, scope))

    def _try(self) -> None:
        self.evaluator.surplus = False
        self.evaluator.examine(0)
        for recognition in self.evaluator.found:
            if self.policy_filter.admits(recognition):
                self.successes += 1
                if self.found is None or order(recognition) < order(self.found):
                    self.found = recognition
        self.evaluator.found.clear()


# A candidate, its place in the race, and the roots behind it, last first.
_Runner = tuple[tuple[Any, ...], int, Recognition, Lane, list[Entry]]


class GreedySearch(Lane):
    """The first lane, which also drives the others."""

    def __init__(
        self, parts: Parts, plans: list[tuple[Order, int]], evaluator: Evaluator, policy_filter: PolicyFilter
    ) -> None:
        super().__init__(parts, plans[0][0], plans[0][1], evaluator, policy_filter)
        self.others = [Lane(parts, plan, offset, evaluator, policy_filter) for plan, offset in plans[1:]]
        self.settles = parts.chronicle.settles
        self.searched = parts.scope.watermark - self.settles  # all recognitions before this are found
        self.entered = 0
        offsets = {plan[0]: offset for plan, offset in plans}
        for lane in self.lanes():
            for step in lane.steps[1:]:
                if step.index in offsets:  # in this lane, the root is the event that fixes the time
                    step.opens = True
                    step.ties.append(Tie(lane.order[0], False, -INFINITY, lane.offset - offsets[step.index]))
        self.buffers += [buffer for lane in self.others for buffer in lane.buffers]

    def lanes(self) -> list[Lane]:
        return [self, *self.others]

    def store(self, fresh: list[list[Entry]]) -> None:
        super().store(fresh)
        for lane in self.others:
            # A lane marks the entries that are consumed, so each needs its own copies.
            lane.store([[entry.copy() for entry in entries] for entries in fresh])

    def remove_entries(self, index: int, entries: list[Entry]) -> None:
        super().remove_entries(index, entries)
        position = self.steps[self.order.index(index)].key_position
        keys, last = (
            {entry.value_at(position) for entry in entries},
            max([one.time for one in entries] or [0]),
        )
        for lane in self.others:
            buffer = lane.steps[lane.order.index(index)].buffer
            buffer.remove([copy for copy in buffer.of_keys(position, keys) if copy.time <= last])

    def next_time(self) -> int | None:
        """The earliest time of a root that has not been searched."""
        time: int | None = None
        for lane in self.lanes():
            roots = lane.roots()
            lane.next = first_from(roots, self.searched - lane.offset)
            if lane.next < len(roots) and (time is None or roots[lane.next].time + lane.offset < time):
                time = roots[lane.next].time + lane.offset
        return time

    def grow(self, fresh: list[list[Entry]]) -> None:
        frontier = self.scope.watermark - self.settles
        while (time := self.next_time()) is not None and time < frontier:
            self._compete(time)
            self.searched = time + 1
        self.searched = frontier

    def _compete(self, time: int) -> None:
        """Decide the roots of one instant, which may want the same events.

        Each root offers its best choice, and the first in the policies' order is kept. The losers then offer again.
        Roots that would find the same partners take turns, so that they are not all searched at once.
        """
        race: list[_Runner] = []
        for lane in self.lanes():
            roots, last = lane.roots(), lane.next
            while last < len(roots) and roots[last].time + lane.offset == time:
                last += 1
            if last == lane.next + 1 and lane.once and not self.others:
                if (only := lane.best(roots[lane.next])) is not None:
                    self.policy_filter.keep(only)
                return
            queues: dict[object, list[Entry]] = {}
            for at in range(last - 1, lane.next - 1, -1):
                queues.setdefault(roots[at].key(lane.shared_positions) if lane.alike else at, []).append(
                    roots[at]
                )
            for queue in queues.values():
                self._enter(lane, queue, race)
        while race:
            _, _, best, lane, queue = heappop(race)
            if self.policy_filter.admits(best):
                self.policy_filter.keep(best)
                if lane.once:
                    queue.pop()
            self._enter(lane, queue, race)

    def _enter(self, lane: Lane, queue: list[Entry], race: list[_Runner]) -> None:
        while queue:
            if (best := lane.best(queue[-1])) is not None:
                self.entered += 1
                heappush(race, (order(best), self.entered, best, lane, queue))
                return
            queue.pop()
