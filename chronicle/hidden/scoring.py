"""How well filtering with some weights agrees with labels, step by step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chronicle.compiler.beliefs import Individual, Model
from chronicle.hidden.courses import Courses
from chronicle.hidden.filters import Observation
from chronicle.hidden.fitting import Labels, values_by_step
from chronicle.hidden.logarithms import Array
from chronicle.hidden.network import Network
from chronicle.hidden.roster import Roster
from chronicle.hidden.unrolled import Impossible, Unrolled, unroll


def filtered(unrolled: Unrolled) -> tuple[Array, Array]:
    """The probabilities of the shared outcomes as [step, 1, outcome], and of the others as [step, group, outcome]."""
    network, sizes = unrolled.network, unrolled.sizes
    courses, shared, own = Courses.start(network).regrouped([-1] * len(sizes)), [], []
    for step in range(len(unrolled)):
        if (moved := courses.advanced(network, *unrolled.tables(step), sizes, unrolled.first + step)) is None:
            raise Impossible(unrolled.first + step)
        courses, marginals = moved
        shared.append(marginals.situations.mean(axis=0, keepdims=True) @ network.shared_outcomes)
        own.append(marginals.conditions.mean(axis=0) @ network.own_outcomes)
    return np.array(shared), np.array(own)


def scores(
    model: Model,
    weights: list[float],
    observations: list[Observation],
    population: Sequence[Individual],
    last: int,
    labels: Labels,
) -> list[dict[str, Any]]:
    """For each labelled atom. F1 is over the steps in which it has, or is taken to have, any but its first value."""
    network, found = Network(model, weights), []
    unrolled = unroll(
        network, observations, Roster(model, population), last, mark=lambda one: tuple(labels.get(one, ()))
    )
    if not unrolled:
        return []
    shared, own = filtered(unrolled)
    for at in sorted({label[0] for some in labels.values() for label in some}):
        atom, numbers = model.atoms[at], [number for number, one in enumerate(model.outcomes) if one[0] == at]
        chances, counts = (
            (shared, np.ones((len(unrolled), 1))) if atom.shared else (own, unrolled.present * unrolled.sizes)
        )
        owners = [None] if atom.shared else [group[0] for group in unrolled.groups]
        truth = np.array([values_by_step(unrolled, labels.get(one, ()), at) for one in owners]).T
        values = np.array([value for _, value in model.outcomes] + [0])
        taken = values[network.holding(chances)[..., list(dict(model.outcomes)).index(at)]]
        labelled, claimed = counts * (truth > 0), counts * (taken > 0)
        hits, claims = (labelled * (taken == truth)).sum(), labelled.sum() + claimed.sum()
        errors = ((chances[..., numbers] - (truth[..., None] == values[numbers])) ** 2).sum(axis=-1)
        brier = (errors * counts).sum() / counts.sum()
        found.append(
            {"hidden": atom.name, "f1": float(2 * hits / claims) if claims else 1.0, "brier": float(brier)}
        )
    return found
