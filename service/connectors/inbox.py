"""Holds what a sender has pushed, until the inlet asks for it."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Final

from ..settings import MEGABYTE
from .connector import PATIENCE

_ROOM: Final = 32 * MEGABYTE
_OVERHEAD: Final = 400  # bytes, for the objects around one message
_MOST_TAKEN: Final = 8 * MEGABYTE


class Inbox[T]:
    """Any one thread may put, while the event loop takes. Each of the two writes only its own count."""

    def __init__(self) -> None:
        self._items: deque[tuple[T, int]] = deque()
        self._put = self._taken = 0
        self._loop = asyncio.get_running_loop()
        self._arrived = asyncio.Event()
        self._is_awaited = False

    def __len__(self) -> int:
        return len(self._items)

    @property
    def is_full(self) -> bool:
        return self._put - self._taken > _ROOM

    async def room(self) -> None:
        while self.is_full:
            await asyncio.sleep(0.01)

    def put(self, item: T, size: int) -> None:
        self._put += size + _OVERHEAD
        self._items.append((item, self._put))
        if self._is_awaited:
            self._is_awaited = False
            self._loop.call_soon_threadsafe(self._arrived.set)

    async def take(self, limit: int) -> list[T]:
        """Empty if nothing comes in time."""
        self._arrived.clear()
        self._is_awaited = True
        if not self._items:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), PATIENCE)
        self._is_awaited = False
        taken, most = [], self._taken + _MOST_TAKEN
        for _ in range(min(limit, len(self._items))):
            item, self._taken = self._items.popleft()
            taken.append(item)
            if self._taken > most:
                break
        return taken

    def drain(self) -> list[T]:
        items, self._items, self._taken = self._items, deque(), self._put
        return [item for item, _ in items]
