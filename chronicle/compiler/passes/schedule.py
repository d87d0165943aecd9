"""Pass: order a chronicle's tests by what they need, and mark those that must wait for the watermark.

    ?n > 3  let ?n = count(b, (T, T + 9))   ->   first the `let`, which waits; then ?n > 3, which waits for it

It fills in each test's `needs`, `points` and `waits`, and the chronicle's `ambiguous`.
"""

from collections import defaultdict
from heapq import heappop, heappush
from itertools import combinations

from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.compiler.passes.tighten import origins
from chronicle.language import syntax as s
from chronicle.language.diagnostics import fault
from chronicle.language.functions import OF_TEXT


def schedule(chronicle: m.Chronicle) -> None:
    for test in chronicle.tests:
        variables, test.points = _needs(test, chronicle)
        test.needs = variables - test.binds
        test.points |= _spelling_points(test, chronicle)
        test.waits = any(isinstance(node, (m.Count, m.Hold, m.Aggregate)) for node in m.walk(test))
    _order(chronicle)
    late = {name for test in chronicle.tests if test.waits for name in test.binds}
    _check_durations(chronicle, late)
    _check_neighbours(chronicle)
    chronicle.ambiguous = _ambiguous(chronicle)


def _needs(statement: s.Node, chronicle: m.Chronicle) -> tuple[set[str], set[str]]:
    """The bound variables, and the events' or movable points, that a statement reads."""
    variables: set[str] = set()
    moments: list[Moment] = []
    for node in m.walk(statement):
        if isinstance(node, s.Variable):
            variables.add(node.name)
        elif isinstance(node, m.Pattern):
            variables.update(node.keys)
        elif isinstance(node, m.Instant):
            moments.append(Moment(node.point))
        elif isinstance(node, (m.Count, m.Hold, m.Aggregate)):
            moments += [node.range.first, node.range.last]
            variables.update(m.names([node.value]) if isinstance(node, m.Hold) else ())
    sources = {origin for moment in moments for origin in origins(chronicle, moment.point)}
    variables.update(moment.variable for moment in moments if moment.variable)
    variables.update(origin[1:] for origin in sources if origin[0] == "?")
    return variables & set(chronicle.variables), {origin for origin in sources if origin[0] != "?"}


def _spelling_points(test: m.Test, chronicle: m.Chronicle) -> set[str]:
    """Events may join on "10.0" and 10. A text function sees the first event's, whatever the plan."""
    calls = [node for node in m.walk(test) if isinstance(node, s.Operation) and node.operator in OF_TEXT]
    read = {one.name for call in calls for one in call.operands if isinstance(one, s.Variable)}
    binding = [[event for event in chronicle.events if name in event.pattern.variables] for name in read]
    return {events[0].point for events in binding if len(events) > 1}


def _order(chronicle: m.Chronicle) -> None:
    """Of the tests whose variables are known, the next is the first written that need not wait, if there is one."""
    known = {name for event in chronicle.events for name in event.pattern.variables}
    late: set[str] = set()
    tests = sorted(chronicle.tests, key=lambda test: test.place.start)
    missing = [len(test.needs - known) for test in tests]
    readers = defaultdict(list)
    for index, test in enumerate(tests):
        for name in test.needs - known:
            readers[name].append(index)
    ready, ordered = [(False, index) for index, count in enumerate(missing) if not count], []
    while ready:
        is_put_off, index = heappop(ready)
        test = tests[index]
        test.waits |= bool(test.needs & late)
        if test.waits and not is_put_off:
            heappush(ready, (True, index))
            continue
        ordered.append(test)
        late |= test.binds if test.waits else set()
        for reader in (reader for name in test.binds for reader in readers.pop(name, ())):
            missing[reader] -= 1
            if not missing[reader]:
                heappush(ready, (False, reader))
    if any(missing):
        circle = [test for test, count in zip(tests, missing, strict=True) if count and test.binds]
        names = ", ".join(f"?{name}" for test in circle for name in sorted(test.binds))
        problem = f"the values of {names} are defined in a circle"
        raise fault(circle[0].place, problem, related=[test.place for test in circle])
    chronicle.tests = ordered


def _check_durations(chronicle: m.Chronicle, late: set[str]) -> None:
    moments = [(one, end) for one in chronicle.watches() for end in (one.range.first, one.range.last)]
    for owner, moment in [*moments, *((chronicle, moment) for moment in chronicle.pinned.values())]:
        if moment.variable in late:
            problem = f"the duration ?{moment.variable} cannot come from a `hold` or an aggregate"
            raise fault(owner.place, problem, "take it from an event or a table")


def _check_neighbours(chronicle: m.Chronicle) -> None:
    """What makes an event the nearest must be known when it is looked for."""
    for index, event in enumerate(chronicle.events):
        if event.anchor is None:
            continue
        above = [*chronicle.events[:index], chronicle.events[event.anchor]]
        known = {name for other in above for name in other.pattern.variables}
        points = {point for other in above for point in (other.point, other.start)}
        for test in chronicle.tests:
            if not test.waits and test.needs <= known and test.points <= points:
                known |= test.binds
        variables, instants = _needs(event, chronicle)
        missing = [f"?{name}" for name in variables - known - set(event.pattern.variables)]
        missing += instants - points - {event.point, event.start}
        if missing or any(isinstance(node, m.Aggregate) for node in m.walk(event)):
            problem = f"the `where` of a neighbour cannot use {min(missing, default='an aggregate')}"
            raise fault(
                event.place, problem, "it can use its own event and those above it; test the rest apart"
            )


def _ambiguous(chronicle: m.Chronicle) -> bool:
    if any(len(event.pattern.sides) > 1 for event in chronicle.events):
        return True
    for one, other in combinations(chronicle.events, 2):
        low, high = chronicle.network.window(one.point, other.point)
        if low <= 0 <= high and may_share(one.pattern, other.pattern):
            return True
    return False


def may_share(one: m.Pattern, other: m.Pattern) -> bool:
    """Whether one event could match both patterns."""
    return any(None in (a.type, b.type) or a.type == b.type for a in one.sides for b in other.sides)
