"""When the stream had events, and where it broke off.

A *break* is a very long gap between two events, which the watermark crosses in one push. It is most likely a wrong
timestamp, or old history before today's stream. So `cron` does not tick through it, and `warmup` starts again.
A silence that the watermark lives through, a little at a time, is no break: its alerts are wanted.
"""

from typing import Any, Final

from chronicle.events.event import Batch
from chronicle.events.time import DURATIONS, FOREVER

LONGEST_GAP: Final = 366 * DURATIONS["d"]
_MOST_BREAKS: Final = 1000


class Activity:
    def __init__(self, longest_gap: int) -> None:
        self.longest_gap = longest_gap
        self.earliest = FOREVER  # of all the events so far
        self.latest = -FOREVER
        self.dated = False  # whether the earliest had a date, rather than a number
        self.spans: list[list[int]] = []  # the first and the last time of each stretch with no such gap
        self.breaks: list[list[int]] = []  # from the old watermark to the next event

    def add(self, batch: Batch, watermark: int) -> None:
        """Without its `times`, a batch is taken to have no gap."""
        self.dated = batch.dated if batch.earliest < self.earliest else self.dated
        self.earliest, self.latest = min(self.earliest, batch.earliest), max(self.latest, batch.latest)
        if not batch.times or batch.latest - batch.earliest <= self.longest_gap:
            self._join([[batch.earliest, batch.latest]])
        else:
            self._join([[time, time] for time in batch.times if time >= watermark])

    def add_late(self, times: list[int], dated: bool) -> bool:
        """Take events that are behind the watermark. Says whether they changed the start or a break."""
        before = self.earliest, self.breaks
        for time in sorted(times, reverse=True):
            if time < self.earliest:
                gaps = [[time, self.earliest]] if self.earliest < FOREVER else []
                self.earliest, self.latest, self.dated = time, max(self.latest, time), dated
            elif around := [one for one in self.breaks if one[0] < time < one[1]]:
                gaps = [[around[0][0], time], [time, around[0][1]]]
                self.breaks = [one for one in self.breaks if one is not around[0]]
            else:
                continue
            self.breaks = sorted(self.breaks + [gap for gap in gaps if gap[1] - gap[0] > self.longest_gap])
        return before != (self.earliest, self.breaks)

    def age_at(self, time: int) -> int:
        """How long the stream had been running then, since its start or its last break."""
        return time - max(self.earliest, self.resumed_by(time))

    def _join(self, spans: list[list[int]]) -> None:
        joined: list[list[int]] = []
        for span in sorted(self.spans + spans):
            if joined and span[0] - joined[-1][1] <= self.longest_gap:
                joined[-1][1] = max(joined[-1][1], span[1])
            else:
                joined.append(span)
        self.spans = joined

    def move(self, old: int, new: int) -> None:
        """The watermark moves."""
        spans = self.spans
        while len(spans) > 1 and spans[1][0] - new <= self.longest_gap:
            start, end = max(spans[0][1], old), spans[1][0]
            if min(end, new) - start > self.longest_gap:
                self.breaks = [*self.breaks, [start, end]][-_MOST_BREAKS:]
            elif end > new:
                return
            del spans[0]

    def end_of_break(self, time: int) -> int | None:
        """If `time` lies within one."""
        for start, end in self.breaks:
            if start <= time < end:
                return end
        return None

    def resumed_by(self, time: int) -> int:
        """When the last break before `time` ended."""
        resumed = -FOREVER
        for _, end in self.breaks:
            if end <= time:
                resumed = end
        return resumed

    def summary(self) -> list[Any]:
        """All of it, as plain data."""
        return [self.earliest, self.latest, self.dated, *self.save()]

    def become(self, summary: list[Any]) -> None:
        self.earliest, self.latest, self.dated, self.spans, self.breaks = summary

    def save(self) -> Any:
        return [[span.copy() for span in self.spans], self.breaks.copy()]

    def restore(self, saved: Any) -> None:
        self._join([list(span) for span in saved[0]])
        self.breaks = sorted(self.breaks + [one for one in saved[1] if one not in self.breaks])
