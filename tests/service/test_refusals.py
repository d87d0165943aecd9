"""Receivers that refuse an alert, go away, or take only so many."""

import json
from contextlib import closing
from itertools import pairwise

import httpx
import jsonschema

from chronicle.service.delivery.routes import parse
from chronicle.service.store import Folder, deliveries
from chronicle.service.store.output import Announcement

from .harness import event, eventually

RULES = """
chronicle loud[?k] { event(shout[k=?k], T) }
chronicle rare[?k] { event(whisper[k=?k], T) }
"""
TAKEN = 200, "ok", {}


def shout(server, *keys, **fields):
    server.send_events(*(event("shout", 1, k=k, **fields) for k in keys))


def keys(receiver, path="/"):
    return [body["args"][0] for body in receiver.bodies(path)]


def webhook(server, number=1):
    return server.ok("GET", "/webhooks")["webhooks"][number - 1]


def refused(server, number=1, **params):
    page = server.ok("GET", f"/webhooks/{number}/refused", params=params)
    return [(one["record"]["args"][0], one["reason"]) for one in page["refused"]]


def metric(server, name, receiver):
    return server.metrics()[
        f'chronicle_webhook_{name}{{webhook="1:{httpx.URL(receiver.url).netloc.decode()}"}}'
    ]


def test_a_refused_alert_is_kept_and_can_be_sent_again(serve, receiver):
    def picky(path, body):
        [k] = json.loads(body)["args"]
        return (k, f"Cannot POST\n{path}", {}) if isinstance(k, int) else TAKEN

    receiver.respond = picky
    server = serve("--webhook", f"{receiver.url}/s3cret-path", rules=RULES)
    shout(server, "first", 400, 409, 413, 422, "last")
    eventually(lambda: len(receiver.taken) == 2)
    assert keys(receiver, "/s3cret-path") == ["first", "last"]
    assert server.logged("alert refused")["cause"] == "status 400: Cannot POST ***"
    server.ok("DELETE", "/recognitions", params={"until": 9})
    assert server.stop() == 0
    server.start()
    assert refused(server) == [(k, f"status {k}: Cannot POST ***") for k in (400, 409, 413, 422)]
    assert (metric(server, "refused", receiver), webhook(server)["status"]) == (4, "ok")
    page = server.ok("GET", "/webhooks/1/refused", params={"limit": 3})
    schema = server.ok("GET", "/openapi.json")
    jsonschema.validate(page, {"$ref": "#/components/schemas/RefusedAlerts", **schema})
    assert [k for k, _ in refused(server, after=page["next"])] == [422]

    receiver.respond = lambda *_: (400, "still no", {})
    assert server.ok("POST", "/webhooks/1/refused/retry", params={"seq": 2}) == {"retrying": 1}
    eventually(lambda: refused(server)[0] == (400, "status 400: still no"))
    assert server.ok("DELETE", "/webhooks/1/refused", params={"seq": [3, 99]}) == {"deleted": 1}
    receiver.respond = lambda *_: (503, "", {})
    assert server.ok("POST", "/webhooks/1/refused/retry") == {"retrying": 3}
    server.restart()
    receiver.respond = lambda *_: TAKEN
    eventually(lambda: webhook(server)["refused"] == 0)
    assert (keys(receiver, "/s3cret-path")[2:], refused(server)) == ([400, 413, 422], [])
    assert server.get("/webhooks/2/refused").status_code == 404
    assert server.delete("/webhooks/1/refused?seqs=1").status_code == 422
    assert "s3cret" not in server.log.read_text() + server.get("/webhooks").text


def test_too_large_goes_without_evidence_and_endless_refusals_show(serve, receiver):
    receiver.respond = lambda path, body: (413, "", {}) if len(body) > 1000 else TAKEN
    server = serve("--webhook", receiver.url, rules=RULES)
    shout(server, "large", padding="x" * 1000)
    [body] = eventually(lambda: receiver.bodies("/"))
    [whole] = server.recognitions()
    del whole["events"], whole["event_seqs"]
    assert (body, refused(server)) == ({"event": "recognized", **whole, "evidence_omitted": True}, [])

    receiver.respond = lambda *_: (400, "bad signature", {})
    shout(server, *range(10))
    eventually(lambda: webhook(server)["refused"] == 10)
    assert webhook(server)["reason"] == "10 refusals in a row; status 400: bad signature"


