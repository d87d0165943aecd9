"""Delivers one webhook's alerts, in order and at least once.

The webhook's position passes an alert only when the receiver has taken it, or when it has been set aside in the
store. Whatever else happens, the alert and those behind it wait in the output, and nothing is lost.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Final

import httpx
from msgspec import json

from .. import logs
from ..core.writer import LedgerWriter
from ..refusal import Refusal
from ..store import Folder
from ..store.deliveries import Deliveries
from ..store.output import Announcement
from . import slack
from .feed import PAGE, OutputFeed
from .posting import PostResult, PostStatus, post
from .webhooks import Webhook

_FIRST_PAUSE: Final = 0.25
_LONGEST_PAUSE: Final = 60
_PAUSE_AFTER_FAULT: Final = 10
# Seconds between saves of the position. A crash repeats the deliveries of this long.
_SAVE_EVERY: Final = 1.0
# A webhook is stuck once a message has waited this many seconds.
_STUCK_AFTER: Final = 60
# It is also stuck after this many refusals in a row, since some receivers answer 400 to a wrong signature.
_STUCK_AFTER_REFUSALS: Final = 10
_EVIDENCE: Final = ("events", "event_seqs", "counted")


class Courier:
    def __init__(
        self,
        webhook: Webhook,
        rate_limit: slack.RateLimit,
        feed: OutputFeed,
        folder: Folder,
        writer: LedgerWriter,
        secret: str,
    ) -> None:
        self.webhook = webhook
        self._rate_limit = rate_limit
        self._feed = feed
        self._folder = folder
        self._writer = writer
        self._secret = secret
        self._saved, self._saved_at = 0, 0.0
        self._refusals = 0  # in a row
        # Retries may be left from before a restart.
        self._retries_due = True
        # The last answer to the message that is being retried.
        self._failing: PostResult | None = None
        self._skipping = False
        self._woken = asyncio.Event()

    async def resume(self) -> None:
        """Turn the webhook on if it is off, and end any pause."""
        await self._turn_off("")
        logs.info("webhook resumed", webhook=self.webhook.label)
        self._woken.set()

    def skip(self) -> None:
        """Set aside the message that holds up the others."""
        if self._failing is None or self.webhook.off:
            raise Refusal(409, "this webhook is not trying any alert again, so there is none to skip")
        self._skipping = True
        self._woken.set()

    async def retry(self, seqs: Sequence[int]) -> int:
        count = await self._write(lambda store: store.retry(self.webhook.key, seqs))
        self._retries_due = True
        return count

    async def discard(self, seqs: Sequence[int]) -> int:
        count = await self._write(lambda store: store.discard(self.webhook.key, seqs))
        self.webhook.set_aside -= count
        return count

    async def run(self) -> None:
        """Until cancelled."""
        webhook = self.webhook
        self._saved = webhook.position
        try:
            while not self._feed.closed:
                try:
                    async with httpx.AsyncClient(timeout=None) as client:
                        webhook.stuck = ""
                        while not self._feed.closed:
                            await (
                                self._rate_limit.wait()
                                # Wait before reading, so that a burst of alerts gathers into one page.
                            )
                            await (self._retry_page if self._retries_due else self._deliver_page)(client)
                # The store or a proxy setting is at fault. Report it and go on, so that alerts never stop
                # unnoticed.
                except Exception as error:
                    webhook.failures += 1
                    webhook.stuck = "the service cannot deliver; its log has the cause"
                    self._retries_due = True
                    logs.error(f"cannot deliver: {error}", webhook=webhook.label)
                    await asyncio.sleep(_PAUSE_AFTER_FAULT)
        finally:
            await self._save()

    async def _deliver_page(self, client: httpx.AsyncClient) -> None:
        webhook = self.webhook
        page, end = await self._feed.next_page(webhook.position, _SAVE_EVERY, undelivered=True)
        for alerts in self._messages([one for one in page if webhook.wants(one)]):
            webhook.position = alerts[0].seq - 1
            if reason := await self._deliver(client, alerts):
                await self._set_aside(alerts, reason)
            webhook.position = alerts[-1].seq
            if time.monotonic() - self._saved_at >= _SAVE_EVERY:
                await self._save()
        webhook.position = end
        await self._save()

    async def _retry_page(self, client: httpx.AsyncClient) -> None:
        def read() -> list[Announcement]:
            with self._folder.reading() as store:
                refused = store.deliveries.refused(self.webhook.key, 0, PAGE, only_retrying=True)
            return [one.alert for one in refused]

        # Clear this before reading, so that a retry that is requested meanwhile is not missed.
        self._retries_due = False
        for alerts in self._messages(await asyncio.to_thread(read)):
            self._retries_due = True
            await self._retry(client, alerts)

    async def _retry(self, client: httpx.AsyncClient, alerts: list[Announcement]) -> None:
        seqs = [alert.seq for alert in alerts]
        if reason := await self._deliver(client, alerts):
            await self._write(lambda store: store.refuse_again(self.webhook.key, seqs, reason))
            logs.warning("alert refused again", webhook=self.webhook.label, seqs=seqs, cause=reason)
        else:
            await self.discard(seqs)

    def _messages(self, alerts: list[Announcement]) -> list[list[Announcement]]:
        """Slack gets all that are waiting in one message; other receivers get each in its own."""
        return [alerts] if alerts and self.webhook.slack else [[alert] for alert in alerts]

    async def _deliver(self, client: httpx.AsyncClient, alerts: list[Announcement]) -> str | None:
        """Returns the receiver's reason, if it refuses the message for good."""
        webhook, last = self.webhook, alerts[-1]
        record = json.decode(last.record)
        id = f"{record['id']}-{last.seq}"
        body = slack.message(alerts) if webhook.slack else {"event": last.kind, **record}
        outcome = await self._post_with_retries(client, id, body)
        if outcome.status is PostStatus.TOO_LARGE and body.keys() & _EVIDENCE:
            logs.warning("alert too large; sending it without evidence", webhook=webhook.label, seq=last.seq)
            brief = {name: value for name, value in body.items() if name not in _EVIDENCE}
            outcome = await self._post_with_retries(client, id, brief | {"evidence_omitted": True})
        if outcome.status is PostStatus.TAKEN:
            webhook.delivered += len(alerts)
            self._refusals, webhook.stuck = 0, ""
            return None
        self._refusals += len(alerts)
        refuses_all = self._refusals >= _STUCK_AFTER_REFUSALS
        webhook.stuck = f"{self._refusals} refusals in a row; {outcome.reason}" if refuses_all else ""
        return outcome.reason

    async def _post_with_retries(
        self, client: httpx.AsyncClient, id: str, body: dict[str, Any]
    ) -> PostResult:
        """Try until the receiver takes or refuses the message, or an operator skips it."""
        webhook, pause, began = self.webhook, _FIRST_PAUSE, time.monotonic()
        try:
            while True:
                while webhook.off:
                    await self._pause(None)
                async with self._rate_limit.turn():
                    outcome = await post(client, webhook, self._secret, id, json.encode(body))
                webhook.failures += outcome.status is not PostStatus.TAKEN
                if outcome.status in (PostStatus.TAKEN, PostStatus.REFUSED, PostStatus.TOO_LARGE):
                    return outcome
                self._failing = outcome
                await self._save()
                if outcome.status is PostStatus.GONE:
                    await self._turn_off(outcome.reason)
                    continue
                wait = max(pause, outcome.pause)
                logs.warning("webhook failed", webhook=webhook.label, cause=outcome.reason, retry_in=wait)
                overdue = time.monotonic() + wait - began >= _STUCK_AFTER
                if overdue or outcome.status is PostStatus.MISCONFIGURED:
                    webhook.stuck = outcome.reason
                if not self._skipping:
                    await self._pause(wait)
                if self._skipping:
                    return PostResult(PostStatus.REFUSED, f"skipped after {outcome.reason}")
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            self._failing, self._skipping = None, False

    async def _pause(self, seconds: float | None) -> None:
        self._woken.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), seconds)

    async def _turn_off(self, reason: str) -> None:
        """With no reason, turn it on."""
        await self._write(lambda store: store.set_off(self.webhook.key, reason))
        self.webhook.off = reason
        self.webhook.log_if_off()

    async def _set_aside(self, alerts: list[Announcement], reason: str) -> None:
        webhook = self.webhook

        def set_aside(store: Deliveries) -> list[int]:
            store.set_position(webhook.key, alerts[-1].seq)
            return store.set_aside(webhook.key, alerts, reason)

        dropped = await self._write(set_aside)
        webhook.set_aside += len(alerts) - len(dropped)
        webhook.dropped += len(dropped)
        logs.warning("alert set aside", webhook=webhook.label, seqs=[one.seq for one in alerts], cause=reason)
        if dropped:
            logs.error(
                "too many alerts are set aside; dropped the oldest", webhook=webhook.label, seqs=dropped
            )

    async def _save(self) -> None:
        key, position = self.webhook.key, self.webhook.position
        self._saved_at = time.monotonic()
        if position != self._saved:
            # If the store is failing, the worst that follows is a repeated delivery.
            with suppress(Refusal):
                await self._write(lambda store: store.set_position(key, position))
                self._saved = position

    async def _write[T](self, work: Callable[[Deliveries], T]) -> T:
        return await self._writer.write(lambda ledger: work(ledger.store.deliveries))
