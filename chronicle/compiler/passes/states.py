"""Pass: resolve a `state` declaration into blocks, which are chronicles, or a union of intersections."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import prod

from chronicle.compiler import model as m
from chronicle.compiler.passes.declare import Declared
from chronicle.compiler.passes.resolve import PLACEHOLDER, meta_value
from chronicle.compiler.resolution.expressions import Namespace
from chronicle.compiler.resolution.linear import fixed_duration
from chronicle.compiler.resolution.selectors import change_selector, held_value
from chronicle.events.values import FALSE, TRUE
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import fault

MOST_ALTERNATIVES = 256
# Stands for the value of a term that does not name it.
VALUE = "#value"
Signed = tuple[bool, s.Side | s.Pattern]


def define(
    node: s.State, declared: Declared, body: Callable[[s.Chronicle, str], m.Chronicle]
) -> m.Definition:
    """`body` compiles one block."""
    value = node.head.value or s.Constant(node.head.place, TRUE)
    if isinstance(value, s.Anything) or (isinstance(value, s.Constant) and value.value == FALSE):
        raise fault(
            value.place, "a state's value is a constant or a variable, and is false wherever it does not hold"
        )
    head = replace(node.head, arguments=[*node.head.arguments, value])
    if not node.formula and not node.blocks:
        raise fault(head.place, f"'{head.name}' has no block", "add one, as in initiated { event(a, T) }")
    expires = fixed_duration(node.expires, "expires", declared.unit) if node.expires else None
    if node.expires and (not expires or all(one.kind != "initiated" for one in node.blocks)):
        raise fault(node.expires.place, "`expires` needs an `initiated` block and a duration above 0")
    name = head.name.partition("#")[0] if node.hidden else head.name
    blocks = [
        body(s.Chronicle(one.place, replace(head, place=one.place, name=name), one.body), one.kind)
        for one in node.blocks
    ]
    alternatives = _alternatives(node.formula, True) if node.formula else []
    formula = [_intersection(terms, head, declared) for terms in alternatives]
    scope = Namespace(declared, bound=set(traverse.variables(head)))
    for entry in node.meta or ():
        for name in set(PLACEHOLDER.findall(entry.place.text)) - scope.bound:
            fix = "a state's `meta` can use the variables of its head; its record has the events"
            raise fault(entry.place, f"?{name} has no value here", fix)
    meta = None if node.meta is None else {one.name: meta_value(one.value, scope) for one in node.meta}
    return m.Definition(node.head.place, head.arguments, blocks, expires, formula, meta)


def _alternatives(node: s.Node, positive: bool) -> list[list[Signed]]:
    """The disjunctive normal form."""
    if isinstance(node, (s.Side, s.Pattern)):
        return [[(positive, node)]]
    assert isinstance(node, s.Operation)
    if node.operator == "not":
        return _alternatives(node.operands[0], not positive)
    parts = [_alternatives(operand, positive) for operand in node.operands]
    union = (node.operator == "or") == positive
    if (sum if union else prod)(map(len, parts)) > MOST_ALTERNATIVES:
        raise fault(
            node.place, f"this formula has more than {MOST_ALTERNATIVES} cases", "make states of its parts"
        )
    if union:
        return [terms for part in parts for terms in part]
    return [[term for terms in choice for term in terms] for choice in product(*parts)]


def _intersection(terms: list[Signed], head: s.Head, declared: Declared) -> list[m.Literal]:
    positives = [side for positive, side in terms if positive]
    bound = traverse.variables(positives)
    for variable in traverse.find(s.Variable, [side for _, side in terms], head):
        if variable.name not in (*bound, VALUE):
            problem = f"?{variable.name} needs a term without `not`, on each side of every `or`"
            raise fault(variable.place, problem, "write * where any value will do")
    if not positives:
        raise fault(
            terms[0][1].place, "a state cannot hold just because nothing does", "add a term without `not`"
        )
    return [_literal(positive, side, declared) for positive, side in terms]


def _literal(positive: bool, term: s.Side | s.Pattern, declared: Declared) -> m.Literal:
    side, where = (term, None) if isinstance(term, s.Side) else (term.sides[0], term.where)
    value, anything = held_value(side), s.Anything(side.place)
    of_state = ".".join(side.path or ()) in declared.states
    if of_state and isinstance(value, s.Constant) and value.value == FALSE:
        raise fault(
            value.place, "a formula cannot ask for a state to be false", "put `not` before it instead"
        )
    named = s.Variable(side.place, VALUE) if isinstance(value, s.Anything) else value
    holding = s.Operation(side.place, "!=", [named, s.Constant(side.place, FALSE)])
    node = s.Pattern(
        term.place, [side], where or (holding if of_state and isinstance(named, s.Variable) else None)
    )
    enter, leave = (
        Namespace(declared).pattern(node, set(), [change_selector(side, old, new, declared)])
        for old, new in ((anything, named), (named, anything))
    )
    if m.name_of(named) == VALUE:  # any value will do, so a change from one to another is no news
        enter.keys = leave.keys = enter.variables[:-1]
    else:
        enter.keys = leave.keys = enter.variables
    return m.Literal(term.place, positive, enter, leave, where is not None)
