"""Spaces out the messages to one address."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class RateLimit:
    """Keeps a least interval between the posts to one URL, even if several webhooks share it."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._free_at = 0.0
        self._lock = asyncio.Lock()

    async def wait(self) -> None:
        while (left := self._free_at - time.monotonic()) > 0:
            await asyncio.sleep(left)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._lock:
            await self.wait()
            try:
                yield
            finally:
                self._free_at = time.monotonic() + self._seconds
