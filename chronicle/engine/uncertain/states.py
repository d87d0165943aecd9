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
from chronicle.engine.states.fluent import Effect
from chronicle.engine.states.formula import Values
from chronicle.engine.states.stage import Block, StateStage
from chronicle.engine.uncertain.diagram import ALL, NONE, Distribution, Worlds
from chronicle.engine.uncertain.fluent import UncertainFluent
from chronicle.engine.uncertain.formulas import Formulas, Possible
from chronicle.engine.uncertain.lineage import Holding, Lineage, Table
from chronicle.engine.uncertain.policies import Candidate
from chronicle.engine.uncertain.relaxation import relax
from chronicle.engine.uncertain.rounding import shown
from chronicle.engine.uncertain.weighing import Weighing
from chronicle.events.values import FALSE, printed

# Is told a state, its arguments and value, a time, and the probability from then on.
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
        self.weighing = Weighing(self, list(relaxations.values()), lineage)
        self.formulas = Formulas(self.terms, lineage)
        self.possible = UncertainFluent(self.diagram, self.fluent.indexes)
        self.worlds: dict[Effect, Worlds] = {}  # of the effects that wait
        self.values: Table = {}  # by arguments, as last announced
        self.spellings: dict[Values, list[Any]] = {}  # of the heads that are possible
        self.peaks: dict[Values, float] = {}  # of the open intervals
        self.observer: Observer | None = None

    def run(self, watermark: int, results: list[Result]) -> None:
        self.weighing.release(watermark)
        super().run(watermark, results)

    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        effects = self.formulas.effects()
        for block, weigher in zip(self.blocks, self.weighing.weighers, strict=True):
            effects += _effects(block, weigher.run(watermark))
        for effect, worlds in sorted(effects, key=lambda one: one[0].time):
            self.effects.add(effect.time, effect)
            self.worlds[effect] = worlds
        dues += self.weighing.dues()
        while (time := self._next_instant()) is not None:
            if time + self.delay >= watermark:
                dues.append(time + self.delay + 1)
                break
            self._apply_possible(time)
            self._announce_possible(time, results)

    def _apply_possible(self, time: int) -> None:
        effects: list[Possible] = []
        for block in self.recursive:
            found = block.matcher.settle(time + self.delay + 1)
            effects += _effects(block, self.weighing.weighers[block.number].weigh(found))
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
            self._apply_effect(effect, self.blocks[effect.origin], worlds)

    def _apply_effect(self, effect: Effect, block: Block, worlds: Worlds) -> None:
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
            self.weighing.weighers[block.number].sift()
            block.matcher.absorb()

    def _spelt(self, head: Values) -> list[Any]:
        return self.spellings.get(head) or [printed(value) for value in head]

    def _follow(self, head: Values, time: int, worlds: Worlds, results: list[Result]) -> None:
        """Start or end the interval of one value. It has the probability of now, and once ended, its highest."""
        spelt = self._spelt(head)
        if worlds is NONE:
            self.spellings.pop(head, None)
        if self.state.hidden:
            return
        if self.observer is not None:
            self.observer(self.rule.name, spelt, time, worlds.probability)
        old, probability = self.open.get(head), shown(worlds.probability, self.threshold)
        if probability is not None:
            spelt, began = (spelt, time) if old is None else ([*old.args, old.value], old.began)
            self.open[head] = self._interval(spelt, began, None, probability)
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
            self.rule.name, head[:-1], head[-1], began, ended, context.unit, context.dated
        )
        interval.probability = probability
        return interval

    def _completed(self, values: Distribution) -> Distribution:
        """With the worlds in which it does not hold first: a timeline is dropped after a last change to those."""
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
            changes.append((FALSE, list(after)[-1], NONE))  # in no world, but it keeps the timeline
        for old, new, worlds in changes:
            spelt = self._spelt((*args, old if new == FALSE else new))
            value = False if new == FALSE else spelt[-1]
            cause = self._event(self._interval(spelt, time, None, None), value, time, "change")
            self.lineage.send_change(route, Change(cause, spelt[:-1], printed(old), value), worlds, after)

    def _tables(self) -> list[Table]:
        waiting: Table = {
            at: {None: self.worlds[effect]} for at, (_, effect) in enumerate(self.effects.pairs())
        }
        return [self.possible.latches, self.possible.supports, self.formulas.truth, self.values, waiting]

    def hold(self, holding: Holding) -> None:
        self.weighing.hold(holding)
        holding.tables += self._tables()

    def save(self, packer: Packer) -> dict[str, Any]:
        own = {
            "peaks": [[one.probability, self.peaks[head]] for head, one in self.open.items()],
            "spellings": list(self.spellings.items()),
        }
        return super().save(packer) | self.weighing.save(packer, self._tables()) | own

    def restore(self, saved: dict[str, Any], unpacker: Unpacker, watermark: int) -> None:
        super().restore(saved, unpacker, watermark)
        tables: list[Any] = self.weighing.restore(saved, unpacker)
        latches, self.possible.supports, self.formulas.truth, self.values, waiting = tables
        self.worlds = {effect: waiting[at][None] for at, (_, effect) in enumerate(self.effects.pairs())}
        self.spellings = {frozen(head): spelt for head, spelt in saved["spellings"]}
        for (head, interval), both in zip(self.open.items(), saved["peaks"], strict=True):
            interval.probability, self.peaks[head] = both
        for args, row in latches.items():
            self.possible.latch(args, row)
            for value, expiry in [key for key in row if key[1] is not None]:
                self.fluent.expiries.add(expiry, Effect(expiry, f.INITIATE, 0, (*args, value), False))


def _effects(block: Block, candidates: list[Candidate]) -> list[Possible]:
    possible: list[Possible] = []
    for at, (recognition, worlds) in enumerate(candidates):
        effects: list[Effect] = []
        block.add_effects([recognition], effects)
        for effect in effects:
            if block.kind == "during":  # so that a span takes away just the support that it gave
                effect.rank = (block.number, repr(recognition.rank()), at)
            possible.append((effect, worlds))
    return possible
