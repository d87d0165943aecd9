"""Webhooks: what each asks for, and how it is doing."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import parse_qs

import httpx
from msgspec import json

from chronicle.events.values import canonical

from .. import logs
from ..store.deliveries import Deliveries
from ..store.output import Announcement


@dataclass
class Webhook:
    number: int
    url: httpx.URL
    key: str  # under which the store knows it
    slack: bool
    names: list[str]
    meta: list[tuple[str, str]]
    after: int | None  # the seq after which it starts, if the store does not know it yet
    position: int = 0  # the seq of the last announcement that it is done with
    off: str = ""  # why it is turned off, if it is
    stuck: str = ""  # why its alerts do not get through, if they do not
    set_aside: int = 0  # alerts in the store now
    # These count from the start of the service.
    delivered: int = 0
    failures: int = 0
    dropped: int = 0

    @property
    def host(self) -> str:
        return self.url.netloc.decode()

    @property
    def label(self) -> str:
        """For logs and metrics. It leaves out the URL's path, which is often the password."""
        return f"{self.number}:{self.host}"

    @property
    def problem(self) -> str | None:
        if self.off:
            return (
                f"webhook {self.label} is off ({self.off}); POST /webhooks/{self.number}/resume turns it on"
            )
        return f"webhook {self.label} is stuck ({self.stuck})" if self.stuck else None

    def log_if_off(self) -> None:
        if self.off:
            logs.error("webhook is off", webhook=self.label, cause=self.off, position=self.position)

    def wants(self, announcement: Announcement) -> bool:
        """Several values for one field of `meta` are alternatives."""
        if self.names and announcement.name not in self.names:
            return False
        if not self.meta:
            return True
        meta = json.decode(announcement.record).get("meta") or {}
        matched = {field for field, value in self.meta if canonical(meta.get(field)) == canonical(value)}
        return matched == {field for field, _ in self.meta}


def parse(specifications: Sequence[str]) -> list[Webhook]:
    """Read `URL#format=slack&chronicle=NAME&meta=FIELD:VALUE&after=SEQ`. Raises ValueError."""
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
        after = options.pop("after", [None])[-1]
        well_formed = all(value for _, _, value in meta) and (after is None or after.isdecimal())
        if options or shape not in ("json", "slack") or not well_formed:
            raise ValueError(
                f"webhook {number}: after # come format=json|slack, chronicle=NAME, meta=FIELD:VALUE and "
                f"after=SEQ, joined by &; not {fragment!r}"
            )
        twins = sum(other.url == url for other in webhooks)
        key = f"webhook {hashlib.sha256(address.encode()).hexdigest()[:32]} {twins}"
        pairs = [(field, value) for field, _, value in meta]
        start = None if after is None else int(after)
        webhooks.append(Webhook(number, url, key, shape == "slack", names, pairs, start))
    return webhooks


def restore(webhooks: Sequence[Webhook], store: Deliveries, announced: int) -> None:
    """Each goes on where it was. A new one starts with what is announced from now on, unless it says where."""
    store.configure([webhook.key for webhook in webhooks])
    for webhook in webhooks:
        position = store.position(webhook.key)
        if position is None:
            position = announced if webhook.after is None else min(webhook.after, announced)
            store.set_position(webhook.key, position)
        webhook.position = position
        webhook.off = store.off(webhook.key)
        webhook.set_aside = store.count_refused(webhook.key)
        webhook.log_if_off()
