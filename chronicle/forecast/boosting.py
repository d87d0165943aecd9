"""Chooses and boosts the trees that give a probability.

A *first tree* asks only about the structure: the instances, the order of events, and the era. Its leaves hold the plain
rates. Examples that are held out then choose between that tree alone, and the average of two models that are boosted
on all features: one from that tree, and one from scratch. The two err in different places.
"""

from dataclasses import dataclass
from math import inf
from statistics import fmean
from typing import Final, NamedTuple

import lightgbm
import numpy as np
from msgspec.structs import replace

from chronicle.forecast.model import Settings, Split, Tree
from chronicle.forecast.situation import DATE, EVENTS, STRUCTURE
from chronicle.forecast.table import COMMON, Array, Table
from chronicle.forecast.trees import RateTree, plain, roots

_MOST_TREES: Final = 300
_PATIENCE: Final = 10
_LARGE_LEAF: Final = 200
_LEAST_GAIN: Final = 1e-4
# A later shape of the first tree must bring the loss below the one share, and boosting below the other.
_BETTER, _WORTH = 0.998, 0.997
# Penalties for pruning. Chance is larger where examples are alike, and where durations offer many cuts.
_LIGHT, _HEAVY = 3, (15, 50)


def _log_loss(table: Table, rows: Array, log_odds: Array) -> float:
    losses = np.logaddexp(0, np.where(table.outcomes[rows], -log_odds, log_odds))
    return float(losses @ table.weights[rows])


class Shape(NamedTuple):
    """What a branch of a first tree may ask about, and how hard it is pruned."""

    names: tuple[str, ...] = ()
    penalty: float = 0.0


@dataclass(frozen=True)
class Member:
    """One of the models that are averaged: a first tree with branches of these shapes, and `count` trees after it."""

    shapes: tuple[Shape, ...]
    count: int = 0


class FirstTrees:
    """Of any shapes, from the same rows.

    The times after events have a branch to themselves, so that the sampled silences do not blur their rates.
    """

    def __init__(self, table: Table, rows: Array, least: int) -> None:
        self._table, self._rows, self._least = table, rows, least
        self._branches: dict[int, tuple[Array, lightgbm.Dataset]] = {}
        self._grown: dict[tuple[int, tuple[str, ...]], RateTree] = {}

    def _branch(self, silent: int) -> tuple[Array, lightgbm.Dataset]:
        """The rows that a branch is grown from, whatever its shape."""
        if silent not in self._branches:
            table = self._table
            rows = own if len(own := self._rows[table.silent[self._rows] == silent]) else self._rows
            self._branches[silent] = rows, table.dataset(rows, table.outcomes[rows])
        return self._branches[silent]

    def _tree(self, silent: int, shape: Shape) -> RateTree:
        table, key = self._table, (silent, shape.names)
        if key not in self._grown:
            rows, examples = self._branch(silent)
            least = round(self._least / table.weights[rows].mean())
            self._grown[key] = RateTree(table, rows, examples, shape.names, least)
        return self._grown[key]

    def loss(self, rows: Array, silent: int, shape: Shape) -> float:
        rows = rows[self._table.silent[rows] == silent]
        return _log_loss(self._table, rows, self._tree(silent, shape).log_odds(rows, shape.penalty))

    def log_odds(self, rows: Array, shapes: tuple[Shape, ...]) -> Array:
        found = np.zeros(len(rows))
        for silent, shape in enumerate(shapes):
            own = self._table.silent[rows] == silent
            found[own] = self._tree(silent, shape).log_odds(rows[own], shape.penalty)
        return found

    def plain(self, shapes: tuple[Shape, ...]) -> Tree:
        first, *other = (
            self._tree(silent, shape).plain(shape.penalty) for silent, shape in enumerate(shapes)
        )
        if not other:
            return first
        mean = self._tree(False, Shape()).plain(0)
        assert isinstance(mean, float)
        return Split(
            [one.name for one in self._table.features].index("silent"), 0.5, True, mean, first, *other
        )


