"""Which time each row gets. Every way of reading a file must give the same ones."""

import json
import random
from datetime import datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import DURATIONS, SECOND, format_time
from chronicle.readers import Stream
from chronicle.readers.body import read_body
from chronicle.readers.objects import ObjectReader

NINE = "2026-03-14T09:00:00Z"
BRUSSELS = {"timezone": "Europe/Brussels"}


def lines(*records):
    return "".join(json.dumps({"type": "a", **record}) + "\n" for record in records)


def table(header, *rows):
    return "".join(f"{row},{type}\n" for row, type in [(header, "type"), *[(row, "a") for row in rows]])


def night(*clocks):
    return table("time,n", *[f"2025-10-26 {clock},{n}" for n, clock in enumerate(clocks)])


def utc(*clocks):
    return [f"2025-10-26T{clock}:00Z" for clock in clocks]


def shown(events):
    return sorted(format_time(event.time, SECOND, event.dated) for event in events)


READ = {
    "Fluent Bit syslog": (lines({"date": 1773478800.0, "time": "Mar 14 10:00:00"}), {}, [1773478800]),
    "Logstash syslog": (lines({"timestamp": "Mar 14 10:00:00", "@timestamp": NINE}), {}, [NINE]),
    "a whole duration": (lines({"time": 35, "ts": NINE}), {}, [NINE]),
    "a duration in nanoseconds": (table("time,datetime", f"250000000,{NINE}"), {}, [NINE]),
    "a duration late in the file": (
        lines(*[{"time": "2026-03-14T08:00:00Z"}] * 9, {"time": 3, "timestamp": NINE}),
        {},
        ["2026-03-14T08:00:00Z"] * 9 + [NINE],
    ),
    "a clock beside a full date": (lines({"time": "10:00:00", "date": NINE}), {}, [NINE]),
    "a day beside a full time": (table("time,timestamp", f"2026-03-14,{NINE}"), {}, [NINE]),
    "two full times": (table("timestamp,time", f"2026-03-15 09:00,{NINE}"), {}, [NINE]),
    "numbers on a scale of their own": (table("time,end", "5,9", ",7"), {}, [5, 7]),
    "six digits": (
        table("Date,Time", "20260314,090000", "20260314,235959"),
        {},
        [NINE, "2026-03-14T23:59:59Z"],
    ),
    "HDFS": (table("Date,Time", "081109,203615"), {"time_format": "ymd"}, ["2008-11-09T20:36:15Z"]),
    "HDFS as integers": (
        lines({"Date": 81110, "Time": 1203}),
        {"time_format": "%y%m%d %H%M%S"},
        ["2008-11-10T00:12:03Z"],
    ),
    "XES keys": (lines({"time": "2020-01-01T00:00:00Z", "time:timestamp": NINE}), {}, [NINE]),
    "another column shows the order": (
        table("time,due", "04/03/2026,13/03/2026"),
        {},
        ["2026-03-04T00:00:00Z"],
    ),
    "an order that is named": (table("time", "03/14/26 09:00"), {"time_format": "mdy"}, [NINE]),
    "a point that groups": (table("time", "950", "1.200"), {}, [950, 1200]),
    "a point that does not": (table("time", "1", "1.200", "2.500"), {}, [1, 1.2, 2.5]),
    "a comma that groups": ("time;type\n950;a\n1,200;a\n", {}, [950, 1200]),
    "epoch_s": (table("time", "1773478800"), {"time_format": "epoch_s"}, [NINE]),
    "epoch_ms": (lines({"time": 12, "ts": 1773478800000}), {"time_format": "epoch_ms"}, [NINE]),
    "epoch_us": (table("time", "1773478800000000.0"), {"time_format": "epoch_us"}, [NINE]),
    "epoch_ns": (lines({"time": 1773478800 * SECOND}), {"time_format": "epoch_ns"}, [NINE]),
    "a region": (
        table("time", "2026-03-14T10:00:00[Europe/Paris]", "2026-03-14 18:00 Asia/Tokyo"),
        {},
        [NINE] * 2,
    ),
    "an abbreviation": (table("time", "2025-10-26 02:30 (CET)"), BRUSSELS, utc("01:30")),
    "UTC in brackets": (table("time", "2026-03-14 09:00 (UTC)"), BRUSSELS, [NINE]),
    "%Z": (
        table("time", "2026-03-14 09:00 UTC", "2026-03-14 10:00 CET"),
        {"time_format": "%Y-%m-%d %H:%M %Z", **BRUSSELS},
        [NINE] * 2,
    ),
    "a Z in the format": (table("time", NINE), {"time_format": "%Y-%m-%dT%H:%M:%SZ", **BRUSSELS}, [NINE]),
    "no year": (
        table("time", "Dec 31 23:00", "Jan 1 01:00"),
        {"time_format": "%b %d %H:%M", "year": 2025},
        ["2025-12-31T23:00:00Z", "2026-01-01T01:00:00Z"],
    ),
    "the repeated hour": (
        night("02:10", "02:40", "02:20", "02:50", "03:10"),
        BRUSSELS,
        utc("00:10", "00:40", "01:20", "01:50", "02:10"),
    ),
    "hourly": (night("02:00", "02:00", "03:00"), BRUSSELS, utc("00:00", "00:00", "02:00")),
    "hourly, with the hour before": (
        night("01:00", "01:00", "02:00", "02:00", "02:00", "02:00"),
        BRUSSELS,
        ["2025-10-25T23:00:00Z"] * 2 + utc("00:00", "00:00", "01:00", "01:00"),
    ),
    "newest first": (
        night("03:30", "03:10", "02:40", "02:10", "02:40", "02:10"),
        BRUSSELS,
        utc("00:10", "00:40", "01:10", "01:40", "02:10", "02:30"),
    ),
    "a row out of order": (night("02:30", "02:29", "02:31"), BRUSSELS, utc("00:29", "00:30", "00:31")),
}


