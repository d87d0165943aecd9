"""Has LightGBM grow the trees, and turns them into plain data.

A *first tree* asks only about the structure: the instances and the order of events. Its leaves hold the plain rates.
Examples that are held out then choose between that tree alone, and the average of two models that are boosted on
all features: one from that tree, and one from scratch. The two err in different places.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from statistics import fmean
from typing import Any, Final

import lightgbm
import numpy as np
from msgspec.structs import replace

from chronicle.events.event import Record
from chronicle.forecast.model import Settings, Split, Tree
from chronicle.forecast.situation import DATE, STRUCTURE
from chronicle.forecast.table import COMMON, Array, Table

_MOST_TREES: Final = 300
_PATIENCE: Final = 10
_LARGE_LEAF: Final = 200
_LEAST_GAIN: Final = 1e-4
# Boosting must bring the loss below this share.
_WORTH: Final = 0.997
# How far above chance a split of the first tree must be. Examples that are alike make chance larger.
_PENALTIES: Final = (5, 15, 50)
_NO_SPLIT: Final = 1e9
# The newest examples show whether things change with time. The date must bring their loss below this share.
_NEWEST, _CLEARLY = 0.15, 0.9
_FEWEST_NEWEST: Final = 300


def _only(allowed: list[bool]) -> dict[str, Any]:
    """The parameter that keeps trees off the other features."""
    return {"feature_contri": [float(one) for one in allowed]} if allowed else {}


def _log_loss(table: Table, rows: Array, log_odds: Array) -> float:
    losses = np.logaddexp(0, np.where(table.outcomes[rows], -log_odds, log_odds))
    return float(np.average(losses, weights=table.weights[rows]))


class RateTree:
    """One tree on the structure alone, whose leaves hold the log-odds of their examples."""

    def __init__(self, table: Table, rows: Array, penalty: float, settings: Settings) -> None:
        outcomes, least = table.outcomes[rows], round(settings.least / table.weights[rows].mean())
        parameters = COMMON | _only([one.name in STRUCTURE for one in table.features])
        parameters |= {
            "num_leaves": 128,
            "min_gain_to_split": penalty * outcomes.var() + 1e-9,
            "cat_smooth": 1,
        }
        parameters |= {"min_data_in_leaf": least, "min_data_per_group": least, "cat_l2": 0}
        parameters |= {"learning_rate": 1, "max_cat_to_onehot": 8}
        self._table = table
        self._booster = lightgbm.train(parameters, table.dataset(rows, outcomes), 1)
        leaves = self._leaves(rows)
        self._values = _log_odds(np.bincount(leaves, outcomes), np.bincount(leaves))

    def _leaves(self, rows: Array) -> Array:
        return np.ravel(self._booster.predict(self._table.rows[rows], pred_leaf=True, num_threads=1))

    def log_odds(self, rows: Array) -> Array:
        return np.asarray(self._values[self._leaves(rows)])

    def plain(self) -> Tree:
        def value(node: Record) -> float:
            if "split_feature" not in node:
                return float(self._values[node.get("leaf_index", 0)])
            return float(_log_odds(node["internal_value"] * node["internal_count"], node["internal_count"]))

        return _plain(self._booster.dump_model()["tree_info"][0]["tree_structure"], value)


class FirstTree:
    """The times after events have a branch to themselves, so that the sampled silences do not blur their rates."""

    def __init__(self, table: Table, rows: Array, penalty: float, settings: Settings) -> None:
        silent = table.silent[rows]
        parts = [rows[~silent], rows[silent]] if 0 < silent.sum() < len(rows) else [rows]
        self._table, self._mean = table, float(_log_odds(table.outcomes[rows].sum(), len(rows)))
        self._branches = [RateTree(table, part, penalty, settings) for part in parts]

    def log_odds(self, rows: Array) -> Array:
        after_event, in_silence = (self._branches[at].log_odds(rows) for at in (0, -1))
        return np.where(self._table.silent[rows], in_silence, after_event)

    def plain(self) -> Tree:
        first, *other = (branch.plain() for branch in self._branches)
        names = [feature.name for feature in self._table.features]
        return Split(names.index("silent"), 0.5, True, self._mean, first, other[0]) if other else first


def _log_odds(came: Any, count: Any) -> Array:
    return np.asarray(np.log((came + 0.5) / (count - came + 0.5)))


@dataclass(frozen=True)
class Member:
    """One of the models that are averaged: a first tree of some penalty, and `count` trees after it."""

    penalty: float
    count: int = 0


class Boosting:
    """Finds, on `folds`, the members whose average does best; and its `loss`."""

    def __init__(
        self, table: Table, settings: Settings, folds: list[tuple[Array, Array]], dated: bool
    ) -> None:
        # A long history can afford large leaves, whose rates are steadier.
        self._settings = replace(
            settings, least=max(settings.least, min(_LARGE_LEAF, len(table.rows) // 400))
        )
        self._table, self._folds, self._dated = table, folds, dated
        self._firsts: dict[float, list[FirstTree]] = {}
        # For each member and fold: the log-odds of the examples that are held out.
        self._guesses: dict[Member, list[Array]] = {}
        for penalty in (_NO_SPLIT, *_PENALTIES):
            trees = self._firsts[penalty] = [
                FirstTree(table, rest, penalty, self._settings) for rest, _ in folds
            ]
            self._guesses[Member(penalty)] = [
                tree.log_odds(held) for tree, (_, held) in zip(trees, folds, strict=True)
            ]
        tree = min(self._guesses, key=lambda member: self._loss([member]))
        boosted = [self._boosted(penalty) for penalty in dict.fromkeys([tree.penalty, _NO_SPLIT])]
        self._members = boosted if self._loss(boosted) < _WORTH * self._loss([tree]) else [tree]
        self.loss = self._loss(self._members)

    def _loss(self, members: list[Member]) -> float:
        guesses = zip(self._folds, *(self._guesses[member] for member in members), strict=True)
        return fmean(_log_loss(self._table, held, np.mean(each, axis=0)) for (_, held), *each in guesses)

    def _boosted(self, penalty: float) -> Member:
        """With the number of trees that does best."""
        trials = list(zip(self._firsts[penalty], self._folds, strict=True))
        boosters = [self._booster(tree, *fold) for tree, fold in trials]
        member = Member(penalty, _best_round(boosters))
        self._guesses[member] = [
            tree.log_odds(held)
            + booster.predict(
                self._table.rows[held], num_iteration=member.count, raw_score=True, num_threads=1
            )
            for booster, (tree, (_, held)) in zip(boosters, trials, strict=True)
        ]
        return member

    def _booster(self, first: FirstTree, rows: Array, held: Array | None = None) -> lightgbm.Booster:
        table, settings = self._table, self._settings

        def examples(some: Array) -> lightgbm.Dataset:
            dataset = table.dataset(some, table.outcomes[some])
            return dataset.set_weight(table.weights[some]).set_init_score(first.log_odds(some))

        allowed = [self._dated or feature.name != DATE for feature in table.features]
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
        booster = lightgbm.Booster(COMMON | _only(allowed) | parameters, examples(rows))
        return booster if held is None else booster.add_valid(examples(held), "held")

    def trees(self) -> list[Tree]:
        """From all the examples. Their leaves add up to the log-odds of a recognition."""
        rows, trees = np.arange(len(self._table.rows)), []
        for member in self._members:
            first = FirstTree(self._table, rows, member.penalty, self._settings)
            booster = self._booster(first, rows)
            for _ in range(member.count):
                booster.update()
            trees += [
                first.plain(),
                *(_plain(one["tree_structure"], _value) for one in booster.dump_model()["tree_info"]),
            ]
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


def changes_with_time(table: Table, settings: Settings) -> bool:
    """Whether a model needs the date. With it, all later dates are forecast as the history's last ones were."""
    rest, newest = np.split(np.arange(len(table.rows)), [int(len(table.rows) * (1 - _NEWEST))])
    if len(newest) < _FEWEST_NEWEST:
        return False
    plain, dated = (Boosting(table, settings, [(rest, newest)], dated).loss for dated in (False, True))
    return dated < _CLEARLY * plain


