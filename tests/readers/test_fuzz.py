"""Damaged files end in events or a refusal, lose no row, and read the same by the fast paths as by the plain.

CHRONICLE_SCENARIOS=20000 goes deeper.
"""

import gzip
import json
import os
import random
import re

import msgspec
import pyarrow as pa
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from pyarrow import parquet

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import SECOND
from chronicle.readers import Stream, delimited, inputs
from chronicle.readers.block import Dialect, Documents
from chronicle.readers.body import read_body
from chronicle.readers.live import LiveStream
from chronicle.readers.options import FormatOptions
from chronicle.runtime.clock import Clock
from chronicle.runtime.source import Lateness

from .test_logs import zeek
from .test_workbooks import workbook

TRIES = int(os.environ.get("CHRONICLE_SCENARIOS", 300)) // 10
RECORDS = [{"time": n * 7 % 20, "type": "ab"[n % 2], "of": {"key": f"é{n}"}, "n": [n / 4]} for n in range(12)]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


def dated(format):
    return "time,type\n" + "".join(format.format(13 + n, n + 1, n * 5) + ",a\n" for n in range(11))


def as_parquet():
    parquet.write_table(pa.Table.from_pylist(RECORDS), sink := pa.BufferOutputStream(), compression="none")
    return sink.getvalue().to_pybytes()


EVENT = '<event><string key="concept:name" value="a"/><int key="time" value="{}"/><list key="l"><values><float value="1"/></values></list></event>\n'  # noqa: E501
FILES = {
    "csv": "time,type,key,n\n" + "".join(f"{n * 7 % 20},a,k{n},{n}.5\n" for n in range(12)),
    "quoted": "Title\r\nTime;Event;note;n\r\n"
    + "".join(f'{n};"a";"x ""{n}"";\r\ny";1.00{n},5\r\n' for n in range(9)),
    "iso": dated("2026-03-{}T{:02}:{:02}:01.25+01:00"),
    "days first": dated("{}/03/2026 {}:{:02}"),
    "twelve hours": dated("Mar {} 2026 {}:{:02}:09 PM"),
    "date apart": "date," + dated("2026-03-{},{}:{:02}"),
    "lines": "\n".join(LINES),
    "other names": "\n".join(LINES).replace('"time"', '"ts"').replace('"type"', '"event"'),
    "array": "[\n" + ",\n".join(LINES) + "\n]",
    "indented": json.dumps(RECORDS[:6], indent=1),
    "trace": "".join(f'{n} a[k{n}, n="x"]:on\n[1, {n}] b\n' for n in range(8)),
    "xes": "<log>\n<trace><string key='k' value='v'/>\n"
    + "".join(map(EVENT.format, range(4)))
    + "</trace></log>",
    "gzip": gzip.compress("\n".join(LINES).encode(), mtime=0),
    "parquet": as_parquet(),
}
# Logs, wrappers and wide tables, each with its options. Those of a log name its format.
POINTS = {
    "dataPoints": [{"timeUnixNano": "1000", "asInt": "3", "attributes": [{"key": "k", "value": {}}]}] * 2
}
METRICS = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "m", "gauge": POINTS}]}]}]}
LOGS = {
    "syslog": '<38>Mar  4 09:00:00 gate sshd[41]: a\n<9>1 2026-03-04T09:00:00Z h a 1 - [b c="\\"d"] e\n' * 4,
    "access": '::1 - ann [04/Mar/2026:09:00:00 -0700] "GET / HTTP/1.1" 200 5 "-" "a \\"b\\"" 0.2\n' * 6,
    "logfmt": 'time=1 type=a msg="x=\\"y\\"" n=-3 dir=C:\\new flag\n' * 6,
    "zeek": zeek("conn", "ts ok tags", "time bool set[count]", *["1772614800.25 T 1,2"] * 6),
}
SHAPED = {
    **{name: (text, {"input_format": name, "year": 2026}) for name, text in LOGS.items()},
    "otlp": (json.dumps(METRICS), {}),
    "protobuf": (ParseDict(METRICS, MetricsData()).SerializeToString(), {"input_format": "otlp-metrics"}),
    "wrapper": (
        f'{{"device": "d", "rows": [{LINES[0]}, {LINES[1]}]}}\n' * 4,
        {"records": "rows", "keep": "device"},
    ),
    "wide": (FILES["csv"], {"unpivot": "sensor,value"}),
    "xlsx": (workbook(log={"A1": ["time", "type"], "A2": [1, "a"]}), {}),
}
SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|:.-+[]{}<>&\\/#%0159eExTZ\xff\xc3\x0b\x1c"),
    *map(
        str.encode,
        ["\ufeff", "\u2028", "\u00a0", "\u0663", "\u00b2", "0x1", "1e999", "NaN", "null", "true", '""'],
    ),
    *(
        b"\\ud800",
        b"\\u0000",
        b"sep=",
        b"9" * 19,
        b"9" * 5000,
        b"[" * 70,
        b"[" * 70 + b"]" * 70 + b",",
        b"\r\n",
        b"// ",
    ),
    *(
        b'"time": 1.5, ',
        b'"Type": "c", ',
        b'"date": "2026-03-01", ',
        b'"TIME": "08:00", ',
        b"<trace>",
        b"<event/>",
    ),
]


