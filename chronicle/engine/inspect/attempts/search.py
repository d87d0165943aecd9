"""Looks for near misses: from each event that is in no recognition, the choice that fails least."""

from collections.abc import Iterator
from heapq import merge
from itertools import islice

from chronicle.compiler.planning.order import ready, time_order
from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.inspect.attempts import attempt as cost
from chronicle.engine.inspect.attempts.attempt import Attempt, Window
from chronicle.engine.inspect.attempts.examiner import Examiner
from chronicle.engine.inspect.attempts.policies import PolicyExaminer
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.buffer import Entry, first_after, first_from, key_at, same_event
from chronicle.engine.matching.scope import OverBudget
from chronicle.events.time import FOREVER

# A root is the event that a search starts from.
MOST_ROOTS = 2000
_CHOICES_A_ROOT = 40
# How many events are tried in one window.
_CANDIDATES = 12
# How many pairs of events may be compared, over all the choices examined.
_WORK = 300_000
# How many events the engine's checks may try one by one.
_ENGINE_WORK = 5_000_000


class MissSearch:
    def __init__(self, examiner: Examiner) -> None:
        self.examiner = examiner
        self.recording = examiner.recording
        self.body = examiner.body
        self.policies = PolicyExaminer(self.recording)
        # Whether every root was tried.
        self.exhaustive = True
        self.roots = 0
        self._orders: dict[int, list[int]] = {}
        self._entries: list[Entry | None] = []
        self._windows: dict[int, Window] = {}
        self._best: Attempt | None = None
        self._choices = 0
        self._work = 0

    def misses(self, focus: int) -> list[Attempt]:
        """The best attempt from each root, for the roots nearest to `focus`."""
        self.recording.scope.credit = _ENGINE_WORK
        found: dict[object, Attempt] = {}
        for index, root in self._roots(focus):
            if self.roots >= MOST_ROOTS or self._work >= _WORK or self.recording.scope.credit < 0:
                self.exhaustive = False
                break
            self.roots += 1
            if (attempt := self._from(index, root)) is not None:
                found.setdefault(tuple(entry and event_key(entry) for entry in attempt.entries), attempt)
        return list(found.values())

    def _roots(self, focus: int) -> Iterator[tuple[int, Entry]]:
        recording, events = self.recording, self.body.events
        free = [index for index in time_order(self.body) if events[index].anchor is None]
        keyed = [index for index in free if recording.where.keys() & events[index].pattern.variables]
        low, high = recording.since + self.body.horizon, recording.until - self.body.horizon
        streams = [_tagged(index, outward(recording.logs[index].entries, focus)) for index in keyed or free]
        for index, root in merge(*streams, key=lambda pair: abs(pair[1].time - focus)):
            if low <= root.time <= high and event_key(root) not in self.policies.takers:
                yield index, root

    def _from(self, index: int, root: Entry) -> Attempt | None:
        self._entries, self._windows = [None] * len(self.body.events), {}
        self._entries[index], self._best, self._choices = root, None, 0
        try:
            self._fill(self._order(index), 1, 0.0)
        except OverBudget:
            self.exhaustive = False
        best = self._best
        if best is not None and best.obstacle is None:
            best.verdicts += self.policies.verdicts(best)
        return best

    def _order(self, root: int) -> list[int]:
        """The order in which to fill the events: first those that share a variable with the ones so far."""
        if root not in self._orders:
            events, order, by_time = self.body.events, [root], time_order(self.body)
            while len(order) < len(events):
                known = {name for index in order for name in events[index].pattern.variables}
                order.append(
                    min(
                        ready(self.body, order),
                        key=lambda at: (known.isdisjoint(events[at].pattern.variables), by_time.index(at)),
                    )
                )
            self._orders[root] = order
        return self._orders[root]

    def _fill(self, order: list[int], depth: int, so_far: float) -> None:
        if self._best is not None and (so_far >= self._best.cost or self._choices >= _CHOICES_A_ROOT):
            return
        if depth == len(order):
            self._consider()
            return
        index = order[depth]
        for entry, price in self._options(index, order[:depth]):
            self._entries[index] = entry
            self._fill(order, depth + 1, so_far + price)
        self._entries[index] = None
        self._windows.pop(index, None)

    def _consider(self) -> None:
        self._choices += 1
        self._work += 4 + len(self._entries) ** 2
        where = self.recording.where
        attempt = self.examiner.examine(self._entries, self._windows, where)
        asked = all(attempt.values.get(name, value) == value for name, value in where.items())
        if asked and (self._best is None or attempt.cost < self._best.cost):
            self._best = attempt
        elif self._choices >= _CHOICES_A_ROOT and self._best is None:
            raise OverBudget("work")

    def _options(self, index: int, before: list[int]) -> list[tuple[Entry | None, float]]:
        """What can stand for an event, each with the least that it will cost."""
        event, known = self.body.events[index], self._known()
        if self._stranded(index, before, known):
            return [(None, cost.ABSENT)]
        low, high = self._windows[index] = self.examiner.timing.window(self._entries, index)
        if event.anchor is not None:
            return [(entry, 0.0) for entry in self._nearest(index)] or [(None, cost.AWAITED)]
        positions = tuple(at for at, name in enumerate(event.pattern.variables) if name in known)
        key = key_at([known.get(name) for name in event.pattern.variables], list(positions))
        series = self.recording.logs[index].by(positions).get(key) or []
        root = self._entries[before[0]]
        assert root is not None
        first, last = first_from(series, low), first_from(series, high + 1)
        if inside := self._untaken(outward(series, root.time, first, last), _CANDIDATES):
            return [(entry, 0.0) for entry in inside]
        options: list[tuple[Entry | None, float]] = []
        if (
            high < self.recording.scope.watermark - event.pattern.lag
            or self.recording.scope.watermark >= FOREVER
        ):
            for side in (outward(series, high, last), outward(series, low, 0, first)):
                options += [
                    (entry, cost.FAILED) for entry in self._untaken(side, 1) if self._is_recorded(entry)
                ]
        return [*options, (None, cost.AWAITED)]

    def _known(self) -> Values:
        known: Values = {}
        for event, entry in zip(self.body.events, self._entries, strict=True):
            if entry is not None:
                known = dict(zip(event.pattern.variables, entry.values, strict=True)) | known
        return known

    def _stranded(self, index: int, before: list[int], known: Values) -> bool:
        """Whether it depends on an absent event, so that any choice for it would be arbitrary."""
        events = self.body.events
        absent = [at for at in before if self._entries[at] is None]
        if (anchor := events[index].anchor) is not None:
            return any(at < index or at == anchor for at in absent)
        own = set(events[index].pattern.variables)
        return own.isdisjoint(known) and any(own.intersection(events[at].pattern.variables) for at in absent)

    def _nearest(self, index: int) -> list[Entry]:
        """The neighbour, once for each side of an `or` that it matches."""
        neighbour, scope = self.recording.parts.neighbours[index], self.recording.scope
        so_far = Attempt(self._entries, values=self._known())
        self.examiner.load(self.examiner.examine(self._entries, {}, {}) if neighbour.conditions else so_far)
        if (nearest := neighbour.nearest(scope)) is None or not self._is_recorded(nearest):
            return []
        series = neighbour.buffer.get(key_at(scope.values, neighbour.key_slots)) or []
        return series[first_after(series, nearest, True) : first_after(series, nearest)]

    def _untaken(self, entries: Iterator[Entry], count: int) -> list[Entry]:
        taken = [entry for entry in self._entries if entry is not None]
        return list(
            islice((one for one in entries if not any(same_event(one, other) for other in taken)), count)
        )

    def _is_recorded(self, entry: Entry) -> bool:
        return self.recording.since <= entry.time <= self.recording.until


def outward(entries: list[Entry], time: int, first: int = 0, last: int | None = None) -> Iterator[Entry]:
    """`entries[first:last]`, those nearest to `time` first."""
    last = len(entries) if last is None else last
    right = max(first, min(last, first_from(entries, time)))
    left = right - 1
    while left >= first or right < last:
        if right >= last or (left >= first and time - entries[left].time < entries[right].time - time):
            yield entries[left]
            left -= 1
        else:
            yield entries[right]
            right += 1


def _tagged(index: int, entries: Iterator[Entry]) -> Iterator[tuple[int, Entry]]:
    return ((index, entry) for entry in entries)
