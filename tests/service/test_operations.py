"""Starting, stopping, watching, copying and trimming a service."""

import gzip
import json
import random
import re
import shlex
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from typer import Typer
from typer.testing import CliRunner

from chronicle.cli import serve as serving
from chronicle.cli.options import with_option_groups
from chronicle.service.store import Folder, database

from .harness import (
    BRIEF_RETENTION,
    MIXED,
    PAIR,
    UNANSWERED,
    command,
    event,
    eventually,
    pieces,
    stream,
    undisturbed,
)

SAMPLES = Path(__file__).parents[2] / "samples"
FIXTURE = Path(__file__).with_name(f"format-{database.FORMAT}.db.gz")


def test_the_printed_commands_give_a_first_recognition(serve):
    server = serve(SAMPLES / "plant")
    *posts, query = [shlex.split(line) for line in server.printed.splitlines() if line.startswith("  curl")]
    for _, url, _, body in posts:
        server.ok("POST", url, content=body, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert [one["chronicle"] for one in server.ok("GET", query[1])["recognitions"]] == ["overheated"]


def test_answers_follow_the_schema_and_metrics_count(serve):
    server = serve()
    schema = server.ok("GET", "/openapi.json")

    def checked(method, route, path=None, **how):
        response = server.request(method, path or route, **how)
        described = schema["paths"][route][method.lower()]["responses"][str(response.status_code)]
        shape = described["content"][response.headers["content-type"]]["schema"]
        assert shape
        jsonschema.validate(response.json(), {**shape, "components": schema["components"]})

    checked("PUT", "/chronicles/{file}", "/chronicles/rules.crs", content=MIXED)
    checked("PUT", "/chronicles/{file}", "/chronicles/rules.crs", content="chronicle {")
    checked("PUT", "/tables/{name}", "/tables/t", content="a,b\n1,2")
    checked("POST", "/events", json=[*stream(100), {}])
    checked("POST", "/events", json=event("a", 3))
    checked("POST", "/clock", json={"time": 100})
    checked("POST", "/backtests", content=MIXED)
    for route in ("/recognitions", "/instances", "/states", "/chronicles", "/tables", "/rejected", "/health"):
        checked("GET", route)
    for route in ("/webhooks", "/events", "/rules", "/usage"):
        checked("GET", route)
    checked("DELETE", "/results", "/results?until=-1")
    metrics = server.metrics()
    counted = [metrics[f"chronicle_{name}_total"] for name in ("events", "late_events", "rejected_events")]
    assert counted == [101, 1, 1]
    assert (
        metrics['chronicle_recognitions_total{chronicle="pair"}'] == len(server.found(chronicle="pair")) > 0
    )
    assert 'chronicle_instances{chronicle="pair"}' in metrics
    assert metrics["chronicle_watermark_lag_seconds"] > 1e9 and metrics["chronicle_commit_seconds_count"] >= 5
    checked("DELETE", "/events/{seq}", "/events/1")
    for path, methods in {"/chronicles/a.crs": "DELETE, GET, PUT", "/recognitions": "DELETE, GET"}.items():
        refusal = server.patch(path)
        assert (refusal.status_code, refusal.headers["allow"]) == (405, methods)
    assert server.get("/nowhere").json()["status"] == 404

    assert server.stop() == 0
    messages = [json.loads(line)["message"] for line in server.log.read_text().splitlines()]
    assert (messages[0], messages[-1]) == ("serving", "stopped")
    assert sorted(path.name for path in server.data.iterdir()) == ["chronicle.db", "lock"]


def test_one_owner_and_a_backup_while_serving(serve, tmp_path):
    server, events = serve("--id-field", "n", rules=MIXED), stream(1000)
    server.send_events(*events[:100])
    with ThreadPoolExecutor() as pool:
        second = pool.submit(command, "serve", "--data", server.data, "--port", 0)
        backup = pool.submit(command, "backup", tmp_path / "copy", "--data", server.data)
        for batch in pieces(events, 5):
            server.send_events(*batch)
    assert (second.result().returncode, "in use" in second.result().stderr) == (1, True)
    assert backup.result().returncode == 0
    with pytest.raises(database.StoreError, match="exists"):
        database.back_up(server.data, tmp_path / "copy")
    server.kill()
    server.data = tmp_path / "copy"
    server.start()
    assert server.send_events(*events)["duplicates"] >= 100
    server.clock(2000)
    assert server.standing() == undisturbed(tmp_path, MIXED, events, 2000)


def test_a_restore_over_a_crashed_store(serve, tmp_path):
    server = serve(rules=PAIR)
    server.send_events(event("a", 1, k=1), event("b", 2, k=1))
    database.back_up(server.data, tmp_path / "copy")
    server.send_events(*(event(type, 3, k=k) for k in range(500) for type in "ab"))
    server.kill()
    (server.data / database.FILE).unlink()
    database.back_up(tmp_path / "copy", server.data)
    server.start()
    assert server.found() == [("pair", 1, 2)]


def test_retention_frees_the_disk_and_purged_time_is_unknown(serve):
    server = serve(*BRIEF_RETENTION, rules=PAIR)
    server.send_events(event("a", 1, k=1), event("b", 2, k=1), event("seen", 3, k=1))
    rng = random.Random(1)  # for padding that does not compress
    for time in range(10, 50):
        server.send_events(*[event("noise", time, padding=rng.randbytes(500).hex()) for _ in range(300)])
    full = server.metrics()["chronicle_store_bytes"]

    def trickle(times=iter(range(1000, 10**6, 20))):  # noqa: B008
        server.send_events(event("tick", next(times)))
        # The file is also small while all is still in the write-ahead log.
        with_log = server.metrics()["chronicle_store_bytes"]
        return (server.data / "chronicle.db").stat().st_size < full / 20 and with_log < full / 3

    eventually(trickle)
    server.restart()
    assert server.metrics()["chronicle_store_bytes"] < full / 3
    assert server.found() == [("pair", 1, 2)]
    assert server.delete("/events/1").status_code == 410
    now = server.ok("GET", "/health")["watermark"] + 10
    novel = "chronicle novel[?k] { event(seen[k=?k], T) noevent(seen[k=?k], (T - WINDOW, T)) }\n"
    server.upload(novel.replace("WINDOW", "30d") + novel.replace("WINDOW", "50").replace("novel", "fresh"))
    server.send_events(event("seen", now, k=1))
    assert [one["chronicle"] for one in server.clock(now + 1)["recognitions"]] == ["fresh"]


def unpacked(fixture, tmp_path):
    (tmp_path / "data0").mkdir()
    file = tmp_path / "data0" / database.FILE
    file.write_bytes(gzip.decompress(fixture.read_bytes()))
    return file


@pytest.fixture
def stored(tmp_path):
    """A store of today's format, made by `python -m tests.service.make_fixture`."""
    return unpacked(FIXTURE, tmp_path)


@pytest.mark.parametrize("format", [2, database.FORMAT])
def test_a_store_of_each_format_goes_on(serve, tmp_path, format):
    unpacked(FIXTURE.with_name(f"format-{format}.db.gz"), tmp_path)
    server, events = serve("--id-field", "n"), stream(100)
    assert server.send_events(*events[50:])["duplicates"] == 10
    server.clock(200)
    assert server.standing() == undisturbed(tmp_path, MIXED + UNANSWERED, events, 200)
    assert not [kind for _, kind, _ in server.announcements() if kind == "retracted"]
    server.send_events(event("noise", 0))  # replays it all, which must find the same ids
    assert not [kind for _, kind, _ in server.announcements() if kind == "retracted"]


def contents(file):
    with closing(sqlite3.connect(file)) as db:
        [version] = db.execute("PRAGMA user_version").fetchone()
        schema = sorted(db.execute("SELECT name, sql FROM sqlite_schema"))
        rows = [line for line in db.iterdump() if line.startswith("INSERT")]
        return version, schema, [re.sub(r"(,NULL)*\);$", "", row) for row in rows]  # new columns are empty


def test_an_upgrade_keeps_every_row_and_is_all_or_nothing(tmp_path, monkeypatch):
    file = unpacked(FIXTURE.with_name("format-2.db.gz"), tmp_path)
    before = contents(file)
    with monkeypatch.context() as patch, closing(database.connect(file, write=True)) as db:
        patch.setitem(database._UPGRADES, 2, database._UPGRADES[2] + "SELECT a_fault;")
        with pytest.raises(sqlite3.OperationalError, match="a_fault"):
            database.upgrade(db)
    assert contents(file) == before
    Folder(file.parent).close()
    database.create(tmp_path / "new.db")
    assert contents(file) == (*contents(tmp_path / "new.db")[:2], before[2])


def test_the_port_that_kubernetes_injects_is_ignored(monkeypatch):
    ports = []
    monkeypatch.setattr("chronicle.service.server.serve", lambda settings, *_: ports.append(settings.port))
    app = Typer()
    app.command(context_settings=serving.CONTEXT)(with_option_groups(serving.serve))

    def exit_code(variable, *options):
        return CliRunner().invoke(app, options, env={"CHRONICLE_PORT": variable}).exit_code

    injected = "tcp://127.0.0.1:80"
    assert [exit_code(injected), exit_code(injected, "--port", "81"), exit_code("82")] == [0, 0, 0]
    assert ports == [8000, 81, 82]
    assert [exit_code("http"), exit_code("65536"), exit_code(None, "--port", injected)] == [2, 2, 2]


def newer(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")


def foreign(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as db:
        db.execute("CREATE TABLE mine (x)")


DAMAGE = {
    "newer": (newer, "format 99"),
    "foreign": (foreign, "not a Chronicle store"),
    "emptied": (lambda file: file.write_bytes(b""), "damaged"),
    "text": (lambda file: file.write_text("hello" * 999), "damaged"),
    "cut": (lambda file: file.write_bytes(file.read_bytes()[:30_000]), "damaged"),
    "zeroed": (
        lambda file: file.write_bytes(file.read_bytes()[:8192].ljust(file.stat().st_size, b"\0")),
        "damaged",
    ),
    "one byte": (lambda file: file.write_bytes(file.read_bytes().replace(b"T + 30", b"T + 31")), "checksum"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_or_newer_store_is_refused_and_left_untouched(stored, damage):
    spoil, words = DAMAGE[damage]
    spoil(stored)
    before = stored.read_bytes()
    if damage == "cut":
        run = command("serve", "--data", stored.parent, "--port", 0)
        assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
    with pytest.raises(database.StoreError, match=f"{stored}.*{words}"):
        Folder(stored.parent)
    assert stored.read_bytes() == before


def test_another_time_unit_is_refused(stored):
    run = command("serve", "--data", stored.parent, "--port", 0, "--time-unit", "ms")
    assert (run.returncode, "--time-unit s" in run.stderr) == (1, True)
