"""Measurements as step functions, on which an alarm's times can be estimated without running it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from chronicle.learn.columns import Integers, Mask, Reals
from chronicle.learn.drafts import Symbol
from chronicle.learn.history import EventHistory
from chronicle.learn.rounding import increments_for, roundest, tidy

_MOST_SIGNALS = 40
_FEWEST_READINGS = 20
# The starts and the ends of some intervals on a `Timeline`.
Intervals = tuple[Reals, Reals]


class Timeline:
    """Lays the keys end to end, so that one sorted array of times serves them all. It counts time units."""

    def __init__(self, history: EventHistory) -> None:
        self.unit, keys = history.style.unit, history.keys
        self._opens: Mask = np.diff(keys, prepend=-1) != 0
        self._closes: Mask = np.append(self._opens[1:], True)
        self._firsts, self._lasts = history.times[self._opens], history.times[self._closes]
        lengths = (self._lasts - self._firsts) / self.unit
        self._offsets = np.cumsum(np.ceil(lengths) + 1) - np.ceil(lengths) - 1
        self.times = self.place(keys, history.times)
        # When each row's values give way to the next row's.
        self._ends = np.where(self._closes, self.times, np.roll(self.times, -1))
        self._key_ends = self.times[self._closes]
        self.key_starts: Integers = np.flatnonzero(self._opens)[keys]

    def place(self, keys: Integers, times: Integers) -> Reals:
        inside = np.clip(times, self._firsts[keys], self._lasts[keys])
        placed: Reals = self._offsets[keys] + (inside - self._firsts[keys]) / self.unit
        return placed

    def holding(self, rows: Mask) -> Intervals:
        first, last = rows & (self._opens | ~np.roll(rows, 1)), rows & (self._closes | ~np.roll(rows, -1))
        return self.times[first], self._ends[last]

    def lasting(self, held: Intervals, duration: int) -> Intervals:
        starts = held[0] + duration / self.unit
        return starts[starts < held[1]], held[1][starts < held[1]]

    def until(self, held: Intervals, stops: Intervals) -> Intervals:
        following = np.append(stops[0], np.inf)[np.searchsorted(stops[0], held[0], "right")]
        ends = np.minimum(following, self._key_ends[np.searchsorted(self._key_ends, held[0])])
        ends, first = np.unique(ends, return_index=True)
        return held[0][first], ends


@dataclass(eq=False)
class Signal:
    """One measurement of one kind of event."""

    symbol: Symbol
    field: str
    # At each row of the history: the key's latest reading, or NaN.
    values: Reals

    @cached_property
    def _quantiles(self) -> Reals:
        shares = np.array([0.001, 0.005, 0.02, *np.linspace(0.05, 0.95, 10), 0.98, 0.995, 0.999])
        return np.unique(np.nanquantile(self.values, shares))

    @cached_property
    def increments(self) -> list[float]:
        return increments_for(float(np.ptp(self._quantiles)))

    @cached_property
    def thresholds(self) -> list[float]:
        """Round ones, all over its range."""
        edges = self._quantiles.tolist()
        found = {roundest(low, high, self.increments) for low, high in pairwise(edges)}
        return sorted(one for one in found if self.fineness(one) < len(self.increments))

    def near(self, threshold: float) -> list[float]:
        multiples = (
            (round(threshold / one) + away) * one for one in self.increments for away in range(-3, 4)
        )
        return sorted(set(map(tidy, multiples)))

    def fineness(self, threshold: float) -> int:
        """How many of the increments are too coarse for it."""
        fits = (abs(threshold / one - round(threshold / one)) < 1e-6 for one in self.increments)
        return next((at for at, fit in enumerate(fits) if fit), len(self.increments))


def signals_of(history: EventHistory, timeline: Timeline) -> list[Signal]:
    signals, count = list[Signal](), len(history.events)
    for symbol in history.symbols:
        for field, column in history.columns.items():
            if column.numbers is None or column.values or len(signals) == _MOST_SIGNALS:
                continue
            rows = history.track(symbol).rows
            if len(rows := rows[~np.isnan(column.numbers[rows])]) >= _FEWEST_READINGS:
                latest = np.full(count, -1)
                latest[rows] = rows
                latest = np.maximum.accumulate(latest)
                values = np.where(latest >= timeline.key_starts, column.numbers[latest], np.nan)
                signals.append(Signal(symbol, field, values))
    return signals
