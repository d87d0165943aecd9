"""Runs rules as any engine does, and records what one of them saw."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine.engine import Snapshot
from chronicle.engine.inspect.attempts.analysis import Analysis
from chronicle.engine.inspect.recording.recording import Recording
from chronicle.engine.inspect.recording.stand_ins import catch_up, stand_in_for, unhidden
from chronicle.engine.inspect.recording.terms import TermChange, TermRecording
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.meter import Budget
from chronicle.engine.results.recognition import Result
from chronicle.engine.states.stage import StateStage
from chronicle.engine.uncertain import Uncertainty, engine_for
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.language.syntax import Term


class Recorder:
    """Push events to it, and then call `finish`. Its `engine` can be read as any other, but is fed only from here."""

    def __init__(
        self,
        rules: Rules,
        name: str,
        where: Callable[[list[Term]], Values],
        *,
        decoder: Decoder,
        budget: Budget,
        uncertainty: Uncertainty | None,
        snapshots: Sequence[Snapshot],
        known_from: int | None,
        longest_gap: int,
    ) -> None:
        """Record the rule `name`. `where` is given the head of each of its bodies, and says which values to keep.

        The options are those of an engine, except that no threshold hides a recognition.
        """
        asked = [rule for rule in rules.ordered if rule.name == name]
        bodies = {body: stand_in_for(body, rule) for rule in asked for body in rule.bodies()}
        ordered = [unhidden(rule) if rule in asked else rule for rule in rules.ordered]
        ordered += [stand_in for body, stand_in in bodies.items() if stand_in is not body]
        self.engine = engine_for(
            uncertainty and replace(uncertainty, revealing=True),
            replace(rules, ordered=ordered),
            decoder,
            budget,
            snapshots=snapshots,
            known_from=known_from,
            longest_gap=longest_gap,
        )
        context = self.engine.context
        self._recordings = [
            Recording(body, stand_in, context, where(body.head), known_from)
            for body, stand_in in bodies.items()
        ]
        literals = [one for rule in asked if isinstance(rule, m.State) for one in rule.literals()]
        self._terms = TermRecording(literals, context)
        if snapshots:
            self._resume(name)

    def _resume(self, name: str) -> None:
        """Snapshots hold only the rule's own state, so copy that to the stand-ins and the recordings."""
        stages = [stage for stage in self.engine.stages if not stage.suspended]
        matchers = {matcher.chronicle: matcher for stage in stages for matcher in stage.matchers}
        bodies = [body for stage in stages for body in stage.rule.bodies()]
        matchers |= {body: matchers[body.shortcut] for body in bodies if body.shortcut in matchers}
        for one in [one for one in self._recordings if one.written in matchers]:
            if one.body is not one.written:
                catch_up(matchers[one.body], matchers[one.written], self.engine.watermark)
            one.resume(matchers[one.written])
        for stage in stages:
            if isinstance(stage, StateStage) and stage.name == name:
                self._terms.resume(stage)

    def push(self, batch: Batch, watermark: int, record: bool) -> list[Result]:
        """As `Engine.push`. Without `record` the rules run on, but the bodies' events are not kept."""
        results = self.engine.push(batch, watermark)
        self._terms.take(self.engine.watermark)
        for one in self._recordings:
            one.take(results, self.engine.watermark, record)
        return results

    @property
    def dated(self) -> bool:
        """Whether the stream's times are dates, and not plain numbers."""
        return self.engine.context.activity.dated

    @property
    def horizon(self) -> int:
        """The longest horizon of the bodies that it records."""
        return max([one.body.horizon for one in self._recordings], default=0)

    def size(self) -> int:
        """How many events and recognitions it holds."""
        return sum(one.size() for one in self._recordings)

    def middle(self) -> int:
        """A time before which about half of them lie."""
        return max(one.middle() for one in self._recordings)

    def forget(self, before: int) -> None:
        for one in self._recordings:
            one.forget(before)

    def finish(self, since: int, until: int) -> list[Analysis]:
        """Stop, and give an analysis of each body. All the events from `since` up to `until` were recorded."""
        for one in self._recordings:
            one.close(self.engine.watermark, since, until)
        return [Analysis(one) for one in self._recordings]

    def term_changes(self, literal: m.Literal, where: Values, through: int) -> list[TermChange]:
        """The changes of a term of the state's formula that agree with `where`, in order, up to a time."""
        return self._terms.changes(literal, where, through)

    def term_readings(self, literal: m.Literal, where: Values, through: int) -> list[TermChange]:
        """For a condition: the last change of its attribute up to a time, if any. The new value comes last."""
        return self._terms.readings(literal, where, through)
