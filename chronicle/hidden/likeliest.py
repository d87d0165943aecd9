"""The world of greatest weight: first the best course of the shared atoms, and then Viterbi's pass for each group.

Given a course, all the members of a group do best to do the same. So one stands for them, with its weights multiplied.
"""

from functools import reduce

import numpy as np

from chronicle.hidden import counts
from chronicle.hidden.hindsight import forward, refuse_dead_ends, tables_along, weights_of
from chronicle.hidden.logarithms import NEVER, Array, mix
from chronicle.hidden.unrolled import Impossible, Unrolled


def likeliest(unrolled: Unrolled) -> tuple[Array, Array, bool]:
    """Each step's situation, [step, group] the conditions, and whether that is surely the best."""
    network, exact = unrolled.network, True
    if network.situations > 1 and (
        network.interfaces == 1 or counts.fits(network, [1] * len(unrolled.groups))
    ):
        path = _best_course(unrolled)[:, None]
    else:
        found = unrolled.courses()
        assert found is not None
        paths, exact = found[0], found[1].exact
        path = paths[:, [weights_of(unrolled, paths, np.maximum).argmax()]] if paths.shape[1] > 1 else paths
    messages = list(forward(unrolled, path, add=np.maximum))
    refuse_dead_ends(unrolled, messages)
    conditions, groups = np.zeros(unrolled.rows.shape, int), np.arange(len(unrolled.groups))
    interfaces = messages[-1][0].argmax(axis=1)
    run = network.conditions // network.interfaces
    for step in reversed(range(len(unrolled))):
        cells = messages[step][0, :, :, None] + tables_along(unrolled, path, step)[0]
        fitting = cells.reshape(len(groups), network.interfaces, network.interfaces, run)[
            groups, :, interfaces
        ]
        before, rest = np.divmod(fitting.reshape(len(groups), network.conditions).argmax(axis=1), run)
        conditions[step], interfaces = interfaces * run + rest, before
    return path[1:, 0], conditions, exact


def _matrices(unrolled: Unrolled, step: int) -> tuple[Array, list[Array]]:
    """The shared table, and a matrix for each group that needs an axis."""
    shared, tables = unrolled.tables(step)
    matrices = unrolled.network.onward(tables, np.maximum) * unrolled.sizes.reshape(-1, 1, 1, 1, 1)
    if unrolled.network.interfaces == 1:
        return shared + matrices.sum(axis=0)[..., 0, 0], []
    return shared, list(matrices)


def _best_course(unrolled: Unrolled) -> Array:
    """Over a table with an axis for the situation, and one for each group's interface."""
    network = unrolled.network
    table = np.full((network.situations, *[network.interfaces] * len(_matrices(unrolled, 0)[1])), NEVER)
    table.flat[0] = 0
    tables = []
    for step in range(len(unrolled)):
        tables.append(table)
        (shared, matrices), table = _matrices(unrolled, step), np.full(table.shape, NEVER)
        for before, now in zip(*np.nonzero(shared > NEVER), strict=True):
            cells = tables[-1][before] + shared[before, now]
            for matrix in matrices:
                cells = mix(np.moveaxis(cells, 0, -1), matrix[before, now], np.maximum)
            best: Array = np.maximum(table[now], cells)
            table[now] = best
        if table.max() == NEVER:
            raise Impossible(unrolled.first + step)
    cell = np.unravel_index(table.argmax(), table.shape)
    path = [cell[0]]
    for step in reversed(range(len(unrolled))):
        (shared, matrices), (now, *interfaces) = _matrices(unrolled, step), cell
        gains = [
            reduce(
                np.add.outer,
                (one[before, now, :, to] for one, to in zip(matrices, interfaces, strict=True)),
                gain,
            )
            for before, gain in enumerate(shared[:, now])
        ]
        cell = np.unravel_index((tables[step] + gains).argmax(), table.shape)
        path.append(cell[0])
    return np.array(path[::-1])
