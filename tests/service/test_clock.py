"""The clock against a real server and the real wall clock. `test_producers.py` has the rest, on a simulated one."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from .harness import PAIR, UNANSWERED, event, eventually
from .simulation import SILENT, beat


@pytest.mark.parametrize("mode", ["auto", "wall"])
def test_an_absence_fires_on_a_quiet_stream(serve, mode):
    server = serve("--clock", mode, "--lateness", "100ms", rules=UNANSWERED.replace("30", "200ms"))
    server.send_events({"type": "ask", "k": 1})
    [found] = eventually(server.recognitions)
    assert datetime.fromisoformat(found["time"]) - datetime.fromisoformat(found["start"]) == timedelta(
        seconds=0.2
    )
    server.restart()
    assert server.recognitions() == [found]


def test_moving_the_clock(serve):
    server = serve(rules=UNANSWERED)
    server.send_events(event("ask", 10, k=1))
    assert server.clock(39)["recognized"] == 0
    assert server.ok("POST", "/clock", content='{"time": 40}')["recognized"] == 1
    server.restart()
    assert server.clock(20)["watermark"] == 40
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    for wrong in ({"time": tomorrow}, {"time": "soon"}, {"time": True}, {"tim": 1}, [1]):
        assert server.post("/clock", json=wrong).status_code == 422
    assert server.ok("POST", "/clock", json={"time": tomorrow, "force": True})["watermark"] > 1e9


def test_a_time_zone_reaches_every_time(serve):
    rule = "chronicle overdue[?k] { event(done[k=?k, job.due=?due], T) T > time(?due) }"
    server = serve("--timezone", "+01:00", rules=rule)
    for zone in ({}, {"timezone": "+03:00"}, {"timezone": "-03:00"}):
        dues = {"missed": "2026-03-01 10:00", "met": "2026-03-01 11:00"}
        server.send_events(
            *(event("done", "2026-03-01 10:30", k=k, job={"due": dues[k]}) for k in dues), **zone
        )
    assert server.found() == [
        ("overdue", "missed", f"2026-03-01T{hour}:30:00Z") for hour in ("07", "09", "13")
    ]
    assert len(server.found(until="2026-03-01 10:00")) == 1
    assert server.clock("2026-03-01 20:00")["watermark"] == "2026-03-01T19:00:00Z"


def sources(server):
    return {one.pop("name"): one for one in server.ok("GET", "/sources")["sources"]}


@pytest.mark.parametrize("late", [90, -3600, 3600])
def test_a_feed_with_a_wrong_clock_dies_and_is_reported(serve, late):
    server = serve("--lateness", "500ms", rules=SILENT.replace("25", "1"))
    while not sources(server).get("plant", {}).get("offset"):
        server.send_events(beat(last := round(time.time() - late, 3), "web"), source="plant")
        time.sleep(0.2)
    assert eventually(server.found)[-1] == ("silent", "web", pytest.approx(last + 1))
    assert sources(server)["plant"]["offset"] == pytest.approx(late, abs=20)
    assert server.metrics()['chronicle_source_offset_seconds{source="plant"}'] == pytest.approx(late, abs=20)
    health = server.ok("GET", "/health")
    assert (health["status"], "'plant'" in health["problems"][0]) == ("degraded", True)
    server.ok("DELETE", "/sources/plant")
    server.restart()
    assert (server.ok("GET", "/health")["status"], sources(server)) == ("ok", {})
    assert server.delete("/sources/plant").status_code == 404


def test_a_slower_source_sets_the_watermark_back(serve):
    state = "state up[?h] { initiated { event(beat[host=?h], T) } }"
    server, now = serve("--lateness", "100ms", rules=SILENT + state), time.time()
    server.send_events(beat(now, "near"), source="fast")
    states = eventually(lambda: server.ok("GET", "/states")["states"])
    assert server.send_events(beat(now - 58, "far"), source="slow")["late"] == 0
    server.restart()
    assert server.found() == []
    assert server.ok("GET", "/health")["watermark"] < now - 25
    assert states[0] in server.ok("GET", "/states")["states"]  # announced, and so it stands
    assert sources(server)["slow"]["holds_up"] == pytest.approx(58, abs=20)


def test_only_json_without_any_time_is_stamped(serve):
    server = serve(rules=PAIR)
    for body, cause in [
        ("when,type,k\n1,a,1\n", "time"),
        ("time,type,k\n,a,1\n", "'time' is empty"),
        ("2026-12-29 00:00:20 WARN failed password for root\n" * 3, "plain log"),
    ]:
        refused = server.post("/events", content=body)
        assert (refused.status_code, cause in refused.json()["detail"]) == (422, True), refused.text
    assert server.ok("POST", "/events", content="time,type,k\n1,a,1\n2,b,1\n")["recognized"] == 1
    assert server.send_events({"type": "a", "k": 2})["stamped"] == 1
    assert {name: one["state"] for name, one in sources(server).items()} == {
        "http": "history",
        "http (stamped)": "live",
    }


def test_a_mistaken_request_can_be_taken_back(serve):
    server = serve(rules=PAIR + UNANSWERED)
    server.send_events(event("ask", 10, k=1))
    mistake = server.send_events(event("a", 1000, k=1), event("b", 1001, k=1))
    assert mistake["recognized"] == 2
    taken_back = server.ok("DELETE", "/events", params={"from": mistake["first_seq"], "to": 3})
    assert (taken_back["retracted"], server.found(), server.ok("GET", "/health")["watermark"]) == (2, [], 5)
    assert (
        server.delete("/events?from=3&to=2").status_code == server.delete("/events?from=1").status_code == 422
    )
    assert server.delete("/events?from=1&to=4").status_code == 404
