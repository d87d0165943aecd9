"""Pass: find the variables that join, since a list in such a field matches by each of its elements.

    event(drop[host=?h, tags=?t], A)  noevent(exec[host=?h], ...)

Here ?h joins, so a `drop` on two hosts is tried once for each. ?t does not, and stays the whole list.
"""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from chronicle.compiler import model as m
from chronicle.language import syntax as s

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


def mark_joins(chronicle: m.Chronicle) -> None:
    events = [event.pattern for event in chronicle.events]
    consulted = [node.pattern for node in (*chronicle.watches(), *chronicle.lookups())]
    uses = Counter(name for pattern in events for name in pattern.variables)
    joined = {name for name, count in uses.items() if count > 1}
    joined.update(name for pattern in consulted for name in pattern.keys)
    joined.update(
        name for one in chronicle.watches() if isinstance(one, m.Hold) for name in m.names([one.value])
    )
    if chronicle.kind != "chronicle":  # the blocks of a state join on its arguments
        joined.update(m.names(chronicle.head[:-1]))
    for test in chronicle.tests:
        if isinstance(test, m.Condition) and (pair := equated(test.expression)):
            joined.update(pair)
    for test in reversed(chronicle.tests):
        if isinstance(test, m.Let) and test.variable in joined:
            joined.update(test.needs)
    for pattern in events:
        pattern.joins = {name for name in pattern.variables if name in joined}
    for pattern in consulted:
        pattern.joins = set(pattern.keys)


def equated(condition: s.Node) -> tuple[str, str] | None:
    """The variables of a join that is written as a condition, `?a = ?b`."""
    match condition:
        case s.Operation(operator="=", operands=[s.Variable() as one, s.Variable() as other]):
            return one.name, other.name
    return None


class Comparison(NamedTuple):
    """Of an event's `own` variable with an `other` that is known by then."""

    own: str
    other: str
    equal: bool


def compared(conditions: list[s.Node], own: Container[str], known: Container[str]) -> Comparison | None:
    """A condition such as `?a != ?b` or `lower(?a) = lower(?b)`. An equality goes first, since it leaves fewer."""
    found = []
    for condition in conditions:
        if isinstance(condition, s.Operation) and condition.operator in ("=", "!="):
            (one, lowered), (other, also_lowered) = map(_variable, condition.operands)
            equal = condition.operator == "="
            for a, b in ((one, other), (other, one)) if equal or lowered == also_lowered else ():
                found += [Comparison(a, b, equal)] if a in own and a not in known and b in known else []
    return max(found, key=lambda one: one.equal, default=None)


def _variable(node: s.Node) -> tuple[str, bool]:
    """Its name, if it is one, and whether it is in lower case."""
    if isinstance(node, s.Operation) and node.operator == "lower":
        return _variable(node.operands[0])[0], True
    return node.name if isinstance(node, s.Variable) else "", False


def threshold(pattern: m.Pattern) -> tuple[str, str, s.Node] | None:
    """The variable, the sign and the limit, if all that a `where` asks of other events is such a comparison."""
    own = set(pattern.variables) - set(pattern.keys)
    match pattern.conditions:
        case [s.Operation(operator=sign, operands=[left, right])] if sign in MIRRORED:
            for variable, how, limit in ((left, sign, right), (right, MIRRORED[sign], left)):
                parts = m.walk(limit)
                is_plain = all(isinstance(one, (s.Operation, s.Constant, s.Variable)) for one in parts)
                is_outer = own.isdisjoint(one.name for one in parts if isinstance(one, s.Variable))
                if isinstance(variable, s.Variable) and variable.name in own and is_plain and is_outer:
                    return variable.name, how, limit
    return None
