"""Delivers one route's alerts, in order and at least once.

The route's position passes an alert only when the receiver has taken it, or when it is kept as refused in the
store. Whatever else happens, the alert and those behind it wait in the output, and nothing is lost.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final

from msgspec import json

from .. import logs
from ..core.writer import LedgerWriter
from ..refusal import Refusal
from ..store import Folder
from ..store.deliveries import Deliveries
from ..store.output import Announcement
from .alarms import Alarms
from .channel import Channel, PostResult, PostStatus
from .feed import PAGE, OutputFeed
from .rate_limit import RateLimit
from .routes import Route

_FIRST_PAUSE: Final = 0.25
_LONGEST_PAUSE: Final = 60
_PAUSE_AFTER_FAULT: Final = 10
# Seconds between saves of the position. A crash repeats the deliveries of this long.
_SAVE_EVERY: Final = 1.0
# A route is stuck once a message has waited this many seconds.
_STUCK_AFTER: Final = 60
# It is also stuck after this many refusals in a row, since some receivers answer 400 to a wrong signature.
_STUCK_AFTER_REFUSALS: Final = 10
_EVIDENCE: Final = ("events", "event_seqs", "counted")


class Courier:
    def __init__(
        self,
        route: Route,
        channel: Channel,
        alarms: Alarms,
        rate_limit: RateLimit,
        feed: OutputFeed,
        folder: Folder,
        writer: LedgerWriter,
    ) -> None:
        self.route = route
        self._channel = channel
        self._alarms = alarms
        self._rate_limit = rate_limit
        self._feed = feed
        self._folder = folder
        self._writer = writer
        self._saved, self._saved_at = 0, 0.0
        self._refusals = 0  # in a row
        # Retries may be left from before a restart.
        self._retries_due = True
        # The last answer to the message that is being retried.
        self._failing: PostResult | None = None
        self._skipping = False
        self._woken = asyncio.Event()

    async def resume(self) -> None:
        """Turn the route on if it is off, and end any pause."""
        await self._turn_off("")
        logs.info("webhook resumed", webhook=self.route.label)
        self._woken.set()

    def skip(self) -> None:
        """Count the message that holds up the others as refused."""
        if self._failing is None or self.route.off:
            raise Refusal(409, "this webhook is not trying any alert again, so there is none to skip")
        self._skipping = True
        self._woken.set()

    async def retry(self, seqs: Sequence[int]) -> int:
        count = await self._write(lambda store: store.retry(self.route.key, seqs))
        self._retries_due = True
        return count

    async def discard(self, seqs: Sequence[int]) -> int:
        count = await self._write(lambda store: store.discard(self.route.key, seqs))
        self.route.refused -= count
        return count

    async def run(self) -> None:
        """Until cancelled."""
        route = self.route
        self._saved = route.position
        try:
            while not self._feed.closed:
                try:
                    self._channel.open()
                    await self._load()
                    while not self._feed.closed:
                        # Wait before reading, so that a burst of alerts gathers into one page.
                        await self._rate_limit.wait()
                        await (self._retry_page if self._retries_due else self._deliver_page)()
                # The store or a proxy setting is at fault. Report it and go on, so that alerts never stop
                # unnoticed.
                except Exception as error:
                    route.failures += 1
                    route.stuck = "the service cannot deliver; its log has the cause"
                    self._retries_due = True
                    logs.error(f"cannot deliver: {error}", webhook=route.label)
                    await self._channel.close()
                    await asyncio.sleep(_PAUSE_AFTER_FAULT)
        finally:
            await self._save()
            await self._channel.close()

    async def _load(self) -> None:
        """Go on from the stored position, which is where the stored alarms stand."""

        def load() -> None:
            with self._folder.reading() as store:
                self._alarms.load(store, self._saved, states, self._channel.note)

        states = [state.name for state in self._writer.status.rulebook.rules.states]
        self.route.position = self._saved
        await asyncio.to_thread(load)
        await self._store_position(self._saved)
        self.route.stuck = ""

    async def _deliver_page(self) -> None:
        route, channel = self.route, self._channel
        page, end = await self._feed.next_page(route.position, _SAVE_EVERY, undelivered=True)
        for alerts in self._messages([one for one in page if self._alarms.picks(one, channel.note)]):
            route.position = alerts[0].seq - 1
            if reason := await self._deliver(alerts):
                await self._keep_refused(alerts, reason)
            route.position = alerts[-1].seq
            if time.monotonic() - self._saved_at >= _SAVE_EVERY:
                await self._save()
        route.position = end
        await self._save()
        if channel.is_due() and (outcome := await self._post_with_retries([])).reason:
            logs.warning("renewal refused", webhook=route.label, cause=outcome.reason)

    async def _retry_page(self) -> None:
        def read() -> list[Announcement]:
            with self._folder.reading() as store:
                refused = store.deliveries.refused(self.route.key, 0, PAGE, only_retrying=True)
            return [one.alert for one in refused]

        # Clear this before reading, so that a retry that is requested meanwhile is not missed.
        self._retries_due = False
        for alerts in self._messages(await asyncio.to_thread(read)):
            self._retries_due = True
            await self._retry(alerts)

    async def _retry(self, alerts: list[Announcement]) -> None:
        seqs = [alert.seq for alert in alerts]
        if reason := await self._deliver(alerts):
            await self._write(lambda store: store.refuse_again(self.route.key, seqs, reason))
            logs.warning("alert refused again", webhook=self.route.label, seqs=seqs, cause=reason)
        else:
            await self.discard(seqs)

    def _messages(self, alerts: list[Announcement]) -> list[list[Announcement]]:
        return [alerts] if alerts and self._channel.gathers else [[alert] for alert in alerts]

    async def _deliver(self, alerts: list[Announcement]) -> str | None:
        """Returns the receiver's reason, if it refuses the message for good."""
        route = self.route
        outcome = await self._post_with_retries(alerts)
        is_too_large = outcome.status is PostStatus.TOO_LARGE and not self._channel.gathers
        if is_too_large and (brief := _without_evidence(alerts[0])):
            logs.warning("alert too large; sending it without evidence", webhook=route.label, seq=brief.seq)
            outcome = await self._post_with_retries([brief])
        if outcome.status is PostStatus.TAKEN:
            route.delivered += len(alerts)
            self._refusals, route.stuck = 0, ""
            return None
        self._refusals += len(alerts)
        refuses_all = self._refusals >= _STUCK_AFTER_REFUSALS
        route.stuck = f"{self._refusals} refusals in a row; {outcome.reason}" if refuses_all else ""
        return outcome.reason

    async def _post_with_retries(self, alerts: list[Announcement]) -> PostResult:
        """Try until the receiver takes or refuses the message, or an operator skips it."""
        route, pause, began = self.route, _FIRST_PAUSE, time.monotonic()
        try:
            while True:
                while route.off:
                    await self._pause(None)
                async with self._rate_limit.turn():
                    outcome = await self._channel.send(alerts)
                route.failures += outcome.status is not PostStatus.TAKEN
                if outcome.status is PostStatus.TAKEN and not self._refusals:
                    route.stuck = ""
                if outcome.status in (PostStatus.TAKEN, PostStatus.REFUSED, PostStatus.TOO_LARGE):
                    return outcome
                self._failing = outcome
                await self._save()
                if outcome.status is PostStatus.GONE:
                    await self._turn_off(outcome.reason)
                    continue
                wait = max(pause, outcome.pause)
                logs.warning("webhook failed", webhook=route.label, cause=outcome.reason, retry_in=wait)
                overdue = time.monotonic() + wait - began >= _STUCK_AFTER
                if overdue or outcome.status is PostStatus.MISCONFIGURED:
                    route.stuck = outcome.reason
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
        await self._write(lambda store: store.set_off(self.route.key, reason))
        self.route.off = reason
        self.route.log_if_off()

    async def _keep_refused(self, alerts: list[Announcement], reason: str) -> None:
        route = self.route

        dropped = await self._store_position(
            alerts[-1].seq, lambda store: store.keep_refused(route.key, alerts, reason)
        )
        route.refused += len(alerts) - len(dropped)
        route.dropped += len(dropped)
        logs.warning("alert refused", webhook=route.label, seqs=[one.seq for one in alerts], cause=reason)
        if dropped:
            logs.error("too many alerts are refused; dropped the oldest", webhook=route.label, seqs=dropped)

    async def _save(self) -> None:
        self._saved_at = time.monotonic()
        if self.route.position > self._saved:
            # If the store is failing, the worst that follows is a repeated delivery.
            with suppress(Refusal):
                await self._store_position(self.route.position)

    async def _store_position(
        self, position: int, also: Callable[[Deliveries], list[int]] = lambda store: []
    ) -> list[int]:
        """`also` is done in the same commit."""
        save = self._alarms.saving(position)

        def store_both(store: Deliveries) -> list[int]:
            save(store)
            return also(store)

        outcome = await self._write(store_both)
        self._alarms.saved(position)
        self._saved = position
        return outcome

    async def _write[T](self, work: Callable[[Deliveries], T]) -> T:
        return await self._writer.write(lambda ledger: work(ledger.store.deliveries))


def _without_evidence(alert: Announcement) -> Announcement | None:
    record = json.decode(alert.record)
    brief = {name: value for name, value in record.items() if name not in _EVIDENCE}
    return None if brief == record else alert._replace(record=json.encode(brief | {"evidence_omitted": True}))
