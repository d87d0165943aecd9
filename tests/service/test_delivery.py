"""Queries, server-sent events and webhooks."""

import json
import socket
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from chronicle.service.delivery import signing
from chronicle.service.delivery.posting import retry_after

from .harness import PAIR, UNANSWERED, event, eventually

LOUD = 'chronicle loud[?k] { event(shout[k=?k], T) meta { severity = high, text = "{?k} shouts" } }'


def test_queries_filter_and_page(serve):
    server = serve(rules=PAIR + LOUD)
    keys = ["ann", "42", 'a"b,:c', True, "ann2"]
    server.send_events(*(event("shout", n // 2, k=keys[n % 5]) for n in range(20)))
    server.send_events(event("a", 3, k=42), event("b", 4, k=42))
    everything = server.recognitions()
    assert [one["time"] for one in everything] == sorted([n // 2 for n in range(20)] + [4])

    def paged(**params):
        page = server.ok("GET", "/recognitions", params={"limit": 4, **params})
        return page["recognitions"] + (paged(**{**params, "after": page["next"]}) if page["next"] else [])

    assert paged() == paged(order="newest")[::-1] == paged(chronicle=["loud", "pair"]) == everything
    assert [one["seq"] for one in paged(after=0)] == list(range(1, 22))
    assert [one["time"] for one in paged(since=3, until="1970-01-01T01:00:04+01:00")] == [3, 3, 4, 4, 4]
    assert [len(paged(where=f"k:{k}")) for k in ("ann", 42, 'a"b,:c', "true", 4)] == [4, 5, 4, 4, 0]
    assert server.found(chronicle="pair", where="k:42") == [("pair", 42, 4)]
    for wrong in ("limit=10001", "limit=0", "after=x", "since=soon", "where=ann", "chronicles=pair"):
        refusal = server.get(f"/recognitions?{wrong}")
        assert (refusal.status_code, wrong.partition("=")[0] in refusal.json()["detail"]) == (422, True)

    assert server.ok("DELETE", "/recognitions", params={"until": 7}) == {"deleted": 17}
    server.send_events(event("noise", 0))  # a revision finds them again, but must not announce them
    assert server.recognitions() == everything[17:]


def test_a_stream_resumes_with_no_gap(serve):
    server = serve(rules=LOUD)
    server.send_events(event("shout", 0, k=0))
    with server.following() as messages:
        server.send_events(event("shout", 1, k="line\nbreak"))
        seq, kind, record = next(messages)
        assert (seq, kind, record["args"]) == (2, "recognized", ["line\nbreak"])
        assert server.stop() == 0
        assert list(messages) == []
    server.start()
    server.send_events(*(event("shout", 2, k=k) for k in range(1200)))
    with server.following({"Last-Event-ID": "2"}, after=0) as messages:
        assert [next(messages)[0] for _ in range(1200)] == list(range(3, 1203))


def test_webhooks_get_all_they_asked_for_whatever_befalls(serve, receiver):
    hooks = ["/all", "/stuck", "/asks#chronicle=unanswered", "/slack#format=slack&meta=severity:high"]
    options = [word for hook in hooks for word in ("--webhook", receiver.url + hook)]
    server = serve(*options, rules=LOUD + UNANSWERED, env={"CHRONICLE_WEBHOOK_SECRET": "hush"})
    receiver.status = 500
    server.send_events(event("shout", 1, k="<!channel>"), event("ask", 2, k=1))
    server.clock(50)
    eventually(lambda: receiver.refused > 3)
    server.restart()
    server.send_events(event("reply", 3, k=1))
    receiver.status = 200
    eventually(lambda: len(receiver.taken) == 6)
    assert [(one["event"], one["seq"]) for one in receiver.bodies("/all")] == [
        ("recognized", 1),
        ("recognized", 2),
        ("retracted", 3),
    ]
    assert receiver.bodies("/asks") == receiver.bodies("/all")[1:]
    assert receiver.bodies("/slack")[0]["text"].endswith("&lt;!channel&gt; shouts")
    for _, headers, body in receiver.taken:
        assert Webhook("hush").verify(body, dict(headers)) == json.loads(body)

    assert server.stop() == 0
    server.start()
    server.send_events(event("shout", 60, k=2))
    eventually(lambda: len(receiver.bodies("/all")) > 3)
    assert [one["seq"] for one in receiver.bodies("/all")] == [1, 2, 3, 4]
    assert "/slack" not in server.log.read_text() + server.get("/metrics").text


def test_a_subscriber_that_never_reads_holds_up_nobody(serve):
    server = serve(rules=LOUD)
    with socket.create_connection(("127.0.0.1", server.port)) as deaf, server.following() as messages:
        deaf.sendall(b"GET /recognitions/stream?after=0 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for time in range(10):
            server.send_events(*[event("shout", time, k=1, padding="x" * 20_000)] * 100)
        assert [next(messages)[0] for _ in range(1000)][-1] == 1000


def test_slack_is_told_a_states_value_and_which_end_is_retracted(serve, receiver):
    rules = """state pump[?k]:running {
        initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }"""
    server = serve("--webhook", f"{receiver.url}/slack#format=slack", rules=rules)
    server.send_events(event("up", 1, k="a&b"), event("down", 9, k="a&b"))
    server.clock(50)
    server.ok("DELETE", "/events/2")
    server.ok("DELETE", "/events/1")

    def alerts():
        lines = [line for one in receiver.bodies("/slack") for line in one["text"].splitlines()]
        return [line for line in lines if " alerts (seq " not in line]

    eventually(lambda: len(alerts()) == 4)
    assert [line.removeprefix("pump[a&amp;b]:running ") for line in alerts()] == [
        "started (time 1)",
        "ended (time 9)",
        "end retracted (time 9)",
        "start retracted (time 1)",
    ]


def test_a_receiver_gets_the_pause_that_it_asks_for(serve, receiver):
    receiver.respond = lambda *_: (429, "", {"Retry-After": "120"})
    server = serve("--webhook", receiver.url, rules=LOUD)
    server.send_events(event("shout", 1, k=1))
    assert server.logged("webhook failed")["retry_in"] == 120
    assert server.ok("GET", "/webhooks")["webhooks"][0]["status"] == "stuck"
    receiver.respond = lambda *_: (200, "", {})
    server.ok("POST", "/webhooks/1/resume")
    eventually(lambda: receiver.taken)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("Sun, 01 Mar 2026 08:02:00 GMT", 120),
        ("Sunday, 01-Mar-26 08:02:00 GMT", 120),
        ("Sun Mar  1 08:02:00 2026", 120),
        ("Sun, 01 Mar 2026 07:00:00 GMT", 0),
        ("9" * 5000, 3600),
        ("soon", 0),
        ("", 0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert retry_after(header, datetime(2026, 3, 1, 8, tzinfo=UTC).timestamp()) == seconds


def test_a_webhook_that_cannot_be_served_says_so(serve, receiver, tmp_path):
    server = serve("--webhook", receiver.url, env={"SSL_CERT_FILE": str(tmp_path / "missing.pem")})
    assert server.logged("cannot deliver")["level"] == "error"


@pytest.mark.parametrize(
    "secret", ["whsec_aHVzaA==", "whsec_aHVzaA", "aHVzaA==", "aHVzaA", "hush", "0f" * 32]
)
def test_the_library_verifies_with_the_same_secret(secret):
    headers = signing.headers(signing.signing_key(secret), "id", b'{"k": 1}')
    assert Webhook(secret).verify(b'{"k": 1}', headers) == {"k": 1}


def test_a_secret_that_is_not_base64_is_verified_as_bytes(serve, receiver):
    secret = "my-own wörds"
    server = serve("--webhook", receiver.url, "--webhook-secret", secret, rules=LOUD)
    server.send_events(event("shout", 1, k=1))
    [(_, headers, body)] = eventually(lambda: receiver.taken)
    assert Webhook(secret.encode()).verify(body, dict(headers))["args"] == [1]
    assert "UTF-8 bytes" in server.logged("not base64")["message"]


def test_a_secret_marked_as_base64_must_be_that():
    for wrong in ("whsec_", "whsec_a", "whsec_my-own_words"):
        with pytest.raises(ValueError, match="--webhook-secret"):
            signing.signing_key(wrong)
