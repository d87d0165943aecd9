"""Builds the working parts of a compiled chronicle: its subscriptions, time points, expressions and checks."""

from chronicle.compiler import model as m
from chronicle.compiler.network import END, START, Moment
from chronicle.compiler.passes.joins import compared, threshold
from chronicle.compiler.passes.tighten import moves, origins
from chronicle.engine.evaluation.aggregates import (
    OF_NUMBERS,
    Aggregate,
    LastEvents,
    NumberWatch,
    PartialAggregate,
    TalliedBuffer,
)
from chronicle.engine.evaluation.checks import Check, Condition, Count, Early, Let, Neighbour
from chronicle.engine.evaluation.expressions import Expression, Literal, Slot, Time
from chronicle.engine.evaluation.functions import operation
from chronicle.engine.evaluation.holds import Duration, HeldTimes, Hold, Timelines
from chronicle.engine.evaluation.movable import FAR, CountLimit, HoldLimit, Limit, Solver
from chronicle.engine.evaluation.partial_sums import SUMMED
from chronicle.engine.evaluation.tables import Lookup
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.evaluation.written import Written
from chronicle.engine.matching.buffer import Buffer
from chronicle.engine.matching.meter import Meter
from chronicle.engine.matching.scope import (
    EventTime,
    Extreme,
    FreeTime,
    MovableSpan,
    Scope,
    Shifted,
    Span,
    TimePoint,
)
from chronicle.engine.matching.shortlist import Shortlist
from chronicle.engine.routing.intake import RuleInputs
from chronicle.engine.routing.subscription import Subscription, spellings
from chronicle.engine.scheduling.timers import Inbox
from chronicle.language import syntax as s
from chronicle.language.functions import GIVING_TEXT, OF_TEXT


def _gives_text(node: s.Node) -> bool:
    return isinstance(node, s.Variable) or (isinstance(node, s.Operation) and node.operator in GIVING_TEXT)


def _has_aggregate(node: s.Node) -> bool:
    return any(isinstance(one, m.Aggregate) for one in m.walk(node))


class Assembly:
    """Enough for patterns and expressions that use no time point."""

    def __init__(self, intake: RuleInputs, scope: Scope) -> None:
        self.intake = intake
        self.scope = scope
        self.slots: dict[str, int] = {}
        self.subscriptions: list[Subscription] = []
        self._subscription_of: dict[m.Pattern, Subscription] = {}
        self._within: list[m.Pattern] = []  # those whose `where` is being built, innermost last

    def slot(self, name: str) -> int:
        if name not in self.slots:
            self.slots[name] = len(self.slots)
            self.scope.values.append(None)
        return self.slots[name]

    def _unconnected(self, pattern: m.Pattern, inbox: Inbox) -> Subscription:
        subscription = Subscription(
            pattern, [self.slot(name) for name in pattern.variables], self.scope, inbox
        )
        subscription.filters = self.where(pattern, pattern.filters)
        self._subscription_of[pattern] = subscription
        return subscription

    def subscription(
        self, pattern: m.Pattern, demands: list[s.Node] | None = None, shares: bool = False
    ) -> Subscription:
        subscription = self._unconnected(pattern, self.intake)
        subscription.shares = shares
        subscription.demands = pattern.filters + (demands or [])
        self.intake.connect(subscription)
        self.subscriptions.append(subscription)
        return subscription

    def where(self, pattern: m.Pattern, nodes: list[s.Node]) -> list[Expression]:
        self._within.append(pattern)
        expressions = [self.expression(node) for node in nodes]
        self._within.pop()
        return expressions

    def expression(self, node: s.Node) -> Expression:
        context = self.intake.context
        if isinstance(node, s.Variable):
            return Slot(self.slot(node.name))
        if isinstance(node, s.Constant):
            return Literal(node.value)
        if isinstance(node, m.Lookup):
            subscription = self._unconnected(node.pattern, Inbox(0, []))
            return Lookup(
                subscription, self.where(node.pattern, node.pattern.conditions), context.tables[node.table]
            )
        assert isinstance(node, s.Operation)
        return self._operation(node, False)

    def _operation(self, node: s.Operation, as_text: bool) -> Expression:
        build, context = self._text if node.operator in OF_TEXT else self.expression, self.intake.context
        operands = [build(operand) for operand in node.operands]
        return operation(node, operands, context.decoder, context.unit, as_text)

    def _text(self, node: s.Node) -> Expression:
        """An operand of a text function, which sees text as it was written."""
        if isinstance(node, s.Operation) and node.operator in GIVING_TEXT:
            return self._operation(node, True)
        if not isinstance(node, s.Variable):
            return self._picked_text(self.expression(node), node)
        for pattern in reversed(self._within):
            if node.name in pattern.variables:
                return self._written(self.expression(node), pattern, node.name)
        return self._bound_text(node)

    def _picked_text(self, value: Expression, node: s.Node) -> Expression:
        """`first` and `last` pick their value from one event."""
        if isinstance(node, m.Aggregate) and node.function in ("first", "last") and node.variable:
            return self._written(value, node.pattern, node.variable)
        return value

    def _written(self, value: Expression, pattern: m.Pattern, name: str, index: int = -1) -> Written:
        return Written(value, pattern, pattern.variables.index(name), index, self._subscription_of)

    def _bound_text(self, variable: s.Variable) -> Expression:
        return self.expression(variable)


