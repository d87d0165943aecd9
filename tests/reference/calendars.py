"""Working hours, counted by looking at the clock at every step."""

from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from itertools import count
from zoneinfo import ZoneInfo

from holidays import country_holidays

from .terms import Atom, node

WEEK = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
holidays_of = cache(country_holidays)


@node
class Calendar:
    name: str
    zone: str
    days: tuple  # Monday is 0
    shifts: tuple  # (opens, closes) in minutes from midnight; a night shift closes after 24 hours
    closed: tuple = ()
    country: str | None = None

    @property
    def head(self):
        return Atom(self.name)

    def __str__(self):
        times = " ".join("-".join(f"{end // 60 % 24:02}:{end % 60:02}" for end in one) for one in self.shifts)
        settings = [f'zone "{self.zone}"', f'hours "{",".join(WEEK[day] for day in self.days)} {times}"']
        settings += [f'except "{day}"' for day in self.closed]
        settings += [f'holidays "{self.country}"'] if self.country else []
        return f"calendar {self.name} {{ {'  '.join(settings)} }}"

    def works_on(self, day):
        is_holiday = self.country and day in holidays_of(self.country)
        return day.weekday() in self.days and day not in self.closed and not is_holiday

    def shift_day(self, time):
        """The day on which the shift at `time` began, or None outside the hours."""
        clock = reading(time, self.zone)
        for back in (0, 1):
            day, minute = clock.date() - timedelta(back), (24 * back + clock.hour) * 60 + clock.minute
            if any(opens <= minute < closes for opens, closes in self.shifts) and self.works_on(day):
                return day
        return None

    def is_open(self, time):
        return self.shift_day(time) is not None

    def after(self, time, seconds, step):
        left = abs(seconds)
        while left > 0:
            left -= step * self.is_open(time if seconds > 0 else time - step)
            time += step if seconds > 0 else -step
        return time

    def days_after(self, time, days, step):
        while not (first := self.shift_day(time)):
            time += step
        later = (first + timedelta(n if days > 0 else -n) for n in count(1))
        working = filter(self.works_on, later)
        last = [next(working) for _ in range(abs(days))][-1]
        clock = datetime.fromtimestamp(int(time), ZoneInfo(self.zone))
        return Decimal((clock + (last - first)).timestamp())


@lru_cache(maxsize=5000)
def reading(time, zone):
    """The furthest that the clock has come, since putting it back opens and closes nothing again."""
    clock = datetime.fromtimestamp(int(time), ZoneInfo(zone))
    return reading(time - 60, zone) if clock.fold else clock
