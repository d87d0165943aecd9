"""The operators and functions of expressions."""

import ipaddress
import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from typing import Any, Final
from zoneinfo import ZoneInfo

from chronicle.engine.evaluation.expressions import (
    MISSING,
    Call,
    Equality,
    Expression,
    Holds,
    Junction,
    Less,
    Literal,
    Member,
    Negation,
)
from chronicle.events.decoder import Decoder
from chronicle.events.time import from_number, to_datetime
from chronicle.events.values import canonical, number
from chronicle.language.functions import GIVING_TEXT, PREDICATES

_EARTH_RADIUS_KM: Final = 6371.0088


def operation(
    name: str, operands: list[Expression], decoder: Decoder, unit: int, as_text: bool = False
) -> Expression:
    """With `as_text`, another text function reads the result, so "10.0" must not become a number."""
    if name in ("and", "or"):
        return Junction(int(name == "or"), operands)
    if name == "holds":
        return Holds(operands)
    if name in ("=", "!=", "number=", "number!="):
        return Equality(operands[0], operands[1], "!" not in name, name.startswith("number"))
    if name in ("<", "<=", ">", ">="):
        left, right = operands if name[0] == "<" else operands[::-1]
        return Less(left, right, name.endswith("="))
    settings: list[Any] = [operand.constant for operand in operands[1:] if isinstance(operand, Literal)]
    if name == "in_set":
        return Member(operands[0], set(settings) - {MISSING})
    if name in _OF_NUMBERS:
        return Call(_OF_NUMBERS[name], number, operands)
    if name == "not":
        return Negation(operands[0])
    if name == "in_list":  # a field with one value is a list of one, as log shippers send it
        return Equality(operands[0], operands[1], True, False)
    if name in _OF_TEXTS:
        return Call(_OF_TEXTS[name], _text, operands, True)
    function, read = _configured(name, settings, decoder, unit)
    if name in GIVING_TEXT and not as_text:
        function = partial(_canonical_result, function)
    call = Call(function, read, operands[:1], name in PREDICATES)
    constant = operands[0].constant if isinstance(operands[0], Literal) else None
    folded = name in ("to_units", "to_nanoseconds") and isinstance(constant, (int, float))
    return Literal(canonical(function(constant))) if folded else call


def _configured(
    name: str, settings: list[Any], decoder: Decoder, unit: int
) -> tuple[Callable[..., object], Callable[[object], object]]:
    """A function of one operand, made for the rule's constant settings, and how that operand is read."""
    if name == "to_units":
        return partial(_to_units, unit), number
    if name == "to_nanoseconds":
        return partial(_to_nanoseconds, unit), number
    if name == "lower":
        return str.lower, _text
    if name == "time":
        return decoder.time, _present
    if name == "weekday":
        decoder.need_year("`weekday`")
    if name in ("hour", "weekday"):
        return partial(
            _hour if name == "hour" else _weekday, ZoneInfo(settings[0] if settings else "UTC")
        ), number
    if name == "cidr":
        return partial(_in_networks, [ipaddress.ip_network(text, strict=False) for text in settings]), _text
    import re2

    return partial(_matches if name == "matches" else _extract, re2.compile(settings[0])), _utf8


def _canonical_result(function: Callable[..., object], text: object) -> object:
    return canonical(function(text))


def _present(value: object) -> object:
    return None if value is MISSING or isinstance(value, tuple) else value


def _text(value: object) -> object:
    if isinstance(value, float):
        return f"{Decimal(str(value)):f}"
    return str(value) if isinstance(value, (str, int)) else None


def _utf8(value: object) -> object:
    """RE2 works on bytes; given text, its wrapper converts every offset back, which is slow."""
    text = _text(value)
    return text.encode(errors="replace") if isinstance(text, str) else None


def _to_units(unit: int, time: Any) -> object:
    return time // unit if time % unit == 0 else time / unit


def _to_nanoseconds(unit: int, amount: Any) -> object:
    return amount if isinstance(amount, float) and math.isinf(amount) else from_number(amount, unit)


def _hour(zone: ZoneInfo, time: int) -> int:
    return to_datetime(time).astimezone(zone).hour


def _weekday(zone: ZoneInfo, time: int) -> int:
    return to_datetime(time).astimezone(zone).isoweekday()


def _in_networks(networks: list[Any], text: str) -> bool:
    address = ipaddress.ip_address(text)
    mapped = getattr(address, "ipv4_mapped", None)
    return any(address in network or (mapped and mapped in network) for network in networks)


def _matches(regex: Any, text: bytes) -> bool:
    return regex.search(text) is not None


def _extract(regex: Any, text: bytes) -> object:
    found = regex.search(text)
    return found.group(1).decode() if found and found.group(1) else None


def _round(value: Any, digits: Any = 0) -> object:
    """Halves go away from zero, as on paper."""
    if isinstance(value, int) and digits >= 0:
        return value
    return float(Decimal(str(value)).quantize(Decimal(1).scaleb(-int(digits)), ROUND_HALF_UP))


def _distance(x1: Any, y1: Any, x2: Any, y2: Any) -> float:
    return math.hypot(x2 - x1, y2 - y1)


def _haversine_km(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> float:
    north, east = math.radians(lat2 - lat1), math.radians(lon2 - lon1)
    narrowing = math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    chord = math.sin(north / 2) ** 2 + narrowing * math.sin(east / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * math.asin(math.sqrt(min(1.0, chord)))


_OF_NUMBERS: Final[dict[str, Callable[..., object]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "negate": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "round": _round,
    "distance": _distance,
    "haversine_km": _haversine_km,
}
_OF_TEXTS: Final[dict[str, Callable[..., object]]] = {
    "contains": operator.contains,
    "startswith": str.startswith,
    "endswith": str.endswith,
}
