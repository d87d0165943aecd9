"""A watermark for each type of event, so that a rule waits only for the sources of the types that it reads."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from chronicle.events.event import TYPE_SEPARATOR, types_of
from chronicle.events.time import FOREVER


class Watermarks(Struct, frozen=True, array_like=True):
    """With one source, `least` equals `most` and `behind` is empty."""

    # That of the slowest source. All events before it have arrived, whatever their type.
    least: int = -FOREVER
    # That of the fastest source, and of each type that no slower source sends.
    most: int = -FOREVER
    behind: dict[str, int] = {}

    @staticmethod
    def at(time: int) -> Watermarks:
        return Watermarks(time, time)

    def of(self, type: str) -> int:
        """An event of this type is late if it comes before this time."""
        if TYPE_SEPARATOR in type:
            return max([self.of(one) for one in types_of(type)])
        return self.behind.get(type, self.most)

    def of_all(self, types: Iterable[str] | None) -> int:
        """The watermark of a rule that reads these types. One that reads any type, or none, waits for all."""
        if types is None or self.least == self.most:
            return self.least
        return min([self.of(type) for type in types], default=self.least)

    def raised_to(self, other: Watermarks) -> Watermarks:
        return self._combined(other, max)

    def lowered_to(self, other: Watermarks) -> Watermarks:
        return self._combined(other, min)

    def _combined(self, other: Watermarks, pick: Callable[[int, int], int]) -> Watermarks:
        most = pick(self.most, other.most)
        times = {type: pick(self.of(type), other.of(type)) for type in self.behind | other.behind}
        behind = {type: time for type, time in times.items() if time < most}
        return Watermarks(pick(self.least, other.least), most, behind)
