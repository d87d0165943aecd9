"""A priority queue by time."""

from heapq import heappop, heappush


class TimerQueue[T]:
    """Items of one time come out in the order in which they were added."""

    def __init__(self) -> None:
        self.size = 0
        self._heap: list[tuple[int, int, T]] = []
        self._added = 0

    def add(self, time: int, item: T) -> None:
        self.size += 1
        self._added += 1
        heappush(self._heap, (time, self._added, item))

    def first(self) -> int:
        """The earliest time. The queue must not be empty."""
        return self._heap[0][0]

    def has_before(self, time: int) -> bool:
        return self.size > 0 and self.first() < time

    def pop(self) -> T:
        self.size -= 1
        return heappop(self._heap)[2]

    def pairs(self) -> list[tuple[int, T]]:
        """Everything in it, in the order in which it will come out."""
        return [(time, item) for time, _, item in sorted(self._heap)]
