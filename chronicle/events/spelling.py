"""Reads a time from any spelling that has one reading, and refuses to guess at the others."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any, Final

from chronicle.events.dates import ORDERS, readings
from chronicle.events.day import UNLIKE, Day
from chronicle.events.error import EventError, quoted
from chronicle.events.time import DURATIONS, LIMIT, UNITS, from_datetime, from_number

YEAR_IF_NONE: Final = 2000  # a leap year, so that every day can be read

_LONGEST: Final = 100
_SMALL: Final = (1 << 62) - 1  # compiled code compares integers up to this without allocating
_NUMERAL: Final = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_SERIAL: Final = re.compile(r"[0-9]{1,6}(\.[0-9]*)?")  # a spreadsheet's count of days
_DAY_ZERO: Final = datetime(1899, 12, 30)
_OFFSET: Final = re.compile(r"(?:UTC|GMT)?([-+])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?")
_PLAIN_ISO: Final = re.compile(
    r"\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6}(\d{0,3}))?(Z|[-+]\d\d:\d\d|)", re.ASCII
)
_ISO_HOUR: Final = re.compile(r"^\d{4}-\d\d-\d\d[T ]\d\d(?=Z?$|[-+][0-9:]+$)")
_IDLE_MIDNIGHT: Final = re.compile(r"[T ]00:00:00(\.0+)?(?= \d?\d:\d\d)")  # a date column, joined to a clock
_PACKED_ISO: Final = re.compile(r"(\d{8})T(\d\d)(\d\d)(\d\d)?")
_CLOCK: Final = re.compile(
    r"(?<![0-9])([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]|60)(?:[.,]([0-9]+))?)?(?![0-9:])"
    r"\s*(?:([AP])\.?M\b\.?)?\s*((?:UTC|GMT)?[-+][0-9:]+|[A-Z]{1,5}\b)?(?:\s*(?:\(.*\)|\[.*\]|[A-Z]+$))?"
)
_NANOSECONDS: Final = re.compile(r"(?<=[0-9][.,][0-9]{6})[0-9]{1,3}(?![0-9.,])")


class AmbiguousDate(EventError):
    """A date has several readings. Other dates from the same source may settle which is meant."""


def zone_named(name: str) -> tzinfo:
    """The time zone for an IANA name or an offset."""
    upper = name.upper()
    if upper in ("Z", "UT", "UTC", "GMT"):
        return UTC
    if offset := _OFFSET.fullmatch(upper):
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-distance if offset[1] == "-" else distance)
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise EventError(f"{quoted(name)} is not a time zone; write it like Europe/Paris or +01:00") from None


def is_time_of_day(value: object) -> bool:
    return isinstance(value, str) and _CLOCK.fullmatch(value.strip().upper()) is not None


class TimeReader:
    def __init__(
        self,
        unit: int,
        format: str | None,
        zone: tzinfo,
        orders: frozenset[str] = ORDERS,
        year: int | None = None,
    ) -> None:
        self.unit = unit
        self.format = format
        self.zone = zone
        self.orders = orders  # of year, month and day: those that the source may be using
        self.lacks_year = _lacks_year(format)
        self.counts_years = False  # dates come in order, so January after December is of the next year
        self.small = _SMALL // unit  # times that need no check
        self.day: Day | None = None  # that of the last ISO time
        self.year = year  # of the first date, if the format has none
        self._year = year or YEAR_IF_NONE
        self._month = 0

    @property
    def guesses_year(self) -> bool:
        return self.lacks_year and self.year is None

    def read(self, value: object) -> tuple[int, bool]:
        """Nanoseconds since the epoch, and whether `value` is a date rather than a number."""
        if isinstance(value, str):
            if (day := self.day) is not None and (clock := day.clock(value)) != UNLIKE:
                return day.midnight + clock, True
            return self._text(value.strip())
        if type(value) is int and not self.format and -self.small < value < self.small:
            return value * self.unit, False
        if isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
            return self._text(str(value)) if self.format else (self._number(value), False)
        if isinstance(value, datetime) and value == value:  # pandas' NaT is unequal to itself
            return self._moment(value, getattr(value, "nanosecond", 0)), True
        if isinstance(value, date) or hasattr(value, "dtype"):  # NumPy's scalars print exactly
            return self._text(str(value))
        raise EventError(f"cannot read {quoted(value)} as a time")

    def settled_by(self, value: object) -> TimeReader:
        """A reader that keeps only the orders of day and month under which `value` is a date."""
        possible = readings(_CLOCK.sub(" ", value.upper(), 1)) if isinstance(value, str) else {}
        orders = self.orders.intersection(possible)
        if not orders or orders == self.orders:
            return self
        return TimeReader(self.unit, self.format, self.zone, orders, self.year)

    def _number(self, value: Any) -> int:
        if value != value or not -LIMIT < value < LIMIT:
            raise EventError(f"cannot read {quoted(value)} as a time")
        time = from_number(value, self.unit)
        if -LIMIT < time < LIMIT:
            return time
        fitting = next(name for name, unit in UNITS.items() if abs(value) * unit < LIMIT)
        raise EventError(
            f"the time {value} is too large for the time unit; if it counts {fitting}, say "
            f"--time-unit {fitting}, and if it is a date, give its --time-format"
        )

    def _text(self, text: str) -> tuple[int, bool]:
        if len(text) > _LONGEST:
            raise _unreadable(text)
        if self.format == "excel" and _SERIAL.fullmatch(text):
            return self._moment(_DAY_ZERO + timedelta(milliseconds=round(float(text) * 86_400_000)), 0), True
        if self.format == "excel":
            raise EventError(f"the time {quoted(text)} is not a spreadsheet's day number")
        if self.format:
            return self._formatted(text, self.format), True
        if _NUMERAL.fullmatch(text):
            return self._number(int(text) if text.isdigit() else Decimal(text)), False
        if plain := _PLAIN_ISO.fullmatch(text):
            try:
                return self._iso(text, plain[1] or "", plain[2]), True
            except ValueError:
                pass  # a fault that the general reader names
        return self._spelt(text), True

    def _iso(self, text: str, nanoseconds: str, offset: str) -> int:
        time = self._moment(datetime.fromisoformat(text), int(nanoseconds.ljust(3, "0")))
        if (offset or isinstance(self.zone, timezone)) and abs(time) < LIMIT - DURATIONS["d"]:
            self.day = Day(text, offset, time)
        return time

    def _formatted(self, text: str, format: str) -> int:
        nanoseconds = _NANOSECONDS.search(text) if "%f" in format else None
        shortened = text[: nanoseconds.start()] + text[nanoseconds.end() :] if nanoseconds else text
        try:
            if self.lacks_year:
                moment = datetime.strptime(f"{YEAR_IF_NONE} {shortened}", f"%Y {format}")
            else:
                moment = datetime.strptime(shortened, format)
        except ValueError, re.error:
            raise EventError(f"the time {quoted(text)} does not fit --time-format {format!r}") from None
        if self.lacks_year:
            moment = self._in_its_year(moment, text)
        return self._moment(moment, int(nanoseconds[0].ljust(3, "0")) if nanoseconds else 0)

    def _in_its_year(self, moment: datetime, text: str) -> datetime:
        step, self._month = (moment.month - self._month) * self.counts_years, moment.month
        if step <= -10:
            self._year += 1
        elif step >= 10 and self._year > (self.year or YEAR_IF_NONE):
            self._year -= 1  # a straggler, or another file of the same weeks
        try:
            return moment.replace(year=self._year)
        except ValueError:
            raise EventError(
                f"{quoted(text)} is no day of {self._year}; give the first date's --year"
            ) from None

    def _spelt(self, text: str) -> int:
        upper = _ISO_HOUR.sub(r"\g<0>:00", _IDLE_MIDNIGHT.sub("", text.upper()))
        if packed := _PACKED_ISO.match(upper):
            upper = f"{packed[1]} {packed[2]}:{packed[3]}:{packed[4] or '00'}{upper[packed.end() :]}"
        clock = _CLOCK.search(upper)
        day = self._day(f"{upper[: clock.start()]} {upper[clock.end() :]}" if clock else upper, text)
        moment = datetime(day.year, day.month, day.day)
        if not 1678 <= day.year <= 2261 or clock is None:
            return self._moment(moment, 0)
        hour, minute, second = int(clock[1]), int(clock[2]), int(clock[3] or 0)
        if (hour, minute, second) > ((12, 59, 60) if clock[5] else (24, 0, 0)):
            raise _unreadable(text)
        if clock[5]:
            hour = hour % 12 + (12 if clock[5] == "P" else 0)
        moment += timedelta(hours=hour, minutes=minute, seconds=second)
        if clock[6]:
            moment = self._in_zone(moment, clock[6], text)
        return self._moment(moment, int((clock[4] or "").ljust(9, "0")[:9]))

    def _day(self, day: str, text: str) -> date:
        possible = readings(day)
        days = sorted({possible[order] for order in possible if order in self.orders})
        if len(days) == 1:
            return days[0]
        if days:
            raise AmbiguousDate(
                f"{quoted(text)} may be {' or '.join([f'{day:%d %B %Y}' for day in days])}; "
                "say which with --time-format (%d is the day, %m the month, %Y the year)"
            )
        if possible:
            raise EventError(f"{quoted(text)} has day and month in another order than the other dates")
        raise _unreadable(text)

    def _in_zone(self, moment: datetime, name: str, text: str) -> datetime:
        if name in ("Z", "UT", "UTC", "GMT") or _OFFSET.fullmatch(name):
            return moment.replace(tzinfo=zone_named(name))
        if not name.isalpha():
            raise _unreadable(text)
        for fold in (0, 1):  # an abbreviation means something only within a known zone
            local = moment.replace(tzinfo=self.zone, fold=fold)
            if local.tzname() == name:
                return local
        raise EventError(f"{name!r} in {quoted(text)} is not a unique time zone; name it with --timezone")

    def _moment(self, moment: datetime, nanoseconds: int) -> int:
        time = from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=self.zone)) + nanoseconds
        if not -LIMIT < time < LIMIT:
            raise EventError(f"the time {moment.isoformat()} is outside the years 1678 to 2261")
        return time


def _lacks_year(format: str | None) -> bool:
    if not format or format == "excel":
        return False
    return not any([code in format for code in ("%Y", "%y", "%G", "%c", "%x")])


def _unreadable(text: str) -> EventError:
    if is_time_of_day(text):
        return EventError(
            f"the time {quoted(text)} has no date; name all its fields with --time-field, "
            "or give its --time-format"
        )
    return EventError(
        f"cannot read {quoted(text)} as a time; give its spelling with --time-format, "
        "or name other fields with --time-field"
    )
