"""A load generator light enough to share two cores with the server."""

import csv
import random
import re
import selectors
import socket
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.service.forms import ARRAY, Form, Record

_LENGTH = re.compile(rb"content-length: (\d+)")


@dataclass
class Load:
    seconds: float
    latencies: list[float]

    def percentiles(self) -> dict[str, float]:
        """In milliseconds."""
        ranked = sorted(self.latencies)
        shares = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "max": 1}
        return {
            name: round(1e3 * ranked[int(share * (len(ranked) - 1))], 2) for name, share in shares.items()
        }


def read_csv(path: Path) -> Iterator[Record]:
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            yield {"time": int(row["time"]), "type": row["type"], "key": int(row["key"])}


def delayed(records: Iterable[Record], share: float, most: int) -> Iterator[Record]:
    """`records`, with that share of them held back for between 1,000 and `most` places."""
    rng, held = random.Random(1), dict[int, list[Record]]()
    for place, record in enumerate(records):
        if rng.random() < share:
            held.setdefault(place + rng.randint(1000, most), []).append(record)
        else:
            yield record
        yield from held.pop(place, [])
    yield from (record for waiting in held.values() for record in waiting)


def requests(records: Iterable[Record], size: int, form: Form = ARRAY) -> Iterator[bytes]:
    """Whole HTTP requests of `size` events each."""
    records = iter(records)
    while batch := list(islice(records, size)):
        yield form.request(batch)


def send(port: int, messages: Iterable[bytes], clients: int) -> Load:
    """Each client sends the next request as soon as its last one is answered."""
    waiting, latencies = iter(messages), []
    selector = selectors.DefaultSelector()
    sent: dict[Any, float] = {}

    def go_on(client: Any) -> None:
        if message := next(waiting, None):
            sent[client] = time.perf_counter()
            client.sendall(message)
        else:
            selector.unregister(client)
            client.close()

    sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(clients)]
    began = time.perf_counter()
    for client in sockets:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        selector.register(client, selectors.EVENT_READ, bytearray())
        go_on(client)
    while selector.get_map():
        for key, _ in selector.select():
            if _answered(key.fileobj, key.data):
                latencies.append(time.perf_counter() - sent[key.fileobj])
                go_on(key.fileobj)
    return Load(time.perf_counter() - began, latencies)


def _answered(client: Any, received: bytearray) -> bool:
    if not (piece := client.recv(1 << 20)):
        raise ConnectionError("the server hung up")
    received += piece
    end, length = received.find(b"\r\n\r\n"), _LENGTH.search(received)
    if end < 0 or not length or len(received) < end + 4 + int(length[1]):
        return False
    if not received.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(received[:500].decode(errors="replace"))
    received.clear()
    return True
