"""Has LightGBM grow single trees, and turns its trees into plain data."""

from collections.abc import Callable, Container
from typing import Any, Final

import lightgbm
import numpy as np

from chronicle.events.event import Record
from chronicle.forecast.model import Split, Tree
from chronicle.forecast.situation import DATE
from chronicle.forecast.table import COMMON, Array, Table

_LEAVES: Final = 128
_RATES: Final = {"num_leaves": _LEAVES, "learning_rate": 1, "min_gain_to_split": 1e-9}
_CATEGORIES: Final = {"cat_smooth": 1, "cat_l2": 0, "max_cat_to_onehot": 8}


def _grown(
    table: Table, examples: lightgbm.Dataset, names: Container[str], least: int, **more: Any
) -> lightgbm.Booster:
    """One tree that asks only about the features of these names, with `least` rows in a leaf."""
    allowed = [float(one.name in names) for one in table.features] or [0.0]
    parameters = {"feature_contri": allowed, "min_data_in_leaf": least, "min_data_per_group": least}
    return lightgbm.train(COMMON | parameters | more, examples, 1)


def roots(booster: lightgbm.Booster) -> list[Record]:
    return [one["tree_structure"] for one in booster.dump_model()["tree_info"]]


def _leaves(booster: lightgbm.Booster, rows: Array) -> Array:
    return np.ravel(booster.predict(rows, pred_leaf=True, num_threads=1) if len(rows) else np.empty(0, int))


class RateTree:
    """A tree whose nodes hold the log-odds of their examples.

    It is grown in full and then pruned, since two events may tell together what neither tells alone.
    A `penalty` says how far above chance the splits must be, on average.
    """

    def __init__(
        self, table: Table, rows: Array, examples: lightgbm.Dataset, names: Container[str], least: int
    ) -> None:
        """`examples` are those rows, with their outcomes."""
        self._table, self._count, self._variance = table, len(rows), table.outcomes[rows].var()
        self._booster = _grown(table, examples, names, least, **_RATES, **_CATEGORIES)
        (self._root,) = roots(self._booster)
        # The leaf of each row of the table, once it has been asked for. It is the same for every penalty.
        self._leaves = np.full(len(table.rows), -1, np.int16)

    def _pruned(self, penalty: float) -> Record:
        return _pruned(self._root, penalty * self._variance)[0]

    def _log_odds(self, node: Record) -> float:
        count = node.get("internal_count") or node.get("leaf_count") or self._count
        came = count * min(max(value_of(node), 0), 1)
        return float(np.log((came + 0.5) / (count - came + 0.5)))

    def log_odds(self, rows: Array, penalty: float) -> Array:
        values, nodes = np.zeros(_LEAVES), [self._pruned(penalty)]
        for node in nodes:
            if "split_feature" in node:
                nodes += [node["left_child"], node["right_child"]]
            else:
                values[node["leaves"]] = self._log_odds(node)
        unknown = rows[self._leaves[rows] < 0]
        self._leaves[unknown] = _leaves(self._booster, self._table.rows[unknown])
        return np.asarray(values[self._leaves[rows]])

    def plain(self, penalty: float) -> Tree:
        return plain(self._pruned(penalty), self._log_odds)


def _pruned(node: Record, cost: float) -> tuple[Record, float]:
    """The subtree that gains most if each split has a cost, and that gain. A node lists the `leaves` that it had."""
    if "split_feature" not in node:
        return node | {"leaves": [node.get("leaf_index", 0)]}, 0.0
    (left, one), (right, other) = _pruned(node["left_child"], cost), _pruned(node["right_child"], cost)
    leaves, gain = left["leaves"] + right["leaves"], one + other + node["split_gain"] - cost
    if gain > 0:
        return node | {"left_child": left, "right_child": right, "leaves": leaves}, gain
    return {"leaf_value": node["internal_value"], "leaf_count": node["internal_count"], "leaves": leaves}, 0.0


def sorting_tree(table: Table, rows: Array, ranks: Array, least: int) -> tuple[Tree, Array]:
    """One tree that sorts these rows by their ranks, from 0 to 1; and the index of each row's leaf."""
    if len(rows) < 2 * least or not np.ptp(ranks):
        return 0.0, np.zeros(len(rows), int)
    names = {one.name for one in table.features} - {DATE}
    # A split must gain well more than the best of many would by chance.
    examples = table.dataset(rows, ranks)
    booster = _grown(table, examples, names, least, num_leaves=16, min_gain_to_split=20 * ranks.var())
    tree = plain(roots(booster)[0], lambda node: node.get("leaf_index", 0))
    return tree, _leaves(booster, table.rows[rows])


def value_of(node: Record) -> float:
    return float(node["internal_value" if "split_feature" in node else "leaf_value"])


def plain(node: Record, valued: Callable[[Record], float] = value_of) -> Tree:
    value = round(float(valued(node)), 7)
    if "split_feature" not in node:
        return value
    test = node["threshold"]
    if node["decision_type"] == "==":
        test, missing_goes_left = [int(code) for code in str(test).split("||")], False
    else:
        # Where it saw no missing value, LightGBM takes one for 0.
        test = float(test)
        missing_goes_left = node["default_left"] if node["missing_type"] == "NaN" else test >= 0
    left, right = plain(node["left_child"], valued), plain(node["right_child"], valued)
    return Split(node["split_feature"], test, missing_goes_left, value, left, right)
