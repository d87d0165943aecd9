"""The stage of a state. Behind the watermark it applies the effects of its definitions, an instant at a time."""

from typing import Any

from mypy_extensions import mypyc_attr

from chronicle.compiler import model as m
from chronicle.compiler.resolution.selectors import RESERVED
from chronicle.compiler.rewriting.hidden import TRUTH
from chronicle.engine.matching.assembly import Assembly
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.matching.scope import Scope
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.results.intervals import StateEvent, StateInterval, open_interval
from chronicle.engine.results.recognition import Recognition, Result, precedence
from chronicle.engine.routing.derived import NO_RECORDS, Change, DerivedEvent
from chronicle.engine.routing.intake import Context
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.scheduling.timer_queue import TimerQueue
from chronicle.engine.states import fluent as f
from chronicle.engine.states.evidence import meta_of
from chronicle.engine.states.fluent import Effect, Fluent
from chronicle.engine.states.formula import Intersection, Values
from chronicle.events.event import Record
from chronicle.events.values import TRUE, canonical
from chronicle.language.syntax import Variable


class RunningBlock:
    """An `initiated`, `terminated` or `during` block. Its recognitions become effects on the state."""

    def __init__(
        self, number: int, matcher: Matcher, definition: int, expires: int | None, partial: list[list[int]]
    ) -> None:
        chronicle = matcher.chronicle
        self.number = number
        self.matcher = matcher
        self.kind = chronicle.kind
        self.definition = definition
        self.expires = expires
        free = [
            isinstance(term, Variable) and term.name not in chronicle.variables for term in chronicle.head
        ]
        # A `terminated` block may leave out the value, or some arguments, and then ends all that fit.
        self.any_value = free[-1]
        self.partial = len(partial) if any(free[:-1]) else -1
        if self.partial >= 0:
            partial.append([at for at, unbound in enumerate(free[:-1]) if not unbound])
        self.truth = matcher.parts.slots.get(TRUTH, -1)
        # With a variable as its value, two of its recognitions at one instant can disagree.
        self.contested = isinstance(chronicle.head[-1], Variable)
        self.traced = False

    def add_effects(self, found: list[Recognition], effects: list[Effect]) -> None:
        for one in found:
            if self.kind == "terminated":
                effects.append(self._effect(one, one.instant, f.TERMINATE))
            elif self.kind == "during":
                effects += [self._effect(one, one.ended, f.WITHDRAW), self._effect(one, one.began, f.SUPPORT)]
            elif self.truth < 0:
                effects.append(self._effect(one, one.instant, f.INITIATE))
            else:
                kind = f.LEVEL_ON if one.values[self.truth] == TRUE else f.LEVEL_OFF
                effects.append(self._effect(one, one.instant, kind))

    def _effect(self, one: Recognition, time: int, kind: int) -> Effect:
        effect = Effect(time, kind, self.number, one.key(), one.entries[0].event.dated)
        gives_value = kind == f.INITIATE or kind == f.SUPPORT or kind == f.LEVEL_ON
        if gives_value:
            effect.shown = one.args
        if self.contested and gives_value:
            effect.rank = frozen(precedence(one.entries))
        # An event that leaves a window is not news.
        if self.traced and (self.truth < 0 or one.entries[0].time == time):
            effect.events = [entry.event for entry in one.entries]
        return effect


class Term:
    """One literal of one intersection of a formula."""

    def __init__(
        self, literal: m.Literal, intersection: Intersection, at: int, definition: int, assembly: Assembly
    ) -> None:
        self.intersection = intersection
        self.at = at
        self.definition = definition
        self.sign = 1 if literal.positive else -1
        self.width = len(literal.enter.keys)
        self.key_position = literal.enter.key_position
        self.enter = assembly.subscription(literal.enter)
        self.leave = assembly.subscription(literal.leave)

    def add_effects(self, number: int, effects: list[Effect], traced: bool) -> None:
        for kind, subscription in ((f.ENTER, self.enter), (f.LEAVE, self.leave)):
            for entry in subscription.drain():
                effects.append(
                    Effect(entry.time, kind, number, entry.values[: self.width], entry.event.dated)
                )
                if traced:
                    effects[-1].events = [entry.event]


