"""Follows the output log."""

import asyncio
from contextlib import suppress
from typing import Final

from ..store import Folder
from ..store.output import Announcement

PAGE: Final = 500


class OutputFeed:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._grown = asyncio.Event()
        self.last = 0  # the seq of the last committed announcement
        self.closed = False
        self.streams = 0

    def grow_to(self, last: int) -> None:
        if last != self.last:
            self.last = last
            self._grown.set()
            self._grown = asyncio.Event()

    def close(self) -> None:
        self.closed = True
        self._grown.set()

    async def next_page(
        self, after: int, patience: float, *, undelivered: bool = False
    ) -> tuple[list[Announcement], int]:
        """What follows the seq `after`, and the seq to go on from. Empty if nothing comes in time.

        With `undelivered`, the page also has the deleted results that are kept for webhooks.
        """
        if self.last <= after:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._grown.wait(), patience)
        if (last := self.last) <= after:
            return [], after
        page = await asyncio.to_thread(self._read, after, undelivered)
        return page, page[-1].seq if page else last

    def _read(self, after: int, undelivered: bool) -> list[Announcement]:
        with self._folder.reading() as store:
            return (store.output.undelivered_after if undelivered else store.output.after)(after, PAGE)
