"""Queries, server-sent events and webhooks."""

import base64
import hmac
import json
import socket
from http.server import BaseHTTPRequestHandler

import pytest

from chronicle.service.delivery.webhooks import signing_key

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
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == "v1," + base64.b64encode(hmac.digest(b"hush", signed, "sha256")).decode()
        )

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
    eventually(lambda: len(receiver.taken) == 4)
    assert [one["text"].removeprefix("pump[a&amp;b]:running ") for one in receiver.bodies("/slack")] == [
        "started (time 1)",
        "ended (time 9)",
        "end retracted (time 9)",
        "start retracted (time 1)",
    ]


class Busy(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(429)
        self.send_header("Retry-After", "120")
        self.end_headers()


def logged(server, start):
    lines = eventually(lambda: [line for line in server.log.read_text().splitlines() if start in line])
    return json.loads(lines[0])


def test_a_receiver_gets_the_pause_that_it_asks_for(serve, receiver):
    receiver.RequestHandlerClass = Busy
    server = serve("--webhook", receiver.url, rules=LOUD)
    server.send_events(event("shout", 1, k=1))
    assert logged(server, "webhook failed")["retry_in"] == 120


def test_a_webhook_that_cannot_be_served_says_so(serve, receiver, tmp_path):
    server = serve("--webhook", receiver.url, env={"SSL_CERT_FILE": str(tmp_path / "missing.pem")})
    assert logged(server, "cannot deliver")["level"] == "error"


def test_a_secret_in_base64_is_read_whole_or_refused():
    assert signing_key("whsec_aHVzaA==") == signing_key("whsec_aHVzaA") == signing_key("hush") == b"hush"
    for wrong in ("whsec_", "whsec_a", "whsec_my-own_words"):
        with pytest.raises(ValueError, match="--webhook-secret"):
            signing_key(wrong)
