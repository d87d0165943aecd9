"""`lookup`: the rows of a table, found by key."""

from collections.abc import Mapping, Sequence
from typing import Any

from chronicle.engine.evaluation.expressions import Expression, all_hold
from chronicle.engine.matching.buffer import Buffer, key_at
from chronicle.engine.matching.scope import Scope
from chronicle.engine.routing.router import Route
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.event import Document
from chronicle.events.values import FALSE, TRUE


class Lookup(Expression):
    """True if a row matches. The first that does is left in the scope, which binds its variables."""

    def __init__(
        self, subscription: Subscription, conditions: list[Expression], rows: Sequence[Mapping[str, Any]]
    ) -> None:
        pattern = subscription.pattern
        positions = pattern.key_positions()
        self.subscription = subscription
        self.conditions = conditions
        self.key_slots = [subscription.slots[position] for position in positions]
        self.rows = Buffer(0, positions)
        route = Route()
        subscription.sides[0].listen(route)
        wanted = {field.name.casefold(): field.name for field, _ in pattern.sides[0].slots if field.name}
        for seq, row in enumerate(rows):
            renamed = {wanted.get(str(name).casefold(), name): value for name, value in row.items()}
            route.send(Document("", 0, seq, False, {**renamed, **row}))
        self.rows.add(subscription.drain())

    def value(self, scope: Scope) -> object:
        for row in self.rows.get(key_at(scope.values, self.key_slots)) or []:
            scope.spend(1)
            self.subscription.load(row)
            if all_hold(self.conditions, scope):
                return TRUE
        return FALSE
