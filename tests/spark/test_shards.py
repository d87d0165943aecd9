"""Dispatchers and shards, around a shuffle that is only a sort."""

import random
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pytest

import chronicle
from chronicle.batch import Suspended
from chronicle.engine import Budget
from chronicle.events.error import EventError
from chronicle.events.time import SECOND
from chronicle.readers.stream import sorting
from chronicle.spark import dispatch, layout
from chronicle.spark.job import Job
from tests.reference import generate

from . import properties, shuffling
from .shuffling import records, tally

PAIRS = chronicle.compile("chronicle r[?k] { event(a[k=?k], T0) event(b[k=?k], T1) T1 - T0 in [0, 9] }")
SILENT = chronicle.compile(
    "chronicle r[?k] { event(a[k=?k], T) noevent(b[k=?k], (T, T + 9)) noevent(pause, (T, T + 1)) }"
)


def table(*events):
    return pa.table(dict(zip(["time", "type", "k"], zip(*events, strict=True), strict=True)))


def steps(job, *tables, now=None):
    saved = {}
    return [shuffling.step(job, shuffling.of_tables(job, [one], now), saved) for one in tables]


@pytest.mark.parametrize("agrees", [properties.batch_agrees, properties.stream_agrees])
def test_generated_rules_give_the_same_results(agrees, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "OVERLAPS_A_SLICE", 1)
    for seed in range(12):
        agrees(generate(seed), random.Random(seed), tmp_path)


def test_files_of_different_formats_join(tmp_path):
    keys = range(1, 20)
    (tmp_path / "a.csv").write_text("Time;Type;K\n" + "".join(f"1;a;{key},5\n" for key in keys))
    shuffling.write_lines(tmp_path / "b.jsonl", [{"time": 2, "type": "b", "k": key + 0.5} for key in keys])
    job, paths = Job.of(PAIRS, 4), sorted(tmp_path.iterdir())
    found = records(shuffling.run(job, shuffling.of_files(job, paths)))
    assert tally(found) == tally(one.record() for one in chronicle.recognize(PAIRS, paths))
    assert len(found) == len(keys)


def test_a_shard_gets_only_its_share_and_may_spill_it(monkeypatch):
    for module, limit in ((sorting, "KEPT_BYTES"), (sorting, "RUN_BYTES"), (dispatch, "GATHERED_BYTES")):
        monkeypatch.setattr(module, limit, 8000)
    dice = random.Random(1)
    events = table(*[(dice.randrange(3000), dice.choice("abc"), dice.randrange(60)) for _ in range(3000)])
    job = Job.of(PAIRS, 3)
    blocks = shuffling.of_tables(job, [pa.Table.from_batches(events.to_batches(100))])
    shares = Counter()
    for block in (block for some in blocks for block in some if block.body):
        shares[block.shard] += len(block.read_body())
    assert shares.total() == sum(type != "c" for type in events["type"].to_pylist())
    assert len(shares) == 3 and max(shares.values()) < shares.total() / 2
    alone = [one.record() for one in chronicle.recognize(PAIRS, events)]
    assert tally(records(shuffling.run(job, blocks))) == tally(alone)


def test_a_result_has_the_same_id_on_any_number_of_shards():
    events = table(*[(time, type, time % 5) for time in range(20) for type in "ab"])
    jobs = [Job.of(PAIRS, shards) for shards in (1, 4)]
    one, four = ([row.id for row in shuffling.run(job, shuffling.of_tables(job, [events]))] for job in jobs)
    assert sorted(one) == sorted(four) == sorted(set(one)) != []


def test_an_absence_fires_on_a_quiet_shard():
    first, second = steps(Job.of(SILENT, 4), table(*[(0, "a", k) for k in range(9)]), table((14, "other", 0)))
    assert (first, sorted(row.args[0] for row in second)) == ([], list("012345678"))


def test_a_late_event_comes_out_once_though_every_shard_gets_it():
    _, rows = steps(Job.of(SILENT, 4, lateness=5), table((20, "b", 1)), table((14, "pause", 1), (15, "b", 1)))
    assert records(rows, "late") == [{"time": 14, "type": "pause", "k": 1}]


def test_one_wrong_clock_makes_no_other_event_late():
    wrong, right = table((100, "a", 1), (10**9, "a", 2)), table((101, "b", 1))
    _, rows = steps(Job.of(PAIRS, 2), wrong, right, now=102 * SECOND)
    assert [row.kind for row in rows] == ["recognized"]


def test_a_bad_row_is_an_error_or_comes_out_as_rejected():
    events = table((1, "a", 1), (None, "b", 7), (2, "b", 1))
    with pytest.raises(EventError, match=r"has no time.*'k': 7"):
        shuffling.of_tables(Job.of(PAIRS, 2), [events])
    (rows,) = steps(Job.of(PAIRS, 2, skip_bad=True), events)
    assert [record["event"] for record in records(rows, "rejected")] == [{"type": "b", "k": 7}]
    assert len(records(rows)) == 1


@pytest.mark.parametrize("changed", [Job.of(PAIRS, 3), Job.of(SILENT, 2)])
def test_a_checkpoint_of_other_rules_or_shards_is_refused(changed):
    job, events, saved = Job.of(PAIRS, 2), [table((1, "a", 1))], {}
    shuffling.step(job, shuffling.of_tables(job, events), saved)
    with pytest.raises(ValueError, match="shards=2"):
        shuffling.step(changed, shuffling.of_tables(changed, events), saved)


def test_a_suspended_chronicle_fails_the_job():
    job = Job.of(PAIRS, 2, budget=Budget(output=1))
    with pytest.raises(Suspended, match="'r' was suspended"):
        shuffling.run(job, shuffling.of_tables(job, [table(*[(1, type, 1) for type in "ab" * 50])]))


def test_a_cluster_elsewhere_needs_an_address_to_listen_on(tmp_path, monkeypatch):
    monkeypatch.delenv("SPARK_LOCAL_IP", raising=False)
    (rules := tmp_path / "r.crs").write_text("chronicle r { event(a, T) }")
    command = [sys.executable, "-m", "chronicle.cli", "run", rules, rules, "--spark", "nonsense"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2 and "SPARK_LOCAL_IP" in refused.stderr
