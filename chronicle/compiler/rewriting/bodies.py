"""Rewrites the statements of a chronicle, or of a state's blocks, that read formulas and calendars."""

from dataclasses import replace
from decimal import Decimal

from chronicle.compiler.resolution.linear import conjuncts
from chronicle.compiler.resolution.survey import binders_of
from chronicle.compiler.rewriting.conditions import Condition
from chronicle.compiler.rewriting.formulas import Formulas, is_test
from chronicle.compiler.rewriting.working_time import Calendars
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import fault


def rewrite_body(node: s.Chronicle | s.State, formulas: Formulas, calendars: Calendars) -> s.Node:
    if isinstance(node, s.Chronicle):
        return replace(node, body=_statements(node, node.body, formulas, calendars))
    blocks = [replace(one, body=_statements(node, one.body, formulas, calendars)) for one in node.blocks]
    state = replace(node, blocks=blocks)
    if node.formula:
        for amount in traverse.find(s.WorkingTime, node.formula):
            calendars.named(amount.calendar)
        formulas.define(state, node.formula, [])
    return state


def _statements(
    owner: s.Chronicle | s.State, body: list[s.Node], formulas: Formulas, calendars: Calendars
) -> list[s.Node]:
    body = calendars.rewrite(owner, body)
    if not traverse.find(s.Reading, body):
        return body
    plain = [one for one in body if not (isinstance(one, s.Reading) and one.is_hold)]
    assertions = [part for one in body if isinstance(one, s.Assertion) for part in conjuncts(one.condition)]
    bound = [*binders_of(plain, assertions, []), *traverse.variables(owner.head)]

    def read(node: s.Node) -> s.Node:
        if not isinstance(node, s.Reading) or node.is_hold:
            return node
        state = formulas.state_of(node.formula, _keys(node.formula, bound), [])
        return s.Aggregate(node.place, "duration", None, s.Pattern(node.formula.place, [state]), node.when)

    statements: list[s.Node] = []
    for node in traverse.rewritten(body, read):
        statements += _hold(node, bound, formulas) if isinstance(node, s.Reading) else [node]
    return statements


def _keys(formula: s.Node, bound: list[str]) -> list[str]:
    return [name for name in traverse.variables(traverse.find(s.Side, formula)) if name in bound]


def _hold(node: s.Reading, bound: list[str], formulas: Formulas) -> list[s.Node]:
    place, formula, when = node.place, node.formula, node.when
    keys = _keys(formula, bound)
    if not (outer := [name for name in traverse.variables(formula) if name in bound and name not in keys]):
        state = formulas.state_of(formula, keys, [])
        return [s.Hold(place, s.Pattern(formula.place, [state]), when, node.before)]
    parts = [formula] if is_test(formula) else conjuncts(formula)
    own = [name for part in parts for name in traverse.variables(part) if name not in bound]
    if len(parts) == 1 or len(own) > len(set(own)):
        return _compared(node, outer[0], bound, formulas)
    tests = [part for part in parts if set(outer) & set(traverse.variables(part))]
    rest = [part for part in parts if part not in tests]
    together = [s.Operation(formula.place, "and", rest)] if rest[1:] else rest
    return [one for part in tests + together for one in _hold(replace(node, formula=part), bound, formulas)]


def _compared(node: s.Reading, variable: str, bound: list[str], formulas: Formulas) -> list[s.Node]:
    """No state can know the chronicle's own values. So: it holds at first, and no change makes it fail."""
    place, formula, when = node.place, node.formula, node.when
    options = formula.operands if isinstance(formula, s.Operation) and formula.operator == "or" else [formula]
    if not all(map(is_test, options)) or traverse.find(s.Aggregate, formula):
        problem = f"a `hold` that uses ?{variable} can only compare attributes"
        raise fault(formula.place, problem, "write a `hold` for each part, and no `not` before a comparison")
    first, later = (Condition(formula, formulas.states, f"#{formula.place.start}{tag}") for tag in "ab")
    if len(first.readings) > 1 and (isinstance(when, s.Range) or options[1:]):
        problem = f"over a range or with `or`, a condition that uses ?{variable} can read only one attribute"
        raise fault(formula.place, problem, "write a `hold` for each")
    if isinstance(when, s.Range) and (
        traverse.find(s.Anything, first.readings) or set(first.keys) - set(bound)
    ):
        problem = f"over a range, a condition that uses ?{variable} must say of which key it is"
        raise fault(formula.place, problem, "bind each argument, or put it in the head")
    start = when.first if isinstance(when, s.Range) else when
    statements: list[s.Node] = [
        s.Hold(place, s.Pattern(one.place, [one]), start, node.before) for one in first.readings
    ]
    statements += [s.Assertion(place, test) for test in first.guards + first.tests]
    if isinstance(when, s.Range):
        side, none = later.readings[0], s.Number(place, Decimal())
        fails = s.Operation(place, "not", [s.Operation(place, "holds", later.guards + later.tests)])
        changes = s.Pattern(formula.place, [replace(side, values=(s.Anything(place), *side.values))], fails)
        statements.append(s.Occurs(place, none, none, changes, replace(when, after=True)))
    return statements
