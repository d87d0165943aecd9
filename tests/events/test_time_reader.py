import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import UNITS, format_time


def iso(value, **options):
    return format_time(Decoder(**options).time(value), 1, True)


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-14T13:05:00Z",
        "2026-03-14t13:05:00z",
        "2026-03-14 13:05",
        " 2026-03-14T14:05:00.000+01:00 ",
        "2026-03-14T18:35:00+0530",
        "2026-03-14T08:05:00-05",
        "2026-03-14T14:05:00+01:00[Europe/Paris]",
        "2026-03-14 13:05:00,000",
        "2026-03-14 13:05:00 UTC",
        "2026-03-14 14:05:00 +0100 CET",
        "2026-03-14T13:04:60Z",
        "20260314T130500Z",
        "2026/03/14 13:05:00.000",
        "14.03.2026 13:05",
        "3/14/2026 1:05:00 PM",
        "14-Mar-26 13:05",
        "14/Mar/2026:06:05:00 -0700",
        "Sat, 14 Mar 2026 13:05:00 GMT",
        "Sat Mar 14 13:05:00 2026",
        "Sat Mar 14 2026 14:05:00 GMT+0100 (Central European Standard Time)",
        "March 14th, 2026 at 1:05 p.m.",
        datetime(2026, 3, 14, 13, 5),
        datetime(2026, 3, 14, 13, 5, tzinfo=UTC),
        1773493500,
        "1773493500",
        1773493500.0,
        Decimal("1773493500"),
    ],
)
def test_formats_of_one_instant(value):
    assert iso(value) == "2026-03-14T13:05:00Z"


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        ("2026-03-14T13:05:00.123456789Z", {}, "2026-03-14T13:05:00.123456789Z"),
        ("1773493500.123456789", {}, "2026-03-14T13:05:00.123456789Z"),
        ("3/14/2026 12:05 AM", {}, "2026-03-14T00:05:00Z"),
        ("2026-03-14T24:00:00", {}, "2026-03-15T00:00:00Z"),
        ("04/04/2026", {}, "2026-04-04T00:00:00Z"),
        (date(2026, 3, 14), {}, "2026-03-14T00:00:00Z"),
        (1773493500123, {"unit": UNITS["ms"]}, "2026-03-14T13:05:00.123Z"),
        ("2026-07-01 12:00:00", {"timezone": "Europe/Paris"}, "2026-07-01T10:00:00Z"),
        ("2026-07-01 12:00:00Z", {"timezone": "Europe/Paris"}, "2026-07-01T12:00:00Z"),
        ("2026-07-01 12:00:00", {"timezone": "-03:30"}, "2026-07-01T15:30:00Z"),
        ("2026-10-25 02:30:00 CET", {"timezone": "Europe/Paris"}, "2026-10-25T01:30:00Z"),
        ("03/04/2026", {"time_format": "%d/%m/%Y"}, "2026-04-03T00:00:00Z"),
        (46095.545138889, {"time_format": "excel"}, "2026-03-14T13:05:00Z"),
        (20260314, {"time_format": "%Y%m%d"}, "2026-03-14T00:00:00Z"),
        ("Feb 29 01:02:03", {"time_format": "%b %d %H:%M:%S"}, "2000-02-29T01:02:03Z"),
        ("01:02:03.123456789", {"time_format": "%H:%M:%S.%f"}, "2000-01-01T01:02:03.123456789Z"),
    ],
)
def test_readings(value, options, expected):
    assert iso(value, **options) == expected


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("03/04/2026", "--time-format"),
        ("13/04/26", "--time-format"),
        ("Dec 10 06:55:46", "--time-format"),
        ("2026-02-30", "--time-format"),
        ("2026-03-14 25:00", "--time-format"),
        ("2026-03-14 13:05 PM", "--time-format"),
        ("2026-03-14 13:05:00 +99:00", "cannot read"),
        ("08:00:00", "--time-field"),
        ("2026-03-14 13:05 IST", "--timezone"),
        (1773493500123, "--time-format epoch_ms"),
        ("1773493500123456", "--time-format epoch_us"),
        ("9999-12-31", "1678 to 2261"),
        ("0001-01-01T00:00:00+05:00", "1678 to 2261"),
        *[(value, "cannot read") for value in (True, float("nan"), float("inf"), [1], "1e999", "9" * 5000)],
    ],
)
def test_no_guess(value, named):
    with pytest.raises(EventError, match=named):
        Decoder().time(value)


def test_unknown_zone():
    with pytest.raises(EventError, match="Europe/Paris"):
        Decoder(timezone="Mars/Olympus")


@pytest.mark.parametrize("zone", [None, "+05:30", "Europe/Paris"])
def test_a_time_reads_the_same_after_any_other(zone):
    rng, used = random.Random(1), Decoder(timezone=zone)

    def read(decoder, text):
        try:
            return decoder.time(text)
        except EventError as error:
            return str(error)

    for _ in range(100):
        day, offset = (
            rng.choice(["2026-03-29T", "2026-03-29 ", "1969-12-31T"]),
            rng.choice(["", "Z", "-03:00"]),
        )
        for _ in range(20):
            clock = [rng.choice(["00", "01", "03", "23", "24", "59", "60", "1x"]) for _ in range(3)]
            fraction = rng.choice(["", "", ".", ".5", ",5", ".000001", ".123456789", ".1234567891", "-01"])
            text = day + ":".join(clock) + fraction + offset
            assert read(used, text) == read(Decoder(timezone=zone), text), text
    assert Decoder().time("1970-01-01T01:00:01.123456789+01:00") == 1_123_456_789


def test_an_abbreviation_of_the_wrong_season_says_so():
    with pytest.raises(EventError, match="does not fit --timezone, which has CEST on that date"):
        iso("2026-07-01 12:00 (CET)", timezone="Europe/Paris")
