"""The value of an expression for one choice of events. None is unknown, and logic has three values."""

import ipaddress
import math
import operator
import re
import statistics
from datetime import datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import combinations, product
from zoneinfo import ZoneInfo

from .terms import Aggregate, Attribute, Call, Duration, In, LastEvents, Not, Op, Point, TimeIn, Var
from .values import canonical, elements, instant, joins, number, text


def haversine_km(*degrees):
    lat1, lon1, lat2, lon2 = map(math.radians, degrees)
    across = math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * math.asin(math.sqrt(math.sin((lat2 - lat1) / 2) ** 2 + across))


def local(time, zone):
    return datetime.fromtimestamp(math.floor(time), ZoneInfo(zone))


def any_part(test):
    return lambda line, *parts: any(test(line, part) for part in parts)


def percentile(percent, numbers):
    ranked = sorted(numbers)
    place = Decimal(percent) / 100 * (len(ranked) - 1)
    below, above = ranked[math.floor(place)], ranked[math.ceil(place)]
    return below + (above - below) * (place % 1)


def slope(points):
    """Least squares, from the differences between all pairs of (time, number)."""
    pairs = [(t2 - t1, x2 - x1) for (t1, x1), (t2, x2) in combinations(points, 2)]
    return Decimal(sum(run * rise for run, rise in pairs)) / sum(run * run for run, _ in pairs)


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
    "floor": math.floor,
    "ceil": math.ceil,
    "log": math.log,
    "exp": math.exp,
}
ON_TEXT = {
    "lower": str.lower,
    "contains": any_part(operator.contains),
    "startswith": any_part(str.startswith),
    "endswith": any_part(str.endswith),
    "like": any_part(lambda line, glob: fnmatchcase(line.lower(), glob.lower())),
    "cidr": lambda address, network: ipaddress.ip_address(address) in ipaddress.ip_network(network),
    "matches": any_part(lambda line, regex: re.search(regex, line)),
    "extract": lambda line, regex: (found := re.search(regex, line)) and found[1],
}
ON_TIMES = {
    "time": instant,
    "hour": lambda time, zone: local(time, zone).hour,
    "weekday": lambda time, zone: local(time, zone).isoweekday(),
    "minute": lambda time, zone: local(time, zone).minute,
    "date": lambda time, zone: local(time, zone).date().isoformat(),
}
ON_ANYTHING = {
    "exists": lambda value: canonical(value) not in (None, ()),
    "length": lambda value: len(value if isinstance(value, list) else text(value) or "") or None,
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


TESTS = ("contains", "startswith", "endswith", "like", "cidr", "matches", *ORDERS)


def is_missing(expression, scope):
    """Whether it is an optional field that is absent, or is computed from one."""
    match expression:
        case Var(name):
            return canonical(scope.bound[name]) is None
        case Op(left, op, right) if op in ON_NUMBERS:
            return is_missing(left, scope) or is_missing(right, scope)
        case Call(function, args) if function not in (*TESTS, "exists"):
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
        case Attribute():
            return scope.bound[expression]
        case TimeIn(formula, range):
            return scope.time_in(formula, range)
        case Call(function, (arg,)) if function in ON_ANYTHING:
            return attempt(ON_ANYTHING[function], evaluate(arg, scope))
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
        case Aggregate():
            return aggregate(expression, scope.within(expression.pattern, expression.range))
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
        return expression.function not in (*ON_TEXT, "date")
    if isinstance(expression, Aggregate):
        return expression.function not in ("first", "last")
    return not isinstance(expression, (Var, Attribute, str, bool))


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


def aggregate(over, found):
    function, of = over.function, over.of
    if isinstance(over.range, LastEvents) and len(found) < over.range.count:
        return None
    if isinstance(of, tuple):
        rows = [[elements(bound[one.name]) for one in of] for bound in found.values()]
        return len({canonical(chosen) for row in rows for chosen in product(*row)})
    timed = [(event.time, of and bound[of.name]) for event, bound in found.items()]
    if function not in ("count", "first", "last"):
        timed = [(time, element) for time, value in timed for element in elements(value)]
    if function in OVER_VALUES:
        return attempt(OVER_VALUES[function], [value for _, value in timed])
    timed = [(time, number(value)) for time, value in timed if number(value) is not None]
    numbers = [value for _, value in timed]
    if function == "percentile":
        return attempt(percentile, over.percent, numbers)
    return attempt(slope, timed) if function == "slope" else attempt(OVER_NUMBERS[function], numbers)


def attempt(function, *args):
    try:
        return function(*args)
    except ArithmeticError, ValueError, IndexError:
        return None
