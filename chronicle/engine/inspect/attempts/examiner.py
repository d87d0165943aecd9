"""Gives each statement's verdict on a choice of events. It asks the engine's checks, and has none of its own."""

from chronicle.compiler import model as m
from chronicle.engine.evaluation.checks import Check, Count
from chronicle.engine.evaluation.failure import has_failed
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.evaluation.movable import HoldLimit, Limit, Solver
from chronicle.engine.inspect.attempts import attempt as cost
from chronicle.engine.inspect.attempts.attempt import Attempt, Conflict, PointLimit, Verdict, Window
from chronicle.engine.inspect.attempts.expressions import ExpressionValues
from chronicle.engine.inspect.attempts.timing import Timing
from chronicle.engine.inspect.recording.recording import Recording
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.buffer import Entry, same_event
from chronicle.engine.matching.scope import NOTHING
from chronicle.events.time import FOREVER

# How many of the values that one `hold` can bind are tried.
_MOST_BRANCHES = 8


class Examiner:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.body = recording.body
        self.parts = recording.parts
        self.scope = recording.scope
        self.timing = Timing(self.body, recording.context.unit)
        self.expressions = ExpressionValues(recording)
        self._watches = {
            test: [
                (node, recording.watches[node.pattern])
                for node in m.walk(test)
                if isinstance(node, (m.Count, m.Hold, m.Aggregate))
            ]
            for test in self.body.tests
        }

    def examine(self, entries: list[Entry | None], windows: dict[int, Window], preferred: Values) -> Attempt:
        """Where a `hold` can bind several values, it takes the `preferred` one, or else the best."""
        attempt = Attempt(entries.copy(), windows.copy())
        conflicts = self._join(attempt)
        broken_bounds = self.timing.broken_bounds(entries)
        fixed = self.timing.fixed(entries)
        self.load(attempt)
        best = self._test(attempt, 0, fixed, None not in entries and not broken_bounds, preferred)
        self.load(best)
        events = [self._event(best, index) for index in range(len(entries))]
        best.verdicts = [*events, *conflicts, *broken_bounds, *best.verdicts]
        if None not in entries and (best.free is not None or not self.body.movable):
            best.instant = self.parts.time.at(self.scope)
        return best

    def load(self, attempt: Attempt) -> None:
        scope = self.scope
        scope.entries = [NOTHING if entry is None else entry for entry in attempt.entries]
        scope.values = [attempt.values.get(name) for name in self.parts.slots]
        scope.free = list(attempt.free or [0] * len(scope.free))

    def _join(self, attempt: Attempt) -> list[Verdict]:
        conflicts = []
        for index, (event, entry) in enumerate(zip(self.body.events, attempt.entries, strict=True)):
            if entry is None:
                continue
            for name, value in zip(event.pattern.variables, entry.values, strict=True):
                if attempt.values.setdefault(name, value) != value:
                    conflicts.append(Verdict(event.place, "failed", Conflict(index, name), cost.FAILED + 0.5))
            if any(other is not None and same_event(other, entry) for other in attempt.entries[:index]):
                conflicts.append(Verdict(event.place, "failed", Conflict(index, None), cost.ABSENT))
        return conflicts

    def _event(self, attempt: Attempt, index: int) -> Verdict:
        event, entry = self.body.events[index], attempt.entries[index]
        frontier = self.scope.watermark - event.pattern.lag
        if entry is None:
            if index not in attempt.windows:
                return Verdict(event.place, "untried", event, cost.ABSENT)
            if (deadline := attempt.windows[index][1]) >= frontier and frontier < FOREVER // 2:
                return Verdict(event.place, "waiting", event, cost.AWAITED, deadline)
            return Verdict(event.place, "failed", event, cost.ABSENT)
        if event.anchor is not None:
            if not self.parts.neighbours[index].passes(self.scope):
                return Verdict(event.place, "failed", event, cost.FAILED + 0.5)
            if (last := max(entry.time, self.scope.entries[event.anchor].time)) >= frontier:
                return Verdict(event.place, "waiting", event, cost.UNDECIDED, last + event.pattern.lag)
        return Verdict(event.place, "met", event)

    def _test(
        self, attempt: Attempt, first: int, fixed: set[str], timely: bool, preferred: Values
    ) -> Attempt:
        """Add the verdicts of the tests from `first` on."""
        for at in range(first, len(self.body.tests)):
            test = self.body.tests[at]
            check = self.parts.checks.get(test)
            # A statement that confines a movable point has no check. `_solve` gives its verdict.
            if check is None:
                continue
            if not (test.needs <= attempt.values.keys() and test.points - {*self.body.movable} <= fixed):
                attempt.verdicts.append(Verdict(test.place, "untried", test))
            elif (
                isinstance(check, Hold)
                and check.slot >= 0
                and (values := self._values(test, check, preferred))
            ):
                (name,) = test.binds
                branches = []
                for value in [preferred[name]] if preferred.get(name) in values else values[:_MOST_BRANCHES]:
                    # Listing keys is no statement of its own: the `hold` after it judges each.
                    own = [] if check.position >= 0 else [self._verdict(test, check, True)]
                    verdicts = [*attempt.verdicts, *own]
                    branch = Attempt(
                        attempt.entries, attempt.windows, verdicts, {**attempt.values, name: value}
                    )
                    self.load(branch)
                    branches.append(self._test(branch, at + 1, fixed, timely, preferred))
                return min(branches, key=lambda branch: branch.cost)
            else:
                passed = check.passes(self.scope)
                if passed:
                    attempt.values |= {name: self.scope.values[self.parts.slots[name]] for name in test.binds}
                attempt.verdicts.append(self._verdict(test, check, passed))
        self._solve(attempt, timely)
        return attempt

    def _values(self, test: m.Test, check: Hold, preferred: Values) -> list[object]:
        """A key that is asked about is examined even if it has no value."""
        asked = [preferred[name] for name in test.binds if name in preferred and check.position >= 0]
        return asked or check.values(self.scope)

    def _verdict(self, test: m.Test, check: Check, passed: bool) -> Verdict:
        scope = self.scope
        lasts = [watch.span.high(scope) + watch.lag for _, watch in self._watches[test]]
        firsts = [
            one.span.first.at(scope) + one.lag
            for node, one in self._watches[test]
            if isinstance(node, m.Hold)
        ]
        if isinstance(check, Hold) and test.binds and not test.points.isdisjoint(self.body.movable):
            lasts = firsts
        failed = not passed and has_failed(check, scope)
        if not failed and (until := max(lasts + firsts, default=-FOREVER)) >= scope.watermark:
            return Verdict(test.place, "waiting", test, cost.UNDECIDED if passed else cost.FAILED, until)
        if passed:
            return Verdict(test.place, "met", test)
        return Verdict(test.place, "failed", test, cost.FAILED + self._shortfall(test, check))

    def _shortfall(self, test: m.Test, check: Check) -> float:
        if isinstance(test, m.Condition):
            return self.expressions.shortfall(test.expression)
        if isinstance(check, Count):
            count = check.watch.locate(self.scope, check.enough + 100)
            return cost.gap(
                check.least - count if count < check.least else count - check.most, check.enough + 1
            )
        return 0.5

    def _solve(self, attempt: Attempt, timely: bool) -> None:
        """Add the limits one by one: the first that leaves the movable points no value is to blame."""
        solver, scope = self.recording.solver, self.scope
        if solver is None:
            return
        tests = {watch: test for test, pairs in self._watches.items() for _, watch in pairs}
        limits, solvable = [], timely and Solver(solver.anchors, solver.reach, []).solve(scope)
        for limit in solver.limits:
            test = tests[limit.watch]
            if not solvable or not (test.needs | test.binds) <= attempt.values.keys():
                attempt.verdicts.append(Verdict(test.place, "untried", test))
                solvable = False
                continue
            limits.append(limit)
            solvable = Solver(solver.anchors, solver.reach, limits).solve(scope)
            attempt.verdicts.append(Verdict(test.place, "met", test) if solvable else self._unsolved(limits))
        if solvable and solver.solve(scope):
            attempt.free = scope.free.copy()
            for limit in solver.limits if solver.due > scope.watermark else ():
                if (
                    limit.unsure_until is not None
                    or limit.watch.span.high(scope) + limit.watch.lag >= scope.watermark
                ):
                    waiting = Verdict(
                        limit.watch.place, "waiting", self._subject(limit), cost.UNDECIDED, solver.due - 1
                    )
                    attempt.verdicts.append(waiting)

    def _subject(self, limit: Limit) -> PointLimit:
        pattern = limit.watch.subscription.pattern
        statement = next(one for one in self.body.watches() if one.pattern is pattern)
        # A count is easiest to meet over a long range, and a `hold` over a short one.
        return PointLimit(
            statement, self.body.movable[limit.point], limit.moves_last != isinstance(limit, HoldLimit)
        )

    def _unsolved(self, limits: list[Limit]) -> Verdict:
        """The last limit fails for good only once all is known up to the fixed end of each."""
        last, watches = limits[-1], [(limit.watch, limit.moves_last) for limit in limits]
        until = max(
            (one.span.first if moves else one.span.last).at(self.scope) + one.lag for one, moves in watches
        )
        if until >= self.scope.watermark:
            return Verdict(last.watch.place, "waiting", self._subject(last), cost.FAILED, until)
        return Verdict(last.watch.place, "failed", self._subject(last), cost.FAILED + 0.5)
