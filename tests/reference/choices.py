"""Every way to satisfy a body of statements, found by trying every event and every instant."""

from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from .expressions import evaluate
from .fitting import unify
from .formulas import assignments, at, first_row, grid, holds_for_some
from .rules import Allen, Event, Gap, Hold, Is, Let, Lookup, Occurs
from .terms import Attribute, Op, Point, Range, Var, every, node, variables
from .values import canonical
from .world import Scope

MOST_CHOICES = 1500
REACH = 70  # steps: past the end of any generated stream
ALLEN = {
    "before": lambda s1, e1, s2, e2: e1 < s2,
    "meets": lambda s1, e1, s2, e2: e1 == s2,
    "overlaps": lambda s1, e1, s2, e2: s1 < s2 < e1 < e2,
    "starts": lambda s1, e1, s2, e2: s1 == s2 and e1 < e2,
    "during": lambda s1, e1, s2, e2: s2 < s1 and e1 < e2,
    "finishes": lambda s1, e1, s2, e2: s2 < s1 and e1 == e2,
    "equals": lambda s1, e1, s2, e2: s1 == s2 and e1 == e2,
}
CONVERSES = {
    "after": "before",
    "met_by": "meets",
    "overlapped_by": "overlaps",
    "started_by": "starts",
    "contains": "during",
    "finished_by": "finishes",
}


def related(relation, first, second):
    return (
        ALLEN[relation](*first, *second) if relation in ALLEN else ALLEN[CONVERSES[relation]](*second, *first)
    )


class Crowded(Exception):
    """There are too many choices or results for brute force."""


@node
class Free:
    """The step that tries every value of a time point that no event fixes."""

    name: str
    fixed: tuple  # the points of the events; it is reported nearest the earliest
    gaps: tuple
    depth: int


def points(tree):
    return list(dict.fromkeys(point.name for point in every(Point, tree)))


def fixed_points(body):
    return points(tuple((event.since, event.at) for event in every(Event, body)))


def free_points(body):
    return [name for name in points(body) if name not in ["start", "end", *fixed_points(body)]]


def binds(statement):
    match statement:
        case Event(pattern) | Lookup(pattern, False):
            return variables(pattern.sides)
        case Hold(fact, members=members):
            return variables((fact.value if isinstance(fact, Is) else None, members))
        case Let(variable):
            return {variable.name}
    return set()


@lru_cache
def steps(body, at):
    """The statements in an order in which each comes after those that bind what it reads."""
    free = free_points((at, *body))  # in the order written, the head's first
    events = every(Event, body)
    sources = events + [
        Free(name, tuple(fixed_points(body)), tuple(every(Gap, body)), len(free)) for name in free
    ]
    waiting = [statement for statement in body if not isinstance(statement, Event)]
    waiting += [event.pattern.where for event in events if event.pattern.where]
    # A duration from the data is used only after the condition that bounds it has found a number there.
    waiting.sort(key=lambda statement: bool(variables(tuple(every(Point, statement)))))
    needs = {id(statement): reads(statement, body) for statement in waiting}
    ordered, known = [], set()
    for source in sources:
        ordered.append(source)
        known |= {source.name} if isinstance(source, Free) else binds(source) | set(points(source))
        known |= {"start", "end"} if source is sources[-1] else set()
        while ready := [statement for statement in waiting if needs[id(statement)] <= known]:
            ordered += ready
            waiting = [statement for statement in waiting if statement not in ready]
            known = known.union(*map(binds, ready))
    assert not waiting, waiting
    return ordered


def reads(statement, body):
    """Its time points, and its variables that other statements bind. The rest are its own, or local."""
    shared = set().union(*(binds(other) for other in body if other is not statement))
    return (variables(statement) & shared) | set(points(statement))


def choices(body, world, at=None):
    scopes = [Scope(world)]
    for step in steps(body, at):
        scopes = [extended for scope in scopes for extended in extend(step, scope)]
        if len(scopes) > MOST_CHOICES:
            raise Crowded
    nearest = {}
    for scope in scopes:  # free points were tried nearest first
        choice = scope.taken, scope.sides, canonical(list(scope.bound.values()))
        nearest.setdefault(choice, scope)
    # A point a hair off the grid stands for a strict bound, and is reported at the bound.
    return [
        replace(
            scope, times={name: round(time / world.step) * world.step for name, time in scope.times.items()}
        )
        for scope in nearest.values()
    ]


def extend(step, scope):
    match step:
        case Event():
            return take(step, scope)
        case Free():
            return [replace(scope, times=scope.times | {step.name: time}) for time in instants(step, scope)]
        case Hold():
            return hold(step, scope)
        case Lookup():
            return look_up(step, scope)
        case Let(variable, expression) if variable.name in scope.bound:
            return extend(Op(variable, "=", expression), scope)
        case Let(variable, expression):
            value = evaluate(expression, scope)
            return [] if value is None else [replace(scope, bound=scope.bound | {variable.name: value})]
    return [scope] if is_true(step, scope) else []


