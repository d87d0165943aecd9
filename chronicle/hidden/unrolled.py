"""A model's network, unrolled over a whole history."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from chronicle.compiler.beliefs import Individual
from chronicle.hidden.courses import Courses
from chronicle.hidden.filters import InferenceError, Observation
from chronicle.hidden.logarithms import Array
from chronicle.hidden.network import ABSENT, FUTURE, Clamp, Evidence, Network
from chronicle.hidden.roster import Roster, marks_of

MOST_STEPS = 2_000_000
MOST_CELLS = 100_000_000  # steps, times groups, times conditions


class Impossible(InferenceError):
    """The hard formulas leave no world."""

    def __init__(self, step: int, individual: Individual = ()) -> None:
        super().__init__("the hard formulas forbid what was seen")
        self.step = step
        self.individual = individual


@dataclass
class Unrolled:
    """Steps are counted from the `first`. The members of a group have the same evidence in every step."""

    network: Network
    first: int
    shared: list[Evidence]
    groups: list[list[Individual]]
    rows: Array  # [step, group]: the row of the network's tables

    def __len__(self) -> int:
        return len(self.shared)

    @property
    def sizes(self) -> Array:
        return np.array([len(group) for group in self.groups], int)

    @property
    def present(self) -> Array:
        return np.asarray(self.rows != self.network.row(ABSENT))

    def tables(self, step: int) -> tuple[Array, Array]:
        """The shared table, and that of each group."""
        return self.network.shared_table(*self.shared[step]), self.network.tables[self.rows[step]]

    def copy(self) -> Unrolled:
        return replace(self, shared=list(self.shared), rows=self.rows.copy())

    def clamp(self, group: int | None, steps: Array, clamp: Clamp) -> None:
        """Add to the evidence of a group, or of the shared atoms."""
        if group is None:
            for step in steps:
                self.shared[step] = self.shared[step][0], (*self.shared[step][1], clamp)
            return
        rows, evidence = self.rows[steps, group], list(self.network.evidence)
        for row in np.unique(rows):
            seen, clamps = evidence[row]
            if seen != ABSENT:
                self.rows[steps[rows == row], group] = self.network.row(seen, (*clamps, clamp))

    def courses(self, only_exact: bool = False) -> tuple[Array, Courses] | None:
        """The courses that the last step keeps, and [step, course] their situations, from before the first step."""
        network, sizes = self.network, self.sizes
        courses = Courses.start(network).regrouped([-1] * len(sizes))
        trail = []
        for step in range(len(self) if network.situations > 1 else 0):
            if (moved := courses.advanced(network, *self.tables(step), sizes, self.first + step)) is None:
                raise Impossible(self.first + step)
            courses = moved[0]
            if only_exact and not courses.exact:
                return None
            trail.append((courses.situations.astype(np.uint8), courses.parents.astype(np.uint16)))
        paths, rows = (
            np.zeros((len(self) + 1, len(courses.weights)), np.uint8),
            np.arange(len(courses.weights)),
        )
        for step in reversed(range(len(trail))):
            paths[step + 1], rows = trail[step][0][rows], trail[step][1][rows].astype(int)
        return paths, courses


def unroll(
    network: Network,
    observations: list[Observation],
    roster: Roster,
    last: int,
    ahead: int = 0,
    mark: Callable[[Individual], Hashable] = lambda _: None,
) -> Unrolled:
    """Through the step `last`, and so many `ahead`. Individuals that `mark` tells apart are in different groups."""
    marks = marks_of(network.model, observations, ())
    first = min(marks, default=last + 1)
    _refuse_past(last + ahead - first, MOST_STEPS, "steps")
    shared: list[Evidence] = []
    histories: dict[Individual, list[tuple[int, int]]] = defaultdict(list)
    for step in range(first, last + 1):
        bits, seen = roster.call(step, marks.get(step, {}))
        for one, own in seen.items():
            histories[one].append((len(shared), own))
        shared += [(bits, ())] * roster.started
    groups: dict[tuple[tuple[tuple[int, int], ...], Hashable], list[Individual]] = defaultdict(list)
    for one, history in histories.items():
        groups[tuple(history), mark(one)].append(one)
    known, ahead = len(shared), ahead * roster.started
    _refuse_past((known + ahead) * len(groups) * network.conditions, MOST_CELLS, "cells")
    absent, quiet = network.row(ABSENT), network.row(0)
    rows = np.full((known + ahead, len(groups)), absent, np.int32)
    for column, (steps, _) in zip(rows.T, groups, strict=True):
        for (step, bits), (until, _) in zip(steps, [*steps[1:], (known, 0)], strict=True):
            column[step:until] = absent if bits == ABSENT else quiet
            column[step] = network.row(bits)
    if ahead:
        rows[known:] = np.where(rows[known - 1] == absent, absent, network.row(FUTURE))
    return Unrolled(network, last + 1 - known, shared + [(FUTURE, ())] * ahead, list(groups.values()), rows)


def _refuse_past(size: int, most: int, what: str) -> None:
    if size > most:
        fix = "take a longer step, or fewer events"
        raise InferenceError(f"the whole history has {size:,} {what}, and may have {most:,}; {fix}")
