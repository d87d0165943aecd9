"""Runs a model's carrier: its blocks' recognitions go to a filter, whose verdicts are the state's values.

An observation waits among the state's effects until it is decided, so it is saved and loaded as they are.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from chronicle.compiler import model as m
from chronicle.compiler.beliefs import Individual, Plan
from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.persistence.shelves import NEVER, Packed, Shelf
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.results.intervals import StateInterval
from chronicle.engine.results.recognition import Result
from chronicle.engine.routing.derived import NO_RECORDS
from chronicle.engine.routing.intake import Context
from chronicle.engine.states.fluent import INITIATE, Effect
from chronicle.engine.states.stage import StateStage
from chronicle.events.values import printed
from chronicle.hidden.filters import InferenceError, Observation, Verdict, filter_for


class BeliefStage(StateStage):
    def __init__(self, state: m.State, context: Context) -> None:
        assert state.model
        # Every event counts for a plan, also the second of one instant.
        self.each_event = isinstance(state.model, Plan)
        super().__init__(
            state, context, [(not self.each_event and body.shortcut) or body for body in state.bodies()]
        )
        self.filter = filter_for(state.model, context.tables)
        # If set, it gets the observations in place of the filter.
        self.diversion: Callable[[list[Observation]], None] | None = None

    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        effects, before = self.effects, watermark - self.delay
        observations: list[Observation] = []
        while effects.has_before(before):
            effect = effects.pop()
            observations.append((effect.time, effect.rank, effect.origin, effect.args))
        for observation in self._observed(watermark):
            if observation[0] < before:
                observations.append(observation)
            else:
                self._put_off(*observation)
        observations.sort(key=itemgetter(0))
        if self.diversion:
            self.diversion(observations)
        else:
            try:
                self._announce(self.filter.advance(observations, before))
            except InferenceError as error:
                raise OverBudget(f"inference: {error}") from None
        times = [effects.first() if effects.size else None, self.filter.due()]
        dues += [time + self.delay + 1 for time in times if time is not None]

    def _observed(self, watermark: int) -> list[Observation]:
        found: list[Observation] = []
        for number, block in enumerate(self.blocks):
            decided = self.filter.timing(number)
            for one in block.matcher.run(watermark):
                rank = frozen(one.entries[0].event.order()) if self.each_event else one.instant
                found.append((decided(one.instant), rank, number, one.key()[:-2]))
        return sorted(found, key=itemgetter(0))

    def _put_off(self, time: int, rank: Any, block: int, individual: Individual) -> None:
        effect = Effect(time, INITIATE, block, (*individual, block), False)
        effect.rank = rank
        self.effects.add(time, effect)

    def _announce(self, verdicts: list[Verdict]) -> None:
        name, unit, dated = self.name, self.context.unit, self.context.activity.dated
        for time, individual, outcome, holds in verdicts:
            args = (*individual, outcome)
            if holds:
                started = StateInterval(name, list(map(printed, args)), True, time, None, unit, dated)
                self.open[args] = started
                self._publish(None, started, NO_RECORDS)
            else:
                self._publish(self.open.pop(args).ending(time, NO_RECORDS), None, NO_RECORDS)

    def notes(self) -> list[str]:
        return self.filter.notes()

    def shelves(self, name: str) -> list[Shelf]:
        return [Beliefs(f"{name}beliefs", self)]

    def size(self) -> int:
        return super().size() + self.filter.size()

    def save(self, packer: Packer) -> dict[str, Any]:
        return {**super().save(packer), "beliefs": self.filter.save(self.filter.individuals())}

    def restore(self, saved: dict[str, Any], unpacker: Unpacker, watermark: int) -> None:
        super().restore(saved, unpacker, watermark)
        self.filter.restore(frozen(saved["beliefs"]))


class Beliefs(Shelf):
    """An item is an individual."""

    def __init__(self, name: str, stage: BeliefStage) -> None:
        super().__init__(name)
        assert isinstance(stage.state.key, int)
        self.filter = stage.filter
        self.position = stage.state.key
        self.delay = stage.delay
        self.has_dues = True

    def items(self) -> list[Individual]:
        return self.filter.individuals()

    def size(self) -> int:
        return self.filter.size()

    def key(self, item: Individual) -> object:
        return item[self.position]

    def remove(self, items: list[Individual]) -> None:
        self.filter.forget(items)

    def pack(self, items: list[Individual], packer: Packer) -> list[Any]:
        return self.filter.save(items)

    def load(self, parts: list[Packed]) -> None:
        for packed, _ in parts:
            self.filter.restore(frozen(packed))

    def due(self, item: Individual) -> int:
        time = self.filter.due_of(item)
        return NEVER if time is None else time + self.delay + 1
