"""State belongs to a key: worker processes, the bound on memory, budgets, and a watermark for each rule."""

import json
import os
import random
import signal
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from chronicle.engine import Budget
from chronicle.events.time import SECOND
from chronicle.service.core import health, revision
from chronicle.service.workers import questions, space

from .direct import Direct, beside_a_calm_one, deployment
from .harness import MIXED, PAIR, THOROUGH, UNANSWERED, event, pieces, stream, undisturbed
from .simulation import SILENT, Simulation, beat

DEPLOYMENTS = [["--workers=0"], ["--workers=1"], ["--workers=2"], ["--workers=2", "--memory=1"]]
KEYED = (
    MIXED
    + """
chronicle relay[?k] { event(a[to=?k], T) next(b[k=?k], U, after T) U - T <= 9 noevent(c[to=?k], (T, U)) }
chronicle once[?k] { event(a[k=?k], T) event(c[k=?k], U) U - T in [0, 7] consume }
chronicle run[?k] { event(b[k=?k], T) sum(?n, b[k=?k, n=?n], (T - 12, through T)) > 2 merge 4 }
chronicle flipped[?k] { event(c[k=?k].n:(?x, ?y), T) hold(open[?k]:true, T) }
chronicle plain[?n] { event(a[n=?n] where ?n > 1, T) }
chronicle anyone { event(c, T) noevent(b, (T, T + 2)) }
chronicle new[?k] { event(a[k=?k], T) noevent(a[k=?k], (T - 15, T)) warmup 10 }
state crowded[?k] = count(a[k=?k], last 10) >= 2 and not open[?k]
"""
)


def keyed_stream(rng, lists):
    def key():
        return rng.sample(range(5), 2) if lists and rng.random() < 0.1 else rng.randrange(5)

    return [event(rng.choice("abc"), time, k=key(), to=key(), n=rng.randrange(3)) for time in range(120)]


@pytest.mark.parametrize("seed", range(12 * THOROUGH))
def test_keys_that_come_and_go_give_the_results_of_one_engine(tmp_path, monkeypatch, seed):
    """Unlike most generated rules these have keys. Some events have two, and the log is trimmed as it grows."""
    monkeypatch.setattr(space, "KEYS_AT_ONCE", 2)
    rng = random.Random(seed)
    events = keyed_stream(rng, lists=seed % 4 == 3)
    scenario = SimpleNamespace(text=KEYED, tables={}, step=1, events=events)
    arrivals = sorted(events, key=lambda one: one["time"] + (rng.random() < 0.15) * rng.randrange(25))
    with beside_a_calm_one(tmp_path, scenario, **deployment(seed), retention=30 * SECOND) as wild:
        for some in pieces(arrivals, rng.choice([1, 4])):
            assert not wild.answer_to(*some)["too_old"]
            wild.shake(rng)
            if rng.random() < 0.2:
                wild.purge()


@pytest.mark.parametrize("options", DEPLOYMENTS, ids=" ".join)
def test_every_deployment_agrees_with_a_run_through_a_crash(serve, tmp_path, options):
    rng = random.Random(1)
    events = keyed_stream(rng, lists=False)
    server = serve(*options, rules=KEYED)
    for number, some in enumerate(
        pieces(sorted(events, key=lambda one: one["time"] + rng.randrange(15)), 10)
    ):
        server.send_events(*some)
        if number == 6:
            server.restart()
    server.clock(500)
    assert server.standing() == undisturbed(tmp_path, KEYED, events, 500)


@pytest.mark.parametrize(
    "layout",
    [
        "{0}\n{1}\n",
        "{0}\r\n{1}\r\n",
        "\n{0}\n\n {1}",
        "[{0},{1}]",
        "[\n{0},\n{1}\n]",
        '{{"time":1,"type":"a","k":1,"more":\n{{}}}} {1}',
    ],
)
def test_a_cold_key_gets_its_events_however_they_were_laid_out(serve, layout):
    server = serve("--memory=1", "--lateness=0", rules=PAIR)
    body = layout.format(*(json.dumps(event("a", key, k=key)) for key in (1, 2)))
    assert server.post("/events", content=body).json()["accepted"] == 2
    server.restart()
    server.send_events(event("b", 3, k=1), event("b", 3, k=2))
    server.clock(100)
    found = server.ok("GET", "/recognitions")["recognitions"]
    assert sorted(one["args"] for one in found) == [[1], [2]]


