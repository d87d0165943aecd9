"""The tree of partial instances of one chronicle, grown under one plan.

An event for the plan's first step opens a root. For each next step the minimal network gives a
window. The part of it that is past is looked up in that step's buffer; only if it reaches beyond
the watermark is the instance stored, to wait under its key until its deadline.

A batch is stored first, and then offered to the steps from the last to the first. So an instance
that is born in a batch finds that batch's events in the buffers and is not offered them again:
each choice of events is completed exactly once, in whatever order they came.
"""

from typing import Final

from mypy_extensions import mypyc_attr

from chronicle.compiler.planning.order import Order
from chronicle.engine.evaluation.checks import Neighbour
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import (
    Buffer,
    Entry,
    first_after,
    first_from,
    key_at,
    put_in_order,
    same_event,
)
from chronicle.engine.matching.meter import INSTANCES, KeyOverBudget
from chronicle.engine.matching.propagation import WindowPropagation
from chronicle.engine.matching.scope import NOTHING
from chronicle.engine.matching.steps import Step, lay_out

_PATIENCE: Final = 200  # steps under one root before its windows are narrowed; see `propagation.py`
_SHORT: Final = 12  # a log this short is read without an index


@mypyc_attr(acyclic=True)
class Instance(Entry):
    """A node of the tree: its parent, and one more event. While it waits, `time` is its deadline."""

    def __init__(self, parent: Instance | None, entry: Entry) -> None:
        super().__init__(0, NOTHING.event, NOTHING.values, 0)
        self.parent = parent
        self.entry = entry


class ChoiceSink:
    """Takes the complete choices of a search."""

    def complete(self) -> None:
        """The scope has all the events."""