@pytest.mark.parametrize("name", READ)
def test_times(stream_of, name):
    text, options, expected = READ[name]
    assert shown(stream_of(text, **options).events()) == expected
    decoder = Decoder(**options).stateless()
    batch = decoder.decode(read_body(text.encode(), "", (), decoder).records)
    assert (shown(batch.events), batch.rejected) == (expected, [])


@pytest.mark.parametrize("name", [name for name, (text, *_) in READ.items() if text.startswith("{")])
def test_times_of_records_in_slots(name):
    text, options, expected = READ[name]
    reader = ObjectReader()
    _, (records, shape) = (reader.read(text.encode() * 100) for _ in range(2))
    assert shape is not None
    assert shown(Decoder(**options).decode(records, shape=shape).events) == sorted(expected * 100)


LIKELY = ["time", "timestamp", "ts", "date", "end"]
VALUES = [None, 5, 0.25, 235959, 20260314, 250_000_000, 1773478801, 1773478800000, "090000", "n/a", "09:30"]
VALUES += ["2026-03-13", "2026-03-12 00:00:00", "Mar 14 10:00:00", NINE, "2026-03-15 10:00 IST"]


@pytest.mark.parametrize("options", [{}, {"time_format": "epoch_ms"}, {"time_format": "%Y-%m-%d %H%M%S"}])
def test_columns_choose_as_single_records_do(tmp_path, options):
    rng, path = random.Random(1), tmp_path / "events"
    for _ in range(60):
        columns = {name: rng.sample(VALUES, 2) for name in rng.sample(LIKELY, rng.choice([2, 3]))}
        rows = [{name: rng.choice(values) for name, values in columns.items()} for _ in range(5)]
        cells = [",".join(str(value or "") for value in row.values()) for row in rows]
        path.write_text(text := rng.choice([lines(*rows), table(",".join(columns), *cells)]))
        decoder = Decoder(**options)
        expected = decoder.decode(read_body(text.encode(), "", (), decoder).records).times
        if expected:
            events = Stream(path, Decoder(**options), skip_bad=True).events()
            assert [event.time for event in events] == sorted(expected), text


REFUSED = {
    "HDFS": (table("Date,Time", "081109,203615"), "'Date' and 'Time'.*--time-format dmy or mdy or ymd"),
    "a number beside a day": (
        table("Date,Time", "2026-03-14,930"),
        "'Time' holds the number 930, and 'Date'",
    ),
    "a duration alone": (lines({"time": 1}, {"time": 2, "ts": NINE}), "'time' is a number beside"),
    "an empty time beside a day": (table("date,time", "2026-03-14,"), "'time' is empty"),
    "milliseconds beside a duration": (lines({"time": 1, "ts": 1773478800000}), "--time-format epoch_ms"),
    "an unknown zone": (table("time", "2026-03-14 10:00 (CET)"), "--timezone"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_no_time_is_guessed(tmp_path, name):
    text, cause = REFUSED[name]
    (tmp_path / "events").write_text(text)
    with pytest.raises(EventError, match=cause):
        Stream(tmp_path / "events", Decoder()).runs()
    [(_, reason)] = Decoder().decode(read_body(text.encode(), "", (), Decoder()).records).rejected
    with pytest.raises(EventError, match=cause):
        raise EventError(reason)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("two full times", "the time was taken from 'time', though 'timestamp' holds another"),
        ("hourly", "does not show which pass is meant; they were read as the first"),
        ("Logstash syslog", None),
        ("six digits", None),
        ("the repeated hour", None),
    ],
)
def test_notes(stream_of, name, note):
    text, options, _ = READ[name]
    stream = stream_of(text, **options)
    stream.runs()
    assert [note in one for one in stream.notes()] == [True] * bool(note)


