"""The filter for independent individuals. Each is a chain that moves only when it is observed, or is due to change.

The chains are rows of one array. They move in rounds, in which each takes its own next step, all at once.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, cast

import numpy as np

from chronicle.compiler.beliefs import Individual, Model
from chronicle.events.error import counted
from chronicle.events.time import LIMIT
from chronicle.hidden.filters import IndependentFilter, Observation, Verdict
from chronicle.hidden.logarithms import NEVER, Array, mix, scaled
from chronicle.hidden.network import Network
from chronicle.hidden.roster import Mark, marks_of, timing
from chronicle.hidden.silence import Silence

# A model can swing for ever with no observation. After so many changes, its states rest until the next one.
MOST_SWINGS = 1000
_CELLS_AT_ONCE = 16_384
_NO_STEP = np.iinfo(np.int64).max
_BITS = ("events", "risen", "fallen", "unnamed")


class Chains(IndependentFilter[int]):
    """A member is the number of its row."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        self.network = network = Network(model)
        self.impossible = 0
        self._bits = np.int64 if len(model.atoms) < 64 else object
        # In its last `step`: its `belief` about its interface, what `held`, and the `hold` atoms that were `lasting`.
        # It is `due` to take another step even if nothing is observed.
        columns: list[Any] = [(name, np.int64) for name in ("step", "last_seen", "due", "swings")]
        columns += [("belief", float, (network.interfaces,)), ("held", int, (len(network.nothing),))]
        self._fresh = np.zeros(1, [*columns, ("lasting", self._bits), ("joined", bool)])
        self._fresh["belief"][0, 1:], self._fresh["held"], self._fresh["due"] = NEVER, -1, _NO_STEP
        self._rows = self._fresh.copy()
        self._owners: list[Individual] = []
        self._free: list[int] = []
        self._silences: dict[int, Silence] = {}

    def timing(self, block: int) -> Callable[[int], int]:
        return timing(self.model, block)

    def due_of(self, individual: Individual) -> int | None:
        row = self.members.get(individual)
        step = _NO_STEP if row is None else self._rows["due"].item(row)
        return None if step == _NO_STEP else (step + 1) * self.model.step

    def _row(self, individual: Individual) -> int:
        if (row := self.members.get(individual)) is None:
            row = self.members[individual] = self._free.pop() if self._free else len(self._owners)
            self._owners[row : row + 1] = [individual]
            if row == len(self._rows):
                self._rows = np.concatenate([self._rows, self._fresh.repeat(row)])
        return row

    def forget(self, individuals: list[Individual]) -> None:
        rows = list(map(self.members.pop, individuals))
        self._rows[rows] = self._fresh
        self._free += rows

    def _turns(self, observations: list[Observation]) -> tuple[Array, Array, Array]:
        """The row, the step and the bits of each mark, in that order. The last is nobody's."""
        rows, steps, bits = list[int](), list[int](), list[tuple[int, ...]]()
        for step, marks in marks_of(self.model, observations, self.members).items():
            rows += map(self._row, cast("dict[Individual, Mark]", marks))  # no atom is shared
            steps += repeat(step, len(marks))
            bits += map(attrgetter(*_BITS), marks.values())
        owners = np.array([*rows, len(self._rows)])
        order = np.argsort(owners, kind="stable")
        return owners[order], np.array([*steps, 0])[order], np.array([*bits, (0,) * 4], self._bits)[order]

    def advance(self, observations: list[Observation], before: int) -> list[Verdict]:
        if not (due := [self.members[one] for one in self.take_due(before)]) and not observations:
            return []
        owners, steps, bits = self._turns(observations)
        touched = np.union1d(owners[:-1], np.array(due, int))
        until, width = (min(before, LIMIT) - 1) // self.model.step, _CELLS_AT_ONCE // self.network.conditions
        verdicts: list[Verdict] = []
        for rows in np.split(touched, range(width, len(touched), width)):
            turns, ends = np.searchsorted(owners, [rows, rows + 1])
            while True:
                marked, dues = np.where(turns < ends, steps[turns], _NO_STEP), self._rows["due"][rows]
                if not (going := (turns < ends) | (dues < until)).any():
                    break
                rows, turns, ends, marked, dues = (one[going] for one in (rows, turns, ends, marked, dues))
                own = np.where((is_marked := marked <= dues)[:, None], bits[turns], 0)
                turns = turns + is_marked
                following = np.where(turns < ends, steps[turns], _NO_STEP)
                verdicts += self._round(rows, np.minimum(marked, dues), own, following)
        chains = self._rows[touched]
        self.forget([self._owners[row] for row in touched[~chains["joined"]].tolist()])
        for row in touched[chains["due"] != _NO_STEP].tolist():
            self.schedule(self._owners[row])
        verdicts.sort(key=itemgetter(0))
        return verdicts

    def _round(self, rows: Array, steps: Array, bits: Array, following: Array) -> list[Verdict]:
        """Each row takes a step, with the bits of its mark. `following` is the step of its next mark."""
        chains, network = self._rows[rows], self.network
        present, lasting, seen = self._entering(chains, steps, bits)
        earlier, held = self._before(chains, steps), chains["held"].copy()
        conditions, sums = scaled(mix(earlier, network.tables_for(seen.tolist())[:, 0, 0]))
        possible = (sums > NEVER)[:, None]
        self.impossible += int((present & (sums == NEVER)).sum())
        chains["belief"] = np.where(possible, network.onward(conditions), earlier)
        chains["held"] = np.where(possible, network.holding(np.exp(conditions) @ network.own_outcomes), held)
        last_seen = np.where(chains["lasting"] != 0, steps - 1, chains["last_seen"])
        chains["last_seen"] = np.where(seen != 0, steps, last_seen)
        chains["swings"] = np.where((bits != 0).any(axis=1), 0, chains["swings"] + 1)
        chains["step"], chains["lasting"], chains["due"], chains["joined"] = steps, lasting, _NO_STEP, True
        chains[~present] = self._fresh
        resting = present & (following > steps + 1)
        chains["due"][resting] = self._dues(chains[resting])
        self._rows[rows] = chains
        verdicts: list[Verdict] = []
        for outcomes, holds in ((held, False), (chains["held"], True)):
            at, atoms = np.nonzero((held != chains["held"]) & (outcomes >= 0))
            times = [(step + 1) * self.model.step for step in steps[at].tolist()]
            owners = map(self._owners.__getitem__, rows[at].tolist())
            verdicts += zip(times, owners, outcomes[at, atoms].tolist(), repeat(holds), strict=False)
        return verdicts

    def _entering(self, chains: Array, steps: Array, bits: Array) -> tuple[Array, Array, Array]:
        """Whether each chain is in its step; its `hold` atoms that are true there; and all that is seen of it."""
        events, risen, fallen, unnamed = bits.T
        lasting = chains["lasting"] & ~fallen | risen
        present = (events | risen != 0) | (chains["joined"] & (steps < self._leaving(chains)))
        return present, lasting, events | unnamed | lasting

    def _leaving(self, chains: Array) -> Array:
        if self.model.forget is None:
            return np.full(len(chains), _NO_STEP)
        return np.where(chains["lasting"] != 0, _NO_STEP, _later(chains["last_seen"] + 1, self.model.forget))

    def _by_silence(self, chains: Array) -> Iterator[tuple[Silence, Array]]:
        """The chains of which the same is seen when nothing is observed."""
        for seen in set(chains["lasting"].tolist()):
            if seen not in self._silences:
                self._silences[seen] = Silence(self.network, seen)
            yield self._silences[seen], np.flatnonzero(chains["lasting"] == seen)

    def _before(self, chains: Array, steps: Array) -> Array:
        """Each chain's belief in the step before the one given."""
        beliefs, gaps = chains["belief"].copy(), np.where(chains["joined"], steps - chains["step"] - 1, 0)
        gaps[gaps < 0] = _NO_STEP  # it overflowed
        silent = np.flatnonzero(gaps)
        for silence, some in self._by_silence(chains[silent]):
            which = silent[some]
            beliefs[which] = silence.after(beliefs[which], gaps[which])
        return beliefs

    def _dues(self, chains: Array) -> Array:
        """The step in which each will change or leave, if nothing more is observed."""
        waits = np.zeros(len(chains), int)
        for silence, which in self._by_silence(chains):
            beliefs, held = chains["belief"][which], chains["held"][which]
            cases = np.column_stack([beliefs, held])  # many have seen the same, and are looked at once
            _, firsts, places = np.unique(cases.view(f"V{cases[0].nbytes}"), True, True)
            waits[which] = silence.until_change(beliefs[firsts], held[firsts])[places.ravel()]
        changing = np.where(
            (waits > 0) & (chains["swings"] < MOST_SWINGS), _later(chains["step"], waits), _NO_STEP
        )
        steps = np.minimum(changing, self._leaving(chains))
        return np.where(steps < (LIMIT - 1) // self.model.step, steps, _NO_STEP)

    def trial(
        self, observations: list[Observation], step: int, individual: Individual
    ) -> tuple[int, Callable[[Network, int], Array | None]] | None:
        """For the next step and its observations: what is seen of an individual, or None if it is not in that step;
        and its outcomes' probabilities under any network and evidence. This changes nothing.
        """
        mark = marks_of(self.model, observations, [individual])[step].get(individual, Mark())
        chain = self._rows[[self.members[individual]]] if individual in self.members else self._fresh
        steps, bits = np.array([step]), np.array([attrgetter(*_BITS)(mark)], self._bits)
        (present, _, seen), earlier = self._entering(chain, steps, bits), self._before(chain, steps)

        def chances(network: Network, seen: int) -> Array | None:
            conditions, sums = scaled(mix(earlier, network.tables_for([seen])[:, 0, 0]))
            return np.exp(conditions[0]) @ network.own_outcomes if sums[0] > NEVER else None

        return (int(seen[0]), chances) if present[0] else None

    def notes(self) -> list[str]:
        return impossible_notes(self.model, self.impossible)

    def save(self, individuals: list[Individual]) -> list[Any]:
        chains = self._rows[[self.members[one] for one in individuals]].tolist()
        # As text, since JSON has neither infinity nor integers of any size.
        return [
            [
                one,
                step,
                list(map(repr, belief.tolist())),
                held.tolist(),
                seen,
                hex(lasting),
                swings,
                self.due_of(one),
            ]
            for one, (step, seen, _, swings, belief, held, lasting, _) in zip(
                individuals, chains, strict=True
            )
        ]

    def restore(self, saved: Sequence[Any]) -> None:
        for one, step, belief, held, last_seen, lasting, swings, time in saved:
            row, due = self._row(one), _NO_STEP if time is None else time // self.model.step - 1
            self._rows[row] = (
                step,
                last_seen,
                due,
                swings,
                list(map(float, belief)),
                held,
                int(lasting, 16),
                True,
            )
            self.schedule(one)


def _later(steps: Array, by: Any) -> Array:
    """Without overflow."""
    return np.asarray(steps + np.minimum(by, _NO_STEP - np.maximum(steps, 0)))


def impossible_notes(model: Model, steps: int) -> list[str]:
    problem = f"the hard formulas of '{model.name}' forbid what was seen in {counted(steps, 'step')}"
    return [f"{problem}; beliefs stayed as they were there"] if steps else []
