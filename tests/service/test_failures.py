"""Whatever befalls the server, it ends with the results of an undisturbed `chronicle run`."""

import random
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from .harness import MIXED, THOROUGH, eventually, pieces, stream, undisturbed

EVENTS = stream(1500)
END = 2000


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    results = undisturbed(tmp_path_factory.mktemp("run"), MIXED, EVENTS, END)
    assert len(results) > 500
    return results


def a_little_shuffled(batches):
    rng = random.Random(3)
    return [batch for _, batch in sorted((n + rng.uniform(0, 3), batch) for n, batch in enumerate(batches))]


def finished(server):
    server.insist("/clock", json={"time": END})
    assert server.ok("GET", "/health")["events"] == len(EVENTS)
    return server.standing()


def test_kill_at_random_moments_with_the_client_retrying(serve, expected):
    server, rng = serve(rules=MIXED), random.Random(1)
    batches = a_little_shuffled(pieces(EVENTS, 25))
    doomed, killers = rng.sample(range(len(batches)), min(4 * THOROUGH, len(batches))), []
    for number, batch in enumerate(batches):
        if number in doomed:
            for killer in killers:
                killer.join()
            killers.append(threading.Timer(rng.uniform(0, 0.01), server.restart))
            killers[-1].start()
        answer = server.insist("/events", json=batch, headers={"Idempotency-Key": str(number)})
        assert (answer["accepted"], answer["first_seq"]) == (25, 25 * number + 1)
    killers[-1].join()
    assert finished(server) == expected


def test_restart_after_every_event(serve, tmp_path):
    events = stream(6 * THOROUGH, seed=11)
    events = [{**one, "k": 0} for one in events]
    server = serve(rules=MIXED)
    for number, one in enumerate(events):
        server.send_events(one)
        if number % 2:
            assert server.stop() == 0  # which leaves a checkpoint
            server.start()
        else:
            server.restart()
    server.clock(END)
    assert server.standing() == undisturbed(tmp_path, MIXED, events, END) != []


def test_the_nth_storage_call_fails(serve, tmp_path, expected):
    switch = tmp_path / "faults"
    program = [sys.executable, Path(__file__).with_name("faulty_storage.py")]
    server = serve("--id-field", "n", rules=MIXED, program=program, env={"FAULTS": str(switch)})
    switch.touch()
    batches = pieces(EVENTS, 20)
    for early, late in pieces(batches[: 4 * THOROUGH], 2)[:37]:
        server.insist("/events", json=late)
        server.insist("/events", json=early)
    failed = switch.read_text()
    eventually(lambda: switch.unlink(missing_ok=True) or server.get("/health").is_success)
    server.insist("/events", json=EVENTS)
    for statement in (
        "COMMIT",
        "INTO log",
        "INTO output",
        "INTO new_ids",
        "INTO late",
        "INTO facts",
        "SELECT",
    ):
        assert statement in failed
    assert finished(server) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_refuses_events_but_loses_none(serve, expected):
    server, batches = serve(rules=MIXED), pieces(EVENTS, 50)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (600_000, resource.RLIM_INFINITY))
    recognized = 0
    while (response := server.post("/events", json=batches[0])).is_success:
        recognized += response.json()["recognized"]
        batches.pop(0)
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert "disk" in response.json()["detail"]
    assert len(server.recognitions()) == recognized > 0
    assert server.get("/instances").is_success
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    for batch in batches:
        server.send_events(*batch)
    assert finished(server) == expected


def test_many_clients_at_once(serve, expected):
    server = serve(rules=MIXED)
    with ThreadPoolExecutor(24) as clients:
        answers = list(clients.map(lambda batch: server.send_events(*batch), pieces(EVENTS, 5)))
    assert sorted(answer["first_seq"] for answer in answers) == list(range(1, len(EVENTS), 5))
    assert finished(server) == expected


def test_a_revision_that_is_owed_survives_a_crash(serve, tmp_path):
    server = serve(rules=MIXED)
    filler = [{"type": "noise", "time": 100 + n // 100} for n in range(110_000)]  # too many to replay at once
    server.send_events(*EVENTS[1:100], *filler)
    assert server.send_events(EVENTS[0])["late"] == 1
    server.restart()
    server.clock(END)
    assert server.standing() == undisturbed(tmp_path, MIXED, EVENTS[:100], END)


def test_a_flood_with_late_events_and_a_crash(serve, tmp_path):
    """Enough to strain the writer, so that the engine is likely to be resting at the crash."""
    events, rng = stream(12_000), random.Random(2)
    arrivals = sorted(events, key=lambda one: one["time"] + (rng.random() < 0.01) * rng.randrange(1000))
    server = serve("--id-field", "n", rules=MIXED)
    for half in pieces(pieces(arrivals, 200), 30):
        with ThreadPoolExecutor(3) as clients:
            assert any(
                [answer["late"] for answer in clients.map(lambda some: server.send_events(*some), half)]
            )
        server.restart()
    server.clock(13_000)
    assert server.standing() == undisturbed(tmp_path, MIXED, events, 13_000)
