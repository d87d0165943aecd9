"""Round numbers for a rule's limits. Each is a multiple of an *increment*, and the greater that is, the rounder."""

import math
from collections.abc import Sequence

from chronicle.events.time import DURATIONS, SECOND

# A limit on a measurement is a multiple of an increment that divides its range into at most this many parts.
_FINEST = 500

DECIMAL = [digit * 10.0**power for power in range(18, -10, -1) for digit in (5, 1)]
WHOLE = [increment for increment in DECIMAL if increment >= 1]
CLOCKWISE = [
    *(count * DURATIONS["d"] for count in (100, 30, 10, 7, 1)),
    *(count * DURATIONS["min"] for count in (720, 360, 60, 30, 10, 5, 1)),
    *(count * SECOND for count in (30, 10)),
    *(increment for increment in WHOLE if increment < 10 * SECOND),
]


def roundest(low: float, high: float, increments: Sequence[float]) -> float:
    """The least multiple in [low, high] of the greatest increment that has one there."""
    for increment in increments:
        multiple = math.ceil(low / increment - 1e-12) * increment
        if low - abs(low) * 1e-15 <= multiple <= high:
            return tidy(multiple)
    return low


def padded(
    low: float, high: float, least: float, most: float, increments: Sequence[float]
) -> tuple[float, float]:
    """The roundest limits that lie from `least` to `most` outside these."""
    return -roundest(least - low, most - low, increments), roundest(high + least, high + most, increments)


def increments_for(width: float) -> list[float]:
    """Those that suit a measurement whose range is this wide."""
    return [increment for increment in DECIMAL if width / _FINEST <= increment <= width]


def tidy(number: float) -> float:
    """Without the last digits, which are the error of floating point."""
    return float(f"{number:.15g}")
