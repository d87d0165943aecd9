"""The values of one state, and how the effects of one instant change them.

A state gets a value in one of two ways, for each list of arguments:

- A *latch* is set by an `initiated` block, and stays until a `terminated` block or an expiry clears it.
- *Support* comes from a formula, a `during` block or an aggregate, and is counted: the value holds while any is left.

A value with support goes before the latched one.
"""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.engine.matching.buffer import key_at
from chronicle.engine.persistence.snapshot import frozen
from chronicle.engine.routing.derived import NO_RECORDS
from chronicle.engine.scheduling.timer_queue import TimerQueue
from chronicle.engine.states.evidence import records_behind
from chronicle.engine.states.formula import Index, Values
from chronicle.events.event import Event, Record
from chronicle.events.values import FALSE, printed

# In the order in which those of one instant apply.
ENTER: Final = 0
LEAVE: Final = 1
SUPPORT: Final = 2
WITHDRAW: Final = 3
LEVEL_ON: Final = 4
LEVEL_OFF: Final = 5
INITIATE: Final = 6
TERMINATE: Final = 7


@mypyc_attr(acyclic=True)
class Effect:
    """`origin` numbers the block or term that it comes from. `head` is the arguments and then the value."""

    def __init__(self, time: int, kind: int, origin: int, head: Values, dated: bool) -> None:
        self.time = time
        self.kind = kind
        self.origin = origin
        self.head = head
        self.args = head[:-1]
        self.dated = dated
        self.shown: list[Any] | None = None  # the head as the events wrote it
        self.rank: Any = ()  # orders the initiations of one block at one instant
        # If its state is traced: the events behind it. Few effects change anything, so their records are made late.
        self.events: list[Event] | None = None
        self.records = NO_RECORDS

    def causes(self) -> list[Record]:
        if self.events is not None:
            self.records, self.events = records_behind(self.events), None
        return self.records

    def packed(self) -> list[Any]:
        fields = [self.time, self.kind, self.origin, self.head, self.dated, self.shown, self.rank]
        return [*fields, self.records] if self.causes() else fields

    def written_head(self) -> list[Any]:
        return self.shown or [printed(value) for value in self.head]


def unpacked(fields: list[Any]) -> Effect:
    effect = Effect(fields[0], fields[1], fields[2], frozen(fields[3]), fields[4])
    effect.shown, effect.rank = fields[5], frozen(fields[6])
    effect.records = fields[7] if len(fields) > 7 else NO_RECORDS
    return effect


class Fluent:
    def __init__(self, partial: list[list[int]]) -> None:
        """`partial` has, for each block that names only some arguments, their positions."""
        self.latches: dict[Values, Effect] = {}
        self.indexes = [Index(positions) for positions in partial]
        self.expiries: TimerQueue[Effect] = TimerQueue()
        self.supports: dict[Values, dict[tuple[int, object], tuple[int, Effect]]] = {}
        self.touched: dict[Values, None] = {}

    def cause(self, args: Values) -> Effect | None:
        """The effect that gives these arguments their value, if they have one."""
        supports = self.supports.get(args)
        if supports is None:
            return self.latches.get(args)
        return supports[max(supports, key=_strength) if len(supports) > 1 else next(iter(supports))][1]

    def initiate(self, effect: Effect, expires: int | None) -> None:
        args = effect.args
        latch = self.latches.get(args)
        if (
            latch is not None
            and latch.time == effect.time
            and latch.origin == effect.origin
            and latch.head == effect.head
        ):
            return  # another choice of events says the same
        if latch is not None:
            self._unlatch(args)
        if effect.head[-1] is not None and effect.head[-1] != FALSE:
            self.touched[args] = None
            self.latches[args] = effect
            for index in self.indexes:
                index.update(args, True)
            if expires is not None:
                self.expiries.add(effect.time + expires, effect)

    def expire(self, time: int) -> None:
        while self.expiries.has_before(time + 1):
            effect = self.expiries.pop()
            if self.latches.get(effect.args) is effect:
                self._unlatch(effect.args)

    def terminate(self, effect: Effect, partial: int, any_value: bool) -> None:
        head, matching = effect.head, [effect.args]
        if partial >= 0:
            index = self.indexes[partial]
            matching = list(index.groups.get(key_at(list(head), index.positions), {}))
        for args in matching:
            if (latch := self.latches.get(args)) is not None and (any_value or latch.head[-1] == head[-1]):
                self._unlatch(args)

    def remove(self, latches: list[Effect]) -> None:
        """As if they had never been set."""
        for effect in latches:
            self._unlatch(effect.args)
        self.touched.clear()
        self.expiries.remove([one for one in self.expiries.items() if self.latches.get(one.args) is not one])

    def _unlatch(self, args: Values) -> None:
        if self.latches.pop(args, None) is not None:
            self.touched[args] = None
            for index in self.indexes:
                index.update(args, False)

    def support(self, effect: Effect, definition: int, change: int, absolute: bool = False) -> None:
        """Add to the support that a definition gives the effect's head; or, if `absolute`, set it."""
        args, key = effect.args, (definition, effect.head[-1])
        if key[1] is None or key[1] == FALSE or (absolute and not change and args not in self.supports):
            return
        supports = self.supports.setdefault(args, {})
        before, first = supports.get(key, (0, effect))
        if count := change if absolute else before + change:
            supports[key] = (count, first)
        else:
            supports.pop(key, None)
        if not supports:
            del self.supports[args]
        if not (before and count):
            self.touched[args] = None


def _strength(key: tuple[int, object]) -> tuple[int, str]:
    """The last definition written wins, and among its values, the same one whatever came first."""
    return key[0], repr(key[1])
