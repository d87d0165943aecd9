"""Says which features moved a forecast most."""

from math import exp, log
from typing import Final

from chronicle.engine.inspect import IDLE, PAUSED
from chronicle.events.error import counted
from chronicle.events.event import Record
from chronicle.events.time import to_number
from chronicle.events.values import cell, printed, whole
from chronicle.forecast.situation import DATE, EVENTS, TIMES

_SHOWN: Final = 3
# Less than this change in the odds is not worth naming.
_LEAST: Final = log(1.05)
_MOST: Final = 30.0
# These say when the forecast was made, and nothing about the key.
_UNTOLD: Final = (DATE, "silent")


def drivers(effects: list[tuple[str, object, float]], unit: int) -> list[Record]:
    """The strongest first. `odds` is the factor by which each changed the odds."""
    return [
        {"feature": name, "value": _shown(name, value, unit), "odds": float(f"{exp(min(effect, _MOST)):.3g}")}
        for name, value, effect in sorted(
            [one for one in effects if one[0] not in _UNTOLD], key=lambda one: -abs(one[2])
        )[:_SHOWN]
        if abs(effect) >= _LEAST
    ]


def _shown(name: str, value: object, unit: int) -> object:
    if name.startswith(TIMES) and isinstance(value, int):
        value = to_number(value, unit)
    if name == "stage" and isinstance(value, str) and value not in (IDLE, PAUSED):
        return "a `for` is running" if "#" in value else counted(int(value.partition(":")[2]), "event")
    if isinstance(value, float):
        return whole(float(f"{value:.6g}"))
    if isinstance(value, str):
        # A symbol also tells which of the rule's patterns its event matched.
        return cell(value.partition("#")[0] if name in EVENTS else value)
    return printed(value)
