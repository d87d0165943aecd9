"""Rewrites a formula until only `and`, `or` and `not` of values are left.

Each other part becomes a hidden state. `all(A, B)`, for one, is "A for some, and for none A without B".
"""

from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import count

from chronicle.compiler.resolution.linear import conjuncts, fixed_duration
from chronicle.compiler.rewriting import timers
from chronicle.compiler.rewriting.conditions import Condition
from chronicle.compiler.rewriting.hidden import HIDDEN, HiddenStates
from chronicle.compiler.rewriting.windows import warn_of_extreme
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Findings, fault
from chronicle.language.functions import PREDICATES

_STAR = HIDDEN + "*"
_LOGIC = ("and", "or", "not")
_TIMERS = ("for", "total", "until")
_TESTS = {"=", "!=", "<", "<=", ">", ">=", "in", *PREDICATES}


class Formulas:
    """For one rule. `outside` are always the variables that the rest of the rule uses."""

    def __init__(self, hidden: HiddenStates, states: Container[str], unit: int, findings: Findings) -> None:
        self.hidden = hidden
        self.states = states
        self.unit = unit
        self.findings = findings

    def define(self, state: s.State, formula: s.Node, context: list[s.Node]) -> None:
        """`context` has the terms and lookups that are joined to the formula by `and`."""
        outside = traverse.variables(state.head)
        if is_test(formula) and self._has_windows_only(formula):
            warn_of_extreme(formula, self.findings)
            state.formula, state.blocks = None, Condition(formula, self.states).blocks(outside)
        else:
            state.formula = self._simplified(formula, outside, context)

    def state_of(self, formula: s.Node, keys: list[str], context: list[s.Node]) -> s.Side:
        """Make a hidden state of `formula`, and give the term that reads it."""
        if isinstance(formula, s.Operation) and formula.operator in _TIMERS:
            formula = self._timer(formula, keys, context)
        if isinstance(formula, s.Side) and self.hidden.has(formula) and traverse.variables(formula) == keys:
            return formula
        state, term = self.hidden.new(formula.place, keys)
        self.define(state, formula, context)
        return term

    def _simplified(self, node: s.Node, outside: list[str], context: list[s.Node]) -> s.Node:
        if isinstance(node, s.Side):
            return node
        shared = [name for name in traverse.variables(node) if name in outside]
        if isinstance(node, s.Lookup) or is_test(node):
            if self._has_windows_only(node):
                return self.state_of(node, shared, context)
            return self._condition(node, outside, context)
        operator = node.operator if isinstance(node, s.Operation) else ""
        if not isinstance(node, s.Operation) or operator not in (*_LOGIC, "all", *_TIMERS):
            raise fault(
                node.place, f"'{node.place.text}' is neither true nor false", "compare it, as in ... > 3"
            )
        if operator in _LOGIC:
            return self._logic(node, outside, context)
        if operator == "all":
            return self._all(node, shared, context)
        return self._timer(node, outside, context)

    def _logic(self, node: s.Operation, outside: list[str], context: list[s.Node]) -> s.Node:
        operands = node.operands
        if node.operator == "and":
            context = context + conjuncts(node)
            # A condition takes in the lookup that gives it a variable.
            needed = {name for one in operands if is_test(one) for name in self._lacking(one)}
            operands = [
                one
                for one in operands
                if not (isinstance(one, s.Lookup) and needed & {*traverse.variables(one)})
            ]
        rests = [_joining([other for other in operands if other is not one]) for one in operands]
        parts = [
            self._simplified(one, outside + rest, context) for one, rest in zip(operands, rests, strict=True)
        ]
        return replace(node, operands=parts)

    def _has_windows_only(self, node: s.Node) -> bool:
        """Whether it compares aggregates, and reads nothing else."""
        if not traverse.find(s.Aggregate, node) or traverse.find(s.KeyCount, node):
            return False
        condition = Condition(node, self.states)
        return not (condition.readings or condition.unbound())

    def _lacking(self, test: s.Node) -> list[str]:
        return Condition(test, self.states).unbound()

    def _all(self, node: s.Operation, shared: list[str], context: list[s.Node]) -> s.Node:
        members, each = node.operands
        exception = s.Operation(node.place, "and", [members, s.Operation(node.place, "not", [each])])
        unless = s.Operation(node.place, "not", [self.state_of(exception, shared, context)])
        grouped = [name for name in shared if name in traverse.variables(members)]
        return s.Operation(node.place, "and", [self.state_of(members, grouped, context), unless])

    def _condition(self, node: s.Node, outside: list[str], context: list[s.Node]) -> s.Node:
        condition = Condition(self._with_counts(node, outside), self.states)
        others = [one for one in context if one is not node]
        for name in condition.unbound():
            if name in condition.unbound() and not self._bind(
                name, condition, others, isinstance(node, s.Lookup)
            ):
                place = next(one.place for one in traverse.find(s.Variable, node) if one.name == name)
                raise fault(
                    place, f"?{name} has no value here", "bind it in a term or a lookup, joined by `and`"
                )
        if not condition.readings and not traverse.find(s.Aggregate, node):
            raise fault(
                node.place, "this reads no attribute, so it never changes", "join it to a term with `and`"
            )
        if (term := condition.as_term()) is not None:
            return term
        counted = traverse.variables(
            [one.pattern.sides for one in traverse.find(s.Aggregate, condition.tests)]
        )
        stars = count()
        condition.readings = [_with_variables(side, stars) for side in condition.readings]
        keys = list(dict.fromkeys(condition.keys + [name for name in counted if name in outside]))
        state, side = self.hidden.new(node.place, keys)
        state.blocks = condition.blocks(keys)
        terms = [
            s.Anything(node.place) if name.startswith(_STAR) else one.term
            for name, one in zip(keys, side.arguments, strict=True)
        ]
        return replace(side, arguments=[s.Argument(node.place, None, term) for term in terms])

    def _bind(self, name: str, condition: Condition, context: list[s.Node], is_optional: bool) -> bool:
        """Have the condition read what gives a variable its value. A lookup can also bind it itself."""
        for side in (side for one in context for side in self._sides(one)):
            if name in traverse.variables(side):
                condition.add(side)
                return True
        lookups = [one for one in context if isinstance(one, s.Lookup) and name in traverse.variables(one)]
        if lookups and not is_optional:
            fresh = [one for one in lookups if one not in condition.tests]
            # As in a chronicle, the first that is written gives a variable to the others.
            taken = condition.tests + fresh
            condition.tests[:-1] = [one for one in dict.fromkeys(context) if one in taken]
            counted = traverse.variables(traverse.find(s.Aggregate, condition.tests))
            for key in traverse.variables(fresh):
                if key not in traverse.variables(condition.readings):
                    self._bind(key, condition, context, key in counted)
        return bool(lookups) or is_optional

    def _sides(self, node: s.Node) -> list[s.Side]:
        """The attributes that must have a value if `node` holds."""
        if is_test(node):
            return [replace(side, values=()) for side in Condition(node, self.states).readings]
        return [node] if isinstance(node, s.Side) else []

    def _with_counts(self, node: s.Node, outside: list[str]) -> s.Node:
        """With a state in the place of each `count(STATE)`."""

        def counted(one: s.Node) -> s.Node:
            if not isinstance(one, s.KeyCount):
                return one
            member = _with_variables(one.state, count())
            variables = traverse.variables(member.arguments)
            if not (own := [name for name in variables if name not in outside]):
                problem = "this leaves no argument to count over"
                raise fault(
                    one.place, problem, "give it a variable that the head lacks, as in count(open[?case])"
                )
            keys = [name for name in traverse.variables(member) if name in outside]
            return timers.counted(self.hidden, one.place, keys, self.state_of(member, keys + own, []))

        rewritten: s.Node = traverse.rewritten(node, counted) if traverse.find(s.KeyCount, node) else node
        return rewritten

    def _timer(self, node: s.Operation, outside: list[str], context: list[s.Node]) -> s.Side:
        place, first, last = node.place, node.operands[0], node.operands[-1]
        if node.operator == "for" and isinstance(last, s.WorkingTime):
            held = self.state_of(first, [name for name in _keys(first) if name in outside], context)
            return self._timer(replace(node, operator="total", operands=[held, last, held]), outside, context)
        shared = outside + [name for name in _joining([first]) if name in _joining([last])]
        keys = [name for name in _keys(first) if name in shared]
        if node.operator == "for":
            held = self.state_of(first, keys, context)
            return timers.lasting(self.hidden, place, keys, held, self._duration(last))
        if later := [name for name in _keys(last) if name in outside and name not in keys]:
            if node.operator == "until":
                problem = f"?{later[0]} stands after `until`, and not before it"
                raise fault(last.place, problem, "say of which key it starts, or write * for any")
            keys += later
        own = [name for name in _keys(last) if name in keys]
        context = context + [one for one in traverse.find(s.Lookup, first) if one not in context]
        if node.operator == "total":
            duration, calendar = node.operands[1], None
            if isinstance(duration, s.WorkingTime) and not duration.in_days:
                calendar = duration.calendar
                duration = duration.amount
            stretch = self.state_of(last, own, context)
            both = s.Operation(first.place, "and", [first, stretch])
            run = stretch if first is last else self.state_of(both, keys, context)
            timer = s.Timer(place, "total", [run, stretch], self._duration(duration), calendar)
            return timers.total(self.hidden, timer, keys)
        # A state cannot hold just because nothing does, so such an end is read from its opposite.
        opposite = _holds_of_nothing(last)
        stop = self.state_of(s.Operation(last.place, "not", [last]) if opposite else last, own, context)
        held = self.state_of(first, keys, context)
        going = stop if opposite else s.Operation(last.place, "not", [stop])
        start = self.state_of(s.Operation(first.place, "and", [held, going]), keys, [])
        timer = s.Timer(place, "until not" if opposite else "until", [held, stop], None)
        return timers.latched(self.hidden, timer, keys, start, opposite)

    def _duration(self, node: s.Node) -> s.Node:
        if isinstance(node, s.WorkingTime):
            raise fault(node.place, "`for` counts working hours, not working days", "as in for 24h of office")
        return s.Duration(node.place, fixed_duration(node, "for", self.unit))


