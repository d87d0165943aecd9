"""Counts what each key of a chronicle uses, and sets aside a key that is past its budget.

Each event that starts a search has an allowance, and an ordinary key never needs more. What a key uses beyond
that is a *debt*. Debts shrink by one budget in each window of event time, and never by pushes or by the wall clock.
So the same events run up the same debt in any batches.

A key whose debt exceeds the budget is *set aside*: the chronicle drops that key's instances, and ignores its events
for one window. Other keys are not affected.
"""

from dataclasses import dataclass
from typing import Any, Final

from chronicle.compiler.model import Chronicle
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.matching.scope import Creditor, OverBudget, Scope
from chronicle.engine.persistence.snapshot import frozen
from chronicle.events.time import DURATIONS, INFINITY

WORK: Final = 0
INSTANCES: Final = 1
OUTPUT: Final = 2
_NAMES: Final = ("work", "instances", "output")

_BYTES_A_UNIT: Final = 1000
_WINDOW_IF_UNBOUNDED: Final = DURATIONS["d"]
_FEWEST_SWEPT: Final = 1000


@dataclass(frozen=True)
class Budget:
    """What one key of one rule may use within the rule's window, beyond the allowance of its events."""

    # Events tried.
    work: int = 10_000_000
    # Choices of events, partial or complete.
    instances: int = 3_000_000
    # Recognitions. Each counts once more for every 1,000 bytes of its events.
    output: int = 250_000

    def times(self, factor: float) -> Budget:
        return Budget(int(self.work * factor), int(self.instances * factor), int(self.output * factor))


class KeyOverBudget(Exception):
    """Ends the search under way. The meter has noted whose it was."""


class Debt:
    def __init__(self, time: int) -> None:
        self.time = time
        self.amounts = [0, 0, 0]
        # What one of the key's recognitions counts for, or 0 if it has had none.
        self.weight = 0


def window_of(horizon: int) -> int:
    return max(1, horizon) if horizon < INFINITY // 2 else _WINDOW_IF_UNBOUNDED


class Meter(Creditor):
    def __init__(self, chronicle: Chronicle, budget: Budget, key_slot: int) -> None:
        self.key_slot = key_slot
        self.window = window_of(chronicle.horizon)
        self.limits = [budget.work, budget.instances, budget.output]
        self.debts: dict[object, Debt] = {}
        # For each key that is set aside, the time from which its events count again.
        self.aside: dict[object, int] = {}
        # Keys that were set aside in this push, each with the time and the cause.
        self.exceeded: list[tuple[object, int, str]] = []
        # If true, an excess stops the whole rule. Uncertain events tie all keys together.
        self.strict = True
        self._crowded = _FEWEST_SWEPT

    def bars(self, entry: Entry, position: int) -> bool:
        return self.bars_key(entry.value_at(position), entry.time)

    def bars_key(self, key: object, time: int) -> bool:
        return time < self.aside.get(key, time)

    def charge_work(self, scope: Scope, steps: int) -> None:
        self.charge(scope, WORK, steps)

    def charge_output(self, scope: Scope) -> None:
        debt = self._debt(scope)
        if not debt.weight:
            size = sum([len(repr(entry.event.record())) for entry in scope.entries])
            debt.weight = 1 + size // _BYTES_A_UNIT
        self.charge(scope, OUTPUT, debt.weight)

    def charge(self, scope: Scope, kind: int, amount: int) -> None:
        """Add to the debt of the key in the scope. Raises KeyOverBudget."""
        amounts = self._debt(scope).amounts
        amounts[kind] += amount
        if amounts[kind] <= self.limits[kind]:
            return
        if self.strict:
            raise OverBudget(_NAMES[kind])
        key = self._key(scope)
        time = self.debts.pop(key).time
        self.aside[key] = time + self.window + 1
        self.exceeded.append((key, time, _NAMES[kind]))
        raise KeyOverBudget

    def _key(self, scope: Scope) -> object:
        return None if self.key_slot < 0 else scope.values[self.key_slot]

    def _debt(self, scope: Scope) -> Debt:
        key, time = self._key(scope), scope.began
        debt = self.debts.get(key)
        if debt is None:
            debt = self.debts[key] = Debt(time)
        elif time > debt.time:
            for kind in range(len(self.limits)):
                paid = self.limits[kind] * (time - debt.time) // self.window
                debt.amounts[kind] = max(0, debt.amounts[kind] - paid)
            debt.time = time
        return debt

    def packed(self) -> list[Any]:
        debts = [[key, debt.time, debt.amounts.copy()] for key, debt in self.debts.items()]
        return debts + [[key, until, None] for key, until in self.aside.items()]

    def restore(self, packed: list[Any]) -> None:
        for key, time, amounts in packed:
            if amounts is None:
                self.aside[frozen(key)] = time
            else:
                self.debts[frozen(key)] = debt = Debt(time)
                debt.amounts = list(amounts)

    def expire(self, time: int) -> None:
        """No event before `time` is still to come."""
        if len(self.debts) + len(self.aside) > self._crowded:
            self.debts = {key: debt for key, debt in self.debts.items() if debt.time + self.window >= time}
            self.aside = {key: until for key, until in self.aside.items() if until > time}
            self._crowded = _FEWEST_SWEPT + 2 * (len(self.debts) + len(self.aside))