def damaged(name, seed):
    rng, data = random.Random(f"{name} {seed}"), FILES[name] if name in FILES else SHAPED[name][0]
    data = data if isinstance(data, bytes) else data.encode()
    for _ in range(rng.choice([1, 1, 2, 5])):
        edges = [found.end() for found in re.finditer(rb"[\n{,;] ?", data)]
        at = rng.choice(edges) if edges and rng.random() < 0.4 else rng.randint(0, len(data))
        copied = data[rng.randint(0, len(data)) :][: rng.randrange(40)]
        put = rng.choice([b"", copied, *rng.choices(SPLINTERS, k=4)])
        cut = (
            len(put)
            if name in ("parquet", "protobuf", "xlsx")
            else rng.choice([0, 0, 0, 1, 2, 9, rng.randint(0, len(data))])
        )
        data = data[:at] + put + data[at + cut :]
    return data, rng.choice([1 << 20, 40, 150])


def fast(path):
    stream = Stream(path, Decoder(), skip_bad=True)
    events = [(event.time, event.type, event.record()) for event in stream.events()]
    msgspec.json.encode(events)
    return events, stream.stats.skipped, stream.notes()


def plain(path):
    """Without Arrow's parser, skimming, or columns of times: the decoder reads each record."""
    decoder = Decoder()
    blocks = list(inputs.FileInput(path).blocks(Dialect(decoder=decoder)))
    records = [one for block in blocks for _, one in block.entries() if one or isinstance(block, Documents)]
    batch = decoder.decode(records)
    events = [(event.time, event.type, event.record()) for event in batch.events]
    return sorted(events, key=lambda event: event[0]), len(batch.rejected)


def attempt(read, path):
    try:
        return read(path)
    except EventError as error:
        assert str(path) in str(error)
        return str(error)


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(name, tmp_path, monkeypatch):
    path, read = tmp_path / "events", 0
    for seed in range(TRIES):
        data, chunk = damaged(name, seed)
        path.write_bytes(data)
        monkeypatch.setattr(inputs, "CHUNK", chunk)
        outcome = attempt(fast, path)
        with monkeypatch.context() as patch:
            patch.setattr(delimited._Parser, "_parse_regular", lambda *_: None)
            expected = attempt(plain, path)
        if isinstance(outcome, str):
            is_explained = "may be" in outcome or ("no row could be read" in outcome and not expected[0])
            assert is_explained or isinstance(expected, str), (seed, data)
            continue
        events, skipped, notes = outcome
        assert (events, skipped) == expected, (seed, data)
        if name in ("csv", "lines", "trace") and not notes[1:] and (name != "csv" or b'"' not in data):
            rows = [line for line in data.splitlines() if re.match(rb"[,; ]*\w|\{.*\}$", line)]
            assert len(events) + skipped >= len(rows) - (name != "lines") or "header" in notes[0], (
                seed,
                data,
            )
        read += 1
    assert read or name == "gzip"


@pytest.mark.parametrize("name", ["csv", "quoted", "lines", "array", "trace", "days first"])
def test_a_damaged_pipe_accounts_for_every_row(name, tmp_path, monkeypatch):
    def followed(path):
        decoder, faults = Decoder(), []
        feed = LiveStream(
            [str(path)],
            decoder,
            Dialect(decoder=decoder),
            Clock("auto", Lateness(0)),
            [],
            lambda *fault: faults.append(fault),
        )
        return sum(len(batch.events) for batch in feed) + len(faults)

    path = tmp_path / "events"
    for seed in range(TRIES // 4):
        data, chunk = damaged(name, seed)
        path.write_bytes(data)
        monkeypatch.setattr(inputs, "CHUNK", chunk)
        count, expected = attempt(followed, path), attempt(plain, path)
        assert count == (expected if isinstance(expected, str) else len(expected[0]) + expected[1]), (
            seed,
            data,
        )


@pytest.mark.parametrize("name", SHAPED)
def test_a_damaged_log_or_wrapper_reads_the_same_as_a_file_and_as_a_body(name, tmp_path):
    path, options, read = tmp_path / "events", SHAPED[name][1], 0
    format, fields = FormatOptions.split(options)
    for seed in range(TRIES // 3):
        path.write_bytes(data := damaged(name, seed)[0])
        try:
            stream = Stream.of(path, SECOND, True, **options)
            stored = [event.record() for event in stream.events()]
        except EventError:
            continue
        decoder = Decoder(**fields).stateless()
        batch = decoder.decode(read_body(data, "", (), decoder, format).records)
        posted = [event.record() for event in sorted(batch.events, key=lambda event: event.time)]
        assert (stored, stream.stats.skipped) == (posted, len(batch.rejected)), (seed, data)
        if name in LOGS:
            rows = [line for line in data.splitlines() if re.match(rb"[\w<:]", line)]
            assert len(posted) + len(batch.rejected) >= len(rows), (seed, data)
        read += 1
    assert read or name == "xlsx"
