"""The filter for individuals that are tied together. All take each step at once, in groups that have seen the same.

It counts while that is small enough. The mixture of courses runs beside the counts, and takes over after them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np

from chronicle.compiler.beliefs import Individual, Model
from chronicle.hidden import counts
from chronicle.hidden.chains import impossible_notes
from chronicle.hidden.courses import Courses, Marginals
from chronicle.hidden.filters import Filter, Observation, Verdict, changes
from chronicle.hidden.logarithms import NEVER, Array, packed, total, unpacked
from chronicle.hidden.network import ABSENT, Network
from chronicle.hidden.roster import Mark, Roster, marks_of, nobody, timing

# After so many steps in a row with no observation at all, more of them are taken to change nothing.
MOST_IDLE = 1000
MOST_IDLE_SAMPLED = 100


class Belief:
    """What is believed of a whole population after some step."""

    def __init__(self, network: Network) -> None:
        self.groups: list[dict[Individual, None]] = []
        self.group_of: dict[Individual, int] = {}
        self.courses = Courses.start(network)
        is_tied = any(atom.shared and not atom.seen for atom in network.model.atoms)
        self.counts = counts.start(network) if is_tied else None

    def regroup(self, network: Network, seen: dict[Individual, int]) -> tuple[list[int], list[int]]:
        """Part those of whom different things are seen. Gives each group's origin, or -1; and what is seen of it."""
        old = list(map(len, self.groups))
        origins, bits = list(range(len(old))), [0] * len(old)
        parts: dict[tuple[int, int], dict[Individual, None]] = defaultdict(dict)
        for one, own in seen.items():
            if (origin := self.group_of.pop(one, -1)) >= 0:
                del self.groups[origin][one]
            if own != ABSENT:
                parts[origin, own][one] = None
        for (origin, own), members in sorted(parts.items()):
            at = origin if origin >= 0 and not self.groups[origin] else len(self.groups)
            self.groups[at : at + 1], origins[at : at + 1], bits[at : at + 1] = [members], [origin], [own]
            self.group_of.update(dict.fromkeys(members, at))
        if not all(self.groups):
            kept = [at for at, members in enumerate(self.groups) if members]
            self.groups = [self.groups[at] for at in kept]
            origins, bits = [origins[at] for at in kept], [bits[at] for at in kept]
            self.index()
        if (sizes := list(map(len, self.groups))) != old or origins != list(range(len(old))):
            self.courses = self.courses.regrouped(origins)
            if self.counts is not None and counts.fits(network, sizes):
                self.counts = counts.regrouped(self.counts, network.interfaces, old, origins, sizes)
            else:
                self.counts = None
        return origins, bits

    def index(self) -> None:
        self.group_of = {one: at for at, members in enumerate(self.groups) for one in members}

    def advance(self, network: Network, step: int, shared: int, seen: list[int]) -> Marginals | None:
        """None if no world is left. The belief then stays as it was."""
        sizes, table, tables = (
            list(map(len, self.groups)),
            network.shared_table(shared),
            network.tables_for(seen),
        )
        moved = self.courses.advanced(network, table, tables, np.array(sizes), step)
        if self.counts is None:
            self.courses = moved[0] if moved else self.courses
            return moved[1] if moved else None
        counting = counts.Step(network, table, tables, sizes)
        if (weight := total(later := counting.forward(self.counts), None)) == NEVER:
            return None
        marginals = counting.filtered(self.counts)
        self.counts, self.courses = later - weight, moved[0] if moved else self.courses
        return marginals


