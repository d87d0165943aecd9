"""The stage of a chronicle over uncertain events."""

from typing import Any

from chronicle.compiler import model as m
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.recognition import Recognition, Result
from chronicle.engine.routing.intake import Context
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.uncertain.bodies import UncertainBodies
from chronicle.engine.uncertain.lineage import InUse, Lineage
from chronicle.engine.uncertain.matcher import by_result
from chronicle.engine.uncertain.policies import Candidate
from chronicle.engine.uncertain.relaxation import relax
from chronicle.engine.uncertain.rounding import shown


class UncertainChronicle(Stage):
    def __init__(
        self, rule: m.Chronicle, context: Context, lineage: Lineage, threshold: float, last: bool
    ) -> None:
        """`last` says that no rule reads this one, so that what the threshold hides need not be found."""
        relaxation = relax(rule)
        super().__init__(relaxation.chronicle, context)
        self.rule = self.chronicle = rule
        self.lineage = lineage
        self.threshold = threshold
        self.bodies = UncertainBodies(self, [relaxation], lineage)
        self.matcher = matcher = self.bodies.matchers[0]
        alone = last and not matcher.may_repeat and not rule.thinned
        matcher.floor = threshold * (1 - 1e-9) if alone else 0.0
        self.independent = alone and not matcher.checks

    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        if self.independent:
            self._multiply(self.matcher.plain.run(watermark), results)
            return
        candidates = self.matcher.run(watermark)
        dues += self.bodies.dues()
        self._send(candidates)
        for group in by_result(candidates) if self.matcher.may_repeat else [[one] for one in candidates]:
            likeliest = group[0] if len(group) == 1 else max(group, key=lambda one: one[1].probability)
            self._show(likeliest[0], sum([worlds.probability for _, worlds in group]), results)

    def run(self, watermark: int, results: list[Result]) -> None:
        self.bodies.release(watermark)
        super().run(watermark, results)

    def _multiply(self, found: list[Recognition], results: list[Result]) -> None:
        """Where a recognition needs only its own input events, it needs no diagram."""
        odds, floor = self.lineage.odds.of, self.matcher.floor
        for recognition in found:
            probability = 1.0
            for entry in recognition.entries:
                probability *= odds(entry.event)
            if probability >= floor:
                self._show(recognition, probability, results)

    def _show(self, recognition: Recognition, probability: float, results: list[Result]) -> None:
        recognition.probability = shown(probability, self.threshold)
        if recognition.probability is not None and not self.private:
            results.append(recognition)

    def _send(self, candidates: list[Candidate]) -> None:
        """Other rules get every candidate, however improbable: several may add up."""
        routes = self.context.router.made
        if (route := routes.get(self.rule.name)) is not None:
            for recognition, worlds in candidates:
                self.lineage.send(route, recognition.as_event(), worlds)
        for index, emit in enumerate(self.chronicle.emits):
            if (route := routes.get(emit.type)) is not None:
                for recognition, worlds in candidates:
                    assert recognition.emit_times
                    self.lineage.send(
                        route, recognition.emitted(index, recognition.emit_times[index]), worlds
                    )

    def list_in_use(self, in_use: InUse) -> None:
        self.bodies.list_in_use(in_use)

    def save(self, packer: Packer) -> dict[str, Any]:
        return super().save(packer) | self.bodies.save(packer, [])

    def restore(self, saved: dict[str, Any], unpacker: Unpacker, watermark: int) -> None:
        super().restore(saved, unpacker, watermark)
        self.bodies.restore(saved, unpacker)
