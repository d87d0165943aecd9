"""Prometheus's Alertmanager, through its API v2.

It keeps no history. It knows an alert by its labels, and takes it to fire until `endsAt`. So it is told how things
stand, and told again while they last.
"""

import re
import time
import uuid
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any, Final

from msgspec import json

from chronicle import Rules
from chronicle.events.time import SECOND, format_time
from chronicle.language.syntax import Variable

from ..configuration import ConfigurationError
from ..store.output import Announcement
from .alarms import Alarms
from .channel import Channel, Message, PostResult, PostStatus, Transport
from .routes import RouteOptions
from .wording import subject_of

PATH: Final = "/api/v2/alerts"

# An alarm stays firing through this many missed renewals, so that a restart of the service resolves nothing.
_MISSED_RENEWALS: Final = 60
_AT_ONCE: Final = 500
_YEAR_2000: Final = 946_684_800 * SECOND  # a time before it is a plain number, and no date
_LABEL: Final = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")

type _Alert = dict[str, Any]
type _Labels = frozenset[tuple[str, str]]


class Alertmanager(Channel):
    gathers = True
    interval = 0.1

    def __init__(
        self, transport: Transport, options: RouteOptions, alarms: Alarms, rules: Callable[[], Rules]
    ) -> None:
        super().__init__(transport)
        if not all(map(_LABEL.fullmatch, options.labels)):
            raise ConfigurationError("the name of a label has only ASCII letters, digits and _")
        self._labels = options.labels
        self._renew, self._lasts = (int(options.seconds(name) * SECOND) for name in ("renew", "lasts"))
        self._alarms = alarms
        self._rules = rules
        self._heads: dict[tuple[str, int], list[str | None]] = {}
        self._heads_of: Rules | None = None
        self._renewed: int | None = None
        # The recognitions that still fire, oldest first: for each id, its labels and its end.
        self._recent: dict[str, tuple[_Labels, int]] = {}

    def is_due(self) -> bool:
        return self._renewed is None or time.monotonic_ns() - self._renewed >= self._renew

    def note(self, alert: Announcement) -> _Alert:
        record = json.decode(alert.record)
        meta = dict(record.get("meta") or {})
        labels = self._labels | {"alertname": alert.name}
        if (severity := meta.pop("severity", None)) is not None:
            labels["severity"] = _text(severity)
        if record.get("value", True) is not True:
            labels["value"] = _text(record["value"])
        if alert.kind == "forecast":
            labels["forecast"] = "true"
        for number, (name, value) in enumerate(
            zip(self._head(alert, record), record["args"], strict=True), 1
        ):
            is_free = name and _LABEL.fullmatch(name) and name not in labels and name != "severity"
            labels[name if name and is_free else f"arg{number}"] = _text(value)
        summary = meta.pop("text", None) or subject_of(alert, record)
        facts = {name: record[name] for name in ("start", "time", "probability") if name in record}
        annotations = {re.sub(r"\W", "_", name, flags=re.ASCII): one for name, one in meta.items()}
        now = time.time_ns()
        return {
            "labels": labels,
            "annotations": {
                name: _text(one) for name, one in ({"summary": summary} | facts | annotations).items()
            },
            "startsAt": _date(alert.instant if _YEAR_2000 < alert.instant < now else now),
        }

    async def send(self, alerts: Sequence[Announcement]) -> PostResult:
        """With no alerts, renew all alarms."""
        now, began = time.time_ns(), time.monotonic_ns()
        records = [(alert, json.decode(alert.record)) for alert in alerts]
        news = self._recognitions([pair for pair in records if "state" not in pair[1]], now)
        changed = {alert.name for alert, record in records if "state" in record}
        if changed or not alerts:
            # A state may hold under the same labels as an interval that has ended. Then it goes on firing.
            ended = {_labels_of(note): _until(note, now) for note in self._alarms.ended}
            about = {_labels_of(self.note(alert)) for alert, record in records if "state" in record}
            until = now + _MISSED_RENEWALS * self._renew
            news |= ended | {
                labels: _until(note, until)
                for note in self._alarms.holding()
                if not alerts or note["labels"]["alertname"] in changed
                if (labels := _labels_of(note)) in about or labels in ended or not alerts
            }
        outcome = PostResult(PostStatus.TAKEN)
        for some in batched(news.values(), _AT_ONCE, strict=False):
            answer = await self._transport.send(Message(uuid.uuid4().hex, json.encode(some)))
            if answer.status in (PostStatus.REFUSED, PostStatus.TOO_LARGE):
                outcome = answer
            elif answer.status is not PostStatus.TAKEN:
                return answer
        if changed or not alerts:
            self._alarms.ended.clear()
        if not alerts:
            self._renewed = began
        return outcome

    def _recognitions(self, records: list[tuple[Announcement, Any]], now: int) -> dict[_Labels, _Alert]:
        """A retraction resolves its labels, unless another recognition fires under them."""
        news, retracted = {}, {}
        for alert, record in records:
            labels = _labels_of(note := self.note(alert))
            self._recent.pop(record["id"], None)
            if alert.kind == "retracted":
                retracted[labels] = _until(note, now)
            else:
                self._recent[record["id"]] = labels, now + self._lasts
                news[labels] = _until(note, now + self._lasts)
        while self._recent and self._recent[oldest := next(iter(self._recent))][1] <= now:
            del self._recent[oldest]
        firing = {labels for labels, _ in self._recent.values()} if retracted else set()
        return news | {labels: one for labels, one in retracted.items() if labels not in firing}

    def _head(self, alert: Announcement, record: dict[str, Any]) -> list[str | None]:
        """The name of each argument. A constant has none, and neither have those of a rule that is gone."""
        if (rules := self._rules()) is not self._heads_of:
            self._heads_of, self._heads = rules, {}
            for chronicle in reversed(rules.chronicles):
                names = [term.name if isinstance(term, Variable) else None for term in chronicle.head]
                self._heads[chronicle.name, len(names)] = names
            self._heads |= {(state.name, len(state.fields)): state.fields for state in rules.states}
        return self._heads.get((alert.name, len(record["args"]))) or [None] * len(record["args"])


def _labels_of(note: _Alert) -> _Labels:
    return frozenset(note["labels"].items())


def _until(note: _Alert, end: int) -> _Alert:
    """Alertmanager refuses an alert that ends before it starts. Dates of one form sort as text."""
    return note | {"startsAt": min(note["startsAt"], _date(end)), "endsAt": _date(end)}


def _date(time: int) -> str:
    return f"{str(format_time(time // SECOND * SECOND, 1, True))[:19]}.{time % SECOND // 1_000_000:03}Z"


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return value if isinstance(value, str) else json.encode(value).decode()