class Crowd(Filter):
    def __init__(self, model: Model, population: Sequence[Individual]) -> None:
        self.model = model
        self.network = network = Network(model)
        self.roster = Roster(model, population)
        self.belief = Belief(network)
        self.step = 0  # the last that was taken
        self.idle = 0
        self.impossible = 0
        self.held = np.empty((0, len(network.nothing)), int)  # by group
        self.shared_held = network.nothing
        self._last: Array | None = None  # the probabilities of the last step, if they are exact

    def timing(self, block: int) -> Callable[[int], int]:
        return timing(self.model, block)

    def advance(self, observations: list[Observation], before: int) -> list[Verdict]:
        verdicts: list[Verdict] = []
        for step, marks in marks_of(self.model, observations, ()).items():
            self._wait((step + 1) * self.model.step, verdicts)
            self._take(step, marks, verdicts)
        self._wait(before, verdicts)
        return verdicts

    def _wait(self, before: int, verdicts: list[Verdict]) -> None:
        while (due := self.due()) is not None and due < before:
            self._take(due // self.model.step - 1, {}, verdicts)

    def due(self) -> int | None:
        is_exact = self.belief.counts is not None or self.belief.courses.exact
        is_moving = self.roster.started and self.idle < (MOST_IDLE if is_exact else MOST_IDLE_SAMPLED)
        step = self.step + 1 if is_moving else self.roster.next_leaving()
        return None if step is None else (step + 1) * self.model.step

    def _take(self, step: int, marks: dict[Individual | None, Mark], verdicts: list[Verdict]) -> None:
        network, belief, time = self.network, self.belief, (step + 1) * self.model.step
        shared, seen = self.roster.call(step, marks)
        if not self.roster.started:
            return
        leaving = [one for one, bits in seen.items() if bits == ABSENT]
        for one in leaving:
            verdicts += changes(time, one, self.held[belief.group_of[one]].tolist(), network.nothing)
        origins, bits = belief.regroup(network, seen)
        self.held = np.vstack([self.held, network.nothing])[origins]
        self.step, self.idle = step, 0 if marks or leaving else self.idle + 1
        if (marginals := belief.advance(network, step, shared, bits)) is None:
            self.impossible += 1
            return
        # As with chains, a probability that only tends to the threshold does not cross it.
        situations, conditions = marginals.situations.mean(axis=0), marginals.conditions.mean(axis=0)
        held = network.holding(conditions @ network.own_outcomes, (self.held >= 0) | (self.idle < 2))
        for group in np.flatnonzero((held != self.held).any(axis=1)):
            old, new = self.held[group].tolist(), held[group].tolist()
            verdicts += [verdict for one in belief.groups[group] for verdict in changes(time, one, old, new)]
        on_tie = (np.array(self.shared_held) >= 0) | (self.idle < 2)
        shared_held = network.holding(situations @ network.shared_outcomes, on_tie).tolist()
        verdicts += changes(time, nobody(self.model), self.shared_held, shared_held)
        self.held, self.shared_held = held, shared_held
        last, self._last = self._last, np.concatenate([situations, conditions.ravel()])
        if self.idle > 1 and last is not None and np.allclose(last, self._last, rtol=1e-13, atol=0):
            self.idle = MOST_IDLE

    def trial(
        self, observations: list[Observation], step: int, individual: Individual
    ) -> tuple[int, Callable[[Network, int], Array | None]] | None:
        """As `Chains.trial`. What is seen includes the shared atoms."""
        roster, belief = deepcopy(self.roster, {id(self.model): self.model}), deepcopy(self.belief)
        shared, seen = roster.call(step, marks_of(self.model, observations, ())[step])
        if not roster.started or (individual not in roster.last_seen and individual != nobody(self.model)):
            return None
        sharing = sum(1 << at for at, atom in enumerate(self.model.atoms) if atom.shared)

        def chances(network: Network, bits: int) -> Array | None:
            tried, own = copy(belief), bits & ~sharing
            tried.groups, tried.group_of = list(map(dict, belief.groups)), dict(belief.group_of)
            changed = seen | {individual: own} if own != seen.get(individual, 0) else seen
            marginals = tried.advance(network, step, bits & sharing, tried.regroup(network, changed)[1])
            if marginals is None:
                return None
            if individual in tried.group_of:
                return np.asarray(
                    marginals.conditions.mean(axis=0)[tried.group_of[individual]] @ network.own_outcomes
                )
            return np.asarray(marginals.situations.mean(axis=0) @ network.shared_outcomes)

        return shared | seen.get(individual, 0), chances

    def notes(self) -> list[str]:
        return impossible_notes(self.model, self.impossible) + self.roster.notes()

    def individuals(self) -> list[Individual]:
        return list(self.belief.group_of)

    def size(self) -> int:
        return len(self.belief.group_of)

    def save(self, individuals: list[Individual]) -> list[Any]:
        belief, courses = self.belief, self.belief.courses
        arrays = [courses.islands, courses.situations, courses.weights, courses.beliefs]
        arrays += [self.held, belief.counts, self._last]  # type: ignore[list-item]
        return [
            [None if array is None else packed(array) for array in arrays],
            *(self.roster.save(), list(map(list, belief.groups)), self.step, self.idle, self.shared_held),
        ]

    def restore(self, saved: Sequence[Any]) -> None:
        belief = self.belief
        arrays, roster, groups, self.step, self.idle, shared_held = saved
        islands, situations, weights, beliefs, held = map(unpacked, arrays[:5])
        belief.counts, self._last = (array and unpacked(array) for array in arrays[5:])
        belief.courses = Courses(islands.astype(int), situations.astype(int), weights, beliefs, np.empty(0))
        belief.groups = list(map(dict.fromkeys, groups))
        belief.index()
        self.roster.restore(roster)
        self.held, self.shared_held = held.astype(int), list(shared_held)
