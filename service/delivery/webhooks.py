"""Webhooks: each gets the announcements that it asked for, in order, at least once."""

import asyncio
import base64
import hashlib
import hmac
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final, NamedTuple
from urllib.parse import parse_qs

import httpx
from msgspec import json

from chronicle.events.values import canonical

from .. import logs
from ..core.ledger import Ledger
from ..core.writer import Writer
from ..refusal import Refusal
from . import slack
from .feed import Feed

_TIMEOUT: Final = 30  # seconds for one attempt; Standard Webhooks asks for 15 to 30
_FIRST_PAUSE: Final = 0.25
_LONGEST_PAUSE: Final = 60
_LONGEST_PAUSE_ASKED: Final = 3600
_PAUSE_AFTER_FAULT: Final = 10
_SAVE_EVERY: Final = 1.0  # seconds; a crash repeats the deliveries of at most this long


@dataclass
class Webhook:
    url: httpx.URL
    label: str  # for logs and metrics: the path of a webhook's URL is often its password
    key: str  # under which its position is stored
    slack: bool
    names: list[str]
    meta: list[tuple[str, str]]
    position: int = 0
    delivered: int = 0
    failures: int = 0

    def wants(self, name: str, record: dict[str, Any]) -> bool:
        """Several values for one field of `meta` are alternatives."""
        meta = record.get("meta") or {}
        matched = {field for field, value in self.meta if canonical(meta.get(field)) == canonical(value)}
        return (not self.names or name in self.names) and matched == {field for field, _ in self.meta}


def parse(specifications: Sequence[str]) -> list[Webhook]:
    """Read `URL#format=slack&chronicle=NAME&meta=FIELD:VALUE`. Raises ValueError."""
    webhooks: list[Webhook] = []
    for number, specification in enumerate(specifications, 1):
        address, _, fragment = specification.partition("#")
        options = parse_qs(fragment, keep_blank_values=True)
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL as error:
            raise ValueError(f"webhook {number}: {error}") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError(f"webhook {number} must start with http:// or https://")
        if not 0 <= (url.port or 0) <= 65535:
            raise ValueError(f"webhook {number}: there is no port {url.port}")
        shape = options.pop("format", ["slack" if url.host == "hooks.slack.com" else "json"])[-1]
        names, meta = options.pop("chronicle", []), [pair.partition(":") for pair in options.pop("meta", [])]
        if options or shape not in ("json", "slack") or not all(value for _, _, value in meta):
            raise ValueError(
                f"webhook {number}: after # come format=json|slack, chronicle=NAME and meta=FIELD:VALUE, "
                f"joined by &; not {fragment!r}"
            )
        twins = sum(other.url == url for other in webhooks)
        key = f"webhook {hashlib.sha256(address.encode()).hexdigest()[:32]} {twins}"
        pairs = [(field, value) for field, _, value in meta]
        webhooks.append(Webhook(url, f"{number}:{url.netloc.decode()}", key, shape == "slack", names, pairs))
    return webhooks


def signing_key(secret: str) -> bytes:
    """As in Standard Webhooks, `whsec_` marks a key in base64. Raises ValueError."""
    if not secret.startswith("whsec_"):
        return secret.encode()
    digits = secret.removeprefix("whsec_").strip().rstrip("=")
    with suppress(ValueError):
        if key := base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True):
            return key
    raise ValueError("--webhook-secret starts with whsec_, so the rest must be a key in base64")


def resume(ledger: Ledger, webhook: Webhook) -> None:
    """A webhook that is new starts with what is announced from now on."""
    position = ledger.store.fact(webhook.key, int)
    webhook.position = ledger.progress.announced if position is None else position
    ledger.store.set_fact(webhook.key, webhook.position)


class _Failure(NamedTuple):
    cause: str
    pause: int = 0  # the seconds that the receiver asked for


class Courier:
    """Serves one webhook."""

    def __init__(self, webhook: Webhook, feed: Feed, writer: Writer, secret: str | None) -> None:
        self._webhook = webhook
        self._feed = feed
        self._writer = writer
        self._key = signing_key(secret) if secret else None
        self._saved, self._saved_at = webhook.position, 0.0

    async def run(self) -> None:
        """Until cancelled."""
        try:
            while not self._feed.closed:
                try:
                    async with httpx.AsyncClient(timeout=None) as client:
                        while not self._feed.closed:
                            await self._deliver_page(client)
                except Exception as error:  # the store, or a proxy setting: alerts must not stop unnoticed
                    self._webhook.failures += 1
                    logs.error(f"cannot deliver: {error}", webhook=self._webhook.label)
                    await asyncio.sleep(_PAUSE_AFTER_FAULT)
        finally:
            await self._save()

    async def _deliver_page(self, client: httpx.AsyncClient) -> None:
        webhook = self._webhook
        page, end = await self._feed.next_page(webhook.position, patience=_SAVE_EVERY)
        for announcement in page:
            record = json.decode(announcement.record)
            if webhook.wants(announcement.name, record):
                kind = announcement.kind
                body = slack.message(announcement, record) if webhook.slack else {"event": kind, **record}
                await self._insist(client, f"{record['id']}-{announcement.seq}", json.encode(body))
            webhook.position = announcement.seq
            if time.monotonic() - self._saved_at >= _SAVE_EVERY:
                await self._save()
        webhook.position = end
        await self._save()

    async def _insist(self, client: httpx.AsyncClient, id: str, body: bytes) -> None:
        pause = _FIRST_PAUSE
        while failure := await self._attempt(client, id, body):
            self._webhook.failures += 1
            wait = max(pause, min(failure.pause, _LONGEST_PAUSE_ASKED))
            logs.warning("webhook failed", webhook=self._webhook.label, cause=failure.cause, retry_in=wait)
            await self._save()
            await asyncio.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)
        self._webhook.delivered += 1

    async def _attempt(self, client: httpx.AsyncClient, id: str, body: bytes) -> _Failure | None:
        """Why the receiver did not take the message, if it did not."""
        now = str(int(time.time()))
        headers = {"content-type": "application/json", "webhook-id": id, "webhook-timestamp": now}
        if self._key:
            signature = hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                client.stream("POST", self._webhook.url, content=body, headers=headers) as response,
            ):
                async for _ in response.aiter_raw():
                    pass  # to the end, so that the connection can be used again
        except (httpx.HTTPError, TimeoutError) as error:
            return _Failure(type(error).__name__)
        if response.is_success:
            return None
        asked = response.headers.get("retry-after", "")
        return _Failure(f"status {response.status_code}", int(asked[:9]) if asked.isdecimal() else 0)

    async def _save(self) -> None:
        key, position = self._webhook.key, self._webhook.position
        self._saved_at = time.monotonic()
        if position != self._saved:
            with suppress(Refusal):  # the store is failing; the worst that follows is a repeat
                await self._writer.write(lambda ledger: ledger.store.set_fact(key, position))
                self._saved = position
