"""`Recognizer` and Spark keep the service's clock. `tests/service/test_producers.py` tries that in depth."""

import pyarrow as pa
import pytest

import chronicle
from chronicle.events.time import SECOND
from chronicle.runtime import recognizer
from chronicle.spark.job import Job
from tests.service.simulation import SILENT, START, TIMEOUT, beat
from tests.spark import shuffling

DAY = 86_400
RULES = chronicle.compile(SILENT)


@pytest.fixture
def at(monkeypatch):
    return lambda second: monkeypatch.setattr(recognizer, "time_ns", lambda: (START + second) * SECOND)


@pytest.mark.parametrize("late", [0, 90, -3600])
def test_time_passes_in_a_live_silence(at, late):
    live, alerts = chronicle.Recognizer(RULES), []
    for second in range(60):
        at(second)
        alerts += [second for _ in live.feed([beat(START + second - late, 1)] * (second < 3))]
    assert alerts == [2 + TIMEOUT + 5]


@pytest.mark.parametrize(
    ("clock", "watermark"), [("auto", 335), ("events", 9 * DAY - 5), ("wall", START + 95)]
)
def test_each_clock_on_history_with_one_wild_time(at, clock, watermark):
    live = chronicle.Recognizer(RULES, clock=clock)
    at(0)
    live.feed([beat(12, 1), beat(9 * DAY, 1), beat(340, 1)])
    at(100)
    live.feed([])
    assert live.watermark == watermark


def test_the_watermark_waits_for_the_slowest_source(at):
    live, alerts = chronicle.Recognizer(RULES), []
    for second in range(100):
        at(second)
        alerts += live.feed([beat(START + second - 58, 1)], "slow") + live.feed([beat(START + second, 2)])
    assert (alerts, live.late_count, live.watermark) == ([], 0, START + 99 - 58 - 5)


def test_a_spark_stream_measures_its_delay():
    job, saved, rows = Job.of(RULES, 2, lateness=5), {}, []
    for second in range(0, 150, 5):
        hosts = [("slow", 58), ("fast", -62), ("dies", 0)][: 3 if second <= 30 else 2]
        table = pa.Table.from_pylist([beat(START + second - late, host) for host, late in hosts])
        rows += shuffling.step(job, shuffling.of_tables(job, [table], (START + second) * SECOND), saved)
    assert [(row.kind, list(row.args)) for row in rows] == [("recognized", ["dies"])]


@pytest.mark.parametrize(
    ("schedule", "days", "ticks"), [("@daily", 20_000, 0), ("@daily", 300, 301), ("@yearly", 800, 3)]
)
def test_only_a_gap_of_over_a_year_is_a_break_in_a_file(schedule, days, ticks):
    rules = chronicle.compile(f'chronicle tick {{ event(cron["{schedule}"], T) }}')
    events = [{"type": "x", "time": time} for time in (0, days * DAY + 1, days * DAY + 2)]
    assert len(chronicle.recognize(rules, events, days * DAY + 3)) == ticks
