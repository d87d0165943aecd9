"""Replays some keys of one keyspace, in an engine of its own, from their bases to a later point.

The replay goes from one checkpoint to another, and skips those at which nothing happens to its keys. Each step:

1. pushes the events that the checkpoint is the first to include, and moves the watermarks to it;
2. installs or retires rules, if that happened there;
3. takes in the keys whose bases are there;
4. stores a new base for each key that has had many events since its last.

It can stop after any step, and go on later with the events that have come since.
"""

import time
from collections import Counter, defaultdict
from math import inf
from operator import attrgetter
from typing import Any, Final

from chronicle.engine import KeyReader, Result, StateInterval, merged
from chronicle.events.event import Event
from chronicle.events.watermarks import Watermarks

from ..store.aside import Aside
from ..store.checkpoints import Checkpoint
from ..store.cold import Holding
from . import history
from .handover import hand_over, holding_of, interval_of
from .keys import key_of, text_of
from .runner import Runner, opened
from .timeline import Timeline

# A key gets a new base after this many events, plus twice the items of its last base. So storing bases costs a
# constant for each event, and so does a replay for each item that it must restore anyway.
EVENTS_BETWEEN_BASES = 64
# The start of a key that has no base.
ORIGIN: Final = -1

_EVENTS_A_PUSH: Final = 5000
_IN_ORDER: Final = attrgetter("time", "seq")


class Replay:
    """This one is silent. A `Revision` also looks at the results."""

    # Whether it must know at which checkpoint each result was decided.
    exact = False

    def __init__(self, runner: Runner, reader: KeyReader, before: dict[str, int], stores_bases: bool) -> None:
        """Each key starts from its last base `before` a position. `reader` finds the keys of any partition."""
        self.runner = runner
        self.host = runner.host
        self.plan = runner.plan
        self.texts = {key_of(text): text for text in before}
        # The position of each key's base.
        self.starts = dict.fromkeys(before, ORIGIN)
        # For each key, its events since its last base, less twice that base's items.
        self.unsaved: Counter[object] = Counter()
        self.events = 0
        self.aside: list[Aside] = []
        self.stored: list[tuple[str, int]] = []
        # What the retired states held, by the keyspace that took them over.
        self.handed: dict[int, list[Holding]] = {}
        self.reader = reader
        self._stores_bases = stores_bases
        # The point that it has reached.
        self._position, self._watermarks = ORIGIN, Watermarks()
        self._started: list[Result] = []
        # By position: the checkpoints of the keys' bases, and the states that it has yet to take in there.
        self._bases: dict[int, Checkpoint] = {}
        self._states: dict[int, list[Any]] = {}
        for base in self.host.store.bases(self.plan.id, before):
            checkpoint, size, state = opened(base)
            self.starts[base.key] = base.position
            self.unsaved[key_of(base.key)] = -2 * size
            self._bases[base.position] = checkpoint
            self._states.setdefault(base.position, []).extend([state] if state else [])

    def advance(self, last: Checkpoint, deadline: float = inf) -> bool:
        """Go toward `last` until a `deadline` of the monotonic clock. Says whether it got there."""
        plan = self.plan
        changes = [plan.since, *(one.checkpoint for one in plan.retired.values())]
        marked = [*changes, *self._bases.values()]
        timeline = Timeline(self.host.checkpoints, last, marked)
        at = timeline.at(self._position + 1) - 1
        stops = {timeline.at(one.position) for one in marked if self._must_stop_at(one)} | {timeline.last}
        if self.exact:
            stops |= {timeline.oldest, timeline.at(plan.floor)}
        first = min(self.starts.values())
        if first > self._position:
            at = min(timeline.at(first), timeline.last) - 1
        backlog = _Backlog(self, timeline, at)
        while True:
            goal = min(stop for stop in stops if stop > at)
            if self.exact:
                goal = min(goal, max(at + 1, timeline.reaching(self.runner.engine.next_deadline())))
            at = backlog.next_step(goal, self.exact)
            before = timeline.points[at - 1].position if at else ORIGIN
            self._step(
                timeline.points[at], before, backlog.take(at), at >= timeline.oldest and at < timeline.last
            )
            if at == timeline.last or time.monotonic() > deadline:
                return at == timeline.last

    def found(self, results: list[Result], after: int, position: int) -> None:
        """The results that were decided between two log positions, and that the keyspace announces."""

    def _must_stop_at(self, checkpoint: Checkpoint) -> bool:
        return self.exact or checkpoint.position in self._bases or bool(self.plan.continued)

    def _step(
        self, point: Checkpoint, after: int, by_key: dict[object, list[Event]], is_stored: bool
    ) -> None:
        plan, runner, position = self.plan, self.runner, point.position
        events = sorted(merged(by_key), key=_IN_ORDER)
        self.events += len(events)
        results: list[Result] = []
        while len(events) > _EVENTS_A_PUSH:
            results += runner.push(events[:_EVENTS_A_PUSH], self._watermarks)
            del events[:_EVENTS_A_PUSH]
            runner.relieve()
        results += runner.push(events, point.watermarks)
        if self.events > _EVENTS_A_PUSH:
            runner.relieve()
        results = [result for result in results if self._is_announced(result, position)]
        if self.exact or plan.continued:
            results += self._change_rules(point, results)
        self.found(results, after, position)
        self._take_in(position)
        self.aside += self.runner.take_set_aside(position)
        for key, own in by_key.items():
            self.unsaved[key] += len(own)
            for event in own:
                event.shed()
        if is_stored and self._stores_bases:
            self._store_bases({key for key in by_key if self.unsaved[key] >= EVENTS_BETWEEN_BASES}, point)
        self._position, self._watermarks = position, point.watermarks

    def _is_announced(self, result: Result, position: int) -> bool:
        plan, fingerprint = self.plan, self.runner.rule_of(result).fingerprint
        if fingerprint not in plan.public:
            return False
        if position <= plan.since.position:
            return result.instant >= plan.announce_from[result.name]
        return fingerprint not in plan.retired or position <= plan.retired[fingerprint].checkpoint.position

    def _change_rules(self, point: Checkpoint, results: list[Result]) -> list[Result]:
        """The starts and ends of states that a change of rules at this point causes."""
        plan, runner, found = self.plan, self.runner, list[Result]()
        if point.position <= plan.since.position and runner.rules.states:
            self._started += [result for result in results if isinstance(result, StateInterval)]
            if point.position == plan.since.position:
                keys = [key for key, start in self.starts.items() if start < point.position]
                running = {state.name for state in runner.rules.states}
                handed = [one for _, one in self.host.store.handed(plan.id, keys) if one.name in running]
                old = [interval_of(one, runner.rules.unit) for one in handed]
                found += hand_over(old, runner.states(plan.public), runner.engine, plan, self._started)
        for state in runner.rules.states:
            retirement = plan.retired.get(state.fingerprint)
            if retirement is not None and retirement.checkpoint.position == point.position:
                holding = runner.states([state.fingerprint])
                if retirement.successor is None:
                    found += [one.ending(runner.engine.watermark_of(state), []) for one in holding]
                else:
                    self.handed.setdefault(retirement.successor, []).extend(
                        holding_of(one, text_of(runner.key_of(one))) for one in holding
                    )
        return found

    def _take_in(self, position: int) -> None:
        states = self._states.pop(position, [])
        if states and self.runner.state is not None:
            self.runner.scales.events += sum(len(events) for events, _ in states)
            self.runner.state.load(states)
        elif states:
            self.runner = Runner(self.host, self.plan, self.runner.rules, states)
            self.runner.scales.events = len(states[0]["events"])
            # Until it has run, it has set no timers.
            self.runner.engine.run_stages(self.runner.engine.stages)

    def _store_bases(self, keys: set[object], point: Checkpoint) -> None:
        if keys:
            bases = self.runner.bases(keys, point)
            self.host.store.add_bases(self.plan.id, [base for _, base in bases.values()])
            self.stored += [(base.key, base.position) for _, base in bases.values()]
            for key, (size, _) in bases.items():
                self.unsaved[key] = -2 * size


