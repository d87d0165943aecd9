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
from importlib import import_module
from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.compiler import model as m
from chronicle.compiler.planning.order import Planner
from chronicle.compiler.planning.reach import Reach
from chronicle.compiler.rules import Rules
from chronicle.engine.budgets import ADVICE, SetAside
from chronicle.engine.instances import Inspector, Report, report
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.matching.meter import Budget, window_of
from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.intervals import StateInterval
from chronicle.engine.results.recognition import Result
from chronicle.engine.routing.activity import LONGEST_GAP, Activity
from chronicle.engine.routing.intake import Context
from chronicle.engine.routing.router import Listener
from chronicle.engine.scheduling.stage import ChronicleStage, Stage
from chronicle.engine.scheduling.stopwatch import Stopwatch
from chronicle.engine.scheduling.timers import fire
from chronicle.engine.states.stage import StateStage
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch, Event, Record
from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks

Snapshot = dict[str, Any]
_FORMAT: Final = 1
# Idle rules drop their old entries after so many events, or in any pause.
# Waking them for that in every push would cost more than all else.
_TIDY_EVERY: Final = 100_000
_MOST_TOLD: Final = 1000
_REMOVED: Final = "it was removed"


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
        activity: Activity | None = None,
    ) -> None:
        """Each rule goes on from the first of `snapshots` that has it.

        For the others, a count or absence over a range that starts before `known_from` is unknown.
        A gap between events that is longer than `longest_gap` is a break in the stream; see `activity.py`.
        An engine that gets only some of the stream's events must be given the `activity` of them all.
        """
        if missing := sorted(rules.tables_needed - set(rules.tables)):
            raise ValueError(f"the rules look up the table '{missing[0]}', which was not given")
        self.rules = rules
        self.watermark = -FOREVER
        # Set while some types of event are complete beyond the watermark.
        self.ahead: Watermarks | None = None
        # The rules that stay where their schedules stopped ticking, once nothing more can come.
        self._stopped: dict[m.Rule, int] = {}
        self.suspensions = 0
        # The caller may set this, to learn what each rule costs.
        self.stopwatch: Stopwatch | None = None
        # The first keys that were set aside. The caller may empty this list, to hear of more.
        self.set_aside: list[SetAside] = []
        self._untidied = 0  # events since buffers were last looked at
        self.context = Context(rules.unit, decoder or Decoder(rules.unit), rules.tables, budget or Budget())
        self.context.activity = activity or Activity(longest_gap)
        self._tracks_activity = activity is None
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
        stage: Stage
        if not isinstance(rule, m.State):
            stage = ChronicleStage(rule, context)
        elif rule.model is None:
            stage = StateStage(rule, context, [body.shortcut or body for body in rule.bodies()])
        else:  # by name, so that neither a plain run nor the compiled build loads NumPy
            stage = import_module("chronicle.engine.beliefs.stage").BeliefStage(rule, context)
        for matcher in stage.matchers:
            matcher.certain, matcher.meter.strict = True, False
        return stage

    def push(self, batch: Batch, watermark: int, ahead: Watermarks | None = None) -> list[Result]:
        """Take a batch in any order, and then move the watermark. Gives what that decides, in order of time.

        The events of one instant must come in the order of their `seq`. With `ahead`, each rule moves to the
        watermark of the types that it depends on. No watermark in it may be lower than in the last push.
        """
        context = self.context
        if batch.count:
            if batch.earliest < self.watermark:
                raise ValueError("an event is behind the watermark")
            if self._tracks_activity:
                context.activity.add(batch, self.watermark)
            context.router.deliver(batch.events, self.stopwatch)
        if self._tracks_activity:
            context.activity.move(self.watermark, watermark)
        if self.watermark < FOREVER <= watermark:
            latest = context.activity.latest
            self._stopped = dict.fromkeys(Reach(self.rules, latest).blind, max(self.watermark, latest + 1))
        self.watermark = max(self.watermark, watermark)
        self.ahead = ahead if ahead is not None and ahead.most > self.watermark else None
        # This also wakes rules whose own watermark is short of their deadline. They set their timers again.
        fire(context.deadlines, self.watermark if self.ahead is None else self.ahead.most)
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
        ready, stopwatch = self.context.ready, self.stopwatch
        now: int = stopwatch.clock() if stopwatch is not None and ready else 0
        while ready:
            rank: int = heappop(ready)
            stage = self.stages[rank]
            try:
                if stage.suspended is None:
                    stage.run(self.watermark_of(stage.rule), results)
                    for matcher in stage.matchers:
                        if matcher.exceeded:
                            self._tell_of_excess(stage, matcher)
            except OverBudget as excess:
                self._suspend(stage, f"it is past its budget of {excess}; {ADVICE}")
            if stopwatch is not None:
                began, now = now, stopwatch.clock()
                stopwatch.charge(stage.intake.name, now - began)
        return results

    def watermark_of(self, rule: m.Rule) -> int:
        if self._stopped and rule in self._stopped:
            return self._stopped[rule]
        return self.watermark if self.ahead is None else self.ahead.of_all(self.rules.awaited[rule])

    def next_deadline(self) -> int:
        """No result comes before this watermark, unless an event does."""
        deadlines = self.context.deadlines
        return deadlines.first() if deadlines.size else FOREVER

    def run_stages(self, stages: list[Stage]) -> None:
        """Run them at the watermark that they are at. That decides nothing."""
        for stage in stages:
            stage.intake.schedule()
        self._run_ready()

    def rewind(self) -> None:
        """Go back to before the first push, which is cheaper than a new engine. All keys must be forgotten first."""
        self.watermark, self.ahead, self.set_aside, self._stopped = -FOREVER, None, [], {}
        fire(self.context.deadlines, 2 * FOREVER)
        fire(self.context.tidyings, 2 * FOREVER)
        for stage in self.stages:
            for matcher in stage.matchers:
                matcher.rewind()

    def _tell_of_excess(self, stage: Stage, matcher: Matcher) -> None:
        exceeded, matcher.exceeded = matcher.exceeded, []
        for key, time, kind in exceeded:
            cause = f"is past its budget of {kind}; {ADVICE}"
            self._tell(SetAside(stage.rule, key, time, time + matcher.meter.window + 1, cause))

    def put_aside(self, rules: list[m.Rule], key: object, cause: str) -> None:
        """Have these rules drop the events that they hold for a key, and ignore it for one window."""
        for stage in [stage for stage in self.stages if stage.rule in rules and not stage.suspended]:
            for matcher in stage.matchers:
                matcher.drop_watched(key)
            since = max(self.watermark_of(stage.rule), self.context.activity.latest)
            self._put_aside(
                stage, SetAside(stage.rule, key, since, since + window_of(stage.rule.horizon), cause)
            )

    def _put_aside(self, stage: Stage, aside: SetAside) -> None:
        for matcher in stage.matchers:
            matcher.set_aside(aside.key, aside.until)
        self._tell(aside)

    def _tell(self, aside: SetAside) -> None:
        """The rules that read this one would see false absences, so they set the key aside too."""
        self.suspensions += 1
        if len(self.set_aside) < _MOST_TOLD:
            self.set_aside.append(aside)
        for other in self.stages:
            if other.suspended is None and aside.rule in other.rule.reads:
                until = aside.until + window_of(max(aside.rule.horizon, other.rule.horizon))
                cause = f"is suspended in '{aside.name}', which this rule reads"
                self._put_aside(other, SetAside(other.rule, aside.key, aside.since, until, cause))

    def stop(self, fingerprints: set[str]) -> None:
        """Stop rules that are no longer wanted, and free what they hold."""
        for stage in reversed(self.stages):
            if stage.rule.fingerprint in fingerprints and stage.suspended is None:
                self._suspend(stage, _REMOVED)

    def catch_up(self) -> None:
        """Have every stage store the entries that it has left unread. That decides nothing."""
        for stage in self.stages:
            if stage.intake.tidying.armed or stage.intake.deadline.armed:
                stage.intake.schedule()
        self._run_ready()

    def check(self, batch: Batch) -> None:
        """Raises EventError if `push` would refuse an event. Any event that was decoded will do here."""

    def notes(self) -> list[str]:
        """What the user should know about how the events were taken."""
        return [note for stage in self.stages for note in stage.notes()]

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
        self.catch_up()
        packer, context = Packer(), self.context
        stages = {
            stage.rule.fingerprint: {"suspended": stage.suspended} if stage.suspended else stage.save(packer)
            for stage in self.stages
        }
        stream = [context.activity.earliest, context.activity.latest, context.activity.dated]
        return {
            "format": _FORMAT,
            "watermark": self.watermark,
            "ahead": None if self.ahead is None else [self.ahead.most, self.ahead.behind],
            "stream": stream,
            "activity": context.activity.save(),
            "events": packer.events,
            "rules": stages,
        }

    def _restore(self, snapshots: Sequence[Snapshot]) -> None:
        if any(snapshot["format"] != _FORMAT for snapshot in snapshots):
            raise ValueError("the snapshot is in a format that this version cannot read")
        self.watermark = max([snapshot["watermark"] for snapshot in snapshots])
        if ahead := snapshots[0].get("ahead"):
            self.ahead = Watermarks(self.watermark, *ahead)
        if self._tracks_activity:
            restore_activity(self.context.activity, snapshots)
        unpackers = [Unpacker(snapshot["events"]) for snapshot in snapshots]
        for stage in self.stages:
            for snapshot, unpacker in zip(snapshots, unpackers, strict=True):
                if (saved := snapshot["rules"].get(stage.rule.fingerprint)) is None or stage.suspended:
                    continue
                try:
                    if "suspended" in saved:
                        self._suspend(stage, saved["suspended"])
                    else:
                        stage.restore(saved, unpacker, self.watermark_of(stage.rule))
                except OverBudget as excess:
                    self._suspend(stage, f"it is past its budget of {excess}; {ADVICE}")
                break

    @property
    def suspended(self) -> dict[str, str]:
        """The rules that have missed results, for some key or for all, each with the first reason."""
        stopped = {
            one.name: one.suspended
            for one in [report(stage) for stage in self.stages if stage.suspended]
            if one.suspended and one.suspended != _REMOVED
        }
        return {one.name: one.reason for one in reversed(self.set_aside)} | stopped

    @property
    def impostors(self) -> dict[str, int]:
        return dict(self._impostors.counts)

    def report(self) -> list[Report]:
        self.catch_up()
        return [report(stage) for stage in self.stages]

    def held(self) -> int:
        """How many instances, events and keys it holds, apart from the values of attributes and states."""
        self.catch_up()
        return sum([stage.held() for stage in self.stages])

    def sizes(self) -> dict[str, int]:
        """How many items each rule holds: instances, events, keys and values."""
        sizes: dict[str, int] = {}
        for stage in self.stages:
            sizes[stage.intake.name] = sizes.get(stage.intake.name, 0) + stage.size()
        return sizes

    def states(self) -> list[StateInterval]:
        """Those that hold at the watermark."""
        stages = [stage for stage in self.stages if isinstance(stage, StateStage) and not stage.private]
        return [interval for stage in stages if not stage.suspended for interval in stage.open.values()]

    def _inspectors(self, name: str | None) -> list[Inspector]:
        self.catch_up()
        stages = [stage for stage in self.stages if not stage.suspended and name in (None, stage.intake.name)]
        return [
            Inspector(one, self.watermark_of(stage.rule))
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


def restore_activity(activity: Activity, snapshots: Sequence[Snapshot]) -> None:
    for snapshot in snapshots:
        earliest, latest, dated = snapshot["stream"]  # all that a snapshot in a store of format 2 says
        activity.dated = dated if earliest < activity.earliest else activity.dated
        activity.earliest, activity.latest = min(activity.earliest, earliest), max(activity.latest, latest)
        activity.restore(snapshot.get("activity", [[[earliest, latest]] if earliest <= latest else [], []]))


def _instant(result: Result) -> int:
    return result.instant
