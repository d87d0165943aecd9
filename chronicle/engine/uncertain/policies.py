"""`cooldown`, `consume` and `warmup`: a candidate is kept in the worlds in which no kept one stands in its way."""

from typing import Any

from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.evaluation.policies import PolicyFilter
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.recognition import Recognition
from chronicle.engine.scheduling.timer_queue import TimerQueue
from chronicle.engine.uncertain.diagram import NONE, Diagram, Worlds
from chronicle.engine.uncertain.lineage import InUse, Table

Candidate = tuple[Recognition, Worlds]


class UncertainPolicies:
    def __init__(self, policy_filter: PolicyFilter, diagram: Diagram) -> None:
        # Only its rules and its queue are used. The marks are kept here.
        self.policy_filter = policy_filter
        self.diagram = diagram
        # The worlds of each queued recognition, by its `id`.
        self.queued: dict[int, Worlds] = {}
        # For each cooling key and consumed event: until when, in which worlds.
        self.marks: Table = {}
        self.expiries: TimerQueue[object] = TimerQueue()

    def thin(self, candidates: list[Candidate], watermark: int) -> list[Candidate]:
        queue, frontier = self.policy_filter.queue, watermark - self.policy_filter.settles
        for recognition, worlds in candidates:
            queue.add(recognition.instant, recognition)
            self.queued[id(recognition)] = worlds
        ready = []
        while queue.has_before(frontier):
            ready += self.policy_filter.pop_earliest()
        selected = [(one, self._kept(one, self.queued.pop(id(one)))) for one in ready]
        self._expire(frontier)
        return [candidate for candidate in selected if candidate[1] is not NONE]

    def _kept(self, recognition: Recognition, worlds: Worlds) -> Worlds:
        rules = self.policy_filter
        if rules.in_warmup(recognition.instant):
            return NONE
        self._expire(recognition.instant)
        marks: dict[object, int] = {}
        if rules.cooldown:
            marks["cooling", rules.cooldown_key.of(recognition.values)] = rules.cooldown_end(recognition)
        for entry in recognition.entries if rules.consume else []:
            marks["consumed", event_key(entry)] = rules.consumed_until(recognition, entry)
        for key in marks:
            worlds = self.diagram.without(worlds, self.diagram.union(self.marks.get(key, {}).values()))
        for key, until in marks.items() if worlds is not NONE else []:
            self.diagram.add(self.marks.setdefault(key, {}), until, worlds)
            self.expiries.add(until, key)
        return worlds

    def _expire(self, time: int) -> None:
        while self.expiries.has_before(time + 1):
            until, key = self.expiries.first(), self.expiries.pop()
            if self.marks.get(key, {}).pop(until, None) is not None and not self.marks[key]:
                del self.marks[key]

    def list_in_use(self, in_use: InUse) -> None:
        queued = self.policy_filter.undecided()
        in_use.events += [entry.event for one in queued for entry in one.entries]
        in_use.tables += [self.marks, {at: {None: self.queued[id(one)]} for at, one in enumerate(queued)}]

    def save(self, packer: Packer) -> Any:
        return self.policy_filter.save(packer)

    def restore(self, saved: Any, unpacker: Unpacker, marks: Any, queued: Table) -> None:
        self.policy_filter.restore(saved, unpacker)
        self.queued = {id(one): queued[at][None] for at, one in enumerate(self.policy_filter.undecided())}
        self.marks = marks
        for key, row in marks.items():
            for until in row:
                self.expiries.add(until, key)
