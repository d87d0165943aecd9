"""The checkpoints in order, and where an event or a deadline falls among them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import attrgetter
from typing import Final

from chronicle.events.event import Event

from ..store.checkpoints import Checkpoint

_POSITION: Final = attrgetter("position")
_NEXT_SEQ: Final = attrgetter("next_seq")
_MOST: Final = attrgetter("watermarks.most")


class Timeline:
    """The points are the stored checkpoints, and then the point `last`. Methods give indexes into them."""

    def __init__(self, stored: list[Checkpoint], last: Checkpoint, others: Iterable[Checkpoint] = ()) -> None:
        """`others` may be older than the oldest that is stored."""
        older = {one.position: one for one in others if one.position < stored[0].position}
        self.points = [*sorted(older.values(), key=_POSITION), *stored]
        self.oldest = len(older)
        self.points[bisect_left(self.points, last.position, key=_POSITION) :] = [last]
        self.last = len(self.points) - 1

    def at(self, position: int) -> int:
        """The first point that is at a position, or after it."""
        return bisect_left(self.points, position, key=_POSITION)

    def reaching(self, watermark: int) -> int:
        """The first point at which some type's watermark has come so far."""
        return bisect_left(self.points, watermark, key=_MOST)

    def first_with_any(self, first_seq: int, earliest: int) -> int:
        """No point before this one includes an event that has such a seq and such a time, or later ones."""
        return min(bisect_right(self.points, first_seq, key=_NEXT_SEQ), self.reaching(earliest + 1))

    def first_with(self, event: Event) -> int:
        index, points = self.first_with_any(event.seq, event.time), self.points
        while index <= self.last and not points[index].includes(event):
            index += 1
        return index
