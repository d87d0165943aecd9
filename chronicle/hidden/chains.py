"""The filter for independent individuals. Each is a chain that moves only when it is observed, or is due to change.

Chains move in rounds, in which each takes its own next step, so that NumPy has many at once.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched
from operator import itemgetter
from typing import Any

import numpy as np

from chronicle.compiler.beliefs import Individual, Model
from chronicle.events.error import counted
from chronicle.events.time import LIMIT
from chronicle.hidden.filters import IndependentFilter, Member, Observation, Verdict, changes
from chronicle.hidden.logarithms import NEVER, Array, mix, scaled
from chronicle.hidden.network import Network
from chronicle.hidden.roster import Mark, marks_of, timing
from chronicle.hidden.silence import Silence

# A model can swing for ever with no observation. After so many changes, its states rest until the next one.
MOST_SWINGS = 1000
_CELLS_AT_ONCE = 16_384
_QUIET = Mark()

type Turns = list[tuple[int, Mark]]  # the marks that an individual has yet to take, the last first


class Chain(Member):
    __slots__ = ("belief", "held", "last_seen", "lasting", "step", "swings")

    def __init__(self, step: int, belief: list[float], held: list[int]) -> None:
        self.step = self.last_seen = step
        self.belief = belief  # about its interface, in that step
        self.held = held
        self.lasting = self.swings = 0
        self.due = None


class Chains(IndependentFilter[Chain]):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.network = Network(model)
        self.impossible = 0
        self._fresh = [0.0] + [NEVER] * (self.network.interfaces - 1)
        self._silences: dict[int, Silence] = {}

    def timing(self, block: int) -> Callable[[int], int]:
        return timing(self.model, block)

    def advance(self, observations: list[Observation], before: int) -> list[Verdict]:
        turns: dict[Individual, Turns] = defaultdict(list, {one: [] for one in self.take_due(before)})
        for step, marks in reversed(marks_of(self.model, observations, self.members).items()):
            for one, mark in marks.items():
                assert one is not None
                turns[one].append((step, mark))
        verdicts: list[Verdict] = []
        for some in batched(turns.items(), _CELLS_AT_ONCE // self.network.conditions, strict=False):
            moving = list(some)
            while moving:
                moving = self._round(moving, before, verdicts)
        verdicts.sort(key=itemgetter(0))
        return verdicts

    def _round(
        self, moving: list[tuple[Individual, Turns]], before: int, verdicts: list[Verdict]
    ) -> list[tuple[Individual, Turns]]:
        """Gives those that may have more steps to take."""
        moved, takers = [], []
        for pair in moving:
            if taken := self._next_step(pair[0], pair[1], before, verdicts):
                moved.append(pair)
                takers.append(taken)
        if not moved:
            return []
        chains, steps, marks = zip(*takers, strict=True)
        seen = [_seen(chain, mark) for chain, mark in zip(chains, marks, strict=True)]
        earlier = self._before(chains, steps)
        conditions, sums = scaled(mix(earlier, self.network.tables_for(seen)[:, 0, 0]))
        beliefs = self.network.onward(conditions)
        holding = self.network.holding(np.exp(conditions) @ self.network.own_outcomes)
        for at in np.flatnonzero(sums == NEVER):
            beliefs[at], holding[at] = earlier[at], chains[at].held
            self.impossible += 1
        resting, length = [], self.model.step
        rows = zip(moved, takers, seen, beliefs.tolist(), holding.tolist(), strict=True)
        for (one, turns), (chain, step, mark), bits, belief, held in rows:
            if held != chain.held:
                verdicts += changes((step + 1) * length, one, chain.held, held)
            chain.last_seen = step if bits else step - 1 if chain.lasting else chain.last_seen
            chain.step, chain.belief, chain.held, chain.due = step, belief, held, None
            chain.lasting, chain.swings = (
                mark.lasting(chain.lasting),
                chain.swings + 1 if mark is _QUIET else 0,
            )
            if not turns or turns[-1][0] > step + 1:
                resting.append(chain)
        self._foresee(resting)
        going = []
        for pair, chain in zip(moved, chains, strict=True):
            if pair[1] or (chain.due is not None and chain.due < before):
                going.append(pair)
            elif chain.due is not None:
                self.schedule(pair[0])
        return going

    def _next_step(
        self, one: Individual, turns: Turns, before: int, verdicts: list[Verdict]
    ) -> tuple[Chain, int, Mark] | None:
        """The next step that an individual must take before that time, having left or joined on the way."""
        length = self.model.step
        while True:
            chain = self.members.get(one)
            due = chain.due // length - 1 if chain and chain.due is not None and chain.due < before else None
            if turns and (due is None or turns[-1][0] <= due):
                step, mark = turns.pop()
            elif due is not None:
                step, mark = due, _QUIET
            else:
                self.schedule(one)
                return None
            if not (mark.events or mark.risen):
                if chain is None:
                    continue
                if (leaving := self._leaving(chain)) is not None and step >= leaving:
                    verdicts += changes((step + 1) * length, one, chain.held, self.network.nothing)
                    del self.members[one]
                    continue
            if chain is None:
                chain = self.members[one] = Chain(step - 1, self._fresh, self.network.nothing)
            return chain, step, mark

    def _leaving(self, chain: Chain) -> int | None:
        forget = self.model.forget
        return None if forget is None or chain.lasting else chain.last_seen + forget + 1

    def _by_silence(self, chains: Sequence[Chain]) -> list[tuple[Silence, list[int]]]:
        """The positions of the chains, sorted by what is seen of them when nothing is observed."""
        found = defaultdict(list)
        for at, chain in enumerate(chains):
            found[chain.lasting].append(at)
        for seen in found.keys() - self._silences.keys():
            self._silences[seen] = Silence(self.network, seen)
        return [(self._silences[seen], positions) for seen, positions in found.items()]

    def _before(self, chains: Sequence[Chain], steps: Sequence[int]) -> Array:
        """Each chain's belief in the step before the one given."""
        beliefs = np.array([chain.belief for chain in chains])
        gaps = [min(step - chain.step - 1, LIMIT - 1) for chain, step in zip(chains, steps, strict=True)]
        for silence, which in self._by_silence(chains) if any(gaps) else ():
            beliefs[which] = silence.after(beliefs[which], np.array(gaps)[which])
        return beliefs

    def _foresee(self, chains: list[Chain]) -> None:
        for silence, which in self._by_silence(chains):
            some = [chains[at] for at in which]
            cases: dict[tuple[float, ...], int] = {}  # many have seen the same, and are looked at once
            places = [cases.setdefault((*one.belief, *one.held), len(cases)) for one in some]
            beliefs, held = np.hsplit(np.array(list(cases)), [self.network.interfaces])
            for chain, wait in zip(some, silence.until_change(beliefs, held)[places].tolist(), strict=True):
                step = self._leaving(chain)
                if wait and chain.swings < MOST_SWINGS and (step is None or chain.step + wait < step):
                    step = chain.step + wait
                if step is not None and (due := (step + 1) * self.model.step) < LIMIT:
                    chain.due = due

    def trial(
        self, observations: list[Observation], step: int, individual: Individual
    ) -> tuple[int, Callable[[Network, int], Array | None]] | None:
        """For the next step and its observations: what is seen of an individual, or None if it is not in that step;
        and its outcomes' probabilities under any network and evidence. This changes nothing.
        """
        mark = marks_of(self.model, observations, [individual])[step].get(individual, _QUIET)
        chain = self.members.get(individual)
        gone = chain is None or ((leaving := self._leaving(chain)) is not None and step >= leaving)
        if gone and not (mark.events or mark.risen):
            return None
        chain = chain or Chain(step - 1, self._fresh, self.network.nothing)
        earlier = self._before([chain], [step])

        def chances(network: Network, seen: int) -> Array | None:
            conditions, sums = scaled(mix(earlier, network.tables_for([seen])[:, 0, 0]))
            return np.exp(conditions[0]) @ network.own_outcomes if sums[0] > NEVER else None

        return _seen(chain, mark), chances

    def notes(self) -> list[str]:
        return impossible_notes(self.model, self.impossible)

    def save(self, individuals: list[Individual]) -> list[Any]:
        # As text, since JSON has neither infinity nor integers of any size.
        return [
            [one, c.step, list(map(repr, c.belief)), c.held, c.last_seen, hex(c.lasting), c.swings, c.due]
            for one, c in zip(individuals, map(self.members.__getitem__, individuals), strict=True)
        ]

    def restore(self, saved: Sequence[Any]) -> None:
        for one, step, belief, held, last_seen, lasting, swings, due in saved:
            chain = self.members[one] = Chain(step, list(map(float, belief)), list(held))
            chain.last_seen, chain.lasting, chain.swings, chain.due = last_seen, int(lasting, 16), swings, due
            self.schedule(one)


def _seen(chain: Chain, mark: Mark) -> int:
    return mark.events | mark.unnamed | mark.lasting(chain.lasting)


def impossible_notes(model: Model, steps: int) -> list[str]:
    problem = f"the hard formulas of '{model.name}' forbid what was seen in {counted(steps, 'step')}"
    return [f"{problem}; beliefs stayed as they were there"] if steps else []
