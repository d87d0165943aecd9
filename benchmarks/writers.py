"""The same events in each format that Chronicle reads."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import batched
from typing import Any

from benchmarks.streams import Record, Source, Stream

# Events in one wrapper, or in one OTLP request.
BATCH = 500
SENSORS = 10


def as_syslog(record: Record) -> Record:
    message = f"Failed password for root from 192.0.2.7 port {record['amount']} ssh2"
    own = {"host": "gate", "program": record["type"], "pid": record["key"], "message": message}
    return {"time": record["time"], "type": record["type"], **own}


def as_request(record: Record) -> Record:
    return {
        "time": record["time"],
        "type": "request",
        "client": f"10.0.{record['key'] // 256}.{record['key'] % 256}",
        "method": "GET",
        "path": f"/{record['type']}",
        "protocol": "HTTP/1.1",
        "status": 200,
        "bytes": record["amount"],
        "agent": "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0",
    }


def as_readings(records: Iterable[Record]) -> Iterator[Record]:
    for row in batched(records, SENSORS, strict=False):
        for at, one in enumerate(row):
            yield {"time": row[0]["time"], "type": "reading", "sensor": f"s{at}", "value": one["amount"]}


def _lines(line: Callable[[Record], str], head: str = "") -> Callable[[Iterable[Record]], Iterator[bytes]]:
    def write(records: Iterable[Record]) -> Iterator[bytes]:
        yield head.encode()
        yield from (f"{line(record)}\n".encode() for record in records)

    return write


def _batches(wrap: Callable[[tuple[Record, ...]], bytes]) -> Callable[[Iterable[Record]], Iterator[bytes]]:
    return lambda records: map(wrap, batched(records, BATCH, strict=False))


def _moment(record: Record) -> datetime:
    return datetime.fromisoformat(record["time"])


def _nanoseconds(record: Record) -> str:
    return f"{_moment(record).timestamp():.0f}000000000"


def _wide(records: Iterable[Record]) -> Iterator[bytes]:
    rows = csv.writer(text := io.StringIO(), lineterminator="\n")
    rows.writerow(["time", "type", *(f"s{at}" for at in range(SENSORS))])
    for row in batched(records, SENSORS, strict=False):
        rows.writerow([row[0]["time"], "reading", *(one["value"] for one in row)])
    yield text.getvalue().encode()


def _xes(records: Iterable[Record]) -> Iterator[bytes]:
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n<log xes.version="1.0">\n'
    for number, trace in enumerate(batched(records, 10, strict=False)):
        events = "".join(
            f"""\t\t<event>
\t\t\t<date key="time:timestamp" value="{one["time"]}"/>
\t\t\t<string key="concept:name" value="{one["type"]}"/>
\t\t\t<int key="key" value="{one["key"]}"/>
\t\t\t<int key="amount" value="{one["amount"]}"/>
\t\t</event>\n"""
            for one in trace
        )
        yield f'\t<trace>\n\t\t<string key="concept:name" value="case {number}"/>\n{events}\t</trace>\n'.encode()
    yield b"</log>\n"


def _workbook(records: Iterable[Record]) -> Iterator[bytes]:
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "type", "key", "amount"])
        for at, one in enumerate(records, 1):
            sheet.write_row(
                at, 0, [_moment(one).replace(tzinfo=None), one["type"], one["key"], one["amount"]]
            )
    yield file.getvalue()


def _parquet(records: Iterable[Record]) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow import parquet

    parquet.write_table(pa.Table.from_pylist(list(records)), file := io.BytesIO())
    yield file.getvalue()


def _pair(record: Record, name: str) -> Record:
    return {"key": name, "value": {"intValue": str(record[name])}}


def _otlp_logs(records: Iterable[Record]) -> Record:
    logs = [
        {
            "timeUnixNano": _nanoseconds(one),
            "eventName": one["type"],
            "attributes": [_pair(one, "key"), _pair(one, "amount")],
        }
        for one in records
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}


def _otlp_metrics(records: Iterable[Record]) -> Record:
    points: dict[str, list[Record]] = {}
    for one in records:
        point = {
            "timeUnixNano": _nanoseconds(one),
            "asInt": str(one["amount"]),
            "attributes": [_pair(one, "key")],
        }
        points.setdefault(one["type"], []).append(point)
    metrics = [{"name": name, "gauge": {"dataPoints": own}} for name, own in points.items()]
    return {"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]}


def _json_line(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()


def _protobuf(request: Record) -> bytes:
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

    empty: Any = LogsData() if "resourceLogs" in request else MetricsData()
    message: bytes = ParseDict(request, empty).SerializeToString()
    return len(message).to_bytes(4) + message


_ZEEK_HEAD = "#separator \\x09\n#fields\tts\ttype\tkey\tamount\n#types\ttime\tstring\tcount\tcount\n"
WRITERS: dict[str, Callable[[Iterable[Record]], Iterable[bytes]]] = {
    "jsonl": lambda records: map(_json_line, records),
    "json": lambda records: [json.dumps(list(records), indent=1).encode()],
    "wrapped": _batches(lambda some: _json_line({"Records": some})),
    "csv": _lines("{time},{type},{key},{amount}".format_map, "time,type,key,amount\n"),
    "wide": _wide,
    "parquet": _parquet,
    "xlsx": _workbook,
    "xes": _xes,
    "trace": _lines("{time} {type}[key={key}, amount={amount}]".format_map),
    "logfmt": _lines("time={time} type={type} key={key} amount={amount}".format_map),
    "lines": _lines("{time} [{type}] key {key} has {amount}".format_map),
    "zeek": _lines(
        lambda one: "{:.6f}\t{type}\t{key}\t{amount}".format(_moment(one).timestamp(), **one), _ZEEK_HEAD
    ),
    "rfc3164": _lines(
        lambda one: "{:%b %e %T} {host} {program}[{pid}]: {message}".format(_moment(one), **one)
    ),
    "rfc5424": _lines("<38>1 {time} {host} {program} {pid} - - {message}".format_map),
    "access": _lines(
        lambda one: (
            '{client} - - [{:%d/%b/%Y:%T %z}] "{method} {path} {protocol}" {status} {bytes} "-" "{agent}"'.format(
                _moment(one), **one
            )
        )
    ),
    "logs-json": _batches(lambda some: _json_line(_otlp_logs(some))),
    "logs-protobuf": _batches(lambda some: _protobuf(_otlp_logs(some))),
    "metrics-json": _batches(lambda some: _json_line(_otlp_metrics(some))),
    "metrics-protobuf": _batches(lambda some: _protobuf(_otlp_metrics(some))),
}
SHAPES: dict[str, Callable[[Iterable[Record]], Iterable[Record]]] = {
    "plain": iter,
    "syslog": lambda records: map(as_syslog, records),
    "requests": lambda records: map(as_request, records),
    "readings": as_readings,
}


@dataclass(frozen=True)
class Written(Source):
    """Events of one of the SHAPES, in the format of one of the WRITERS."""

    shape: str
    format: str
    events: int

    def sized(self, events: float) -> Written:
        return replace(self, events=round(events))

    def write(self) -> None:
        records = SHAPES[self.shape](Stream(self.events, variations=("ISO times", "amount")).records())
        unfinished = self.path.with_suffix(".part")
        unfinished.write_bytes(b"".join(WRITERS[self.format](records)))
        unfinished.replace(self.path)
