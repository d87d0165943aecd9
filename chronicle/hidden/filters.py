"""What the engine asks of inference: take observations as they are decided, and say which outcomes then hold."""

from collections.abc import Callable, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Any

from chronicle.compiler import Tables
from chronicle.compiler.beliefs import Individual, Model, Plan

# When it takes effect; its order among those of that time; its block; and whose it is, with None for any value.
type Observation = tuple[int, Any, int, Individual]
# From this time on, this individual's outcome holds, or no longer does.
type Verdict = tuple[int, Individual, int, bool]
# A probability this near the threshold is on it.
TIE = 1e-12


class InferenceError(ValueError):
    """A question that has no answer, or whose answer would take too much."""


class Filter:
    """Its verdicts depend only on the observations, and not on how they are cut into calls."""

    def timing(self, block: int) -> Callable[[int], int]:
        """From the time of a block's recognition, to when that takes effect."""
        raise NotImplementedError

    def advance(self, observations: list[Observation], before: int) -> list[Verdict]:
        """Take all that is left of the observations before a time. Both they and the verdicts are in order of time."""
        raise NotImplementedError

    def due(self) -> int | None:
        """No verdict comes before this time, unless an observation does."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        return []

    def individuals(self) -> list[Individual]:
        raise NotImplementedError

    def size(self) -> int:
        raise NotImplementedError

    def save(self, individuals: list[Individual]) -> list[Any]:
        """As plain data. Only a filter of independent individuals can be asked for some of them."""
        raise NotImplementedError

    def restore(self, saved: Sequence[Any]) -> None:
        """From what `save` gave, with tuples for its lists."""
        raise NotImplementedError

    def forget(self, individuals: list[Individual]) -> None:
        raise NotImplementedError

    def due_of(self, individual: Individual) -> int | None:
        raise NotImplementedError


class IndependentFilter[M](Filter):
    """Keeps an `M` for each individual, and knows who is due first."""

    def __init__(self) -> None:
        self.members: dict[Individual, M] = {}
        self._agenda: list[tuple[int, int, Individual]] = []  # a heap, in which some are out of date
        self._serials = count()

    def schedule(self, individual: Individual) -> None:
        if (due := self.due_of(individual)) is not None:
            heappush(self._agenda, (due, next(self._serials), individual))
        if len(self._agenda) > 2 * len(self.members) + 100:
            dues = [(self.due_of(one), one) for one in self.members]
            self._agenda = [(due, next(self._serials), one) for due, one in dues if due is not None]
            heapify(self._agenda)

    def take_due(self, before: int) -> list[Individual]:
        found = []
        while (due := self.due()) is not None and due < before:
            found.append(heappop(self._agenda)[2])
        return found

    def due(self) -> int | None:
        agenda = self._agenda
        while agenda and self.due_of(agenda[0][2]) != agenda[0][0]:
            heappop(agenda)
        return agenda[0][0] if agenda else None

    def individuals(self) -> list[Individual]:
        return list(self.members)

    def size(self) -> int:
        return len(self.members)

    def forget(self, individuals: list[Individual]) -> None:
        for one in individuals:
            del self.members[one]


def changes(time: int, individual: Individual, old: Sequence[int], new: Sequence[int]) -> list[Verdict]:
    """`old` and `new` have the outcome that holds for each atom, or -1."""
    return [
        (time, individual, outcome, holds)
        for was, now in zip(old, new, strict=True)
        if was != now
        for outcome, holds in ((was, False), (now, True))
        if outcome >= 0
    ]


def filter_for(model: Model | Plan, tables: Tables) -> Filter:
    from chronicle.hidden.chains import Chains
    from chronicle.hidden.crowd import Crowd
    from chronicle.hidden.plans import Attempts

    if isinstance(model, Plan):
        return Attempts(model)
    return Chains(model) if model.independent else Crowd(model, model.population(tables))
