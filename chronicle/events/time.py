"""Exact time: integer nanoseconds, and how they are written as numbers, dates and durations."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Final

SECOND: Final = 1_000_000_000
UNITS: Final = {"s": SECOND, "ms": 1_000_000, "us": 1_000, "ns": 1}
DURATIONS: Final = {"d": 86_400 * SECOND, "h": 3_600 * SECOND, "min": 60 * SECOND, **UNITS}

# Event times lie within this of the epoch: the years 1678 to 2261.
LIMIT: Final = 1 << 63
# An unbounded distance. A time plus this is still before FOREVER.
INFINITY: Final = 1 << 80
# The watermark once nothing more can come.
FOREVER: Final = 1 << 90

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)


def from_number(value: int | float | Decimal, unit: int) -> int:
    """Nanoseconds in `value` time units. A float counts as its shortest decimal form."""
    if isinstance(value, int):
        return value * unit
    if isinstance(value, float):
        if unit >= 1_000_000 and abs(value) < 4e9:
            millionths = round(value * 1e6)
            if millionths / 1e6 == value:
                return millionths * (unit // 1_000_000)
        return round(Decimal(repr(float(value))) * unit)
    return round(value * unit)


def to_number(time: int, unit: int) -> int | float:
    return time // unit if time % unit == 0 else float(Decimal(time) / unit)


def to_column(time: int) -> int:
    """A time as SQLite's 64 bits can hold it."""
    return -LIMIT if time <= -LIMIT else LIMIT - 1 if time >= LIMIT else time


def from_column(time: int) -> int:
    return -FOREVER if time == -LIMIT else time


def from_datetime(moment: datetime) -> int:
    """Nanoseconds since the epoch of a datetime that has an offset."""
    since = moment - EPOCH
    return (since.days * 86_400 + since.seconds) * SECOND + since.microseconds * 1_000


def to_datetime(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time // 1_000)


def format_time(time: int, unit: int, dated: bool) -> int | float | str:
    """`time` as a number of units, or as ISO 8601 in UTC if `dated`."""
    if not dated:
        return to_number(time, unit)
    nanoseconds = time % SECOND
    fraction = f".{nanoseconds:09d}".rstrip("0") if nanoseconds else ""
    return f"{to_datetime(time - nanoseconds).isoformat()[:19]}{fraction}Z"


def format_bound(time: int, unit: int, dated: bool) -> int | float | str | None:
    """None for an open end. A strict bound lies a nanosecond off the time that the rule names, and shows as that."""
    if abs(time) > INFINITY // 2:
        return None
    nearest = (time + 500) // 1000 * 1000
    try:
        return format_time(nearest if unit > 1 and abs(nearest - time) == 1 else time, unit, dated)
    except OverflowError:
        # The time lies beyond the calendar.
        return None


def format_duration(duration: int, unit: int) -> str:
    """`duration` as a rule would write it: bare while that is short, else in a unit that divides it."""
    if abs(duration) >= INFINITY // 2:
        return "oo" if duration > 0 else "-oo"
    if abs(duration) > 600 * unit:
        for name, size in DURATIONS.items():
            if size > unit and duration % size == 0:
                return f"{duration // size}{name}"
    return f"{Decimal(duration) / unit:f}"


def unit_named(name: str) -> int:
    if name not in UNITS:
        raise ValueError(f"the time unit is one of {', '.join(UNITS)}, not {name!r}")
    return UNITS[name]
