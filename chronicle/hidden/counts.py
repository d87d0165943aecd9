"""An exact belief that counts interchangeable individuals in place of listing them (lifting).

It is a table of log weights with an axis for the situation, and one for each group. That axis goes through the
*histograms*: how many of the group's members have each interface. Each cell is the weight of all such worlds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from math import comb, lgamma, prod

import numpy as np

from chronicle.hidden.courses import Marginals
from chronicle.hidden.logarithms import NEVER, Array, Matrix, dot, scaled, total
from chronicle.hidden.network import Network

MOST_HISTOGRAMS = 256  # of one group
MOST_CELLS = 220_000  # counted once for each group, since a step goes along each axis


def fits(network: Network, sizes: Sequence[int]) -> bool:
    if network.interfaces == 1 or len(sizes) > MOST_CELLS.bit_length():
        return False
    lengths = [comb(size + network.interfaces - 1, size) for size in sizes]
    cells = network.situations * prod(lengths) * max(1, len(sizes))
    return max(lengths, default=1) <= MOST_HISTOGRAMS and cells <= MOST_CELLS


class _Histograms:
    """All those of so many individuals. In the first, all have the first interface."""

    def __init__(self, size: int, width: int) -> None:
        cuts = np.array(list(combinations_with_replacement(range(size + 1), width - 1)), int)
        self.counts = np.diff(cuts[::-1], prepend=0, append=size)
        self.positions = {tuple(row): at for at, row in enumerate(self.counts.tolist())}
        # The logarithm of how many worlds each stands for.
        self.ways = np.array([lgamma(size + 1) - sum(lgamma(n + 1) for n in row) for row in self.positions])

    def find(self, counts: Array) -> Array:
        """The position of each, or -1."""
        rows = counts.reshape(-1, counts.shape[-1]).tolist()
        return np.array([self.positions.get(tuple(row), -1) for row in rows]).reshape(counts.shape[:-1])


_histograms = lru_cache(1024)(_Histograms)


@lru_cache(1024)
def _without_one(size: int, width: int) -> Array:
    """[histogram, interface]: the histogram that is left when a member with that interface is taken out, or -1."""
    return _histograms(size - 1, width).find(
        _histograms(size, width).counts[:, None] - np.eye(width, dtype=int)
    )


@lru_cache(32)
def _lifted_core(data: bytes, size: int, width: int) -> Array:
    matrix, lifted = np.frombuffer(data).reshape(width, width), np.zeros((1, 1))
    for members in range(1, size + 1):
        rest = _without_one(members, width)
        taken = (rest >= 0).argmax(axis=1)
        padded: Array = np.column_stack([lifted, np.full(len(lifted), NEVER)])
        others = padded[rest[np.arange(len(rest)), taken]]
        lifted = total(others[:, rest] + matrix[taken, None])
    return lifted


@lru_cache(128)
def _lifted_from(data: bytes, size: int, width: int) -> tuple[Matrix, Matrix]:
    """Most evidence only scales rows and columns. That is taken out, so that one costly core serves many matrices."""
    matrix, counts = np.frombuffer(data).reshape(width, width), _histograms(size, width).counts
    columns = np.nan_to_num(matrix[0], neginf=0)
    rows = np.nan_to_num(matrix[:, :1] - columns[0], neginf=0)
    core = (matrix - rows - columns).round(13) + 0.0
    lifted = _lifted_core(core.tobytes(), size, width) + counts @ rows + counts @ columns
    return Matrix(lifted), Matrix(lifted.T)


def _lifted(matrix: Array, size: int, back: bool) -> Matrix:
    """From one member's matrix, the weight from a world with one histogram to all those with another."""
    return _lifted_from(matrix.tobytes(), size, len(matrix))[back]


@lru_cache(256)
def _parts(one: int, other: int, width: int) -> tuple[Array, Array]:
    """For the histograms of two parts of a group: that of the whole, and the log share of its worlds that are so."""
    first, second, whole = (_histograms(size, width) for size in (one, other, one + other))
    sums = whole.find(first.counts[:, None] + second.counts)
    return sums, first.ways[:, None] + second.ways - whole.ways[sums]


def _split(table: Array, axis: int, one: int, other: int, width: int) -> Array:
    sums, shares = _parts(one, other, width)
    split: Array = np.take(table, sums, axis) + shares.reshape(shares.shape + (1,) * (table.ndim - axis - 1))
    return split


def _add(table: Array, situation: int, cells: Array) -> None:
    added: Array = np.logaddexp(table[situation], cells)
    table[situation] = added


def start(network: Network) -> Array:
    return _only_first(network.situations)


def _only_first(length: int) -> Array:
    return np.where(np.arange(length) == 0, 0, NEVER)


