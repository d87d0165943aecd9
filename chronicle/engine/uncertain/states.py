"""The stage of a state over uncertain events. Its intervals are where a value's probability reaches the threshold."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from chronicle.compiler import model as m
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.results.intervals import StateInterval
from chronicle.engine.results.recognition import Result
from chronicle.engine.routing.derived import Change
from chronicle.engine.routing.intake import Context
from chronicle.engine.routing.router import Route
from chronicle.engine.states import fluent as f
from chronicle.engine.states.evidence import meta_of
from chronicle.engine.states.fluent import Effect
from chronicle.engine.states.formula import Values
from chronicle.engine.states.stage import RunningBlock, StateStage
from chronicle.engine.uncertain.bodies import UncertainBodies
from chronicle.engine.uncertain.diagram import ALL, NONE, Distribution, Worlds
from chronicle.engine.uncertain.fluent import UncertainFluent
from chronicle.engine.uncertain.formulas import PossibleEffect, UncertainFormulas
from chronicle.engine.uncertain.lineage import InUse, Lineage, Table
from chronicle.engine.uncertain.policies import Candidate
from chronicle.engine.uncertain.relaxation import relax
from chronicle.engine.uncertain.rounding import shown
from chronicle.events.values import FALSE, printed

# Called with a state's name, its arguments and value, a time, and the probability from then on.
Observer = Callable[[str, list[Any], int, float], None]


class UncertainState(StateStage):
    def __init__(self, state: m.State, context: Context, lineage: Lineage, threshold: float) -> None:
        relaxations = {body: relax(body) for body in state.bodies()}
        definitions = [
            replace(one, blocks=[relaxations[block].chronicle for block in one.blocks])
            for one in state.definitions
        ]
        super().__init__(replace(state, definitions=definitions), context)
        self.rule = state
        self.lineage = lineage
        self.diagram = lineage.diagram
        self.threshold = threshold
        self.bodies = UncertainBodies(self, list(relaxations.values()), lineage)
        self.formulas = UncertainFormulas(self.terms, lineage)
        self.possible = UncertainFluent(self.diagram, self.fluent.indexes)
        # The worlds of each effect that is not yet applied.
        self.worlds: dict[Effect, Worlds] = {}
        # The state's possible values as last announced, by arguments.
        self.values: Table = {}
        # The arguments and value of each possible head, as the events wrote them.
        self.spellings: dict[Values, list[Any]] = {}
        # The highest probability so far of each open interval.
        self.peaks: dict[Values, float] = {}
        self.observer: Observer | None = None

    def run(self, watermark: int, results: list[Result]) -> None:
        self.bodies.release(watermark)
        super().run(watermark, results)

    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        effects = self.formulas.effects()
        for block, matcher in zip(self.blocks, self.bodies.matchers, strict=True):
            effects += _effects(block, matcher.run(watermark))
        for effect, worlds in sorted(effects, key=lambda one: one[0].time):
            self.effects.add(effect.time, effect)
            self.worlds[effect] = worlds
        dues += self.bodies.dues()
        while (time := self._next_instant()) is not None:
            if time + self.delay >= watermark:
                dues.append(time + self.delay + 1)
                break
            self._apply_possible(time)
            self._announce_possible(time, results)

    def _apply_possible(self, time: int) -> None:
        effects: list[PossibleEffect] = []
        for block in self.recursive:
            found = block.matcher.settle(time + self.delay + 1)
            effects += _effects(block, self.bodies.matchers[block.number].candidates_of(found))
        while self.effects.has_before(time + 1):
            effect = self.effects.pop()
            effects.append((effect, self.worlds.pop(effect)))
        while self.fluent.expiries.has_before(time + 1):
            self.possible.expire(self.fluent.expiries.pop().head, time)
        if self.terms:
            self.formulas.apply([one for one in effects if one[0].kind <= f.LEAVE], self.possible)
            effects = [one for one in effects if one[0].kind > f.LEAVE]
        if len(effects) > 1:
            effects.sort(key=lambda one: (one[0].kind, one[0].origin, one[0].rank))
        for effect, worlds in effects:
            self._apply_in(effect, self.blocks[effect.origin], worlds)

    def _apply_in(self, effect: Effect, block: RunningBlock, worlds: Worlds) -> None:
        possible, head, kind = self.possible, effect.head, effect.kind
        if effect.shown:
            self.spellings.setdefault(head, effect.shown)
        if kind == f.INITIATE:
            possible.initiate(head, None if block.expires is None else effect.time + block.expires, worlds)
            if block.expires is not None:
                self.fluent.expiries.add(effect.time + block.expires, effect)
        elif kind == f.TERMINATE:
            possible.terminate(head, block.partial, block.any_value, worlds)
        elif kind >= f.LEVEL_ON:
            before = possible.supported(head, block.definition, None)
            level = self.diagram.choose(worlds, ALL if kind == f.LEVEL_ON else NONE, before)
            possible.support(head, block.definition, None, level)
        else:
            possible.support(head, block.definition, effect.rank, worlds if kind == f.SUPPORT else NONE)

    def _announce_possible(self, time: int, results: list[Result]) -> None:
        route = self.context.router.changes.get(self.rule.name)
        for args in self.possible.touched:
            before, after = self.values.pop(args, {}), self.possible.values(args)
            if after:
                self.values[args] = after
            if route is not None and before != after:
                self._send_changes(route, args, time, self._completed(before), self._completed(after))
            for value in before | after:
                self._follow((*args, value), time, after.get(value, NONE), results)
        self.possible.touched = {}
        for block in self.recursive:
            self.bodies.matchers[block.number].filter_guards()
            block.matcher.absorb()

    def _as_written(self, head: Values) -> list[Any]:
        return self.spellings.get(head) or [printed(value) for value in head]

    def _follow(self, head: Values, time: int, worlds: Worlds, results: list[Result]) -> None:
        """Start or end the interval of one value. It has the probability of now, and once ended, its highest."""
        written = self._as_written(head)
        if worlds is NONE:
            self.spellings.pop(head, None)
        if self.private:
            return
        if self.observer is not None:
            self.observer(self.rule.name, written, time, worlds.probability)
        old, probability = self.open.get(head), shown(worlds.probability, self.threshold)
        if probability is not None:
            written, began = (written, time) if old is None else ([*old.args, old.value], old.began)
            self.open[head] = self._interval(written, began, None, probability)
            self.peaks[head] = max(probability, self.peaks.get(head, 0.0))
            if old is None:
                results.append(self.open[head])
        elif old is not None:
            del self.open[head]
            results.append(self._interval([*old.args, old.value], old.began, time, self.peaks.pop(head)))

    def _interval(
        self, head: list[Any], began: int, ended: int | None, probability: float | None
    ) -> StateInterval:
        context = self.context
        interval = StateInterval(
            self.rule.name, head[:-1], head[-1], began, ended, context.unit, context.activity.dated
        )
        interval.probability, interval.meta = probability, meta_of(self.state, head)
        return interval

    def _completed(self, values: Distribution) -> Distribution:
        """Put first the worlds where it does not hold, since a timeline whose last change is to false is dropped."""
        nothing = self.diagram.without(ALL, self.diagram.union(values.values()))
        return values if nothing is NONE else {FALSE: nothing, **values}

    def _send_changes(
        self, route: Route, args: Values, time: int, before: Distribution, after: Distribution
    ) -> None:
        changes = [
            (old, new, worlds)
            for new in after
            for old in before
            if old != new and (worlds := self.diagram.both(before[old], after[new])) is not NONE
        ]
        if changes and changes[-1][1] == FALSE and len(after) > 1:
            # This change happens in no world. It only stops the timeline from being dropped.
            changes.append((FALSE, list(after)[-1], NONE))
        for old, new, worlds in changes:
            written = self._as_written((*args, old if new == FALSE else new))
            value = False if new == FALSE else written[-1]
            cause = self._event(self._interval(written, time, None, None), value, time, "change")
            self.lineage.send_change(route, Change(cause, written[:-1], printed(old), value), worlds, after)

    def _tables(self) -> list[Table]:
        waiting: Table = {
            at: {None: self.worlds[effect]} for at, (_, effect) in enumerate(self.effects.pairs())
        }
        return [self.possible.latches, self.possible.supports, self.formulas.truth, self.values, waiting]

    def list_in_use(self, in_use: InUse) -> None:
        self.bodies.list_in_use(in_use)
        in_use.tables += self._tables()

    def save(self, packer: Packer) -> dict[str, Any]:
        own = {
            "peaks": [[one.probability, self.peaks[head]] for head, one in self.open.items()],
            "spellings": list(self.spellings.items()),
        }
        return super().save(packer) | self.bodies.save(packer, self._tables()) | own

    def restore(self, saved: dict[str, Any], unpacker: Unpacker, watermark: int) -> None:
        super().restore(saved, unpacker, watermark)
        tables: list[Any] = self.bodies.restore(saved, unpacker)
        latches, self.possible.supports, self.formulas.truth, self.values, waiting = tables
        self.worlds = {effect: waiting[at][None] for at, (_, effect) in enumerate(self.effects.pairs())}
        self.spellings = {frozen(head): written for head, written in saved["spellings"]}
        for (head, interval), both in zip(self.open.items(), saved["peaks"], strict=True):
            interval.probability, self.peaks[head] = both
        for args, row in latches.items():
            self.possible.latch(args, row)
            for value, expiry in [key for key in row if key[1] is not None]:
                self.fluent.expiries.add(expiry, Effect(expiry, f.INITIATE, 0, (*args, value), False))


def _effects(block: RunningBlock, candidates: list[Candidate]) -> list[PossibleEffect]:
    possible: list[PossibleEffect] = []
    for at, (recognition, worlds) in enumerate(candidates):
        effects: list[Effect] = []
        block.add_effects([recognition], effects)
        for effect in effects:
            # Tell the spans apart, so that the end of one takes away only the support that it gave.
            if block.kind == "during":
                effect.rank = (block.number, repr(recognition.rank()), at)
            possible.append((effect, worlds))
    return possible
