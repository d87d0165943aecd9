"""Calendar dates as people write them, and every way in which one can be read."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Final

ORDERS: Final = frozenset({"ymd", "dmy", "mdy"})

_MONTHS: Final = "january february march april may june july august september october november december"
_WEEKDAYS: Final = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH_NUMBERS: Final = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_FILLERS: Final = {name[:length] for name in _WEEKDAYS.split() for length in (3, 4, 5, 9)} | {"at", "of", "t"}
_PART: Final = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([^\W\d]+)")
_PACKED: Final = re.compile(r"([0-9]{4}|[0-9]{2})([0-9]{2})([0-9]{2})")
# A whole value that is a date in digits. Between points the year must be in full, since 1.13.20 is a version.
_IN_DIGITS: Final = re.compile(
    r"\s*(\d\d?([-/])\d\d?\2\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4})(?:\s*$|,?[ T]+\d\d?:\d\d)", re.ASCII
)


@lru_cache(maxsize=4096)
def readings(text: str) -> dict[str, date]:
    """The date that `text` is under each order of year, month and day that makes it one."""
    parts = [digits or word for digits, word in _PART.findall(text.lower()) if word not in _FILLERS]
    if len(parts) == 1 and (packed := _PACKED.fullmatch(parts[0])):
        parts = list(packed.groups())
    if len(parts) != 3:
        return {}
    dates = {order: _read(*[parts[order.index(letter)] for letter in "ymd"]) for order in sorted(ORDERS)}
    if len(parts[0]) < 4 and parts[1] in _MONTH_NUMBERS:
        # 01-Mar-26 is how spreadsheets and databases write the first of March.
        del dates["ymd"]
    found = {order: day for order, day in dates.items() if day is not None}
    if found and (len(parts[0]) == 4 or any(part in _MONTH_NUMBERS for part in parts)):
        # This date has one reading in any file, so it rules out no order for the other dates.
        return dict.fromkeys(ORDERS, next(iter(found.values())))
    return found


def is_in_digits(value: object) -> bool:
    """Whether `value` is a date such as 03/04/2026, with or without a clock."""
    return isinstance(value, str) and _IN_DIGITS.match(value) is not None


def orders_shown(values: Iterable[object]) -> frozenset[str]:
    """The orders that fit all the dates among `values`, at any depth. Empty if they contradict each other."""
    orders = ORDERS
    for value in values:
        if isinstance(value, str):
            if (found := _IN_DIGITS.match(value)) and (possible := readings(found[1])):
                orders = orders.intersection(possible)
        elif isinstance(value, (dict, list)):
            orders &= orders_shown(value.values() if isinstance(value, dict) else value)
    return orders


def with_iso_dates(value: object, orders: frozenset[str]) -> object:
    """A copy of `value` in which each date in digits that these `orders` settle is written as ISO 8601."""
    if isinstance(value, dict):
        return {name: with_iso_dates(item, orders) for name, item in value.items()}
    if isinstance(value, list):
        return [with_iso_dates(item, orders) for item in value]
    if isinstance(value, str) and (found := _IN_DIGITS.match(value)):
        days = {day for order, day in readings(found[1]).items() if order in orders}
        if len(days) == 1:
            return f"{days.pop()}{value[found.end(1) :]}"
    return value


def _read(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2 or (month.isdigit() and len(month) > 2):
        return None
    try:
        # A year of two digits is read as strptime's %y reads it.
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return date(century + int(year), _MONTH_NUMBERS.get(month) or int(month), int(day))
    except ValueError, OverflowError:
        return None
