"""The recognizer proper. It has no I/O, no clock and no threads.

Two things happen to it, both in `push`: events come, and the watermark moves. The watermark is the
time before which all events are taken to have arrived.

Events are first routed to the patterns that they match. Then each rule that has something new, or
a deadline that has passed, runs once, in the order of the hierarchy. What it makes is routed on to
the rules after it. A rule knows, for each pattern, a fixed *lag* behind the watermark up to which
that pattern's events are complete, and decides nothing that events beyond that could change. So
the results depend only on the rules and the set of events.
"""

from collections.abc import Sequence
from heapq import heappop
from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.compiler import model as m
from chronicle.compiler.planning.order import Planner
from chronicle.compiler.rules import Rules
from chronicle.engine.instances import Inspector, Report, report
from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.intervals import StateInterval
from chronicle.engine.results.recognition import Result
from chronicle.engine.routing.activity import LONGEST_GAP
from chronicle.engine.routing.intake import Budget, Context
from chronicle.engine.routing.router import Listener
from chronicle.engine.scheduling.stage import ChronicleStage, Stage
from chronicle.engine.scheduling.timers import fire
from chronicle.engine.states.stage import StateStage
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch, Event, Record
from chronicle.events.time import FOREVER

Snapshot = dict[str, Any]
_FORMAT: Final = 1
# Idle rules drop their old entries after so many events, or in any pause.
# Waking them for that in every push would cost more than all else.
_TIDY_EVERY: Final = 100_000
_ADVICE: Final = (
    "narrow its windows, join its events on a variable, or thin it with noevent, next, consume or cooldown"
)


