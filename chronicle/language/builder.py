"""Builds the syntax tree from Lark's parse tree: one method for each rule of the grammar."""

from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from typing import Any

from lark import Token, Tree

from chronicle.events.values import canonical
from chronicle.language import literals, opening_hours, traverse
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings, Place, did_you_mean, fault
from chronicle.language.functions import check_function

DEEPEST = 100
INFINITIES = ("oo", "inf")

# Each relation of (S1, E1) to (S2, E2), as comparisons of the ends 0 to 3.
_ALLEN = {
    "before": "1<2",
    "meets": "1=2",
    "overlaps": "0<2 2<1 1<3",
    "starts": "0=2 1<3",
    "during": "2<0 1<3",
    "finishes": "2<0 1=3",
    "equals": "0=2 1=3",
    "after": "3<0",
    "met_by": "3=0",
    "overlapped_by": "2<0 0<3 3<1",
    "started_by": "0=2 3<1",
    "contains": "0<2 3<1",
    "finished_by": "0<2 1=3",
}


def _absolute_gap(node: s.Node) -> s.Node | None:
    """The difference in abs(T1 - T0): a limit on that is two bounds, which the network can use."""
    match node:
        case s.Operation(
            operator="abs", operands=[s.Operation(operator="-", operands=[s.Name(), s.Name()]) as gap]
        ):
            return gap
    return None


