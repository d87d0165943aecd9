"""The benchmark's own bookkeeping. Nothing here depends on how fast anything is."""

import json
import math
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

import chronicle
from benchmarks import cache, compare, drivers, page, peers, readme
from benchmarks.__main__ import SECTIONS, parse, summary
from benchmarks.headline import fleet, shop
from benchmarks.headline.jobs import POST, Contest
from benchmarks.headline.log import iso
from benchmarks.measure import Figure, Job, ResultsDiffer, measure
from benchmarks.results import summarize
from benchmarks.sections import chronicles, cliffs, constructs, crowds, shapes
from benchmarks.streams import Stream
from benchmarks.tables import Table, Target, lead
from benchmarks.workloads import SEQUENCE


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path)


def script(code, **options):
    return Job((sys.executable, "-S", "-c", code), events=10, **options)


def answering(count, **options):
    return script(f"""print('{{"seconds": 2, "count": {count}}}')""", **options)


def test_jobs_take_turns(tmp_path):
    log = tmp_path / "log"
    code = "open({!r}, 'a').write({!r}); print('{{\"seconds\": 1}}')"
    repeats = {"a": 3, "b": 3, "c": 1}
    measure({(name,): script(code.format(str(log), name), repeats=times) for name, times in repeats.items()})
    assert log.read_text() == "abcabab"


def test_unequal_counts_stop_the_run():
    with pytest.raises(ResultsDiffer, match="ours: 7; theirs: 8"):
        measure({("ours",): answering(7, question="same"), ("theirs",): answering(8, question="same")}, 1)


@pytest.mark.parametrize(
    ("job", "fault"),
    [
        (script("raise SystemExit(1)"), "failed"),
        (script("import time; time.sleep(60)", cap=0.1), "over 0.1 s"),
    ],
)
def test_a_job_that_does_not_finish_meets_no_target(job, fault):
    figure = measure({("job",): job})["job",]
    assert figure.fault == fault
    assert not Target(figure.rate, at_least=0).met
    assert not Target(figure.seconds, at_most=1e9).met


def test_the_summary_names_each_miss():
    rows = [
        ["quick", Target(2, at_most=4)],
        ["slow", Target(5, at_most=4)],
        ["stuck", Target(math.nan, at_most=4)],
    ]
    assert summary({"shapes": str(Table(["", "time"], rows))}).splitlines() == [
        "1 of 3 targets are met.",
        "",
        "- shapes, slow: time: 5.00x (≤ 4: **missed**)",
        "- shapes, stuck: time: - (≤ 4: **missed**)",
    ]


@pytest.mark.parametrize("name", ["summary", *SECTIONS])
def test_the_page_has_a_block_for_each_section(name):
    once = page.with_block(page.PAGE.read_text(encoding="utf-8"), name, "first figures")
    assert page.with_block(once, name, "second figures") == once.replace("first figures", "second figures")


def test_each_driver_counts_what_a_plain_scan_does():
    stream = Stream(1000, keys=20)
    events = list(stream.records())
    of = {kind: [event for event in events if event["type"] == kind] for kind in "ABC"}
    expected = sum(
        a["key"] == b["key"] == c["key"] and a["time"] < b["time"] < c["time"]
        for a in of["A"]
        for b in of["B"]
        for c in of["C"]
    )
    stream.write()
    jobs = {
        (driver.__name__,): driver(SEQUENCE.rules, stream)
        for driver in (drivers.feed, drivers.run, drivers.whole_run)
    }
    assert [figure.count for figure in measure(jobs, 1).values()] == [expected] * 3


def test_variations_and_orders_keep_the_events():
    plain = Stream(50)
    varied = replace(plain, variations=("amount", "mode"), order="shuffled")
    arrived = [(event["time"], event["type"], event["key"]) for event in varied.arrivals()]
    assert arrived != sorted(arrived) == [tuple(event.values()) for event in plain.records()]


@pytest.mark.parametrize("section", [shapes, constructs, cliffs, crowds, chronicles])
def test_the_rules_compile(section):
    jobs = [job for label, job in section.jobs(0.001).items() if "1000" not in label]
    files = {word for job in jobs for word in job.words if word.endswith(".crs")}
    assert files
    for file in files:
        assert chronicle.load(file, tables={"watched": [{"key": 1, "type": "A", "amount": 5}]}).names


def test_results_are_compared_by_rule_key_and_time():
    def lines(*results):
        return [json.dumps({"chronicle": rule, "args": [key], "time": time}) for rule, key, time in results]

    first, second = ("a", "k", "2026-01-01T00:00:01.500Z"), ("b", "k", "2026-01-01T00:00:02Z")
    expected = summarize(lines(first, second))
    assert expected.count == 2
    assert (
        summarize([*lines(("b", "k", "2026-01-01T00:00:02.000+00:00"), first), '{"seconds": 1}']) == expected
    )
    for other in (("c", *second[1:]), ("b", "other", second[2]), ("b", "k", first[2])):
        assert summarize(lines(first, other)) != expected


