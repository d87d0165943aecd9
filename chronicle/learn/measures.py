"""Chooses round limits on one measured quantity, so that they best tell episodes from mistakes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chronicle.learn.columns import Integers, Reals
from chronicle.learn.drafts import Draft
from chronicle.learn.evidence import Groups
from chronicle.learn.rounding import increments_for, padded, roundest, tidy

_GRID = np.array([0, 0.02, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.94, 0.98, 1])
# Each limit must earn this share of a literal's cost.
_SIDE = 0.25

Bound = float | None
Loosest = Callable[[float, float], tuple[Bound, Bound]]


def unlimited(low: float, high: float) -> tuple[Bound, Bound]:
    return None, None


@dataclass
class Measure:
    """One quantity, measured on a sample's recognitions.

    A *group* is an episode or a mistake. It survives a choice of limits if any of its values lies within them.
    """

    values: Reals
    members: Integers  # the group of each value
    groups: Groups
    build: Callable[[Any, Any], Draft | None]
    # Round limits are multiples of these.
    increments: Sequence[float]
    # How much a literal on it adds to the draft's size.
    size: float = 1
    # Gives the limit for a side on which the data calls for none.
    loosest: Loosest = unlimited
    # Which limits it may have: "<" for a lower one, ">" for an upper one.
    sides: str = "<>"
    # Whether to put a limit near the mistakes, rather than near the episodes.
    eager: bool = False
    # Whether a rounder limit is worth a little evidence, and the two limits must differ.
    measured: bool = False
    # Whether it is a gap in time. Even one that has never varied gets some room.
    timed: bool = False

    def rough(self) -> tuple[float, float, float]:
        """The best evidence, and its limits, on a coarse grid."""
        groups, right = self.groups, np.sort(self.values[self.members < self.groups.episodes])
        if not len(right):
            return -math.inf, 0, 0
        edges = np.unique(right[(_GRID * (len(right) - 1)).astype(int)])
        size, values = len(edges), self.values
        values = values if "<" in self.sides else np.maximum(values, edges[0])
        values = values if ">" in self.sides else np.minimum(values, edges[-1])
        # For each lower limit and group: the first upper limit with which the group stays.
        first = np.full((size + 1, groups.count), size)
        np.minimum.at(
            first, (np.searchsorted(edges, values, "right"), self.members), np.searchsorted(edges, values)
        )
        first = np.minimum.accumulate(first[:0:-1])[::-1] + np.arange(size)[:, None] * (size + 1)
        episodes, mistakes = (
            np.bincount(part.ravel(), minlength=size * (size + 1)).reshape(size, -1)[:, :size].cumsum(1)
            for part in (first[:, : groups.episodes], first[:, groups.episodes :])
        )
        allowed = np.triu(np.ones((size, size), dtype=bool))
        allowed[1:] &= "<" in self.sides
        allowed[:, :-1] &= ">" in self.sides
        evidence = np.where(allowed, groups.evidence(episodes, mistakes), -np.inf)
        low, high = np.unravel_index(evidence.argmax(), evidence.shape)
        return float(evidence[low, high]), float(edges[int(low)]), float(edges[int(high)])

    def densest(self) -> tuple[float, float] | None:
        """The narrowest limits within which nine episodes in ten have a value."""
        right = self.members < self.groups.episodes
        values, members = self.values[right], self.members[right]
        if len(np.unique(members)) < 0.9 * self.groups.episodes:
            return None
        lows = np.unique(np.quantile(values, np.linspace(0, 1, 40), method="lower"))
        entry = np.full((len(lows), self.groups.episodes), np.inf)
        np.minimum.at(entry, (np.searchsorted(lows, values, "right") - 1, members), values)
        highs = np.sort(np.minimum.accumulate(entry[::-1])[::-1])[
            :, math.ceil(0.9 * self.groups.episodes) - 1
        ]
        best = (highs - lows).argmin()
        return lows[best], highs[best]

    def around(self, low: float, high: float) -> Draft | None:
        """The draft with round limits a little outside these, as room for the episodes that `densest` left out."""
        room = 0.15 * (high - low)
        return self.build(*padded(low, high, room, 1.5 * room, self.increments))

    def tightest(self, low: float) -> tuple[float, float, float, float]:
        """From a rough lower limit: the best exact limits, and where the next mistakes lie below and above."""
        low = below = low if "<" in self.sides else -math.inf
        high, above = self._sweep(self.values, low) if ">" in self.sides else (math.inf, math.inf)
        if "<" in self.sides:
            low, below = (-one for one in self._sweep(-self.values, -high))
        return low, high, below, above

    def fitted(self) -> Draft | None:
        """The draft with the best round limits. A side gets one only if that earns its cost."""
        evidence, low, _ = self.rough()
        if evidence == -math.inf:
            return None
        low, high, below, above = self.tightest(low)
        seen = self.values[
            (self.members < self.groups.episodes) & (self.values >= low) & (self.values <= high)
        ]
        spread = float(np.ptp(seen)) or abs(float(seen[0]))
        room = spread / 10 if self.timed and not np.ptp(seen) else 0
        lowest, highest = self.loosest(low, high)
        enough = self._evidence(low, high) - _SIDE * self.groups.stakes.cost
        if "<" in self.sides and self._evidence(-math.inf if lowest is None else lowest, high) < enough:
            lowest = -self._round(room - low, max(-below, 2 * room - low), spread)
        if ">" in self.sides and self._evidence(low, math.inf if highest is None else highest) < enough:
            highest = self._round(high + room, max(above, high + 2 * room), spread)
        if self.measured:
            lowest, highest = self._coarsened(lowest, highest)
        return None if lowest is None and highest is None else self.build(lowest, highest)

    def _coarsened(self, low: Bound, high: Bound) -> tuple[Bound, Bound]:
        """Where readings lie close together, the exact best limit has digits that only fit the noise."""
        limits = [-math.inf if low is None else low, math.inf if high is None else high]
        enough = self._evidence(*limits) - 2 * _SIDE * self.groups.stakes.cost
        width = float(np.subtract(*np.quantile(self.values, [0.99, 0.01]))) or float(np.ptp(self.values))
        increments = increments_for(width)
        for side in [side for side in (0, 1) if math.isfinite(limits[side])]:
            exact = limits[side]
            for increment in increments:
                multiples = [math.floor(exact / increment + 1e-9), math.ceil(exact / increment - 1e-9)]
                if limits[0] == limits[1]:
                    multiples.append(multiples[side] + (1 if side else -1))
                pairs = [[*limits[:side], tidy(one * increment), *limits[side + 1 :]] for one in multiples]
                best = max(
                    (pair for pair in pairs if pair[0] < pair[1]), key=lambda pair: self._evidence(*pair)
                )
                if increment == increments[-1] or self._evidence(*best) >= enough:
                    limits = best
                    break
        return None if low is None else limits[0], None if high is None else limits[1]

    def tally(self, low: float, high: float) -> tuple[int, int]:
        """How many episodes and mistakes stay within these limits."""
        kept = np.unique(self.members[(self.values >= low) & (self.values <= high)])
        episodes = int(np.searchsorted(kept, self.groups.episodes))
        return episodes, len(kept) - episodes

    def _evidence(self, low: float, high: float) -> float:
        return float(self.groups.evidence(*self.tally(low, high)))

    def _sweep(self, values: Reals, low: float) -> tuple[float, float]:
        """The best upper limit that goes with `low`, and the value at which the next mistakes come in."""
        entry = np.full(self.groups.count, np.inf)
        np.minimum.at(entry, self.members[values >= low], values[values >= low])
        right, wrong = np.sort(entry[: self.groups.episodes]), np.sort(entry[self.groups.episodes :])
        limits = np.unique(right[right < np.inf])
        evidence = self.groups.evidence(*(np.searchsorted(one, limits, "right") for one in (right, wrong)))
        best = limits[evidence.argmax()]
        return float(best), float(wrong[wrong > best].min(initial=np.inf))

    def _round(self, tight: float, mistake: float, spread: float) -> float:
        if self.eager and mistake < math.inf:
            return -roundest(1 - mistake, -max(tight, mistake - abs(mistake) / 3), self.increments)
        return roundest(tight, tight + min(0.8 * (mistake - tight), spread / 3), self.increments)
