"""Takes the choices that the engine finds for a relaxed chronicle, and gives each the worlds that recognize it."""

from chronicle.compiler import model as m
from chronicle.engine.evaluation.checks import Count, Neighbour
from chronicle.engine.evaluation.choices import event_key, order, rivals
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.evaluation.policies import PolicyFilter
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.results.recognition import Recognition
from chronicle.engine.uncertain.aggregates import UncertainCondition
from chronicle.engine.uncertain.checks import (
    UncertainCheck,
    UncertainCount,
    UncertainHold,
    UncertainNeighbour,
)
from chronicle.engine.uncertain.diagram import ALL, NONE, Worlds
from chronicle.engine.uncertain.lineage import InUse, Lineage
from chronicle.engine.uncertain.policies import Candidate, UncertainPolicies
from chronicle.engine.uncertain.relaxation import Relaxation
from chronicle.language.syntax import Node


class UncertainMatcher:
    def __init__(self, relaxation: Relaxation, matcher: Matcher, lineage: Lineage, derived: bool) -> None:
        """`derived` says that the chronicle reads events that rules make."""
        original, parts = relaxation.original, matcher.parts
        self.plain = matcher
        self.scope = matcher.scope
        self.lineage = lineage
        self.diagram = lineage.diagram
        self.derived = derived or any(side.source for one in original.patterns() for side in one.sides)
        self.watches = {owner: self._watch(test) for owner, test in relaxation.ranges.items()}
        self.guards = [self._watch(test) for test in relaxation.guards]
        self.checks = [
            self._nearest(at, one) for at, one in enumerate(original.events) if one in self.watches
        ]
        self.checks += [self._check(test) for test in original.tests if test.waits]
        self.binds = any(check.slot >= 0 for check in self.checks)
        # Whether several candidates can be the same result.
        self.may_repeat = self.derived or self.binds or original.ambiguous
        # A candidate below this probability is of no use.
        self.floor = 0.0
        self._take_over(relaxation)
        form = matcher.evaluator.form
        form.chronicle = original
        self.policies = (
            UncertainPolicies(PolicyFilter(form, parts.intake.context), self.diagram)
            if original.thinned
            else None
        )

    def _watch(self, test: m.Count) -> Watch:
        check = self.plain.parts.checks[test]
        assert isinstance(check, Count)
        # One change can come in several variants, each in its own worlds. The watch must not merge them.
        check.watch.alternatives &= not self.derived
        return check.watch

    def _nearest(self, index: int, event: m.Occurrence) -> UncertainCheck:
        parts = self.plain.parts
        assert event.anchor is not None
        conditions = parts.where(event.pattern, event.pattern.conditions)
        for watch in parts.watches:
            if watch.subscription.pattern.sides is event.pattern.sides:
                watch.subscription.starts = parts.events[index].starts
        neighbour = Neighbour(parts.events[index], index, event.anchor, event.forward, conditions)
        return UncertainNeighbour(self.lineage, self.watches[event], neighbour)

    def _check(self, test: m.Test) -> UncertainCheck:
        parts = self.plain.parts
        if isinstance(test, m.Count):
            return UncertainCount(self.lineage, self.watches[test], test.least, test.most)
        if isinstance(test, (m.Condition, m.Let)):
            return UncertainCondition(self.lineage, test, parts, self.watches)
        hold = parts.checks.pop(test)
        assert isinstance(hold, Hold)
        return UncertainHold(self.lineage, hold)

    def _take_over(self, relaxation: Relaxation) -> None:
        """Leave the engine's evaluator only the guards to try, and its reports only the user's own patterns."""
        parts, evaluator = self.plain.parts, self.plain.evaluator
        evaluator.checks = [parts.checks[test] for test in relaxation.guards]
        evaluator.merges = False
        evaluator.counted = [
            one for owner, one in self.watches.items() if evaluator.counted and _is_counted(owner)
        ]
        evaluator.form.counted = [watch.place for watch in evaluator.counted]
        copies = self.guards + [one for owner, one in self.watches.items() if isinstance(owner, m.Occurrence)]
        parts.subscriptions = [
            one for one in parts.subscriptions if all(one is not watch.subscription for watch in copies)
        ]

    def filter_guards(self) -> None:
        """Let the guards see only events that leave a candidate nothing, or less than the floor."""
        for guard in self.guards:
            subscription, of, enough = guard.subscription, self.lineage.of, 1.0 - self.floor + 1e-9
            subscription.fresh = [
                entry
                for entry in subscription.fresh
                if (one := of(entry.event)) is ALL or one.probability > enough
            ]

    def run(self, watermark: int) -> list[Candidate]:
        self.filter_guards()
        candidates = self.candidates_of(self.plain.run(watermark))
        return candidates if self.policies is None else self.policies.thin(candidates, watermark)

    def candidates_of(self, found: list[Recognition]) -> list[Candidate]:
        candidates: list[Candidate] = []
        for recognition in found:
            worlds = ALL
            for entry in recognition.entries:
                worlds = self.diagram.both(worlds, self.lineage.of(entry.event))
            if self.checks:
                self.scope.entries, self.scope.values = recognition.entries.copy(), recognition.values.copy()
            self._examine(recognition, 0, worlds, candidates)
        if not self.may_repeat:
            return candidates
        return [candidate for group in by_result(candidates) for candidate in self._exclusive(group)]

    def _examine(self, recognition: Recognition, at: int, worlds: Worlds, into: list[Candidate]) -> None:
        if worlds is NONE or worlds.probability < self.floor:
            return
        if at == len(self.checks):
            into.append((self._as_bound(recognition) if self.binds else recognition, worlds))
            return
        check = self.checks[at]
        for value, passing in check.outcomes(self.scope).items():
            if check.slot >= 0:
                self.scope.values[check.slot] = value
            self._examine(recognition, at + 1, self.diagram.both(worlds, passing), into)

    def _as_bound(self, one: Recognition) -> Recognition:
        bound = Recognition(
            one.form, one.entries, self.scope.values.copy(), one.instant, one.began, one.ended
        )
        bound.tallies = one.tallies
        bound.emit_times = [time_point.at(self.scope) for time_point in self.plain.parts.emit_time_points]
        return bound

    def _exclusive(self, group: list[Candidate]) -> list[Candidate]:
        """In each world, only the first of the choices that are one result counts."""
        if len(group) == 1:
            return group
        group.sort(key=lambda candidate: order(candidate[0]))
        firsts = self.diagram.first([(at, worlds) for at, (_, worlds) in enumerate(group)], None)
        return [(recognition, firsts[at]) for at, (recognition, _) in enumerate(group) if at in firsts]

    def list_in_use(self, in_use: InUse) -> None:
        matcher = self.plain
        lists = matcher.search.entries() + [watch.buffer.entries() for watch in matcher.parts.watches]
        lists += [subscription.fresh for subscription in matcher.parts.events]
        lists += [watch.subscription.fresh for watch in matcher.parts.watches]
        lists += [list(rival.entries) for choice in matcher.evaluator.choices() for rival in rivals(choice)]
        in_use.events += [entry.event for entries in lists for entry in entries]
        if self.policies is not None:
            self.policies.list_in_use(in_use)


def by_result(candidates: list[Candidate]) -> list[list[Candidate]]:
    """Choices of the same events that give the same arguments and time are one result."""
    groups: dict[object, list[Candidate]] = {}
    for candidate in candidates:
        one = candidate[0]
        events = frozenset([event_key(entry) for entry in one.entries])
        groups.setdefault((events, one.key(), one.instant), []).append(candidate)
    return list(groups.values())


def _is_counted(owner: Node) -> bool:
    return isinstance(owner, m.Aggregate) or (isinstance(owner, m.Count) and owner.most != 0)
