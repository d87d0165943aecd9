"""Writes the events of one likely instance of a chronicle, and single events like them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from random import Random

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.passes.states import VALUE
from chronicle.events.event import Record
from chronicle.events.values import FALSE, TRUE, printed
from chronicle.generate.times import Times, TimeSampler
from chronicle.generate.values import Guesser, Values
from chronicle.language.diagnostics import RuleError, fault
from chronicle.language.syntax import Constant, Node, Operation, Term, Variable

OTHER = "other"  # the type, or the value, that no rule names
MOST_COUNTED = 5000


@dataclass(frozen=True)
class PlannedEvent:
    time: int
    fields: Record
    start: int | None = None

    def moved(self, by: int) -> PlannedEvent:
        return replace(self, time=self.time + by, start=None if self.start is None else self.start + by)


def filler(time: int) -> PlannedEvent:
    """An event that only makes time pass."""
    return PlannedEvent(time, {"type": OTHER})


def in_order(events: Iterable[PlannedEvent]) -> list[PlannedEvent]:
    return sorted(events, key=lambda event: event.time)


@dataclass
class Sketch:
    """An instance that is being planned: its key, values and times."""

    chronicle: m.Chronicle
    key: int
    values: Values
    times: Times
    events: list[PlannedEvent] = field(default_factory=list)


def cannot_plant(node: Node, what: str) -> RuleError:
    return fault(node.place, f"cannot plant {what}", "name the chronicles that can be planted with --only")


class Planter:
    def __init__(self, rules: Rules, rng: Random) -> None:
        self.rules, self.rng = rules, rng
        self.sampler = TimeSampler(rules, rng)
        bodies = list(rules.bodies())
        self.guessers = {body: self._guesser(body.nodes()) for body in bodies}

    def _guesser(self, nodes: list[Node]) -> Guesser:
        return Guesser(nodes, self.rules.unit, self.rules.tables, self.rng)

    def sketch(self, chronicle: m.Chronicle, key: int, given: Values | None = None) -> Sketch:
        sketch = self.blank(chronicle, key, given or {}, conditions_of(chronicle))
        for event in chronicle.events:
            start = sketch.times[event.start] if event.start else None
            sketch.events += self.matching(event.pattern, sketch, sketch.times[event.point], start)
        sketch.events += self._watched(sketch)
        return sketch

    def _watched(self, sketch: Sketch) -> list[PlannedEvent]:
        """The events that its ranges need."""
        events = []
        for watch in sketch.chronicle.watches():
            if isinstance(watch, m.Hold):
                events += self._holding(watch, sketch)
            else:
                for _ in range(self._how_many(watch, sketch.chronicle)):
                    events += self.inside(watch, sketch)
        return events

    def blank(self, chronicle: m.Chronicle, key: int, given: Values, conditions: list[Node]) -> Sketch:
        """Values and times, with no events yet."""
        plain = {
            name: f"{name}-{key}" if at else f"k{key}" for at, name in enumerate(m.names(chronicle.head))
        }
        values = self.guessers[chronicle].guess(chronicle.variables, conditions, given, plain)
        return Sketch(chronicle, key, values, self.sampler.sample(chronicle, values))

    def inside(self, watch: m.Count | m.Hold | m.Aggregate, sketch: Sketch) -> list[PlannedEvent]:
        """An event that `watch` sees."""
        span = watch.range
        first, last = (self.sampler.at(end, sketch.times, sketch.values) for end in (span.first, span.last))
        if span.count:
            first = last - self.sampler.scale(sketch.chronicle)
        time = self.sampler.between(first + span.after, last - (not span.through))
        return self.matching(watch.pattern, sketch, time)

    def _how_many(self, watch: m.Count | m.Aggregate, chronicle: m.Chronicle) -> int:
        if watch.range.count:
            return watch.range.count
        if isinstance(watch, m.Aggregate):
            about = self.rng.choice([3, *(one for one in self.guessers[chronicle].magnitudes if one <= 500)])
            return self.rng.randint(0, 2 * int(about) + 1)
        if watch.least > MOST_COUNTED:
            raise cannot_plant(watch, f"more than {MOST_COUNTED:,} events for one `occurs`")
        most = watch.least + 2 if watch.most is None else min(watch.most, watch.least + 2)
        own = sum(event.pattern.sides[0].type == watch.pattern.sides[0].type for event in chronicle.events)
        return self.rng.randint(max(0, watch.least - own), most)

    def matching(
        self, pattern: m.Pattern, sketch: Sketch, time: int, start: int | None = None
    ) -> list[PlannedEvent]:
        """The input events that make one event of `pattern`."""
        conditions = [*pattern.filters, *pattern.conditions]
        values = self.guessers[sketch.chronicle].guess(pattern.variables, conditions, sketch.values, {})
        side = self.rng.choice(pattern.sides)
        slots = {field: _value(term, values) for field, term in side.slots}
        if isinstance(side.source, m.Schedule):
            raise cannot_plant(pattern, "a `cron` event, which only the clock makes")
        if side.source:
            return self._changing(pattern, side.source, slots, sketch, time)
        if not side.input:
            makers = [one for one in self.rules.chronicles if one.name == side.type]
            if not makers:
                raise cannot_plant(pattern, "the whole interval of a state")
            maker = self.rng.choice(makers)
            return self._nested(maker, maker.head, slots, sketch.key, time)
        fields = _fields(side.type or OTHER, slots)
        # Labels name a key by its variable, so the event gets a field of that name too.
        if "args" in fields:
            keys = set(m.names(sketch.chronicle.head)) & set(m.names([term for _, term in side.slots]))
            fields |= {name: printed(values[name]) for name in sorted(keys - {"time", "start", *fields})}
        return [PlannedEvent(time, fields, start)]

    def _nested(
        self, body: m.Chronicle, head: list[Term], slots: dict[m.Field, object], key: int, time: int
    ) -> list[PlannedEvent]:
        """An instance of `body` that is recognized at `time`."""
        inner = self.sketch(body, key, _given(head, slots))
        recognized = max(self.sampler.at(moment, inner.times, inner.values) for moment in body.time)
        return [event.moved(time - recognized) for event in inner.events]

    def _holding(self, hold: m.Hold, sketch: Sketch) -> list[PlannedEvent]:
        side, values = hold.pattern.sides[0], sketch.values
        assert isinstance(side.source, m.Attribute)
        slots = {field: _value(term, values) for field, term in side.slots if field.position is not None}
        time = self.sampler.shortly_before(
            self.sampler.at(hold.range.first, sketch.times, values), sketch.chronicle
        )
        value = _value(hold.value, values)
        if _is_initial(side.source, value):
            return []
        return self._setting(hold, side.source, slots, value, sketch.key, time)

    def _changing(
        self, node: Node, attribute: m.Attribute, slots: dict[m.Field, object], sketch: Sketch, time: int
    ) -> list[PlannedEvent]:
        old = slots.pop(m.Field("old"), FALSE if attribute.state else f"{OTHER}-{self.rng.randrange(10)}")
        new = slots.pop(m.Field("new"), TRUE if attribute.state else OTHER)
        earlier = self.sampler.shortly_before(time, sketch.chronicle)
        before = (
            []
            if _is_initial(attribute, old)
            else self._setting(node, attribute, slots, old, sketch.key, earlier)
        )
        return before + self._setting(node, attribute, slots, new, sketch.key, time)

    def _setting(
        self,
        node: Node,
        attribute: m.Attribute,
        identity: dict[m.Field, object],
        value: object,
        key: int,
        time: int,
    ) -> list[PlannedEvent]:
        """Events that give an attribute or a state this value."""
        if not attribute.state:
            slots = dict(zip(attribute.identity or identity, identity.values(), strict=True))
            return [PlannedEvent(time, _fields(attribute.type, slots | {attribute.value: value}))]
        state = next(
            one for one in self.rules.ordered if isinstance(one, m.State) and one.name == attribute.type
        )
        kind = "terminated" if value == FALSE else "initiated"
        blocks = [
            (block, definition.head)
            for definition in state.definitions
            for block in definition.blocks
            if block.kind in (kind, "level") and not block.recursive
        ]
        if blocks:
            # A total's first block is the one in which it never pauses.
            block, head = blocks[0] if state.timer else self.rng.choice(blocks)
            if block.kind == "level":
                return self._comparison(block, _given(head, identity), value != FALSE, key, time)
            return self._nested(block, head, identity, key, time)
        if formulas := [one for one in state.definitions if one.formula]:
            definition = self.rng.choice(formulas)
            return self._formula(definition, _given(definition.head, identity), value != FALSE, key, time)
        if state.hidden:
            raise cannot_plant(state, f"this part of '{state.written_name}'")
        raise cannot_plant(node, f"the state '{state.name}', which has no plain `{kind}` block")

    def _comparison(
        self, block: m.Chronicle, given: Values, true: bool, key: int, time: int
    ) -> list[PlannedEvent]:
        """Events after which a formula's comparison of aggregates, or of several attributes, is likely to be `true`."""
        verdict = next(test.expression for test in block.tests if isinstance(test, m.Let))
        assert isinstance(verdict, Operation)
        conditions = verdict.operands if true else [negated(verdict.operands[-1])]
        events = self._watched(self.blank(block, key, given, conditions))
        latest = max((event.time for event in events), default=time)
        return [event.moved(time - latest) for event in events]

    def _formula(
        self, definition: m.Definition, given: Values, true: bool, key: int, time: int
    ) -> list[PlannedEvent]:
        """Events that make all the terms of one case hold, or one term of each case fail."""
        cases = [[term for term in case if term.positive] for case in definition.formula]
        events = []
        for term in self.rng.choice(cases) if true else map(self.rng.choice, cases):
            pattern, side = term.enter, term.enter.sides[0]
            assert isinstance(side.source, m.Attribute)
            conditions = [one if true else negated(one) for one in pattern.filters]
            given = self._guesser(m.walk(pattern)).guess(pattern.variables, conditions, given, {})
            slots = {field: _value(one, given) for field, one in side.slots}
            value = slots.get(m.Field("new"), TRUE if side.source.state else OTHER)
            given.pop(VALUE, None)  # each term has its own
            if not true and (side.source.state or not conditions):
                value = FALSE if side.source.state else OTHER
            identity = {field: one for field, one in slots.items() if field.position is not None}
            events += self._setting(term, side.source, identity, value, key, time)
        return events


