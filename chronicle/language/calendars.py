"""Working hours, and arithmetic in them. Times and durations are in nanoseconds."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property
from itertools import accumulate
from typing import Final
from zoneinfo import ZoneInfo

from chronicle.events.time import DURATIONS, LIMIT, from_datetime, to_datetime

DAY: Final = DURATIONS["d"]
# Working hours are laid out in blocks of about 14 months.
_BLOCK_BITS: Final = 55
# The longest closures are looked for in these years. Other years get the margin.
_USUAL_YEARS: Final = (2020, 2035)
_MARGIN: Final = 14 * DAY

# From one time of day to another, counted from midnight. A night shift ends after 24 hours.
Shift = tuple[timedelta, timedelta]


class _Block:
    """The open stretches of one block, and the working time before each."""

    def __init__(self, stretches: list[list[int]]) -> None:
        self.starts = [start for start, _ in stretches]
        self.ends = [end for _, end in stretches]
        self.before = list(accumulate((end - start for start, end in stretches), initial=0))
        self.total = self.before[-1]

    def worked_by(self, time: int) -> int:
        at = bisect_right(self.starts, time)
        return self.before[at] - max(0, self.ends[at - 1] - time) if at else 0


@dataclass(eq=False)
class Calendar:
    zone: ZoneInfo
    week: list[list[Shift]]  # from Monday
    holidays: list[tuple[str, str | None]]  # countries, each with a region
    closed: frozenset[date]
    _blocks: dict[int, _Block] = field(default_factory=dict, repr=False)

    def is_open(self, time: int) -> bool:
        block = self._block(time >> _BLOCK_BITS)
        at = bisect_right(block.starts, time)
        return at > 0 and time < block.ends[at - 1]

    def worked(self, first: int, last: int) -> int:
        """The working time between two instants, negative if they are swapped."""
        if last < first:
            return -self.worked(last, first)
        one, other = first >> _BLOCK_BITS, last >> _BLOCK_BITS
        whole = sum(self._block(number).total for number in range(one, other))
        return whole + self._block(other).worked_by(last) - self._block(one).worked_by(first)

    def after(self, time: int, amount: int) -> int:
        """The nearest instant that lies so much working time later, or earlier if `amount` is negative."""
        if not amount:
            return time
        number = time >> _BLOCK_BITS
        block = self._block(number)
        target = block.worked_by(time) + amount
        if amount > 0:
            while target > block.total:
                target -= block.total
                block = self._block(number := number + 1)
            at = bisect_left(block.before, target) - 1
        else:
            while target < 0:
                block = self._block(number := number - 1)
                target += block.total
            at = bisect_right(block.before, target) - 1
        return block.starts[at] + target - block.before[at]

    def days_after(self, time: int, days: float) -> int:
        """The same time of day so many working days on, from the next opening if it is closed."""
        if days != int(days):
            raise ValueError("working days are whole")
        start = self.after(time, 1) - 1
        local = to_datetime(start).astimezone(self.zone).replace(tzinfo=None, microsecond=0)
        day, step = local.date(), timedelta(1 if days > 0 else -1)
        if not any(opens <= local - _midnight(day) < closes for opens, closes in self._shifts(day)):
            day -= timedelta(1)  # the shift began the evening before
        since_midnight = local - _midnight(day)
        for _ in range(abs(int(days))):
            while not self._shifts(day := day + step):
                pass
        return self._instant(day, since_midnight) + start % DURATIONS["s"] if days else time

    def changes_after(self, time: int) -> Iterator[int]:
        """When it opens or closes, and now and then an instant at which nothing changes."""
        for number in range(time >> _BLOCK_BITS, LIMIT >> _BLOCK_BITS):
            block = self._block(number)
            changes = sorted({number << _BLOCK_BITS, *block.starts, *block.ends})
            yield from (change for change in changes if change > time and change >> _BLOCK_BITS == number)

    def longest(self, amount: int) -> int:
        """How long so much working time can take at most."""
        shortest = min(sum((end - start for start, end in day), timedelta()) for day in self.week if day)
        return self.longest_days(amount // (shortest // timedelta(microseconds=1) * 1000) + 1)

    def longest_days(self, days: int) -> int:
        working = self._working_days
        rounds, rest = divmod(days + 1, len(working) - 1)
        longest = max(later - earlier for earlier, later in zip(working, working[rest:], strict=False))
        return (rounds * (working[-1] - working[0]) + longest) * DAY + _MARGIN

    @cached_property
    def _working_days(self) -> list[int]:
        days = [date(_USUAL_YEARS[0], 1, 1), date(_USUAL_YEARS[1], 1, 1), *self.closed]
        ordinals = range(min(days).toordinal() - 60, max(days).toordinal() + 60)
        return [ordinal for ordinal in ordinals if self._shifts(date.fromordinal(ordinal))]

    @cached_property
    def _holidays(self) -> list[Container[date]]:
        if not self.holidays:
            return []
        from holidays import country_holidays

        return [country_holidays(country, subdiv=region) for country, region in self.holidays]

    def _shifts(self, day: date) -> list[Shift]:
        shifts = self.week[day.weekday()]
        return [] if shifts and (day in self.closed or any(day in one for one in self._holidays)) else shifts

    def _instant(self, day: date, since_midnight: timedelta) -> int:
        return from_datetime((_midnight(day) + since_midnight).replace(tzinfo=self.zone))

    def _block(self, number: int) -> _Block:
        if (block := self._blocks.get(number)) is None:
            block = self._blocks[number] = _Block(self._stretches(number))
        return block

    def _stretches(self, number: int) -> list[list[int]]:
        first, last = number << _BLOCK_BITS, (number + 1) << _BLOCK_BITS
        if max(abs(first), abs(last)) > 2 * LIMIT:
            raise OverflowError("the time is out of range")
        earliest = date(1970, 1, 1) + timedelta(first // DAY - 3)
        days = (earliest + timedelta(at) for at in range((last - first) // DAY + 7))
        shifts = [
            (self._instant(day, a), self._instant(day, b)) for day in days for a, b in self._shifts(day)
        ]
        stretches: list[list[int]] = []
        for start, end in sorted((max(start, first), min(end, last)) for start, end in shifts):
            if stretches and start <= stretches[-1][1]:
                stretches[-1][1] = max(stretches[-1][1], end)
            elif start < end:
                stretches.append([start, end])
        return stretches

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name[0] != "_"} | {"_blocks": {}}


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())
