"""Finds the times at which the rate of recognitions changed for good, by more than the other features explain."""

from typing import Final

import lightgbm
import numpy as np

from chronicle.forecast.table import COMMON, Array, Table

# Examples that are close in time are alike, so chance is measured between stretches of the history.
_MOST_STRETCHES: Final = 100
_FEWEST_IN_A_STRETCH: Final = 10
_FEWEST_IN_AN_ERA: Final = 5
# How far above chance a change must be, as a chi-square.
_PENALTY: Final = 20
_ROUGH: Final = {"objective": "binary", "num_leaves": 8, "min_data_per_group": 50, "cat_smooth": 50}


def eras(table: Table) -> list[int]:
    """When each era but the first began."""
    rows = np.flatnonzero(~table.silent)
    count = min(_MOST_STRETCHES, len(rows) // _FEWEST_IN_A_STRETCH)
    if count < 4 * _FEWEST_IN_AN_ERA:
        return []
    booster = lightgbm.train(COMMON | _ROUGH, table.dataset(rows, table.outcomes[rows]), 30)
    errors = table.outcomes[rows] - booster.predict(table.rows[rows], num_threads=1)
    starts = np.arange(count) * len(rows) // count
    means = np.add.reduceat(errors, starts) / np.diff(starts, append=len(rows))
    cost = _PENALTY * np.mean(np.diff(means) ** 2) / 2 + 1e-4
    return sorted({int(table.times[rows[starts[at]]]) for at in _changes(means, cost)})


def _changes(values: Array, cost: float) -> list[int]:
    """Where the mean changes, by binary segmentation."""
    cuts = np.arange(_FEWEST_IN_AN_ERA, len(values) - _FEWEST_IN_AN_ERA + 1)
    gains = np.cumsum(values - values.mean())[cuts - 1] ** 2 * len(values) / (cuts * (len(values) - cuts))
    if gains.max(initial=0) <= cost:
        return []
    cut = int(cuts[gains.argmax()])
    return [*_changes(values[:cut], cost), cut, *(cut + at for at in _changes(values[cut:], cost))]