class Search:
    def __init__(self, parts: Parts, order: Order, sink: ChoiceSink) -> None:
        self.scope = parts.scope
        self.order = order
        self.sink = sink
        self.steps = lay_out(parts, order)
        # The tree's nodes for the events in the scope. They are made only if an instance has to wait.
        self.nodes: list[Instance | None] = [None] * len(order)
        self.meter = parts.meter
        self.buffers: list[Buffer] = [step.buffer for step in self.steps if step.stores]
        self.buffers += [step.waiting for step in self.steps[1:]]
        self.propagation = WindowPropagation(parts.chronicle, self.steps) if len(order) > 2 else None
        self.effort = 0  # steps of work under the present root
        # False while instances are rebuilt from the buffers: those choices were completed before.
        self.completing = True

    def rebuild(self, entries: list[list[Entry]]) -> None:
        """Take the entries of each event so far: they give the waiting instances, and complete nothing."""
        self.completing = False
        entries = entries.copy()
        # Steps that share a buffer may have kept their entries for different times under another plan.
        for step in self.steps:
            for other in self.steps:
                if other.buffer is step.buffer and len(entries[other.index]) > len(entries[step.index]):
                    entries[step.index] = entries[other.index]
        self.store(entries)
        self.grow(entries)
        self.completing = True

    def entries(self) -> list[list[Entry]]:
        by_event = {step.index: step.buffer.log for step in self.steps}
        return [by_event[index] for index in range(len(self.steps))]

    def instances(self) -> int:
        logs = [(step.waiting.log, self.scope.watermark - step.lag) for step in self.steps]
        return sum([len(log) - first_from(log, frontier) for log, frontier in logs])

    def store(self, fresh: list[list[Entry]]) -> None:
        if len(self.steps) > 1:
            for step in self.steps:
                if step.stores and fresh[step.index]:
                    step.buffer.add(fresh[step.index])

    def grow(self, fresh: list[list[Entry]]) -> None:
        """Find what the entries just stored make possible."""
        steps = self.steps
        for depth in range(len(steps) - 1, 0, -1):
            if waiting := steps[depth].waiting.log:
                for entry in fresh[steps[depth].index]:
                    if not waiting or entry.time > waiting[-1].time:
                        break  # this entry and all later ones are past every deadline
                    self._search(depth, entry)
        for entry in fresh[steps[0].index]:
            self._search(0, entry)
        for step in steps:
            if step.newly_waiting:
                put_in_order(step.newly_waiting)
                step.waiting.add(step.newly_waiting)
                step.newly_waiting = []

    def _search(self, depth: int, entry: Entry) -> None:
        """Open a root, or offer the entry to the instances that wait at a later step."""
        if not self.may_begin(depth, entry):
            return
        try:
            if depth:
                self._offer(depth, entry)
            else:
                self.start_afresh()
                self.extend(0, entry)
        except KeyOverBudget:
            self.drop_barred()

    def may_begin(self, depth: int, entry: Entry) -> bool:
        """Begin a search from this entry, unless its key is set aside."""
        if self.meter.aside and self.meter.bars(entry, self.steps[depth].key_position):
            return False
        self.scope.begin(entry.time)
        return True

    def drop_barred(self) -> None:
        """Drop the instances of the keys that have just been set aside, and the entries that no longer count."""
        keys = {key for key, _, _ in self.meter.exceeded}
        self.remove_instances(self.meter.key_slot, keys)
        for step in self.steps:
            entries = step.buffer.of_keys(step.key_position, keys)
            self.remove_entries(
                step.index, [one for one in entries if self.meter.bars(one, step.key_position)]
            )

    def remove_entries(self, index: int, entries: list[Entry]) -> None:
        """Take them out of the buffer of the event at `index`."""
        self.steps[self.order.index(index)].buffer.remove(entries)

    def remove_instances(self, slot: int, keys: set[object]) -> None:
        for step in self.steps:
            if step.waiting.log and (instances := step.waiting.of_keys(slot, keys)):
                step.waiting.remove(instances)
            if step.newly_waiting:
                step.newly_waiting = [one for one in step.newly_waiting if one.value_at(slot) not in keys]

    def start_afresh(self) -> None:
        """Another root is taken up."""
        if self.effort >= _PATIENCE:
            for step in self.steps:
                step.capped = False
        self.effort = 0

    def count_step(self) -> None:
        """Count one step of work under the present root."""
        self.scope.spend(1)
        self.effort += 1
        if self.effort == _PATIENCE and self.propagation is not None:
            self.propagation.cap(self.scope)

    def extend(self, depth: int, entry: Entry) -> None:
        self.count_step()
        if self.steps[depth].take(entry, self.scope):
            if depth + 1 < len(self.steps):
                self.nodes[depth] = None
                self.descend(depth + 1)
            elif self.completing:
                self.sink.complete()

    def descend(self, depth: int) -> None:
        scope, step = self.scope, self.steps[depth]
        step.open_window(scope)
        if step.neighbour is not None:
            self._descend_to_nearest(depth, step, step.neighbour)
            return
        low, high = step.low, step.high
        if high >= scope.watermark - step.lag and low <= high:
            self._wait(depth, high)
        if low > high or not (self.completing or depth + 1 < len(self.steps)):
            return
        key, short = key_at(scope.values, step.key_slots), len(step.buffer.log) <= _SHORT
        series = step.buffer.log if short else step.buffer.get(key)
        if series is not None:
            index = step.next(series, first_from(series, low), scope)
            while index < len(series):
                entry = series[index]
                index = step.next(series, index + 1, scope)
                if entry.time > high or (step.capped and entry.time > step.ceiling):
                    break
                if not short or entry.key(step.positions) == key:
                    self.extend(depth, entry)

    def _descend_to_nearest(self, depth: int, step: Step, neighbour: Neighbour) -> None:
        nearest = self._nearest(step, neighbour)
        if step.high >= self.scope.watermark - step.lag and step.low <= step.high:
            self._wait(depth, step.high)
        series = step.buffer.get(key_at(self.scope.values, step.key_slots))
        if nearest is not None and series is not None and step.low <= nearest.time <= step.high:
            # One event can have several entries: for the sides of an `or`, or the elements of a list.
            for index in range(first_after(series, nearest, True), first_after(series, nearest)):
                self.extend(depth, series[index])

    def _nearest(self, step: Step, neighbour: Neighbour) -> Entry | None:
        """The nearest event so far. The window closes there: only a nearer one could take its place."""
        nearest = neighbour.nearest(self.scope)
        if nearest is not None and neighbour.forward:
            step.high = min(step.high, nearest.time)
        elif nearest is not None:
            step.low = max(step.low, nearest.time)
        return nearest

    def _wait(self, depth: int, deadline: int) -> None:
        step = self.steps[depth]
        if self.scope.count_choice():
            self.meter.charge(self.scope, INSTANCES, 1)
        instance = self._node(depth - 1)
        instance.time = deadline
        instance.values = tuple(self.scope.values)
        step.newly_waiting.append(instance)

    def _node(self, depth: int) -> Instance:
        node = self.nodes[depth]
        if node is None:
            parent = self._node(depth - 1) if depth else None
            node = self.nodes[depth] = Instance(parent, self.scope.entries[self.steps[depth].index])
        return node

    def resume(self, depth: int, instance: Entry, offered: Entry | None = None) -> Entry | None:
        """Put a waiting instance back in the scope, with its window as it is now. Gives a neighbour's nearest.

        It does not look for that if the entry `offered` could not be it.
        """
        assert isinstance(instance, Instance)
        scope, step = self.scope, self.steps[depth]
        scope.values = list(instance.values)
        self.start_afresh()
        node: Instance | None = instance
        while node is not None:
            depth -= 1
            self.nodes[depth] = node
            scope.entries[self.steps[depth].index] = node.entry
            node = node.parent
        step.open_window(scope)
        neighbour = step.neighbour
        if neighbour is None or (offered and neighbour.conditions and not neighbour.suits(scope, offered)):
            return None
        return self._nearest(step, neighbour)

    def _offer(self, depth: int, entry: Entry) -> None:
        """Extend the instances that wait for this entry, and drop those whose windows have closed early."""
        scope, step = self.scope, self.steps[depth]
        key = entry.key(step.positions)
        waiting = step.waiting.get(key)
        if waiting is None:
            return
        first = alive = index = first_from(waiting, entry.time)
        closed = min(entry.time, scope.watermark - step.lag)
        # A shortlist knows instances by their places, so then they stay until their deadlines.
        drops = step.waiting_shortlist is None
        index = step.next_waiting(waiting, index, entry)
        while index < len(waiting) and waiting[index].time <= entry.time + step.width:
            instance = waiting[index]
            index = step.next_waiting(waiting, index + 1, entry)
            nearest = self.resume(depth, instance, entry)
            if drops and step.high >= closed:
                waiting[alive] = instance
                alive += 1
            is_nearest = step.neighbour is None or (nearest is not None and same_event(nearest, entry))
            if is_nearest and step.low <= entry.time <= step.high:
                self.extend(depth, entry)
            else:
                scope.spend(1)
        if drops and first <= alive < index:
            del waiting[alive:index]
            if not waiting:
                del step.waiting.index[key]
