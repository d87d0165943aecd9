"""Fits a model's weights to labels, by conditional likelihood with a Gaussian prior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np
from scipy.optimize import minimize

from chronicle.compiler.beliefs import Individual, Model
from chronicle.hidden.filters import Observation
from chronicle.hidden.hindsight import posterior
from chronicle.hidden.logarithms import Array
from chronicle.hidden.network import ABSENT, Clamp, Network
from chronicle.hidden.roster import Roster
from chronicle.hidden.unrolled import Unrolled, unroll

# An atom has a value from a start to an end. Where no label says otherwise, it has its first value.
type Label = tuple[int, int, int, int]
type Labels = Mapping[Individual | None, Sequence[Label]]

# What a world loses for each step in which it differs from the labels. Were that infinite,
# one label that the hard formulas forbid would leave nothing to learn from.
_DISAGREEMENT = 12.0
_PRIOR_DEVIATION = 3.0
_MOST_ROUNDS = 60


def fit(
    model: Model, observations: list[Observation], population: Sequence[Individual], last: int, labels: Labels
) -> list[float]:
    """A weight for each formula. The atoms that no label names are summed out."""
    network = Network(model)
    free = unroll(
        network, observations, Roster(model, population), last, mark=lambda one: tuple(labels.get(one, ()))
    )
    weights = np.array(network.weights)
    if not free or not (soft := [at for at, weight in enumerate(weights) if isfinite(weight)]):
        return network.weights
    labelled = _labelled(free, labels)

    def loss(tried: Array) -> tuple[float, Array]:
        weights[soft] = tried
        weighed = network.reweighted(weights.tolist())
        (everything, expected), (fitting, found) = (
            _counts(replace(one, network=weighed), soft) for one in (free, labelled)
        )
        pull = tried / _PRIOR_DEVIATION**2
        return everything - fitting + pull @ tried / 2, expected - found + pull

    weights[soft] = minimize(
        loss, weights[soft], jac=True, method="L-BFGS-B", options={"maxfun": _MOST_ROUNDS, "ftol": 1e-7}
    ).x
    return list(weights.tolist())


def values_by_step(unrolled: Unrolled, labels: Sequence[Label], atom: int) -> Array:
    """A step has the value that the labels give its middle."""
    length, values = unrolled.network.model.step, np.zeros(len(unrolled), int)
    for labelled, value, *times in labels:
        if labelled == atom:
            start, end = (max(0, -((length // 2 - time) // length) - unrolled.first) for time in times)
            values[start:end] = value
    return values


def _labelled(free: Unrolled, labels: Labels) -> Unrolled:
    unrolled, atoms = free.copy(), free.network.model.atoms
    for atom in sorted({label[0] for some in labels.values() for label in some}):
        owners = (
            [(None, None)] if atoms[atom].shared else [(at, group[0]) for at, group in enumerate(free.groups)]
        )
        for group, individual in owners:
            values = values_by_step(free, labels.get(individual, ()), atom)
            for value in np.unique(values).tolist():
                unrolled.clamp(group, np.flatnonzero(values == value), Clamp(atom, value, _DISAGREEMENT))
    return unrolled


def _counts(unrolled: Unrolled, formulas: list[int]) -> tuple[float, Array]:
    """The log weight of all worlds, and how often each formula is expected to be true."""
    network, found = unrolled.network, posterior(unrolled, with_uses=True)
    own = [(seen, found.uses[row]) for (seen, _), row in network.evidence.items() if seen != ABSENT]
    own = [(seen, uses) for seen, uses in own if uses.any()]
    shared = [(0, uses[:, :, None, None]) for uses in found.shared_uses.values()]
    counts = [
        sum(
            (uses * network.truth(at, seen)).sum()
            for seen, uses in (shared if network.is_shared[at] else own)
        )
        for at in formulas
    ]
    return found.log_total, np.array(counts, float)
