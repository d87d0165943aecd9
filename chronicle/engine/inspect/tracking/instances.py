"""The open instances of one chronicle, in time order, each with the times at which it opens and closes.

A second copy of the engine's search finds them, a batch at a time. Its watermark is held at the start of the batch,
so it stores every instance that was open at any time during the batch. When each one closed is looked up afterwards.
"""

from dataclasses import replace
from typing import Any

from chronicle.compiler.model import Chronicle, names
from chronicle.compiler.planning.order import time_order
from chronicle.engine.evaluation.choices import Choice, event_key
from chronicle.engine.evaluation.failure import failure_time
from chronicle.engine.evaluation.policies import Marks
from chronicle.engine.inspect.intakes import passive_intake
from chronicle.engine.inspect.tracking.situation import Key
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.matching.steps import Step, Tie, window_from
from chronicle.engine.results.form import Terms
from chronicle.engine.results.recognition import Recognition
from chronicle.engine.routing.intake import Context
from chronicle.events.time import FOREVER


class OpenInstance:
    """An instance with `depth` events. Its next event, or else its recognition, can come from `opens` to `deadline`."""

    def __init__(self, finder: InstanceFinder, node: Entry | Choice, depth: int) -> None:
        scope = finder.scope
        self.finder = finder
        self.node = node
        self.depth = depth
        self.entries = scope.entries.copy()
        self.key: Key = finder.key.of(scope.values)
        self.began = finder.known(depth)
        self.opens = self.deadline = self.began
        # The deadline, or earlier if a later event rules the instance out. It was last worked out in batch `looked`.
        self.closes = self.began
        self.looked = finder.batches


