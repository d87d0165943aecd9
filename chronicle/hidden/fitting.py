"""Fits a model's weights to labels, by conditional likelihood with a Gaussian prior."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np
from scipy.optimize import minimize

from chronicle.compiler.beliefs import Individual, Model
from chronicle.hidden.filters import Observation
from chronicle.hidden.hindsight import Posterior, forward, posterior, refuse_dead_ends
from chronicle.hidden.logarithms import Array, scaled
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
    model: Model,
    observations: list[Observation],
    population: Sequence[Individual],
    last: int,
    labels: Labels,
    by_step: bool = False,
) -> list[float]:
    """A weight for each formula. The atoms that no label names are summed out.

    `by_step` fits filtering, and not the whole history. It is for models with no shared atom.
    """
    network = Network(model)
    free = unroll(
        network, observations, Roster(model, population), last, mark=lambda one: tuple(labels.get(one, ()))
    )
    weights = np.array(network.weights)
    if not free or not (soft := [at for at, weight in enumerate(weights) if isfinite(weight)]):
        return network.weights
    objective = (_OfSteps if by_step else _OfHistory)(free, labels)

    def loss(tried: Array) -> tuple[float, Array]:
        weights[soft] = tried
        value, slopes = objective(network.reweighted(weights.tolist()), soft)
        pull = tried / _PRIOR_DEVIATION**2
        return value + pull @ tried / 2, slopes + pull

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


def _labelled(free: Unrolled, labels: Labels) -> Iterator[tuple[int, int | None, Array]]:
    """Each labelled atom, with each group or None, and its value in each step."""
    for atom in sorted({label[0] for some in labels.values() for label in some}):
        owners = [(at, group[0]) for at, group in enumerate(free.groups)]
        for group, individual in [(None, None)] if free.network.model.atoms[atom].shared else owners:
            yield atom, group, values_by_step(free, labels.get(individual, ()), atom)


class _OfHistory:
    """How unlikely all the labels are together, given all that was seen; and the slopes of that."""

    def __init__(self, free: Unrolled, labels: Labels) -> None:
        self._free, self._clamped = free, free.copy()
        for atom, group, values in _labelled(free, labels):
            for value in np.unique(values).tolist():
                self._clamped.clamp(group, np.flatnonzero(values == value), Clamp(atom, value, _DISAGREEMENT))

    def __call__(self, network: Network, formulas: list[int]) -> tuple[float, Array]:
        free, clamped = (
            posterior(replace(one, network=network), with_uses=True) for one in (self._free, self._clamped)
        )
        slopes = _counts(network, free, formulas) - _counts(network, clamped, formulas)
        return free.log_total - clamped.log_total, slopes


class _OfSteps:
    """The sum of how unlikely each step's labels are, given what was seen by then; and its slopes.

    States follow filtering. Weights that fit the whole history can be far too bold for that, since they count on
    later steps to take a belief back.
    """

    def __init__(self, free: Unrolled, labels: Labels) -> None:
        self._free, self._counted = free, free.present * free.sizes
        self._agreement = np.zeros((*free.rows.shape, free.network.conditions))
        for atom, group, values in _labelled(free, labels):
            self._agreement[:, group] -= _DISAGREEMENT * (free.network.values_of(atom) != values[:, None])

    def __call__(self, network: Network, formulas: list[int]) -> tuple[float, Array]:
        unrolled = replace(self._free, network=network)
        messages, found = list(forward(unrolled, np.zeros((len(unrolled) + 1, 1), int))), Posterior(unrolled)
        refuse_dead_ends(unrolled, messages)
        # The slope of the later steps' loss in the log weight of each interface.
        later = np.zeros(messages[0][0].shape)
        for step in reversed(range(len(unrolled))):
            rows, counted = unrolled.rows[step], self._counted[step]
            origins, conditions = scaled(
                np.swapaxes(messages[step][0, ..., None] + network.tables[rows, 0, 0], 1, 2)
            )
            within = np.exp(scaled(conditions.reshape(*later.shape, -1))[0]).reshape(conditions.shape)
            believed = scaled(conditions)[0]
            agreeing, chances = scaled(believed + self._agreement[step])
            found.log_total -= counted @ chances
            slopes = counted[:, None] * (np.exp(believed) - np.exp(agreeing)) + within * network.backward(
                later
            )
            cells = np.swapaxes(np.exp(origins) * slopes[..., None], 1, 2)
            np.add.at(found.uses[:, 0, 0], rows, cells)
            later = cells.sum(axis=2)
        return found.log_total, _counts(network, found, formulas)


def _counts(network: Network, found: Posterior, formulas: list[int]) -> Array:
    """How often each formula is true in the cells that were used."""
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
    return np.array(counts, float)
