"""The functions that an expression may call. To add one, give it a row in `FUNCTIONS`: all else reads that table."""

import ipaddress
import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, Final, Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from chronicle.events.time import to_datetime
from chronicle.language.calendars import Calendar
from chronicle.language.diagnostics import Place, did_you_mean, fault
from chronicle.language.globs import Glob, framed

_EARTH_RADIUS_KM: Final = 6371.0088


class Function(NamedTuple):
    # A letter for each argument: `n` a number, `t` text, `i` an instant, `c` a constant text, `v` any value,
    # `k` a calendar.
    # `?` marks the last as optional, and `+` as repeated.
    takes: str
    gives: Literal["number", "text", "truth", "time"]
    # It raises ArithmeticError or ValueError, or gives None, where it has no answer.
    # With None, the engine has its own expression for it.
    compute: Callable[..., object] | None
    # Prepares a constant argument once, or raises a fault. `compute` then gets their list first.
    setting: Callable[[str, Place], object] | None = None
    keeps_time: bool = False  # of times it gives a time


def zone(name: str, place: Place) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        fix = did_you_mean(name, available_timezones(), 'zones are named like "Europe/Paris"')
        raise fault(place, f"there is no time zone '{name}'", fix) from None


def _network(text: str, place: Place) -> object:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise fault(place, f"'{text}' is not a network", 'write it like "10.0.0.0/8"') from None


