"""What `Engine.instances`, `Engine.pending` and `Engine.report` return. Listing them changes no result."""

from contextlib import suppress
from dataclasses import dataclass

from chronicle.compiler import model as m
from chronicle.compiler.passes.tighten import origins
from chronicle.compiler.planning.order import Order, arrival_orders
from chronicle.engine.evaluation.choices import Choice, rivals
from chronicle.engine.evaluation.failure import has_failed
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.matching.greedy import GreedySearch
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.matching.scope import NOTHING, OverBudget
from chronicle.engine.matching.search import ChoiceSink, Search
from chronicle.engine.matching.steps import Step, Tie, window_from
from chronicle.engine.results.recognition import FormattedTime
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.states.stage import StateStage
from chronicle.events.event import Event, Record
from chronicle.events.time import INFINITY, format_bound
from chronicle.events.values import printed
from chronicle.language.diagnostics import Place

# The budget of work for listing the instances of one chronicle.
_WORK = 2_000_000


@dataclass
class Report:
    """The counters of one rule."""

    name: str
    rule: m.Rule
    instances: int
    # How many conditions could not be computed.
    unknown: int
    # How many values an aggregate could not use.
    skipped: int
    suspended: str | None
    plan: Order
    # For each pattern: how many events matched, and how many lacked each field.
    patterns: list[tuple[m.Pattern, int, dict[str, int]]]


def report(stage: Stage) -> Report:
    matchers = stage.matchers
    subscriptions = [subscription for matcher in matchers for subscription in matcher.parts.subscriptions]
    subscriptions += [term.enter for term in stage.terms] if isinstance(stage, StateStage) else []
    return Report(
        stage.rule.written_name,
        stage.rule,
        sum([matcher.instances() for matcher in matchers]),
        sum([matcher.scope.unknown for matcher in matchers]),
        sum([matcher.scope.skipped for matcher in matchers]),
        stage.suspended,
        matchers[0].search.order if matchers else (),
        [
            (subscription.pattern, subscription.matched, stage.intake.lacking(subscription))
            for subscription in subscriptions
        ],
    )


