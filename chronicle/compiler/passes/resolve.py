"""Pass: turn the statements of a chronicle into events, time constraints and tests.

    event(a[k=?k], A)  event(b[k=?k, n=?n], B)  B - A <= 10  ?n > 3
    ->  events: a at A, b at B;  network: B - A <= 10;  tests: ?n > 3

It fills in a chronicle's `events`, `tests`, `variables`, policies, `emits` and the constraints of its `network`.
"""

import re
from collections import Counter
from dataclasses import replace

from chronicle.compiler import model as m
from chronicle.compiler.network import END, FINE, START, Constraint, Moment, Network
from chronicle.compiler.passes.declare import Declared
from chronicle.compiler.resolution.expressions import Namespace, count_of
from chronicle.compiler.resolution.linear import Linear, at_most_zero, conjuncts, fixed_duration
from chronicle.compiler.resolution.selectors import held_value, plain_selector, timeline_selector
from chronicle.compiler.resolution.survey import binders_of, duration_limits, ends_of, time_points
from chronicle.events.time import INFINITY
from chronicle.events.values import FALSE, printed
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.builder import INFINITIES
from chronicle.language.diagnostics import Findings, did_you_mean, fault
from chronicle.language.functions import GIVING_TEXT
from chronicle.language.literals import unquoted

MOST_POINTS = 100
MOST_STATEMENTS = 500
PLACEHOLDER = re.compile(r"\{\?(\w+)\}")


def resolve(node: s.Chronicle, kind: str, declared: Declared, findings: Findings) -> m.Chronicle:
    return _Resolver(node, kind, declared).resolve(findings)


def meta_value(value: s.Constant | list[s.Constant], scope: Namespace) -> object:
    if isinstance(value, list):
        return [meta_value(one, scope) for one in value]
    for name in PLACEHOLDER.findall(written := value.place.text):
        scope.require(s.Variable(value.place, name), scope.bound)
    return unquoted(written) if written[0] in "\"'" else printed(value.value)


