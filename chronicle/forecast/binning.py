"""Puts waits, durations and symbols into a few classes each."""

from bisect import bisect_left
from collections import Counter
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from chronicle.engine.inspect import Situation
from chronicle.forecast.model import Rate

Array = NDArray[Any]
_MOST_BINS: Final = 40
_FEWEST_IN_A_BIN: Final = 8
# How many thresholds are tried on a duration.
_CUTS: Final = 16
_MOST_CHILDREN: Final = 64


def rate(examples: list[Situation]) -> Rate:
    waits = sorted(one.wait for one in examples if one.wait is not None)
    ends = _bin_ends(waits)
    if all(one.opens == one.closes for one in examples):
        # Where instances only wait for a deadline, one bin is the whole forecast.
        ends = _joined(ends)
    starts = [0, *ends[:-1]] if ends else []
    masses = [(end - start) / len(examples) for start, end in zip(starts, ends, strict=True)]
    return Rate(
        len(waits) / len(examples), masses, [waits[at] for at in starts], [waits[at - 1] for at in ends]
    )


def _bin_ends(waits: list[int]) -> list[int]:
    """Each wait has its own bin if there are few; otherwise the bins hold about as many each."""
    ends = [at for at in range(1, len(waits) + 1) if at == len(waits) or waits[at] != waits[at - 1]]
    if len(ends) <= _MOST_BINS:
        return ends
    shares = np.linspace(0, len(waits), _MOST_BINS + 1)[1:]
    return [ends[at] for at in np.unique(np.searchsorted(ends, shares - 1e-6))]


def _joined(ends: list[int]) -> list[int]:
    """Without the bins that hold few waits."""
    kept = [0]
    for end in ends:
        if end - kept[-1] >= _FEWEST_IN_A_BIN or end == ends[-1]:
            kept.append(end)
    return kept[1:]


def categories(answers: tuple[Any, ...]) -> tuple[list[Any], Array]:
    """The commonest answers, and None for all others."""
    common = [answer for answer, _ in Counter(answers).most_common(_MOST_CHILDREN)]
    code = {answer: at for at, answer in enumerate(common)}
    return [*common, None], np.array([code.get(answer, len(common)) for answer in answers])


def quantiles(answers: tuple[int, ...]) -> tuple[list[Any], Array]:
    ordered = sorted(answers)
    cuts = sorted({ordered[(len(ordered) - 1) * step // _CUTS] for step in range(_CUTS + 1)})
    return cuts, np.array([bisect_left(cuts, answer) for answer in answers])
