"""A variable as a text function sees it. The text "10.0" joins with 10, but starts with "10.0"."""

from chronicle.compiler.model import Pattern
from chronicle.engine.evaluation.expressions import MISSING, Expression
from chronicle.engine.matching.scope import Scope
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.values import FALSE, TRUE, canonical


class Written(Expression):
    """Its text is in the chosen event at `index`; or, with -1, in the event that a `where` is tried on."""

    def __init__(
        self, slot: int, name: str, pattern: Pattern, index: int, subscriptions: dict[Pattern, Subscription]
    ) -> None:
        self.slot = slot
        self.position = pattern.variables.index(name)
        self.pattern = pattern
        self.index = index
        self.subscriptions = subscriptions

    def value(self, scope: Scope) -> object:
        value = scope.values[self.slot]
        if value is None:
            return MISSING
        if isinstance(value, str) and value != TRUE and value != FALSE:
            return value
        subscription = self.subscriptions[self.pattern]
        entry = subscription.loaded if self.index < 0 else scope.entries[self.index]
        if self.position >= len(entry.values):  # `explain` asks about choices that lack an event
            return value
        written = subscription.spelling(entry, self.position)
        return _text_kept(written) if canonical(written) == value else value


def _text_kept(written: object) -> object:
    if isinstance(written, list):
        return tuple([_text_kept(item) for item in written])
    if isinstance(written, float) and repr(written).endswith(".0"):
        return repr(written)
    return written if isinstance(written, str) and written else canonical(written)