def test_a_live_source_is_one_sequence_of_rows():
    decoder = Decoder(**BRUSSELS)
    times = ["13/10/2025 02:00", "26/10/2025 02:40", "26/10/2025 02:10", "01/11/2025 01:00"]
    events = [event for time in times for event in decoder.decode([{"type": "a", "time": time}]).events]
    assert shown(events) == ["2025-10-13T00:00:00Z", *utc("00:40", "01:10"), "2025-11-01T00:00:00Z"]


def test_a_date_that_a_rule_cannot_read_is_named(stream_of):
    stream = stream_of(table("time,due", f"{NINE},05/03/2026"))
    [event] = stream.events()
    with pytest.raises(EventError):
        stream.decoder.time(event.get("due"))
    [note] = stream.notes()
    assert "'05/03/2026' may be 05 March 2026 or 03 May 2026" in note


def test_another_date_need_not_fit_the_format():
    assert Decoder(time_format="%d/%m/%Y %H:%M").time("02/01/1970") == DURATIONS["d"]


def test_each_file_has_its_own_order_of_day_and_month(tmp_path):
    (tmp_path / "eu").write_text(table("time,start", "13/01/1970,02/01/1970"))
    (tmp_path / "us").write_text(lines({"time": "01/14/1970", "start": "01/02/1970"}))
    stream = Stream([tmp_path / "eu", tmp_path / "us"], Decoder())
    assert [stream.decoder.time(event.written_start()) for event in stream.events()] == [DURATIONS["d"]] * 2


def test_a_time_field_that_no_file_has_is_a_slip():
    with pytest.raises(EventError, match="no file has"):
        Stream([[{"type": "a", "time": 1}]] * 2, Decoder(time_field="tiem")).runs()


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_times_are_instants(tmp_path, store_schema):
    for_ever = datetime(9999, 12, 31)
    rows = [{"type": "a", "tags": ["x"], "time": datetime(2026, 3, 14, 9), "valid": {"to": [for_ever]}}]
    path = tmp_path / "events.parquet"
    parquet.write_table(
        pa.Table.from_pylist(rows), path, use_deprecated_int96_timestamps=True, store_schema=store_schema
    )
    [event] = Stream(path, Decoder(**BRUSSELS)).events()
    assert (shown([event]), event.get("valid")) == ([NINE], {"to": ["9999-12-31T00:00:00.000000Z"]})


def days(*numbers):
    return table("time", *[format_time(round((20_000 + n) * DURATIONS["d"]), SECOND, True) for n in numbers])


@pytest.mark.parametrize(
    ("numbers", "named"),
    [
        ([0, 0.1, -20_000, 0.2], ["4: the time 1970-01-01T00:00:00Z is 20,000 days from all the others"]),
        ([0, 1, 34, 2, 3, 4], ["4: the time 2024-11-07T00:00:00Z is 30 days from all the others"]),
        ([0, 30, 61, 91, 122, 200], []),
        ([0, 0.1, 30], []),
        ([0] * 20 + [60] * 4, []),
    ],
)
def test_a_time_far_from_all_the_others_is_named(stream_of, numbers, named):
    stream = stream_of(days(*numbers))
    stream.runs()
    assert [note.rpartition("events:")[2] for note in stream.notes()] == named


def test_batches_have_the_first_and_last_time_of_each_day_whatever_the_type(stream_of):
    stream = stream_of(days(0, 0.25, 0.5, 100, 7, 200.5, 200))
    stream.only = frozenset(["b"])
    times = [time / DURATIONS["d"] - 20_000 for batch in stream.batches(stream.only) for time in batch.times]
    assert times == [0, 0.5, 7, 100, 200, 200.5]
