"""Follows each key of one chronicle through a stream, and describes its situation after each of its events."""

from bisect import bisect_left, insort
from collections import deque
from dataclasses import replace
from heapq import heappop, heappush
from operator import attrgetter, itemgetter
from typing import Any, Final

from chronicle.compiler import Rules
from chronicle.engine import Budget, Engine, Recognition
from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.evaluation.policies import Marks
from chronicle.engine.matching.scope import OverBudget
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, INFINITY
from chronicle.forecast.instances import Follower, Key, Open
from chronicle.forecast.moments import Moment, Moments, key_positions
from chronicle.forecast.situation import LEFT, MOST_ORDER, Situation

_BUDGET: Final = Budget(instances=2_000_000)
_CROWDED: Final = "it has too many open instances in time order; narrow its windows, or join its events"
_NO_EVENTS: Final = ("",) * MOST_ORDER
_GOLDEN: Final = 0.6180339887498949
_seniority = attrgetter("born", "deadline", "opens")
_time, _symbol = itemgetter(0), itemgetter(3)


class Track:
    """What is remembered of one key."""

    def __init__(self) -> None:
        self.args: list[Any] = []
        self.recent = _NO_EVENTS  # symbols, the latest first
        self.last = self.before = self.recognized = -FOREVER
        self.coming: deque[Open] = deque()  # instances that are born later in the batch
        self.told: deque[int] = deque()  # likewise recognitions
        self.open: dict[int, deque[Open]] = {}  # by stage
        self.situation: Situation | None = None  # after its last event


