"""Pass: find the variables that join, since a list in such a field matches by each of its elements.

    event(drop[host=?h, tags=?t], A)  noevent(exec[host=?h], ...)

Here ?h joins, so a `drop` on two hosts is tried once for each. ?t does not, and stays the whole list.
"""

from collections import Counter

from chronicle.compiler import model as m
from chronicle.language import syntax as s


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
