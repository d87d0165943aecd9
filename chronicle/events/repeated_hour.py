"""When clocks go back, an hour of local times comes twice. The order of the rows says which is meant.

01:40  02:10  02:40  02:10  02:40  03:10
       first  first  second second
"""

from typing import Final

from chronicle.events.time import DURATIONS, FOREVER

# A smaller step back is a row out of order, not a change of the clocks.
_JITTER: Final = 5 * DURATIONS["min"]


class RepeatedHour:
    """Follows the times of one source, which may run oldest first or newest first."""

    def __init__(self) -> None:
        # "first" or "second": the pass in which the last ambiguous time was put.
        self._taken = ""
        # Whether the order of the rows has shown both passes through the hour.
        self._settled = False
        # Whether a row fits neither pass, which shows that the rows are not in order.
        self._disordered = False
        self._last = -FOREVER
        # The distance from the instant before to the last one.
        self._step = 0
        # How many rows there were at the last instant, and at the one before.
        self._rows = 0
        self._rows_before = 0
        self._descending = False

    def resolve(self, time: int, overlap: int) -> int:
        """The next row's time. If `overlap` is not 0, the row may mean either `time` or `time + overlap`."""
        if overlap:
            first, second = (time + overlap, time) if self._descending else (time, time + overlap)
            time = second if self._has_passed(first, second) else first
            self._taken = "first" if time <= min(first, second) else "second"
            self._settled = self._settled or time == second
            back = time - self._last if self._descending else self._last - time
            self._disordered = self._disordered or (self._settled and _JITTER < back <= 2 * abs(overlap))
        if time != self._last:
            self._step = time - self._last
            self._last, self._rows_before, self._rows = time, self._rows, 0
            if not overlap:
                self._descending = self._step < 0
        self._rows += 1
        return time

    def notes(self) -> list[str]:
        if self._disordered:
            return [
                "some times lie in the hour that repeats when clocks go back, and the rows are out of order "
                "there, so some may be read an hour wrong; write the times with their offsets"
            ]
        if self._settled or not self._taken:
            return []
        return [
            "some times lie in the hour that repeats when clocks go back, and the order of the rows does not "
            f"show which pass is meant; they were read as the {self._taken}"
        ]

    def _has_passed(self, first: int, second: int) -> bool:
        if first == self._last:
            # Hourly readings never step back. The hour is over once it has as many rows as the one before.
            return self._step == second - first and self._rows == self._rows_before
        direction = -1 if self._descending else 1
        return (first - self._last) * direction < -_JITTER <= (second - self._last) * direction
