"""Things to do at a time."""

from heapq import heappop, heappush


class TimerQueue[T]:
    """A priority queue. Deadlines mostly come in order, and those that do bypass the heap."""

    def __init__(self) -> None:
        self.size = 0
        self._times: list[int] = []
        self._items: list[T] = []
        self._head = 0
        self._strays: list[tuple[int, int, T]] = []
        self._added = 0

    def add(self, time: int, item: T) -> None:
        self.size += 1
        if not self._times or self._times[-1] <= time:
            self._times.append(time)
            self._items.append(item)
        else:
            self._added += 1
            heappush(self._strays, (time, self._added, item))

    def _stray_is_first(self) -> bool:
        return bool(self._strays) and (not self._times or self._strays[0][0] < self._times[self._head])

    def first(self) -> int:
        """The earliest time, if it is not empty."""
        return self._strays[0][0] if self._stray_is_first() else self._times[self._head]

    def has_before(self, time: int) -> bool:
        return self.size > 0 and self.first() < time

    def pop(self) -> T:
        self.size -= 1
        if self._stray_is_first():
            return heappop(self._strays)[2]
        item = self._items[self._head]
        self._head += 1
        if 2 * self._head >= len(self._items):
            del self._times[: self._head], self._items[: self._head]
            self._head = 0
        return item

    def items(self) -> list[T]:
        """Everything in it, in no particular order."""
        return self._items[self._head :] + [item for _, _, item in self._strays]

    def remove(self, items: list[T]) -> None:
        doomed = {id(item) for item in items}
        kept = [at for at in range(self._head, len(self._items)) if id(self._items[at]) not in doomed]
        self._times, self._items = [self._times[at] for at in kept], [self._items[at] for at in kept]
        strays, self._strays = [stray for stray in self._strays if id(stray[2]) not in doomed], []
        self._head, self.size = 0, len(kept)
        # A stray that is now last must join the queue, or a later item of its time would get ahead of it.
        for time, _, item in sorted(strays):
            self.add(time, item)

    def pairs(self) -> list[tuple[int, T]]:
        """Everything in it, in the order in which it will come out."""
        queued = [(self._times[at], 0, at, self._items[at]) for at in range(self._head, len(self._items))]
        strays = [(time, 1, added, item) for time, added, item in self._strays]
        return [(time, item) for time, _, _, item in sorted(queued + strays)]