class _Backlog:
    """The events of a replay's keys that have been read, by the first point that includes them."""

    def __init__(self, replay: Replay, timeline: Timeline, at: int) -> None:
        host, plan = replay.host, replay.plan
        self._replay = replay
        self._timeline = timeline
        self._done = {
            key: max(at, timeline.at(replay.starts[text] + 1) - 1) for key, text in replay.texts.items()
        }
        self._events: defaultdict[int, dict[tuple[object, int], Event]] = defaultdict(dict)
        self._count = 0
        if plan.kind == "keyed":
            reached = timeline.points[at].position if at >= 0 else ORIGIN
            after = {text: max(start, reached) for text, start in replay.starts.items()}
            self._chunks = history.from_journal(host, plan.field_numbers, after, timeline)
        else:
            types = replay.runner.rules.types
            self._chunks = history.from_log(host, types, self._done[None], plan.known_from, timeline)
        self._chunk = next(self._chunks, None)

    def next_step(self, goal: int, exact: bool) -> int:
        """The point to go to, at most `goal`. Unless it must be `exact`, a step gathers many events."""
        while True:
            first = min(self._events) if self._events and (exact or self._count >= _EVENTS_A_PUSH) else goal
            if self._chunk is None or self._chunk[0] > min(first, goal):
                return min(first, goal)
            self._add(self._chunk[1]())
            self._chunk = next(self._chunks, None)

    def _add(self, events: list[Event]) -> None:
        replay, timeline = self._replay, self._timeline
        done, retracted = min(self._done.values()), replay.host.retracted
        points = {
            event.seq: index
            for event in events
            if done < (index := timeline.first_with(event)) <= timeline.last and event.seq not in retracted
        }
        events = [event for event in events if event.seq in points]
        by_key: dict[object, list[Event]] = {None: events}
        if replay.plan.kind == "keyed":
            by_key = replay.reader.by_key(events)
        for key in by_key.keys() & self._done.keys():
            for event in by_key[key]:
                if (index := points[event.seq]) > self._done[key]:
                    self._events[index][key, event.seq] = event
                    self._count += 1

    def take(self, step: int) -> dict[object, list[Event]]:
        by_key: dict[object, list[Event]] = {}
        for index in sorted(index for index in self._events if index <= step):
            for (key, _), event in self._events.pop(index).items():
                by_key.setdefault(key, []).append(event)
        self._count = sum(map(len, self._events.values()))
        return by_key
