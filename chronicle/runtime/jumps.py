"""Keeps one wrong timestamp from moving a clock far: other events must confirm a jump."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import Final

from msgspec import Struct

from chronicle.events.time import DURATIONS

NEVER_FAR: Final = DURATIONS["h"]
SAMPLE: Final = 32  # the latest times, which show how far apart a source's events usually are

_FAR_IF_UNKNOWN: Final = 7 * DURATIONS["d"]  # a few events say little about the usual gap
_USUAL_GAPS: Final = 20
_CROWD: Final = 10  # so many events, and a twentieth of their batch, are no slip


def far_among(times: Sequence[int]) -> int:
    """How long a gap must be to count as a jump, in a stream that has these times."""
    gaps = sorted(later - earlier for earlier, later in pairwise(sorted(set(times))))[:-1]
    least = NEVER_FAR if len(times) >= SAMPLE else _FAR_IF_UNKNOWN
    return max(least, _USUAL_GAPS * median_low(gaps or [0]))


def confirmed(times: Sequence[int], known: int, far: int, future: int) -> int:
    """The latest of `times` that can be believed, or else `known`, which is believed already.

    A jump is a gap longer than `far`, or one that crosses into the `future`. The times beyond a jump are
    believed if the last two events to arrive are among them, or if there is a crowd of them.
    """
    descending = [*sorted((time for time in times if time > known), reverse=True), known]
    believed, crowd, last_two = descending[0], max(_CROWD, len(times) // 20), min(times[-2:])
    for count, (time, below) in enumerate(pairwise(descending), 1):
        if count >= crowd or (count >= 2 and time <= last_two):
            break
        if time - below > far or time > future >= below:
            believed = below
    return believed


class Jump(Struct):
    """A jump that only a few events have confirmed. They may all have the same wrong date."""

    origin: int
    target: int
    # How many more events have come from beyond it than have gone on from its origin.
    lead: int = 0

    @staticmethod
    def to(newest: int, times: Sequence[int], far: int) -> Jump | None:
        """The last jump among `times` on the way to `newest`, if few of them lie beyond it."""
        descending = sorted((time for time in times if time <= newest), reverse=True)[:_CROWD]
        for count, (time, below) in enumerate(pairwise(descending), 1):
            if time - below > far:
                return Jump(below, time, count)
        return None

    def weigh(self, times: Sequence[int]) -> int:
        """Count the next events for and against it. Gives how far those against it have come."""
        onward = [time for time in times if self.origin <= time < (self.origin + self.target) // 2]
        self.lead += sum(time >= self.target for time in times) - len(onward)
        self.origin = max(onward, default=self.origin)
        return self.origin

    @property
    def is_decided(self) -> bool:
        return not 0 <= self.lead < _CROWD