def is_true(statement, scope):
    match statement:
        case Gap(later, earlier, low, high, low_open, high_open):
            gap = scope.time(later) - scope.time(earlier)
            return (low < gap if low_open else low <= gap) and (gap < high if high_open else gap <= high)
        case Allen(first, relation, second):
            return related(relation, map(scope.time, first), map(scope.time, second))
        case Occurs(least, most, pattern, range):
            return least <= len(scope.within(pattern, range)) <= most
    return evaluate(statement, scope) is True


def take(statement, scope):
    matches = scope.world.matches(statement.pattern, scope.bound)
    if statement.anchor:
        matches = neighbours(statement, matches, scope)
    for event, side, bound in matches:
        times = {statement.at.name: event.time} | (
            {statement.since.name: event.start} if statement.since else {}
        )
        agrees = all(scope.times.get(name, time) == time for name, time in times.items())
        if agrees and event not in scope.taken:
            taken, sides = (*scope.taken, event), (*scope.sides, side)
            yield replace(scope, bound=bound, times=scope.times | times, taken=taken, sides=sides)


def neighbours(statement, matches, scope):
    anchor = scope.taken[int(statement.anchor.name[1:])].order  # the nth event is at Tn
    forward = statement.keyword == "next"
    beyond = [
        (event, side, bound)
        for event, side, bound in matches
        if (event.order > anchor if forward else event.order < anchor)
        and scope.satisfies(statement.pattern.where, bound)
    ]
    nearest = (min if forward else max)((event.order for event, _, _ in beyond), default=None)
    return [match for match in beyond if match[0].order == nearest]


def instants(free, scope):
    """Events and bounds lie on a grid of steps, so only the grid and a hair to each side of it can differ."""
    step, first = scope.world.step, min(scope.times[name] for name in free.fixed)
    low, high = first - REACH * step, first + REACH * step
    for gap in free.gaps:
        if gap.later.name == free.name and gap.earlier.name in scope.times:
            base = scope.time(gap.earlier)
            if gap.earlier.shift:  # working time can end further off
                return [base]
            low, high = max(low, base + gap.low), min(high, base + gap.high)
    hairs = [Decimal(n) / 8 for n in range(-free.depth, free.depth + 1)]
    tried = [low + (n + hair) * step for n in range(int((high - low) / step) + 1) for hair in hairs]
    return sorted(tried, key=lambda time: abs(time - first))


def hold(statement, scope):
    fact, when, world = statement.fact, statement.when, scope.world
    start = scope.time(when.low if isinstance(when, Range) else when)
    if isinstance(when, Range) and statement.movable_start and start > scope.time(when.high):
        return
    if (
        isinstance(when, Range)
        and isinstance(when.low.shift, Var)
        and start > scope.time(Point(when.low.name))
    ):
        return  # a duration from the data may not be negative where that would leave no horizon
    if not isinstance(fact, Is):
        yield from hold_formula(statement, start, scope)
        return
    for history, keys in world.histories(fact.attribute, scope.bound):
        value = world.value(fact.attribute, history, start, statement.before)
        bound = unify([True if fact.value is None else fact.value], [value], keys)
        later = [event.time for event, _, _ in history if event.time > start]
        changed = isinstance(when, Range) and any(scope.covers(when, time) for time in later)
        if value is not None and bound is not None and not changed:
            yield replace(scope, bound=bound)


def hold_formula(statement, start, scope):
    when, step = statement.when, scope.world.step
    instants = [start - step / 16 if statement.before else start]
    if isinstance(when, Range):
        steps = grid(start, scope.time(when.high), step)
        instants += [time for time in steps if time > start and scope.covers(when, time)]
    instants = [grid(time, time, step)[0] for time in instants]
    if scope.world.ties < 0 and statement.reads_variables and wavers(statement, instants[1:], scope):
        return
    for bound in assignments(statement.fact, variables(statement.members), scope)[:: scope.world.ties]:
        chosen = replace(scope, bound=bound)
        if all(holds_for_some(statement.fact, at(chosen, time)) for time in instants):
            yield chosen


def wavers(statement, instants, scope):
    """Whether a value is replaced at the instant that sets it. The language leaves open whether that counts."""
    for attribute in every(Attribute, statement.fact):
        for history, _ in scope.world.histories(attribute, scope.bound):
            if any([event.time for event, _, _ in history].count(time) > 1 for time in instants):
                return True
    return False


def look_up(statement, scope):
    bound = first_row(statement, scope)
    if statement.negated:
        return [scope] if bound is None else []
    return [] if bound is None else [replace(scope, bound=bound)]
