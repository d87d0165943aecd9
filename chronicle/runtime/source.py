"""One source of events, and how far it has come.

A source is *history* until its times are near the wall clock, are ahead of it, or keep pace with it.
From then on it is *live*. History has come as far as its newest event. A live source has come as far as
the wall clock less its delay, also while it is silent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from msgspec import Struct, field

from chronicle.events.event import Batch, types_of
from chronicle.events.time import FOREVER, SECOND
from chronicle.runtime import jumps
from chronicle.runtime.delay import PERIOD, Delay, Peak
from chronicle.runtime.pace import WRONG_CLOCK, Pace

NEAR: Final = 300 * SECOND  # a source whose times are this close to the wall clock is taken to be live

_UNCONTRADICTED: Final = 5 * SECOND
_PACE_SHOWS: Final = 10 * SECOND
_SILENT_AFTER: Final = 30 * SECOND
_SILENT_GAPS: Final = 4
_MOST_TYPES: Final = 1000


@dataclass(frozen=True)
class Lateness:
    margin: int = 5 * SECOND  # waited for beyond the measured delay
    most: int = 120 * SECOND  # the widest spread of delays that is waited for


class Source(Struct):
    """Plain data, so that it can be stored. `heard` is a time of the wall clock, and the others of events."""

    heard: int  # when its last events arrived
    gap: Peak  # between its arrivals
    events: int = 0
    arrivals: int = 0
    read: bool = False  # some rule reads events that it has sent
    newest: int = -FOREVER  # of the times that are believed
    offset: int = 0  # how far behind the wall clock that one arrived
    delay: Delay | None = None  # while it is live
    unconfirmed: int | None = None  # the time of its last event, if that was a jump
    jump: jumps.Jump | None = None
    sample: list[int] = []
    spread: int = 0  # how far out of order it has come, while it may yet turn out to be live
    spread_until: int = 0
    pace: Pace = field(default_factory=Pace)
    types: frozenset[str] | None = None  # those that it has sent; None if they are unknown, or too many

    @staticmethod
    def new(now: int) -> Source:
        return Source(now, Peak(0, 0, now), types=frozenset())

    @staticmethod
    def that_reached(newest: int, live: bool, now: int) -> Source:
        source = Source(now, Peak(0, 0, now), read=True, newest=newest)
        source.delay = Delay.starting_at(0, now) if live else None
        return source

    @property
    def live(self) -> bool:
        return self.delay is not None

    def progress(self, now: int) -> int:
        """The time before which it has sent everything, but for the margin."""
        if self.delay is not None:
            return now - self.delay.at(now)
        return self.newest - self.spread if now < self.spread_until else self.newest

    def is_silent(self, since: int, now: int) -> bool:
        """Whether it had a rhythm, and has broken it while somebody listened `since` that time."""
        patience = max(_SILENT_AFTER, _SILENT_GAPS * self.gap.value)
        return self.live and self.arrivals >= 3 and now - max(self.heard, since) > patience

    def tick(self, now: int) -> None:
        """A lone jump to the present is confirmed by the wall clock, unless the next events contradict it."""
        time = self.unconfirmed
        if time is not None and abs(self.heard - time) <= NEAR and now - self.heard >= _UNCONTRADICTED:
            self._go_live(time, self.heard)

    def follow(self, other: Source) -> None:
        """Become live if its times are near those of a live source: their clocks are wrong in the same way."""
        time = self.newest if self.unconfirmed is None or self.newest > -FOREVER else self.unconfirmed
        if not self.live and abs(self.heard - time - other.offset) <= NEAR:
            self._go_live(time, self.heard)

    def observe(self, batch: Batch, now: int, lateness: Lateness, excused: bool = False) -> None:
        """Follow one arrival. If it is `excused`, its delay was the listener's fault and is not measured."""
        silence, usual_gap = now - self.heard, self.gap.value
        self.gap.add(silence, now)
        self.heard, self.events, self.arrivals = now, self.events + batch.count, self.arrivals + 1
        if self.types is not None and not self.types.issuperset(batch.types):
            self.types |= {one for type in batch.types for one in types_of(type)}
            self.types = self.types if len(self.types) <= _MOST_TYPES else None
        if self.delay is None:
            newest, resumed = self._follow_history(batch, now, lateness), False
        else:
            newest = self._follow_live(self.delay, batch, now, lateness)
            resumed = self.arrivals > 3 and silence > max(2 * usual_gap, lateness.margin)
        advanced = newest > self.newest
        if advanced:
            self.newest, self.offset = newest, now - newest
        if self.delay is not None and not excused:
            backlog = advanced and (self.delay.end_backlog() or resumed)
            self._measure(self.delay, batch, now, lateness, backlog)

    def _follow_history(self, batch: Batch, now: int, lateness: Lateness) -> int:
        if (jump := self.jump) is not None:
            reached = jump.weigh(batch.times)
            if jump.is_decided:
                self.newest, self.jump = reached if jump.lead < 0 else self.newest, None
        newest, known = batch.latest, self.newest
        # Until its pace shows, recent history may be a live source with several producers and a wrong zone.
        if now - known <= WRONG_CLOCK and lateness.margin < known - batch.earliest <= lateness.most:
            self.spread = max(known - batch.earliest, self.spread if now < self.spread_until else 0)
            self.spread_until = now + _PACE_SHOWS
        if newest > now + NEAR or known == -FOREVER or newest - known > jumps.NEVER_FAR:
            far = jumps.far_among([*self.sample, *batch.times[-jumps.SAMPLE :]])
            lowest = min(batch.earliest, now) if known == -FOREVER else known
            earlier = [time for time in (known, self.unconfirmed) if time is not None and time > -FOREVER]
            newest = self._confirmed(batch.times, lowest, far, now + NEAR)
            if newest > known:
                self.jump = jumps.Jump.to(newest, [*earlier, *batch.times], far)
            if known == -FOREVER and newest < batch.earliest:  # all lie in the future, unconfirmed
                newest = known
        else:
            self.unconfirmed = None
        self.sample = [*self.sample, *batch.times[-jumps.SAMPLE :]][-jumps.SAMPLE :]
        front = min(newest, batch.latest)
        keeps_pace = batch.latest >= known and self.pace.is_kept(batch.latest, now)
        if -WRONG_CLOCK <= now - front <= NEAR or (keeps_pace and front == batch.latest):
            self._go_live(front, now)
            return front
        return newest

    def _follow_live(self, delay: Delay, batch: Batch, now: int, lateness: Lateness) -> int:
        expected = max(self.newest, now - self.offset)
        if batch.latest - expected <= lateness.most:
            self.unconfirmed = None
            self.pace = Pace() if self.pace.arrivals else self.pace
            return batch.latest
        # One producer with a fast clock must not make all the others that share the source late.
        future = now - min(delay.usual.value, 0) + NEAR
        if plausible := [time for time in batch.times if time <= future]:
            self.pace = Pace()
            newest = self._confirmed(plausible, expected, lateness.most, FOREVER)
            return max((time for time in plausible if time <= newest), default=-FOREVER)
        if self.pace.is_kept(batch.latest, now) and now - self.pace.began >= PERIOD:
            self._go_live(batch.latest, now)  # nothing else has come for long: its clock was set forward
        return -FOREVER

    def _confirmed(self, times: Sequence[int], known: int, far: int, future: int) -> int:
        earlier = [] if self.unconfirmed is None else [self.unconfirmed]
        newest = jumps.confirmed([*earlier, *times], known, far, future)
        self.unconfirmed = times[-1] if times[-1] > newest else None
        return newest

    def _go_live(self, newest: int, now: int) -> None:
        self.newest, self.offset = newest, now - newest
        self.delay = Delay.starting_at(self.offset + (self.spread if now < self.spread_until else 0), now)
        self.unconfirmed, self.jump, self.sample, self.pace = None, None, [], Pace()

    def _measure(self, delay: Delay, batch: Batch, now: int, lateness: Lateness, backlog: bool) -> None:
        # The spread counts from the fastest producer, but a clock that is ahead does not narrow it.
        longest = max(self.offset, 0) + lateness.most
        delay.forget_beyond(longest, self.offset)
        if batch.earliest > self.newest:
            return
        if now - batch.earliest <= min(longest, delay.usual.value + lateness.margin):
            delays = [now - batch.earliest]
        else:
            delays = [now - time for time in batch.times if now - longest <= time <= self.newest]
        caught_up = self.offset <= delay.usual.value + lateness.margin
        outlier = delay.measure(delays, lateness.margin, lateness.most + lateness.margin, now)
        if outlier is not None and backlog:
            outlier.backlog, outlier.until = not caught_up, 0 if caught_up else outlier.until