def conditions_of(chronicle: m.Chronicle) -> list[Node]:
    own = [test.expression for test in chronicle.tests if isinstance(test, m.Condition)]
    return own + [
        part for event in chronicle.events for part in (*event.pattern.filters, *event.pattern.conditions)
    ]


def negated(condition: Node) -> Node:
    return Operation(condition.place, "not", [condition])


def _is_initial(attribute: m.Attribute, value: object) -> bool:
    """Whether it has this value without any event: a state is false until something starts it."""
    return bool(attribute.state) and value == FALSE


def _given(head: list[Term], slots: dict[m.Field, object]) -> Values:
    """The values that a reader's slots ask of a rule's variables."""
    given: Values = {}
    for slot, value in slots.items():
        term = head[slot.position] if slot.position is not None and slot.position < len(head) else None
        if name := term.name if isinstance(term, Variable) else slot.name:
            given[name] = value
    return given


def _value(term: Term, values: Values) -> object:
    if isinstance(term, Variable):
        return values.get(term.name, OTHER)
    return term.value if isinstance(term, Constant) else OTHER


def _fields(type: str, slots: dict[m.Field, object]) -> Record:
    fields: Record = {"type": type}
    for slot, value in slots.items():
        if slot.name:
            fields[slot.name] = printed(value)
        else:
            fields.setdefault("args", [OTHER] * slot.arity)[slot.position] = printed(value)
    return fields if type == OTHER else fields | {"type": type}
