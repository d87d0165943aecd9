"""OpenTelemetry's logs and metrics (OTLP), in JSON or protobuf. Each log record and data point is an event."""

import math
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import msgspec
import pyarrow as pa

from chronicle.events.error import EventError
from chronicle.events.event import Record
from chronicle.events.time import LIMIT
from chronicle.readers import json_array, otlp_json
from chronicle.readers.block import BadFile, Dialect, Documents
from chronicle.readers.columns import iso_times
from chronicle.readers.lines import LONGEST_RECORD, TooLong, numbered_lines
from chronicle.readers.nesting import TOO_DEEP, is_shallow
from chronicle.readers.wrappers import opened, with_attributes

_LEVELS = [
    (name, step) for name in ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL") for step in ("", 2, 3, 4)
]
# JSON may also give a severity's number as text, or by its name in protobuf.
_SEVERITIES = {
    key: name
    for number, (name, step) in enumerate(_LEVELS, 1)
    for key in (number, str(number), f"SEVERITY_NUMBER_{name}{step}")
}
_TIME_KEY = re.compile(rb'time_?unix_?nano"\s*:', re.IGNORECASE)
_KINDS_OF_METRIC = ("gauge", "sum", "histogram", "exponential_histogram", "summary")
_NO_RECORDED_VALUE = 1
# The bytes that an event takes besides those of its resource.
_OWN_BYTES = 100


def read_json(chunks: Iterable[bytes], dialect: Dialect, is_line_by_line: bool) -> Iterator[Documents]:
    pieces: Iterable[Iterable[tuple[int, bytes]]]
    if is_line_by_line:
        pieces = (zip(places, lines.split(b"\n"), strict=False) for lines, places in numbered_lines(chunks))
    else:
        pieces = ([(line, text.encode()) for line, text in items] for items in json_array.split(chunks))
    for piece in pieces:
        yield from opened(piece, lambda text: events_in(text, dialect) if text.strip() else [])


def events_in(text: bytes, dialect: Dialect) -> list[Record]:
    """Those of one request in JSON. Raises EventError."""
    dialect.check_unpacked(_OWN_BYTES * text.count(b"{"))
    try:
        events = _Request(dialect).events(*_parsed(text))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise EventError(f"not valid OTLP: {error}") from None
    # OTLP has readers pass over unknown names, which would lose all of an outdated or misspelt request.
    if not events and _TIME_KEY.search(text):
        raise EventError(
            "not valid OTLP: its records are in no 'scopeLogs.logRecords' or 'scopeMetrics.metrics'"
        )
    return events


def _parsed(text: bytes) -> tuple[Sequence[Any], Sequence[Any]]:
    try:
        request = otlp_json.DECODER.decode(text)
    except RecursionError:
        raise msgspec.DecodeError(TOO_DEEP) from None
    if (b"kvlistValue" in text or b"arrayValue" in text) and not is_shallow(text):
        raise msgspec.DecodeError(TOO_DEEP)
    if request.resource_logs is None and request.resource_metrics is None:
        raise msgspec.DecodeError("there is no 'resourceLogs' or 'resourceMetrics'")
    return request.resource_logs or (), request.resource_metrics or ()


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    """Protobuf, where an event's place is the number of its request."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

    def events_of(message: bytes) -> list[Record]:
        try:
            if dialect.input_format == "otlp-logs":
                return _Request(dialect).events(LogsData.FromString(message).resource_logs, ())
            return _Request(dialect).events((), MetricsData.FromString(message).resource_metrics)
        except DecodeError as error:
            raise BadFile(f"not valid OTLP in protobuf: {error}") from None

    for messages in _messages(chunks):
        yield from opened(messages, events_of)


def _messages(chunks: Iterable[bytes]) -> Iterator[list[tuple[int, bytes]]]:
    """One request, or several that each follow their length, as the collector's file exporter writes them."""
    rest, numbers = bytearray(), count(1)
    for chunk in chunks:
        rest += chunk
        messages = []
        # A request starts with the byte 10, and no length within the limit does.
        while len(rest) >= 4 and (end := 4 + int.from_bytes(rest[:4])) <= min(len(rest), LONGEST_RECORD):
            messages.append((next(numbers), bytes(rest[4:end])))
            del rest[:end]
        yield messages
        if len(rest) > LONGEST_RECORD:
            raise TooLong
    yield [(next(numbers), bytes(rest))]


