"""The clock: it follows every source, and says how far the watermark may go."""

from typing import Final, Literal, get_args

from chronicle.events.event import Batch, is_wanted
from chronicle.events.time import DURATIONS, FOREVER, SECOND
from chronicle.events.watermarks import Watermarks
from chronicle.runtime.source import NEAR, Lateness, Source

ClockMode = Literal["auto", "events", "wall"]

MOST_SOURCES: Final = 1000
_DORMANT_AFTER: Final = DURATIONS["h"]
_BACKLOG_PAUSE: Final = 5 * SECOND  # between two parts of a backlog


class Clock:
    def __init__(self, mode: ClockMode, lateness: Lateness, sources: dict[str, Source] | None = None) -> None:
        if mode not in get_args(ClockMode):
            raise ValueError(f"the clock is one of {', '.join(get_args(ClockMode))}, not {mode!r}")
        self.mode = mode
        self.lateness = lateness
        self.sources = sources or {}
        self.listening_since = -FOREVER
        self.grace_ends = -FOREVER
        self._backlog_from = FOREVER

    def observe(self, name: str, batch: Batch, now: int, types: frozenset[str] | None = None) -> int:
        """Follow events that arrived `now`, for rules that read these `types`. Returns how many moved no clock."""
        if not batch.count:
            return 0
        source = self.sources.get(name) or self._add(name, now)
        source.read = source.read or types is None or any(is_wanted(type, types) for type in batch.types)
        was_live = source.live
        excused = now < self.grace_ends and self._is_backlog(source, batch.earliest)
        source.observe(batch, now, self.lateness, excused)
        if not was_live:
            for other in self.sources.values():
                if source.live:
                    other.follow(source)
                elif other.live:
                    source.follow(other)
        newest = source.newest
        if self.mode == "events":
            source.newest = newest = max(newest, batch.latest)
        if now < self.grace_ends and self._is_backlog(source, batch.latest):
            self.grace_ends = max(self.grace_ends, now + _BACKLOG_PAUSE)
        return sum(time > newest for time in batch.times) if batch.latest > newest else 0

    def resume(self, now: int, grace: int) -> None:
        """Nobody has listened until `now`, so live sources may hold backlogs. Time stands still for `grace`."""
        self.listening_since = now
        if self.mode == "auto" and (live := [one for one in self.sources.values() if one.live]):
            self.grace_ends = max(self.grace_ends, now + grace)
            self._backlog_from = min(one.newest for one in live) - self.lateness.most

    def watermark(self, now: int) -> int:
        """How far the watermark may move forward. It is `complete`, unless time stands still."""
        return -FOREVER if now < self.grace_ends else self.complete(now)

    def complete(self, now: int) -> int:
        """The time before which all events have arrived. It goes back when a slower source appears."""
        if self.mode == "wall":
            return now - self.lateness.margin
        slowest = min(self.awaited(now).values(), default=-FOREVER)
        return max(slowest - self.lateness.margin, -FOREVER) if slowest > -FOREVER else -FOREVER

    def watermarks(self, now: int) -> Watermarks:
        """`watermark`, for each type of event."""
        return Watermarks() if now < self.grace_ends else self.complete_by_type(now)

    def complete_by_type(self, now: int) -> Watermarks:
        """Each type is complete as far as the slowest source that has sent it."""
        awaited = self.awaited(now)
        if len(awaited) < 2:
            return Watermarks.at(self.complete(now))
        reached = {name: max(time - self.lateness.margin, -FOREVER) for name, time in awaited.items()}
        unknown = [time for name, time in reached.items() if self.sources[name].types is None]
        most, behind = min(unknown, default=max(reached.values())), dict[str, int]()
        for name in sorted(reached, key=reached.__getitem__, reverse=True):
            if reached[name] < most:
                behind.update(dict.fromkeys(self.sources[name].types or (), reached[name]))
        return Watermarks(min(reached.values()), most, behind)

    def awaited(self, now: int) -> dict[str, int]:
        """The sources that the watermark waits for, each with its progress."""
        if self.mode != "auto":
            latest = max(self.sources, key=lambda name: self.sources[name].newest, default=None)
            return {} if latest is None or self.mode == "wall" else {latest: self.sources[latest].newest}
        for source in self.sources.values():
            source.tick(now)
        known = {name: one for name, one in self.sources.items() if one.newest > -FOREVER}
        read = {name: one for name, one in known.items() if one.read} or known
        sources = {name: one for name, one in read.items() if one.live} or read
        progress = {name: one.progress(now) for name, one in sources.items()}
        # A source that has long had nothing to say must not keep the others in the past for good.
        dormant = {name for name, one in sources.items() if self._is_dormant(one, now)}
        active = [time for name, time in progress.items() if name not in dormant]
        floor = min(now, min(active, default=max(progress.values(), default=now)))
        return {name: max(time, floor) if name in dormant else time for name, time in progress.items()}

    def is_history(self, now: int) -> bool:
        """Whether there are events, and they are not happening now."""
        awaited = [self.sources[name] for name in self.awaited(now)]
        return bool(awaited) and not any(source.live for source in awaited)

    def withdraw(self, latest: int) -> list[str]:
        """Every event after `latest` was taken back. Names the sources that are history again, at that time."""
        withdrawn = {
            name: Source(one.heard, one.gap, one.events, read=one.read, newest=latest, types=one.types)
            for name, one in self.sources.items()
            if one.newest - latest > (NEAR if one.live else 0)
        }
        self.sources |= withdrawn
        return list(withdrawn)

    def _add(self, name: str, now: int) -> Source:
        if len(self.sources) >= MOST_SOURCES:
            del self.sources[min(self.sources, key=lambda name: self.sources[name].heard)]
        source = self.sources[name] = Source.new(now)
        return source

    def _is_dormant(self, source: Source, now: int) -> bool:
        patience = max(_DORMANT_AFTER, 4 * source.gap.value) if source.live else self.lateness.most
        return now - max(source.heard, self.listening_since) > patience

    def _is_backlog(self, source: Source, time: int) -> bool:
        usual = source.delay.usual.value if source.delay else 0
        return self._backlog_from <= time < self.listening_since - usual - self.lateness.margin
