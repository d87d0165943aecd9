"""Watches: the events of a pattern, kept so that a range can be read."""

from collections.abc import Callable

from chronicle.engine.evaluation.expressions import Expression, all_hold
from chronicle.engine.matching.buffer import (
    NO_ENTRIES,
    Buffer,
    Entry,
    first_after,
    first_from,
    key_at,
    same_event,
)
from chronicle.engine.matching.scope import Scope, Span
from chronicle.engine.matching.shortlist import Shortlist
from chronicle.engine.routing.subscription import Subscription
from chronicle.language.diagnostics import Place


class Watch:
    """After `locate`, the events of the range are `found[first:last]`."""

    def __init__(
        self,
        subscription: Subscription,
        buffer: Buffer,
        span: Span,
        conditions: list[Expression],
        place: Place,
    ) -> None:
        pattern = subscription.pattern
        self.subscription = subscription
        self.buffer = buffer
        self.span = span
        self.conditions = conditions
        self.place = place
        self.lag = pattern.lag
        self.key_positions = pattern.key_positions()
        self.key_slots = [subscription.slots[position] for position in self.key_positions]
        self.alternatives = len(subscription.sides) > 1
        self.shortlist: Shortlist | None = None
        self.compared_slot = 0
        # Where used-up events stay in the buffer, as for `explain`: leaves them out of a series.
        self.unused: Callable[[list[Entry], Scope], list[Entry]] | None = None
        self.found = NO_ENTRIES
        self.first = 0
        self.last = 0

    def absorb(self) -> list[Entry]:
        fresh = self.subscription.drain()
        self.buffer.add(self._once_each(fresh) if self.repeats() and not self.conditions else fresh)
        return fresh

    def repeats(self) -> bool:
        """Whether an event may have several entries."""
        return self.alternatives or self.subscription.has_variants

    def _once_each(self, entries: list[Entry]) -> list[Entry]:
        """An event that matches in several ways counts once for a key."""
        kept: list[Entry] = []
        keys: set[object] = set()
        for entry in entries:
            if kept and not same_event(kept[-1], entry):
                keys = set()
            if (key := entry.key(self.key_positions)) not in keys:
                keys.add(key)
                kept.append(entry)
        return kept

    def key(self, scope: Scope) -> object:
        return key_at(scope.values, self.key_slots)

    def series(self, scope: Scope) -> list[Entry]:
        series = self.buffer.get(self.key(scope)) or NO_ENTRIES
        return series if self.unused is None else self.unused(series, scope)

    def is_plain(self) -> bool:
        """Whether what it finds is a stretch of its buffer's own series."""
        return not self.conditions and self.unused is None

    def known(self, scope: Scope) -> bool:
        return scope.known_from is None or self.span.low(scope) >= scope.known_from

    def locate(self, scope: Scope, enough: int = -1) -> int:
        """Find the events of the range, and count them."""
        self.bound(scope)
        return self._sifted(scope, enough)

    def bound(self, scope: Scope) -> int:
        """The same, before any `where` is tried."""
        span = self.span
        self._bound(scope, span.low(scope), span.high(scope))
        if span.count:
            self.last = first_from(self.found, span.high(scope) + 1)
            self.first = max(0, self.last - span.count)
        elif span.opening >= 0:
            self.first = first_after(self.found, scope.entries[span.opening])
            self.last = max(self.first, first_after(self.found, scope.entries[span.closing], True))
        return self.last - self.first

    def _bound(self, scope: Scope, low: int, high: int) -> None:
        self.found = series = self.series(scope)
        self.first = first_from(series, low)
        self.last = max(self.first, first_from(series, high + 1))

    def use_up(self, scope: Scope) -> None:
        """Take the events of the range out for good. Older ones must not move up into the last events."""
        if self.locate(scope):
            self.buffer.remove(self.found[0 if self.span.count else self.first : self.last])

    def locate_between(self, scope: Scope, low: int, high: int, enough: int) -> int:
        self._bound(scope, low, high)
        return self._sifted(scope, enough)

    def _sifted(self, scope: Scope, enough: int) -> int:
        """Where events must be tried one by one, it stops at `enough` of them."""
        if self.conditions:
            self._sift(scope, enough)
        return self.last - self.first

    def _sift(self, scope: Scope, enough: int) -> None:
        kept: list[Entry] = []
        index = self._next(self.first, scope)
        while index < self.last and len(kept) != enough:
            entry = self.found[index]
            index = self._next(index + 1, scope)
            scope.spend(1)
            self.subscription.load(entry)
            if not (kept and same_event(kept[-1], entry)) and all_hold(self.conditions, scope):
                kept.append(entry)
        self.found, self.first, self.last = kept, 0, len(kept)

    def _next(self, index: int, scope: Scope) -> int:
        if self.shortlist is None or self.unused is not None:
            return index
        return self.shortlist.next(self.found, index, scope.values[self.compared_slot])