class Boosting:
    """Finds, on the table's folds, the members whose average does best; and its `loss`."""

    def __init__(self, table: Table, settings: Settings) -> None:
        # A long history can afford large leaves, whose rates are steadier.
        self._settings = replace(
            settings, least=max(settings.least, min(_LARGE_LEAF, len(table.rows) // 400))
        )
        self._table, self._folds = table, table.folds(mixed=bool(table.eras))
        self._firsts = [FirstTrees(table, rest, self._settings.least) for rest, _ in self._folds]
        tree = Member(tuple(self._best_shape(silent) for silent in range(1 + table.silent.any())))
        # For each member and fold: the log-odds of the examples that are held out.
        self._guesses = {
            tree: [
                first.log_odds(held, tree.shapes)
                for first, (_, held) in zip(self._firsts, self._folds, strict=True)
            ]
        }
        boosted = [self._boosted(one) for one in dict.fromkeys([tree.shapes, (Shape(),) * len(tree.shapes)])]
        self._members = boosted if self._loss(boosted) < _WORTH * self._loss([tree]) else [tree]
        self.loss = self._loss(self._members)

    def _best_shape(self, silent: int) -> Shape:
        """After an event the last few may tell all, and a tree that asks about more then only fits noise."""
        orders = range(1, 1 if silent else self._settings.order + 1)
        shapes = [Shape(("stage", *EVENTS[:at], DATE), one) for at in orders for one in (_LIGHT, *_HEAVY)]
        shapes += [Shape((*STRUCTURE, DATE), one) for one in (2 * _LIGHT, *_HEAVY)]
        trials = list(zip(self._firsts, self._folds, strict=True))
        best, least = Shape(), inf
        for shape in [best, *shapes]:
            if (
                loss := sum(first.loss(held, silent, shape) for first, (_, held) in trials)
            ) < _BETTER * least:
                best, least = shape, loss
        return best

    def _loss(self, members: list[Member]) -> float:
        guesses = zip(self._folds, *(self._guesses[member] for member in members), strict=True)
        return fmean(
            _log_loss(self._table, held, np.mean(each, axis=0)) / self._table.weights[held].sum()
            for (_, held), *each in guesses
        )

    def _boosted(self, shapes: tuple[Shape, ...]) -> Member:
        """With the number of trees that does best."""
        trials = list(zip(self._firsts, self._folds, strict=True))
        boosters = [self._booster(first, shapes, *fold) for first, fold in trials]
        member = Member(shapes, _best_round(boosters))
        self._guesses[member] = [
            first.log_odds(held, shapes)
            + booster.predict(
                self._table.rows[held], num_iteration=member.count, raw_score=True, num_threads=1
            )
            for booster, (first, (_, held)) in zip(boosters, trials, strict=True)
        ]
        return member

    def _booster(
        self, first: FirstTrees, shapes: tuple[Shape, ...], rows: Array, held: Array | None = None
    ) -> lightgbm.Booster:
        table, settings = self._table, self._settings

        def examples(some: Array) -> lightgbm.Dataset:
            dataset = table.dataset(some, table.outcomes[some])
            return dataset.set_weight(table.weights[some]).set_init_score(first.log_odds(some, shapes))

        parameters = {
            "objective": "binary",
            "learning_rate": 0.1,
            "feature_fraction_bynode": 0.5,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.least,
            "lambda_l2": settings.smoothing,
            "min_data_per_group": 50,
            "cat_smooth": 50,
        }
        booster = lightgbm.Booster(COMMON | parameters, examples(rows))
        return booster if held is None else booster.add_valid(examples(held), "held")

    def trees(self) -> list[Tree]:
        """From all the examples. Their leaves add up to the log-odds of a recognition."""
        rows, trees = np.arange(len(self._table.rows)), []
        first = FirstTrees(self._table, rows, self._settings.least)
        for member in self._members:
            booster = self._booster(first, member.shapes, rows)
            for _ in range(member.count):
                booster.update()
            trees += [first.plain(member.shapes), *map(plain, roots(booster))]
        return [_scaled(tree, 1 / len(self._members)) for tree in trees]


def _scaled(tree: Tree, factor: float) -> Tree:
    if not isinstance(tree, Split):
        return tree * factor
    return replace(
        tree, value=tree.value * factor, left=_scaled(tree.left, factor), right=_scaled(tree.right, factor)
    )


def _best_round(boosters: list[lightgbm.Booster]) -> int:
    """The number of trees that gives the least mean loss on their held-out examples."""
    least, best = inf, 0
    for count in range(1, _MOST_TREES + 1):
        for booster in boosters:
            booster.update()
        if (loss := fmean(booster.eval_valid()[0][2] for booster in boosters)) < least - _LEAST_GAIN:
            least, best = loss, count
        elif count > best + _PATIENCE:
            break
    return best
