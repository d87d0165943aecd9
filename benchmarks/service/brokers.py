"""A service that drains a broker's backlog. The broker runs on the same cores."""

import asyncio
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

from benchmarks.service import load, server
from benchmarks.service.forms import Record

PARTITIONS = 4  # what the mock cluster gives a topic


def nats_server() -> str | None:
    return shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")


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
    yield f"kafka://{broker.host}:{broker.port}/events"


@contextmanager
def _nats(payloads: list[bytes], folder: Path) -> Iterator[str]:
    import nats

    async def publish() -> None:
        async def retry(_: Exception) -> None:
            pass

        async with await nats.connect(address, reconnect_time_wait=0.05, error_cb=retry) as client:
            streams = client.jetstream()
            await streams.add_stream(name="events", subjects=["events"])
            for *some, last in batched(payloads, 1000, strict=False):
                for payload in some:
                    await client.publish("events", payload)
                await streams.publish("events", last)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"nats://127.0.0.1:{port}"
    words = [str(nats_server()), "-a", "127.0.0.1", "-p", str(port), "-js", "-sd", str(folder)]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        try:
            asyncio.run(publish())
            yield f"{address}/events"
        finally:
            process.terminate()


BROKERS = {"kafka": _kafka, "nats": _nats}


def drain(broker: str, rules: Path, events: Path, size: int, folder: Path) -> dict[str, Any]:
    """`size` events are in each message. The time runs from when the service answers, so it includes connecting."""
    records = list(load.read_csv(events))
    with BROKERS[broker](_payloads(records, size), folder) as url:
        (configuration := folder / "chronicle.toml").write_text(f'[sources.feed]\nurl = "{url}"')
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