@mypyc_attr(allow_interpreted_subclasses=True)  # for uncertain events
class StateStage(Stage):
    def __init__(self, state: m.State, context: Context, bodies: list[m.Chronicle] | None = None) -> None:
        super().__init__(state, context, bodies)
        self.state = state
        self.name = state.name
        self.fields = [None if name in RESERVED else name for name in state.fields]
        self.delay = state.delay
        self.blocks: list[RunningBlock] = []
        self.terms: list[Term] = []
        self.assembly = Assembly(self.intake, Scope(0, 0))
        partial: list[list[int]] = []
        for number, definition in enumerate(state.definitions):
            for _ in definition.blocks:
                self.blocks.append(
                    RunningBlock(
                        len(self.blocks), self.matchers[len(self.blocks)], number, definition.expires, partial
                    )
                )
            for literals in definition.formula:
                intersection = Intersection(literals, definition.head)
                self.terms += [
                    Term(one, intersection, at, number, self.assembly) for at, one in enumerate(literals)
                ]
        self.traced = state.traced
        for block in self.blocks:
            block.traced = state.traced
        # For the arguments that the instant at hand has touched: the events behind the last effect that did.
        self.causes: dict[Values, list[Record]] = {}
        self.recursive = [block for block in self.blocks if block.matcher.recursive]
        self.fluent = Fluent(partial)
        self.effects: TimerQueue[Effect] = TimerQueue()
        self.open: dict[Values, StateInterval] = {}

    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        effects: list[Effect] = []
        for block in self.blocks:
            block.add_effects(block.matcher.run(watermark), effects)
        for number, term in enumerate(self.terms):
            term.add_effects(number, effects, self.traced)
        if len(effects) > 1:
            effects.sort(key=_time)
        for effect in effects:
            self.effects.add(effect.time, effect)
        while (time := self._next_instant()) is not None:
            if time + self.delay >= watermark:
                dues.append(time + self.delay + 1)
                break
            self._apply(time)
            self.announce(time, results)

    def _next_instant(self) -> int | None:
        time = self.effects.first() if self.effects.size else None
        if self.fluent.expiries.size and (time is None or self.fluent.expiries.first() < time):
            time = self.fluent.expiries.first()
        for block in self.recursive:
            timers = block.matcher.evaluator.timers
            if timers.size and (time is None or timers.first() - self.delay - 1 < time):
                time = timers.first() - self.delay - 1
        return time

    def _apply(self, time: int) -> None:
        effects: list[Effect] = []
        for block in self.recursive:
            block.add_effects(block.matcher.settle(time + self.delay + 1), effects)
        while self.effects.has_before(time + 1):
            effects.append(self.effects.pop())
        if len(effects) > 1:
            if self.traced:
                effects = _by_content(effects)
            effects.sort(key=_turn)
        self.fluent.expire(time)
        for effect in effects:
            if self.traced:
                self._apply_traced(effect)
            else:
                self._apply_effect(effect)

    def _apply_traced(self, effect: Effect) -> None:
        earlier, self.fluent.touched = self.fluent.touched, {}
        self._apply_effect(effect)
        for args in self.fluent.touched:
            earlier[args], self.causes[args] = None, effect.causes()
        self.fluent.touched = earlier

    def _apply_effect(self, effect: Effect) -> None:
        if effect.kind <= f.LEAVE:
            self._apply_term(effect)
            return
        block = self.blocks[effect.origin]
        if effect.kind == f.INITIATE:
            self.fluent.initiate(effect, block.expires)
        elif effect.kind == f.TERMINATE:
            self.fluent.terminate(effect, block.partial, block.any_value)
        elif effect.kind >= f.LEVEL_ON:
            self.fluent.support(effect, block.definition, int(effect.kind == f.LEVEL_ON), absolute=True)
        else:
            self.fluent.support(effect, block.definition, 1 if effect.kind == f.SUPPORT else -1)

    def _apply_term(self, effect: Effect) -> None:
        term, change = self.terms[effect.origin], 1 if effect.kind == f.ENTER else -1
        for head in term.intersection.change(term.at, effect.head, change):
            support = Effect(effect.time, f.SUPPORT, effect.origin, head, effect.dated)
            self.fluent.support(support, term.definition, change * term.sign)

    def announce(self, time: int, results: list[Result]) -> None:
        name, unit, fluent = self.name, self.context.unit, self.fluent
        if not fluent.touched:
            return
        for args in fluent.touched:
            old, cause = self.open.get(args), fluent.cause(args)
            causes = self.causes.pop(args, NO_RECORDS) if self.traced else NO_RECORDS
            if (None if old is None else canonical(old.value)) == (None if cause is None else cause.head[-1]):
                continue
            ended = started = None
            if old is not None:
                ended = old.ending(time, NO_RECORDS if old.meta is None else causes)
                del self.open[args]
            if cause is not None:
                shown = cause.written_head()
                started = self.open[args] = StateInterval(
                    name, shown[:-1], shown[-1], time, None, unit, cause.dated
                )
                if self.traced and (meta := meta_of(self.state, shown)) is not None:
                    started.meta, started.events = meta, causes
            self._publish(ended, started, causes)
            if ended is not None and not self.private:
                results.append(ended)
            if started is not None and not self.private:
                results.append(started)
        fluent.touched.clear()
        for block in self.recursive:
            block.matcher.absorb()

    def _publish(
        self, ended: StateInterval | None, started: StateInterval | None, causes: list[Record]
    ) -> None:
        router, latest = self.context.router, started or ended
        if ended is not None and (route := router.made.get(self.name)) is not None:
            interval = self._event(ended, ended.value, ended.began, "interval")
            interval.causes = causes
            route.send(interval)
        if latest is not None and (route := router.changes.get(self.name)) is not None:
            new = False if started is None else started.value
            cause = self._event(latest, new, latest.instant, "change")
            cause.causes = causes
            route.send(Change(cause, latest.args, False if ended is None else ended.value, new))

    def _event(self, interval: StateInterval, value: object, start: int, kind: str) -> DerivedEvent:
        return StateEvent(interval, self.fields, value, start, kind)

    def held(self) -> int:
        return super().held() + self.effects.size + self.fluent.expiries.size

    def size(self) -> int:
        tuples = sum([len(term.intersection.relations[term.at].counts) for term in self.terms])
        return super().size() + tuples + len(self.fluent.latches) + len(self.fluent.supports) + len(self.open)

    def pack_supports(self, subjects: list[Values]) -> list[Any]:
        supports = [item for args in subjects for item in self.fluent.supports[args].items()]
        return [[key[0], count, first.packed()] for key, (count, first) in supports]

    def pack_open(self, subjects: list[Values]) -> list[Any]:
        intervals = [(args, self.open[args]) for args in subjects]
        return [[args, *one.packed()] for args, one in intervals]

    def save(self, packer: Packer) -> dict[str, Any]:
        return {
            **super().save(packer),
            "effects": [effect.packed() for _, effect in self.effects.pairs()],
            "latches": [effect.packed() for effect in self.fluent.latches.values()],
            "supports": self.pack_supports(list(self.fluent.supports)),
            "terms": [list(term.intersection.relations[term.at].counts.items()) for term in self.terms],
            "open": self.pack_open(list(self.open)),
        }

    def restore(self, saved: dict[str, Any], unpacker: Unpacker, watermark: int) -> None:
        super().restore(saved, unpacker, watermark)
        for term, counts in zip(self.terms, saved["terms"], strict=True):
            for values, count in counts:
                term.intersection.relations[term.at].count(frozen(values), count)
        self.restore_values(saved)

    def restore_values(self, saved: dict[str, Any]) -> None:
        """Add the parts that `saved` has."""
        for effect in [f.unpacked(fields) for fields in saved.get("effects", [])]:
            self.effects.add(effect.time, effect)
        for effect in [f.unpacked(fields) for fields in saved.get("latches", [])]:
            self.fluent.initiate(effect, self.blocks[effect.origin].expires)
        for definition, count, first in saved.get("supports", []):
            self.fluent.support(f.unpacked(first), definition, count)
        for packed in saved.get("open", []):
            self.open[frozen(packed[0])] = open_interval(self.name, self.context.unit, list(packed[1:]))
        self.fluent.touched = {}


def _time(effect: Effect) -> int:
    return effect.time


def _by_content(effects: list[Effect]) -> list[Effect]:
    """Of several that would make one change, only one shows its events. Arrival must not say which."""
    alike: dict[object, list[Effect]] = {}
    for effect in effects:
        alike.setdefault((effect.kind, effect.origin, effect.head), []).append(effect)
    ordered: list[Effect] = []
    for key in sorted(alike, key=repr):
        group = alike[key]
        ordered += sorted(group, key=_records) if len(group) > 1 else group
    return ordered


def _records(effect: Effect) -> str:
    return repr(effect.causes())


def _turn(effect: Effect) -> tuple[int, int, Any]:
    return effect.kind, effect.origin, effect.rank
