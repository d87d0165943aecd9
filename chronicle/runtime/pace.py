"""Tells a live source whose clock is wrong from history: its times advance as the wall clock does."""

from typing import Final

from msgspec import Struct

from chronicle.events.time import DURATIONS, SECOND

WRONG_CLOCK: Final = 2 * DURATIONS["d"]  # a wrong zone or date gives at most this offset


class Pace(Struct):
    """A run of arrivals that all lay about equally far behind the wall clock."""

    began: int = 0
    offset: int = 0
    arrivals: int = 0

    def is_kept(self, time: int, now: int) -> bool:
        """Add an arrival whose newest event has this `time`. Says whether the run is now long enough."""
        offset, span = now - time, now - self.began
        rounding = SECOND if time % SECOND == 0 else SECOND // 10
        if not self.arrivals or abs(offset - self.offset) > rounding + span // 4:
            self.began, self.offset, self.arrivals, span = now, offset, 0, 0
        self.arrivals += 1
        if offset > WRONG_CLOCK:  # far more likely an import, which can match the pace by chance
            return self.arrivals >= 5 and span >= 10 * SECOND
        return self.arrivals >= 3 and span >= SECOND // 2