def test_a_peer_that_cannot_be_installed_is_reported_and_meets_no_target(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(peers, "CACHE", tmp_path)
    monkeypatch.setattr(peers, "UV", (tmp_path / "no-installer",))
    job = peers.PythonPeer("absent==1", "duckdb_runner.py").job(SEQUENCE)
    assert "going on without absent==1" in capsys.readouterr().err
    absent = measure({("peer",): job})["peer",]
    assert absent.fault == "not installed"
    assert lead(Figure(10, 1), Figure(10, 4), Figure(10, 2)) == 2
    assert not Target(lead(Figure(10, 1), Figure(10, 4), absent), at_least=0).met


def test_late_shop_has_the_same_events():
    on_time, late = shop.Shop(2000).arrivals(), shop.Shop(2000, late=0.01).arrivals()
    assert [event["time"] for event in on_time] == sorted(event["time"] for event in on_time)
    assert late != on_time
    assert sorted(map(json.dumps, late)) == sorted(map(json.dumps, on_time))


def test_the_shared_rules_are_among_those_of_shop():
    assert len(chronicle.load(shop.RULES).names) == 30
    assert sorted(chronicle.compile(shop.shared_rules()).names) == sorted(shop.SHARED)


def scan(events):
    """The recognitions of `fleet`, found the plain way."""
    installed, inspected, modes, found = {}, set(), {}, []
    for event in events:
        device, kind, now = event["device"], event["type"], datetime.fromisoformat(event["time"]).timestamp()
        in_window = now - installed.setdefault(device, now) < fleet.WINDOW
        if kind == "fault" and in_window:
            found.append(("failed_early", device, now))
        elif kind == "inspected" and in_window:
            inspected.add(device)
        elif kind == "report":
            if modes.get(device, event["mode"]) != event["mode"]:
                found.append(("changed_mode", device, now))
            modes[device] = event["mode"]
    deadlines = {device: time + fleet.WINDOW for device, time in installed.items() if device not in inspected}
    return found + [("uninspected", device, time) for device, time in deadlines.items() if time <= now]


def test_each_headline_driver_finds_what_a_plain_scan_does(monkeypatch):
    monkeypatch.chdir(page.README.parent)
    # The client is started as a module of the checkout.
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    log = fleet.Fleet(keys=500)
    log.write()
    found = scan(log.arrivals())
    assert {rule for rule, _, _ in found} == {"failed_early", "uninspected", "changed_mode"}
    expected = summarize(
        json.dumps({"chronicle": rule, "args": [device], "time": iso(time)}) for rule, device, time in found
    )
    contest = Contest(fleet.RULES, log)
    jobs = contest.ours() | {POST: contest.post("probe")}
    figures = measure({("fleet", name): job for name, job in jobs.items()}, 1)
    assert [figure.results for figure in figures.values()] == [expected] * 3
    assert {"late, read", "late, unread", "restart"} <= figures["fleet", POST].readings.keys()


def test_the_readme_shows_a_missed_target(monkeypatch):
    monkeypatch.setattr(peers, "install", lambda _: True)
    seconds = {"Siddhi": 1, "Flink CEP": 4}
    figures = [
        {label: Figure(100_000, seconds.get(label[-1], 2)) for label in SECTIONS[name].jobs(0.001)}
        for name in ("shop", "fleet")
    ]
    text = page.with_block(page.README.read_text(encoding="utf-8"), "speed", str(readme.speed(*figures)))
    rows = [
        [cell.strip() for cell in line.split("|")[2:-1]]
        for line in page.block(text, "speed").strip().splitlines()
    ]
    assert rows[-4:] == [
        ["50.0", "50.0", "50.0"],
        ["-", "25.0", "25.0"],
        ["-", "100", "100"],
        ["", "0.50x (≥ 3: **missed**)", ""],
    ]


def test_only_whole_sections_go_into_the_pages():
    asked = ([], ["shop", "--write"], ["shop"], ["--scale", "0.1"])
    assert [parse(arguments).write for arguments in asked] == [True, True, False, False]
    with pytest.raises(SystemExit):
        parse(["shop", "--write", "--scale", "0.1"])


def test_environments_take_turns_within_each_row():
    jobs = compare.jobs([Path("new"), Path("old")], 1)
    assert [job.words[0] for job in jobs.values()] == ["new/bin/python", "old/bin/python"] * 5
    assert compare.row("run", [Figure(1000, 1), Figure(1000, 2, spread=0.1)]) == [
        "run",
        "1.00 ±0%",
        "0.50 ±5%, 0.50x",
    ]
