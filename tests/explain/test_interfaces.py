"""The command and the route."""

import json

from tests.service.conftest import serve  # noqa: F401
from tests.service.harness import BRIEF_RETENTION, MIXED, UNANSWERED, command, event, eventually, stream


def test_the_command(tmp_path):
    (tmp_path / "r.crs").write_text(UNANSWERED)
    call = ("explain", tmp_path / "r.crs", "-", "--where")
    done = command(
        *call, "k=007", "--at", 31, "--until", "oo", "--format", "json", input="time,type,k\n1,ask,007\n"
    )
    assert json.loads(done.stdout)["summary"] == "`unanswered` with k=007 was recognized once at 31."
    wrong = command(*call, "key=1", input="")
    assert (wrong.returncode, wrong.stdout) == (2, "")
    assert "has no variable ?key" in wrong.stderr


def test_the_route_explains_the_revised_history(serve):  # noqa: F811
    server = serve(rules=MIXED + UNANSWERED)

    def why(chronicle, **params):
        return server.ok("GET", "/explain", params={"chronicle": chronicle, **params})

    assert why("pair")["summary"] == "`pair` was not recognized."
    server.send_events(*stream(60), event("ask", 60, k=1))
    assert "still pending until 90" in why("unanswered")["misses"][0]["summary"]
    server.send_events(event("ask", 50_000, k=2))
    server.clock(100_000)
    for name in ("pair", "lonely", "busy", "unanswered"):
        announced = server.recognitions(chronicle=name)
        assert why(name)["count"] == len(announced) > 0
        assert why(name, at=announced[-1]["time"])["results"][0]["time"] == announced[-1]["time"]
    late = server.send_events(event("reply", 70, k=1))
    assert why("unanswered", where="k:1", at=90)["misses"][0]["summary"].endswith("spoilt by `reply` at 70")
    server.ok("DELETE", f"/events/{late['first_seq']}")
    assert why("unanswered", where="k:1")["count"] == 1
    for params in (
        {},
        {"chronicle": "pari"},
        {"chronicle": "pair", "where": "x:1"},
        {"chronicle": "pair", "at": "?"},
    ):
        assert server.get("/explain", params=params).status_code == 422


def test_uncertain_events_are_explained_as_run_weighs_them(tmp_path, serve):  # noqa: F811
    events = [event("ask", 1, k=1, p=0.9), event("reply", 5, k=1, p=0.2), event("ask", 2, k=2, p=0.4)]
    (tmp_path / "r.crs").write_text(UNANSWERED)
    options = ("--until=oo", "--probability-field=p", "--format=json")
    done = command("explain", tmp_path / "r.crs", "-", *options, input="\n".join(map(json.dumps, events)))
    server = serve("--workers=0", "--probability-field=p", rules=UNANSWERED)
    server.send_events(*events)
    server.clock(100)
    for why in (json.loads(done.stdout), server.ok("GET", "/explain")):
        (found,), (missed,) = why["results"], why["misses"]
        assert found["summary"] == "Recognized at 31 for k=1, with probability 0.72"
        assert found["statements"][1]["detail"] == "in doubt: spoilt by `reply` at 5"
        assert missed["summary"] == "Missed at 32 for k=2, with probability 0.4, below the threshold of 0.5"


def test_the_route_knows_what_purged_events_did(serve):  # noqa: F811
    rules = """chronicle leak { event(drip, T) hold(valve:shut, T) cooldown 86400 }
    state fitted { initiated { event(valve, T) } }
    state wet { initiated { event(drip, T) hold(valve:shut, T) } expires 864000 }
    state faulty = fitted and wet"""
    server = serve("--workers=0", *BRIEF_RETENTION, rules=rules)
    server.send_events(event("valve", 1, value="shut"))
    for time in (1000, 2000):
        server.send_events(event("other", time))
        server.stop()  # which takes a checkpoint
        server.start()
    eventually(lambda: server.delete("/events/1").status_code == 410)
    server.send_events(event("drip", 9000), event("drip", 20_000))
    server.clock(20_001)
    server.stop()
    server.start()
    server.send_events(event("drip", 50_000), event("drip", 99_000))
    server.clock(100_000)

    def why(chronicle, at):
        return server.ok("GET", "/explain", params={"chronicle": chronicle, "at": at})

    assert why("leak", 99_000)["results"][0]["statements"][1]["detail"] == "`valve` was shut since 1"
    assert why("fitted", 99_000)["results"][0]["summary"] == "Held from 1 on"
    assert why("faulty", 99_000)["summary"] == "`faulty` held at 99000."
    assert "dropped by `cooldown`" in why("leak", 50_000)["misses"][0]["summary"]