def regrouped(
    table: Array, width: int, old: Sequence[int], origins: Sequence[int], sizes: Sequence[int]
) -> Array:
    """`old` are the sizes of the table's groups. Each new group is a part of one of those, or has the origin -1."""
    order: list[int] = []
    for origin, left in enumerate(old):
        for group in (at for at, one in enumerate(origins) if one == origin):
            left -= sizes[group]
            order.append(group)
            table = _split(table, len(order), sizes[group], left, width)
        table = total(table, len(order) + 1)
    for group in (at for at, one in enumerate(origins) if one < 0):
        order.append(group)
        table = table[..., None] + _only_first(len(_histograms(sizes[group], width).ways))
    return table.transpose(0, *(np.argsort(order) + 1))


class Step:
    """The tables of one step, at work on counts."""

    def __init__(self, network: Network, shared: Array, tables: Array, sizes: Sequence[int]) -> None:
        self.network = network
        self.shared = shared
        self.tables = tables
        self.sizes = sizes
        self.matrices = network.onward(tables)

    def _moves(self, table: Array | None = None) -> Iterator[tuple[int, int]]:
        for before, now in zip(*np.nonzero(self.shared > NEVER), strict=True):
            if table is None or table[before].max() > NEVER:
                yield before, now

    def _alike(self, table: Array | None = None) -> list[tuple[list[int], int]]:
        """The moves to each situation that do the same to the groups, which most do. They are carried as one."""
        found = defaultdict(list)
        for before, now in self._moves(table):
            found[now, self.matrices[:, before, now].tobytes()].append(before)
        return [(befores, now) for (now, _), befores in found.items()]

    def _carried(
        self, cells: Array, move: tuple[int, int], sizes: Sequence[int], back: bool = False
    ) -> Array:
        """The groups' axes come first, and any others are left in front."""
        for matrix, size in zip(self.matrices[:, *move], sizes, strict=True):
            cells = _lifted(matrix, size, back).after(np.moveaxis(cells, 0, -1))
        return cells

    def forward(self, table: Array) -> Array:
        moved = np.full(table.shape, NEVER)
        for befores, now in self._alike(table):
            cells = reduce(np.logaddexp, (table[one] + self.shared[one, now] for one in befores))
            _add(moved, now, self._carried(cells, (befores[0], now), self.sizes))
        return moved

    def backward(self, later: Array) -> Array:
        moved = np.full(later.shape, NEVER)
        for befores, now in self._alike():
            cells = self._carried(later[now], (befores[0], now), self.sizes, back=True)
            for one in befores:
                _add(moved, one, cells + self.shared[one, now])
        return moved

    def filtered(self, table: Array) -> Marginals:
        """From the table of the step before. Some world must be left."""
        network, groups = self.network, range(len(self.sizes))
        given, sums = scaled(self.tables)
        weights = table[:, None] + self.shared.reshape(self.shared.shape + (1,) * len(groups))
        counts = [_histograms(size, network.interfaces).counts for size in self.sizes]
        for group in groups:
            gains = (counts[group] * np.where(counts[group] > 0, sums[group][:, :, None], 0)).sum(axis=-1)
            weights = weights + np.expand_dims(gains, [2 + other for other in groups if other != group])
        chances = np.exp(weights - total(weights, None))
        conditions = np.zeros((len(groups), network.conditions))
        for group in groups:
            histograms = chances.sum(axis=tuple(2 + other for other in groups if other != group))
            interfaces: Array = histograms @ counts[group] / self.sizes[group]
            conditions[group] = np.tensordot(interfaces, np.exp(given[group]), 3)
        return Marginals(chances.reshape(*self.shared.shape, -1).sum(axis=(0, 2))[None], conditions[None])

    def shares(self, table: Array) -> tuple[Array, Array]:
        """In a table of counts: the probability of each situation, and of each interface for a group's member."""
        chances, width = np.exp(table - table.max()), self.network.interfaces
        chances /= chances.sum()
        axes = [
            np.moveaxis(chances, at, 0).reshape(length, -1).sum(axis=1)
            for at, length in enumerate(table.shape)
        ]
        own = [
            axis @ _histograms(size, width).counts / size
            for axis, size in zip(axes[1:], self.sizes, strict=True)
        ]
        return axes[0], np.reshape(own, (-1, width))

    def pairs(self, table: Array, later: Array) -> tuple[Array, Array]:
        """The log weights of the cells of the shared table and of each group's, given what came before and after."""
        network, width = self.network, self.network.interfaces
        shared, own = np.full(self.shared.shape, NEVER), np.full(self.tables.shape, NEVER)
        for move in self._moves(table):
            earlier, after = table[move[0]] + self.shared[move], later[move[1]]
            for group, size in enumerate(self.sizes):  # one member is taken out, and stands for all
                rest = [one - (at == group) for at, one in enumerate(self.sizes)]
                carried = self._carried(
                    np.moveaxis(_split(earlier, group, 1, size - 1, width), group, -1), move, rest
                )
                ahead = np.moveaxis(np.take(after, _parts(1, size - 1, width)[0], group), group, 0)
                around = dot(carried.reshape(width, -1), ahead.reshape(width, -1).T)
                own[group, *move] = network.backward(around) + self.tables[group, *move]
            # Any group's cells add up to the weight of the move.
            shared[move] = total(own[0, *move] if self.sizes else earlier + after, None)
        return shared, own
