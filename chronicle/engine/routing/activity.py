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
        self.spans: list[list[int]] = []  # the first and the last time of each stretch with no such gap
        self.breaks: list[list[int]] = []  # from the old watermark to the next event

    def add(self, batch: Batch, watermark: int) -> None:
        """Without its `times`, a batch is taken to have no gap."""
        if not batch.times or batch.latest - batch.earliest <= self.longest_gap:
            self._join([[batch.earliest, batch.latest]])
        else:
            self._join([[time, time] for time in batch.times if time >= watermark])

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

    def save(self) -> Any:
        return [[span.copy() for span in self.spans], self.breaks.copy()]

    def restore(self, saved: Any) -> None:
        self._join([list(span) for span in saved[0]])
        self.breaks = sorted(self.breaks + [one for one in saved[1] if one not in self.breaks])
