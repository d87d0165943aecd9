"""Slack: its messages, its errors and its rate limit."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from html import escape
from typing import Any, Final

from msgspec import json

from ..store.output import Announcement

SECONDS_BETWEEN_POSTS: Final = 1.0
# These errors mean that the webhook is set up wrongly, even when the status is 400.
SETUP_ERRORS: Final = frozenset(
    ["action_prohibited", "channel_not_found", "invalid_token", "no_service", "no_team", "user_not_found"]
)

_LONGEST: Final = 3000  # characters
_LISTED: Final = 10  # alerts in a summary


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


def message(alerts: Sequence[Announcement]) -> dict[str, Any]:
    text = _line(alerts[0])[:_LONGEST] if len(alerts) == 1 else _summary(alerts)
    # Events are other people's text: they must not mention a channel, or have Slack fetch a link.
    return {"text": escape(text, quote=False), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _summary(alerts: Sequence[Announcement]) -> str:
    """Lists the first alerts of each name and kind, so that a flood of one does not hide another."""
    seen: Counter[tuple[str, str]] = Counter()
    rank = {}
    for alert in alerts:
        seen[alert.name, alert.kind] += 1
        rank[alert.seq] = seen[alert.name, alert.kind]
    listed = sorted(sorted(alerts, key=lambda alert: rank[alert.seq])[:_LISTED])
    lines = [" ".join(_line(alert).splitlines())[: _LONGEST // len(listed)] for alert in listed]
    if rest := seen - Counter((alert.name, alert.kind) for alert in listed):
        counts = ", ".join(f"{count} {name} {kind}" for (name, kind), count in rest.most_common())
        lines.append(f"and {rest.total()} more: {counts}"[:_LONGEST])
    return "\n".join([f"{len(alerts)} alerts (seq {alerts[0].seq} to {alerts[-1].seq})", *lines])


def _line(alert: Announcement) -> str:
    record = json.decode(alert.record)
    text = _headline(alert, record)
    if "probability" in record:
        text += f", probability {record['probability']:.0%}"
    if said := (record.get("meta") or {}).get("text"):
        text += f": {said}"
    return text


def _headline(announcement: Announcement, record: dict[str, Any]) -> str:
    subject = f"{announcement.name}[{', '.join(map(str, record['args']))}]"
    if "state" not in record:
        return f"{subject} {announcement.kind} (time {record['time']})"
    if record["value"] is not True:
        subject += f":{record['value']}"
    edge = "start" if record["end"] is None else "end"
    news = f"{edge} retracted" if announcement.kind == "retracted" else announcement.kind
    return f"{subject} {news} (time {record[edge]})"
