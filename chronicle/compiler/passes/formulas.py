"""Pass: rewrite the formulas of states until only `and`, `or` and `not` of values are left.

`all(A, B)` becomes "A for some, and for none A without B", and a comparison of aggregates becomes
blocks that try it whenever an event enters or leaves a window. Both use hidden states.
"""

from dataclasses import replace

from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Findings, Place, fault

HIDDEN = "#"
TRUTH = "#truth"
_LOGIC = ("and", "or", "not")


def simplify_formulas(declarations: list[s.Node], findings: Findings) -> list[s.Node]:
    """Gives nothing if a formula has an error, since the rules that read its state would only add false ones."""
    made: list[s.State] = []
    simplified = []
    for node in declarations:
        with findings:
            if isinstance(node, s.State) and node.formula:
                node = _simplified(node, node.formula, made)
            simplified.append(node)
    return [] if len(simplified) < len(declarations) else [*simplified, *made]


def _simplified(state: s.State, formula: s.Node, made: list[s.State]) -> s.State:
    outside = traverse.variables(state.head)
    if isinstance(formula, s.Operation) and formula.operator not in (*_LOGIC, "all"):
        return replace(state, formula=None, blocks=_level_blocks(formula, outside))
    return replace(state, formula=_simplify(formula, outside, state, made))


def _simplify(node: s.Node, outside: list[str], owner: s.State, made: list[s.State]) -> s.Node:
    """`outside` are the variables that the rest of the definition uses."""
    if not isinstance(node, s.Operation):
        return node
    if node.operator in _LOGIC:
        others = [
            traverse.variables([other for other in node.operands if other is not one])
            for one in node.operands
        ]
        parts = [
            _simplify(one, outside + rest, owner, made)
            for one, rest in zip(node.operands, others, strict=True)
        ]
        return replace(node, operands=parts)
    shared = [name for name in traverse.variables(node) if name in outside]
    if node.operator != "all":
        return _hidden(node, shared, owner, made)
    members, each = node.operands
    exception = s.Operation(node.place, "and", [members, s.Operation(node.place, "not", [each])])
    unless = s.Operation(node.place, "not", [_hidden(exception, shared, owner, made)])
    grouped = [name for name in shared if name in traverse.variables(members)]
    return s.Operation(node.place, "and", [_hidden(members, grouped, owner, made), unless])


def _hidden(formula: s.Node, variables: list[str], owner: s.State, made: list[s.State]) -> s.Side:
    """Make a hidden state of `formula`, and give the term that reads it."""
    place = formula.place
    family = owner.head.name.partition(HIDDEN)[0] + HIDDEN
    name = f"{family}{sum(state.head.name.startswith(family) for state in made)}"
    terms: list[s.Term] = [s.Variable(place, variable) for variable in variables]
    state = s.State(owner.place, s.Head(place, name, terms), [], None, formula, hidden=True, private=True)
    at = len(made)
    made.append(state)
    made[at] = _simplified(state, formula, made)
    return s.Side(place, [name], [s.Argument(place, None, term) for term in terms])


def _level_blocks(comparison: s.Operation, keys: list[str]) -> list[s.Block]:
    place = comparison.place
    aggregates = list(traverse.find(s.Aggregate, comparison))
    for aggregate in aggregates:
        if isinstance(aggregate.range, s.Range):
            raise fault(
                aggregate.range.place, "a state has no time points", "write the window as: last 10min"
            )
        if missing := [key for key in keys if key not in traverse.variables(aggregate.pattern.sides)]:
            problem = f"this aggregate does not say which ?{missing[0]} it is about"
            raise fault(aggregate.place, problem, "each aggregate of a state binds all of its variables")

    def sliding(node: s.Node) -> s.Node:
        if not isinstance(node, s.Aggregate):
            return node
        return replace(
            node, range=s.Range(place, _from("now", "-", node.range), s.Name(place, "now"), True, True)
        )

    def private(node: s.Node) -> s.Node:
        return (
            replace(node, name=f"#{node.name}")
            if isinstance(node, s.Variable) and node.name not in keys
            else node
        )

    test = s.Let(
        place,
        s.Variable(place, TRUTH),
        s.Operation(place, "holds", [traverse.rewritten(comparison, sliding)]),
    )
    blocks = []
    for aggregate in aggregates:
        trigger = traverse.rewritten(aggregate.pattern, private)
        leaves = _equals(place, "now", _from("then", "+", aggregate.range))
        blocks.append(s.Block(place, "level", [s.Event(place, trigger, s.Name(place, "now")), test]))
        blocks.append(s.Block(place, "level", [s.Event(place, trigger, s.Name(place, "then")), leaves, test]))
    return blocks


def _from(point: str, sign: str, duration: s.Node) -> s.Node:
    return s.Operation(duration.place, sign, [s.Name(duration.place, point), duration])


def _equals(place: Place, point: str, moment: s.Node) -> s.Assertion:
    return s.Assertion(place, s.Operation(place, "=", [s.Name(place, point), moment]))
