"""Reads log entries that were kept as posted before the preamble had a version.

Such events were given their times and types by the rules below, and a replay must give the same ones.
So these rules never change:

- The time is the first field with a likely name, whatever it holds. `date` completes a time of day.
- A zone's name counts only if it stands bare after the clock: one in brackets is ignored.
- The type is the first field with a likely name that holds text or a number. A list is passed over.
"""

import re
from collections.abc import Sequence
from typing import Any, Final

from chronicle.events.decoder import Decoder, type_name
from chronicle.events.event import Batch, Document, Record
from chronicle.events.fields import Path, path_of

_TIME_FIELDS: Final = ("time", "timestamp", "@timestamp", "time:timestamp", "datetime", "ts", "date", "end")
_TYPE_FIELDS: Final = ("type", "event", "event_type", "activity", "concept:name")
_IDLE_MIDNIGHT: Final = re.compile(r"[T ]00:00:00(\.0+)?(?= \d?\d:\d\d)")
_PACKED: Final = re.compile(r"^(\d{8})T(\d\d)(\d\d)(\d\d)?")
_CLOCK: Final = re.compile(
    r"((?<![0-9])[0-9]{1,2}:[0-5][0-9](?::(?:[0-5][0-9]|60)(?:[.,][0-9]+)?)?(?![0-9:])"
    r"\s*(?:[AP]\.?M\b\.?)?\s*(?:(?:UTC|GMT)?[-+][0-9:]+|[A-Z]{1,5}\b)?)(\s*(?:\(.*\)|\[.*\]|[A-Z]+$))?"
)


def decode(
    records: list[Record],
    first_seq: int,
    types: frozenset[str] | None,
    unit: int,
    time_field: str | list[str] | None = None,
    type_field: str | None = None,
    type: str | None = None,
) -> Batch:
    """The options are those of the preamble. All the records were good, or the entry would have another form."""
    time_fields = [time_field] if isinstance(time_field, str) else time_field
    layouts = {names: _Layout(names, time_fields, type_field) for names in set(map(tuple, records))}
    laid_out = [(record, layouts[tuple(record)]) for record in records]
    bare = [{"time": layout.time(one), "type": type or layout.type(one)} for one, layout in laid_out]
    batch = Decoder(unit).decode(bare, first_seq, types, shared=False)
    batch.events = [
        Document(event.type, event.time, event.seq, event.dated, records[event.seq - first_seq])
        for event in batch.events
    ]
    return batch


class _Layout:
    def __init__(self, names: Sequence[str], time_fields: list[str] | None, type_field: str | None) -> None:
        self._time = _paths(time_fields, names) if time_fields else _paths(_TIME_FIELDS, names)[:1]
        self._date = None if time_fields else path_of("date", names)
        self._end = None if time_fields else path_of("end", names)
        self._types = _paths([type_field] if type_field else _TYPE_FIELDS, names)

    def time(self, record: Record) -> object:
        parts = [_value(record, path) for path in self._time]
        time = " ".join(map(str, parts)) if parts[1:] else parts[0]
        if time is None:
            time = _value(record, self._end)
        elif self._date and isinstance(time, str) and _CLOCK.fullmatch(time.strip().upper()):
            time = f"{_value(record, self._date) or ''} {time}"
        return _without_ignored_zone(time) if isinstance(time, str) else time

    def type(self, record: Record) -> str | None:
        values = [_value(record, path) for path in self._types]
        return next(filter(None, [type_name(value) for value in values if not isinstance(value, list)]), None)


def _without_ignored_zone(time: str) -> str:
    text = _IDLE_MIDNIGHT.sub("", time.strip().upper())
    text = _PACKED.sub(lambda parts: f"{parts[1]} {parts[2]}:{parts[3]}:{parts[4] or '00'}", text)
    clock = _CLOCK.search(text)
    return f"{text[: clock.end(1)]} {text[clock.end() :]}" if clock and clock[2] else time


def _paths(wanted: Sequence[str], names: Sequence[str]) -> list[Path]:
    parts = [part for name in wanted for part in ([name] if path_of(name, names) else name.split(","))]
    return [path for part in parts if (path := path_of(part.strip(), names))]


def _value(record: Record, path: Path | None) -> Any:
    value: Any = record if path else None
    for key in path or ():
        value = value.get(key) if isinstance(value, dict) else None
    return None if value == "" else value
