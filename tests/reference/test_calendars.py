"""Working time against counting minute by minute, where clocks change and where the product's blocks meet."""

from datetime import date
from itertools import takewhile
from random import Random

import pytest

from chronicle.events.time import SECOND
from chronicle.language.diagnostics import Findings
from chronicle.language.parser import parse

from .calendars import Calendar
from .values import instant

MINUTE, DAY = 60, 86_400
BLOCK = 2**55 / SECOND
MOMENTS = [
    ("Europe/Brussels", instant("2026-03-29T01:00Z")),
    ("Europe/Brussels", instant("2026-10-25T01:00Z")),
    ("America/Santiago", instant("2026-09-06T04:00Z")),  # midnight is skipped
    ("America/Santiago", instant("2026-04-05T03:00Z")),
    ("Australia/Lord_Howe", instant("2026-10-03T15:30Z")),  # by half an hour
    ("Europe/Brussels", instant("2026-05-01T00:00Z")),  # a holiday
    ("Asia/Kolkata", 49 * BLOCK),
    ("Pacific/Auckland", 50 * BLOCK),
    ("America/New_York", 0),
]
# None starts or ends within an hour that is skipped.
SHIFTS = [
    ((510, 720), (780, 1020)),
    ((1320, 1800),),
    ((0, 1440),),
    ((0, 120), (180, 185), (1410, 1440)),
    ((120, 600), (1385, 1500)),
]


@pytest.mark.parametrize(("zone", "moment"), MOMENTS)
def test_working_time_is_what_the_clock_shows(zone, moment):
    dice, middle = Random(f"{zone} {moment}"), int(moment) // MINUTE * MINUTE
    minutes = range(middle - 2 * DAY, middle + 2 * DAY, MINUTE)
    for shifts in SHIFTS:
        days = dice.choice([range(7), range(7), range(6), (0, 1, 2, 4, 5, 6)])
        counted = Calendar("c", zone, tuple(days), shifts, (date(2026, 5, 2),), dice.choice([None, "BE"]))
        hours = parse(str(counted), "calendar", Findings())[0].hours
        worked = [time for time in minutes if counted.is_open(time)]
        assert [time for time in minutes if hours.is_open(time * SECOND)] == worked
        changes = takewhile(
            lambda time: time <= minutes[-1] * SECOND, hours.changes_after(minutes[0] * SECOND)
        )
        edges = {*worked} ^ {time + MINUTE for time in worked}
        assert {time * SECOND for time in edges if time in minutes[1:]} <= set(changes)
        for _ in range(6):
            first, last = sorted(
                dice.choice([dice.choice(minutes), dice.choice([middle, *sorted(edges)])]) for _ in "ab"
            )
            within = [time for time in worked if first <= time < last]
            amount = len(within) * MINUTE * SECOND
            assert hours.worked(first * SECOND, last * SECOND) == amount
            assert hours.worked(last * SECOND, first * SECOND) == -amount
            if within:
                assert hours.after(first * SECOND, amount) == (within[-1] + MINUTE) * SECOND
                assert hours.after(last * SECOND, -amount) == within[0] * SECOND
                assert within[-1] + MINUTE - first <= hours.longest(amount) / SECOND
            count = dice.choice([-2, -1, 1, 3])
            assert (
                hours.days_after(first * SECOND, count) == counted.days_after(first, count, MINUTE) * SECOND
            )
