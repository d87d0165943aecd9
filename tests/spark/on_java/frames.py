"""DataFrames and streams, on a cluster of a master and two workers."""

import json
import re
import runpy
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.errors import PythonException

import chronicle
import chronicle.spark
from chronicle.events.decoder import Decoder
from chronicle.events.values import whole
from chronicle.spark.job import Job
from tests.reference import driver, generate

from ..properties import in_one_process
from ..shuffling import records, tally
from . import query
from .query import arrive, output

CHECKOUT = Path(__file__).parents[3]
SILENT = chronicle.compile(
    "chronicle silent[?k] { event(a[key=?k], T) noevent(a[key=?k], (after T, T + 10)) }"
)


def text_columns(events):
    """The events as a table has them: a column cannot mix types, so one that would is text."""
    columns = {}
    for name in dict.fromkeys(name for event in events for name in event):
        cells = [event.get(name) for event in events]
        try:
            columns[name] = pa.array(cells)
        except pa.ArrowException:
            columns[name] = pa.array(
                [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells]
            )
    return pa.table({name: cells for name, cells in columns.items() if "null" not in str(cells.type)})


def splitting(count):
    """Generated scenarios that use several shards, with their events as a table."""
    for scenario in map(generate, range(1000)):
        rules = driver.compiled(scenario)
        if count and any(team.size > 1 for team in Job.of(rules, 2).layout().teams):
            count -= 1
            yield rules, text_columns(scenario.events)
        if not count:
            return


def test_generated_rules_give_the_same_results_in_batch(spark):
    found = 0
    for rules, table in splitting(12):
        rows = chronicle.spark.recognize(rules, spark.createDataFrame(table), "oo", shards=2).collect()
        assert tally(records(rows)) == tally(one.record() for one in chronicle.recognize(rules, table, "oo"))
        found += len(rows)
    assert found > 30


def test_generated_rules_give_the_same_results_in_a_stream(spark, tmp_path):
    found = 0
    for number, (rules, table) in enumerate(splitting(3)):
        (folder := tmp_path / str(number)).mkdir()
        events = [{k: v for k, v in row.items() if v is not None} for row in table.to_pylist()]
        # Results show a data frame's whole floats as integers.
        shown = [{k: whole(v) if isinstance(v, float) else v for k, v in one.items()} for one in events]
        for part, (first, last) in enumerate(pairwise([0, len(events) // 2, len(events)])):
            arrive(folder, part, events[first:last])
        running = query.start(spark, folder, rules, spark.createDataFrame(table).schema, lateness=0, shards=2)
        running.processAllAvailable()
        running.stop()
        rows, latest = output(spark, folder), Decoder(rules.unit).decode(events).latest
        assert tally(records(rows)) == tally(in_one_process(rules, shown, latest))
        found += len(rows)
    assert found > 10


def test_the_documented_example_runs(spark, tmp_path):
    example = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/spark.md").read_text(), re.DOTALL)[0]
    (script := tmp_path / "example.py").write_text(example.replace('"samples/', f'"{CHECKOUT}/samples/'))
    names = runpy.run_path(script, {"spark": spark})
    alone = chronicle.recognize(names["rules"], CHECKOUT / "samples/plant/alarms.csv")
    assert sorted(row.name for row in names["found"].collect()) == sorted(one.name for one in alone)


def test_timestamps_come_in_and_go_out(spark):
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    events = spark.createDataFrame([(noon, "a", 7)], "at timestamp, what string, key int")
    found = chronicle.spark.recognize(SILENT, events, "oo", time_field="at", type_field="what")
    (row,) = found.selectExpr("kind", "name", "args", "unix_seconds(time)", "record").collect()
    assert row[:4] == ("recognized", "silent", ["7"], noon.timestamp() + 10)
    assert json.loads(row.record)["time"] == "2026-03-01T12:00:10Z"
    assert chronicle.spark.recognize(SILENT, events.limit(0)).collect() == []


def test_a_bad_row_stops_a_batch_and_is_shown(spark):
    events = spark.createDataFrame([(1, "a", 1), (None, "a", 2)], query.SCHEMA)
    with pytest.raises(PythonException, match=r"has no time.*'key': 2"):
        chronicle.spark.recognize(SILENT, events).collect()


def test_a_stream_fires_on_a_quiet_shard_and_drops_nothing(spark, tmp_path):
    late, bad = {"time": 3, "type": "a", "key": 1}, {"type": "a", "key": 2}
    arrive(tmp_path, 0, [{"time": 0, "type": "a", "key": key} for key in range(6)])
    arrive(tmp_path, 1, [{"time": 100, "type": "heartbeat"}])
    arrive(tmp_path, 2, [{"time": 200, "type": "heartbeat"}])
    arrive(tmp_path, 3, [late, bad])
    running = query.start(spark, tmp_path, SILENT)
    running.processAllAvailable()
    running.stop()
    rows = output(spark, tmp_path)
    assert sorted(record["args"][0] for record in records(rows)) == list(range(6))
    assert records(rows, "late") == [late]
    assert [record["event"] for record in records(rows, "rejected")] == [bad]
    assert [
        one.numRowsDroppedByWatermark for step in running.recentProgress for one in step.stateOperators
    ] == [0] * 4
