"""The memory of a process together with its descendants, such as a service and its workers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_SAMPLED_EVERY = 0.1  # seconds


@dataclass
class Peak:
    megabytes: float = 0


def resident(pid: int) -> int:
    """Bytes. A page that the processes share counts once for each."""
    total = 0
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total


@contextmanager
def watched(pid: int) -> Iterator[Peak]:
    """The system keeps a peak only for each process, so that of their sum is sampled."""
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while not done.is_set():
            peak.megabytes = max(peak.megabytes, resident(pid) / 2**20)
            done.wait(_SAMPLED_EVERY)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
