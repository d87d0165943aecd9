"""What `POST /events` takes, and what it says to the rest."""

import gzip
import json
import socket
from itertools import count

import pytest
from cloudevents.v1.conversion import to_binary, to_dict, to_structured
from cloudevents.v1.http import CloudEvent

from .harness import PAIR, Server, event

KEYS = count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared. Its lateness is so great that each test can use the times it likes."""
    server = Server(tmp_path_factory.mktemp("events") / "data", "--lateness", "40000d")
    server.start()
    server.upload(PAIR)
    yield server
    server.close()


@pytest.fixture
def k():
    return f"key{next(KEYS)}"


A, B = '{"type":"a","time":1,"k":"K"}', '{"type":"b","time":2,"k":"K"}'
FORM = "application/x-www-form-urlencoded"
BODIES = {
    "array": ("application/json", f"[{A},{B}]", {}),
    "lines": ("application/x-ndjson", f"{A}\n{B}\n", {}),
    "lines from Windows, by curl": (FORM, f"\ufeff{A}\r\n\r\n{B}\r\n", {}),
    "CSV": ("text/csv; charset=utf-8", "time,type,k\n1,a,K\n2,b,K\n", {}),
    "CSV from a spreadsheet, by curl": (
        FORM,
        "\ufeffTime;Type;K\r\n1;a;KK\r\n2;b;KK\r\n".replace("KK", "K"),
        {},
    ),
    "named fields": ("text/csv", "at,kind,k\n1,a,K\n2,b,K\n", {"time_field": "at", "type_field": "kind"}),
    "Vector": (
        "application/json",
        '[{"timestamp":"2026-03-01T08:00:00.123456789Z","source_type":"file","type":"a","k":"K"},'
        '{"timestamp":"2026-03-01T08:00:01Z","source_type":"file","type":"b","k":"K"}]',
        {},
    ),
    "Fluent Bit json": (
        "application/json",
        '[{"date":1772352000.000681,"type":"a","k":"K"},{"date":1772352001.5,"type":"b","k":"K"}]',
        {},
    ),
    "Fluent Bit json_stream": (
        "application/json",
        '{"date":1772352000.1,"type":"a","k":"K"}{"date":1772352001.5,"type":"b","k":"K"}',
        {},
    ),
    "Fluent Bit epoch_ms": (
        "application/json",
        '[{"date":1772352000100,"type":"a","k":"K"},{"date":1772352031500,"type":"b","k":"K"}]',
        {"time_unit": "ms"},
    ),
    "Logstash": (
        "application/json",
        '[{"@timestamp":"2026-03-01T08:00:00.000Z","@version":"1","event":{"action":"a"},"k":"K"},'
        '{"@timestamp":"2026-03-01T08:00:01.000Z","@version":"1","event":{"action":"b"},"k":"K"}]',
        {"type_field": "event.action"},
    ),
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("shape", BODIES)
def test_bodies(server, k, shape, zipped):
    media_type, text, params = BODIES[shape]
    body = (
        text.replace('"K"', f'"{k}"')
        .replace(",K\n", f",{k}\n")
        .replace("a;K", f"a;{k}")
        .replace("b;K", f"b;{k}")
    )
    headers = {"Content-Type": media_type, **({"Content-Encoding": "gzip"} if zipped else {})}
    content = gzip.compress(body.encode()) if zipped else body
    answer = server.ok("POST", "/events", content=content, headers=headers, params=params)
    assert (answer["accepted"], answer["rejected"], answer["recognized"]) == (2, [], 1)
    assert answer["recognitions"] == server.recognitions(where=f"k:{k}")
    assert answer["recognitions"][0]["event_seqs"] == [answer["first_seq"], answer["first_seq"] + 1]


def test_bad_events_do_not_cost_the_good_ones(server, k):
    deep = '{"type":"a","time":1,"x":' + "[" * 100 + "]" * 100 + "}"
    lines = [json.dumps(event("a", 1, k=k)), "{oops", '{"time":1}', '{"type":"a","time":"soon"}', deep, "7"]
    answer = server.ok("POST", "/events", content="\n".join([*lines, json.dumps(event("b", 2, k=k))]))
    assert (answer["accepted"], answer["recognized"]) == (2, 1)
    assert [one["index"] for one in answer["rejected"]] == [1, 2, 3, 4, 5]
    kept = server.ok("GET", "/rejected")["rejected"][-5:]
    assert [one["reason"] for one in kept] == [one["reason"] for one in answer["rejected"]]
    assert kept[2]["event"] == {"type": "a", "time": "soon"}


@pytest.mark.parametrize(
    ("status", "words", "how"),
    [
        (422, "no type", {"json": [{"time": 1}]}),
        (422, "", {"content": "[" * 200_000}),
        (422, "", {"content": '[{"type": "a", "time": 1}, {"type": "b", "ti'}),
        (422, "no event", {"content": "type=a&time=1"}),
        (422, "UTF-8", {"content": b"\x89PNG\r\n\x00\xff"}),
        (422, "time_field", {"json": [], "params": {"timefield": "at"}}),
        (422, "Mars", {"json": [], "params": {"timezone": "Mars/Olympus"}}),
        (400, "damaged", {"content": gzip.compress(b"[]" * 99)[:-9]}),
        (413, "32 MB", {"content": gzip.compress(b" " * (33 << 20), 1)}),
        (415, "gzip", {"content": "x", "headers": {"Content-Encoding": "zstd"}}),
        (415, "format json", {"content": "x", "headers": {"Content-Type": "application/msgpack"}}),
    ],
)
def test_refusals_are_problem_documents(server, status, words, how):
    response = server.post("/events", **how)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    assert words in response.json()["detail"]


def test_an_empty_batch_is_no_fault(server):
    assert server.send_events()["accepted"] == 0
    assert server.ok("POST", "/events")["first_seq"] is None


@pytest.mark.parametrize(("call", "size"), [("POST /events", 33 << 20), ("PUT /chronicles/big.crs", 2 << 20)])
def test_a_body_too_large_is_refused_before_it_is_sent(server, call, size):
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"{call} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 413")


def test_the_answer_shows_the_first_hundred(server, k):
    answer = server.send_events(event("a", 1, k=k), *[event("b", 2, k=k)] * 150)
    assert (answer["recognized"], len(answer["recognitions"])) == (150, 100)


def test_cloudevents_in_three_modes(server, k):
    def cloud_event(type, id):
        attributes = {"type": type, "source": f"/{k}", "id": id, "time": "2026-03-01T08:00:00Z"}
        return CloudEvent(attributes, {"k": k})

    def post(headers, body):
        answer = server.ok("POST", "/events", headers=headers, content=body)
        return answer["accepted"], answer["duplicates"], answer["recognized"]

    assert post(*to_binary(cloud_event("a", "1"))) == (1, 0, 0)
    assert post(*to_structured(cloud_event("b", "2"))) == (1, 0, 1)
    assert post(*to_binary(cloud_event("b", "2"))) == (0, 1, 0)
    batch = [to_dict(cloud_event("b", id)) for id in "233"] + [
        {**to_dict(cloud_event("b", "2")), "source": "x"}
    ]
    assert post({"Content-Type": "application/cloudevents-batch+json"}, json.dumps(batch)) == (2, 2, 2)


def test_a_field_called_id_is_ordinary_data(server, k):
    assert server.send_events(*[event("a", 1, id=k)] * 2)["accepted"] == 2


@pytest.mark.parametrize("start", ["start", "Start", "START"])
def test_start_is_read_with_the_requests_time_zone(server, start):
    server.upload("chronicle long { event(stay, (S, E)) E - S = 1h }", "stays.crs")
    stay = {"type": "stay", start: "2026-03-01 08:00", "end": "2026-03-01 09:00"}
    assert server.send_events(stay, timezone="Asia/Tokyo")["recognized"] == 1


def test_retries_take_effect_once_also_across_a_crash(serve):
    server = serve(rules=PAIR)
    keyed = {"json": [event("a", 1, k=1), event("b", 2, k=1)], "headers": {"Idempotency-Key": "one"}}
    cloud = {"specversion": "1.0", "id": "7", "source": "s", "type": "b", "time": 3, "data": {"k": 1}}
    first = server.post("/events", **keyed)
    server.send_events(cloud)
    assert (
        server.send_events(event("b", 4, k=1, n=42), event("b", 4, k=1, n="42"), id_field="n")["duplicates"]
        == 1
    )
    server.restart()
    assert server.post("/events", **keyed).content == first.content
    assert server.send_events(cloud)["duplicates"] == 1
    answer = server.send_events(event("b", 4, k=1, n=42.0), {}, event("b", 5, k=1, n=43), id_field="n")
    assert (answer["duplicates"], answer["first_seq"], answer["rejected"][0]["index"]) == (1, 5, 1)
    assert answer["recognitions"][0]["event_seqs"] == [1, 5]
    assert server.post("/events", json=[], headers=keyed["headers"]).status_code == 422
    assert [time for *_, time in server.found()] == [2, 3, 4, 5]


def test_a_bad_byte_costs_its_line_of_json_lines_but_the_whole_of_an_array(server):
    good, bad = b'{"type": "x", "time": 1}', b'{"type": "x", "time": 1, "note": "caf\xe9"}'
    answer = server.ok("POST", "/events", content=b"%b\n%b\n" % (bad, good))
    assert (answer["accepted"], [one["index"] for one in answer["rejected"]]) == (1, [0])
    assert "not UTF-8" in answer["rejected"][0]["reason"]
    refusal = server.post("/events", content=b"[%b,\n%b]" % (good, bad))
    assert (refusal.status_code, refusal.json()["accepted"]) == (422, 0)
    assert refusal.json()["detail"].startswith("line 2: the text is not UTF-8")


def test_half_a_surrogate_pair_in_an_array_costs_only_its_event(server):
    body = rb'[{"type": "x", "time": 1, "note": "\ud83d"}, {"type": "x", "time": 1, "note": "fine"}]'
    answer = server.ok("POST", "/events", content=body)
    assert (answer["accepted"], [one["index"] for one in answer["rejected"]]) == (1, [0])


@pytest.mark.parametrize(("form", "params"), [("[%s]", {}), ("%s", {}), ("%s", {"time_unit": "ms"})])
def test_the_deepest_event_that_is_accepted_can_be_replayed(serve, form, params):
    server = serve(rules=PAIR)
    deep = '{"type":"a","time":0,"k":1,"x":%s}' % ("[" * 63 + "]" * 63)
    assert server.ok("POST", "/events", content=form % deep, params=params)["accepted"] == 1
    server.send_events(event("b", 1, k=1))
    assert server.ok("POST", "/backtests", content=PAIR)["recognized"] == 1


def test_large_batches_with_named_fields_are_replayed_as_they_were_read(serve):
    server = serve(rules=PAIR)
    for start in range(0, 600, 200):
        events = [
            {
                "at": f"2026-03-01T08:{n // 60:02}:{n % 60:02}Z",
                "what": {"is": "ab"[n % 2]},
                "k": n // 2,
                "x": None,
            }
            for n in range(start, start + 200)
        ]
        answer = server.send_events(*events, time_field="at", type_field="what.is")
        assert (answer["recognized"], answer["recognitions"][0]["events"]) == (100, events[:2])
    server.restart()
    replayed = server.ok("POST", "/backtests", content=PAIR)["recognitions"]
    assert [one | {"seq": seq} for seq, one in enumerate(replayed, 1)] == server.recognitions()


def test_fluent_bit_gets_an_answer_that_fits_its_buffer(serve):
    server = serve(rules=PAIR)
    events = [event(type, time, k=k) for k in range(200) for time, type in enumerate("ab")] + [{}] * 200
    response = server.post("/events", json=events, headers={"User-Agent": "Fluent-Bit"})
    assert (response.json()["accepted"], response.json()["recognized"]) == (400, 200)
    assert len(response.content) < 2048


def post_csv(server, text, **params):
    return server.post("/events", content=text, headers={"Content-Type": "text/csv"}, params=params)


def test_ambiguous_dates_refuse_the_whole_body(server):
    text, before = "time,type\n04/04/2026,x\n03/04/2026,x\n", server.send_events(event("x", 1))["first_seq"]
    refusal = post_csv(server, text)
    assert refusal.status_code == 422
    assert refusal.json()["detail"].startswith("line 3: '03/04/2026' may be")
    assert refusal.json()["detail"].endswith("?time_format=dmy or mdy")
    assert post_csv(server, text + "13/04/2026,x\n").json()["first_seq"] == before + 1
    assert post_csv(server, text).status_code == 422  # one request says nothing about the next
    assert post_csv(server, text, time_format="mdy").json()["accepted"] == 2


def test_the_body_settles_the_dates_that_rules_read(server):
    server.upload("chronicle overdue { event(job[due=?d], (S, E)) E - S = 9d  E > time(?d) }", "jobs.crs")
    job = event("job", "13/03/2026", start="04/03/2026", due="05/03/2026")
    assert server.send_events(job)["recognized"] == 1
    assert (
        post_csv(server, "time,type,start,due\n03/13/2026,job,03/04/2026,03/05/2026\n").json()["recognized"]
        == 1
    )


def test_a_comma_in_a_number_is_settled_by_an_option_or_noted(server):
    server.upload("chronicle paid[?n] { event(pay[n=?n], T) }", "paid.crs")
    text = 'time,type,n\n1,pay,"1,234"\n'
    answers = [
        post_csv(server, text, **how).json() for how in ({}, {"decimal": "point"}, {"decimal": "comma"})
    ]
    assert [answer["recognitions"][0]["args"] for answer in answers] == [["1,234"], [1234], [1.234]]
    assert answers[0]["notes"][0].endswith("say ?decimal=comma or ?decimal=point")
    assert "notes" not in answers[1]


def test_an_encoding_can_be_named(server):
    body = "time,type\n1,café\n".encode("cp1252")
    assert "?encoding=" in post_csv(server, body).json()["detail"]
    assert post_csv(server, body, encoding="cp1252").json()["accepted"] == 1


@pytest.mark.parametrize(
    ("body", "line", "text"),
    [
        ("time,type\n\n1,x\n2,x,y\n", 4, "2,x,y"),
        ("date,time,type\n2026-03-14,09:00,x\n2026-03-14,,x\n", 3, "2026-03-14,,x"),
        ('{"type":"x","time":1}\n\n{oops\n', 3, "{oops"),
        ('{"type":"x","time":1}\n{"time":2}', 2, '{"time":2}'),
        ('[\n{"type":"x",\n"time":1},\n  {"time": 2}]', 4, '{"time": 2}'),
    ],
)
def test_a_rejected_row_comes_back_with_its_line_and_text(server, body, line, text):
    answer = server.ok("POST", "/events", content=body)
    [rejected] = answer["rejected"]
    assert (answer["accepted"], rejected["index"], rejected["line"], rejected["text"]) == (1, 1, line, text)
    assert "--" not in rejected["reason"]


def test_a_line_that_cannot_be_parsed_is_kept_as_its_text(server):
    server.ok("POST", "/events", content=f"{A}\n{{oops")
    assert server.ok("GET", "/rejected")["rejected"][-1]["event"] == "{oops"


def test_a_control_character_costs_nothing(server):
    body = '[{"type": "x", "time": 1, "note": "a\tb\x1b"}, {"type": "x", "time": 1}]'
    assert server.ok("POST", "/events", content=body)["accepted"] == 2


@pytest.mark.parametrize("line", ["{junk\n", '{"time":1}\n'])
def test_a_body_of_junk_is_refused_as_a_whole(server, line):
    refusal = server.post("/events", content=f"{A}\n{line * 12_000}")
    assert (refusal.status_code, refusal.json()["accepted"]) == (422, 0)
    assert "more than 10,000 rows are bad" in refusal.json()["detail"]


def test_epoch_milliseconds_and_two_times(server, k):
    events = [event("a", 1773478800000, k=k), event("b", 1773478820000, k=k, ts=1773478999000)]
    answer = server.send_events(*events, time_format="epoch_ms")
    assert answer["recognized"] == 1
    assert answer["notes"][0].startswith("the time was taken from 'time', though 'ts'")


def test_many_events_without_a_time_are_no_junk(serve):
    assert serve().send_events(*[{"type": "x"}] * 12_000)["stamped"] == 12_000


def test_a_spreadsheets_day_numbers_are_noted(server):
    assert post_csv(server, "time,type\n46095.5,x\n").json()["notes"][0].endswith("?time_format=excel")
