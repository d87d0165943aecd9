"""A service that drains a broker's backlog. The broker runs on the same cores."""

import asyncio
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any

from benchmarks.service import load, server
from benchmarks.service.forms import Record

PARTITIONS = 4  # what the mock cluster gives a topic


def daemon(name: str) -> str | None:
    """Debian puts daemons where a user's PATH does not look."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _running(name: str, port: int, *arguments: object) -> Iterator[None]:
    """From when it listens."""
    with subprocess.Popen([str(daemon(name)), *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.poll() is not None:
                    raise RuntimeError(f"{name} did not start")
                time.sleep(0.01)
            yield
        finally:
            process.terminate()


def _payloads(records: list[Record], size: int) -> list[bytes]:
    lines = (json.dumps(record, separators=(",", ":")).encode() for record in records)
    return [b"\n".join(some) for some in batched(lines, size, strict=False)]


@contextmanager
def _kafka(payloads: list[bytes], folder: Path) -> Iterator[str]:
    from confluent_kafka import Producer

    # The mock cluster keeps only 5 MB of a partition.
    settings = {"test.mock.num.brokers": 1, "compression.type": "lz4", "log_level": 3}
    producer = Producer(settings | {"queue.buffering.max.messages": len(payloads)})
    [broker] = producer.list_topics("events").brokers.values()
    for number, payload in enumerate(payloads):
        producer.produce("events", payload, partition=number % PARTITIONS, timestamp=1 + number)
    producer.flush()
    yield f'url = "kafka://{broker.host}:{broker.port}/events"'


@contextmanager
def _nats(payloads: list[bytes], folder: Path) -> Iterator[str]:
    import nats

    async def publish() -> None:
        async with await nats.connect(address) as client:
            streams = client.jetstream()
            await streams.add_stream(name="events", subjects=["events"])
            for *some, last in batched(payloads, 1000, strict=False):
                for payload in some:
                    await client.publish("events", payload)
                await streams.publish("events", last)

    port = _free_port()
    address = f"nats://127.0.0.1:{port}"
    with _running("nats-server", port, "-a", "127.0.0.1", "-p", port, "-js", "-sd", folder):
        asyncio.run(publish())
        yield f'url = "{address}/events"'


@contextmanager
def _mqtt(payloads: list[bytes], folder: Path) -> Iterator[str]:
    """The backlog waits in a session, which the service resumes."""
    from paho.mqtt import client as paho
    from paho.mqtt.enums import CallbackAPIVersion

    def wait_for(sent: paho.MQTTMessageInfo) -> None:
        while not sent.is_published():
            if client.loop():
                raise RuntimeError("mosquitto hung up")

    port = _free_port()
    # Publishing at QoS 0 fills the queue sooner. The broker still delivers at QoS 1.
    (settings := folder / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\nupgrade_outgoing_qos true\n"
    )
    with _running("mosquitto", port, "-c", settings):
        client = paho.Client(CallbackAPIVersion.VERSION2, "feed", clean_session=False)
        client.connect("127.0.0.1", port)
        client.subscribe("events", qos=1)
        wait_for(client.publish("unread", qos=1))
        client.disconnect()
        client = paho.Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", port)
        for payload in payloads:
            wait_for(client.publish("events", payload))
        wait_for(client.publish("unread", qos=1))
        client.disconnect()
        yield f'url = "mqtt://127.0.0.1:{port}/events"\nclient_id = "feed"'


# Each holds the payloads while it runs, and gives the settings of a source that reads them.
BROKERS = {"kafka": _kafka, "mqtt": _mqtt, "nats": _nats}


def drain(broker: str, rules: Path, events: Path, size: int, folder: Path) -> dict[str, Any]:
    """`size` events are in each message. The time runs from when the service answers, so it includes connecting."""
    records = list(load.read_csv(events))
    with BROKERS[broker](_payloads(records, size), folder) as source:
        (configuration := folder / "chronicle.toml").write_text(f"[sources.feed]\n{source}")
        with server.chronicle(rules, folder / "data", "--config", configuration) as service:
            began = time.perf_counter()
            while (health := service.get("/health"))["events"] < len(records):
                if health["problems"]:
                    raise RuntimeError(health["problems"][0])
                time.sleep(0.02)
            service.call("POST", "/clock", {"time": records[-1]["time"] + 1})
            service.get("/recognitions?limit=1")
            seconds = time.perf_counter() - began
            late = service.metric("chronicle_late_events_total")
            return {"seconds": seconds, "count": service.recognitions(), "late": late}