class _Resolver:
    def __init__(self, node: s.Chronicle, kind: str, declared: Declared) -> None:
        self.node = node
        self.unit = declared.unit
        self.events = [statement for statement in node.body if isinstance(statement, s.Event)]
        self.assertions = [
            part for one in node.body if isinstance(one, s.Assertion) for part in conjuncts(one.condition)
        ]
        self.binders = binders_of(
            node.body, self.assertions, [] if kind == "terminated" else node.head.arguments
        )
        self.scope = Namespace(
            declared,
            time_points(node, self.unit),
            set(self.binders),
            duration_limits(self.assertions, self.unit),
            {ends_of(event)[1] for event in self.events},
        )
        point = node.head.point.text if node.head.point else None
        self.chronicle = m.Chronicle(node.head.place, node.head.name, node.head.arguments, point, kind)
        self.chronicle.variables = list(self.binders)
        self.chronicle.network = Network(self.scope.points)

    def resolve(self, findings: Findings) -> m.Chronicle:
        place = self.node.head.place
        if not self.events:
            raise fault(
                place, f"'{self.chronicle.name}' has no event", "it needs at least one, as in event(a, T)"
            )
        if (
            len(self.scope.points) > MOST_POINTS
            or len(self.events) > MOST_POINTS
            or len(self.node.body) > MOST_STATEMENTS
        ):
            limits = f"{MOST_POINTS} events, {MOST_POINTS} time points and {MOST_STATEMENTS} statements"
            raise fault(place, f"a chronicle may have {limits}", "build it from smaller chronicles")
        for variable in traverse.find(s.Variable, self.node.head.arguments):
            with findings:
                if self.chronicle.kind != "terminated":
                    self.scope.require(variable, self.scope.bound)
        for statement in self.node.body:
            with findings:
                self._statement(statement, findings)
        for assertion in self.assertions:
            stray = not isinstance(assertion, (s.Operation, s.Lookup))
            if not stray or all(error.line != assertion.place.line for error in findings.errors):
                with findings:
                    self._assertion(assertion)
        return self.chronicle

    def _statement(self, node: s.Node, findings: Findings) -> None:
        scope, chronicle = self.scope, self.chronicle
        if chronicle.kind != "chronicle" and isinstance(node, (s.Emit, s.Meta)):
            raise fault(node.place, "`emit` and `meta` belong in a chronicle, not in a block of a state")
        match node:
            case s.Event():
                self._event(node)
            case s.Occurs():
                chronicle.tests.append(self._occurs(node))
            case s.Hold():
                chronicle.tests += self._holds(node)
            case s.Let():
                chronicle.tests.append(self._let(node))
            case s.Policy():
                self._policy(node)
            case s.Emit():
                chronicle.emits.append(self._emit(node))
            case s.Meta():
                chronicle.meta[node.name] = meta_value(node.value, scope)
            case s.Range():
                chronicle.time.append(scope.moment(node.last))
            case s.Name():
                scope.point(node)
            case s.Action():
                findings.warn(node.place, "this action is skipped", "only `emit event(...)` has an effect")

    def _bound_by(self, node: s.Node) -> set[str]:
        return {name for name, binder in self.binders.items() if binder is node}

    def _constrain(self, earlier: str, later: str, bound: int, node: s.Node) -> None:
        self.chronicle.network.constraints.append(Constraint(earlier, later, bound, node.place))

    def _event(self, node: s.Event) -> None:
        start, point = ends_of(node)
        for side in node.pattern.sides:
            if (
                not (start or side.schedule)
                and len(side.values) < 2
                and (name := ".".join(side.path or ())) in self.scope.declared.states
            ):
                text = side.place.text.partition(":")[0]
                fix = f"write event({text}:(false, true), T) for its start, or event({text}, (S, E)) for all of it"
                raise fault(side.place, f"'{name}' is a state, which lasts", fix)
        uses = Counter(name for one in (self.node.head, *self.node.body) for name in traverse.variables(one))
        unshared = {name for name in traverse.variables(node.pattern.sides) if uses[name] == 1}
        pattern = self.scope.pattern(self._required(node.pattern), self.scope.bound - unshared)
        event = m.Occurrence(node.place, pattern, point, start, node.rare, forward=node.forward)
        if start:
            self._constrain(point, start, 0, node)
        if node.anchor:
            self._neighbour(node, node.anchor, event)
        else:
            self.chronicle.tests += [m.Condition(one.place, one) for one in pattern.conditions]
            pattern.keys, pattern.conditions = [], []
        self.chronicle.events.append(event)

    def _required(self, pattern: s.Pattern) -> s.Pattern:
        """A missing value equals nothing, so a variable that joins two events cannot be missing."""
        if len(self.events) == 1:
            return pattern
        uses = Counter(name for event in self.events for name in traverse.variables(event.pattern.sides))

        def require(node: s.Node) -> s.Node:
            return (
                replace(node, optional=False)
                if isinstance(node, s.Variable) and uses[node.name] > 1
                else node
            )

        return replace(pattern, sides=traverse.rewritten(pattern.sides, require))

    def _neighbour(self, node: s.Event, anchor: s.Name, event: m.Occurrence) -> None:
        index = self.events.index(node)
        usable = [at for at, other in enumerate(self.events) if at < index or not other.anchor]
        event.anchor = next((at for at in usable if ends_of(self.events[at])[1] == anchor.text), None)
        if event.anchor is None:
            fix = did_you_mean(anchor.text, self.scope.points, "write the event that it starts from above it")
            raise fault(anchor.place, f"no event above this one happens at {anchor.text}", fix)
        self._constrain(
            *((event.point, anchor.text) if node.forward else (anchor.text, event.point)), 0, node
        )
        given = traverse.variables([other.pattern.sides for other in self.events[:index]])
        pattern = event.pattern
        pattern.keys = [name for name in pattern.variables if name in given]
        for above in self.node.body[: self.node.body.index(node)]:
            if isinstance(above, s.Let) and above.variable.name in set(pattern.variables) - set(given):
                pattern.conditions.append(self._equality(above))

    def _occurs(self, node: s.Occurs) -> m.Count:
        problem = "a limit of `occurs` is a whole number, or oo"
        least, most = (
            None if one.place.text in INFINITIES else count_of(one, problem)
            for one in (node.least, node.most)
        )
        if least is None or (most is not None and most < least):
            fix = "write the lower limit first, then the upper or oo"
            raise fault(node.place, "no count lies between these limits", fix)
        if node.range.count:
            raise fault(
                node.range.place, "the last events are the range of an aggregate", "as in min(?x, P, RANGE)"
            )
        pattern = self.scope.pattern(node.pattern, self.scope.bound)
        return m.Count(node.place, least, most, pattern, self.scope.range(node.range))

    def _holds(self, node: s.Hold) -> list[m.Hold]:
        """One for each argument that it binds, which lists the keys that have a value; and then the test itself."""
        side, bound = node.pattern.sides[0], self._bound_by(node)
        value = held_value(side)
        listed = [name for name in traverse.variables(side.arguments) if name in bound - {m.name_of(value)}]
        holds = []
        for at, name in enumerate(listed):
            first = node.when.first if isinstance(node.when, s.Range) else node.when
            bare = replace(node, pattern=replace(node.pattern, where=None), when=first)
            holds.append(self._hold(bare, s.Variable(side.place, name), {name}, set(listed[at:])))
            holds[-1].lists_keys = True
        if listed:
            self._refuse_false(side, value)
        return [*holds, self._hold(node, value, bound - set(listed), set())]

    def _refuse_false(self, side: s.Side, value: s.Term) -> None:
        name = ".".join(side.path or ())
        if name in self.scope.declared.states and isinstance(value, s.Constant) and value.value == FALSE:
            fix = "bind every argument, or define a state for `any of them` and ask that it is false"
            raise fault(side.place, f"'{name}' is always false for some arguments", fix)

    def _hold(self, node: s.Hold, value: s.Term, binds: set[str], unknown: set[str]) -> m.Hold:
        side, given = node.pattern.sides[0], self.scope.bound - unknown
        selector = timeline_selector(side, self.scope.declared)
        source = selector.source
        assert isinstance(source, m.Attribute)
        self.scope.declared.check_value(source, value)
        terms = [term for _, term in selector.slots[:-2]]
        named = all(isinstance(term, s.Constant) or set(m.names([term])) & given for term in terms)
        if not named:
            self._refuse_false(side, value)
        pattern = self.scope.pattern(replace(node.pattern, where=None), given - binds, [selector])
        visible = self.scope.bound | set(pattern.variables)
        pattern.conditions = [self.scope.condition(part, visible) for part in conjuncts(node.pattern.where)]
        when = (
            node.when
            if isinstance(node.when, s.Range)
            else s.Range(node.place, node.when, node.when, False, True)
        )
        default = FALSE if source.state and named else None
        range = self.scope.plain_range(when, "`hold`")
        return m.Hold(node.place, pattern, value, range, node.before, default, binds=binds)

    def _let(self, node: s.Let) -> m.Test:
        if binds := self._bound_by(node):
            return m.Let(
                node.place, node.variable.name, self.scope.value(node.value, self.scope.bound), binds=binds
            )
        return m.Condition(node.place, self._equality(node))

    def _equality(self, node: s.Let) -> s.Node:
        return self.scope.condition(
            s.Operation(node.place, "=", [node.variable, node.value]), self.scope.bound
        )

    def _policy(self, node: s.Policy) -> None:
        if node.duration is None:
            self.chronicle.consume |= node.kind == "consume"
            self.chronicle.consume_counted = (
                node.place if node.kind != "consume" else self.chronicle.consume_counted
            )
            return
        if getattr(self.chronicle, node.kind):
            raise fault(node.place, f"`{node.kind}` is given twice")
        if node.key and node.kind == "warmup":
            raise fault(node.place, "`warmup` counts from the start of the whole stream", "drop `per`")
        for variable in node.key:
            self.scope.require(variable, self.scope.bound)
        policy = m.Policy(node.place, fixed_duration(node.duration, node.kind, self.unit), [*node.key])
        # A measurement is no part of the key: it differs every time, and so nothing would ever be thinned.
        for term in [] if node.key else self.chronicle.head:
            if isinstance(term, s.Variable) and term.name in self.scope.bound:
                value = self._definition(term)
                if value is term or (isinstance(value, s.Operation) and value.operator in GIVING_TEXT):
                    policy.key.append(term)
                elif isinstance(value, s.Variable) or getattr(value, "function", "") in ("first", "last"):
                    policy.key.append(
                        term
                    )  # a field's value may be a name or a reading: only the data can tell
                    policy.if_text.add(term.name)
        setattr(self.chronicle, node.kind, policy)

    def _definition(self, variable: s.Variable) -> s.Node:
        """What a `let` makes of it, through any others that only rename; or else the variable itself."""
        value: s.Node = variable
        for _ in self.binders:
            if isinstance(value, s.Variable) and isinstance(let := self.binders.get(value.name), s.Let):
                value = let.value
        return value

    def _emit(self, node: s.Emit) -> m.Emit:
        side, *more = node.pattern.sides
        wild = side.path is None or any(traverse.find(s.Anything, side))
        if more or wild or side.values or side.value_field or node.pattern.where:
            raise fault(
                node.pattern.place, "`emit` makes one plain event", "as in emit event(alarm[?pump, high], T)"
            )
        type = ".".join(side.path or ())
        if type in self.scope.declared.states:
            raise fault(side.place, f"'{type}' is a state", "start it from an `initiated` block")
        for variable in traverse.find(s.Variable, side):
            self.scope.require(variable, self.scope.bound)
        slots = plain_selector(type, side, self.scope.declared).slots
        return m.Emit(node.place, type, slots, self.scope.moment(node.when))

    def _assertion(self, node: s.Node) -> None:
        """A bound on the distance of two points goes into the network; anything else is a condition."""
        if isinstance(node, s.Lookup):
            binds = self._bound_by(node)
            lookup = self.scope.lookup(node, self.scope.bound - binds)
            self.chronicle.tests.append(m.Condition(node.place, lookup, binds=binds))
            return
        sums = at_most_zero(node, self.unit)
        if not sums or sorted(sums[0][0].points.values()) != [-1, 1]:
            self.chronicle.tests.append(m.Condition(node.place, self.scope.condition(node, self.scope.bound)))
            return
        for name in traverse.find(s.Name, node):
            if name.text not in INFINITIES:
                self.scope.point(name)
        for total, strict in sums:
            self._bound(total, strict, node)
        if len(sums) == 2 and len(sums[0][0].variables) == 1 and self._pin(sums[0][0], node):
            return
        # The network keeps what it can; `tighten` drops this test if that turns out to be all.
        condition = self.scope.condition(node, self.scope.bound)
        self.chronicle.tests.append((m.Condition if sums[0][0].variables else m.Bound)(node.place, condition))

    def _bound(self, total: Linear, strict: bool, node: s.Node) -> None:
        earlier, later = sorted(total.points, key=total.points.__getitem__)
        if total.infinite and total.constant > 0:
            raise fault(
                node.place, "no two time points are infinitely far apart", "did you mean the opposite bound?"
            )
        most = -total.constant
        for name, coefficient in total.variables.items():
            most += max(-coefficient * limit for limit in self.scope.limits.get(name, (-INFINITY, INFINITY)))
        if most < INFINITY // 2:
            self._constrain(earlier, later, most * FINE - strict, node)

    def _pin(self, total: Linear, node: s.Node) -> bool:
        """Read `Due = T + ?sla` as the definition of a free point."""
        fixed = {end for event in self.events for end in ends_of(event)} | {
            START,
            END,
            *self.chronicle.pinned,
        }
        free = [point for point in total.points if point not in fixed]
        ((name, coefficient),) = total.variables.items()
        if len(free) != 1 or abs(coefficient) != 1:
            return False
        (other,) = set(total.points) - set(free)
        sign = -total.points[free[0]]
        operands = [s.Name(node.place, other), s.Variable(node.place, name)]
        moment: Moment = self.scope.moment(
            s.Operation(node.place, "+" if sign == coefficient else "-", list(operands))
        )
        self.chronicle.pinned[free[0]] = replace(moment, offset=sign * total.constant)
        return True
