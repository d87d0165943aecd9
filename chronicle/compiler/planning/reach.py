"""How far past the last event a `cron` schedule has to tick, when nothing else will ever happen.

A schedule never ends, but most rules that read one do. After an order at 16:00,

    event(order, A)  next(cron["0 17 * * *"], T, after A)  noevent(shipped, (A, T))

needs the tick at 17:00 and no other. So each rule gets a bound on the time of its results that hold
an input event, in the order of the hierarchy. A rule that ticks alone can satisfy is *endless*.
"""

from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.compiler.rules import Rules
from chronicle.events.time import FOREVER, LIMIT

Anchors = list[tuple[Moment, int]]  # each moment is at or before its time


class Reach:
    def __init__(self, rules: Rules, latest: int) -> None:
        """`latest` is the time of the last input event."""
        self.latest = latest
        self.last_tick = latest  # ticks after this settle no result that holds an input event
        self.endless: set[m.Rule] = set()
        # Of those, the ones that would take the end of the ticks for a time in which nothing changes.
        self.blind: set[m.Rule] = set()
        self.last_result: dict[m.Rule, int] = {}  # -FOREVER if no result holds an input event
        for rule in rules.ordered if has_schedule(rules) else ():
            self.last_result[rule] = self._state(rule) if isinstance(rule, m.State) else self._body(rule)

    def _state(self, state: m.State) -> int:
        patterns = [literal.enter for literal in state.literals()]
        if any(self._ticks(pattern, state) for pattern in patterns):
            self.endless.add(state)
        changes = [self._last_input(pattern, state) for pattern in patterns]
        changes += [
            self._body(state, block) + (definition.expires or 0)
            for definition in state.definitions
            for block in definition.blocks
            if block.kind != "terminated"
        ]
        begun = max(changes, default=-FOREVER)
        ends = [self._termination(state, one, begun) for one in state.bodies() if one.kind == "terminated"]
        return max([begun, *ends])

    def _termination(self, state: m.State, block: m.Chronicle, begun: int) -> int:
        """A block that is just a tick has ended every interval at its first tick after `begun`."""
        if len(block.events) == 1 and not block.tests and (tick := _next_tick(block.events[0], begun)):
            return self._body(state, block, [(Moment(block.events[0].point), tick)])
        return self._body(state, block)

    def _body(self, rule: m.Rule, block: m.Chronicle | None = None, given: Anchors | None = None) -> int:
        body = block or rule.bodies()[0]
        sure, possible = self._anchors(rule, body)
        sure += given or []

        def bound(moment: Moment) -> int:
            times = [time + body.network.reach(anchor, moment) for anchor, time in sure or possible]
            return min(times) if sure else max(times, default=-FOREVER)

        for event in body.events:
            if sure and event.anchor is not None and event.forward:
                after = bound(Moment(body.events[event.anchor].point))
                sure += [(Moment(event.point), tick)] if (tick := _next_tick(event, after)) else []
        reads = [(Moment(event.point), event.pattern) for event in body.events]
        reads += [(end, one.pattern) for one in body.watches() for end in (one.range.first, one.range.last)]
        needs = [bound(moment) + pattern.lag for moment, pattern in reads if self._ticks(pattern, rule)]
        if not sure or any(need >= LIMIT for need in needs):
            self.endless.add(rule)
            if any(self._ticks(watch.pattern, rule) for watch in body.watches()):
                self.blind.add(rule)
        self.last_tick = max([self.last_tick, *(need for need in needs if need < LIMIT)])
        return max(bound(moment) for moment in [*body.time, *(emit.moment for emit in body.emits)])

    def _anchors(self, rule: m.Rule, body: m.Chronicle) -> tuple[Anchors, Anchors]:
        """The moments that an input event bounds in every recognition, and those that it bounds in some."""
        taken = [(Moment(event.point), event.pattern, True) for event in body.events]
        for watch in body.watches():
            if isinstance(watch, m.Aggregate):
                taken.append((watch.range.first, watch.pattern, False))
            elif isinstance(watch, m.Count) and watch.most != 0:
                taken.append((watch.range.first, watch.pattern, watch.least > 0))
        sure: Anchors = []
        possible: Anchors = []
        for moment, pattern, always in taken:
            anchors = sure if always and not self._ticks(pattern, rule) else possible
            anchors.append((moment, self._last_input(pattern, rule)))
        return sure, possible

    def _last_input(self, pattern: m.Pattern, reader: m.Rule) -> int:
        """The latest time of a match that is an input event, or holds one."""
        times = [self.last_result[maker] for maker in _makers(pattern, reader)]
        return max(times + [self.latest for side in pattern.sides if side.hears_input], default=-FOREVER)

    def _ticks(self, pattern: m.Pattern, reader: m.Rule) -> bool:
        """Whether matches can go on coming with no input."""
        return bool(_schedules(pattern)) or not self.endless.isdisjoint(_makers(pattern, reader))


def has_schedule(rules: Rules) -> bool:
    return any(_schedules(pattern) for rule in rules.ordered for pattern in rule.patterns())


def schedules_of(rules: Rules) -> list[m.Schedule]:
    return [one for rule in rules.ordered for pattern in rule.patterns() for one in _schedules(pattern)]


def _schedules(pattern: m.Pattern) -> list[m.Schedule]:
    return [side.source for side in pattern.sides if isinstance(side.source, m.Schedule)]


def _makers(pattern: m.Pattern, reader: m.Rule) -> list[m.Rule]:
    types = {side.type for side in pattern.sides}
    return [
        rule
        for rule in reader.reads
        if rule.name in types or any(emit.type in types for body in rule.bodies() for emit in body.emits)
    ]


def _next_tick(event: m.Occurrence, time: int) -> int | None:
    """The first tick after `time` that is sure to match `event`."""
    pattern = event.pattern
    if not (schedules := _schedules(pattern)) or pattern.filters or pattern.conditions or abs(time) >= LIMIT:
        return None
    return next(schedules[0].ticks_after(time), None)