class _Request:
    """Makes the events of one request, from protobuf's messages or from those of `otlp_json`."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._size = 0
        self._events: list[Record] = []

    def events(self, logs: Iterable[Any], metrics: Iterable[Any]) -> list[Record]:
        for resource in logs:
            for scope, shared in self._scopes(resource, resource.scope_logs):
                self._add_logs(scope.log_records, shared)
        for resource in metrics:
            for scope, shared in self._scopes(resource, resource.scope_metrics):
                for metric in scope.metrics:
                    for kind in filter(metric.HasField, _KINDS_OF_METRIC):
                        self._add_points(metric, kind, shared)
        # An event whose time is 0 has none, and so is a bad row.
        nanoseconds = [time if 0 < (time := event["time"]) < LIMIT else None for event in self._events]
        times = iso_times(pa.array(nanoseconds, pa.int64()).view(pa.timestamp("ns"))).to_pylist()
        for event, time in zip(self._events, times, strict=True):
            event["time"] = time
        return self._events

    def _scopes(self, resource: Any, scopes: Iterable[Any]) -> Iterator[tuple[Any, Record]]:
        """Each with the fields that all its records share."""
        shared = _with_pairs({}, resource.resource.attributes)
        for scope in scopes:
            self._count(shared, 1)
            name = scope.scope.name
            named = shared | {"scope": name} if name and "scope" not in shared else shared
            yield scope, _with_pairs(named, scope.scope.attributes)

    def _count(self, shared: Record, copies: int) -> None:
        """Each event gets a copy of its resource's attributes, so a small request could fill the memory."""
        self._size += (len(msgspec.json.encode(shared)) + _OWN_BYTES) * copies
        self._dialect.check_unpacked(self._size)

    def _add_logs(self, records: Sequence[Any], shared: Record) -> None:
        self._count(shared, len(records) + 1)
        add = self._events.append
        # A slice of protobuf's list is much quicker to go through than the list.
        for record in records[:]:
            own = {
                "time": record.time_unix_nano or record.observed_time_unix_nano,
                "type": record.event_name or "log",
            }
            if (
                record.HasField("body")
                and (body := (body := record.body).string_value or _value(body)) is not None
            ):
                own["body"] = body
            if severity := record.severity_text or _SEVERITIES.get(record.severity_number):
                own["severity"] = severity
            if record.trace_id:
                own["trace_id"] = _hex(record.trace_id)
            if record.span_id:
                own["span_id"] = _hex(record.span_id)
            add(event := _event(own, shared, record.attributes))
            if "event.name" in event and not record.event_name:
                event["type"] = event["event.name"] or "log"

    def _add_points(self, metric: Any, kind: str, shared: Record) -> None:
        points, name, unit = getattr(metric, kind).data_points, metric.name, metric.unit
        self._count(shared | {name: unit}, len(points) + 1)
        for point in points[:]:
            own = {"time": point.time_unix_nano, "type": name}
            if unit:
                own["unit"] = unit
            if point.flags & _NO_RECORDED_VALUE:
                pass
            elif kind in ("gauge", "sum"):
                own["value"] = point.as_int or _number(point)
            else:
                own |= _distribution(point, kind)
            self._events.append(_event(own, shared, point.attributes))


def _event(own: Record, shared: Record, pairs: Sequence[Any]) -> Record:
    """Most records have no attribute that is named like another field, and so need only one dict."""
    event, pairs = own | shared, pairs[:]
    for pair in pairs:
        value = pair.value
        event[pair.key] = value.string_value or value.int_value or _value(value)
    if len(event) == len(own) + len(shared) + len(pairs):
        return event
    return with_attributes(own, _with_pairs(shared, pairs))


def _distribution(point: Any, kind: str) -> Record:
    if kind == "summary":
        quantiles = {f"p{100 * one.quantile:g}": _finite(one.value) for one in point.quantile_values}
        return {"count": point.count, "sum": _finite(point.sum or 0.0), **quantiles}
    fields = {name: _finite(getattr(point, name)) for name in ("sum", "min", "max") if point.HasField(name)}
    if kind == "histogram":
        buckets = {
            "bucket_counts": list(point.bucket_counts),
            "bounds": list(map(_finite, point.explicit_bounds)),
        }
        return {"count": point.count, **fields, **buckets}
    return {"count": point.count, **fields}


def _with_pairs(fields: Record, pairs: Iterable[Any]) -> Record:
    return fields | {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value" as kind:
            return getattr(value, kind)
        case "double_value":
            return _finite(value.double_value)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
        case "array_value":
            return list(map(_value, value.array_value.values))
        case "kvlist_value":
            return _with_pairs({}, value.kvlist_value.values)
    return None


def _number(point: Any) -> float | None:
    if point.HasField("as_double"):
        return _finite(point.as_double)
    return point.as_int if point.HasField("as_int") else None


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _hex(id: bytes | str) -> str:
    return id.lower() if isinstance(id, str) else id.hex()
