"""Alerts in words, for people."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Final

from msgspec import json

from ..store.output import Announcement

_LONGEST: Final = 3000  # characters
_LISTED: Final = 10  # alerts in a summary


def text_of(alerts: Sequence[Announcement]) -> str:
    return _line(alerts[0])[:_LONGEST] if len(alerts) == 1 else _summary(alerts)


def subject_of(alert: Announcement, record: dict[str, Any]) -> str:
    return f"{alert.name}[{', '.join(map(str, record['args']))}]"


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
        text += f": back to normal (was: {said})" if alert.kind == "ended" else f": {said}"
    return text


def _headline(announcement: Announcement, record: dict[str, Any]) -> str:
    subject = subject_of(announcement, record)
    if "state" not in record:
        return f"{subject} {announcement.kind} (time {record['time']})"
    if record["value"] is not True:
        subject += f":{record['value']}"
    edge = "start" if record["end"] is None else "end"
    news = f"{edge} retracted" if announcement.kind == "retracted" else announcement.kind
    return f"{subject} {news} (time {record[edge]})"
