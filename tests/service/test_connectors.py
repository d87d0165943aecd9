"""Sources and routes on real brokers, while the service and the broker are killed in turn."""

import asyncio
import json
import os
import random
import socket
import ssl
import sys
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from confluent_kafka import TopicPartition

from chronicle.readers.options import FormatOptions
from chronicle.service import configuration
from chronicle.service.configuration import ConfigurationError
from chronicle.service.connectors import files, inbox, messages, mqtt, sources
from chronicle.service.connectors.connector import Messages, Unreachable
from chronicle.service.connectors.syslog import _Frames
from chronicle.service.core import history
from chronicle.service.settings import ServiceSettings
from chronicle.service.web.posts import Reading

from .brokers import PASSWORD, Kafka, Mosquitto, Nats, certificate
from .direct import Direct
from .harness import MIXED, THOROUGH, eventually, pieces, stream, undisturbed
from .programs import Program, free_port

ANY = "chronicle seen { event(reading, T) }"


def asked(server, path):
    time.sleep(0.03)  # asking without a pause would keep a core busy
    return server.ok("GET", path)


def stored(server):
    return asked(server, "/health")["events"]


def connector(server, name="feed"):
    return next(one for one in asked(server, "/sources")["connectors"] if one["name"] == name)


def encoded(events):
    return [json.dumps(one).encode() for one in events]


@pytest.mark.parametrize("kind", [Kafka, Mosquitto, Nats])
def test_kills_lose_nothing_and_double_nothing(configured, tmp_path, kind):
    rng, events = random.Random(1), stream(600 * THOROUGH)
    with kind(tmp_path) as broker:
        text = f"[sources.feed]\n{broker.source}[routes.out]\n{broker.route}rules = 'lonely'"
        server = configured(text, MIXED, env={"PASSWORD": PASSWORD})
        eventually(lambda: connector(server)["connected"])
        for number, part in enumerate(pieces(events, 200)):
            broker.publish(encoded(part))
            time.sleep(rng.random() / 50)  # so that a kill comes at any stage
            if number % 3 == 0:
                server.restart()
            elif number % 3 == 1:
                broker.crash()
                eventually(lambda: connector(server)["problem"])
                assert server.ok("GET", "/health")["status"] == "degraded"
                broker.start()
        broker.publish([b"not an event", b""])
        eventually(lambda: asked(server, "/rejected")["rejected"])
        eventually(lambda: stored(server) >= len(events) and connector(server)["lag"] == 0)
        server.clock(10**6)
        assert stored(server) == len(events)
        expected = [one | {"topic": "events/a"} for one in events] if kind is Mosquitto else events
        assert server.standing() == undisturbed(tmp_path, MIXED, expected, 10**6)
        rejected = server.ok("GET", "/rejected")["rejected"]
        assert {(one["reason"][:4], one["event"]) for one in rejected} == {("feed", "not an event")}

        wanted = [seq for seq, _, record in server.announcements() if record.get("chronicle") == "lonely"]
        sent = broker.alerts(lambda found: found and json.loads(found[-1])["seq"] == wanted[-1])
        assert list(dict.fromkeys(json.loads(one)["seq"] for one in sent)) == wanted
        assert server.metrics()['chronicle_connector_up{source="feed"}'] == 1
        assert server.stop() == 0
        assert "s3cret" not in server.log.read_text() and "traceback" not in server.log.read_text()