def sorting_tree(table: Table, rows: Array, ranks: Array, least: int) -> tuple[Tree, Array]:
    """One tree that sorts these rows by their ranks, from 0 to 1; and the index of each row's leaf."""
    if len(rows) < 2 * least or not np.ptp(ranks):
        return 0.0, np.zeros(len(rows), int)
    # A split must gain well more than the best of many would by chance.
    parameters = COMMON | {
        "num_leaves": 16,
        "min_data_in_leaf": least,
        "min_gain_to_split": 20 * ranks.var(),
    }
    parameters |= {"min_data_per_group": least} | _only([one.name != DATE for one in table.features])
    booster = lightgbm.train(parameters, table.dataset(rows, ranks), 1)
    tree = _plain(
        booster.dump_model()["tree_info"][0]["tree_structure"], lambda node: node.get("leaf_index", 0)
    )
    return tree, np.ravel(booster.predict(table.rows[rows], pred_leaf=True, num_threads=1))


def _value(node: Record) -> float:
    return float(node["internal_value" if "split_feature" in node else "leaf_value"])


def _plain(node: Record, value_of: Callable[[Record], float]) -> Tree:
    value = round(float(value_of(node)), 7)
    if "split_feature" not in node:
        return value
    test = node["threshold"]
    if node["decision_type"] == "==":
        test, missing_goes_left = [int(code) for code in str(test).split("||")], False
    else:
        # Where it saw no missing value, LightGBM takes one for 0.
        test = float(test)
        missing_goes_left = node["default_left"] if node["missing_type"] == "NaN" else test >= 0
    left, right = _plain(node["left_child"], value_of), _plain(node["right_child"], value_of)
    return Split(node["split_feature"], test, missing_goes_left, value, left, right)