class InstanceFinder:
    def __init__(self, chronicle: Chronicle, context: Context, positions: list[int]) -> None:
        """`positions` are those of the head that make the key."""
        self.chronicle = chronicle
        self.intake = passive_intake(context)
        without_policies = replace(
            chronicle, consume=False, cooldown=None, merge=None, warmup=None, ambiguous=False
        )
        self.matcher = Matcher(without_policies, self.intake)
        self.matcher.follow(time_order)
        self.parts, self.scope, self.search = self.matcher.parts, self.matcher.scope, self.matcher.search
        self.key = Terms([chronicle.head[at] for at in positions], self.parts.slots)
        self.steps = self.search.steps
        self.lags = [(step.index, step.lag) for step in self.steps]
        # The ties as the rule has them, before `_widen` changes those of the steps.
        self.ties = [
            [Tie(tie.index, tie.start, tie.low, tie.high) for tie in step.ties] for step in self.steps
        ]
        # Drop the absences that would close a window before the event that closes it is known.
        for step in self.steps:
            step.absences = [
                one for one in step.absences if one.ends_here and max(one.offset, one.watch.lag) <= 0
            ]
        self.widened = [depth for depth, step in enumerate(self.steps) if _widen(step)]
        self.waits = bool(self.parts.watches)
        self.batches = 0
        self.stages = [f"{chronicle.alternative}:{depth}" for depth in range(len(self.steps) + 1)]
        key = set(names([chronicle.head[at] for at in positions]))
        self.keyless = any(not key <= set(event.pattern.variables) for event in chronicle.events)
        late = {name for test in chronicle.tests if test.waits for name in test.binds}
        self.range_checks = [check for test, check in self.parts.checks.items() if not test.needs & late]
        if chronicle.movable:
            # The ranges are known only once the movable points are placed.
            self.range_checks = []
        self.search.completing, self.search.propagation = self.waits, None
        # Have the evaluator list each complete choice in `unlinked`, instead of deciding it at once.
        self.matcher.evaluator.ambiguous, self.matcher.evaluator.at_once = True, False

    def release(self, watermark: int) -> None:
        for feed in self.intake.feeds:
            feed.release(watermark)

    def grow(self, behind: int) -> list[OpenInstance]:
        """Take a batch that starts at `behind`, and give the instances that were born in it."""
        evaluator = self.matcher.evaluator
        waiting, choices = [step.newly_waiting for step in self.steps], evaluator.unlinked
        self.batches += 1
        self.matcher.expire(behind, [])
        self.matcher.run(behind)
        self.scope.credit = FOREVER
        found = [self._partial(depth, node) for depth, nodes in enumerate(waiting) for node in nodes]
        found += [self._complete(choice) for choice in choices]
        return [one for one in found if one is not None and one.closes > one.began]

    def _partial(self, depth: int, node: Entry) -> OpenInstance | None:
        self.search.resume(depth, node)
        if self.widened and not self._within_windows(depth):
            return None
        one, step = OpenInstance(self, node, depth), self.steps[depth]
        low, high = window_from(self.ties[depth], self.scope)
        one.opens, one.deadline, one.closes = low + step.lag, high + step.lag, step.high + step.lag
        return one

    def _complete(self, choice: Choice) -> OpenInstance | None:
        self.matcher.evaluator.load(choice)
        if not self._within_windows(len(self.steps)):
            return None
        one = OpenInstance(self, choice, len(self.steps))
        if self.chronicle.movable:
            one.deadline = one.began + self.chronicle.horizon
        else:
            one.opens = one.deadline = self._end()
        one.closes = min(one.deadline, self._failure_time())
        return one

    def closing(self, one: OpenInstance) -> int:
        """When the events so far say that it can no longer become a recognition."""
        if one.looked != self.batches:
            one.looked = self.batches
            if isinstance(one.node, Choice):
                self.matcher.evaluator.load(one.node)
                # This can move later again: a `hold` that has not started may yet get its value.
                one.closes = min(one.deadline, self._failure_time())
            else:
                step = self.steps[one.depth]
                self.search.resume(one.depth, one.node)
                one.closes = min(one.closes, step.high + step.lag)
        return one.closes

    def is_consumed(self, one: OpenInstance, consumed: Marks, time: int) -> bool:
        """Whether one of its events was consumed by `time`. A mark lasts until a horizon after that."""
        until = [
            consumed.until.get(event_key(one.entries[index]), FOREVER) for index, _ in self.lags[: one.depth]
        ]
        return min(until) - self.chronicle.horizon <= time

    def arguments(self, one: OpenInstance, positions: list[int]) -> list[Any]:
        """The key as its first event has it, and None for the other arguments."""
        index, head = self.steps[0].index, self.chronicle.head
        subscription = self.parts.events[index]
        args: list[Any] = [None] * len(head)
        for at, name in zip(positions, names([head[at] for at in positions]), strict=True):
            args[at] = subscription.spelling(one.entries[index], subscription.pattern.variables.index(name))
        return args

    def known(self, depth: int) -> int:
        """When the first `depth` events of the scope were all known."""
        entries, known = self.scope.entries, -FOREVER
        for index, lag in self.lags[:depth]:
            known = max(known, entries[index].time + lag)
        return known

    def recognized(self, recognition: Recognition) -> int:
        """When its last event or range ended. That is after its own time, if the head names an early point."""
        if not (self.waits or self.chronicle.delay) or self.chronicle.movable:
            return max(recognition.instant, recognition.ended)
        self.scope.entries, self.scope.values = recognition.entries.copy(), recognition.values.copy()
        return self._end()

    def _end(self) -> int:
        scope, parts = self.scope, self.parts
        ends = [watch.span.last.at(scope) + watch.lag for watch in parts.watches]
        return max(parts.time.at(scope), self.known(len(self.steps)), *ends)

    def _within_windows(self, depth: int) -> bool:
        entries = self.scope.entries
        return all(
            entries[self.steps[at].index].time >= window_from(self.ties[at], self.scope)[0]
            for at in self.widened
            if at < depth
        )

    def _failure_time(self) -> int:
        """When an event first ruled out the choice in the scope."""
        time = FOREVER
        for check in self.range_checks:
            time = min(time, failure_time(check, self.scope))
        return time


def _widen(step: Step) -> bool:
    """Open a step's window at once, and tell whether that changed it.

    Otherwise the search would never store an instance that is ruled out before its window opens, though it was
    open until then.
    """
    if not (step.absences or step.neighbour) or all(tie.low <= 0 for tie in step.ties):
        return False
    for tie in step.ties:
        tie.low = min(tie.low, 0)
    step.width = min(tie.high - tie.low for tie in step.ties)
    return True