def _with_variables(side: s.Side, numbers: Iterator[int]) -> s.Side:
    """With a variable of its own for each `*`, so that each key is followed apart."""
    arguments = [
        replace(one, term=s.Variable(one.place, f"{_STAR}{next(numbers)}"))
        if isinstance(one.term, s.Anything)
        else one
        for one in side.arguments
    ]
    return replace(side, arguments=arguments)


def _keys(formula: s.Node) -> list[str]:
    """Its variables, without those that only a lookup or a condition has."""
    in_lookups = traverse.find(s.Side, traverse.find(s.Lookup, formula))
    return traverse.variables([side for side in traverse.find(s.Side, formula) if side not in in_lookups])


def _joining(formulas: list[s.Node]) -> list[str]:
    """Their variables, without those that are only measured, counted over, or run through by `all`."""
    names: list[str] = []
    for node in formulas:
        if isinstance(node, s.Operation):
            names += [] if node.operator == "all" else _joining(node.operands)
        elif isinstance(node, s.Aggregate):
            measured = traverse.variables(node.variable, node.others)
            names += [name for name in traverse.variables(node) if name not in measured]
        elif not isinstance(node, s.KeyCount) or traverse.find(s.Anything, node.state.arguments):
            names += traverse.variables(node)
    return names


def is_test(node: s.Node) -> bool:
    if not isinstance(node, s.Operation):
        return False
    # `1 < x < 3` and `x not in {1, 3}` are each one test, whose parts all have its place.
    is_one = node.operator in _LOGIC and all(
        one.place is node.place and is_test(one) for one in node.operands
    )
    return is_one or node.operator in _TESTS


def _holds_of_nothing(node: s.Node) -> bool:
    if not isinstance(node, s.Operation) or node.operator not in _LOGIC or is_test(node):
        return False
    values = [_holds_of_nothing(operand) for operand in node.operands]
    return not values[0] if node.operator == "not" else all(values) if node.operator == "and" else any(values)
