"""Deletes what no revision, rule change or retry can need any more, and results past their retention."""

import time
from collections import defaultdict
from typing import Final

from msgspec import structs

from chronicle.events.time import FOREVER, INFINITY

from ..store.checkpoints import Checkpoint
from ..store.spaces import SpacePlan
from ..workers.journal import keys_in
from ..workers.keys import WHOLE, key_of, owner_of
from .ledger import Ledger

_SECONDS_AT_A_TIME: Final = 0.1
_PAGES_AT_A_TIME: Final = 20


class Retention:
    def __init__(self) -> None:
        self._purged: tuple[int, int] | None = None
        self._ids_swept = -FOREVER

    def purge(self, ledger: Ledger) -> bool:
        """Purge for a bounded time, and say whether there is more. Call it only when no revision is pending."""
        # New rules are reading the log.
        if ledger.spaces.is_indexing:
            return False
        store, progress = ledger.store, ledger.progress
        base = _drop_checkpoints(ledger)
        longest = max((plan.history for plan in ledger.spaces.plans.values()), default=0)
        progress.known_from = known_from = max(progress.known_from, progress.revisable - longest)
        deadline = time.monotonic() + _SECONDS_AT_A_TIME
        while store.receipts.purge() and time.monotonic() < deadline:
            pass
        # A sweep reads every id, so it waits until a good share of them are old.
        while progress.revisable - self._ids_swept > ledger.settings.retention // 4:
            if not ledger.ids.sweep(progress.revisable):
                self._ids_swept = progress.revisable
            if time.monotonic() > deadline:
                break
        while self._purged != (base, known_from):
            more = [
                _purge_pages(ledger, base),
                store.log.purge(base, known_from),
                store.bases.purge(base, known_from),
            ]
            self._purged = None if any(more) else (base, known_from)
            if time.monotonic() > deadline:
                break
        if ledger.aside and store.aside.purge(progress.revisable - longest):
            ledger.read_aside()
        _purge_results(ledger, base)
        return self._purged is None


def _purge_results(ledger: Ledger, base: int) -> None:
    """Delete expired results. This has its own time limit, so that a busy log cannot starve it."""
    deletion, deadline = ledger.store.deletion, time.monotonic() + _SECONDS_AT_A_TIME
    if (kept := ledger.settings.result_retention) is not None:
        while deletion.expire(ledger.progress.watermark - kept) and time.monotonic() < deadline:
            pass
    deadline += _SECONDS_AT_A_TIME
    while deletion.purge(base, ledger.progress.known_from) and time.monotonic() < deadline:
        pass


def _purge_pages(ledger: Ledger, base: int) -> bool:
    """A rule that remembers more than its windows first gets a base for each key that loses events."""
    journal = ledger.store.journal
    pages = [
        (*one, keys_in(one[1].events))
        for one in journal.expired(base, ledger.progress.known_from, _PAGES_AT_A_TIME)
    ]
    for plan in ledger.spaces.plans.values():
        if plan.remembers:
            _settle(
                ledger,
                plan,
                {key for _, page, keys in pages if page.field in plan.field_numbers for key in keys},
            )
    for number, page, keys in pages:
        journal.remove(number, page, keys)
    return bool(pages)


def _settle(ledger: Ledger, plan: SpacePlan, keys: set[str]) -> None:
    """Give the keys bases at the oldest checkpoint."""
    if keys and plan.floor <= ledger.checkpoints[0].position:
        shares: defaultdict[int, list[str]] = defaultdict(list)
        for key in keys:
            shares[owner_of(plan, key_of(key), ledger.pool.size)].append(key)
        ledger.ask_each("settle", [(plan.id, shares[worker]) for worker in range(ledger.pool.size)])


def _drop_checkpoints(ledger: Ledger) -> int:
    """Drop the checkpoints that no revision can need, and return the position of the oldest that stays."""
    store, settings, progress = ledger.store, ledger.settings, ledger.progress
    # A changed rule migrates its state from the oldest checkpoint, and is exact only from one horizon after it.
    # So that checkpoint must lie at least a horizon behind the watermark.
    lead_time = ledger.rules.history if ledger.rules.remembers and ledger.rules.history < INFINITY else 0
    limit, arrived = progress.watermark - max(settings.retention, lead_time), ledger.now - settings.retention
    oldest, *later = ledger.checkpoints
    expired = [one for one in later if one.watermarks.least <= limit and one.made <= arrived]
    if expired and not ledger.revisions.withholding:
        base = expired[-1]
        if base.position > progress.filed:
            ledger.file_journal()
        store.checkpoints.remove_before(base.position)
        store.bases.remove_replaced(oldest.position, base.position)
        ledger.checkpoints, progress.revisable = store.checkpoints.all(), base.watermarks.least
        _drop_retired(ledger, base)
        ledger.configure()
        store.definitions.purge(base.position)
        for plan in ledger.spaces.plans.values():
            if plan.kind == "whole" and plan.remembers:
                _settle(ledger, plan, {WHOLE})
    return ledger.checkpoints[0].position


def _drop_retired(ledger: Ledger, oldest: Checkpoint) -> None:
    """Forget the rules that were retired by the oldest checkpoint, since their results are final."""
    for plan in list(ledger.spaces.plans.values()):
        gone = {name for name, one in plan.retired.items() if one.checkpoint.position <= oldest.position}
        public = {fingerprint: name for fingerprint, name in plan.public.items() if fingerprint not in gone}
        if not public:
            ledger.spaces.remove(plan)
        elif gone:
            retired = {
                fingerprint: one for fingerprint, one in plan.retired.items() if fingerprint not in gone
            }
            ledger.spaces.save(structs.replace(plan, public=public, retired=retired))
