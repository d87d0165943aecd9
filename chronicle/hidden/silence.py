"""Runs of steps in which the same is seen of an independent individual. They cost matrix powers, not a loop."""

from functools import cached_property

import numpy as np

from chronicle.hidden.logarithms import NEVER, Array, dot, mix, scaled
from chronicle.hidden.network import Network

# Crossings of the threshold are looked for in each of the first steps, and then at steps this much further each time.
_EACH_UP_TO = 16
_GROWTH = 1.2
_FURTHEST = 1 << 40


class Silence:
    def __init__(self, network: Network, seen: int) -> None:
        self.network = network
        self._table = network.tables_for([seen])[0, 0, 0]
        self._squares = [network.onward(self._table)]

    def _square(self, times: int) -> Array:
        while len(self._squares) <= times:
            square = dot(self._squares[-1], self._squares[-1])
            self._squares.append(_levelled(square))
        return self._squares[times]

    def after(self, beliefs: Array, steps: Array) -> Array:
        """Each belief about the interface, so many steps on. One that no world can follow stays as it is."""
        moved = beliefs.copy()
        for bit in range(int(steps.max()).bit_length()):
            which = np.flatnonzero(steps >> bit & 1)
            moved[which] = mix(moved[which], self._square(bit))
        moved, sums = scaled(moved)
        return np.where(sums[:, None] > NEVER, moved, beliefs)

    @cached_property
    def _probes(self) -> tuple[Array, Array]:
        """Numbers of steps, up to where more change nothing; each with its table from interface to condition."""
        steps, powers = [1], [np.where(np.eye(self.network.interfaces), 0, NEVER)]
        while steps[-1] < _FURTHEST:
            power = powers[-1]
            if np.allclose(_levelled(dot(power, self._square(0))), power, rtol=0, atol=1e-14):
                break
            stride = 1 if steps[-1] < _EACH_UP_TO else int(steps[-1] * (_GROWTH - 1))
            bit = stride.bit_length() - 1
            steps.append(steps[-1] + (1 << bit))
            powers.append(_levelled(dot(power, self._square(bit))))
        tables = np.array([dot(power, self._table) for power in powers])
        needed = self._unsettled(tables) + 1
        return np.array(steps[:needed]), tables[:needed]

    def _unsettled(self, tables: Array) -> int:
        """After so many tables the same holds from every interface, and so from every belief, which is a mixture."""
        conditions, sums = scaled(tables)
        chances = np.exp(conditions) @ self.network.own_outcomes
        holding = np.array([self.network.holding(chances, on_tie) for on_tie in (False, True)])
        differs = (holding != holding[0, -1, 0]).any(axis=(0, 2, 3)) | (sums == NEVER).any(axis=1)
        return int(np.flatnonzero(differs).max(initial=-1)) + 1

    def _differs(self, weights: Array, held: Array, on_tie: Array) -> Array:
        conditions, sums = scaled(weights)
        holding = self.network.holding(np.exp(conditions) @ self.network.own_outcomes, on_tie)
        differs: Array = (holding != held).any(axis=-1) & (sums > NEVER)
        return differs

    def until_change(self, beliefs: Array, held: Array) -> Array:
        """After how many steps other outcomes hold than those `held`; or 0, if never.

        A probability that only tends to the threshold does not cross it.
        """
        steps, tables = self._probes
        on_tie = (held >= 0)[:, None] | (steps == 1)[:, None]
        found, first, left = np.zeros(len(held), int), np.zeros(len(held), int), np.arange(len(held))
        for near in (slice(0, 4), slice(4, _EACH_UP_TO), slice(_EACH_UP_TO, None)):  # most changes come soon
            if len(left) and len(steps[near]):
                weights = mix(beliefs[left, None], tables[near])
                differs = self._differs(weights, held[left, None], on_tie[left, near])
                changing = differs.any(axis=1)
                first[left] = near.start + differs.argmax(axis=1)
                found[left[changing]], left = steps[first[left[changing]]], left[~changing]
        if len(which := np.flatnonzero(found > _EACH_UP_TO)):
            same, other, held = steps[first[which] - 1], found[which], held[which]
            beliefs = self.after(beliefs[which], same - 1)
            for bit in reversed(range(int((other - same).max()).bit_length())):
                further = mix(beliefs, self._square(bit))
                moves = (same + (1 << bit) < other) & ~self._differs(
                    mix(further, self._table), held, held >= 0
                )
                same, beliefs = same + (moves.astype(int) << bit), np.where(moves[:, None], further, beliefs)
            found[which] = same + 1
        return found


def _levelled(matrix: Array) -> Array:
    top = matrix.max()
    return matrix - top if top > NEVER else matrix
