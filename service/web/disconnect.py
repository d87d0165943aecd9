"""Lets long work on another thread notice that its client has gone."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request


@contextmanager
def watch_for_disconnect(request: Request) -> Iterator[threading.Event]:
    """Yield an event that is set when the client disconnects, or when the block is left.

    This consumes the rest of the request, so read its body first.
    """
    abandoned = threading.Event()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        abandoned.set()

    task = asyncio.create_task(watch())
    try:
        yield abandoned
    finally:
        task.cancel()
        abandoned.set()
