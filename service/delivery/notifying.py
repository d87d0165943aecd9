"""Mail, Teams, PagerDuty and the rest, through Apprise."""

import asyncio
import logging
import re
from collections.abc import Sequence
from typing import Final

from apprise import Apprise, NotifyFormat, NotifyType
from msgspec import json

from ..configuration import ConfigurationError
from ..store.output import Announcement
from .channel import Channel, PostResult, PostStatus
from .wording import subject_of, text_of

_LONGEST_TITLE: Final = 150
# Apprise turns these into mentions. A space of no width inside them keeps an event's words from paging a channel.
_MENTION: Final = re.compile(r"(?<=<)(?=[!@#])|(?<=(?<!\w)@)(?=\w)")

# Its log quotes URLs, which hold the credentials.
logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)


class Notifications(Channel):
    gathers = True
    interval = 1.0

    def __init__(self, url: str) -> None:
        self._apprise = Apprise()
        if not self._apprise.add(url):
            raise ConfigurationError(
                "Apprise cannot read this url; `apprise --details` lists those that it can"
            )

    async def send(self, alerts: Sequence[Announcement]) -> PostResult:
        title = f"{len(alerts)} alerts"
        if len(alerts) == 1:
            title = f"{subject_of(alerts[0], json.decode(alerts[0].record))} {alerts[0].kind}"
        is_over = all(alert.kind == "ended" for alert in alerts)
        taken = await asyncio.to_thread(
            self._apprise.notify,
            body=_MENTION.sub("\u200b", text_of(alerts)),
            title=_MENTION.sub("\u200b", " ".join(title.split())[:_LONGEST_TITLE]),
            notify_type=NotifyType.SUCCESS if is_over else NotifyType.WARNING,
            body_format=NotifyFormat.TEXT,
        )
        if taken:
            return PostResult(PostStatus.TAKEN)
        return PostResult(
            PostStatus.UNAVAILABLE, "Apprise could not send it; `apprise -vv -b test URL` says why"
        )

    def open(self) -> None:
        """Apprise keeps no connection."""

    async def close(self) -> None:
        pass