class _Impostors(Listener):
    """Counts the input events whose type is the name of a rule."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}

    def hear(self, event: Event) -> None:
        self.counts[event.type] = self.counts.get(event.type, 0) + 1


@mypyc_attr(allow_interpreted_subclasses=True)  # for uncertain events
class Engine:
    def __init__(
        self,
        rules: Rules,
        decoder: Decoder | None = None,
        budget: Budget | None = None,
        plans: Planner | None = None,
        snapshots: Sequence[Snapshot] = (),
        known_from: int | None = None,
        longest_gap: int = LONGEST_GAP,
    ) -> None:
        """Each rule goes on from the first of `snapshots` that has it.

        For the others, a count or absence over a range that starts before `known_from` is unknown.
        A gap between events that is longer than `longest_gap` is a break in the stream; see `activity.py`.
        """
        if missing := sorted(rules.tables_needed - set(rules.tables)):
            raise ValueError(f"the rules look up the table '{missing[0]}', which was not given")
        self.rules = rules
        self.watermark = -FOREVER
        self.suspensions = 0
        self._untidied = 0  # events since buffers were last looked at
        self.context = Context(rules.unit, decoder or Decoder(rules.unit), rules.tables, budget or Budget())
        self.context.activity.longest_gap = longest_gap
        self._impostors = _Impostors()
        for name in rules.names:
            self.context.router.for_input(name).join(self._impostors)
        self.stages: list[Stage] = [self._stage(rule) for rule in rules.ordered]
        for stage in self.stages:
            for matcher in stage.matchers:
                matcher.scope.known_from = known_from
        if snapshots:
            self._restore(snapshots)
        self.replan(plans)

    def _stage(self, rule: m.Rule) -> Stage:
        context = self.context
        stage = (
            StateStage(rule, context, [body.shortcut or body for body in rule.bodies()])
            if isinstance(rule, m.State)
            else ChronicleStage(rule, context)
        )
        for matcher in stage.matchers:
            matcher.certain = True
        return stage

    def push(self, batch: Batch, watermark: int) -> list[Result]:
        """Take a batch in any order, and then move the watermark. Gives what that decides, in order of time.

        The events of one instant must come in the order of their `seq`.
        """
        context = self.context
        if batch.count:
            if batch.earliest < self.watermark:
                raise ValueError("an event is behind the watermark")
            context.dated = batch.dated if batch.earliest < context.earliest else context.dated
            context.earliest = min(context.earliest, batch.earliest)
            context.latest = max(context.latest, batch.latest)
            context.activity.add(batch, self.watermark)
            context.router.deliver(batch.events)
        context.activity.move(self.watermark, watermark)
        self.watermark = max(self.watermark, watermark)
        fire(context.deadlines, self.watermark)
        self._untidied += batch.count
        if not batch.count or self._untidied > _TIDY_EVERY:
            self._untidied = 0
            fire(context.tidyings, self.watermark)
        results = self._run_ready()
        if len(results) > 1:
            results.sort(key=_instant)
        return results

    def _run_ready(self) -> list[Result]:
        results: list[Result] = []
        ready = self.context.ready
        while ready:
            rank: int = heappop(ready)
            stage = self.stages[rank]
            try:
                if stage.suspended is None:
                    stage.run(self.watermark, results)
            except OverBudget as excess:
                self._suspend(stage, f"it is past its budget of {excess}; {_ADVICE}")
        return results

    def _catch_up(self) -> None:
        """Have every stage store the entries that it has left unread. That decides nothing."""
        for stage in self.stages:
            if stage.intake.tidying.armed or stage.intake.deadline.armed:
                stage.intake.schedule()
        self._run_ready()

    def check(self, batch: Batch) -> None:
        """Raises EventError if `push` would refuse an event. Any event that was decoded will do here."""

    def notes(self) -> list[str]:
        """What the user should know about how the events were taken."""
        return []

    def _suspend(self, stage: Stage, reason: str) -> None:
        """Stop a rule and free what it holds. Those that read it would see false absences, so they stop too."""
        stage.suspended = reason
        self.suspensions += 1
        stage.intake.closed = True
        for matcher in stage.matchers:
            matcher.abandon()
        for other in self.stages:
            if other.suspended is None and stage.rule in other.rule.reads:
                self._suspend(other, f"it reads '{stage.rule.name}', which is suspended")

    def replan(self, plans: Planner | None) -> None:
        """Fix each chronicle's plan; or, with None, let the rates of its events choose."""
        for stage in self.stages:
            for matcher in stage.matchers:
                matcher.follow(plans)

    def snapshot(self) -> Snapshot:
        """All its state, as plain data."""
        self._catch_up()
        packer, context = Packer(), self.context
        stages = {
            stage.rule.fingerprint: {"suspended": stage.suspended} if stage.suspended else stage.save(packer)
            for stage in self.stages
        }
        stream = [context.earliest, context.latest, context.dated]
        return {
            "format": _FORMAT,
            "watermark": self.watermark,
            "stream": stream,
            "activity": context.activity.save(),
            "events": packer.events,
            "rules": stages,
        }

    def _restore(self, snapshots: Sequence[Snapshot]) -> None:
        if any(snapshot["format"] != _FORMAT for snapshot in snapshots):
            raise ValueError("the snapshot is in a format that this version cannot read")
        self.watermark = max([snapshot["watermark"] for snapshot in snapshots])
        self.context.earliest, _, self.context.dated = min([snapshot["stream"] for snapshot in snapshots])
        self.context.latest = max([snapshot["stream"][1] for snapshot in snapshots])
        for snapshot in snapshots:
            earliest, latest, _ = snapshot["stream"]  # all that a snapshot in a store of format 2 says
            unbroken = [[[earliest, latest]] if earliest <= latest else [], []]
            self.context.activity.restore(snapshot.get("activity", unbroken))
        unpackers = [Unpacker(snapshot["events"]) for snapshot in snapshots]
        for stage in self.stages:
            for snapshot, unpacker in zip(snapshots, unpackers, strict=True):
                if (saved := snapshot["rules"].get(stage.rule.fingerprint)) is None or stage.suspended:
                    continue
                try:
                    if "suspended" in saved:
                        self._suspend(stage, saved["suspended"])
                    else:
                        stage.restore(saved, unpacker, self.watermark)
                except OverBudget as excess:
                    self._suspend(stage, f"it is past its budget of {excess}; {_ADVICE}")
                break

    @property
    def suspended(self) -> dict[str, str]:
        return {
            one.name: one.suspended
            for one in [report(stage) for stage in self.stages if stage.suspended]
            if one.suspended
        }

    @property
    def impostors(self) -> dict[str, int]:
        return dict(self._impostors.counts)

    def report(self) -> list[Report]:
        self._catch_up()
        return [report(stage) for stage in self.stages]

    def held(self) -> int:
        """How many instances, events and keys it holds, apart from the values of attributes and states."""
        self._catch_up()
        return sum([stage.held() for stage in self.stages])

    def states(self) -> list[StateInterval]:
        """Those that hold at the watermark."""
        stages = [stage for stage in self.stages if isinstance(stage, StateStage) and not stage.state.hidden]
        return [interval for stage in stages if not stage.suspended for interval in stage.open.values()]

    def _inspectors(self, name: str | None) -> list[Inspector]:
        self._catch_up()
        stages = [stage for stage in self.stages if not stage.suspended and name in (None, stage.rule.name)]
        return [
            Inspector(one, self.watermark)
            for stage in stages
            for one in stage.matchers
            if one.chronicle.kind != "level"
        ]

    def pending(self, chronicle: str | None = None) -> list[Record]:
        """The instances that have all their events, and wait only for the watermark."""
        return [record for inspector in self._inspectors(chronicle) for record in inspector.pending()]

    def instances(self, limit: int | None = None, chronicle: str | None = None) -> list[Record]:
        """The open instances: what each has, and what it waits for."""
        records: list[Record] = []
        for inspector in self._inspectors(chronicle):
            if limit is None or len(records) < limit:
                records += inspector.pending() + inspector.partial()
        return records[:limit]


def _instant(result: Result) -> int:
    return result.instant
