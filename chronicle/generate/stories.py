"""Makes instances, near misses and noise. Each story is run on the engine, to check that it is what it should be."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import Engine, Recognition
from chronicle.events.event import Batch, Document, Event, Record
from chronicle.events.time import DURATIONS, FOREVER, format_time
from chronicle.generate.planter import (
    OTHER,
    PlannedEvent,
    Planter,
    Sketch,
    cannot_plant,
    conditions_of,
    filler,
    in_order,
    negated,
)
from chronicle.language.diagnostics import RuleError
from chronicle.language.syntax import Constant, Node, Operation
from chronicle.runtime.ending import last_watermarks

ATTEMPTS = 2000
_FLAWS_TRIED = 50
_OF_THE_CLOCK = ("hour", "minute", "weekday", "is_open")
_HARDEST_FIRST = ("matches", "extract", "time", "haversine_km", "distance", "%", "*", "/", "+", "-")


@dataclass
class Story:
    """The events of one instance or near miss, with their recognition if they have one."""

    chronicle: m.Chronicle
    key: int
    events: list[PlannedEvent]
    recognition: Recognition | None
    first: int
    last: int  # with the ends of its ranges


class StoryMaker:
    def __init__(self, planter: Planter, dated: bool) -> None:
        self.planter, self.dated = planter, dated
        self.rules, self.rng, self.sampler = planter.rules, planter.rng, planter.sampler
        # A chronicle with what it reads; and the same with the other chronicles of its name.
        self.alone = {chronicle: self.rules.only([chronicle]) for chronicle in self.rules.chronicles}
        self.with_namesakes = {
            name: self.rules.only(one for one in self.rules.chronicles if one.name == name)
            for name in self.rules.names
        }
        self.warmup = max((one.warmup.duration for one in self.rules.chronicles if one.warmup), default=0)
        # These depend on the time of day or the day of the week, so their stories start anywhere in a week.
        self.on_the_clock = {
            chronicle
            for chronicle, rules in self.alone.items()
            for rule in rules.ordered
            for body in rule.bodies()
            if any(_uses(body, function) for function in _OF_THE_CLOCK)
        }

    def record(self, event: PlannedEvent) -> Record:
        times = {"time": event.time} if event.start is None else {"time": event.time, "start": event.start}
        return {
            name: format_time(time, self.rules.unit, self.dated) for name, time in times.items()
        } | event.fields

    def recognitions(self, rules: Rules, events: Iterable[PlannedEvent]) -> list[Recognition]:
        documents: list[Event] = [
            Document(str(event.fields["type"]), event.time, seq, self.dated, self.record(event))
            for seq, event in enumerate(in_order(events))
        ]
        engine = Engine(rules)
        first, *later = last_watermarks(rules, max((one.time for one in documents), default=0), FOREVER)
        results = engine.push(Batch(documents), first)
        results += [result for watermark in later for result in engine.push(Batch(), watermark)]
        for rule in rules.ordered:
            if rule.name in engine.suspended:
                raise cannot_plant(rule, f"'{rule.name}': {engine.suspended[rule.name]}")
        return [result for result in results if isinstance(result, Recognition)]

    def instance(self, chronicle: m.Chronicle, key: int, after: int) -> Story:
        for _ in range(ATTEMPTS):
            story = self._placed(self.planter.sketch(chronicle, key), after)
            if found := self._found(self.alone[chronicle], story):
                return replace(story, recognition=found[0], last=max(story.last, found[0].instant))
        raise _obstacle(chronicle)

    def near_miss(self, chronicle: m.Chronicle, key: int, after: int) -> Story | None:
        """An instance with one flaw that prevents its recognition, or None if no flaw does."""
        flaws = [self._lacking, self._mistimed, self._altered, self._spoilt, self._unfit]
        for _ in range(_FLAWS_TRIED):
            sketch = self.planter.sketch(chronicle, key)
            if events := self.rng.choice(flaws)(sketch):
                story = self._placed(replace(sketch, events=events), after)
                if not self._found(self.with_namesakes[chronicle.name], story):
                    return story
        return None

    def noise(self, chronicle: m.Chronicle, key: int, time: int) -> PlannedEvent:
        """An event that the chronicle reads or nearly reads, or one of a type that no rule names."""
        conditions = [self.rng.choice([one, negated(one)]) for one in conditions_of(chronicle)]
        sketch = self.planter.blank(chronicle, key, {}, conditions)
        lasting = [(event.pattern, bool(event.start)) for event in chronicle.events]
        pattern, lasts = self.rng.choice(lasting + [(watch.pattern, False) for watch in _counts(chronicle)])
        start = time - self.sampler.between(0, self.sampler.scale(chronicle)) if lasts else None
        events = self.planter.matching(replace(pattern, filters=[]), sketch, time, start)
        event = self.rng.choice(events or [filler(time)])
        event, chance = event.moved(time - event.time), self.rng.random()
        if chance < 0.2:
            return replace(event, fields=event.fields | {"type": OTHER})
        return self._unlike(event, chronicle) if chance < 0.5 else event

    def _found(self, rules: Rules, story: Story) -> list[Recognition]:
        opening = [filler(story.first - self.warmup)] if self.warmup else []
        found = self.recognitions(rules, opening + story.events)
        return [one for one in found if one.name == story.chronicle.name]

    def _placed(self, sketch: Sketch, after: int) -> Story:
        chronicle = sketch.chronicle
        ends = [end for watch in chronicle.watches() for end in (watch.range.first, watch.range.last)]
        times = [self.sampler.at(end, sketch.times, sketch.values) for end in ends]
        times += [*sketch.times.values(), *(event.time for event in sketch.events)]
        if chronicle in self.on_the_clock:
            after += self.sampler.between(0, 7 * DURATIONS["d"])
        shift = after - min(times)
        events = [event.moved(shift) for event in sketch.events]
        return Story(chronicle, sketch.key, events, None, after, max(times) + shift)

    # Flaws. Each gives the flawed events, or none if it does not apply.

    def _lacking(self, sketch: Sketch) -> list[PlannedEvent]:
        return self.rng.sample(sketch.events, max(0, len(sketch.events) - 1))

    def _mistimed(self, sketch: Sketch) -> list[PlannedEvent]:
        events, scale = in_order(sketch.events), self.sampler.scale(sketch.chronicle)
        if len(events) < 2:
            return []
        at, shift = self.rng.randrange(1, len(events)), self.sampler.between(-scale, 2 * scale)
        return events[:at] + [event.moved(shift) for event in events[at:]]

    def _altered(self, sketch: Sketch) -> list[PlannedEvent]:
        events = self.rng.sample(sketch.events, len(sketch.events))
        return [self._unlike(event, sketch.chronicle) for event in events[:1]] + events[1:]

    def _spoilt(self, sketch: Sketch) -> list[PlannedEvent]:
        limited = [
            one for one in _counts(sketch.chronicle) if isinstance(one, m.Count) and one.most is not None
        ]
        return sketch.events + self.planter.inside(self.rng.choice(limited), sketch) if limited else []

    def _unfit(self, sketch: Sketch) -> list[PlannedEvent]:
        if not (conditions := conditions_of(sketch.chronicle)):
            return []
        self.rng.shuffle(conditions)
        conditions[0] = negated(conditions[0])
        values = self.planter.blank(sketch.chronicle, sketch.key, {}, conditions).values
        return self.planter.sketch(sketch.chronicle, sketch.key, values).events

    def _unlike(self, event: PlannedEvent, chronicle: m.Chronicle) -> PlannedEvent:
        """The event with another value in a field for which the chronicle names a constant."""
        constants = [
            (field, term.value)
            for pattern in chronicle.patterns()
            for side in pattern.sides
            for field, term in side.slots
            if isinstance(term, Constant) and side.type == event.fields["type"]
        ]
        if not constants:
            return event
        field, value = self.rng.choice(constants)
        other = value + self.rng.randint(1, 3) if isinstance(value, (int, float)) else OTHER
        if field.name in event.fields:
            return replace(event, fields=event.fields | {field.name: other})
        args = [other if at == field.position else one for at, one in enumerate(event.fields.get("args", []))]
        return replace(event, fields=event.fields | {"args": args}) if args else event


def _counts(chronicle: m.Chronicle) -> list[m.Count | m.Aggregate]:
    return [watch for watch in chronicle.watches() if not isinstance(watch, m.Hold)]


def _uses(chronicle: m.Chronicle, operator: str) -> list[Node]:
    return [node for node in chronicle.nodes() if isinstance(node, Operation) and node.operator == operator]


def _obstacle(chronicle: m.Chronicle) -> RuleError:
    """The construct that guesses are least likely to satisfy, here or in a rule that this one reads."""
    bodies = [chronicle, *(body for rule in chronicle.reads for body in rule.bodies())]
    tried = f"none of {ATTEMPTS:,} guesses at '{chronicle.name}' was recognized"
    for operator in _HARDEST_FIRST:
        for body in bodies:
            for node in _uses(body, operator):
                return cannot_plant(node, f"this use of `{operator}`: {tried}")
    suspects = [*chronicle.watches(), *conditions_of(chronicle), *chronicle.events]
    return cannot_plant(suspects[0], f"`{suspects[0].place.text}` with the other statements: {tried}")
