"""OTLP's JSON, as classes that can be read like its protobuf messages.

Protobuf's own JSON parser is written in Python, and would take OTLP's hexadecimal ids for base64.
"""

from typing import Any

import msgspec


class _Message(msgspec.Struct, rename="camel", frozen=True, gc=False):
    def HasField(self, name: str) -> bool:
        return getattr(self, name) is not None


class AnyValue(_Message, frozen=True):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    bytes_value: bytes | None = None
    array_value: ArrayValue | None = None
    kvlist_value: KeyValueList | None = None

    def WhichOneof(self, _: str) -> str | None:
        for name in self.__struct_fields__:
            if getattr(self, name) is not None:
                return name
        return None


class KeyValue(_Message, frozen=True):
    key: str = ""
    value: AnyValue = AnyValue()


class ArrayValue(_Message, frozen=True):
    values: tuple[AnyValue, ...] = ()


class KeyValueList(_Message, frozen=True):
    values: tuple[KeyValue, ...] = ()


class Resource(_Message, frozen=True):
    attributes: tuple[KeyValue, ...] = ()


class Scope(Resource, frozen=True):
    name: str = ""


class LogRecord(_Message, frozen=True):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    severity_number: int | str = 0
    severity_text: str = ""
    body: AnyValue | None = None
    attributes: tuple[KeyValue, ...] = ()
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""


class ScopeLogs(_Message, frozen=True):
    scope: Scope = Scope()
    log_records: tuple[LogRecord, ...] = ()


class ResourceLogs(_Message, frozen=True):
    resource: Resource = Resource()
    scope_logs: tuple[ScopeLogs, ...] = ()


class Quantile(_Message, frozen=True):
    quantile: float = 0
    value: float = 0


class DataPoint(_Message, frozen=True):
    attributes: tuple[KeyValue, ...] = ()
    time_unix_nano: int = 0
    flags: int = 0
    as_double: float | None = None
    as_int: int | None = None
    count: int = 0
    sum: float | None = None
    min: float | None = None
    max: float | None = None
    bucket_counts: tuple[int, ...] = ()
    explicit_bounds: tuple[float, ...] = ()
    quantile_values: tuple[Quantile, ...] = ()


class Data(_Message, frozen=True):
    data_points: tuple[DataPoint, ...] = ()


class Metric(_Message, frozen=True):
    name: str = ""
    unit: str = ""
    gauge: Data | None = None
    sum: Data | None = None
    histogram: Data | None = None
    exponential_histogram: Data | None = None
    summary: Data | None = None


class ScopeMetrics(_Message, frozen=True):
    scope: Scope = Scope()
    metrics: tuple[Metric, ...] = ()


class ResourceMetrics(_Message, frozen=True):
    resource: Resource = Resource()
    scope_metrics: tuple[ScopeMetrics, ...] = ()


class Request(_Message, frozen=True):
    resource_logs: tuple[ResourceLogs, ...] | None = None
    resource_metrics: tuple[ResourceMetrics, ...] | None = None


# OTLP writes its large integers as text.
DECODER: Any = msgspec.json.Decoder(Request, strict=False)