class Parts(Assembly):
    """All the working parts of one chronicle. They share one scope."""

    def __init__(self, chronicle: m.Chronicle, intake: RuleInputs, sharing: bool = False) -> None:
        """With `sharing`, events with the same pattern are matched once, and those of no use may be left out."""
        super().__init__(intake, Scope(len(chronicle.events), len(chronicle.movable)))
        self.chronicle = chronicle
        self.watches: list[Watch] = []
        self.counted: list[Watch] = []  # those that a recognition reports
        # Time points, each with a lag. A choice can be decided when the watermark has reached each point plus its lag.
        self.reads: list[tuple[TimePoint, int]] = []
        self.limits: list[Limit] = []
        self.events: list[Subscription] = []
        self.neighbours: dict[int, Neighbour] = {}
        self.checks: dict[m.Test, Check] = {}
        self.early: dict[m.Test, Early] = {}
        self._depth = 0
        self._held_texts: list[tuple[Written, m.Hold]] = []
        self._leaders: dict[object, Subscription] | None = {} if sharing else None
        for name in chronicle.variables:
            self.slot(name)
        for index, event in enumerate(chronicle.events):
            self._add_event(index, event)
        for test in chronicle.tests:
            before = len(self.reads)
            if (check := self._check(test)) is not None:
                self.checks[test] = check
                if test.waits and not (test.binds or chronicle.consume_counted):
                    self.early[test] = Early(check, self.reads[before:])
        for written, test in self._held_texts:
            check = self.checks[test]
            written.hold = check if isinstance(check, Hold) else None
        self.key_slot = self.slots[chronicle.key] if isinstance(chronicle.key, str) else -1
        self.meter = Meter(chronicle, intake.context.budget, self.key_slot)
        self.time = self.latest([self.time_point(moment) for moment in chronicle.time], True)
        self.start = self.time_point(Moment(START))
        self.end = self.time_point(Moment(END))
        self.emit_time_points = [self.time_point(emit.moment) for emit in chronicle.emits]

    def _add_event(self, index: int, event: m.Occurrence) -> None:
        subscription = self._event_subscription(event)
        subscription.starts = self.intake.context.decoder if event.start else None
        self.events.append(subscription)
        if event.anchor is not None:
            conditions = self.where(event.pattern, event.pattern.conditions)
            self.neighbours[index] = Neighbour(subscription, index, event.anchor, event.forward, conditions)
            self.reads.append(
                (EventTime(index if event.forward else event.anchor, False, 0), event.pattern.lag + 1)
            )

    def _event_subscription(self, event: m.Occurrence) -> Subscription:
        if self._leaders is not None and len(self.chronicle.events) == 1:
            return self.subscription(event.pattern, self.chronicle.demands(), not event.start)
        shape = None if event.pattern.filters else event.pattern.shape()
        if self._leaders is None or event.start:
            return self.subscription(event.pattern)
        if shape is None:
            return self.subscription(event.pattern, shares=True)
        if shape not in self._leaders:
            self._leaders[shape] = self.subscription(event.pattern, shares=True)
            return self._leaders[shape]
        subscription = self._unconnected(event.pattern, self.intake)
        subscription.twin = self._leaders[shape]
        subscription.twin.followers.append(subscription)
        self.subscriptions.append(subscription)
        return subscription

    def latest(self, time_points: list[TimePoint], latest: bool) -> TimePoint:
        return time_points[0] if len(time_points) == 1 else Extreme(time_points, latest)

    def time_point(self, moment: Moment, offset: int = 0) -> TimePoint:
        time_point = self._point(moment.point, moment.offset + offset)
        if moment.variable is None:
            return time_point
        return Shifted(time_point, self.slot(moment.variable), moment.sign * self.intake.context.unit)

    def _point(self, point: str, offset: int) -> TimePoint:
        chronicle = self.chronicle
        if point in chronicle.pinned:
            return self.time_point(chronicle.pinned[point], offset)
        if point in chronicle.movable:
            return FreeTime(chronicle.movable.index(point), offset)
        if point in (START, END):
            return Extreme(
                [self._point(one, offset) for one in chronicle.network.extremes(point)], point == END
            )
        index = chronicle.fixing(point)
        return EventTime(index, chronicle.events[index].point != point, offset)

    def expression(self, node: s.Node) -> Expression:
        if isinstance(node, m.Instant):
            return Time(self.time_point(Moment(node.point)))
        if not isinstance(node, m.Aggregate):
            return super().expression(node)
        pattern = node.pattern
        if node.function == "duration":
            timelines = HeldTimes(pattern.keep, len(pattern.variables), pattern.key_positions(), True)
            return Duration(self._watch(node, timelines), timelines)
        keep, positions, count = pattern.keep, pattern.key_positions(), node.range.count
        buffer = LastEvents(keep, positions, count) if count else TalliedBuffer(keep, positions)
        position = pattern.variables.index(node.variable) if node.variable else -1
        watch = self._watch(node, buffer, position if node.function in OF_NUMBERS else -1)
        if node.function not in SUMMED or (comparison := threshold(pattern)) is None:
            aggregate = Aggregate(node, watch, buffer, self.intake.context.unit)
            aggregate.of_state = self.chronicle.kind == "level" and node.function not in (
                "count",
                "sum",
                "distinct",
            )
            return aggregate
        partial = PartialAggregate(node, watch, buffer, self.intake.context.unit)
        partial.compared, partial.sign = pattern.variables.index(comparison[0]), comparison[1]
        partial.other = self.expression(comparison[2])
        return partial

    def _bound_text(self, variable: s.Variable) -> Expression:
        chronicle, name = self.chronicle, variable.name
        value = self.expression(variable)
        if (index := chronicle.first_binding(name)) is not None:
            return self._written(value, chronicle.events[index].pattern, name, index)
        for test in chronicle.tests:
            if isinstance(test, m.Let) and test.variable == name:
                if _gives_text(test.expression) and not _has_aggregate(test.expression):
                    return self._text(test.expression)
                return self._picked_text(value, test.expression)
            if isinstance(test, m.Hold) and name in test.binds:
                written = self._written(value, test.pattern, name if test.lists_keys else "#new")
                self._held_texts.append((written, test))
                return written
        for lookup in chronicle.lookups():
            if name in lookup.pattern.variables and name not in lookup.pattern.keys:
                return self._written(value, lookup.pattern, name)
        return value

    def _watch(self, node: m.Count | m.Hold | m.Aggregate, buffer: Buffer, numeric: int = -1) -> Watch:
        range, lag = node.range, node.pattern.lag
        back = -1 if isinstance(node, m.Hold) and node.before else 0
        first, last = self.time_point(range.first, back), self.time_point(range.last, back)
        moves_first, moves_last = (
            moves(self.chronicle, range.first.point),
            moves(self.chronicle, range.last.point),
        )
        span = (MovableSpan if moves_first or moves_last else Span)(first, last, range.after, range.through)
        span.count = range.count
        if range.between:
            points = [event.point for event in self.chronicle.events]
            span.opening, span.closing = points.index(range.first.point), points.index(range.last.point)
        self._depth += 1
        conditions = self.where(node.pattern, node.pattern.conditions)
        self._depth -= 1
        watch = (Watch if numeric < 0 else NumberWatch)(
            self.subscription(node.pattern, shares=True), buffer, span, conditions, node.place
        )
        variables = node.pattern.variables
        if comparison := compared(node.pattern.conditions, variables, self.chronicle.variables):
            watch.shortlist = Shortlist(buffer, variables.index(comparison.own), comparison)
            watch.compared_slot = self.slot(comparison.other)
        if isinstance(watch, NumberWatch):
            watch.position = numeric
        if not moves_last:
            self.reads.append(
                (
                    last,
                    lag
                    + 1
                    - (0 if range.between or (moves_first and isinstance(node, m.Hold)) else span.trail),
                )
            )
        if isinstance(node, m.Hold) and not moves_first:
            self.reads.append((first, lag + 1))
        self.watches.append(watch)
        if not self._depth and m.counts(node):
            self.counted.append(watch)
        return watch

    def _check(self, test: m.Test) -> Check | None:
        """None for a predicate that only limits a movable point."""
        if isinstance(test, m.Condition):
            return Condition(self.expression(test.expression))
        if isinstance(test, m.Let):
            value = test.expression
            optional = not isinstance(value, s.Operation) or value.operator == "lower"
            return Let(self.slot(test.variable), self.expression(value), optional)
        assert isinstance(test, (m.Count, m.Hold))
        moves_last = moves(self.chronicle, test.range.last.point)
        free = origins(self.chronicle, (test.range.last if moves_last else test.range.first).point)
        points = [index for index, point in enumerate(self.chronicle.movable) if point in free]
        if isinstance(test, m.Hold):
            return self._hold(test, points, moves_last)
        watch = self._watch(test, Buffer(test.pattern.keep, test.pattern.key_positions()))
        count = Count(watch, test.least, -1 if test.most is None else test.most)
        self.limits += [CountLimit(count, point, moves_last) for point in points]
        return None if points else count

    def _hold(self, test: m.Hold, points: list[int], moves_last: bool) -> Check | None:
        pattern, value = test.pattern, test.value
        attribute = pattern.sides[0].source
        of_state = isinstance(attribute, m.Attribute) and attribute.state
        timelines = Timelines(pattern.keep, len(pattern.variables), pattern.key_positions(), of_state)
        watch = self._watch(test, timelines)
        expected: list[Expression] = (
            [Literal(one) for one in spellings(value)] if isinstance(value, s.Constant) else []
        )
        expected += [self.expression(value)] if isinstance(value, s.Variable) else []
        hold = Hold(watch, timelines, expected, -1, test.default)
        self.limits += [HoldLimit(hold, point, moves_last) for point in points]
        if not test.binds:
            return None if points else hold
        if points:  # the value is bound where the range starts, and then limits how far it goes
            instant = Span(watch.span.first, watch.span.first, False, True)
            watch = Watch(watch.subscription, timelines, instant, watch.conditions, watch.place)
        name = m.names([value])[0]
        hold = Hold(watch, timelines, [], self.slot(name), test.default)
        hold.position = pattern.variables.index(name) if test.lists_keys else -1
        return hold

    def solver(self) -> Solver | None:
        chronicle = self.chronicle
        if not chronicle.movable:
            return None
        fixed = [point for event in chronicle.events for point in (event.start, event.point) if point]
        nodes = chronicle.movable + fixed
        bounds = [[chronicle.network.bound(one, other) for other in nodes] for one in nodes]
        reach = [[FAR if bound is None else bound for bound in row] for row in bounds]
        return Solver([self.time_point(Moment(point)) for point in fixed], reach, self.limits)
