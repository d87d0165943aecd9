"""A value as a text function sees it. The text "10.0" joins with 10, but starts with "10.0"."""

from chronicle.compiler.model import Pattern
from chronicle.engine.evaluation.expressions import MISSING, Expression
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.matching.scope import Scope
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.values import FALSE, TRUE, canonical


class Written(Expression):
    """The text of `expression`, which is at `position` among the variables of `pattern`.

    It is read from the chosen event at `index`; or, with -1, from the entry that the pattern has loaded last.
    """

    def __init__(
        self,
        expression: Expression,
        pattern: Pattern,
        position: int,
        index: int,
        subscriptions: dict[Pattern, Subscription],
    ) -> None:
        self.expression = expression
        self.pattern = pattern
        self.position = position
        self.index = index
        self.subscriptions = subscriptions
        # If set, this gave the value, and knows its entry.
        self.hold: Hold | None = None

    def value(self, scope: Scope) -> object:
        value = self.expression.value(scope)
        if value is None or value is MISSING or (isinstance(value, str) and value != TRUE and value != FALSE):
            return value
        subscription = self.subscriptions[self.pattern]
        entry = self._entry(scope, subscription, value)
        # `explain` asks about choices that lack an event.
        if entry is None or self.position >= len(entry.values):
            return value
        written = subscription.spelling(entry, self.position)
        return text_kept(written) if canonical(written) == value else value

    def is_empty(self, scope: Scope) -> bool:
        """Empty text is a missing value, so only the event can tell it from no text at all."""
        if self.expression.value(scope) is not MISSING:
            return False
        subscription = self.subscriptions[self.pattern]
        entry = self._entry(scope, subscription, None)
        if entry is None or self.position >= len(entry.values):
            return False
        written = subscription.spelling(entry, self.position)
        return isinstance(written, str) and not written

    def _entry(self, scope: Scope, subscription: Subscription, value: object) -> Entry | None:
        if self.hold is not None:
            return self.hold.change_to(scope, value)
        return subscription.loaded if self.index < 0 else scope.entries[self.index]


class Empty(Expression):
    def __init__(self, operand: Expression) -> None:
        self.operand = operand

    def value(self, scope: Scope) -> object:
        return TRUE if isinstance(self.operand, Written) and self.operand.is_empty(scope) else FALSE


def text_kept(written: object) -> object:
    if isinstance(written, list):
        return tuple([text_kept(item) for item in written])
    if isinstance(written, float) and repr(written).endswith(".0"):
        return repr(written)
    return written if isinstance(written, str) and written else canonical(written)
