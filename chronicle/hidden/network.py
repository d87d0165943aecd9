"""One step of a model, as tables of log weights.

A *situation* gives a value to each shared atom. A *condition* gives one to each hidden atom of an individual, and to
each of its seen atoms that `previous` reads. A condition's *interface* is the part that the next step can read.
The first of each has every atom at its first value, which is what `previous` reads in a first step.

A step then has a table for the shared formulas, indexed by [previous situation, situation], and one for each
individual, indexed by [previous situation, situation, previous interface, condition].
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product
from math import isinf
from typing import Any, Final, NamedTuple

import networkx as nx
import numpy as np

from chronicle.compiler.beliefs import Claim, Model
from chronicle.hidden.filters import TIE, InferenceError
from chronicle.hidden.logarithms import NEVER, Array, total
from chronicle.language import syntax as s
from chronicle.language.traverse import find

# What is seen in a step is a bit for each atom that is true, or one of these.
ABSENT: Final = -1  # the individual has not joined, or is forgotten
FUTURE: Final = -2
_MOST_SUMMED = 12


class Clamp(NamedTuple):
    """The worlds in which the atom has another value lose this much log weight."""

    atom: int
    value: int
    cost: float = np.inf
    denied: bool = False  # those in which it has this value do


type Evidence = tuple[int, tuple[Clamp, ...]]

_OPERATORS: dict[str, Callable[..., Any]] = {
    "not": np.logical_not,
    "and": lambda *parts: reduce(np.logical_and, parts, True),
    "or": lambda *parts: reduce(np.logical_or, parts, False),
    "->": lambda cause, effect: np.logical_or(np.logical_not(cause), effect),
    "<->": np.equal,
}


class Network:
    def __init__(self, model: Model, weights: Sequence[float] | None = None) -> None:
        """`weights` stand in for those of the formulas."""
        self.model = model
        self.weights = [one.weight for one in model.formulas] if weights is None else list(weights)
        atoms = model.atoms
        claims = [find(Claim, formula.tree) for formula in model.formulas]
        self._reads = [{claim.atom for claim in some} for some in claims]
        self.is_shared = [all(atoms[at].shared for at in read) for read in self._reads]
        recalled = {claim.atom for some in claims for claim in some if claim.previous}
        own = [at for at, atom in enumerate(atoms) if not atom.shared]
        carried = [at for at in own if at in recalled]
        self.situations, self._shared = self._values([at for at, atom in enumerate(atoms) if atom.shared])
        self.interfaces, self._carried = self._values(carried)
        # With the interface first, each interface is a run of conditions.
        self.conditions, self._own = self._values(
            carried + [at for at in own if not atoms[at].seen and at not in recalled]
        )
        self.shape = (self.situations, self.situations, self.interfaces, self.conditions)
        # [condition or situation, outcome]: whether the one is a case of the other.
        self.own_outcomes = self._outcomes(self._own, self.conditions)
        self.shared_outcomes = self._outcomes(self._shared, self.situations)
        self._runs = {
            at: [number for number, (atom, _) in enumerate(model.outcomes) if atom == at]
            for at in dict(model.outcomes)
        }
        self.evidence: dict[Evidence, int] = {}  # its row in `tables`
        self.tables = np.empty((1, *self.shape))
        self._shared_tables: dict[Evidence, Array] = {}

    def reweighted(self, weights: Sequence[float]) -> Network:
        """With the same evidence in the same rows."""
        network = Network(self.model, weights)
        for evidence in self.evidence:
            network.row(*evidence)
        return network

    def values_of(self, atom: int) -> Array:
        """A hidden atom's value in each situation, or in each condition."""
        return (self._shared | self._own)[atom]

    def _values(self, atoms: list[int]) -> tuple[int, dict[int, Array]]:
        """How many combinations of values the atoms have, and each atom's value in each."""
        rows = np.array(list(product(*(range(len(self.model.atoms[at].values)) for at in atoms))), int)
        return len(rows), dict(zip(atoms, rows.T, strict=True))

    def _outcomes(self, values: dict[int, Array], size: int) -> Array:
        cases = [values.get(atom, np.full(size, -1)) == value for atom, value in self.model.outcomes]
        return np.array(cases, float).T

    def _value(self, atom: int, previous: bool, seen: int) -> Any:
        if atom in self._shared:
            return self._shared[atom].reshape((-1, 1, 1, 1) if previous else (-1, 1, 1))
        return self._carried[atom][:, None] if previous else self._own.get(atom, seen >> atom & 1)

    def truth(self, formula: int, seen: int) -> Array:
        def of(node: s.Node) -> Any:
            if isinstance(node, Claim):
                return self._value(node.atom, node.previous, seen) == node.value
            assert isinstance(node, s.Operation)
            return _OPERATORS[node.operator](*map(of, node.operands))

        return np.asarray(of(self.model.formulas[formula].tree))

    def _weigh(self, formulas: Sequence[int], seen: int) -> Array:
        table = np.zeros((1, 1, 1, 1))
        for at in formulas:
            weight = self.weights[at]
            table = table + np.where(self.truth(at, seen), *((0, NEVER) if isinf(weight) else (weight, 0)))
        return table

    def _clamped(self, table: Array, evidence: Evidence, values: Mapping[int, Array]) -> Array:
        seen, clamps = evidence
        known = [Clamp(at, seen >> at & 1) for at in values if self.model.atoms[at].seen and seen != FUTURE]
        for atom, value, cost, denied in (*known, *clamps):
            table = table + np.where((self._value(atom, False, 0) == value) != denied, 0, -cost)
        return table

    def shared_table(self, seen: int, clamps: tuple[Clamp, ...] = ()) -> Array:
        if (seen, clamps) not in self._shared_tables:
            table = self._weigh([at for at, shared in enumerate(self.is_shared) if shared], 0)
            table = self._clamped(table, (seen, clamps), self._shared)[:, :, 0, 0]
            self._shared_tables[seen, clamps] = np.broadcast_to(table, self.shape[:2])
        return self._shared_tables[seen, clamps]

    def row(self, seen: int, clamps: tuple[Clamp, ...] = ()) -> int:
        """Where in `tables` that of an individual with this evidence is."""
        row = self.evidence.get((seen, clamps))
        if row is None:
            row = self.evidence[seen, clamps] = len(self.evidence)
            if row == len(self.tables):
                self.tables = np.concatenate([self.tables, np.empty_like(self.tables)])
            self.tables[row] = self._own_table(seen, clamps)
        return row

    def tables_for(self, seen: Sequence[int]) -> Array:
        rows = {bits: self.row(bits) for bits in set(seen)}
        return self.tables[np.array([rows[bits] for bits in seen], int)]

    def _own_table(self, seen: int, clamps: tuple[Clamp, ...]) -> Array:
        if seen == ABSENT:  # sums the past out, and starts anew
            return np.where(np.arange(self.conditions) == 0, 0, NEVER)
        formulas = [at for at, shared in enumerate(self.is_shared) if not shared]
        table = self._summed(formulas) if seen == FUTURE else self._weigh(formulas, seen)
        return self._clamped(table, (seen, clamps), self._own)

    def _summed(self, formulas: list[int]) -> Array:
        """Over all that could be seen. Seen atoms that share no formula are summed apart."""
        unknown = {at: self._reads[at] - self._own.keys() - self._shared.keys() for at in formulas}
        joined: nx.utils.UnionFind[int] = nx.utils.UnionFind()
        for atoms in unknown.values():
            joined.union(*atoms)
        table = self._weigh([at for at in formulas if not unknown[at]], 0)
        for atoms in joined.to_sets():
            if len(atoms) > _MOST_SUMMED:
                raise InferenceError(
                    f"formulas tie {len(atoms)} seen atoms together, and prediction can sum over {_MOST_SUMMED}"
                )
            tied = [at for at in formulas if unknown[at] & atoms]
            cases = map(sum, product(*((0, 1 << at) for at in atoms)))
            table = table + reduce(np.logaddexp, (self._weigh(tied, seen) for seen in cases))
        return table

    def onward(self, weights: Array, add: Any = np.logaddexp) -> Array:
        """Weights of conditions, as those of their interfaces."""
        runs = weights.reshape(*weights.shape[:-1], self.interfaces, self.conditions // self.interfaces)
        return total(runs, add=add)

    def backward(self, weights: Array) -> Array:
        """For each condition, the weight of its interface."""
        return np.repeat(weights, self.conditions // self.interfaces, axis=-1)

    def holding(self, chances: Array, on_tie: Any = True) -> Array:
        """From the probabilities of outcomes: for each hidden atom, the outcome that holds, or -1.

        `on_tie` says for each atom whether a probability that is on the threshold counts.
        """
        threshold = self.model.threshold + np.where(on_tie, -TIE, TIE)
        likeliest = np.empty((*chances.shape[:-1], len(self._runs)), int)
        best = np.empty(likeliest.shape)
        for at, run in enumerate(self._runs.values()):
            own = chances[..., run[0] : run[-1] + 1]
            likeliest[..., at] = run[0] + (own.round(12).argmax(axis=-1) if len(run) > 1 else 0)
            best[..., at] = total(own, add=np.maximum)
        return np.where(best >= threshold, likeliest, -1)

    @property
    def nothing(self) -> list[int]:
        """What `holding` gives where no outcome holds."""
        return [-1] * len(self._runs)