def workers_of(server):
    children = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    pids = [int(pid) for file in children for pid in file.read_text().split()]
    return [pid for pid in pids if b"resource_tracker" not in Path(f"/proc/{pid}/cmdline").read_bytes()]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_that_is_killed_is_replaced_and_nothing_is_lost_or_doubled(serve, tmp_path):
    server, events = serve("--workers=2", rules=MIXED), stream(600)
    for number, some in enumerate(pieces(events, 100)):
        server.send_events(*some)
        if number % 2:
            os.kill(workers_of(server)[number // 2 % 2], signal.SIGKILL)
            server.ok("GET", "/instances")
    server.clock(1000)
    assert len(workers_of(server)) == 2
    assert server.standing() == undisturbed(tmp_path, MIXED, events, 1000)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_health_answers_while_the_workers_do_not(serve):
    server = serve("--workers=1", rules=PAIR)
    [worker] = workers_of(server)
    os.kill(worker, signal.SIGSTOP)
    try:
        assert server.ok("GET", "/health")["status"] == "ok"
        assert server.get("/metrics").is_success
    finally:
        os.kill(worker, signal.SIGCONT)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_signal_to_reload_that_reaches_the_workers_leaves_them_running(serve):
    server = serve("--workers=1", rules=PAIR)
    [worker] = workers_of(server)
    os.kill(worker, signal.SIGHUP)
    server.send_events(event("a", 1, k=1))
    assert workers_of(server) == [worker]


def test_queries_see_the_keys_that_are_not_in_memory(serve):
    on = "state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }"
    server = serve("--memory=1", "--lateness=0", rules=PAIR + UNANSWERED + on)
    server.send_events(*(event(type, k, k=k) for k in range(6) for type in ("a", "ask", "up")))
    server.send_events(event("down", 7, k=2), event("reply", 7, k=3), event("noise", 9))
    assert server.metrics()["chronicle_keys_in_memory"] == 0

    def listed(route, **params):
        found = server.ok("GET", f"/{route}", params=params)[route]
        return [one["args"][0] if route == "states" else one["bindings"]["k"] for one in found]

    assert (listed("states"), listed("states", limit=2)) == ([0, 1, 3, 4, 5], [0, 1])
    assert sorted(listed("instances", chronicle="unanswered")) == [0, 1, 2, 4, 5]
    assert listed("instances", where="k:4") == [4, 4]
    assert server.ok("GET", "/states?state=onn")["notes"] == ["there is no rule 'onn'; did you mean on?"]


@pytest.mark.parametrize("memory", [{}, {"memory": 1}], ids=["hot", "cold"])
def test_the_nearest_deadlines_are_found_among_more_than_are_compared(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(questions, "_MOST_RANKED", 20)
    scenario = SimpleNamespace(text=UNANSWERED, tables={}, step=0)
    with closing(Direct(tmp_path, scenario, **memory)) as service:
        for time in range(20):
            service.post(*(event("ask", time, k=100 - 5 * time - n) for n in range(5)))
            service.ledger.checkpoint()
        monkeypatch.setattr(questions, "KEYS_AT_ONCE", 10)
        [found] = service.ledger.ask("instances", [], [], 5, True)
    assert sorted(one["bindings"]["k"] for one in found) == [96, 97, 98, 99, 100]


def test_a_far_watermark_wakes_more_keys_than_are_loaded_at_once(tmp_path):
    with closing(Direct(tmp_path, SimpleNamespace(text=UNANSWERED, tables={}, step=0), memory=1)) as service:
        service.post(*(event("ask", k // 1000, k=k) for k in range(7000)))
        assert service.answer_to(event("reply", 7, k=6999), event("noise", 100))["recognized"] == 6999


SWITCHED = """
chronicle switched[?u] { event(login[user=?u, ip=?a], A) event(login[user=?u, ip=?b], B) B - A in ]0, 1h] ?a < ?b }
chronicle steady[?u] { event(login[user=?u], T) noevent(switched[?u], (T - 5, through T)) }
"""


@pytest.mark.parametrize("size", [7, 100, 2000])
def test_a_key_past_its_budget_is_set_aside_alone_in_any_batches_and_comes_back(tmp_path, size):
    def login(time, user, ip):
        return event("login", time, user=user, ip=ip)

    scenario = SimpleNamespace(text=SWITCHED, tables={}, step=0)
    with closing(Direct(tmp_path, scenario, budget=Budget(work=100_000), workers=2)) as service:
        flood = [login(n / 10, "bot", 0) for n in range(1900)] + [login(200, "ann", 1), login(201, "ann", 2)]
        for some in pieces(flood, size):
            service.post(*some)
        assert {(one.name, one.key) for one in health.set_aside(service.ledger)} == {
            ("switched", '"bot"'),
            ("steady", '"bot"'),
        }
        service.restart()
        service.post(login(300, "bot", 1), login(301, "bot", 2))
        service.post(login(20_000, "bot", 1), login(20_001, "bot", 2))
        assert health.set_aside(service.ledger) == []
        found = [json.loads(one) for one in service.finish(30_000 * SECOND)]
    assert sorted((*one["args"], one["time"]) for one in found if one["chronicle"] == "switched") == [
        ("ann", 201),
        ("bot", 20_001),
    ]


def test_a_key_that_is_set_aside_is_named_and_the_service_starts_again(serve):
    rule = "chronicle twice[?k] { event(a[k=?k], T) event(a[k=?k], U) U - T in ]0, 60] noevent(b[k=?k], (U, U + 1)) }"
    server = serve("--budget=0.02", rules=rule)
    server.send_events(*(event("a", n / 100, k="flood", text="x" * 1000) for n in range(1900)))
    server.restart()
    report = server.ok("GET", "/health")
    assert [(one["chronicle"], one["key"]) for one in report["set_aside"]] == [("twice", "flood")]
    assert report["problems"][0].startswith("twice has set a key aside: the key 'flood' is past its budget")
    assert server.metrics()['chronicle_set_aside{chronicle="twice",key="flood"}'] == 1
    server.send_events(event("a", 20, k="calm"), event("a", 21, k="calm"))
    assert [one["args"] for one in server.clock(30)["recognitions"]] == [["calm"]]
    assert server.delete("/chronicles/rules.crs").status_code == 204
    assert server.ok("GET", "/health")["status"] == "ok"


def test_a_key_that_outgrows_the_memory_is_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr("chronicle.runtime.memory._LEAST_FOR_A_KEY", 200_000)
    with closing(Direct(tmp_path, SimpleNamespace(text=UNANSWERED, tables={}, step=0), memory=1)) as service:
        service.post(
            *(event("reply", 1, k="flood") for _ in range(1000)),
            event("ask", 1, k="flood"),
            event("ask", 1, k=1),
        )
        assert "more events than fit" in health.suspended(service.ledger)["unanswered"]
        assert [json.loads(one)["args"] for one in service.finish(100 * SECOND)] == [[1]]


def test_a_rule_waits_only_for_the_sources_of_its_own_types(tmp_path, monkeypatch):
    slow_rule = SILENT.replace("silent", "lagging").replace("beat", "pulse")
    service = Simulation(tmp_path, monkeypatch, SILENT + slow_rule)
    with closing(service.folder):
        for second in range(160):
            service.post(
                *(beat(service.now, host) for host in ("alive", "dead")[: 1 + (second < 20)]), source="fast"
            )
            pulses = [beat(service.now - 90, host) | {"type": "pulse"} for host in ("well", "gone")]
            service.post(*pulses[: 1 + (second < 20)], source="slow")
            service.wait(1)
            if second == 100:
                service.restart(0)
        # Each comes the timeout and the margin after its last beat has arrived.
        assert sorted(service.alerts()) == [(49, "dead"), (49, "gone")]
        assert service.alerts("retracted") == []
        revision.revise(service.ledger)
        assert service.ledger.tally["revisions", ""] == 0
