"""Learns an alarm: limits on measurements, with `for` and `until`.

The search starts from the best single limits. It then changes one part at a time, for as long as that pays.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce

import numpy as np

from chronicle.events.time import DURATIONS
from chronicle.learn import quoting
from chronicle.learn.columns import Integers, Reals
from chronicle.learn.history import EventHistory
from chronicle.learn.labels import Episode
from chronicle.learn.signals import Intervals, Signal, Timeline, signals_of
from chronicle.learn.writing import Style, attribute_text

_STARTS = 3
_MOST_CHANGES = 12
# In F1: what each further limit or delay must gain, and each step toward a less round threshold.
_PART, _DIGIT = 0.008, 0.001
# How much it counts that an alarm lasts as long as an episode, where only its start is asked for.
_OVERLAP = 0.5
_ROUND = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45)


@dataclass(frozen=True)
class Limit:
    signal: Signal
    above: bool
    threshold: float

    def text(self, style: Style) -> str:
        attribute = attribute_text(self.signal.symbol, self.signal.field, style)
        return f"{attribute} {'>' if self.above else '<'} {quoting.number(self.threshold)}"


@dataclass(frozen=True)
class Clause:
    """Holds once all its limits, or with `either` any of them, have held for the duration."""

    limits: tuple[Limit, ...]
    duration: int = 0
    either: bool = False

    @property
    def cost(self) -> float:
        digits = sum(limit.signal.fineness(limit.threshold) for limit in self.limits)
        return _PART * (2 * len(self.limits) - 1 + bool(self.duration)) + _DIGIT * digits

    def text(self, style: Style) -> str:
        limits = ("\n  or " if self.either else "\n  and ").join(limit.text(style) for limit in self.limits)
        return f"{limits} for {style.duration(self.duration)}" if self.duration else limits


@dataclass(frozen=True)
class Alarm:
    start: Clause
    stop: Clause | None = None

    def text(self, style: Style) -> str:
        return self.start.text(style) + (f"\n  until {self.stop.text(style)}" if self.stop else "")


def learn_alarm(history: EventHistory, episodes: list[Episode], by_time: bool) -> Alarm | None:
    """The alarm that holds when the episodes do, if `by_time`; or else the one that starts in them."""
    timeline = Timeline(history)
    signals, spans = signals_of(history, timeline), history.spans(episodes)
    return AlarmSearch(history, timeline, signals, spans, by_time).best() if signals and spans.size else None


class AlarmSearch:
    def __init__(
        self, history: EventHistory, timeline: Timeline, signals: list[Signal], spans: Integers, by_time: bool
    ) -> None:
        self.timeline, self.by_time = timeline, by_time
        keys, starts, ends = spans
        self.starts, self.ends = timeline.place(keys, starts), timeline.place(keys, ends)
        # The labelled time so far, at each start and end.
        self._edges = np.column_stack([self.starts, self.ends]).ravel()
        self._labelled = np.append(0, np.repeat(np.cumsum(self.ends - self.starts), 2)[:-1])
        self.limits = [
            Limit(signal, above, threshold)
            for signal in signals
            for threshold in signal.thresholds
            for above in (True, False)
        ]
        self.durations = [0, *_durations(history, int(np.median(self.ends - self.starts) * timeline.unit))]
        self._holding = lru_cache(64)(self._holding_anew)
        self.merit = cache(self._merit_anew)

    def best(self) -> Alarm | None:
        plain = (
            Alarm(Clause((limit,), duration)) for limit in self.limits for duration in self.durations[::3]
        )
        firsts: dict[object, Alarm] = {}
        for alarm in sorted(plain, key=self.merit, reverse=True):
            firsts.setdefault((alarm.start.limits[0].signal, alarm.start.limits[0].above), alarm)
        return max(map(self._improved, list(firsts.values())[:_STARTS]), key=self.merit, default=None)

    def _improved(self, alarm: Alarm) -> Alarm:
        """Wider changes are tried only when the closer ones gain nothing."""
        for _ in range(_MOST_CHANGES):
            merit = self.merit(alarm)
            tried = (
                max(changes(alarm), key=self.merit, default=alarm)
                for changes in (self._refitted, self._stopped, self._joined)
            )
            if (better := next((one for one in tried if self.merit(one) > merit + 1e-9), None)) is None:
                break
            alarm = better
        return alarm

    def _refitted(self, alarm: Alarm) -> Iterator[Alarm]:
        yield from (replace(alarm, start=clause) for clause in self._variants(alarm.start))
        if alarm.stop:
            yield from (replace(alarm, stop=clause) for clause in (None, *self._variants(alarm.stop)))

    def _variants(self, clause: Clause) -> Iterator[Clause]:
        """A threshold and a delay make up for each other, so they move together."""
        place = self.durations.index(clause.duration)
        yield from (replace(clause, duration=duration) for duration in self.durations)
        for at, limit in enumerate(clause.limits):
            before, after = clause.limits[:at], clause.limits[at + 1 :]
            if before or after:
                yield replace(clause, limits=before + after)
            for threshold in limit.signal.near(limit.threshold):
                limits = (*before, replace(limit, threshold=threshold), *after)
                yield from (
                    Clause(limits, one, clause.either)
                    for one in self.durations[max(0, place - 2) : place + 3]
                )

    def _stopped(self, alarm: Alarm) -> Iterator[Alarm]:
        """An alarm ends on the safe side of one of its own limits. That lets it start at a stricter one."""
        limits = alarm.start.limits
        for at, limit in enumerate(limits):
            ordered = sorted({limit.threshold, *limit.signal.thresholds}, reverse=not limit.above)
            for safe in ordered[: (place := ordered.index(limit.threshold)) + 1]:
                back = (Limit(limit.signal, not limit.above, safe),)
                yield from (replace(alarm, stop=Clause(back, one)) for one in self.durations[::2])
                for threshold in ordered[place:]:
                    stricter = (*limits[:at], replace(limit, threshold=threshold), *limits[at + 1 :])
                    yield Alarm(Clause(stricter, 0, alarm.start.either), Clause(back))

    def _joined(self, alarm: Alarm) -> Iterator[Alarm]:
        """With a second limit."""
        (first, *more), duration = alarm.start.limits, alarm.start.duration
        if more:
            return
        for limit in self.limits:
            if (limit.signal, limit.above) != (first.signal, first.above):
                yield from (
                    replace(alarm, start=Clause((first, limit), duration, either)) for either in (False, True)
                )

    def _merit_anew(self, alarm: Alarm) -> float:
        held = self._intervals(alarm.start)
        if alarm.stop:
            held = self.timeline.until(held, self._intervals(alarm.stop))
        if self.by_time:
            fit = self._fit_of_time(*held)
        else:
            # A limit that is passed long before an episode, and then waits, is only a clock.
            passed = held[0] - alarm.start.duration / self.timeline.unit
            fit = self._fit_of_starts(held[0]) + _OVERLAP * self._fit_of_time(passed, held[1])
        # Among many signals, one will explain an episode by chance.
        chance = (len(alarm.start.limits) - 1) / len(self.starts)
        return fit - chance - alarm.start.cost - (alarm.stop.cost if alarm.stop else 0)

    def _intervals(self, clause: Clause) -> Intervals:
        return self.timeline.lasting(self._holding(clause.limits, clause.either), clause.duration)

    def _holding_anew(self, limits: tuple[Limit, ...], either: bool) -> Intervals:
        masks = (
            one.signal.values > one.threshold if one.above else one.signal.values < one.threshold
            for one in limits
        )
        return self.timeline.holding(reduce(np.logical_or if either else np.logical_and, masks))

    def _fit_of_time(self, starts: Reals, ends: Reals) -> float:
        both = np.interp(ends, self._edges, self._labelled) - np.interp(starts, self._edges, self._labelled)
        return float(2 * both.sum() / ((ends - starts).sum() + self._labelled[-1] + 1e-12))

    def _fit_of_starts(self, starts: Reals) -> float:
        """An episode should get one start, and soon. So a second one is a slight mistake, and so is a late one."""
        episodes = np.searchsorted(self.starts, starts, "right") - 1
        right = (episodes >= 0) & (starts <= self.ends[episodes])
        found, firsts = np.unique(episodes[right], return_index=True)
        late = (starts[right][firsts] - self.starts[found]) / (self.ends[found] - self.starts[found] + 1e-12)
        mistakes = len(starts) - right.sum() + 0.05 * (right.sum() - len(found))
        return float((2 * len(found) - 0.1 * late.sum()) / (len(found) + mistakes + len(self.starts)))


def _durations(history: EventHistory, length: int) -> list[int]:
    """Round durations from the usual gap between events, up to 100 such gaps or twice an episode's `length`."""
    style = history.style
    shortest = int(np.median(history.gaps)) if len(history.gaps) else style.unit
    sizes = [DURATIONS[name] for name in ("ms", "s", "min", "h", "d")]
    if not style.dated:
        sizes += [style.unit * 10**power for power in range(7)]
    rounds = {count * size for size in sizes for count in _ROUND} | {100 * sizes[0], 500 * sizes[0]}
    return sorted(one for one in rounds if shortest <= one <= max(2 * length, 100 * shortest))
