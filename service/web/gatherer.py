"""Gathers the small requests that come while the writer is busy, for `core/gathering.py`."""

import asyncio
import time
from collections.abc import Sequence
from threading import Lock
from typing import Final

from ..core import gathering
from ..core.intake import Post
from ..core.ledger import Ledger
from ..core.writer import LedgerWriter
from ..refusal import Refusal
from ..store.receipts import Answer

LARGEST_GATHERED: Final = 2000  # bytes
# All of a gathering's events count as having arrived with its first.
_LONGEST: Final = 0.05  # seconds


class _Gathering:
    def __init__(self, writer: LedgerWriter, first: Post) -> None:
        self._posts = [first]
        self._closes = time.monotonic() + _LONGEST
        self._lock = Lock()
        self.answers = writer.write(self._take)

    def join(self, post: Post) -> int | None:
        """Its place among the answers, or None if it comes too late."""
        with self._lock:
            if time.monotonic() >= self._closes:
                return None
            self._posts.append(post)
            return len(self._posts) - 1

    def _take(self, ledger: Ledger) -> Sequence[Answer | Refusal]:
        with self._lock:
            self._closes = 0
        return gathering.take(ledger, self._posts)


class Gatherer:
    """For the requests of one source that are read alike."""

    def __init__(self, writer: LedgerWriter) -> None:
        self._writer = writer
        self._open: _Gathering | None = None

    async def take(self, post: Post) -> Answer:
        """Raises Refusal."""
        place = None if self._open is None else self._open.join(post)
        if self._open is None or place is None:
            self._open, place = _Gathering(self._writer, post), 0
        # One client's hanging up must not cancel the others' answers.
        answer = (await asyncio.shield(self._open.answers))[place]
        if isinstance(answer, Refusal):
            raise answer
        return answer
