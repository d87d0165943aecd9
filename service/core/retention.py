"""Deletes what no revision, rule change or retry can need any more, and results past their retention."""

import time
from typing import Final

from chronicle.events.time import FOREVER, INFINITY

from ..settings import LOG_KEPT_FOR_SUSPENDED
from .ledger import Ledger

_SECONDS_AT_A_TIME: Final = 0.1


class Retention:
    def __init__(self) -> None:
        self._purged: tuple[int, int] | None = None
        # No revision or rule change reads the log before this time.
        self._needed_from = -FOREVER
        self._ids_swept = -FOREVER

    def purge(self, ledger: Ledger) -> None:
        """Purge for a bounded time; the next call goes on from there. Call it only when no revision is pending."""
        # A rebuild is reading the log.
        if ledger.rebuilds.upcoming:
            return
        store, progress = ledger.store, ledger.progress
        base = self._drop_checkpoints(ledger)
        progress.known_from = max(progress.known_from, progress.revisable - ledger.rules.history)
        deadline = time.monotonic() + _SECONDS_AT_A_TIME
        while store.receipts.purge() and time.monotonic() < deadline:
            pass
        # A sweep reads every id, so it waits until a good share of them are old.
        while progress.revisable - self._ids_swept > ledger.settings.retention // 4:
            if not ledger.ids.sweep(progress.revisable):
                self._ids_swept = progress.revisable
            if time.monotonic() > deadline:
                break
        if self._purged != (base, progress.known_from):
            # A revision repeats the rule changes that it crosses, so the events that they read must stay.
            self._needed_from = min([progress.known_from, *store.log.changes(base).values()])
            while (more := store.log.purge(base, self._needed_from)) and time.monotonic() < deadline:
                pass
            self._purged = None if more else (base, progress.known_from)
        self._purge_results(ledger, base)

    def _purge_results(self, ledger: Ledger, base: int) -> None:
        """Delete expired results. This has its own time limit, so that a busy log cannot starve it."""
        deletion, deadline = ledger.store.deletion, time.monotonic() + _SECONDS_AT_A_TIME
        if (kept := ledger.settings.result_retention) is not None:
            while deletion.expire(ledger.progress.watermark - kept) and time.monotonic() < deadline:
                pass
        deadline += _SECONDS_AT_A_TIME
        while deletion.purge(base, self._needed_from) and time.monotonic() < deadline:
            pass

    def _drop_checkpoints(self, ledger: Ledger) -> int:
        """Drop the checkpoints that no revision can need, and return the position of the oldest that stays."""
        store, settings = ledger.store, ledger.settings
        # A changed rule migrates its state from the oldest checkpoint, and is exact only from one horizon after it.
        # So that checkpoint must lie at least a horizon behind the watermark.
        lead_time = ledger.rules.history if ledger.rules.remembers and ledger.rules.history < INFINITY else 0
        limit = ledger.progress.watermark - max(settings.retention, lead_time)
        arrived = ledger.now - settings.retention
        oldest, *later = store.checkpoints.all()
        expired = [c for c in later if c.watermark <= limit and c.made <= arrived]
        if ledger.progress.suspended_at:
            needed = min(ledger.progress.suspended_at.values()) - ledger.rules.delay - lead_time
            expired = [
                c for c in expired if c.watermark < needed or c.made <= arrived - LOG_KEPT_FOR_SUSPENDED
            ]
        base = max(expired, default=oldest)
        if base != oldest:
            store.checkpoints.remove(0, base.position - 1)
            store.definitions.purge(base.position)
            ledger.progress.revisable = base.watermark
        return base.position
