import json
import subprocess

import pytest

import chronicle
from chronicle.forecast import train
from tests.forecast.test_model import UNBOOSTED
from tests.service.conftest import receiver, serve  # noqa: F401
from tests.service.harness import COMMAND, event, eventually

RULES = "chronicle paid[?order] { event(placed[order=?order], T0) event(payment[order=?order], T1) T1 - T0 in [0, 10] }"


def history(orders=200):
    """An order that is confirmed is paid 4 seconds later, and no other is."""
    events = []
    for order in range(orders):
        events.append(event("placed", 20 * order, order=order))
        if order % 4 == 0:
            events += [
                event("confirmed", 20 * order + 2, order=order),
                event("payment", 20 * order + 6, order=order),
            ]
    return events


def forecasts(server, **params):
    return {one["args"][0]: one for one in server.ok("GET", "/forecasts", params=params)["forecasts"]}


def announced(server):
    return [record for _, kind, record in server.announcements() if kind == "forecast"]


def test_forecasts_follow_the_stream_and_are_announced_once(serve, receiver):  # noqa: F811
    server = serve(
        "--clock=events",
        "--workers=0",
        f"--webhook={receiver.url}/slack#format=slack&chronicle=paid",
        rules=RULES,
    )
    assert "POST /forecasts/model" in server.ok("GET", "/forecasts")["reasons"]["paid"]
    assert "never has an open instance" in server.post("/forecasts/model?within=10").json()["detail"]
    server.send_events(*history())
    assert server.ok("POST", "/forecasts/model?within=10&threshold=0.8")["examples"]["paid"] > 250

    server.send_events(event("placed", 5000, order="x"), event("placed", 5002, order="y"))
    assert forecasts(server)["y"]["probability"] == pytest.approx(0.25, abs=0.03)
    confirmation = server.send_events(event("confirmed", 5002, order="x"))  # at a time that it has passed
    likely = forecasts(server, where="order:x")
    assert list(likely) == ["x"]
    assert (likely["x"]["probability"] > 0.9, likely["x"]["interval"]) == (True, [5006, 5006])
    assert "confirmed" in json.dumps(likely["x"]["drivers"])
    eventually(lambda: any("paid[x] forecast" in body["text"] for body in receiver.bodies("/slack")))

    server.restart()
    assert forecasts(server, where="order:x") == likely
    server.delete(f"/events/{confirmation['first_seq']}").raise_for_status()
    assert forecasts(server)["x"]["probability"] < 0.5
    assert [one["args"] for one in announced(server)] == [["x"]]
    server.clock(5020)
    assert forecasts(server) == {}

    model = server.get("/forecasts/model").content
    server.delete("/forecasts/model").raise_for_status()
    assert server.get("/forecasts/model").status_code == 404
    assert server.ok("PUT", "/forecasts/model", content=model)["within"] == "10"
    rows = "".join(f"{one['time']},{one['type']},{one['order']}\n" for one in history())
    trained = server.ok("POST", "/forecasts/model?within=8&time_field=at", content=f"at,type,order\n{rows}")
    assert trained["within"] == "8"
    for wrong in (
        "within=soon",
        "within=0",
        "within=8&treshold=1",
        "within=8&threshold=2",
        "within=8&ignore=nothing",
    ):
        assert server.post(f"/forecasts/model?{wrong}").status_code == 422
    assert server.put("/forecasts/model", content=json.dumps({"within": 1})).status_code == 422
    server.upload(RULES.replace("10", "11"))
    assert "changed" in server.ok("GET", "/forecasts")["reasons"]["paid"]


def test_times_in_fields_are_read_in_the_zone_of_the_service(serve):  # noqa: F811
    rules = RULES.replace("placed[order=?order]", "placed[order=?order, due=?due] where time(?due) < T0")
    rules += "\nstate settled[?o] { initiated { event(payment[order=?o], T) } }"
    server = serve("--clock=events", "--workers=0", "--timezone=Asia/Tokyo", rules=rules)
    due = {"due": "1970-01-01 08:00"}  # before every event in Tokyo, and after them all in UTC
    events = [one | due for one in history()]
    server.send_events(*events, event("placed", 5000, order="x", **due))
    assert server.ok("POST", "/forecasts/model?within=10", json=events)["examples"]["paid"] > 250
    assert server.ok("POST", "/forecasts/model?within=10")["examples"]["paid"] > 250
    assert list(forecasts(server)) == ["x"]
    assert forecasts(server, chronicle="settled")["x"]["bindings"] == {"o": "x"}


def test_disorder_makes_forecasts_wait_for_the_watermark_if_starting_again_is_dear(serve):  # noqa: F811
    server = serve("--clock=events", "--workers=0", "--lateness=0.25", rules=RULES)
    model = train(chronicle.compile(RULES), history(), 10, settings=UNBOOSTED)
    server.ok("PUT", "/forecasts/model", content=model.dumps())
    server.send_events(*[event("noise", 1)] * 11_000, event("placed", 2, order="x"))
    assert list(forecasts(server)) == ["x"]
    server.send_events(event("placed", 2, order="y"))
    assert forecasts(server) == {}
    server.clock(3)
    assert list(forecasts(server)) == ["x", "y"]


def test_uncertain_events_are_weighed_revised_and_recovered(serve):  # noqa: F811
    rules = """
    state open[?k] { initiated { event(on[k=?k], T) }  terminated { event(off[k=?k], T) } }
    chronicle entry[?k] { event(step[k=?k], T)  hold(open[?k], T) }
    """
    server = serve("--clock=events", "--lateness=0", "--probability-field=p", "--threshold=0.3", rules=rules)
    answer = server.send_events(
        event("on", 1, k=1, p=0.8), event("off", 2, k=1, p=7), event("on", 3, k=1, p=0.5)
    )
    reason, text = "'p' is a probability from 0 to 1, not 7", '{"type":"off","time":2,"k":1,"p":7}'
    assert answer["rejected"] == [{"index": 1, "line": 1, "reason": reason, "text": text}]
    server.clock(4)
    server.restart()
    server.send_events(event("step", 5, k=1, p=0.5))
    server.clock(6)
    assert [one["probability"] for one in server.recognitions()] == [0.45]
    assert [one["probability"] for one in server.ok("GET", "/states")["states"]] == [0.9]
    server.send_events(event("off", 4, k=1, p=0.2))
    assert [one["probability"] for one in server.recognitions()] == [0.36]
    refused = server.put("/chronicles/more.crs", content="chronicle c { event(a, T) merge 5 }")
    assert (refused.status_code, "`merge` cannot be computed exactly" in refused.text) == (422, True)
    server.stop()
    again = subprocess.run(
        [*COMMAND, "serve", f"--data={server.data}", "--port=0"], capture_output=True, text=True, timeout=60
    )
    assert "was made with --probability-field p --threshold 0.3" in again.stderr