def compiled_regex(text: str) -> Any:
    """Raises ValueError, where RE2 itself would print the cause."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def _regex(text: str, place: Place) -> Any:
    try:
        return compiled_regex(text)
    except ValueError as error:
        fix = "the syntax is RE2's, which has no look-around and no back-references"
        raise fault(place, f"bad regular expression: {error}", fix) from None


def _regex_with_group(text: str, place: Place) -> object:
    regex = _regex(text, place)
    if not regex.groups:
        raise fault(place, "`extract` gives the first group, and there is none", "put the part in ( )")
    return regex


def _search(regex: Any, text: str) -> Any:
    # RE2 works on bytes. Given text, its wrapper converts every offset back, which is slow.
    return regex.search(text.encode(errors="replace"))


def _matches(regexes: list[Any], text: str) -> bool:
    return any(_search(regex, text) is not None for regex in regexes)


def _like(globs: list[Glob], text: str) -> bool:
    framed_text = framed(text)
    for glob in globs:  # noqa: SIM110 (twice as fast as a generator)
        if glob.longest in framed_text and glob.fits(framed_text):
            return True
    return False


def _contains(text: str, *parts: str) -> bool:
    return any(map(text.__contains__, parts))


def _starts_with(text: str, *parts: str) -> bool:
    return text.startswith(parts)


def _ends_with(text: str, *parts: str) -> bool:
    return text.endswith(parts)


def _extract(regexes: list[Any], text: str) -> object:
    found = _search(regexes[0], text)
    return found.group(1).decode() if found and found.group(1) else None


@lru_cache(maxsize=256)
def addresses(text: str) -> tuple[Any, ...]:
    """The address, and the IPv4 address that it maps, if any. Raises ValueError."""
    address = ipaddress.ip_address(text)
    mapped = getattr(address, "ipv4_mapped", None)
    return (address, mapped) if mapped else (address,)


def _is_address(text: str) -> bool:
    try:
        return bool(addresses(text))
    except ValueError:
        return False


def _in_networks(networks: list[Any], text: str) -> bool:
    return any(address in network for address in addresses(text) for network in networks)


def _local(zones: list[ZoneInfo], time: int) -> Any:
    return to_datetime(time).astimezone(zones[0]) if zones else to_datetime(time)


def _hour(zones: list[ZoneInfo], time: int) -> object:
    return _local(zones, time).hour


def _minute(zones: list[ZoneInfo], time: int) -> object:
    return _local(zones, time).minute


def _week(zones: list[ZoneInfo], time: int) -> object:
    return _local(zones, time).isocalendar().week


def _date(zones: list[ZoneInfo], time: int) -> object:
    return _local(zones, time).date().isoformat()


def _weekday(zones: list[ZoneInfo], time: int) -> object:
    return _local(zones, time).isoweekday()


def _round(value: Any, digits: Any = 0) -> object:
    """Halves go away from zero, as on paper."""
    if isinstance(value, int) and digits >= 0:
        return value
    return float(Decimal(str(value)).quantize(Decimal(1).scaleb(-int(digits)), ROUND_HALF_UP))


def _log(value: Any, base: Any = math.e) -> float:
    """In base 10, 1000 must give exactly 3."""
    return math.log10(value) if base == 10 else math.log2(value) if base == 2 else math.log(value, base)


def _distance(x1: Any, y1: Any, x2: Any, y2: Any) -> float:
    return math.hypot(x2 - x1, y2 - y1)


def _haversine_km(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> float:
    north, east = math.radians(lat2 - lat1), math.radians(lon2 - lon1)
    narrowing = math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    chord = math.sin(north / 2) ** 2 + narrowing * math.sin(east / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * math.asin(math.sqrt(min(1.0, chord)))


FUNCTIONS: Final = {
    "abs": Function("n", "number", abs, keeps_time=True),
    "min": Function("nn+", "number", min, keeps_time=True),
    "max": Function("nn+", "number", max, keeps_time=True),
    "sqrt": Function("n", "number", math.sqrt),
    "round": Function("nn?", "number", _round),
    "floor": Function("n", "number", math.floor),
    "ceil": Function("n", "number", math.ceil),
    "log": Function("nn?", "number", _log),
    "exp": Function("n", "number", math.exp),
    "distance": Function("nnnn", "number", _distance),
    "haversine_km": Function("nnnn", "number", _haversine_km),
    "lower": Function("t", "text", str.lower),
    "contains": Function("tt+", "truth", _contains),
    "startswith": Function("tt+", "truth", _starts_with),
    "endswith": Function("tt+", "truth", _ends_with),
    "like": Function("tc+", "truth", _like, lambda text, _: Glob(text)),
    "length": Function("t", "number", None),
    "empty": Function("t", "truth", None),
    "exists": Function("v", "truth", None),
    "cidr": Function("tc+", "truth", _in_networks, _network),
    "is_address": Function("t", "truth", _is_address),
    "matches": Function("tc+", "truth", _matches, _regex),
    "extract": Function("tc", "text", _extract, _regex_with_group),
    "time": Function("t", "time", None),
    "hour": Function("ic?", "number", _hour, zone),
    "minute": Function("ic?", "number", _minute, zone),
    "week": Function("ic?", "number", _week, zone),
    "date": Function("ic?", "text", _date, zone),
    "weekday": Function("ic?", "number", _weekday, zone),
}
# The arithmetic operators, and those of working hours, are functions too, but cannot be called by name.
OPERATIONS: Final = FUNCTIONS | {
    "+": Function("nn", "number", operator.add, keeps_time=True),
    "-": Function("nn", "number", operator.sub, keeps_time=True),
    "%": Function("nn", "number", operator.mod, keeps_time=True),
    "negate": Function("n", "number", operator.neg, keeps_time=True),
    "*": Function("nn", "number", operator.mul),
    "/": Function("nn", "number", operator.truediv),
    "is_open": Function("ki", "truth", Calendar.is_open),
    "worked": Function("kii", "time", Calendar.worked),
    "after": Function("kii", "time", Calendar.after),
    "days_after": Function("kin", "time", Calendar.days_after),
}
PREDICATES: Final = {name for name, function in OPERATIONS.items() if function.gives == "truth"}
GIVING_TEXT: Final = {name for name, function in FUNCTIONS.items() if function.gives == "text"}
GIVING_TIME: Final = {name for name, function in OPERATIONS.items() if function.gives == "time"}
KEEPING_TIME: Final = {name for name, function in OPERATIONS.items() if function.keeps_time}
OF_TEXT: Final = {name for name, one in FUNCTIONS.items() if one.takes[0] == "t" and one.gives != "time"}

_STATEMENTS = ["event", "noevent", "occurs", "hold", "next", "previous", "allen"]
_AGGREGATES = [
    "lookup",
    "count",
    "sum",
    "avg",
    "distinct",
    "stddev",
    "median",
    "percentile",
    "slope",
    "first",
    "last",
]
_SYNONYMS = {"mean": "avg", "average": "avg", "std": "stddev", "absent": "noevent", "regex": "matches"}


def check_function(name: str, place: Place) -> None:
    if name in _STATEMENTS:
        instead = (
            "for an absence write noevent(P, range); for either of two, P or Q; for a number, count(P, range)"
        )
        raise fault(place, f"`{name}` is a statement, and cannot be part of a condition", instead)
    if name not in FUNCTIONS:
        known = [*FUNCTIONS, *_STATEMENTS, *_AGGREGATES]
        fix = did_you_mean(name, known, f"the functions are {', '.join(FUNCTIONS)}")
        fix = f"did you mean {_SYNONYMS[name]}?" if name in _SYNONYMS else fix
        raise fault(place, f"there is no predicate or function '{name}' here", fix)
