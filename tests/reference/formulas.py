"""Whether a formula holds at an instant. Nothing changes between two steps, so the past is a few instants."""

import math
from dataclasses import replace
from itertools import product

from .expressions import evaluate
from .fitting import fit, unify
from .rules import All, For, Is, Lookup, Total, Until
from .terms import Aggregate, Attribute, KeyCount, Not, Op, Var, Working, every, variables
from .values import canonical


def at(scope, now):
    return replace(scope, times={"now": now})


def grid(first, last, step):
    """The steps at which what holds from `first` through `last` is decided."""
    return [n * step for n in range(math.floor(first / step), math.floor(last / step) + 1)]


def holds_for_some(formula, scope):
    """With any values for the variables that `scope` leaves open."""
    known = scope.world.truths
    bound = [(name, canonical(scope.bound[name])) for name in variables(formula) if name in scope.bound]
    question = id(formula), scope.times["now"], frozenset(bound)
    if question not in known:
        tried = assignments(formula, set(), scope)
        known[question] = any(holds(formula, replace(scope, bound=bound)) for bound in tried)
    return known[question]


def assignments(formula, head, scope):
    """Each way to give the open variables values that they ever take. A table gives its own."""
    world, lookups = scope.world, every(Lookup, formula)
    names = sorted((outer_variables(formula) - looked_up(formula) | head) - set(scope.bound))
    seen = list(ever(formula, world)) if names else []
    domains = [dict.fromkeys(canonical(found[name]) for found in seen if name in found) for name in names]
    tried = [scope.bound | dict(zip(names, values, strict=True)) for values in product(*domains)]
    for lookup in lookups:
        missing = dict.fromkeys(variables(lookup))
        tried = [missing | (first_row(lookup, replace(scope, bound=bound)) or bound) for bound in tried]
    return tried[:: world.ties]


def looked_up(formula):
    keys = variables(tuple(every(Attribute, formula)))
    return variables(tuple(every(Lookup, formula))) - keys


def first_row(lookup, scope):
    (atom,) = lookup.pattern.sides
    rows = [fit(atom, row, scope.bound) for row in scope.world.tables[atom.type]]
    return next((one for one in rows if one is not None and scope.satisfies(lookup.pattern.where, one)), None)


def ever(formula, world):
    for attribute in every(Attribute, formula):
        yield from (found for _, found in world.histories(attribute, {}))
    for term in every(Is, formula):
        for history, _ in world.histories(term.attribute, {}) if isinstance(term.value, Var) else ():
            yield from ({term.value.name: value} for _, _, value in history)
    for over in every(Aggregate, formula):
        yield from (found for _, _, found in world.matches(over.pattern, {}))


def operands(formula):
    match formula:
        case Op(left, "and" | "or", right) | Until(left, right) | Total(left, _, right):
            return left, right
        case Not(inner) | For(inner):
            return (inner,)
    return ()


def named(formula):
    """Its variables, less those that `all` and the aggregates keep to themselves."""
    if operands(formula):
        return set().union(*map(named, operands(formula)))
    return set() if every((All, Aggregate, KeyCount), formula) else variables(formula)


def outer_variables(formula):
    """A variable that stands on one side of a timer alone may take another value at each instant."""
    if not (sides := operands(formula)):
        return named(formula)
    shared = named(sides[0]) & named(sides[1]) if sides[1:] else set()
    return shared if isinstance(formula, (For, Until, Total)) else shared.union(*map(outer_variables, sides))


def holds(formula, scope):
    match formula:
        case Op(left, "and" | "or" as op, right):
            return (all if op == "and" else any)(holds(side, scope) for side in (left, right))
        case Not(inner):
            return not holds(inner, scope)
        case Is():
            return bool(witnesses(formula, scope.bound, scope))
        case All(some, each):
            members = witnesses(some, scope.bound, scope)
            return bool(members) and all(witnesses(each, member, scope) for member in members)
        case Lookup(_, negated):
            return (first_row(formula, scope) is None) == negated
        case For() | Until() | Total():
            return has_run_out(formula, scope)
        case Op(KeyCount(term), op, limit):
            begun = any(witnesses(term, scope.bound, then) for then in past(scope))
            return begun and evaluate(Op(len(witnesses(term, scope.bound, scope)), op, limit), scope)
        case Op(Aggregate(pattern=pattern)):
            # Nothing is known of a key before its first event.
            begun = any(
                event.time <= scope.times["now"] and scope.satisfies(pattern.where, bound)
                for event, _, bound in scope.world.matches(pattern, scope.bound)
            )
            return begun and evaluate(formula, scope) is True
    return meets(formula, scope)


def meets(condition, scope):
    """A condition on the latest values of attributes, each of which must have one."""
    attributes = list(dict.fromkeys(every(Attribute, condition)))
    options = [[value for value, _ in values(one, scope.bound, scope)] for one in attributes]
    return any(
        evaluate(condition, replace(scope, bound=scope.bound | dict(zip(attributes, chosen, strict=True))))
        for chosen in product(*options)
    )


def past(scope):
    """The scope at each step, from now back to the first event."""
    world = scope.world
    return (at(scope, time) for time in reversed(grid(world.dawn, scope.times["now"], world.step)))


def has_run_out(timer, scope):
    world, now = scope.world, scope.times["now"]
    match timer:
        case For(inner, Working(seconds, calendar)):
            return total(inner, scope, lambda then: calendar.is_open(then.times["now"])) >= seconds
        case For(inner, seconds):
            instants = reversed(grid(now - seconds, now, world.step))
            return all(holds_for_some(inner, at(scope, time)) for time in instants)
        case Total(inner, seconds, during):
            return total(during, scope, lambda then: holds_for_some(inner, then)) >= seconds
        case Until(start, end):
            for then in past(scope):
                if holds_for_some(end, then):
                    return False
                if holds_for_some(start, then):
                    return True
    return False


def total(during, scope, counts):
    """The time that `counts` in the present stretch of `during`."""
    steps = 0
    for back, then in enumerate(past(scope)):
        if not holds_for_some(during, then):
            break
        steps += back > 0 and counts(then)
    return steps * scope.world.step


def values(attribute, bound, scope):
    """(value, variables) of each key that fits and has a value."""
    world = scope.world
    found = [
        (world.value(attribute, history, scope.times["now"]), found)
        for history, found in world.histories(attribute, bound)
    ]
    return [pair for pair in found if pair[0] is not None]


def witnesses(term, bound, scope):
    wanted = True if term.value is None else term.value
    fits = [unify([wanted], [value], found) for value, found in values(term.attribute, bound, scope)]
    return [found for found in fits if found is not None]
