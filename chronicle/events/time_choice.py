"""Chooses a record's time where several of its fields have a likely name.

The name alone misleads: `time` is as often a duration, a time of day, or a syslog date with no year.
So each field is ranked by what it holds, and the order of the names only breaks ties.
"""

import re
from collections.abc import Iterable
from typing import Final

from chronicle.events.dates import readings
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Record
from chronicle.events.fields import FieldLayout, Path, value_at
from chronicle.events.time import LIMIT, SECOND
from chronicle.events.time_reader import AmbiguousDate, TimeReader, is_time_of_day

# This many records at the start of an input show what its fields are for.
SAMPLE: Final = 100
# The year 2000. From here on, a number is surely no duration.
RECENT: Final = 946_684_800 * SECOND
# Below this many seconds, a number is surely no date.
SMALL: Final = 100_000_000
# How spreadsheets and pandas write a day.
MIDNIGHT: Final = r"[T ]00:00:00(\.0+)?$"
# How syslog writes a time.
NO_YEAR: Final = r"[A-Za-z]{3} +\d\d? \d\d:\d\d:\d\d(\.\d+)?$"

_UNREADABLE: Final = 0
# A duration, or a time on a scale of the user's own.
_NUMBER: Final = 1
_DAY: Final = 2
# Meant as a full time, though it may need an option to be read.
_LIKELY: Final = 3
_FULL: Final = 4

_SIX_DIGITS: Final = re.compile(r"([01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]([.,][0-9]+)?")
_HAS_CLOCK: Final = re.compile(r"[0-9](:[0-5][0-9]|T[0-9]{2}| [0-9]{6})")
_MIDNIGHT: Final = re.compile(MIDNIGHT)
_NO_YEAR: Final = re.compile(NO_YEAR)
_DIGITS: Final = re.compile(r"[0-9]+(\.[0-9]*)?")


class Candidate:
    """One field that may be the time. `value` includes the day, if that is in a field of its own."""

    def __init__(self, record: Record, layout: FieldLayout, path: Path, times: TimeReader) -> None:
        self.name = path[0]
        self.value = value_at(record, path)
        self.is_end = path == layout.end
        self._is_date = path == layout.date
        self.names = [self.name]
        if layout.date is not None and not self._is_date and not self.is_end:
            day = value_at(record, layout.date)
            if _completes(day, self.value, times):
                self.value = joined([day or "", self.value], times)
                self.names.insert(0, layout.date[0])
        self.rank = _UNREADABLE if self.value is None else self._rank(times)

    @property
    def label(self) -> str:
        return " and ".join(map(quoted, self.names))

    def _rank(self, times: TimeReader) -> int:
        if (
            isinstance(self.value, (int, float))
            and not times.pattern
            and RECENT <= self.value * times.number_unit < LIMIT
        ):
            return _FULL
        text = str(self.value)
        if not times.pattern and _NO_YEAR.match(text):
            return _UNREADABLE if self.is_end else _LIKELY
        if self._is_date and not times.pattern and _is_day(self.value):
            return _DAY
        has_clock = _HAS_CLOCK.search(text) is not None
        try:
            time, dated = times.read(self.value)
        except AmbiguousDate:
            return _FULL if has_clock else _DAY
        except EventError:
            is_likely = (has_clock and not is_time_of_day(text)) or _DIGITS.fullmatch(text)
            return _LIKELY if is_likely and not (times.pattern or self.is_end) else _UNREADABLE
        if times.pattern:
            return _FULL
        if dated and not _DIGITS.fullmatch(text):
            return _FULL if has_clock else _DAY
        if time >= RECENT:
            return _FULL
        return _LIKELY if time >= SMALL * SECOND and not self.is_end else _NUMBER


def choose(record: Record, layout: FieldLayout, times: TimeReader, durations: frozenset[str]) -> Candidate:
    """The field to read. `durations` are fields that other records of the source showed to be no time."""
    candidates = []
    for path in layout.time:
        candidate = Candidate(record, layout, path, times)
        if candidate.rank == _FULL and not candidate.is_end:
            return candidate
        candidates.append(candidate)
    first = candidates[0]
    end = candidates.pop() if candidates[-1].is_end else None
    best = max(candidates, key=lambda one: one.rank, default=first)
    if best.rank != _LIKELY:
        if end is not None and (first.value is None or (best.rank == _NUMBER and end.rank == _FULL)):
            best = end
        elif first.rank == _NUMBER and best.rank == _DAY and first.name not in durations:
            raise EventError(
                f"{first.label} holds the number {quoted(first.value)}, and {best.label} a day; name the "
                "time with --time-field, or if the number is a time of day, give the format of both, "
                "as in --time-format '%Y-%m-%d %H%M%S'"
            )
        elif first.rank == _UNREADABLE:
            best = first
    if best.value is None:
        raise layout.no_time()
    if best.name in durations and best.rank == _NUMBER:
        raise no_full_time(best.name)
    return best


def no_full_time(name: str) -> EventError:
    return EventError(
        f"the event has no time: in other events {quoted(name)} is a number beside the full time "
        "(--time-field names the field to use)"
    )


class TimeFieldSurvey:
    """What the first records of a source show about their likely fields."""

    def __init__(self, records: Iterable[tuple[Record, FieldLayout]], times: TimeReader) -> None:
        self.durations: frozenset[str] = frozenset()
        # A warning that says which field was taken, if two hold different full times.
        self.notes: list[str] = []
        # Whether the first likely field turned out not to be the time.
        self.passes_first = False
        for record, layout in records:
            candidates = [Candidate(record, layout, path, times) for path in layout.time]
            full = [one for one in candidates if one.rank == _FULL]
            if not full:
                continue
            self.durations = frozenset([one.name for one in candidates if one.rank == _NUMBER])
            self.passes_first = full[0] is not candidates[0]
            for other in full[1:]:
                if other.name not in full[0].names and _time_of(other, times) != _time_of(full[0], times):
                    self.notes.append(
                        f"the time was taken from {full[0].label}, though {other.label} holds another; "
                        "--time-field names the field to use"
                    )
            if self.passes_first or self.durations or self.notes:
                return


def _time_of(candidate: Candidate, times: TimeReader) -> object:
    try:
        return times.read(candidate.value)[0]
    except AmbiguousDate:
        return candidate.value


def joined(parts: list[object], times: TimeReader) -> str:
    """A time that is spread over fields, as one text. Digits get back the zeros that an integer loses."""
    texts, pattern = [str(part) for part in parts], times.pattern or ""
    if type(parts[-1]) is int and "%H%M" in pattern:
        texts[-1] = texts[-1].zfill(6 if "%H%M%S" in pattern else 4)
    if len(parts) == 2 and type(parts[0]) is int and len(texts[0]) == 5:
        texts[0] = f"0{texts[0]}"
    return " ".join(texts)


def _completes(day: object, clock: object, times: TimeReader) -> bool:
    """Whether `clock` is a time of day, to be joined to `day`."""
    if isinstance(clock, str) and clock.lstrip()[:1].isdigit() and is_time_of_day(clock):
        return True
    if day is None or clock is None:
        return False
    if times.pattern:
        return "%H%M" in times.pattern and len(str(clock).partition(".")[0]) <= 6
    return _SIX_DIGITS.fullmatch(str(clock)) is not None and _is_day(day)


def _is_day(value: object) -> bool:
    """Whether `value` is a date with no time of day, such as 2026-03-14, 20260314 or 081109."""
    return len(readings(_MIDNIGHT.sub("", f"{value:06}" if type(value) is int else str(value)))) > 0
