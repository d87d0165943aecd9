"""The value of an expression for one choice of events. None is unknown, and logic has three values."""

import ipaddress
import math
import operator
import re
import statistics
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from .terms import Aggregate, Call, Duration, In, Not, Op, Point, Var
from .values import canonical, instant, joins, number, text


def haversine_km(*degrees):
    lat1, lon1, lat2, lon2 = map(math.radians, degrees)
    across = math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * math.asin(math.sqrt(math.sin((lat2 - lat1) / 2) ** 2 + across))


def local(time, zone):
    return datetime.fromtimestamp(math.floor(time), ZoneInfo(zone))


ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = ("=", "==", "!=", *ORDERS)
ON_NUMBERS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": Decimal.sqrt,
    "round": round,
    "distance": lambda x1, y1, x2, y2: ((x2 - x1) ** 2 + (y2 - y1) ** 2).sqrt(),
    "haversine_km": haversine_km,
}
ON_TEXT = {
    "lower": str.lower,
    "contains": operator.contains,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "cidr": lambda address, network: ipaddress.ip_address(address) in ipaddress.ip_network(network),
    "matches": lambda line, regex: bool(re.search(regex, line)),
    "extract": lambda line, regex: (found := re.search(regex, line)) and found[1],
}
ON_TIMES = {
    "time": instant,
    "hour": lambda time, zone: local(time, zone).hour,
    "weekday": lambda time, zone: local(time, zone).isoweekday(),
}
OVER_NUMBERS = {
    "sum": sum,
    "avg": statistics.mean,
    "min": min,
    "max": max,
    "stddev": statistics.stdev,
    "median": statistics.median,
}
OVER_VALUES = {
    "count": len,
    "distinct": lambda values: len(set(map(canonical, values))),
    "first": operator.itemgetter(0),
    "last": operator.itemgetter(-1),
}


def evaluate(expression, scope):
    match expression:
        case Var(name):
            return scope.bound[name]
        case Point():
            return scope.time(expression)
        case Duration(seconds):
            return seconds
        case Not(inner):
            return negation(evaluate(inner, scope))
        case Op(left, "and" | "or" as op, right):
            sides, decisive = (evaluate(left, scope), evaluate(right, scope)), op == "or"
            return decisive if decisive in sides else None if None in sides else not decisive
        case Op(left, "=" | "==", right):
            return equal(left, right, scope)
        case Op(left, "!=", right):
            return negation(equal(left, right, scope))
        case Op(left, op, right) if op in ORDERS:
            return ordered(ORDERS[op], evaluate(left, scope), evaluate(right, scope))
        case Op(left, op, right):
            return call(op, [evaluate(left, scope), evaluate(right, scope)])
        case Call(function, args):
            return call(function, [evaluate(arg, scope) for arg in args])
        case In(item, Var(name), negated):
            items = scope.bound[name] if isinstance(scope.bound[name], list) else [scope.bound[name]]
            return any(joins(evaluate(item, scope), member) for member in items) != negated
        case In(item, among, negated):
            return any(joins(evaluate(item, scope), member) for member in among) != negated
        case Aggregate(function, of, pattern, range):
            return aggregate(function, [of and found[of.name] for found in scope.within(pattern, range)])
    return expression


def negation(truth):
    return None if truth is None else not truth


def equal(left, right, scope):
    values = evaluate(left, scope), evaluate(right, scope)
    if any(
        value is None and not isinstance(side, Var) for side, value in zip((left, right), values, strict=True)
    ):
        return None
    if is_numeric(left) or is_numeric(right):
        return joins(*map(number, values))
    return joins(*values)


def is_numeric(expression):
    if isinstance(expression, Call):
        return expression.function not in ON_TEXT
    if isinstance(expression, Aggregate):
        return expression.function not in ("first", "last")
    return not isinstance(expression, (Var, str, bool))


def ordered(compare, left, right):
    if number(left) is not None and number(right) is not None:
        return compare(number(left), number(right))
    if isinstance(canonical(left), str) and isinstance(canonical(right), str):
        return compare(canonical(left), canonical(right))
    return None


def call(function, args):
    if function not in ON_TIMES:
        args = list(map(number if function in ON_NUMBERS else text, args))
    return None if None in args else attempt((ON_NUMBERS | ON_TEXT | ON_TIMES)[function], *args)


def aggregate(function, values):
    if function in OVER_VALUES:
        return attempt(OVER_VALUES[function], values)
    return attempt(OVER_NUMBERS[function], [x for x in map(number, values) if x is not None])


def attempt(function, *args):
    try:
        return function(*args)
    except ArithmeticError, ValueError, IndexError:
        return None
