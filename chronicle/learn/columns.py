"""The fields of the events that conditions can be learnt on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronicle.engine.inspect import NameReader
from chronicle.events.event import Event
from chronicle.events.values import number
from chronicle.learn.drafts import Value
from chronicle.learn.quoting import can_quote

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]
Mask = NDArray[np.bool_]

MOST_FIELDS = 40
# Only this many of a field's commonest values are used.
MOST_VALUES = 60


@dataclass(frozen=True)
class Column:
    # The values that recur. Empty if the field is a measurement or an identifier.
    values: list[Value]
    # For each event, an index into `values`: -1 if the value is missing, and -2 if it is not listed.
    codes: Integers
    # For each event, the value as a number, or NaN.
    numbers: Reals | None


def column_of(field: str, events: Sequence[Event], keys: Integers) -> Column | None:
    """The field's values, or None if it only tells keys or moments apart. `events` are sorted by key and time."""
    reader = NameReader(field)
    cells = [reader.read(event) for event in events]
    counts: Counter[Any] = Counter(cell for cell in cells if cell is not None)
    if len(counts) > 3 and _names_keys(cells, keys, len(counts)):
        return None
    common = [(value, count) for value, count in counts.most_common(MOST_VALUES) if count > 2]
    as_number: dict[object, Any] = {value: number(value) for value in counts}
    as_number = {value: one for value, one in as_number.items() if one is not None and can_quote(one)}
    numbers = None
    has_fractions = any(isinstance(one, float) for one in as_number.values())
    if (
        len(as_number) > 2 - has_fractions
        and sum(counts[value] for value in as_number) > 0.8 * counts.total()
    ):
        numbers = np.array([as_number.get(cell, np.nan) for cell in cells], dtype=np.float64)
        if has_fractions or len(as_number) > MOST_VALUES // 2 or _drifts(numbers, keys):
            common = []
            if _is_counter(numbers, keys):
                return None
    values = [value for value, _ in common if can_quote(value)]
    places = {None: -1} | {value: at for at, value in enumerate(values)}
    return Column(values, np.array([places.get(cell, -2) for cell in cells], dtype=np.int64), numbers)


def _names_keys(cells: list[object], keys: Integers, distinct: int) -> bool:
    pairs = {pair for pair in zip(keys.tolist(), cells, strict=True) if pair[1] is not None}
    textual = not any(isinstance(cell, (int, float)) for _, cell in pairs)
    constant = len(pairs) == len({key for key, _ in pairs})
    return constant and distinct > len(pairs) / 2 and (textual or len(pairs) < 50)


def _drifts(numbers: Reals, keys: Integers) -> bool:
    """Whether whole numbers mostly move to a neighbouring value, as readings do and codes do not."""
    known = ~np.isnan(numbers)
    values, ranks = np.unique(numbers[known], return_inverse=True)
    moves = np.abs(np.diff(ranks)[np.diff(keys[known]) == 0])
    evenly = np.ptp(values) <= 2 * len(values) * np.diff(values).min(initial=np.inf)
    return bool(len(values) >= 6 and evenly and (moves == 1).sum() > 0.6 * (moves > 0).sum())


def _is_counter(numbers: Reals, keys: Integers) -> bool:
    """Whether it only grows with time, as a row number or a second clock does."""
    known = ~np.isnan(numbers)
    changes = np.diff(numbers[known])[np.diff(keys[known]) == 0]
    return bool((changes > 0).sum() > 50 * ((changes < 0).sum() + 1))