class Builder:
    def __init__(self, file: str, source: str) -> None:
        self._file = file
        self._source = source

    def build(self, tree: Any, depth: int = 0) -> Any:
        if not isinstance(tree, Tree):
            return tree
        at = Place(self._file, self._source, tree.meta.start_pos, tree.meta.end_pos, tree.meta.line)
        if depth > DEEPEST:
            raise fault(at, f"this is nested more than {DEEPEST} deep", "name its parts with let")
        if tree.data != "body":
            return getattr(self, tree.data)(at, *[self.build(child, depth + 1) for child in tree.children])
        statements: list[s.Node] = []
        findings = Findings()
        for child in tree.children:
            with findings:
                built = self.build(child, depth + 1)
                statements += built if isinstance(built, list) else [built]
        findings.stop_on_errors()  # without one of its statements, a rule would get false errors
        return statements

    def _at(self, token: Token) -> Place:
        return Place(self._file, self._source, token.start_pos or 0, token.end_pos or 0, token.line or 1)

    def _name(self, token: Token) -> s.Name:
        return s.Name(self._at(token), str(token))

    # Declarations

    def domain(self, at: Place, path: list[str], values: s.Operation) -> s.Domain:
        return s.Domain(at, ".".join(path), [v for v in values.operands if isinstance(v, s.Constant)])

    def message(self, at: Place, *parts: Any) -> s.Message:
        attribute = isinstance(parts[0], Token)
        path, arguments, *conditions = parts[attribute:]
        terms = self._positions(arguments)
        fields = [term.name for term in terms if isinstance(term, s.Variable)]
        if len(set(fields)) < len(terms):
            raise fault(at, "a declaration names each position with a variable of its own", "as in m[?a, ?b]")
        return s.Message(at, ".".join(path), fields, conditions, attribute)

    def chronicle(self, at: Place, private: Token | None, head: s.Head, body: list[s.Node]) -> s.Chronicle:
        return s.Chronicle(at, head, body, bool(private))

    def head(self, at: Place, path: list[str], arguments: Any, point: Token | None) -> s.Head:
        return s.Head(at, ".".join(path), self._positions(arguments), self._name(point) if point else None)

    def state_head(self, at: Place, path: list[str], arguments: Any, value: s.Term | None) -> s.Head:
        return s.Head(at, ".".join(path), self._positions(arguments), value=value)

    def _positions(self, arguments: list[s.Argument] | None) -> list[s.Term]:
        for argument in arguments or ():
            if argument.field or isinstance(argument.term, s.Anything):
                raise fault(
                    argument.place, "only variables and constants can stand here", "as in name[?a, ?b]"
                )
        return [argument.term for argument in arguments or ()]

    def state(self, at: Place, private: Token | None, head: s.Head, *written: Any) -> s.State:
        parts = [part for part in written if not isinstance(part, tuple)]
        blocks = [part for part in parts if isinstance(part, s.Block)]
        expiries = [part for part in parts if isinstance(part, s.Policy)]
        if len(expiries) > 1:
            raise fault(expiries[1].place, "a state has one `expires`")
        formula = next((part for part in parts if not isinstance(part, (s.Block, s.Policy, list))), None)
        state = s.State(at, head, blocks, expiries[0].duration if expiries else None, formula)
        state.parameters = [one for part in written if isinstance(part, tuple) for one in part]
        metas = [part for part in parts if isinstance(part, list)]
        state.private, state.meta = (
            bool(private),
            [entry for one in metas for entry in one] if metas else None,
        )
        return state

    def const(self, at: Place, name: Token, value: s.Node) -> s.Node:
        if isinstance(value, s.Operation) and value.operator == "set":
            return self.domain(at, [str(name)], value)
        if loose := traverse.find(s.Variable, value):
            raise fault(loose[0].place, "a constant cannot use a variable")
        return s.Const(at, str(name), value)

    def calendar(self, at: Place, name: Token, *settings: tuple[Place, list[Place]]) -> s.Calendar:
        return s.Calendar(at, str(name), self._at(name), opening_hours.calendar(at, list(settings)))

    def setting(self, at: Place, name: Token, *values: Token) -> tuple[Place, list[Place]]:
        return self._at(name), [self._at(value) for value in values]

    def block(self, at: Place, kind: Token, weight: s.Node | None, body: list[s.Node]) -> s.Block:
        return s.Block(at, str(kind), body, weight)

    def expires(self, at: Place, duration: s.Node) -> s.Policy:
        return s.Policy(at, "expires", duration)

    # Models and plans

    def _head(self, name: Token, arguments: Any, value: s.Term | None = None) -> s.Head:
        return s.Head(self._at(name), str(name), self._positions(arguments), value=value)

    def _body(self, parts: tuple[Any, ...]) -> list[s.Node]:
        return [one for part in parts for one in (part if isinstance(part, tuple) else [part])]

    def model(self, at: Place, name: Token, *parts: Any) -> s.Model:
        return s.Model(at, str(name), self._head(name, None), self._body(parts))

    def plan(self, at: Place, name: Token, arguments: Any, *parts: Any) -> s.Plan:
        return s.Plan(at, str(name), self._head(name, arguments), self._body(parts))

    def parameter(self, at: Place, name: Token, value: s.Node) -> tuple[s.Parameter, ...]:
        return (s.Parameter(at, str(name), value),)

    def inertia(self, at: Place, *sides: s.Parameter) -> tuple[s.Parameter, ...]:
        return sides

    def persistence(self, at: Place, side: Token, weight: s.Node) -> s.Parameter:
        if side not in ("on", "off"):
            raise fault(at, "inertia is `on` or `off`", "as in inertia on 0.8, off hard")
        return s.Parameter(at, str(side), weight)

    def strength(self, at: Place, minus: Token | None, amount: s.Node) -> s.Node:
        # The place stays the whole of what is written, also when a constant is put in.
        return s.Operation(at, "negate" if minus else "+", [amount])

    def hidden(self, at: Place, name: Token, arguments: Any, _: Token | None, values: Any) -> s.Atom:
        return s.Atom(at, self._head(name, arguments), values and values.operands)

    def seen(self, at: Place, name: Token, arguments: Any, source: s.Node) -> s.Atom:
        return s.Atom(at, self._head(name, arguments), source=source)

    def individuals(self, at: Place, *parts: Any) -> s.Individuals:
        return s.Individuals(at, list(parts[:-2]), str(parts[-1]))

    def weighted(self, at: Place, weight: s.Node, formula: s.Node) -> s.Weighted:
        return s.Weighted(at, weight, formula)

    def iff(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "<->", list(operands))

    def implies(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "->", list(operands))

    def claimed(self, at: Place, previous: Token | None, name: Token, arguments: Any, value: Any) -> s.Claim:
        return s.Claim(at, self._head(name, arguments, value), bool(previous))

    def goal(self, at: Place, name: Token, share: Token | None, *ways: s.Way) -> s.Subplan:
        return s.Subplan(at, str(name), list(ways), True, self._share(share))

    def subplan(self, at: Place, name: Token, *ways: s.Way) -> s.Subplan:
        return s.Subplan(at, str(name), list(ways))

    def way(self, at: Place, share: Token | None, *parts: s.Pattern) -> s.Way:
        return s.Way(at, self._share(share), list(parts))

    def _share(self, token: Token | None) -> s.Node | None:
        return self.numeral(self._at(token), token) if token else None

    # Statements

    def event(self, at: Place, rare: Token | None, pattern: s.Pattern, when: s.Node) -> s.Event:
        return s.Event(at, pattern, when, rare=bool(rare))

    def neighbour(
        self, at: Place, kind: Token, pattern: s.Pattern, when: Any, way: Token, anchor: Token
    ) -> s.Event:
        expected = "after" if kind == "next" else "before"
        if way != expected:
            raise fault(self._at(way), f"`{kind}` goes with `{expected}`", f"write {expected} {anchor}")
        point = self._name(when) if isinstance(when, Token) else when
        return s.Event(at, pattern, point, anchor=self._name(anchor), forward=kind == "next")

    def noevent(self, at: Place, pattern: s.Pattern, range: s.Range) -> s.Occurs:
        return s.Occurs(at, s.Number(at, Decimal()), s.Number(at, Decimal()), pattern, range)

    def occurs(self, at: Place, least: s.Node, most: s.Node, pattern: s.Pattern, range: s.Range) -> s.Occurs:
        return s.Occurs(at, least, most, pattern, range)

    def limit(self, at: Place, token: Token) -> s.Node:
        is_whole = token.isascii() and token.isdigit()
        return s.Number(at, Decimal(token)) if is_whole else self._name(token)

    def span(self, at: Place, token: Token) -> s.Node:
        return self._name(token) if token.type == "NAME" else self.numeral(at, token)

    def hold(
        self, at: Place, formula: s.Node, where: s.Node | None, before: Token | None, when: s.Node
    ) -> s.Node:
        if before and isinstance(when, s.Range):
            raise fault(at, "`before` takes one time point, not a range")
        if isinstance(formula, s.Side):
            place = replace(formula.place, end=(where or formula).place.end)
            return s.Hold(at, s.Pattern(place, [formula], where), when, bool(before))
        if where:
            raise fault(where.place, "`where` follows a single attribute", "join it to the rest with `and`")
        return s.Reading(at, formula, when, True, bool(before))

    def allen(self, at: Place, one: s.Range, relation: Token, other: s.Range) -> list[s.Assertion]:
        if relation not in _ALLEN:
            fix = did_you_mean(relation, _ALLEN, "they are " + ", ".join(_ALLEN))
            raise fault(self._at(relation), f"'{relation}' is not one of Allen's relations", fix)
        if any(end.after or end.through or end.count for end in (one, other)):
            raise fault(at, "`allen` compares plain intervals", "drop `after` and `through`")
        ends = [one.first, one.last, other.first, other.last]
        comparisons = [
            (sign, [ends[int(a)], ends[int(b)]]) for a, sign, b in map(tuple, _ALLEN[relation].split())
        ]
        return [s.Assertion(at, s.Operation(at, sign, operands)) for sign, operands in comparisons]

    def let(self, at: Place, variable: Token, value: s.Node) -> s.Let:
        return s.Let(at, self.variable(self._at(variable), variable), value)

    def assertion(self, at: Place, condition: s.Node) -> s.Assertion:
        return s.Assertion(at, condition)

    def policy(self, at: Place, kind: Token, duration: s.Node, *key: s.Variable) -> s.Policy:
        return s.Policy(at, str(kind), duration, list(key))

    def consume(self, at: Place, counted: Token | None) -> s.Policy:
        return s.Policy(at, "consume counted" if counted else "consume")

    def entry(self, at: Place, path: list[str], value: Any) -> s.Meta:
        return s.Meta(at, ".".join(path), getattr(value, "operands", value))

    def emit(self, at: Place, pattern: s.Pattern, when: s.Node) -> s.Emit:
        return s.Emit(at, pattern, when)

    def action(self, at: Place, text: Token) -> s.Action:
        return s.Action(at)

    def timepoints(self, at: Place, *names: Token) -> list[s.Name]:
        return [self._name(name) for name in names]

    def _several(self, at: Place, *items: Any) -> list[Any]:
        return list(items)

    meta = when = variables = several = arguments = change = interval = _several

    def range(
        self, at: Place, after: Token | None, first: s.Node, through: Token | None, last: s.Node
    ) -> s.Range:
        return s.Range(at, first, last, bool(after), bool(through))

    def counted_range(self, at: Place, events: s.LastEvents, through: Token | None, last: s.Node) -> s.Range:
        return s.Range(at, last, last, False, bool(through), events.count)

    def between(self, at: Place, first: s.Name, last: s.Name) -> s.Range:
        return s.Range(at, first, last, True, False, between=True)

    def last_events(self, at: Place, count: s.Node) -> s.LastEvents:
        return s.LastEvents(at, count)

    # Formulas

    def for_(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "for", list(operands))

    def total(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "total", list(operands))

    def until(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "until", list(operands))

    def key_count(self, at: Place, word: Token, pattern: s.Pattern) -> s.KeyCount:
        if pattern.where or len(pattern.sides) > 1:
            raise fault(
                at, "without a window, `count` takes one state", "for events, add a window: last 10min"
            )
        return s.KeyCount(at, pattern.sides[0])

    def duration(self, at: Place, formula: s.Node, range: s.Range) -> s.Reading:
        return s.Reading(at, formula, range, False)

    def working_time(self, at: Place, amount: s.Node, word: Token, calendar: s.Name) -> s.WorkingTime:
        if word.type == "OF" and isinstance(amount, s.Duration) and "d" in amount.place.text:
            fix = f"write working days as in 3 days of {calendar.text}, or working hours as in 24h of {calendar.text}"
            raise fault(at, "`d` is 24 hours, which is not a working day", fix)
        return s.WorkingTime(at, amount, calendar, word.type == "DAYS_OF")

    # Patterns

    def pattern(self, at: Place, *parts: Any) -> s.Pattern:
        return s.Pattern(at, list(parts[:-1]), parts[-1])

    def side(self, at: Place, path: Any, arguments: Any, field: list[str] | None, values: Any) -> s.Side:
        values = tuple(values) if isinstance(values, list) else (values,) if values else ()
        type = None if isinstance(path, s.Anything) else path
        return s.Side(at, type, arguments or [], ".".join(field) if field else None, values)

    def argument(self, at: Place, path: list[str] | s.Anything | None, term: s.Term) -> s.Argument:
        if isinstance(path, s.Anything):
            return s.Argument(at, s.ALL_FIELDS, term)
        return s.Argument(at, ".".join(path) if path else None, term)

    def constant(self, at: Place, value: s.Constant | list[str]) -> s.Constant:
        return value if isinstance(value, s.Constant) else s.Constant(at, canonical(".".join(value)))

    def number(self, at: Place, minus: Token | None, digits: Token) -> s.Constant:
        return literals.constant((minus or "") + digits, at)

    def variable(self, at: Place, token: Token) -> s.Variable:
        return s.Variable(at, token.lstrip("?"), token.startswith("??"))

    def anything(self, at: Place, *star: Token) -> s.Anything:
        return s.Anything(at)

    def path(self, at: Place, *names: Token) -> list[str]:
        if at.text.count(".") > DEEPEST and at.source[at.end : at.end + 20].lstrip()[:1] in ("=", ":"):
            raise fault(at, f"this field is nested more than {DEEPEST} deep")
        return [literals.unquoted(str(name)) for name in names]

    # Expressions

    def set(self, at: Place, *members: s.Node) -> s.Operation:
        return s.Operation(at, "set", list(members))

    def or_(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "or", list(operands))

    def and_(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "and", list(operands))

    def not_(self, at: Place, operand: s.Node) -> s.Operation:
        return s.Operation(at, "not", [operand])

    def all_(self, at: Place, *operands: s.Node) -> s.Operation:
        return s.Operation(at, "all", list(operands))

    def chain(self, at: Place, *parts: Any) -> s.Operation:
        signs = ["=" if sign == "==" else str(sign) for sign in parts[1::2]]
        if len(parts) == 3 and signs[0] in ("<", "<=") and (gap := _absolute_gap(parts[0])):
            return self.chain(at, s.Operation(at, "negate", [parts[2]]), signs[0], gap, signs[0], parts[2])
        # An operand between two signs is in two links, so each chain inside it doubles its size.
        if len(parts) > 3 and len(traverse.find(s.Node, parts)) > 4 * len(at.text):
            raise fault(at, "too many comparisons are nested here", "name its parts with let")
        links = [
            s.Operation(at, sign, list(pair)) for sign, pair in zip(signs, pairwise(parts[::2]), strict=True)
        ]
        return links[0] if len(links) == 1 else self.and_(at, *links)

    def membership(self, at: Place, item: s.Node, word: Token, collection: Any) -> s.Operation:
        if isinstance(collection, list):
            opening, low, _, high, closing = collection
            words = [end for end in (low, high) if isinstance(end, (s.Name, s.Constant))]
            if (
                isinstance(item, s.Variable)
                and len(words) == 2
                and not {low.place.text, high.place.text} & {*INFINITIES}
            ):
                fix = f"for one of these values, write {{{low.place.text}, {high.place.text}}}"
                raise fault(at, "brackets make an interval, whose ends are numbers", fix)
            test = self.chain(
                at, low, "<=" if opening == "[" else "<", item, "<=" if closing == "]" else "<", high
            )
        else:
            test = s.Operation(at, "in", [item, collection])
        return test if word.type == "IN" else self.not_(at, test)

    def arithmetic(self, at: Place, left: s.Node, sign: Token, right: s.Node) -> s.Operation:
        return s.Operation(at, str(sign), [left, right])

    def sign(self, at: Place, sign: Token, operand: s.Node) -> s.Node:
        return operand if sign == "+" else s.Operation(at, "negate", [operand])

    def numeral(self, at: Place, token: Token) -> s.Node:
        return literals.quantity(token, at)

    def text(self, at: Place, token: Token) -> s.Constant:
        return s.Constant(at, canonical(literals.unquoted(token)))

    def name(self, at: Place, token: Token) -> s.Name:
        return s.Name(at, str(token))

    def call(self, at: Place, function: Token, *operands: s.Node) -> s.Operation:
        check_function(function, self._at(function))
        return s.Operation(at, str(function), list(operands))

    def lookup(self, at: Place, pattern: s.Pattern) -> s.Lookup:
        return s.Lookup(at, pattern)

    def aggregate(self, at: Place, function: Token, *parts: Any) -> s.Aggregate:
        *leading, pattern, range = parts
        taken = leading[-1] if leading else None
        if isinstance(taken, list) and function != "distinct":
            raise fault(at, f"`{function}` takes one variable", "only `distinct` takes several")
        variable, others = (taken[0], taken[1:]) if isinstance(taken, list) else (taken, [])
        percent = leading[0] if function == "percentile" else None
        return s.Aggregate(at, str(function), variable, pattern, range, others, percent)
