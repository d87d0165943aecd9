"""Resolves the expressions, patterns and ranges of one rule, against its variables and time points.

Time stays in exact nanoseconds for as long as only times are added and compared. Where it meets
a plain number, an explicit `to_units` or `to_nanoseconds` is put in.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from chronicle.compiler import model as m
from chronicle.compiler.network import END, START, Moment
from chronicle.compiler.passes.declare import Declared
from chronicle.compiler.resolution.calls import argument_kinds, check_setting
from chronicle.compiler.resolution.linear import conjuncts, linear
from chronicle.compiler.resolution.selectors import event_selector, plain_selector, timeline_selector
from chronicle.events.time import INFINITY, to_number
from chronicle.events.values import FALSE, TRUE, canonical
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.advice import for_stray
from chronicle.language.builder import INFINITIES
from chronicle.language.diagnostics import did_you_mean, fault
from chronicle.language.functions import FUNCTIONS, GIVING_TIME, KEEPING_TIME, OPERATIONS, PREDICATES
from chronicle.language.literals import constant, duration, plain, unquoted

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_TRUTHS = {*COMPARISONS, *PREDICATES, "and", "or", "not", "in", "holds"}


@dataclass
class Namespace:
    """What the statements of one rule can refer to."""

    declared: Declared
    points: list[str] = field(default_factory=list)
    bound: set[str] = field(default_factory=set)
    limits: dict[str, tuple[int, int]] = field(default_factory=dict)  # of variables read as durations

    instants: set[str] = field(default_factory=set)  # the points at which events happen

    def condition(self, node: s.Node, visible: set[str]) -> s.Node:
        truthful = (
            node.operator in _TRUTHS
            if isinstance(node, s.Operation)
            else isinstance(node, (s.Variable, s.Lookup))
        )
        if not truthful and node.place.text.lower() not in (TRUE, FALSE):
            raise fault(
                node.place,
                f"'{node.place.text}' is neither a statement nor a condition",
                for_stray(node.place),
            )
        return self.value(node, visible)

    def value(self, node: s.Node, visible: set[str], text: bool = True) -> s.Node:
        """`node` as a plain value. With `text`, a bare word that is no time point is a constant."""
        if text and isinstance(node, s.Name) and node.text not in (*self.points, START, END):
            return s.Constant(node.place, canonical(node.text))
        resolved, timed = self._resolve(node, visible)
        return s.Operation(node.place, "to_units", [resolved]) if timed else resolved

    def _nanoseconds(self, node: s.Node, visible: set[str]) -> s.Node:
        resolved, timed = self._resolve(node, visible)
        return resolved if timed else s.Operation(node.place, "to_nanoseconds", [resolved])

    def _timed(self, node: s.Node) -> bool:
        if isinstance(node, s.Operation):
            return node.operator in GIVING_TIME or (
                node.operator in KEEPING_TIME and any(map(self._timed, node.operands))
            )
        if isinstance(node, s.Aggregate):
            return node.function == "duration"
        return isinstance(node, s.Duration) or (
            isinstance(node, s.Name) and node.text in (*self.points, START, END)
        )

    def _resolve(self, node: s.Node, visible: set[str]) -> tuple[s.Node, bool]:
        """The resolved expression, and whether it is in nanoseconds."""
        match node:
            case s.Variable():
                self.require(node, visible)
            case s.Number():
                return s.Constant(node.place, plain(node.value)), False
            case s.Duration():
                return s.Constant(node.place, node.nanoseconds), True
            case s.Name() if node.text in INFINITIES:
                return s.Constant(node.place, math.inf), False
            case s.Operation(operator="negate", operands=[s.Name(text=text)]) if text in INFINITIES:
                return s.Constant(node.place, -math.inf), False
            case s.Name():
                return m.Instant(node.place, self.point(node)), True
            case s.Aggregate(function="duration"):
                return self._duration(node, visible), True
            case s.Aggregate():
                return self._aggregate(node, visible), False
            case s.Lookup():
                return self.lookup(node, visible), False
            case s.Operation():
                return s.Operation(node.place, *self._operation(node, visible)), self._timed(node)
        return node, False

    def _operation(self, node: s.Operation, visible: set[str]) -> tuple[str, list[s.Node]]:
        operator, operands = node.operator, node.operands
        if operator == "holds":
            return operator, self._in_turn(operands, visible)
        if operator in ("and", "or", "not"):
            return operator, [self.condition(operand, visible) for operand in operands]
        if operator in COMPARISONS:
            return self._comparison(operator, operands, visible)
        if operator == "in" and isinstance(operands[1], s.Variable):
            return "in_list", [self._word(operand, visible) for operand in operands]
        if operator == "in":
            members = self.declared.members(operands[1])
            return "in_set", [self.value(operands[0], visible), *members, *self._durations(members)]
        kinds = argument_kinds(node) if operator in OPERATIONS else "n" * len(operands)
        exact = (operator in KEEPING_TIME and self._timed(node)) or (
            operator == "/" and all(map(self._timed, operands))
        )
        readers = {"t": self._word, "c": self._word, "v": self._word, "k": self._word, "i": self._nanoseconds}
        readers["n"] = (
            self._nanoseconds if exact else lambda node, visible: self.value(node, visible, text=False)
        )
        resolved = [readers[kind](operand, visible) for kind, operand in zip(kinds, operands, strict=True)]
        for kind, operand in zip(kinds, resolved, strict=True):
            if kind in "tc" and isinstance(operand, s.Constant):  # as text, "1.0" is not "1"
                operand.value = unquoted(operand.place.text)
            if kind == "c":
                check_setting(operator, operand)
        return operator, resolved

    def _in_turn(self, conditions: list[s.Node], visible: set[str]) -> list[s.Node]:
        """A lookup gives its variables to the conditions after it."""
        resolved = []
        for condition in conditions:
            resolved.append(self.condition(condition, visible))
            visible = visible.union(traverse.variables(condition) if isinstance(condition, s.Lookup) else ())
        return resolved

    def _duration(self, node: s.Aggregate, visible: set[str]) -> m.Aggregate:
        assert isinstance(node.range, s.Range)
        selector = timeline_selector(node.pattern.sides[0], self.declared)
        pattern = self.pattern(node.pattern, visible, [selector])
        return m.Aggregate(
            node.place, node.function, None, pattern, self.plain_range(node.range, "`duration`")
        )

    def _durations(self, members: list[s.Constant]) -> list[s.Constant]:
        """In a set, 5min is that text, and also that many time units."""
        amounts = []
        for member in members:
            with suppress(ValueError):
                if isinstance(member.value, str) and member.place.text[-1].isalpha():
                    amount = to_number(duration(member.place.text, self.declared.unit), self.declared.unit)
                    amounts.append(s.Constant(member.place, amount))
        return amounts

    def _word(self, node: s.Node, visible: set[str]) -> s.Node:
        """Where only a plain value makes sense, `start` and `end` are constants, and 007 is text."""
        if isinstance(node, s.Name) and node.text not in self.points:
            return s.Constant(node.place, canonical(node.text))
        return (
            constant(node.place.text, node.place) if isinstance(node, s.Number) else self.value(node, visible)
        )

    def _comparison(self, sign: str, operands: list[s.Node], visible: set[str]) -> tuple[str, list[s.Node]]:
        words = [
            operand for operand in operands if isinstance(operand, s.Name) and operand.text not in self.points
        ]
        others = [operand for operand in operands if operand not in words]
        for word in words:
            if (
                sign not in ("=", "!=")
                and others
                and word.text not in (START, END, *INFINITIES)
                and not self._timed(others[0])
            ):
                fix = f'write ?{word.text} for a variable, or "{word.text}" to compare with that text'
                raise fault(
                    word.place,
                    f"'{word.text}' is not a number, a variable or a time point",
                    did_you_mean(word.text, self.points, fix),
                )
        against_text = words and others and not self._timed(others[0]) and not _numeric(others[0])
        if against_text and sign in ("=", "!="):
            return sign, [self._word(operand, visible) for operand in operands]
        if any(map(self._timed, operands)):
            for text in (operand for operand in operands if isinstance(operand, s.Constant)):
                raise fault(
                    text.place, "a time cannot be compared with text", f"write time({text.place.text})"
                )
            return sign, [self._nanoseconds(operand, visible) for operand in operands]
        if sign in ("=", "!=") and any(map(_numeric, operands)):
            sign = f"number{sign}"
        return sign, [self.value(operand, visible, text=False) for operand in operands]

    def _aggregate(self, node: s.Aggregate, visible: set[str]) -> m.Aggregate:
        pattern = self.pattern(node.pattern, visible)
        taken = [node.variable, *node.others] if node.variable else []
        for variable in taken:
            _check_own(variable, node, visible)
        if not isinstance(node.range, s.Range):
            start = "" if isinstance(node.range, s.LastEvents) else "after T - "
            fix = f"in a chronicle, write ({start}{node.range.place.text}, through T)"
            raise fault(node.range.place, "`last` is for the formula of a state", fix)
        if node.range.count and pattern.conditions:
            problem = "the last events of a key cannot depend on another event"
            raise fault(
                pattern.conditions[0].place, problem, "use only this pattern's own variables in its `where`"
            )
        first, *others = [variable.name for variable in taken] or [""]
        percent = _percent(node.percent) if node.percent else Decimal(50)
        return m.Aggregate(
            node.place, node.function, first or None, pattern, self.range(node.range), others, percent
        )

    def lookup(self, node: s.Lookup, visible: set[str]) -> m.Lookup:
        side, *more = node.pattern.sides
        if more or side.path is None or side.values or any(one.field is None for one in side.arguments):
            raise fault(
                node.place, "`lookup` reads one table, by the names of its columns", "as in hosts[name=?h]"
            )
        selector = plain_selector(None, side, self.declared)
        return m.Lookup(node.place, ".".join(side.path), self.pattern(node.pattern, visible, [selector]))

    def pattern(self, node: s.Pattern, given: set[str], sides: list[m.Selector] | None = None) -> m.Pattern:
        """A pattern that is consulted when the variables `given` have their values."""
        sides = sides or [event_selector(side, self.declared) for side in node.sides]
        by_side = [m.names([term for _, term in side.slots]) for side in sides]
        own = list(dict.fromkeys(name for names in by_side for name in names))
        shared = given | set(traverse.variables(node.where))
        for side, names in zip(node.sides, by_side, strict=True):
            if missing := [name for name in own if name in shared and name not in names]:
                problem = f"this side of `or` does not bind ?{missing[0]}, which is used elsewhere"
                raise fault(side.place, problem, "each side must bind the same shared variables")
        pattern = m.Pattern(node.place, sides, own, [name for name in own if name in given])
        for part in conjuncts(node.where):
            condition = self.condition(part, given | set(own))
            nodes = list(m.walk(condition))
            local = all(inner.name in own for inner in nodes if isinstance(inner, s.Variable))
            local &= not any(isinstance(inner, (m.Instant, m.Aggregate, m.Lookup)) for inner in nodes)
            (pattern.filters if local else pattern.conditions).append(condition)
        return pattern

    def range(self, node: s.Range) -> m.Range:
        range = m.Range(self.moment(node.first), self.moment(node.last), node.after, node.through)
        range.between = node.between
        for end in (node.first, node.last) if node.between else ():
            if end.place.text not in self.instants:
                raise fault(
                    end.place, "`between` takes the time points of two events", "or write (after A, B)"
                )
        if node.count:
            range.count = count_of(
                node.count, "a count of events is a whole number from 1 to 100,000", 1, 100_000
            )
        return range

    def plain_range(self, node: s.Range, reader: str) -> m.Range:
        if node.between or node.count:
            raise fault(node.place, f"{reader} takes a range of time", "as in (A, B)")
        return self.range(node)

    def moment(self, node: s.Node) -> Moment:
        total = linear(node, self.declared.unit)
        if (
            not total
            or list(total.points.values()) != [1]
            or list(total.variables.values()) not in ([], [1], [-1])
        ):
            raise fault(
                node.place, "a time point is needed here, plus or minus a duration", "as in T0 or T0 + 5min"
            )
        if total.infinite:
            raise fault(node.place, "a range must be finite", "give it a duration, as in T0 + 30d")
        (point,) = total.points
        if not total.variables:
            return Moment(point, total.constant)
        ((name, sign),) = total.variables.items()
        self.require(next(one for one in traverse.find(s.Variable, node) if one.name == name), self.bound)
        least, most = self.limits.get(name, (-INFINITY, INFINITY))
        if most >= INFINITY:
            raise fault(
                node.place, f"nothing limits the duration ?{name}", f"add a condition such as ?{name} <= 30d"
            )
        return Moment(point, total.constant, name, sign, *sorted((sign * least, sign * most)))

    def point(self, name: s.Name) -> str:
        if name.text not in (*self.points, START, END):
            usual = f"if it is a field, bind it with [{name.text}=?{name.text}] and write ?{name.text}"
            problem = f"no event fixes the time point '{name.text}', and no range, emit or head uses it"
            raise fault(name.place, problem, did_you_mean(name.text, self.points, usual))
        return name.text

    def require(self, variable: s.Variable, visible: set[str]) -> None:
        if variable.name not in visible:
            fix = "bind it in an `event`, as the value of a `hold`, or with `let`"
            fix = did_you_mean(f"?{variable.name}", [f"?{name}" for name in visible]) or fix
            raise fault(variable.place, f"?{variable.name} has no value here", fix)


def _check_own(variable: s.Variable, aggregate: s.Aggregate, visible: set[str]) -> None:
    name, function = variable.name, aggregate.function
    if name in visible:
        problem = f"?{name} has one value in the whole rule, so `{function}` would see only that"
        raise fault(variable.place, problem, f"give the aggregate a variable of its own, such as ?{name}2")
    if any(name not in traverse.variables(side) for side in aggregate.pattern.sides):
        fix = f"bind it in the pattern, as in {function}(?x, reading[value=?x], range)"
        raise fault(variable.place, f"the pattern does not bind ?{name}", fix)


def count_of(node: s.Node, problem: str, least: int = 0, most: int = 10**15) -> int:
    if not (isinstance(node, s.Number) and least <= node.value <= most and node.value == int(node.value)):
        raise fault(node.place, problem, "as in occurs(3, oo, pattern, range), or (last 3 events, through T)")
    return int(node.value)


def _percent(node: s.Node) -> Decimal:
    if not isinstance(node, s.Number) or node.value > 100:
        fix = "as in percentile(95, ?x, reading[value=?x], range)"
        raise fault(node.place, "a percentile is a number from 0 to 100", fix)
    return node.value


def _numeric(node: s.Node) -> bool:
    if isinstance(node, s.Operation):
        return (
            node.operator not in FUNCTIONS or FUNCTIONS[node.operator].gives == "number"
        ) and node.operator not in _TRUTHS
    return isinstance(node, s.Number) or (
        isinstance(node, s.Aggregate) and node.function not in ("first", "last")
    )
