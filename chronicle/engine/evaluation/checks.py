"""Checks: the statements of a rule, in the form that is tried on the choice of events in a scope."""

from chronicle.engine.evaluation.expressions import MISSING, Expression, all_hold
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import Buffer, Entry, first_after, key_at, same_event
from chronicle.engine.matching.scope import Scope, TimePoint
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.time import FOREVER


class Check:
    def passes(self, scope: Scope) -> bool:
        raise NotImplementedError


class Condition(Check):
    def __init__(self, expression: Expression) -> None:
        self.expressions = [expression]
        # For the planner.
        self.tried = 0
        self.passed = 0

    def passes(self, scope: Scope) -> bool:
        self.tried += 1
        if not all_hold(self.expressions, scope):
            return False
        self.passed += 1
        return True


class Let(Check):
    def __init__(self, slot: int, expression: Expression, optional: bool) -> None:
        """An `optional` one only renames or recases a field, and so may be missing as the field is."""
        self.slot = slot
        self.optional = optional
        self.expression = expression

    def passes(self, scope: Scope) -> bool:
        value = self.expression.value(scope)
        scope.values[self.slot] = None if value is MISSING else value
        if value is None:
            scope.count_unknown()
        return value is not None and (self.optional or value is not MISSING)


class Count(Check):
    """`occurs` and `noevent`. `most` is -1 for no limit."""

    def __init__(self, watch: Watch, least: int, most: int) -> None:
        self.watch = watch
        self.least = least
        self.most = most
        # Counting further than this cannot change the answer.
        self.enough = most + 1 if most >= 0 else least

    def passes(self, scope: Scope) -> bool:
        count = self.watch.locate(scope, self.enough)
        return count >= self.least and (self.most < 0 or count <= self.most) and self.watch.known(scope)

    def exceeded(self, scope: Scope) -> bool:
        """Whether there are too many events already, whatever is still to come."""
        return self.most >= 0 and self.watch.locate(scope, self.enough) > self.most


class Early(Check):
    """Tries a statement about a range on a partial choice, to cut the search short.

    It passes unless the statement is sure to fail. The evaluator tries the statement again on the complete choice.
    """

    def __init__(self, check: Check, reads: list[tuple[TimePoint, int]]) -> None:
        self.check = check
        self.time_points = [time_point for time_point, _ in reads]
        self.lags = [lag for _, lag in reads]

    def passes(self, scope: Scope) -> bool:
        if scope.settled == -FOREVER:
            return True
        for at in range(len(self.time_points)):
            if self.time_points[at].at(scope) + self.lags[at] > scope.settled:
                return not (
                    isinstance(self.check, Count)
                    and not self.check.watch.conditions
                    and self.check.exceeded(scope)
                )
        return self.check.passes(scope)


class Neighbour(Check):
    """`next` and `previous`: the event at `index` is the nearest match to that at `anchor`."""

    def __init__(
        self, subscription: Subscription, index: int, anchor: int, forward: bool, conditions: list[Expression]
    ) -> None:
        pattern = subscription.pattern
        self.subscription = subscription
        self.index = index
        self.anchor = anchor
        self.forward = forward
        self.conditions = conditions
        self.positions = pattern.key_positions()
        self.key_slots = [subscription.slots[position] for position in self.positions]
        self.buffer = Buffer(pattern.keep, self.positions)

    def nearest(self, scope: Scope) -> Entry | None:
        """The nearest match among the events so far."""
        series = self.buffer.get(key_at(scope.values, self.key_slots))
        if series is None:
            return None
        anchor = scope.entries[self.anchor]
        index = first_after(series, anchor) if self.forward else first_after(series, anchor, True) - 1
        while 0 <= index < len(series) and abs(series[index].time - anchor.time) <= self.buffer.keep:
            if not self.conditions or self.suits(scope, series[index]):
                return series[index]
            index += 1 if self.forward else -1
        return None

    def suits(self, scope: Scope, entry: Entry) -> bool:
        """Whether an entry passes the `where`. The scope is left as it was."""
        scope.spend(1)
        values, chosen = scope.values, scope.entries[self.index]
        scope.values, scope.entries[self.index] = values.copy(), entry
        self.subscription.load(entry)
        suits = all_hold(self.conditions, scope)
        scope.values, scope.entries[self.index] = values, chosen
        return suits

    def passes(self, scope: Scope) -> bool:
        nearest, chosen = self.nearest(scope), scope.entries[self.index]
        return (
            nearest is not None
            and same_event(nearest, chosen)
            and (not self.conditions or self.suits(scope, chosen))
        )
