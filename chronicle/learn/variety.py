"""Measures how much the keys of a history differ, and so how well a rule will carry over to a new key."""

from dataclasses import dataclass

import numpy as np

from chronicle.learn.columns import Integers, Reals


@dataclass(frozen=True)
class Variety:
    """How much of the variation lies between keys: `mix` for event types, and `pace` for the waits between events."""

    mix: float
    pace: float
    paces: Reals  # for each key, the mean logarithm of its waits; NaN where it has none

    @property
    def overall(self) -> float:
        return max(self.mix, self.pace)

    @property
    def pace_variance(self) -> float:
        return _variance(self.paces)

    def weights(self, counts: Integers) -> Integers:
        """The weight of an example of each key, in thousandths. The more keys differ, the less a busy key's weigh."""
        weights: Integers = np.ceil(1000 * np.maximum(counts, 1) ** -self.overall).astype(np.int64)
        return weights

    def longest(self, durations: Integers, keys: Integers) -> float:
        """How long such durations may be in a new key: the upper prediction limit of their logarithms.

        They are taken to differ between keys at least as much as the keys' paces do.
        """
        logs = np.log(durations)
        means, places = _means(logs, keys)
        count = len(means)
        between = max(float(means.var()), self.pace_variance)
        within = float(_means((logs - means[places]) ** 2, keys)[0].mean())
        # This approximates Student's t for one in 200.
        deviations = 2.6 + 5.5 / max(1, len(self.paces) - 1)
        limit = float(np.exp(means.mean() + deviations * np.sqrt(between * (1 + 1 / count) + within)))
        # Two keys are too few to estimate a spread, so allow at least twice the longest duration.
        return limit if count > 2 else max(limit, 2.0 * durations.max())

    def dependence(self, durations: Integers, keys: Integers) -> float:
        """The share of the variation in these durations that lies between keys.

        Keys with the same pace would agree on a duration in any case, so their agreement is given little weight.
        """
        logs = np.log(np.maximum(durations, 1))
        means, places = _means(logs, keys)
        within = float(((logs - means[places]) ** 2).sum()) / max(1, len(logs) - len(means))
        seen = 1 - within / float(logs.var(ddof=1)) if np.ptp(logs) else 0.0
        tested = 2 * _variance(self.paces[keys]) / (self.pace_variance + 1e-12)
        return max(0.0, seen, min(1.0, 4 * self.pace) * (1 - tested))


def variety_of(keys: Integers, times: Integers, types: Integers) -> Variety:
    """The events are by key, and then by time."""
    mix, waits, paces = _explained(types, keys), np.diff(times), np.full(keys[-1] + 1, np.nan)
    if not (moves := (np.diff(keys) == 0) & (waits > 0)).any():
        return Variety(mix, 0, paces)
    logs, keys = np.log(waits[moves]), keys[1:][moves]
    paces[np.unique(keys)] = _means(logs, keys)[0]
    thirds = np.searchsorted(np.quantile(logs, [1 / 3, 2 / 3]), logs)
    return Variety(mix, _explained(thirds, keys), paces)


def _variance(values: Reals) -> float:
    known = values[~np.isnan(values)]
    return float(known.var()) if len(known) else 0.0


def _means(values: Reals, keys: Integers) -> tuple[Reals, Integers]:
    """The mean of each key, and for each value the place of its key's mean."""
    places = np.unique(keys, return_inverse=True)[1]
    return np.bincount(places, values) / np.bincount(places), places


def _explained(kinds: Integers, keys: Integers) -> float:
    """Goodman and Kruskal's tau of kinds given keys, less what chance gives."""
    total, sizes, width = len(keys), np.bincount(keys), int(kinds.max()) + 1
    cells, counts = np.unique(keys * width + kinds, return_counts=True)
    blind = float(((np.bincount(kinds) / total) ** 2).sum())
    informed = float((counts**2 / sizes[cells // width]).sum()) / total
    chance = (np.count_nonzero(sizes) - 1) / max(1, total - 1)
    return max(0.0, (informed - blind) / (1 - blind) - float(chance)) if blind < 1 else 0.0