class Inspector(ChoiceSink):
    """Lists the open instances of one chronicle.

    The live search stores only what its plan needs, which may be nothing. So this searches the same buffers
    again, once for each order in which the events can arrive.
    """

    def __init__(self, matcher: Matcher, watermark: int) -> None:
        self.matcher = matcher
        self.chronicle = matcher.chronicle
        self.scope = matcher.scope
        self.watermark = watermark
        self.known: dict[tuple[int, ...], tuple[set[str], set[str]]] = {}
        self.choices: dict[object, Choice] = {}

    def partial(self) -> list[Record]:
        """The instances that wait for an event, whichever of their events came first."""
        live, unknown = self.matcher.search, self.scope.unknown
        self.scope.watermark = self.watermark
        records: dict[object, Record] = {}
        for order in arrival_orders(self.chronicle) if len(self.chronicle.events) > 1 else []:
            search = Search(self.matcher.parts, order, self)
            self.scope.credit = _WORK
            # If the budget runs out, list those found so far.
            with suppress(OverBudget):
                search.rebuild(live.entries())
            self.scope.credit = INFINITY
            self._list_waiting(search, records)
        # Laying out those searches pointed each neighbour at a new buffer. Point it back.
        for step in live.steps:
            if step.neighbour is not None:
                step.neighbour.buffer = step.buffer
        self.scope.unknown = unknown
        return list(records.values())

    def _list_waiting(self, search: Search, records: dict[object, Record]) -> None:
        for depth in range(1, len(search.steps)):
            step, filled = search.steps[depth], sorted(search.order[:depth])
            for instance in step.waiting.log + step.newly_waiting:
                search.resume(depth, instance)
                soonest = max(step.low, self.watermark - step.lag)
                self.scope.entries[step.index] = Entry(soonest, NOTHING.event, (), 0)
                if soonest > step.high or self._overdue(search.steps[depth:], filled):
                    continue
                if self._consumed(filled) or self._has_failed(filled, step.index):
                    continue
                key = tuple([(at, self.scope.entries[at]) for at in filled])
                if key not in records:
                    records[key] = self._record(filled, [], step.high)
                wanted = self._wanted(self.chronicle.events[step.index].place, step.low, step.high)
                if wanted not in records[key]["waiting_for"]:
                    records[key]["waiting_for"].append(wanted)

    def _overdue(self, missing: list[Step], filled: list[int]) -> bool:
        """Whether the window of an event that it lacks has closed. With that event, it is another instance."""
        events, window = self.chronicle.events, self.chronicle.network.window
        for step in missing:
            ties = [Tie(at, False, *window(events[at].point, events[step.index].point)) for at in filled]
            if window_from(ties, self.scope)[1] < self.watermark - step.lag:
                return True
        return False

    def pending(self) -> list[Record]:
        """The instances that have all their events, and wait for the watermark."""
        matcher, scope, evaluator = self.matcher, self.scope, self.matcher.evaluator
        scope.watermark, scope.credit, unknown = self.watermark, INFINITY, scope.unknown
        everything = list(range(len(self.chronicle.events)))
        records = []
        for choice in evaluator.choices() + self._unsearched():
            for rival in rivals(choice):
                evaluator.load(rival)
                if not self._has_failed(everything, -1) and not self._consumed(everything):
                    records.append(self._record(everything, self._ranges(choice.due), choice.due))
                    break
        for recognition in matcher.policy_filter.undecided() if matcher.policy_filter else []:
            scope.entries, scope.values = recognition.entries.copy(), recognition.values.copy()
            records.append(self._record(everything, [], recognition.instant + self.chronicle.delay))
        scope.unknown = unknown
        return records

    def _unsearched(self) -> list[Choice]:
        """Where policies cut the search, it has not yet looked at the roots ahead of the watermark."""
        live = self.matcher.search
        if not isinstance(live, GreedySearch):
            return []
        for lane in live.lanes():
            entries, root = live.entries(), lane.order[0]
            entries[root] = [entry for entry in entries[root] if entry.time + lane.offset >= live.searched]
            search = Search(self.matcher.parts, lane.order, self)
            self.scope.credit = _WORK // 20
            with suppress(OverBudget):
                search.store(entries)
                search.grow(entries)
        self.scope.credit = INFINITY
        return list(self.choices.values())

    def complete(self) -> None:
        time, policy_filter = self.matcher.parts.time.at(self.scope), self.matcher.policy_filter
        if policy_filter is not None and not policy_filter.cools(self.scope.values, time):
            choice = Choice(self.scope.entries, self.scope.values, time + self.chronicle.settles)
            self.choices.setdefault(frozenset(choice.entries), choice)

    def _consumed(self, filled: list[int]) -> bool:
        policy_filter = self.matcher.policy_filter
        return policy_filter is not None and policy_filter.any_consumed(
            [self.scope.entries[at] for at in filled]
        )

    def _known(self, filled: list[int]) -> tuple[set[str], set[str]]:
        """The variables and the time points that these events fix."""
        if (known := self.known.get(tuple(filled))) is not None:
            return known
        chronicle = self.chronicle
        events = [chronicle.events[at] for at in filled]
        variables = {name for event in events for name in event.pattern.variables}
        points = {
            end for one in events for end in (one.point, one.start) if end and chronicle.fixing(end) in filled
        }
        for test in chronicle.tests:
            if not test.waits and test.needs <= variables and test.points <= points:
                variables |= test.binds
        self.known[tuple(filled)] = variables, points
        return variables, points

    def _has_failed(self, filled: list[int], awaited: int) -> bool:
        """Whether a range has failed for good. One that ends at the awaited event is tried as short as it can be."""
        variables, points = self._known(filled)
        coming = self.chronicle.events[awaited].point if awaited >= 0 else ""
        ends = points | ({coming} if coming and self.chronicle.fixing(coming) == awaited else set())
        for test, check in self.matcher.parts.checks.items():
            if not isinstance(test, (m.Count, m.Hold)) or not (
                test.needs <= variables and test.points <= ends
            ):
                continue
            if coming not in points and (
                coming in origins(self.chronicle, test.range.first.point) or test.pattern.conditions
            ):
                continue
            if has_failed(check, self.scope):
                return True
        neighbours = self.matcher.parts.neighbours
        return awaited < 0 and not all([one.passes(self.scope) for one in neighbours.values()])

    def _ranges(self, due: int) -> list[Record]:
        moving = {limit.watch: limit.moves_last for limit in self.matcher.parts.limits}
        ranges = []
        for watch in self.matcher.parts.watches:
            high = due - watch.lag - 1 if moving.get(watch) else watch.span.last.at(self.scope)
            if high + watch.lag >= self.watermark:
                low = -INFINITY if moving.get(watch) is False else watch.span.first.at(self.scope)
                ranges.append(self._wanted(watch.place, low, high))
        return ranges

    def _wanted(self, place: Place, low: int, high: int) -> Record:
        return {
            "statement": place.text,
            "line": place.line,
            "from": self._formatted(low),
            "until": self._formatted(high),
        }

    def _formatted(self, time: int) -> FormattedTime | None:
        context = self.matcher.parts.intake.context
        return format_bound(time, context.unit, context.activity.dated)

    def _shown(self, event: Event) -> Record:
        """A change of a hidden state goes by the name of the rule that the state is a part of."""
        is_hidden = event.seq < 0 and "#" in event.type
        return {**event.record(), "type": event.type.partition("#")[0]} if is_hidden else event.record()

    def _record(self, filled: list[int], wanted: list[Record], deadline: int) -> Record:
        parts, entries = self.matcher.parts, self.scope.entries
        bindings: Record = {}
        for index in filled:
            for position, name in enumerate(self.chronicle.events[index].pattern.variables):
                bindings.setdefault(name, parts.events[index].spelling(entries[index], position))
        for name in sorted(self._known(filled)[0] - set(bindings)):
            bindings[name] = printed(self.scope.values[parts.slots[name]])
        return {
            "chronicle": self.chronicle.name,
            "bindings": {name: value for name, value in bindings.items() if name[0] != "#"},
            "events": [self._shown(entries[index].event) for index in filled],
            "waiting_for": wanted,
            "deadline": self._formatted(deadline),
        }
