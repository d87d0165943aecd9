"""A large store, and a long run."""

import os
import signal
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from threading import Thread
from typing import Any

from benchmarks.service import load, server
from benchmarks.workloads import ABSENCE, SEQUENCE

MEGABYTE = 1 << 20


def queries(folder: Path, events: int = 10_000_000) -> dict[str, Any]:
    """Milliseconds, as medians of five. A wider window gives one recognition for ten events."""
    rules = folder / "rules.crs"
    rules.write_text(replace(SEQUENCE, window=15_000).rules)
    messages = load.requests(SEQUENCE.stream.sized(events).records(), 1000)
    hour = f"since={events // 2}&until={events // 2 + 3600}"
    paths = {
        "first 1,000": "/recognitions",
        "first 10,000": "/recognitions?limit=10000",
        "newest 100": "/recognitions?order=newest&limit=100",
        "one chronicle, a range of time": f"/recognitions?chronicle=sequence&{hour}",
        "100 of one key": "/recognitions?where=k:7&limit=100",
        "a key that has none": "/recognitions?where=k:nobody",
        "1,000 instances": "/instances",
        "metrics": "/metrics",
    }
    with server.chronicle(rules, folder / "data", "--retention", "365d") as service:
        busy = _while_loaded(service, messages, ["/health", paths["newest 100"]])
        figures = {"events": service.get("/health")["events"], "recognitions": service.recognitions()}
        figures |= {"store MB": round(service.metric("chronicle_store_bytes") / MEGABYTE), **busy}
        figures |= {name: median(_timed(service, path) for _ in range(5)) for name, path in paths.items()}
        began = time.perf_counter()
        service.call("POST", "/events", {"type": "C", "time": events // 10, "key": 7})
        service.get(paths["newest 100"])
        figures["an event late by nine tenths of the log"] = round(1e3 * (time.perf_counter() - began))
        figures |= _while_edited(service, rules.read_text().replace("}", "cooldown 100 }"), events)
        os.kill(service.pid, signal.SIGKILL)
    for name, data in {"start after kill -9": "data", "start on no store": "none"}.items():
        began = time.perf_counter()
        with server.chronicle(rules, folder / data) as service:
            service.get("/health")
            figures[name] = round(1e3 * (time.perf_counter() - began))
    return figures


def soak(folder: Path, seconds: int = 600, rate: int = 20_000) -> dict[str, Any]:
    """The server's resident memory and its store, in MB, at each tenth of the run."""
    rules = folder / "rules.crs"
    rules.write_text(SEQUENCE.rules + ABSENCE.rules)
    records = load.delayed(SEQUENCE.stream.sized(seconds * rate).records(), 0.001, 10_000)
    messages = _paced(load.requests(records, 1000), rate / 1000)
    memory, store = [], []
    with server.chronicle(rules, folder / "data", "--retention", "1d") as service:
        for _ in range(10):
            part = islice(messages, seconds * rate // 10_000)
            _while_loaded(service, part, ["/recognitions?order=newest&limit=100", "/instances?limit=100"], 1)
            memory.append(round(service.metric("process_resident_memory_bytes") / MEGABYTE))
            store.append(round(service.metric("chronicle_store_bytes") / MEGABYTE))
        counts = {"events": service.get("/health")["events"], "recognitions": service.recognitions()}
    return {**counts, "memory": memory, "store": store}


def _while_loaded(
    service: server.Server, messages: Iterator[bytes], paths: list[str], pause: float = 0.05
) -> dict[str, Any]:
    """Send all the messages, and meanwhile time queries."""
    sender = Thread(target=load.send, args=(service.port, messages, 1))
    sender.start()
    times: dict[str, list[float]] = {path: [] for path in paths}
    while sender.is_alive():
        for path in paths:
            times[path].append(_timed(service, path) / 1e3)
        sender.join(pause)
    return {f"{path} during ingest": load.Load(0, times[path]).percentiles() for path in paths}


def _while_edited(service: server.Server, text: str, now: int) -> dict[str, Any]:
    """Upload a rule that has to read the whole log, and meanwhile time posts."""
    upload = Thread(target=service.call, args=("PUT", "/chronicles/rules.crs", text))

    def records() -> Iterator[dict[str, Any]]:
        while upload.is_alive():
            yield {"type": "D", "time": now, "key": 1}

    upload.start()
    posts = load.send(service.port, load.requests(records(), 1000), 1)
    return {
        "an edit that reads the whole log": round(1e3 * posts.seconds),
        "posts meanwhile": posts.percentiles(),
    }


def _paced(messages: Iterator[bytes], per_second: float) -> Iterator[bytes]:
    began = time.perf_counter()
    for number, message in enumerate(messages):
        time.sleep(max(0, began + number / per_second - time.perf_counter()))
        yield message


def _timed(service: server.Server, path: str) -> float:
    began = time.perf_counter()
    service.call("GET", path)
    return round(1e3 * (time.perf_counter() - began), 1)
