"""Adds up the time that each rule takes, by a clock that the engine's owner lends it."""

from collections.abc import Callable
from typing import Final

# Reading the clock costs as much as matching a pattern, so matching is timed on one event in so many.
SAMPLED_EVERY: Final = 61


class Stopwatch:
    def __init__(self, clock: Callable[[], int]) -> None:
        self.clock = clock
        # Nanoseconds by the rule's name.
        self.spent: dict[str, int] = {}
        self._unsampled = 0

    def takes_sample(self) -> bool:
        self._unsampled = (self._unsampled + 1) % SAMPLED_EVERY
        return not self._unsampled

    def charge(self, name: str, nanoseconds: int) -> None:
        self.spent[name] = self.spent.get(name, 0) + nanoseconds


class Sampler:
    """It has the stopwatch only while an event is matched that is to be timed."""

    def __init__(self) -> None:
        self.stopwatch: Stopwatch | None = None