def test_partitions_of_any_length_advance_together(configured, tmp_path):
    """Each has a clock, and a backlog in one raises no false absence from another."""
    rules = "chronicle lost[?k] { event(ask[k=?k], T) noevent(reply[k=?k], (T, T + 30)) }"
    kinds = ["ask", "reply", *["noise"] * 98]
    events = [{"type": kinds[n % 100], "time": n // 10, "k": n // 100} for n in range(80_000)]
    with Kafka(tmp_path) as broker:
        broker.publish(encoded(events), lambda n: min(n % 100, 2), lambda n: 1 + 100 * n)
        server = configured(
            f"[sources.feed]\n{broker.source}".replace("{ ", '{ "group.id" = "ours", '), rules
        )
        eventually(lambda: stored(server) == len(events))
        assert server.announcements() == []
        counts = {one["name"]: one["events"] for one in server.ok("GET", "/sources")["sources"]}
        assert counts == {"feed/0": 800, "feed/1": 800, "feed/2": 78_400}
        assert server.stop() == 0 and "source failed" not in server.log.read_text()
        with closing(broker.consumer("ours")) as consumer:
            committed = consumer.committed([TopicPartition("events", n) for n in range(3)])
            assert [one.offset for one in committed] == list(counts.values())


def test_kafka_from_the_latest_offset_and_from_one_that_is_gone(configured, tmp_path):
    with Kafka(tmp_path) as broker:
        broker.publish(encoded(stream(30)))
        source = broker.source.replace("/events", "/events,alerts")
        server = configured(f'[sources.feed]\n{source}start = "latest"', ANY)
        eventually(lambda: connector(server)["connected"])
        broker.publish([b'{"type": "reading", "time": 1}'])
        assert eventually(server.recognitions)[0]["events"][0]["topic"] == "events"
        assert (stored(server), server.stop()) == (1, 0)
        # The mock keeps 5 MB of a partition. Partition 1 has had no message yet, and must not skip this one.
        noise = [{"type": "noise", "time": 2, "text": os.urandom(300_000).hex()} for _ in range(12)]
        broker.publish(encoded([*noise, {"type": "reading", "time": 2}]), lambda n: n // 12)
        server.start()
        assert "no longer has its offset in events/0" in server.logged("may have missed")["message"]
        eventually(lambda: len(server.recognitions()) == 2 and stored(server) > 2)


def test_mqtt_topics_bare_values_and_a_wrong_password(configured, tmp_path):
    with Mosquitto(tmp_path) as broker:
        broker.publish([b"21.5"], "plant/r1/co2", retain=True)
        text = f"""
[sources.feed]
url = "mqtt://127.0.0.1:{broker.port}/plant/{{room}}/#"
type = "reading"
version = "3.1.1"
[sources.own]
url = "mqtt://127.0.0.1:{broker.port}/hall/{{room=r9}}"
type = "reading"
[sources.locked]
{broker.source}
[sources.posted]
type = "reading"
time_field = "at"
"""
        server = configured(text, ANY, env={"PASSWORD": "wrong-s3cret"})
        eventually(lambda: stored(server) == 1)
        assert "Not authorized" in eventually(lambda: connector(server, "locked")["problem"])
        eventually(lambda: connector(server, "own")["connected"])
        broker.publish([b"8"], "hall/r8")
        broker.publish([b"9", b"{junk"], "hall/r9")
        eventually(lambda: "events from 'own' were rejected" in str(server.ok("GET", "/health")["problems"]))
        assert server.stop() == 0
        broker.publish([b"ON", b'[{"a": 1}, {"a": 2, "room": "own"}]'], "plant/r2/door")
        server.start()
        eventually(lambda: stored(server) >= 5)
        server.send_events({"at": time.time()}, source="posted")
        fields = [one["events"][0] for one in server.recognitions(after=0)]
        assert [{k: v for k, v in one.items() if k not in ("time", "type", "at")} for one in fields] == [
            {"topic": "plant/r1/co2", "room": "r1", "value": 21.5},
            {"topic": "hall/r9", "room": "r9", "value": 9},
            {"topic": "plant/r2/door", "room": "r2", "value": "ON"},
            {"topic": "plant/r2/door", "room": "r2", "a": 1},
            {"topic": "plant/r2/door", "room": "own", "a": 2},
            {},
        ]
        assert (
            server.send_events({"at": 1, "kind": "x"}, source="posted", type_field="kind")["recognized"] == 0
        )


def test_an_mqtt_backlog_may_be_larger_than_the_inbox(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "_ROOM", 1000)
    payloads = encoded(stream(20))

    async def received(source, count):
        found = []
        try:
            await source.open("ours", {})
            while len(found) < count:
                if delivery := await source.receive(100):
                    found += [one for some in delivery.messages for one in some.payloads]
        finally:
            await source.close()
        return found

    with Mosquitto(tmp_path) as broker:
        source = mqtt.Source(mqtt.Options(url=f"mqtt://127.0.0.1:{broker.port}/events/+"), None)
        asyncio.run(received(source, 0))
        broker.publish(payloads)
        assert asyncio.run(asyncio.wait_for(received(source, 20), 30)) == payloads


def test_a_refused_mqtt_subscription_is_named():
    """Mosquitto grants every subscription, so a few bytes stand in for a stricter broker."""

    async def broker(reader, writer):
        with closing(writer):
            for reply in (b"\x20\2\0\0", b"\x90\3\0\1\x80", b""):  # connected; refused
                await reader.read(1000)
                writer.write(reply)

    async def subscribe():
        async with await asyncio.start_server(broker, "127.0.0.1", port := free_port()):
            source = mqtt.Source(mqtt.Options(url=f"mqtt://127.0.0.1:{port}/a", version="3.1.1"), None)
            with pytest.raises(Unreachable, match="refused the subscription"):
                await source.open("ours", {})
            await source.close()

    asyncio.run(subscribe())


def test_rsyslog_and_plain_senders(configured, tmp_path):
    plain, secure, relay = free_port(), free_port(), free_port()
    text = f"""
[sources.feed]
url = "syslog://:{plain}"
[sources.secure]
url = "syslog://:{secure}"
cert_file = "own.pem"
ca_file = "own.pem"
"""
    pem = certificate(tmp_path)
    server = configured(text, "chronicle seen { event(sshd, T) }")
    eventually(lambda: connector(server)["connected"] and connector(server, "secure")["connected"])
    forward = f'action(type="omfwd" target="127.0.0.1" port="{plain}"'
    (tmp_path / "rsyslog.conf").write_text(f"""
module(load="imtcp")
input(type="imtcp" address="127.0.0.1" port="{relay}" ruleset="relay")
ruleset(name="relay") {{
  {forward} protocol="udp")
  {forward} protocol="tcp")
  {forward} protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format")
}}
""")
    lines = [f"<38>1 {time.strftime('%FT%TZ', time.gmtime())} gate sshd 41 - - try {n}\n" for n in range(50)]
    with Program(tmp_path, relay, "rsyslogd", "-n", "-f", tmp_path / "rsyslog.conf", "-i", tmp_path / "pid"):
        with socket.create_connection(("127.0.0.1", relay)) as sender:
            sender.sendall("".join(lines).encode())
        eventually(lambda: stored(server) == 150)
    events = [one["events"][0] for one in server.recognitions()]
    assert sorted((one["host"], one["pid"], one["message"]) for one in events) == sorted(
        [("gate", 41, f"try {n}") for n in range(50)] * 3
    )

    for identity in (None, pem):
        context = ssl.create_default_context(cafile=pem)
        if identity:
            context.load_cert_chain(identity)
        raw = socket.create_connection(("127.0.0.1", secure))
        with suppress(OSError), context.wrap_socket(raw, server_hostname="127.0.0.1") as sender:
            sender.sendall(lines[0].encode() + b"junk\n")
            sender.unwrap()
    [rejected] = eventually(lambda: server.ok("GET", "/rejected")["rejected"])
    assert (rejected["event"], stored(server)) == ("junk", 151)


@pytest.mark.parametrize("size", [1, 7, 1000, 1 << 16])
def test_syslog_frames_however_they_are_cut(size):
    long = b"<1>" + b"x" * 300_000 * (size > 7)
    data = b"<1>a\n6 <1>b\nc%d %b%b\n12 is no count\n9 <1>cut" % (len(long), long, long)
    frames = _Frames()
    found = [one[:9] for piece in pieces(data, size) for one in frames.cut(piece)]
    assert (found, frames.rest()) == ([b"<1>a", b"<1>b\nc", long[:9], long[:9], b"12 is no "], b"")


def test_a_file_is_followed_through_rotations_and_kills(configured, tmp_path):
    events, log = stream(900), tmp_path / "events.csv"
    parts = iter(pieces(events, 100))

    def write(path, text=""):
        rows = "".join(f"{one['type']},{one['time']},{one['k']},{one['n']}\n" for one in next(parts))
        with path.open("a") as file:
            file.write(("" if file.tell() else "Logger 7\n\ntype,time,k,n\n") + rows + text)

    def rotate():
        """As logrotate does. Files are put in order by their age, so the next must be newer."""
        for number in (3, 2, 1):
            if (older := tmp_path / f"events.csv.{number}").exists():
                older.rename(tmp_path / f"events.csv.{number + 1}")
        time.sleep(0.02)
        return tmp_path / "events.csv.1"

    write(log, "a,")
    server = configured('[sources.feed]\nurl = "file:events.csv"', MIXED)
    eventually(lambda: (stored(server), connector(server)["lag"]) == (100, 2))
    with log.open("a") as file:
        file.write('"never,\nat all",1,1\n')
    write(old := log.rename(rotate()))
    write(log)
    eventually(lambda: stored(server) == 300)

    write(log)
    rotate().write_bytes(log.read_bytes())
    log.write_text("")
    time.sleep(0.02)
    write(log)
    eventually(lambda: stored(server) == 500)

    write(log)
    server.kill()
    for _ in range(2):
        write(log)
        log.rename(rotate())
    write(log)
    server.start()
    eventually(lambda: stored(server) >= 900)
    server.clock(10**6)
    # The one bad line is named for a minute.
    others = [one for one in server.ok("GET", "/health")["problems"] if "were rejected" not in one]
    assert (stored(server), old.exists(), others) == (900, True, [])
    assert server.standing() == undisturbed(tmp_path, MIXED, events, 10**6)
    assert len(server.ok("GET", "/rejected")["rejected"]) == 1

    log.write_text("type,time\n")
    eventually(lambda: "emptied" in str(server.ok("GET", "/health")["problems"]))


def test_a_commit_that_took_effect_but_failed_is_not_repeated(configured, tmp_path):
    (log := tmp_path / "events.jsonl").write_bytes(b"\n".join([*encoded(stream(50)), b""]))
    script = """
import sqlite3, functools, chronicle.cli
class Doubtful(sqlite3.Connection):
    logged = failed = False
    def execute(self, statement, *values):
        rows = super().execute(statement, *values)
        self.logged |= "INTO log" in statement and values[0][2] > 0
        if statement == "COMMIT" and self.logged and not self.failed:
            self.failed = True
            raise sqlite3.OperationalError("disk I/O error")
        return rows
sqlite3.connect = functools.partial(sqlite3.connect, factory=Doubtful)
chronicle.cli.main()
"""
    server = configured(
        '[sources.feed]\nurl = "file:events.jsonl"', ANY, program=[sys.executable, "-c", script]
    )
    assert "disk I/O error" in server.logged("source failed")["cause"]
    with log.open("a") as file:
        file.write('{"type": "reading", "time": 99}\n')
    eventually(lambda: connector(server)["problem"] is None and server.recognitions())
    assert stored(server) == 51


def logged_events(service):
    steps = history.steps(service.store, -(10**30), lambda: None, 0, service.ledger.progress.position)
    return sorted((one.seq, one.time, one.record()) for _, batch in steps for one in batch.events)


def test_how_messages_are_batched_changes_no_event(tmp_path):
    kinds = [
        *[b'{"type": "a", "time": %d}'] * 8,
        b'{"type": "a", "n": %d}',
        b'{\n  "type": "a",\n  "time": %d\n}\n',
        b'{"type": "a", "time": %d}\n{"type": "b", "time": 1}',
        b'[{"type": "a", "time": %d}, 7]',
        b'{"Records": [{"type": "a", "time": %d}, {"type": "b", "time": 2}]}',
        b'{"type": "a", "time": "01/02/2026 10:00:00", "n": %d}',
        b'{"type": "a", "time": %d',
        b'{"type": "\xff", "time": %d}',
        b"type,time\na,%d\n",
        b"\0\1\2%d",
    ]

    def outcome(name, payloads, size):
        with closing(Direct(tmp_path / name, SimpleNamespace(text=MIXED, tables={}, step=1))) as service:
            service.ledger.now, reading = 10**18, Reading({"source": "feed"}, service.settings)
            fields = [{"topic": n // 3} for n in range(len(payloads))]
            for some, own in zip(pieces(payloads, size), pieces(fields, size), strict=True):
                messages.take(service.ledger, reading, [Messages(some, fields=own)])
            return logged_events(service), [row[2:] for row in service.store.receipts.rejected(0, 1000)]

    for seed in range(5 * THOROUGH):
        rng = random.Random(seed)
        chosen = rng.sample(kinds, rng.choice([2, 3, len(kinds)]))
        payloads = [rng.choice(chosen) % (100 + n) for n in range(60)]
        assert outcome(f"{seed} whole", payloads, 60) == outcome(f"{seed} alone", payloads, 1)


@pytest.mark.parametrize("eventless", [b"", b"# a comment"])
def test_each_line_gets_the_topic_of_its_own_message(tmp_path, eventless):
    with closing(Direct(tmp_path, SimpleNamespace(text=ANY, tables={}, step=1))) as service:
        reading = Reading({"source": "feed", "input_format": "logfmt"}, service.settings)
        payloads = [b"type=a time=1\ntype=a time=2", eventless]
        messages.take(service.ledger, reading, [Messages(payloads, fields=[{"topic": "x"}, {"topic": "y"}])])
        assert [record["topic"] for _, _, record in logged_events(service)] == ["x", "x"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('url = "amqp://u:s3cret@h/q"', "one of kafka:, mqtt:"),
        ('typ = "a"', "did you mean type?"),
        ('url = "mqtt://h/a"\ntime_feld = "a"', "did you mean time_field?"),
        ('url = "mqtt://h/a"\ntimezone = "Mars"', "Mars"),
        ('url = "mqtt://h"', "mqtt://HOST:PORT/TOPIC"),
        ('url = "mqtt://u:s3cret/x@h/a"', "port"),
        ('url = "mqtt://h/a/#/b"', "# is the last"),
        ('url = "nats://h/a?token=s3cret"', "nothing after a ?"),
        ('url = "kafka://h/a"\nstart = "now"', "start"),
        ('url = "kafka://h/a"\nclient = { nonsense = 1 }', "nonsense"),
        ('url = "syslog://"\ntls = true', "cert_file"),
        ('url = "file://var/log/a.log"', "file:///var/log"),
    ],
)
def test_a_mistake_in_a_source_is_named(tmp_path, text, said):
    (path := tmp_path / "chronicle.toml").write_text(f"[sources.a]\n{text}")
    with pytest.raises(ConfigurationError, match=r"^sources\.a: ") as caught:
        sources.inlets(ServiceSettings(tmp_path, configuration=configuration.read(path)))
    assert said in str(caught.value) and "s3cret" not in str(caught.value)


def following(log, **options):
    context = SimpleNamespace(configuration=SimpleNamespace(located=str), format=FormatOptions())
    return files.Source(files.Options(url=f"file:{log}", **options), context)


@pytest.mark.parametrize("is_there", [True, False])
def test_from_the_latest_line_only_what_was_there_is_skipped(tmp_path, is_there):
    source = following(log := tmp_path / "events.log", start="latest")
    if not is_there:
        with pytest.raises(FileNotFoundError):
            source._open(None)
    log.write_text("first\nsec")
    source._open(None)
    log.write_text("first\nsecond\n")
    with source._file:
        assert source._read(10).messages[0].payloads == [b"first", b"second"][is_there:]


def test_a_file_that_is_emptied_in_the_middle_of_a_read_is_found_in_its_copy(tmp_path):
    log = tmp_path / "events.log"
    log.write_text("first\n")
    source = following(log)
    source._open(None)
    source._read(10)
    log.write_text("first\nsecond\n")

    def rotating(file):
        del source._header
        (tmp_path / "events.log.1").write_bytes(log.read_bytes())
        log.write_text("")
        return b""

    source._header = rotating
    delivered = [one for one in (source._read(10) for _ in range(3)) if one]
    source._file.close()
    assert [(one.loss, [some.payloads for some in one.messages]) for one in delivered] == [
        ("", [[b"second"]])
    ]
