"""The formats for programs: each alert's whole record, plain or as a CloudEvent."""

from collections.abc import Sequence
from typing import Any

from msgspec import json

from chronicle.events.time import format_time

from ..store.output import Announcement
from .channel import Channel, Message, PostResult
from .wording import subject_of


def id_of(alert: Announcement, record: dict[str, Any]) -> str:
    return f"{record['id']}-{alert.seq}"


class Records(Channel):
    media_type = "application/json"

    async def send(self, alerts: Sequence[Announcement]) -> PostResult:
        [alert] = alerts
        record = json.decode(alert.record)
        body, subject = json.encode(self._body(alert, record)), subject_of(alert, record).encode()
        return await self._transport.send(Message(id_of(alert, record), body, self.media_type, subject))

    def _body(self, alert: Announcement, record: dict[str, Any]) -> dict[str, Any]:
        return {"event": alert.kind, **record}


class CloudEvents(Records):
    media_type = "application/cloudevents+json"

    def _body(self, alert: Announcement, record: dict[str, Any]) -> dict[str, Any]:
        return {
            "specversion": "1.0",
            "id": id_of(alert, record),
            "source": "/chronicle",
            "type": f"chronicle.{alert.kind}",
            "subject": alert.name,
            "time": format_time(alert.instant, 1, True),
            "datacontenttype": "application/json",
            "data": record,
        }
