"""Measures how long after their own time a live source's events arrive.

The *usual* delay is the longest of the last five to ten minutes, apart from *outliers*: events that came
much later than that. At first sight, an outlier may be a straggler, or the first word of a slower producer.
So it is waited for briefly, and becomes usual only if it comes again.
"""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from chronicle.events.time import SECOND

PERIOD: Final = 300 * SECOND
_WAIT_AN_EVENT: Final = 10 * SECOND
_ALIKE: Final = 5 * SECOND
_RECURRING: Final = 3  # events, in two arrivals at least


class Peak(Struct):
    """The greatest value of this period and of the one before. A sparse source's periods last longer."""

    current: int
    previous: int
    began: int
    count: int = 0

    @property
    def value(self) -> int:
        return max(self.current, self.previous)

    def add(self, value: int, now: int) -> None:
        if now - self.began >= PERIOD and self.count >= 5:
            self.previous, self.current, self.began, self.count = self.current, value, now, 0
        self.current = max(self.current, value)
        self.count += 1


class Outlier(Struct):
    delay: int
    first_seen: int
    events: int = 0
    until: int = 0  # it is waited for until then
    backlog: bool = False  # its source was catching up, so its next arrival tells more


class Delay(Struct):
    usual: Peak
    outliers: list[Outlier] = []

    @staticmethod
    def starting_at(delay: int, now: int) -> Delay:
        return Delay(Peak(delay, delay, now))

    def at(self, now: int) -> int:
        """How far behind the wall clock the source is complete."""
        return max([self.usual.value, *(one.delay for one in self.outliers if now < one.until)])

    def forget_beyond(self, longest: int, instead: int) -> None:
        """The source has caught up, so the delays of its backlog no longer count."""
        peak = self.usual
        peak.current, peak.previous = (instead if d > longest else d for d in (peak.current, peak.previous))
        self.outliers = [one for one in self.outliers if one.delay <= longest]

    def end_backlog(self) -> bool:
        """Stop waiting for a backlog that has moved on. Says whether there was one."""
        backlog = [one for one in self.outliers if one.backlog]
        for one in backlog:
            one.until, one.backlog = 0, False
        return bool(backlog)

    def measure(self, delays: Sequence[int], margin: int, patience: int, now: int) -> Outlier | None:
        """Take the delays of one arrival. Gives its outlier, which is waited for at most for `patience`."""
        limit = self.usual.value + margin
        late = [delay for delay in delays if delay > limit]
        if len(late) < len(delays):
            self.usual.add(max(delay for delay in delays if delay <= limit), now)
        self.outliers = [one for one in self.outliers if now < max(one.until, one.first_seen + 2 * PERIOD)]
        if not late:
            return None
        delay = max(late)
        outlier = next((one for one in self.outliers if abs(one.delay - delay) <= _ALIKE), None)
        if outlier is None:
            self.outliers.append(outlier := Outlier(delay, now))
        outlier.delay, outlier.events = max(outlier.delay, delay), outlier.events + len(late)
        outlier.until = min(max(outlier.until, now) + len(late) * _WAIT_AN_EVENT, now + patience)
        if outlier.events >= _RECURRING and now - outlier.first_seen >= SECOND:
            self.outliers.remove(outlier)
            self.usual.add(outlier.delay, now)
        return outlier
