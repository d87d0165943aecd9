"""Reads the settings of a `calendar`."""

import re
from datetime import date, timedelta
from typing import Final
from zoneinfo import ZoneInfo

from chronicle.language.calendars import Calendar, Shift
from chronicle.language.diagnostics import Place, did_you_mean, fault
from chronicle.language.functions import zone
from chronicle.language.literals import unquoted

_SETTINGS: Final = ("zone", "hours", "holidays", "except")
_WEEK: Final = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIMES: Final = re.compile(r"(\d\d?)[:.]([0-5]\d)\s*[-\u2013]\s*(\d\d?)[:.]([0-5]\d)")
_HOURS: Final = 'write it like "MON-FRI 08:30-12:00 13:00-17:00"'
_MOST_CLOSED: Final = 10_000  # days


def calendar(place: Place, settings: list[tuple[Place, list[Place]]]) -> Calendar:
    """Each setting is its name, and its values in quotes."""
    values: dict[str, list[Place]] = {name: [] for name in _SETTINGS}
    for name, given in settings:
        if name.text not in values:
            fix = did_you_mean(name.text, _SETTINGS, f"there are {', '.join(_SETTINGS)}")
            raise fault(name, f"a calendar has no setting '{name.text}'", fix)
        values[name.text] += given
    if len(values["zone"]) > 1:
        raise fault(values["zone"][1], "a calendar has one zone")
    if not values["hours"]:
        raise fault(place, "a calendar needs its `hours`", 'as in hours "MON-FRI 09:00-17:00"')
    week: list[list[Shift]] = [[] for _ in _WEEK]
    for hours in values["hours"]:
        for day, shift in _shifts(hours):
            week[day].append(shift)
    return Calendar(
        next((zone(unquoted(one.text), one) for one in values["zone"]), ZoneInfo("UTC")),
        [_merged(shifts) for shifts in week],
        [_region(one) for one in values["holidays"]],
        frozenset(map(date.fromordinal, set[int]().union(*map(_dates, values["except"])))),
    )


def _shifts(place: Place) -> list[tuple[int, Shift]]:
    text = " ".join(unquoted(place.text).split())
    first = _TIMES.search(text)
    if not first or _TIMES.sub("", text[first.start() :]).strip(" ,"):
        raise fault(place, "these hours cannot be read", _HOURS)
    shifts = []
    for found in _TIMES.finditer(text):
        opens, closes = (timedelta(hours=int(found[at]), minutes=int(found[at + 1])) for at in (1, 3))
        if opens >= timedelta(1) or closes > timedelta(1):
            raise fault(place, f"{found[0]} is no time of day", "a whole day is 00:00-24:00")
        shifts.append((opens, closes if closes > opens else closes + timedelta(1)))
    spans = re.sub(r"\s*[-\u2013]\s*", "-", text[: first.start()]).replace(",", " ").split() or ["mon-sun"]
    return [(day, shift) for span in spans for day in _days(span, place) for shift in shifts]


def _days(span: str, place: Place) -> list[int]:
    first, _, last = span.lower().partition("-")
    ends = [[at for at, day in enumerate(_WEEK) if day.startswith(end)] for end in (first, last or first)]
    if any(len(end) != 1 for end in ends):
        raise fault(place, f"'{span}' is no day of the week", _HOURS)
    return [(ends[0][0] + at) % 7 for at in range((ends[1][0] - ends[0][0]) % 7 + 1)]


def _merged(shifts: list[Shift]) -> list[Shift]:
    merged: list[Shift] = []
    for opens, closes in sorted(shifts):
        if merged and opens <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], closes)
        else:
            merged.append((opens, closes))
    return merged


def _region(place: Place) -> tuple[str, str | None]:
    from holidays import country_holidays

    country, _, region = unquoted(place.text).upper().partition("-")
    try:
        country_holidays(country, subdiv=region or None)
    except (
        NotImplementedError,
        TypeError,
    ):  # the package takes any of its own names, such as MON, for a country
        fix = 'name a country or a region by its ISO code, as in "BE" or "US-CA"'
        raise fault(place, f"the holidays of {place.text} are not known", fix) from None
    return country, region or None


def _dates(place: Place) -> range:
    """As ordinals."""
    first, _, last = unquoted(place.text).partition("..")
    try:
        start, end = date.fromisoformat(first.strip()), date.fromisoformat((last or first).strip())
    except ValueError:
        fix = 'write it like "2026-12-24", or "2026-12-24..2026-12-31"'
        raise fault(place, f"{place.text} is not a date", fix) from None
    if not (0 <= (end - start).days < _MOST_CLOSED and start.year >= 1900 and end.year <= 2200):
        raise fault(place, "these dates must be in order, under 10,000 days apart, and from 1900 to 2200")
    return range(start.toordinal(), end.toordinal() + 1)
