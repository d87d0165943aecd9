"""An announcement as a Slack message."""

from html import escape
from typing import Any, Final

from ..store.output import Announcement

_LONGEST: Final = 3000  # characters


def message(announcement: Announcement, record: dict[str, Any]) -> dict[str, Any]:
    text = _headline(announcement, record)
    if "probability" in record:
        text += f", probability {record['probability']:.0%}"
    if said := (record.get("meta") or {}).get("text"):
        text += f": {said}"
    # Events are other people's text: they must not mention a channel, or have Slack fetch a link.
    escaped = escape(text[:_LONGEST], quote=False)
    return {"text": escaped, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _headline(announcement: Announcement, record: dict[str, Any]) -> str:
    subject = f"{announcement.name}[{', '.join(map(str, record['args']))}]"
    if "state" not in record:
        return f"{subject} {announcement.kind} (time {record['time']})"
    if record["value"] is not True:
        subject += f":{record['value']}"
    edge = "start" if record["end"] is None else "end"
    news = f"{edge} retracted" if announcement.kind == "retracted" else announcement.kind
    return f"{subject} {news} (time {record[edge]})"
