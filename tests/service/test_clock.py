"""The clock against a real server and the real wall clock. `test_producers.py` has the rest, on a simulated one."""

from datetime import UTC, datetime, timedelta

import pytest

from .harness import UNANSWERED, event, eventually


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
