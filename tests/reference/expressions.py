"""The value of an expression for one choice of events. None is unknown, and logic has three values."""

import ipaddress
import math
import operator
import re
import statistics
from datetime import datetime
from decimal import Decimal
from itertools import product
from zoneinfo import ZoneInfo

from .terms import Aggregate, Call, Duration, In, Not, Op, Point, Var
from .values import canonical, elements, instant, joins, number, text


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


TESTS = ("contains", "startswith", "endswith", "cidr", "matches", *ORDERS)


def is_missing(expression, scope):
    """Whether it is an optional field that is absent, or is computed from one."""
    match expression:
        case Var(name):
            return canonical(scope.bound[name]) is None
        case Op(left, op, right) if op in ON_NUMBERS:
            return is_missing(left, scope) or is_missing(right, scope)
        case Call(function, args) if function not in TESTS:
            return any(is_missing(arg, scope) for arg in args)
    return False


def some(outcomes):
    """A test on lists."""
    return True if True in outcomes else None if set(outcomes) == {None} else False


def evaluate(expression, scope):
    match expression:
        case Op(left, op, right) if op in TESTS and (is_missing(left, scope) or is_missing(right, scope)):
            return False
        case Call(function, args) if function in TESTS and any(is_missing(arg, scope) for arg in args):
            return False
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
            pairs = product(elements(evaluate(left, scope)), elements(evaluate(right, scope)))
            return some([ordered(ORDERS[op], *pair) for pair in pairs])
        case Op(left, op, right):
            return call(op, [evaluate(left, scope), evaluate(right, scope)])
        case Call(function, args):
            return call(function, [evaluate(arg, scope) for arg in args])
        case In(item, Var(name), negated):
            return overlap(evaluate(item, scope), scope.bound[name]) != negated
        case In(item, among, negated):
            return overlap(evaluate(item, scope), list(among)) != negated
        case Aggregate(function, of, pattern, range):
            return aggregate(function, [of and found[of.name] for found in scope.within(pattern, range)])
    return expression


def overlap(left, right):
    return any(joins(*pair) for pair in product(elements(left), elements(right)))


def negation(truth):
    return None if truth is None else not truth


def equal(left, right, scope):
    values = evaluate(left, scope), evaluate(right, scope)
    if any(
        value is None and not is_missing(side, scope)
        for side, value in zip((left, right), values, strict=True)
    ):
        return None
    if is_numeric(left) or is_numeric(right):
        return overlap(*([number(one) for one in elements(value)] for value in values))
    return overlap(*values)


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
    if any(isinstance(arg, list) for arg in args):
        results = [call(function, list(one)) for one in product(*map(elements, args))]
        return some(results) if function in TESTS else [one for one in results if one is not None] or None
    if function not in ON_TIMES:
        args = list(map(number if function in ON_NUMBERS else text, args))
    return None if None in args else attempt((ON_NUMBERS | ON_TEXT | ON_TIMES)[function], *args)


def aggregate(function, values):
    if function not in ("count", "first", "last"):
        values = [element for value in values for element in elements(value)]
    if function in OVER_VALUES:
        return attempt(OVER_VALUES[function], values)
    return attempt(OVER_NUMBERS[function], [x for x in map(number, values) if x is not None])


def attempt(function, *args):
    try:
        return function(*args)
    except ArithmeticError, ValueError, IndexError:
        return None
