"""Forward and backward passes over an unrolled network. Only the forward messages are kept."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from chronicle.hidden import counts
from chronicle.hidden.courses import Courses, by_island
from chronicle.hidden.logarithms import NEVER, Array, mix, scaled, total
from chronicle.hidden.network import Evidence, Network
from chronicle.hidden.unrolled import Impossible, Unrolled

_CELLS_AT_ONCE = 20_000_000


class Posterior:
    """Probabilities given all the evidence. The first axis has an estimate from each island, or just the exact one."""

    def __init__(self, unrolled: Unrolled, islands: int = 1) -> None:
        network = unrolled.network
        self.situations = np.zeros((islands, len(unrolled), network.situations))
        self.conditions = np.zeros((islands, *unrolled.rows.shape, network.conditions))
        # How often each cell of each table is expected to be used.
        self.uses = np.zeros((len(network.evidence), *network.shape))
        self.shared_uses: dict[Evidence, Array] = defaultdict(lambda: np.zeros(network.shape[:2]))
        self.log_total = 0.0
        # How many different samples there are of each step. Going back, they have ever fewer ancestors.
        self.samples = [1] * len(unrolled)


class _Memoryless(counts.Step):
    """Individuals that remember nothing need no axis: they only weigh each move of the shared atoms."""

    def __init__(self, network: Network, shared: Array, tables: Array, sizes: Any) -> None:
        self.given, sums = scaled(tables)
        self.shared = shared + (sums[..., 0] * np.reshape(sizes, (-1, 1, 1))).sum(axis=0)

    def forward(self, table: Array) -> Array:
        return mix(table, self.shared)

    def backward(self, later: Array) -> Array:
        return total(self.shared + later)

    def pairs(self, table: Array, later: Array) -> tuple[Array, Array]:
        moves = table[:, None] + self.shared + later
        return moves, self.given + moves[:, :, None, None]


def courses_of(unrolled: Unrolled) -> tuple[Array, Courses] | None:
    """None where counting does better."""
    network = unrolled.network
    if network.situations > 1 and network.interfaces == 1:
        return None
    return unrolled.courses(only_exact=counts.fits(network, unrolled.sizes.tolist()))


def posterior(unrolled: Unrolled, with_uses: bool = False) -> Posterior:
    """Only learning needs the `uses`, which can cost more than all the rest."""
    found = courses_of(unrolled)
    return _by_counts(unrolled, with_uses) if found is None else _by_courses(unrolled, *found)


def chance_of(clamped: Unrolled, unrolled: Unrolled) -> Array:
    """The probability of what `clamped` adds to the evidence, on each island."""
    if (found := courses_of(unrolled)) is None:
        whole = _count(unrolled)[1]
        try:
            return np.exp([_count(clamped)[1] - whole])
        except Impossible:
            return np.zeros(1)
    paths, courses = found
    if (weights := weights_of(unrolled, paths)).max() == NEVER:
        posterior(unrolled)  # says where
    return np.asarray(
        by_island(courses.islands, courses.weights) @ np.exp(weights_of(clamped, paths) - weights)
    )


def _counting(unrolled: Unrolled, step: int) -> counts.Step:
    kind = counts.Step if unrolled.network.interfaces > 1 else _Memoryless
    return kind(unrolled.network, *unrolled.tables(step), unrolled.sizes.tolist())


def _count(unrolled: Unrolled) -> tuple[list[Array], float]:
    """The table of counts before each step and after all, and the log weight of all worlds."""
    network, sizes = unrolled.network, unrolled.sizes.tolist()
    table, tables, log_total = counts.start(network), [], 0.0
    if network.interfaces > 1:
        table = counts.regrouped(table, network.interfaces, [], [-1] * len(sizes), sizes)
    for step in range(len(unrolled)):
        tables.append(table)
        table = _counting(unrolled, step).forward(table)
        if (weight := float(total(table, None))) == NEVER:
            raise Impossible(unrolled.first + step)
        table, log_total = table - weight, log_total + weight
    return [*tables, table], log_total


def _by_counts(unrolled: Unrolled, with_uses: bool) -> Posterior:
    found, sizes = Posterior(unrolled), unrolled.sizes.reshape(-1, 1, 1, 1, 1)
    tables, found.log_total = _count(unrolled)
    later, network = np.zeros(tables[0].shape), unrolled.network
    for step in reversed(range(len(unrolled))):
        counting = _counting(unrolled, step)
        if not with_uses and network.conditions == network.interfaces > 1:
            found.situations[0, step], found.conditions[0, step] = counting.shares(tables[step + 1] + later)
        else:
            shared, own = counting.pairs(tables[step], later)
            shared, own = np.exp(shared - (weight := total(shared, None))), np.exp(own - weight)
            found.situations[0, step], found.conditions[0, step] = shared.sum(axis=0), own.sum(axis=(1, 2, 3))
            found.shared_uses[unrolled.shared[step]] += shared
            np.add.at(found.uses, unrolled.rows[step], own * sizes)
        later = counting.backward(later)
        later -= later.max()
    return found


def tables_along(unrolled: Unrolled, paths: Array, step: int, groups: slice = slice(None)) -> Array:
    """[course, group, previous interface, condition]"""
    return unrolled.network.tables[
        unrolled.rows[step, groups], paths[step, :, None], paths[step + 1, :, None]
    ]


def forward(
    unrolled: Unrolled, paths: Array, groups: slice = slice(None), add: Any = np.logaddexp
) -> Iterator[Array]:
    """Given a course, individuals are chains. Gives [course, group, interface] before each step, and after all."""
    network = unrolled.network
    beliefs = np.full((paths.shape[1], len(unrolled.groups[groups]), network.interfaces), NEVER)
    beliefs[..., 0] = 0
    yield beliefs
    for step in range(len(unrolled)):
        yield (beliefs := network.onward(mix(beliefs, tables_along(unrolled, paths, step, groups), add), add))


def _shared_weights(unrolled: Unrolled, paths: Array) -> Array:
    shared = unrolled.network.shared_table
    steps = (shared(*evidence)[paths[at], paths[at + 1]] for at, evidence in enumerate(unrolled.shared))
    return sum(steps, np.zeros(paths.shape[1]))


def weights_of(unrolled: Unrolled, paths: Array, add: Any = np.logaddexp) -> Array:
    """The log weight of all the worlds that have each course; or that of the best."""
    for beliefs in forward(unrolled, paths, add=add):  # noqa: B007
        pass
    return np.asarray(
        _shared_weights(unrolled, paths) + (total(beliefs, add=add) * unrolled.sizes).sum(axis=1)
    )


def refuse_dead_ends(unrolled: Unrolled, messages: list[Array], groups: slice = slice(None)) -> None:
    if messages[-1].max(axis=-1).min(initial=0) == NEVER:
        step, dead = next(
            (at, dead) for at, one in enumerate(messages) if (dead := one.max(axis=(0, 2)) == NEVER).any()
        )
        raise Impossible(unrolled.first + step - 1, unrolled.groups[groups][dead.argmax()][0])


def _by_courses(unrolled: Unrolled, paths: Array, courses: Courses) -> Posterior:
    network, shares = unrolled.network, by_island(courses.islands, courses.weights)
    found, chances = Posterior(unrolled, len(shares)), shares.mean(axis=0)
    ancestors = courses.islands
    for step, evidence in enumerate(unrolled.shared if network.situations > 1 else ()):
        distinct, ancestors = np.unique(ancestors * network.situations + paths[step + 1], return_inverse=True)
        found.samples[step] = len(distinct)
        found.situations[:, step] = shares @ np.eye(network.situations)[paths[step + 1]]
        np.add.at(found.shared_uses[evidence], (paths[step], paths[step + 1]), chances)
    weights = _shared_weights(unrolled, paths)
    width = max(1, _CELLS_AT_ONCE // (paths.size * network.conditions))
    for groups in (slice(start, start + width) for start in range(0, len(unrolled.groups), width)):
        messages, sizes = list(forward(unrolled, paths, groups)), unrolled.sizes[groups]
        refuse_dead_ends(unrolled, messages, groups)
        sums = total(messages[-1])
        weights = weights + sums @ sizes
        later = np.zeros(messages[0].shape) - sums[..., None]
        counted = (chances[:, None] * sizes)[..., None, None]
        for step in reversed(range(len(unrolled))):
            onward = tables_along(unrolled, paths, step, groups) + network.backward(later)[:, :, None]
            pairs = np.exp(messages[step][..., None] + onward)
            found.conditions[:, step, groups] = np.einsum("ac,cgik->agk", shares, pairs)
            cells = unrolled.rows[step, groups], paths[step, :, None], paths[step + 1, :, None]
            np.add.at(found.uses, cells, pairs * counted)
            later = total(onward)
    found.log_total = float(total(weights)) if courses.exact else courses.log_total
    return found
