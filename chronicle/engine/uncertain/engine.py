"""The engine, for events that each happened with a probability of their own.

A *world* is a subset of the events. The probability of a result is the total weight of the worlds in which
plain recognition would give it. There are far too many to visit, so each rule is relaxed until the ordinary
search finds every choice of events that is a recognition in some world (`relaxation`), and each choice is
given the set of those worlds as a formula over the input events (`matcher`, `diagram`). What a rule makes
carries its formula on to the rules that read it (`lineage`), so results that share events stay correlated.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine.engine import Engine, Snapshot
from chronicle.engine.results.recognition import Result
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.uncertain import Uncertainty
from chronicle.engine.uncertain.chronicles import UncertainChronicle
from chronicle.engine.uncertain.diagram import Diagram
from chronicle.engine.uncertain.lineage import InUse, Lineage
from chronicle.engine.uncertain.odds import Odds
from chronicle.engine.uncertain.refusals import refuse_inexact
from chronicle.engine.uncertain.states import UncertainState
from chronicle.events.error import EventError
from chronicle.events.event import Batch
from chronicle.events.time import format_time
from chronicle.events.watermarks import Watermarks

# How many events are taken between two chances to forget.
_SLICE = 2048
_FEWEST_FORGOTTEN = 100_000


class UncertainEngine(Engine):
    def __init__(self, uncertainty: Uncertainty, rules: Rules, *options: Any, **named: Any) -> None:
        refuse_inexact(rules)
        self.uncertainty = uncertainty
        self.odds = Odds(uncertainty.field)
        self.lineage = Lineage(self.odds, Diagram())
        # How many events `skip_bad` has left out.
        self.skipped = 0
        self._read = {read for rule in rules.ordered for read in rule.reads}
        self._crowded = _FEWEST_FORGOTTEN
        super().__init__(rules, *options, **named)
        self.lineage.diagram.room = self.context.budget.instances

    def _stage(self, rule: m.Rule) -> Stage:
        uncertainty = self.uncertainty
        if isinstance(rule, m.State):
            return UncertainState(rule, self.context, self.lineage, uncertainty.threshold)
        assert isinstance(rule, m.Chronicle)
        threshold = 0.0 if uncertainty.revealing else uncertainty.threshold
        last = rule not in self._read and not uncertainty.extensible
        return UncertainChronicle(rule, self.context, self.lineage, threshold, last)

    def push(self, batch: Batch, watermark: int, ahead: Watermarks | None = None) -> list[Result]:
        self.check(batch)
        results: list[Result] = []
        for part, reached in _slices(batch, watermark):
            results += super().push(part, reached, ahead if reached == watermark else self.ahead)
            if self.lineage.size() > self._crowded:
                self.forget()
        results.sort(key=attrgetter("instant"))
        return results

    def check(self, batch: Batch) -> None:
        """Raises EventError if a probability is bad; or, under `skip_bad`, takes those events out."""
        if not (faults := dict(self.odds.faults(batch.events))):
            return
        if not self.uncertainty.skip_bad:
            event, reason = next(iter(faults.items()))
            time = format_time(event.time, self.rules.unit, event.dated)
            raise EventError(f"the {event.type!r} event at time {time}: {reason}")
        self.skipped += len(faults)
        batch.events = [event for event in batch.events if event not in faults]

    def notes(self) -> list[str]:
        """What the user should know about the probabilities that were read."""
        field, notes = self.odds.field, []
        if self.skipped:
            notes.append(f"left out the events whose {field!r} is no probability: {self.skipped}")
        if not self.odds.found:
            notes.append(f"no event that the rules use has the field {field!r}, so all were taken as certain")
        return notes

    def forget(self) -> None:
        """Let go of all that can no longer change a probability."""
        in_use = InUse()
        for stage in self.stages:
            if isinstance(stage, (UncertainChronicle, UncertainState)) and not stage.suspended:
                stage.list_in_use(in_use)
        self.lineage.keep(in_use)
        self._crowded = _FEWEST_FORGOTTEN + 2 * (self.lineage.size() + len(in_use.events))

    def snapshot(self) -> Snapshot:
        self.forget()
        return super().snapshot()


def _slices(batch: Batch, watermark: int) -> Iterator[tuple[Batch, int]]:
    """A long batch in parts, each with the watermark that can follow it."""
    if len(batch.events) <= _SLICE:
        yield batch, watermark
        return
    events = sorted(batch.events, key=attrgetter("time"))
    for start in range(0, len(events), _SLICE):
        end = start + _SLICE
        part = Batch(events[start:end])
        if not start:
            part.earliest, part.latest, part.times = batch.earliest, batch.latest, batch.times
        yield part, min(watermark, events[end].time) if end < len(events) else watermark
