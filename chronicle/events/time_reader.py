"""Reads a time in any format that has only one reading, and refuses to guess at the others."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any, Final

from chronicle.events.dates import ORDERS, readings
from chronicle.events.day import UNLIKE, IsoDay
from chronicle.events.error import EventError, quoted
from chronicle.events.time import DURATIONS, LIMIT, UNITS, from_datetime, from_number, to_number

# The year of dates that have none. It is a leap year, so that every day can be read.
YEAR_IF_NONE: Final = 2000
# Formats that count from 1970.
EPOCHS: Final = {f"epoch_{name}": unit for name, unit in UNITS.items()}

_LONGEST: Final = 100
# Compiled code compares integers up to this without allocating.
_SMALL: Final = (1 << 62) - 1
_NUMERAL: Final = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
# A spreadsheet's count of days.
_SERIAL: Final = re.compile(r"[0-9]{1,6}(\.[0-9]*)?")
_DAY_ZERO: Final = datetime(1899, 12, 30)
_OFFSET: Final = re.compile(r"(?:UTC|GMT)?([-+])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?")
_PLAIN_ISO: Final = re.compile(
    r"\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6}(\d{0,3}))?(Z|[-+]\d\d:\d\d|)", re.ASCII
)
_ISO_HOUR: Final = re.compile(r"^\d{4}-\d\d-\d\d[T ]\d\d(?=Z?$|[-+][0-9:]+$)")
# The midnight of a date column that was joined to a time of day.
_IDLE_MIDNIGHT: Final = re.compile(r"[T ]00:00:00(\.0+)?(?= \d?\d:\d\d)")
_PACKED_ISO: Final = re.compile(r"(\d{8})T(\d\d)(\d\d)(\d\d)?")
_CLOCK: Final = re.compile(
    r"(?<![0-9])([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]|60)(?:[.,]([0-9]+))?)?(?![0-9:])"
    r"\s*(?:([AP])\.?M\b\.?)?\s*((?:UTC|GMT)?[-+][0-9:]+|[A-Z]{1,5}\b)?(\s*(?:\(.*\)|\[.*\]|[A-Z]+$))?"
)
_PACKED_DATE: Final = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_PACKED_CLOCK: Final = re.compile(r"(?<=[0-9][ T])([0-9]{2})([0-9]{2})([0-9]{2})(?=([.,][0-9]+)?$)")
_REGION: Final = re.compile(r"[\s\[(]!?([A-Z][A-Za-z]+(?:/[A-Z][\w+-]+)+)[\])]?(?:\[u-ca=\w+\])?$")
_ZONE_NAME: Final = re.compile(r"[A-Za-z]+(?:/[\w+-]+)*")
# UTC, named by plain letters in a format.
_SAYS_UTC: Final = re.compile(r"(?<!%)(Z|UTC|GMT)\b")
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


def doubts_on_numbers(first: int, last: int, unit: int) -> list[str]:
    """A note if times from `first` to `last`, which were read as plain numbers, look like dates."""
    # These are a spreadsheet's day numbers for the years 2000 to 2050.
    if 36_526 * unit <= first <= last < 55_000 * unit and (first % unit or last % unit):
        return ["if these times are a spreadsheet's day numbers, say --time-format excel"]
    if all([_PACKED_DATE.fullmatch(str(to_number(time, unit))) for time in (first, last)]):
        return ["if these times are dates, say --time-format %Y%m%d"]
    return []


def is_time_of_day(value: object) -> bool:
    return isinstance(value, str) and _CLOCK.fullmatch(value.strip().upper()) is not None


class TimeReader:
    """Reads the times of one input. It decides what every written time means; faster paths must agree with it."""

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
        # Whether numbers count from 1970, whatever unit the rules use.
        self.is_epoch = format in EPOCHS
        self.number_unit = EPOCHS.get(format or "", unit)
        # A format for strptime, or "excel".
        self.pattern = None if self.is_epoch or format in ORDERS else format
        self.zone = zone
        # The orders of year, month and day that the input may be using.
        self.orders = frozenset([format]) if format and format in ORDERS else orders
        # The orders that fit all the dates read so far.
        self.shown = ORDERS
        # If the last time read is in an hour that repeats, this says how much later its second pass is.
        self.overlap = 0
        # The days, counted from 1970, on which a time in a repeated hour was read.
        self.repeated_days: set[int] = set()
        self.lacks_year = _lacks_year(self.pattern)
        # Set this if dates come in order. Then January after December is in the next year.
        self.counts_years = False
        # A number closer to 0 than this cannot overflow, so it needs no check.
        self.small = _SMALL // self.number_unit
        # The day of the last ISO time.
        self.day: IsoDay | None = None
        # The year of the first date, if the format has none.
        self.year = year
        self._year = year or YEAR_IF_NONE
        self._month = 0

    @property
    def guesses_year(self) -> bool:
        return self.lacks_year and self.year is None

    def read(self, value: object) -> tuple[int, bool]:
        """Nanoseconds since the epoch, and whether `value` is a date rather than a number."""
        self.overlap = 0
        if isinstance(value, str):
            if (day := self.day) is not None and (clock := day.clock(value)) != UNLIKE:
                return day.midnight + clock, True
            return self._text(value.strip())
        if type(value) is int and not self.pattern and -self.small < value < self.small:
            return value * self.number_unit, self.is_epoch
        if isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
            return self._text(str(value)) if self.pattern else (self._number(value), self.is_epoch)
        # pandas' NaT is unequal to itself.
        if isinstance(value, datetime) and value == value:
            return self._moment(value, getattr(value, "nanosecond", 0)), True
        # NumPy's scalars print exactly.
        if isinstance(value, date) or hasattr(value, "dtype"):
            return self._text(str(value))
        raise EventError(f"cannot read {quoted(value)} as a time")

    def settled_by(self, value: object) -> TimeReader:
        """A reader that keeps only the orders of day and month under which `value` is a date."""
        possible = readings(_CLOCK.sub(" ", value.upper(), 1)) if isinstance(value, str) else {}
        return self.narrowed(frozenset(possible))

    def copy(self) -> TimeReader:
        """One with the same settings, that has read nothing yet."""
        return TimeReader(self.unit, self.format, self.zone, self.orders, self.year)

    def narrowed(self, orders: frozenset[str]) -> TimeReader:
        """A reader that keeps only these `orders`; this one, if that leaves all or none."""
        orders &= self.orders
        if not orders or orders == self.orders:
            return self
        reader = self.copy()
        reader.orders, reader.repeated_days = orders, self.repeated_days
        return reader

    def without_pattern(self) -> TimeReader:
        """A reader of any format, which takes only the order of day and month from the format."""
        day, month = (self.pattern or "").find("%d"), (self.pattern or "").find("%m")
        orders = self.orders if min(day, month) < 0 else frozenset(["dmy" if day < month else "mdy"])
        if (self.pattern or "").lower().startswith("%y"):
            orders = frozenset(["ymd"])
        return TimeReader(self.unit, None, self.zone, orders)

    def _number(self, value: Any) -> int:
        if value != value or not -LIMIT < value < LIMIT:
            raise EventError(f"cannot read {quoted(value)} as a time")
        time = from_number(value, self.number_unit)
        if -LIMIT < time < LIMIT:
            return time
        fitting = next(name for name, unit in UNITS.items() if abs(value) * unit < LIMIT)
        raise EventError(
            f"the time {value} is too large; if it counts {fitting} since 1970, say "
            f"--time-format epoch_{fitting}, and if it is a date, give its --time-format"
        )

    def _text(self, text: str) -> tuple[int, bool]:
        if len(text) > _LONGEST:
            raise _unreadable(text)
        if self.format == "excel" and _SERIAL.fullmatch(text):
            return self._moment(_DAY_ZERO + timedelta(milliseconds=round(float(text) * 86_400_000)), 0), True
        if self.format == "excel":
            raise EventError(f"the time {quoted(text)} is not a spreadsheet's day number")
        if self.pattern:
            return self._formatted(text, self.pattern), True
        if _NUMERAL.fullmatch(text):
            return self._number(int(text) if text.isdigit() else Decimal(text)), self.is_epoch
        if plain := _PLAIN_ISO.fullmatch(text):
            try:
                return self._iso(text, plain[1] or "", plain[2]), True
            except ValueError:
                # The general reader below says what is wrong.
                pass
        return self._free_form(text), True

    def _iso(self, text: str, nanoseconds: str, offset: str) -> int:
        time = self._moment(datetime.fromisoformat(text), int(nanoseconds.ljust(3, "0")))
        if (offset or isinstance(self.zone, timezone)) and abs(time) < LIMIT - DURATIONS["d"]:
            self.day = IsoDay(text, offset, time)
        return time

    def _formatted(self, text: str, format: str) -> int:
        nanoseconds = _NANOSECONDS.search(text) if "%f" in format else None
        shortened = text[: nanoseconds.start()] + text[nanoseconds.end() :] if nanoseconds else text
        if self.lacks_year:
            shortened = f"{YEAR_IF_NONE} {shortened}"
        parsed = _parsed(shortened, f"%Y {format}" if self.lacks_year else format)
        if parsed is None:
            raise EventError(f"the time {quoted(text)} does not fit --time-format {format!r}")
        moment, zone = parsed
        if self.lacks_year:
            moment = self._in_its_year(moment, text)
        return self._in_zone(moment, int(nanoseconds[0].ljust(3, "0")) if nanoseconds else 0, zone, text)

    def _in_its_year(self, moment: datetime, text: str) -> datetime:
        step = (moment.month - self._month) * self.counts_years
        if step >= 10 and self._year > (self.year or YEAR_IF_NONE):
            # This is a row out of order, or another file of the same weeks.
            year = self._year - 1
        else:
            self._month = moment.month
            year = self._year = self._year + (step <= -10)
        try:
            return moment.replace(year=year)
        except ValueError:
            raise EventError(f"{quoted(text)} is no day of {year}; give the first date's --year") from None

    def _free_form(self, text: str) -> int:
        region = _REGION.search(text)
        zone = region[1] if region else ""
        upper = (text[: region.start()] if region else text).upper()
        upper = _ISO_HOUR.sub(r"\g<0>:00", _IDLE_MIDNIGHT.sub("", _PACKED_CLOCK.sub(r"\1:\2:\3", upper)))
        if packed := _PACKED_ISO.match(upper):
            upper = f"{packed[1]} {packed[2]}:{packed[3]}:{packed[4] or '00'}{upper[packed.end() :]}"
        clock = _CLOCK.search(upper)
        day = self._day(f"{upper[: clock.start()]} {upper[clock.end() :]}" if clock else upper, text)
        moment = datetime(day.year, day.month, day.day)
        if not 1678 <= day.year <= 2261 or clock is None:
            return self._in_zone(moment, 0, zone, text)
        hour, minute, second = int(clock[1]), int(clock[2]), int(clock[3] or 0)
        if (hour, minute, second) > ((12, 59, 60) if clock[5] else (24, 0, 0)):
            raise _unreadable(text)
        if clock[5]:
            hour = hour % 12 + (12 if clock[5] == "P" else 0)
        moment += timedelta(hours=hour, minutes=minute, seconds=second)
        # An offset outranks a name after it.
        zone = clock[6] or zone or (clock[7] or "").strip(" ()[]")
        return self._in_zone(moment, int((clock[4] or "").ljust(9, "0")[:9]), zone, text)

    def _day(self, day: str, text: str) -> date:
        possible = readings(day)
        days = sorted({possible[order] for order in possible if order in self.orders})
        if len(days) == 1:
            self.shown = self.shown.intersection(possible)
            return days[0]
        if days:
            raise AmbiguousDate(
                f"{quoted(text)} may be {' or '.join([f'{day:%d %B %Y}' for day in days])}; "
                f"say which with --time-format {' or '.join(sorted(self.orders.intersection(possible)))}"
            )
        if possible:
            raise EventError(f"{quoted(text)} has day and month in another order than the other dates")
        raise _unreadable(text)

    def _in_zone(self, moment: datetime, nanoseconds: int, name: str, text: str) -> int:
        """`name` is what `text` says of its zone: an offset, a region, an abbreviation, or nothing."""
        if not name or moment.tzinfo:
            return self._moment(moment, nanoseconds)
        if name.upper() in ("Z", "UT", "UTC", "GMT") or _OFFSET.fullmatch(name) or "/" in name:
            return self._moment(moment, nanoseconds, zone_named(name))
        if not name.isalpha():
            raise _unreadable(text)
        # An abbreviation means something only within a known zone. Try both passes of a repeated hour.
        for fold in (0, 1):
            local = moment.replace(tzinfo=self.zone, fold=fold)
            if local.tzname() == name.upper():
                return self._moment(local, nanoseconds)
        if (expected := local.tzname()) != "UTC":
            raise EventError(
                f"{name!r} in {quoted(text)} does not fit --timezone, which has {expected} on that date"
            )
        raise EventError(f"{name!r} in {quoted(text)} is not a unique time zone; name it with --timezone")

    def _moment(self, moment: datetime, nanoseconds: int, zone: tzinfo | None = None) -> int:
        zone = zone or self.zone
        time = from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=zone))
        if not (moment.tzinfo or isinstance(zone, timezone)):
            self.overlap = max(from_datetime(moment.replace(tzinfo=zone, fold=1)) - time, 0)
            if self.overlap:
                self.repeated_days.add(time // DURATIONS["d"])
        time += nanoseconds
        if not -LIMIT < time < LIMIT:
            raise EventError(f"the time {moment.isoformat()} is outside the years 1678 to 2261")
        return time


def _parsed(text: str, format: str) -> tuple[datetime, str] | None:
    """What strptime reads, and the name of the zone, which strptime would drop. None if `text` does not fit."""
    names = _ZONE_NAME.findall(text)[::-1] if "%Z" in format else ["UTC" if _SAYS_UTC.search(format) else ""]
    for name in names:
        try:
            return datetime.strptime(text, format.replace("%Z", name)), name
        except ValueError, re.error:
            continue
    return None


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
        f"cannot read {quoted(text)} as a time; give its format with --time-format, "
        "or name other fields with --time-field"
    )