def test_a_wrong_address_or_password_keeps_the_backlog(serve, receiver):
    answers = {"/401": 401, "/403": 403, "/404": 404, "/302": 302, "/slack": 400}
    receiver.respond = lambda path, _: (answers[path], "invalid_token", {})
    hooks = [path + "#format=slack" * (path == "/slack") for path in answers]
    server = serve(*(f"--webhook={receiver.url}{hook}" for hook in hooks), rules=RULES)
    assert server.post("/webhooks/1/skip").status_code == 409
    shout(server, 1, 2, 3)
    eventually(lambda: all(webhook(server, n)["status"] == "stuck" for n in range(1, 6)))
    listed = server.ok("GET", "/webhooks")["webhooks"]
    assert [(one["reason"], one["backlog"], one["refused"]) for one in listed] == [
        (f"status {status}: invalid_token", 3, 0) for status in answers.values()
    ]
    assert metric(server, "stuck", receiver) == 1
    server.ok("POST", "/webhooks/2/skip")
    assert eventually(lambda: refused(server, 2)) == [(1, "skipped after status 403: invalid_token")]

    receiver.respond = lambda *_: TAKEN
    eventually(lambda: all(webhook(server, n)["backlog"] == 0 for n in range(1, 6)))
    assert [keys(receiver, path) for path in ("/401", "/403", "/404", "/302")] == [
        [1, 2, 3],
        [2, 3],
        [1, 2, 3],
        [1, 2, 3],
    ]
    assert receiver.bodies("/slack")[0]["text"].startswith("3 alerts")
    assert {one["status"] for one in server.ok("GET", "/webhooks")["webhooks"]} == {"ok"}


def test_gone_turns_a_webhook_off_and_nothing_is_lost(serve, receiver):
    receiver.respond = lambda *_: (410, "channel_is_archived", {})
    server = serve("--webhook", receiver.url, rules=RULES)
    shout(server, 1, 2)
    assert server.logged("webhook is off")["level"] == "error"
    receiver.respond = lambda *_: TAKEN
    server.restart()
    shout(server, 3)
    assert server.ok("DELETE", "/recognitions", params={"until": 9}) == {"deleted": 3}
    server.ok("DELETE", "/events/2")
    assert server.found() == []
    off = webhook(server)
    assert (off["status"], off["reason"], off["position"]) == ("off", "status 410: channel_is_archived", 0)
    assert (metric(server, "off", receiver), len(receiver.arrivals)) == (1, 1)

    server.kill()
    server.options += ["--webhook", f"{receiver.url}/moved#after=0"]
    server.start()
    server.ok("POST", "/webhooks/1/resume")
    eventually(lambda: len(receiver.taken) == 8)
    assert [(one["event"], *one["args"], one["seq"]) for one in receiver.bodies("/")] == [
        ("recognized", 1, 1),
        ("recognized", 2, 2),
        ("recognized", 3, 3),
        ("retracted", 2, 4),
    ]
    assert receiver.bodies("/moved") == receiver.bodies("/")
    assert webhook(server)["status"] == "ok"


def test_a_problem_names_the_webhook_but_not_its_path():
    [hook] = parse(["https://user:password@example.org/s3cret"])
    assert hook.problem is None
    hook.stuck = "status 404"
    assert hook.problem == "webhook 1:example.org is stuck (status 404)"
    hook.off = "status 410"
    assert hook.problem == "webhook 1:example.org is off (status 410); POST /webhooks/1/resume turns it on"


def test_slack_gets_a_burst_as_a_summary_and_one_post_a_second(serve, receiver):
    hooks = [f"--webhook={receiver.url}/#format=slack{more}" for more in ("", "&chronicle=rare")]
    server = serve(*hooks, rules=RULES)
    server.send_events(*(event("shout", n, k=n) for n in range(200)), event("whisper", 200, k="<!here>"))
    eventually(lambda: len(receiver.taken) == 2)
    summary, single = sorted(body["text"] for body in receiver.bodies("/"))
    assert single == "rare[&lt;!here&gt;] recognized (time 200)"
    assert summary.splitlines() == [
        "201 alerts (seq 1 to 201)",
        *(f"loud[{n}] recognized (time {n})" for n in range(9)),
        single,
        "and 191 more: 191 loud recognized",
    ]
    server.send_events(event("shout", 201, k=1))
    eventually(lambda: len(receiver.taken) == 3)
    assert all(later - earlier >= 1 for earlier, later in pairwise(receiver.arrivals))


def test_a_refused_summary_counts_as_all_its_alerts(serve, receiver):
    receiver.respond = lambda *_: (400, "no_text", {})
    server = serve(f"--webhook={receiver.url}/#format=slack", rules=RULES)
    shout(server, *range(33))
    eventually(lambda: webhook(server)["refused"] == 33)
    assert webhook(server)["reason"] == "33 refusals in a row; status 400: no_text"


def test_what_is_kept_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(deliveries, "MAX_REFUSED", 3)
    monkeypatch.setattr(deliveries, "MAX_REFUSED_BYTES", 100)
    with closing(Folder(tmp_path)) as folder:
        store = folder.writing.deliveries

        def keep(key, seqs, size):
            return store.keep_refused(
                key, [Announcement(n, "recognized", "a", 0, b"x" * size) for n in seqs], ""
            )

        assert keep("other", [1], 1) == []
        assert keep("hook", range(1, 6), 10) == [1, 2]
        assert keep("hook", [6], 85) == [3, 4]
        assert [one.alert.seq for one in store.refused("hook", 0, 10)] == [5, 6]
        assert store.count_refused("other") == 1
