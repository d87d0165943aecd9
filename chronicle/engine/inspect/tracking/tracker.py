"""Follows each key of one chronicle or state through a stream, and describes its situation after each of its events."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush
from operator import attrgetter, itemgetter
from typing import Any, Final

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine.engine import Engine
from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.evaluation.policies import Marks
from chronicle.engine.inspect.outline import Outline
from chronicle.engine.inspect.subjects import Subject
from chronicle.engine.inspect.tracking.instances import InstanceFinder, OpenInstance
from chronicle.engine.inspect.tracking.key_events import KeyEvent, KeyEventReader
from chronicle.engine.inspect.tracking.profiles import Profile, Profiler
from chronicle.engine.inspect.tracking.situation import IDLE, PAUSED, Key, Situation
from chronicle.engine.inspect.tracking.states import StateBoard
from chronicle.engine.inspect.tracking.timers import Timers
from chronicle.engine.matching.meter import Budget
from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.results.intervals import StateInterval
from chronicle.engine.results.recognition import Recognition
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, INFINITY
from chronicle.events.values import canonical, printed

_BUDGET: Final = Budget(instances=2_000_000)
_CROWDED: Final = "it has too many open instances in time order; narrow its windows, or join its events"
# Multiples of the golden ratio spread evenly over [0, 1), and are the same in every run.
_GOLDEN: Final = 0.6180339887498949
_seniority = attrgetter("began", "deadline", "opens")
_time, _symbol = itemgetter(0), itemgetter(3)


class KeyState:
    """What is remembered of one key."""

    def __init__(self, recent: tuple[str, ...]) -> None:
        self.args: list[Any] = []
        # The symbols of its events, the latest first.
        self.recent = recent
        # The times of its last event, of the one before that, and of its last recognition.
        self.last = self.before = self.recognized = -FOREVER
        # The instances, and the times of the recognitions, that lie later in the batch.
        self.coming: deque[OpenInstance] = deque()
        self.coming_recognitions: deque[int] = deque()
        # The open instances, by stage.
        self.open: dict[int, deque[OpenInstance]] = {}
        # The situation after its last event.
        self.situation: Situation | None = None
        self.profile: Profile | None = None


class Tracker:
    """Runs the chronicle or state `name` in an engine of its own, and describes each key that is open.

    `within` is how far forecasts look ahead, and `order` how many of a key's events a situation lists. With
    `training` it also describes keys at some times between their events. `failure` says why it has stopped, if it has.
    Without an `outline`, situations have no facts, and events count only if the chronicle itself shows their key.
    """

    def __init__(
        self,
        rules: Rules,
        name: str,
        within: int,
        decoder: Decoder,
        order: int,
        outline: Outline | None,
        training: bool = False,
    ) -> None:
        subject = Subject(rules, name)
        named = subject.chronicles
        self._noted = [] if outline is None else list(outline.states)
        parts = subject.parts if subject.standing else []
        states = [
            one
            for one in rules.ordered
            if isinstance(one, m.State) and (one.name in self._noted or one in parts)
        ]
        # An episode is news when it starts, so what is forecast is the recognitions that `merge` would join.
        unmerged = {one: replace(one, merge=None, delay=one.settles) for one in named}
        changed: dict[m.Rule, m.Rule] = {one: replace(one, private=False) for one in states}
        for one in named:
            changed[one] = unmerged[one]
        needed = rules.only(list(changed))
        ordered = [changed.get(rule, rule) for rule in needed.ordered]
        self._engine = Engine(replace(needed, ordered=ordered), decoder, _BUDGET)
        self._name, self._within, self._training = name, within, training
        self._positions, self._arity = subject.positions, subject.arity
        self._standing, self._has_one_value = subject.standing, subject.has_one_value
        self._finders = {
            one: InstanceFinder(one, self._engine.context, self._positions)
            for one in unmerged.values()
            if not subject.standing
        }
        more = {} if outline is None else subject.key_fields()
        self._reader = KeyEventReader(list(self._finders.values()), self._positions, more)
        horizons = [rule.horizon for rule in [*subject.named, *parts] if rule.horizon < INFINITY // 2]
        self._memory = 10 * max([within, *horizons])
        self._board = StateBoard(subject, states, self._memory)
        self._timers = Timers(subject, self._board)
        self._profiler: Profiler | None = None
        if outline is not None:
            # A replay brings back all the values that are kept.
            keep = FOREVER if rules.only(subject.named).remembers else self._memory
            self._profiler = Profiler(outline, self._reader.field_names(), within, self._memory, keep)
        self._consumed = {finder: Marks() for finder in self._finders.values() if finder.chronicle.consume}
        self._count = len(named)
        self._no_events = ("",) * order
        self._states: dict[Key, KeyState] = {}
        self._recognitions: dict[Key, list[int]] = {}
        self.failure: str | None = None
        # Events that rules made, and that count as known only after the watermark.
        self._ahead: list[KeyEvent] = []
        self._silences: list[tuple[int, int, Key, int]] = []
        self._drawn = self._swept = 0

    @property
    def reach(self) -> int:
        """How much of the past bears on the situations now."""
        rules = self._engine.rules
        return FOREVER if rules.remembers else rules.history + self._memory

    def recognition_times(self, key: Key) -> Sequence[int]:
        """When a key was recognized, in order. This is kept only in training."""
        return self._recognitions.get(key, [])

    def push(self, batch: Batch, watermark: int) -> list[Situation]:
        """Take events that are in order of time and all behind the watermark, and describe the keys after each."""
        if self.failure:
            return []
        behind = self._engine.watermark
        results = self._engine.push(batch, watermark)
        try:
            key_events = self._take(batch, behind, watermark)
        except OverBudget:
            self.failure = _CROWDED
        for name, reason in self._engine.suspended.items():
            self.failure = f"{name!r} was suspended: {reason}"
        if self.failure:
            return []
        for result in results:
            if isinstance(result, Recognition) and result.name == self._name:
                self._note(result)
            elif isinstance(result, StateInterval):
                self._note_interval(result)
        ready = bisect_left(key_events, watermark, key=_time)
        self._ahead = key_events[ready:]
        situations = self._walk(key_events[:ready], watermark)
        self._sweep(watermark)
        return situations

    def _take(self, batch: Batch, behind: int, watermark: int) -> list[KeyEvent]:
        for finder in self._finders.values():
            finder.release(watermark)
        key_events, made = self._reader.of(batch.events)
        # The order in which rules made these depends on the batches, so put them in one that does not.
        key_events += sorted(made + self._ahead, key=_symbol)
        for finder in self._finders.values():
            for one in finder.grow(behind):
                state = self._states.get(one.key) or self._add_state(one.key)
                state.args = state.args or finder.arguments(one, self._positions)
                if state.coming and state.coming[-1].began >= one.began:
                    insort(state.coming, one, key=_seniority)
                else:
                    state.coming.append(one)
                if finder.keyless:
                    key_events.append((one.began, one.key, "", "", None))
        key_events.sort(key=_time)
        return key_events

    def _add_state(self, key: Key) -> KeyState:
        state = self._states[key] = KeyState(self._no_events)
        return state

    def _note(self, recognition: Recognition) -> None:
        chronicle, head = recognition.form.chronicle, recognition.key()
        finder, key = self._finders.get(chronicle), tuple([head[at] for at in self._positions])
        ended = (
            max(recognition.instant, recognition.ended) if finder is None else finder.recognized(recognition)
        )
        delayed = chronicle.thinned or chronicle.movable or finder is None
        known = max(ended, recognition.instant + chronicle.settles) if delayed else ended
        self._note_time(key, ended, known)
        if finder is not None and chronicle.consume:
            for entry in recognition.entries:
                self._consumed[finder].mark(event_key(entry), known + chronicle.horizon)

    def _note_interval(self, interval: StateInterval) -> None:
        known = self._board.take(interval)
        if interval.name == self._name and interval.ended is None:
            self._note_time(tuple([canonical(one) for one in interval.args]), interval.began, known)

    def _note_time(self, key: Key, time: int, known: int) -> None:
        insort((self._states.get(key) or self._add_state(key)).coming_recognitions, known)
        if self._training:
            insort(self._recognitions.setdefault(key, []), time)

    def _walk(self, key_events: list[KeyEvent], watermark: int) -> list[Situation]:
        """A key that has several events at one instant is described once, after them all."""
        situations: list[Situation] = []
        touched: dict[Key, KeyState] = {}
        now, states = -FOREVER, self._states
        for time, key, type, symbol, event in key_events:
            if time != now:
                if touched or self._silences:
                    self._describe(touched, now, time, situations)
                    touched = {}
                now = time
            state = states.get(key) or self._add_state(key)
            if state.last != time:
                if time - state.last > self._memory:
                    state.recent, state.profile = self._no_events, None
                state.before, state.last = state.last, time
            if self._profiler is not None:
                if state.profile is None:
                    state.profile = self._profiler.new(time)
                if event is not None:
                    self._profiler.add(state.profile, event)
            if symbol:
                state.recent = (symbol, *state.recent[:-1])
                if state.situation is not None:
                    state.situation.next = type if time - state.situation.time <= self._within else None
                    state.situation = None
            if state.open or state.coming or self._standing:
                touched[key] = state
        self._describe(touched, now, watermark, situations)
        return situations

    def _describe(
        self, touched: dict[Key, KeyState], now: int, until: int, situations: list[Situation]
    ) -> None:
        """The keys that had an event `now`, and the silences from then `until` the next event of any."""
        for key, state in touched.items():
            if (situation := self._situation(key, state, now)) is not None:
                situations.append(situation)
                if self._training:
                    state.situation = situation
                    self._sample_silence(situation, now)
        while self._silences and self._silences[0][0] < until:
            time, _, key, last = heappop(self._silences)
            silent = self._states.get(key)
            if silent and silent.last == last and (situation := self._situation(key, silent, time)):
                situations.append(situation)
                self._sample_silence(situation, last)

    def _sample_silence(self, situation: Situation, last: int) -> None:
        """Come back to this key before its deadline. The time is drawn without regard to what will happen."""
        self._drawn += 1
        share, elapsed = self._drawn * _GOLDEN % 1, situation.time - last
        if situation.closes <= (reach := 2 * self._within + 2 * elapsed):
            # The odds change all the way to a deadline, so the steps toward it are even.
            wait = int((situation.closes + elapsed) * share / 2)
        else:
            wait = int(reach * (1.25 * share) ** 2) if share < 0.8 else 0
        if 0 < wait < situation.closes:
            heappush(self._silences, (situation.time + wait, self._drawn, situation.key, last))

    def now(self) -> list[Situation]:
        """Of every open key, just behind the watermark; but not if its timer has not begun and cannot fire in time."""
        time = self._engine.watermark - 1
        situations = [] if self.failure else [self._situation(*item, time) for item in self._states.items()]
        return [
            one
            for one in situations
            if one is not None and (one.stage != IDLE or one.earliest <= self._within)
        ]

    def _situation(self, key: Key, state: KeyState, time: int) -> Situation | None:
        self._board.advance(time)
        recognitions = state.coming_recognitions
        while recognitions and recognitions[0] <= time:
            state.recognized = recognitions.popleft()
        situation = (
            self._of_standing(key, state, time) if self._standing else self._of_instances(key, state, time)
        )
        if situation is not None and self._profiler is not None:
            is_recent = time - state.last <= self._memory
            profile = state.profile if is_recent and state.profile is not None else self._profiler.new(time)
            situation.facts = self._profiler.facts(profile, time)
            self._board.add_facts(self._noted, key, time, situation.facts)
        return situation

    def _of_standing(self, key: Key, state: KeyState, time: int) -> Situation | None:
        """A `for` that is running stands in for an instance that only waits."""
        if time - state.last > self._memory or (self._has_one_value and self._board.holds(self._name, key)):
            return None
        if not state.args:
            state.args = [
                printed(key[self._positions.index(at)]) if at in self._positions else None
                for at in range(self._arity)
            ]
        stage, opens, left = IDLE, 0, INFINITY // 2
        for countdown in self._timers.countdowns:
            if countdown.is_running(key) and 0 < (wait := countdown.due(key, time) - time) < left:
                stage, opens, left = countdown.run, wait, wait
            elif stage == IDLE and countdown.is_paused(key):
                stage = PAUSED
        situation = self._described(key, state, time, stage, 0, state.last, opens, left)
        if self._timers.onset is not None:
            situation.earliest = self._timers.onset.earliest(key, time) - time
        return situation

    def _of_instances(self, key: Key, state: KeyState, time: int) -> Situation | None:
        coming, stages = state.coming, state.open
        while coming and coming[0].began <= time:
            one = coming.popleft()
            instances = stages.get(stage := one.depth * self._count + one.finder.chronicle.alternative)
            if instances is None:
                instances = stages[stage] = deque()
            while instances and instances[0].deadline <= time:
                instances.popleft()
            instances.append(one)
        leading, all_open = None, 0
        for stage in sorted(stages):
            if (best := self._best(stages[stage], time)) is None:
                del stages[stage]
            else:
                leading, all_open = best, all_open | 1 << stage
        if leading is None:
            return None
        name, left = leading.finder.stages[leading.depth], min(leading.deadline - time, INFINITY // 2)
        return self._described(key, state, time, name, all_open, leading.began, leading.opens - time, left)

    def _described(
        self,
        key: Key,
        state: KeyState,
        time: int,
        stage: str,
        all_open: int,
        began: int,
        opens: int,
        left: int,
    ) -> Situation:
        silent, memory = time > state.last, self._memory
        answers = (
            all_open,
            state.recognized >= began,
            left,
            time - began,
            min(time - state.recognized, memory),
            min(time - (state.last if silent else state.before), memory),
            *state.recent,
        )
        return Situation(key, state.args, time, stage, silent, opens, answers)

    def _best(self, instances: deque[OpenInstance], time: int) -> OpenInstance | None:
        """Of those that wait for an event, the youngest; of those that only wait, the oldest."""
        finder = instances[0].finder
        oldest, consumed = instances[0].depth == len(finder.steps), self._consumed.get(finder)
        while instances:
            one = instances[0 if oldest else -1]
            is_open = one.deadline > time and finder.closing(one) > time
            if is_open and (consumed is None or not finder.is_consumed(one, consumed, time)):
                return one
            instances.popleft() if oldest else instances.pop()
        return None

    def _sweep(self, watermark: int) -> None:
        """Forget the keys that have long been silent, whenever there are twice as many."""
        for marks in self._consumed.values():
            marks.expire(watermark - 1)
        if len(self._states) > 2 * self._swept + 1000:
            for key, state in list(self._states.items()):
                idle = self._situation(key, state, watermark - 1) is None and not (
                    state.coming or state.coming_recognitions
                )
                if idle and watermark - max(state.last, state.recognized) > self._memory:
                    del self._states[key]
            self._swept = len(self._states)
        self._board.sweep(watermark - 1)
