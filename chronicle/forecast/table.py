"""The examples of one chronicle or state as a table of numbers, and the parts of it that are held out in turn."""

from collections import Counter
from datetime import tzinfo
from typing import Any, Final

import lightgbm
import numpy as np
from numpy.typing import NDArray

from chronicle.engine.inspect import Outline, Situation
from chronicle.events.time import DURATIONS
from chronicle.forecast.model import Feature
from chronicle.forecast.predictor import Column
from chronicle.forecast.situation import DATE, DAYS, EVENTS, HOURS, feature_names, feature_values

Array = NDArray[Any]
# One thread leaves the other cores to a service, and makes training repeatable.
COMMON: Final[dict[str, Any]] = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "max_bin": 127,
    "feature_pre_filter": False,
}
# A silence mostly repeats the outcome of the event before it.
_SILENT_WEIGHT: Final = 0.25
_MOST_CATEGORIES: Final = 250
# A value must have been seen this often to be told from the others.
_FEWEST: Final = 10
FEWEST_KEYS: Final = 9
# With this many examples, holding out one third is enough.
_PLENTY: Final = 50_000


class Table:
    """A row for each example, and a column for each feature that varies."""

    def __init__(
        self, examples: list[Situation], outline: Outline, within: int, zone: tzinfo, order: int
    ) -> None:
        self.examples, self.within = examples, within
        self.times = np.array([one.time for one in examples])
        self.outcomes = np.array([one.wait is not None for one in examples])
        self.silent = np.array([one.silent for one in examples])
        self.weights = np.where(self.silent, _SILENT_WEIGHT, 1.0)
        # An hour or a day that the history has only once is just a name for a part of the history.
        days = (examples[-1].time - examples[0].time) / DURATIONS["d"]
        unused = {*EVENTS[order:], *(HOURS if days < 3 else ()), *(DAYS if days < 14 else ())}
        columns = list(zip(*(feature_values(one, within, zone) for one in examples), strict=True))
        self.features: list[Feature] = []
        numbers = []
        for name, place in feature_names(outline).items():
            if name not in unused and len(counts := Counter(columns[place])) > 1:
                self.features.append(_feature(name, counts))
                number = Column(self.features[-1], place).number
                numbers.append(np.fromiter(map(number, columns[place]), float))
        self.rows = np.column_stack(numbers or [np.zeros(len(examples))])
        self.divide([])

    def divide(self, eras: list[int]) -> None:
        """Of the date, trees see only the era, so none can fit the chance of the history's last few days."""
        self.eras = eras
        dates = [at for at, one in enumerate(self.features) if one.name == DATE]
        self.rows[:, dates] = np.searchsorted(eras, self.times, "right")[:, None]
        categorical: list[Any] = [at for at, one in enumerate(self.features) if one.categories is not None]
        self._binned = lightgbm.Dataset(
            self.rows, self.outcomes, categorical_feature=categorical, params=COMMON
        )

    def dataset(self, rows: Array, labels: Array) -> lightgbm.Dataset:
        """`rows` are in order."""
        return self._binned.subset(rows.tolist()).construct().set_label(labels)

    def folds(self, mixed: bool) -> list[tuple[Array, Array]]:
        """The rows to train on, and the rows to test on: each third of the keys in turn.

        The thirds are in the order of the keys' coming, unless they are `mixed`, so that each has every era.
        Where keys are few, thirds of the time are held out, and the examples whose outcomes overlap them are left out.
        """
        ranks: dict[object, int] = {}
        keys = np.array([ranks.setdefault(one.key, len(ranks)) for one in self.examples])
        by_key = len(ranks) >= FEWEST_KEYS
        thirds = (
            (keys % 3 if mixed else keys * 3 // len(ranks))
            if by_key
            else np.arange(len(keys)) * 3 // len(keys)
        )
        folds = []
        for turn in range(3) if len(keys) < _PLENTY else [2]:
            held = thirds == turn
            first, last = self.times[held][[0, -1]]
            rest = ~held if by_key else (self.times < first - self.within) | (self.times > last + self.within)
            folds.append((np.flatnonzero(rest if rest.any() else ~held), np.flatnonzero(held)))
        return folds


def _feature(name: str, counts: Counter[object]) -> Feature:
    texts = [value for value in counts if isinstance(value, str)]
    # A state that has numbers for values is the text "false" while it has none.
    if not texts or (len(texts) == 1 and len(counts) > 10):
        return Feature(name)
    common = counts.most_common(_MOST_CATEGORIES)
    return Feature(name, [str(value) for value, count in common if value is not None and count >= _FEWEST])