class Tracker:
    """It takes events in order of time, all behind the watermark. With `training` it also describes silences."""

    def __init__(
        self, rules: Rules, name: str, within: int, decoder: Decoder, training: bool = False
    ) -> None:
        named = [one for one in rules.chronicles if one.name == name]
        # An episode is news when it starts, so what is forecast is the recognitions that `merge` would join.
        unmerged = {one: replace(one, merge=None, delay=one.settles) for one in named}
        needed = rules.only(named)
        ordered = [unmerged.get(one, one) for one in needed.ordered]  # type: ignore[call-overload]
        self.engine = Engine(replace(needed, ordered=ordered), decoder, _BUDGET)
        self.name, self.within, self.training = name, within, training
        self.positions = key_positions(named)
        self.followers = {
            one: Follower(one, self.engine.context, self.positions) for one in unmerged.values()
        }
        self.moments = Moments(list(self.followers.values()), self.positions)
        self.memory = 10 * max(within, *(one.horizon for one in named if one.horizon < INFINITY // 2), 0)
        self.consumed = {
            follower: Marks() for follower in self.followers.values() if follower.chronicle.consume
        }
        self.count = len(named)
        self.tracks: dict[Key, Track] = {}
        self.recognitions: dict[Key, list[int]] = {}  # in training
        self.failure: str | None = None
        self._ahead: list[Moment] = []  # made by rules, and known only after the watermark
        self._silences: list[tuple[int, int, Key, int]] = []
        self._drawn = self._swept = 0

    def push(self, batch: Batch, watermark: int) -> list[Situation]:
        if self.failure:
            return []
        behind = self.engine.watermark
        results = self.engine.push(batch, watermark)
        try:
            moments = self._take(batch, behind, watermark)
        except OverBudget:
            self.failure = _CROWDED
        for name, reason in self.engine.suspended.items():
            self.failure = f"{name!r} was suspended: {reason}"
        if self.failure:
            return []
        for result in results:
            if isinstance(result, Recognition) and result.name == self.name:
                self._note(result)
        ready = bisect_left(moments, watermark, key=_time)
        self._ahead = moments[ready:]
        situations = self._walk(moments[:ready], watermark)
        self._sweep(watermark)
        return situations

    def _take(self, batch: Batch, behind: int, watermark: int) -> list[Moment]:
        for follower in self.followers.values():
            follower.release(watermark)
        moments, made = self.moments.of(batch.events)
        moments += sorted(made + self._ahead, key=_symbol)  # the order of their making depends on the batches
        for follower in self.followers.values():
            for one in follower.grow(behind):
                track = self.tracks.get(one.key) or self._track(one.key)
                track.args = track.args or follower.arguments(one, self.positions)
                if track.coming and track.coming[-1].born >= one.born:
                    insort(track.coming, one, key=_seniority)
                else:
                    track.coming.append(one)
                if follower.keyless:
                    moments.append((one.born, one.key, "", ""))
        moments.sort(key=_time)
        return moments

    def _track(self, key: Key) -> Track:
        track = self.tracks[key] = Track()
        return track

    def _note(self, recognition: Recognition) -> None:
        chronicle, head = recognition.form.chronicle, recognition.key()
        follower, key = self.followers[chronicle], tuple([head[at] for at in self.positions])
        told = follower.recognized(recognition)
        delayed = chronicle.thinned or chronicle.movable
        known = max(told, recognition.instant + chronicle.settles) if delayed else told
        insort((self.tracks.get(key) or self._track(key)).told, known)
        if self.training:
            insort(self.recognitions.setdefault(key, []), told)
        for entry in recognition.entries if chronicle.consume else []:
            self.consumed[follower].mark(event_key(entry), known + chronicle.horizon)

    def _walk(self, moments: list[Moment], watermark: int) -> list[Situation]:
        """A key that has several events at one instant is described once, after them all."""
        situations: list[Situation] = []
        touched: dict[Key, Track] = {}
        now, tracks = -FOREVER, self.tracks
        for time, key, type, symbol in moments:
            if time != now:
                if touched or self._silences:
                    self._describe(touched, now, time, situations)
                    touched = {}
                now = time
            track = tracks.get(key) or self._track(key)
            if track.last != time:
                if time - track.last > self.memory:
                    track.recent = _NO_EVENTS
                track.before, track.last = track.last, time
            if symbol:
                track.recent = (symbol, *track.recent[:-1])
                if track.situation is not None:
                    track.situation.next = type if time - track.situation.time <= self.within else None
                    track.situation = None
            if track.open or track.coming:
                touched[key] = track
        self._describe(touched, now, watermark, situations)
        return situations

    def _describe(self, touched: dict[Key, Track], now: int, until: int, situations: list[Situation]) -> None:
        """The keys that had an event `now`, and the silences from then `until` the next event of any."""
        for key, track in touched.items():
            if (situation := self._situation(key, track, now)) is not None:
                situations.append(situation)
                if self.training:
                    track.situation = situation
                    self._sample_silence(situation, now)
        while self._silences and self._silences[0][0] < until:
            time, _, key, last = heappop(self._silences)
            silent = self.tracks.get(key)
            if silent and silent.last == last and (situation := self._situation(key, silent, time)):
                situations.append(situation)
                self._sample_silence(situation, last)

    def _sample_silence(self, situation: Situation, last: int) -> None:
        """Come back to this key before its deadline. The time is drawn blind to what will happen."""
        self._drawn += 1
        reach = min(situation.answers[LEFT], 2 * self.within + 2 * (situation.time - last))
        if (share := self._drawn * _GOLDEN % 1 * 1.25) < 1 and (wait := int(reach * share * share)):
            heappush(self._silences, (situation.time + wait, self._drawn, situation.key, last))

    def now(self) -> list[Situation]:
        """Of every key that has an open instance, just behind the watermark."""
        time = self.engine.watermark - 1
        situations = [] if self.failure else [self._situation(*item, time) for item in self.tracks.items()]
        return [situation for situation in situations if situation is not None]

    def _situation(self, key: Key, track: Track, time: int) -> Situation | None:
        coming, told, stages = track.coming, track.told, track.open
        while coming and coming[0].born <= time:
            one = coming.popleft()
            instances = stages.get(stage := one.depth * self.count + one.follower.chronicle.alternative)
            if instances is None:
                instances = stages[stage] = deque()
            while instances and instances[0].deadline <= time:
                instances.popleft()
            instances.append(one)
        while told and told[0] <= time:
            track.recognized = told.popleft()
        leading, all_open = None, 0
        for stage in sorted(stages):
            if (best := self._best(stages[stage], time)) is None:
                del stages[stage]
            else:
                leading, all_open = best, all_open | 1 << stage
        if leading is None:
            return None
        silent, memory = time > track.last, self.memory
        answers = (
            all_open,
            track.recognized >= leading.born,
            min(leading.deadline - time, INFINITY // 2),
            time - leading.born,
            min(time - track.recognized, memory),
            min(time - (track.last if silent else track.before), memory),
            *track.recent,
        )
        name = leading.follower.stages[leading.depth]
        return Situation(key, track.args, time, name, silent, leading.opens - time, answers)

    def _best(self, instances: deque[Open], time: int) -> Open | None:
        """Of those that wait for an event, the youngest; of those that only wait, the one that is nearly through."""
        follower = instances[0].follower
        oldest, consumed = instances[0].depth == len(follower.steps), self.consumed.get(follower)
        while instances:
            one = instances[0 if oldest else -1]
            is_open = one.deadline > time and follower.closing(one) > time
            if is_open and (consumed is None or not follower.is_consumed(one, consumed, time)):
                return one
            instances.popleft() if oldest else instances.pop()
        return None

    def _sweep(self, watermark: int) -> None:
        """Forget the keys that have long been silent, whenever there are twice as many."""
        for marks in self.consumed.values():
            marks.expire(watermark - 1)
        if len(self.tracks) > 2 * self._swept + 1000:
            for key, track in list(self.tracks.items()):
                idle = self._situation(key, track, watermark - 1) is None and not (track.coming or track.told)
                if idle and watermark - max(track.last, track.recognized) > self.memory:
                    del self.tracks[key]
            self._swept = len(self.tracks)
