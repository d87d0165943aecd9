import json
import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chronicle.events.decoder import Decoder, EventError
from chronicle.readers import Stream, inputs
from chronicle.readers.stream import sorting
from chronicle.readers.stream.times import read_times

ARRANGEMENTS = {
    "sorted": lambda times, _: sorted(times),
    "reversed": lambda times, _: sorted(times, reverse=True),
    "shuffled": lambda times, _: times,
    "jittered": lambda times, rng: sorted(times, key=lambda time: time + rng.uniform(0, 3)),
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("instants", [3, 200])
def test_files_larger_than_memory_merge_by_time_and_ties_keep_their_order(
    tmp_path, monkeypatch, arrangement, instants
):
    monkeypatch.setattr(inputs, "CHUNK", 200)
    for name, value in {"KEPT_BYTES": 2000, "RUN_BYTES": 1500, "BLOCKS_A_RUN": 3, "WIDEST_MERGE": 3}.items():
        monkeypatch.setattr(sorting, name, value)
    rng, parts = random.Random(instants), []
    for part in range(3):
        times = ARRANGEMENTS[arrangement]([rng.randrange(instants) for _ in range(400)], rng)
        parts.append(
            [{"time": t, "type": rng.choice("ab"), "n": part * 400 + n} for n, t in enumerate(times)]
        )
    (tmp_path / "1").write_text(
        "time,type,n\n" + "".join("{time},{type},{n}\n".format(**r) for r in parts[0])
    )
    (tmp_path / "2").write_text("\n".join(map(json.dumps, parts[1])))
    stream = Stream([tmp_path / "1", tmp_path / "2", parts[2]], Decoder())
    expected = sorted([record for part in parts for record in part], key=lambda record: record["time"])

    assert [event.record() for event in stream.events()] == expected
    batches = list(stream.batches(frozenset("a")))
    events = [event for batch in batches for event in batch.events]
    assert [event.record() for event in events] == [record for record in expected if record["type"] == "a"]
    assert events == sorted(events, key=lambda event: (event.time, event.seq))
    assert sum(batch.count for batch in batches) == stream.count == 1200


SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S+05:30",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d",
    "%Y/%m/%d %H:%M:%S.%f",
    "%d.%m.%Y %H:%M:%S",
    "%d %b %Y %I:%M %p",
    "%d/%b/%Y:%H:%M:%S -0700",
    "%a %b %d %H:%M:%S,%f %Y",
]


def assert_same_as_one_by_one(values, **options):
    reader = Decoder(**options).times

    def read(value):
        try:
            return reader.read(value)[0]
        except EventError:
            return None

    assert read_times(pa.array(values), reader)[0].to_pylist() == [read(value) for value in values]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.datetimes().map(lambda at: at.replace(2000 + at.year % 60, day=at.day % 28 + 1)), min_size=1),
    st.sampled_from(SPELLINGS),
    st.sampled_from([None, "Europe/Paris", "Australia/Lord_Howe", "-03:00"]),
    st.booleans(),
)
def test_a_column_of_dates_reads_as_its_cells_do(moments, format, zone, says_format):
    values = [moment.strftime(format) for moment in moments]
    assert_same_as_one_by_one(values, timezone=zone, time_format=format if says_format else None)


def test_a_column_reads_as_its_cells_do_when_the_clocks_change():
    values = [
        f"2026-{day} 0{hour}:{minute}:00"
        for day in ("03-29", "10-25")
        for hour in "123"
        for minute in ("00", "59")
    ]
    assert_same_as_one_by_one(values, timezone="Europe/Paris")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.floats() | st.floats(-10, 1e13), min_size=1, max_size=3)
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=3)
    | st.lists(st.text("0123456789.-e ", max_size=14), min_size=1, max_size=3),
    st.sampled_from([1, 1000, 10**9]),
)
def test_a_column_of_numbers_reads_as_its_cells_do(values, unit):
    assert_same_as_one_by_one(values, unit=unit)
