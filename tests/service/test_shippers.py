"""What docs/shippers.md promises. The bodies have each shipper's shape; the shippers are not run."""

import base64
import gzip
import json
import re
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from .harness import MIXED, PAIR, Server, pieces, stream, undisturbed

PAGE = (Path(__file__).parents[2] / "docs" / "shippers.md").read_text()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


# How each spells an event's type and time, and how it joins records.
SHAPES = {
    "Vector": (lambda type, time: {"type": type, "timestamp": time}, lines),
    "Fluent Bit": (lambda type, time: {"type": type, "date": time}, lines),
    "Logstash": (lambda type, time: {"event": {"action": type}, "@timestamp": time}, json.dumps),
}


def address(shipper):
    return re.search(r"/events\?[^\s\"]+", PAGE.partition(f"\n## {shipper}\n")[2])[0]


def dated(second):
    return f"2026-03-01T08:{second // 60:02}:{second % 60:02}Z"


def with_events_as_ids(records):
    """A record quotes its events as they were sent."""
    read = partial(json.loads, object_hook=lambda fields: fields.get("event_id", fields))
    return sorted(json.dumps(read(record)) for record in records)


@pytest.mark.parametrize("shipper", SHAPES)
def test_batches_sent_again_after_a_crash_count_once(serve, tmp_path, shipper):
    events = [{**e, "time": dated(e["time"]), "event_id": f"id{e['n']}"} for e in stream(300)]
    format_time, join = SHAPES[shipper]
    records = [{**format_time(e["type"], e["time"]), "k": e["k"], "event_id": e["event_id"]} for e in events]
    first, second, third = (gzip.compress(join(batch).encode()) for batch in pieces(records, 100))
    server = serve(rules=MIXED)

    def post(body):
        answer = server.ok("POST", address(shipper), content=body, headers={"Content-Encoding": "gzip"})
        return answer["accepted"], answer["duplicates"]

    assert post(first) == (100, 0)
    server.restart()
    assert [post(third), post(first), post(second)] == [(100, 0), (0, 100), (100, 0)]
    server.clock(dated(600))
    expected = undisturbed(tmp_path, MIXED, events, dated(600))
    assert len(expected) > 100
    assert with_events_as_ids(server.standing()) == with_events_as_ids(expected)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("shippers") / "data", "--lateness", "40000d")
    server.start()
    server.upload(PAIR + "chronicle seen[?subject, ?k] { event(ping[subject=?subject, k=?k], T) }")
    yield server
    server.close()


def test_fluent_bit_can_read_the_whole_answer(server):
    records = [{"type": type, "date": 1, "k": k} for k in range(100) for type in "ab"] + [{"date": 1}] * 100
    body = lines(records).encode() + b'{"type": "a", "date": 1, "log": "caf\xe9"}\n'
    response = server.post("/events", content=body, headers={"User-Agent": "Fluent-Bit"})
    assert (response.json()["accepted"], response.json()["recognized"]) == (200, 100)
    assert len(response.content) < 3500  # of 4,096 bytes, with the headers


def ping(id, subject="s"):
    return {
        "specversion": "1.0",
        "id": id,
        "source": "/x",
        "type": "ping",
        "time": dated(0),
        "subject": subject,
    }


def as_headers(attributes):
    return {f"ce-{name}": value for name, value in attributes.items()}


def seen(server, **request):
    return [one["args"] for one in server.ok("POST", "/events", **request)["recognitions"]]


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        ("caf%C3%a9%20100%25", "café 100%"),
        ("café".encode(), "café"),
        (r'"say \"hi\" %41"', 'say "hi" A'),
        ("50% off", "50% off"),
    ],
)
def test_a_cloudevents_headers_are_decoded(server, header, subject):
    assert seen(server, json={"k": 1}, headers=as_headers(ping(repr(header), header))) == [[subject, 1]]


def test_a_cloudevents_header_must_be_utf8(server):
    response = server.post("/events", json={"k": 1}, headers=as_headers(ping("%C0%A0")))
    assert (response.status_code, "ce-id" in response.json()["detail"]) == (422, True)


def test_a_structured_cloudevent_may_repeat_its_attributes_as_headers(server):
    headers = {**as_headers(ping("both")), "Content-Type": "Application/CloudEvents+JSON; charset=utf-8"}
    assert seen(server, json={**ping("both"), "data": {"k": 2}}, headers=headers) == [["s", 2]]


def test_json_in_base64_is_a_cloudevents_data(server):
    encoded = [base64.b64encode(data).decode() for data in (b'{"k": 3}', b"\xff\x00")]
    batch = [{**ping(f"base64 {n}"), "data_base64": data} for n, data in enumerate([*encoded, "?a", 7])]
    answer = server.send_events(*batch)
    assert (answer["accepted"], [one["args"] for one in answer["recognitions"]]) == (4, [["s", 3]])


def stored(server, **request):
    """The event as a rule sees it."""
    [recognition] = server.ok("POST", "/events", **request)["recognitions"]
    return recognition["events"][0]


@pytest.mark.parametrize(
    ("content_type", "body", "kept"),
    [
        ("text/plain", b"1.10", {"data": "1.10"}),
        ("text/plain; charset=ISO-8859-1", b"caf\xe9", {"data": "café"}),
        ("application/xml", b"<a/>", {"data": "<a/>"}),
        ("application/vnd.a+json", b"1.10", {"data": 1.1}),
        ("application/octet-stream", b"123", {"data_base64": "MTIz"}),
        ("image/png", b"\x89PNG\xff\x00", {"data_base64": "iVBOR/8A"}),
        ("text/plain", b"\xff", {"data_base64": "/w=="}),
    ],
)
def test_a_cloudevents_data_is_read_as_its_content_type_says(server, content_type, body, kept):
    attributes = {**ping(f"{content_type} {body.hex()}"), "k": "k"}
    event = stored(server, content=body, headers={**as_headers(attributes), "Content-Type": content_type})
    assert {name: event[name] for name in ("data", "data_base64") if name in event} == kept
    encoded = {"datacontenttype": content_type, "data_base64": base64.b64encode(body).decode()}
    event = stored(server, json={**attributes, **encoded, "source": "/structured"})
    assert event.get("data") == kept.get("data")


def test_a_cloudevent_with_no_time_is_stamped_whatever_its_data_has(serve):
    server = serve(rules="chronicle seen[?ts] { event(ping[data.ts=?ts, k=1], T) }")
    data = {"k": 1, "ts": 5, "Time": 6, "date": "2001-01-01", "end": 7}
    before = datetime.now(UTC) - timedelta(seconds=1)
    event = stored(server, json={**ping("1"), "time": None, "data": data})
    assert (datetime.fromisoformat(event["time"]) > before, event["data"]) == (True, data)


def test_a_sender_of_cloudevents_is_allowed_if_it_may_post(serve):
    server = serve("--ingest-token", "in", "--read-token", "out")

    def handshake(token):
        headers = {"WebHook-Request-Origin": "emitter.example.com", "Authorization": f"Bearer {token}"}
        response = server.request("OPTIONS", "/events", headers=headers)
        names = "webhook-allowed-origin", "webhook-allowed-rate", "allow"
        return response.status_code, *map(response.headers.get, names)

    assert handshake("in") == (200, "emitter.example.com", "*", "OPTIONS, POST")
    assert [handshake("out"), handshake("none")] == [(403, None, None, None), (401, None, None, None)]
