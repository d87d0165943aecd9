"""Slack: its messages and its errors."""

from collections.abc import Sequence
from html import escape
from typing import Final

from msgspec import json

from ..store.output import Announcement
from .channel import Channel, Message, PostResult, PostStatus
from .records import id_of
from .wording import text_of

# These errors mean that the webhook is set up wrongly, even when the status is 400.
_SETUP_ERRORS: Final = frozenset(
    ["action_prohibited", "channel_not_found", "invalid_token", "no_service", "no_team", "user_not_found"]
)
# Events are other people's text: they must not mention a channel, or have Slack fetch a link.
_PLAIN: Final = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


class Slack(Channel):
    gathers = True
    interval = 1.0

    async def send(self, alerts: Sequence[Announcement]) -> PostResult:
        body = json.encode({"text": escape(text_of(alerts), quote=False), **_PLAIN})
        outcome = await self._transport.send(Message(id_of(alerts[-1], json.decode(alerts[-1].record)), body))
        if outcome.reason.removeprefix("status 400: ") in _SETUP_ERRORS:
            return outcome._replace(status=PostStatus.MISCONFIGURED)
        return outcome
