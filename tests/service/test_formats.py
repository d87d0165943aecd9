"""Logs, wrapped JSON, tables and OTLP over HTTP. One server takes them all."""

import gzip
import json
import logging
import time
from datetime import UTC, datetime

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_service
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from tests.readers.test_files import cases_in, options_of
from tests.readers.test_workbooks import HEADER, parquet_of, workbook

from .harness import Server

INGEST = {"Authorization": "Bearer " + "i" * 20}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
CASES = cases_in("formats.toml")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tokens = f"--token={'a' * 20}", f"--ingest-token={'i' * 20}"
    server = Server(tmp_path_factory.mktemp("formats") / "data", "--workers=0", "--retention=36500d", *tokens)
    server.headers["Authorization"] = "Bearer " + "a" * 20
    server.start()
    yield server
    server.close()


def watch(server, name, pattern):
    """Installs a rule, and gives a function that tells the events which it has recognized."""
    server.upload(f"chronicle {name} {{ event({pattern}, T) }}", f"{name}.crs")
    return lambda: [one["events"][0] for one in found(server, name)]


def found(server, name):
    return server.ok("GET", "/recognitions", params={"chronicle": name})["recognitions"]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case["name"] for case in CASES])
def test_cases(server, number):
    case = {"options": [], **CASES[number]}
    name = case["expect"][0][0]
    server.upload(case["rules"].replace(name, f"case{number}", 1), f"{number}.crs")
    [content] = case["files"].values()
    server.ok("POST", "/events", content=content, params={**options_of(case)[0], "source": number})
    assert [[name, one["args"], one["time"]] for one in found(server, f"case{number}")] == case["expect"]


def test_tables_that_are_no_text(server):
    seen = watch(server, "tables", "cell")
    for content in [
        workbook(a={"A1": HEADER, "A2": [1, "cell", 2.5]}),
        parquet_of(time=[2], type=["cell"], value=[3]),
    ]:
        server.ok("POST", "/events", content=gzip.compress(content), params={"encoding": "cp1252"})
    assert [one["value"] for one in seen()] == [2.5, 3]


def test_advice_names_parameters(server):
    for content, params, advice in [
        ("2026-03-04 09:00:00 INFO up\n", {}, "?line_pattern='^"),
        ('{"a": [{"time": 1}], "b": [{"time": 2}]}', {"type": "x"}, "?records='a' or 'b'"),
        ("[x] y\n", {"line_pattern": r"\[(?P<type>x)"}, "has no time"),
        ("", {"unpivot": "a"}, "names two fields"),
    ]:
        refused = server.post("/events", content=content, params=params)
        assert (refused.status_code, advice in refused.json()["detail"]) == (422, True), refused.text


def test_a_line_of_syslog_is_dated_today(server):
    seen, now = watch(server, "today", "anacron"), datetime.now(UTC)
    receipt = server.ok("POST", "/events?source=host", content=f"<78>{now:%b %e %T} gate anacron[1]: ran")
    assert ("notes" in receipt, seen()[0]["time"]) == (False, f"{now:%FT%T}")


def test_logs_from_the_sdk(server, caplog):
    seen = watch(server, "denied", '"auth.denied"[service.name=cart]')
    exporter = OTLPLogExporter(f"{server.base_url}/v1/logs", headers=INGEST, compression=Compression.Gzip)
    provider = LoggerProvider(Resource({"service.name": "cart"}), shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    attributes = {"user": 7, "tries": 0, "ok": False, "roles": ["a", "b"], "type": "web"}
    with caplog.at_level(logging.WARNING):
        provider.get_logger("door").emit(event_name="auth.denied", body={"why": 1.5}, attributes=attributes)
        provider.shutdown()
    [event] = seen()
    assert abs(datetime.now(UTC) - datetime.fromisoformat(event.pop("time"))).total_seconds() < 60
    own = {"type": "auth.denied", "body": {"why": 1.5}, "service.name": "cart", "scope": "door"}
    assert (event, caplog.messages) == (attributes | own | {"attributes.type": "web"}, [])
    assert "otlp-logs" in server.get("/sources").text


def test_metrics_from_the_sdk(server):
    queue, waits = watch(server, "queue", "depth"), watch(server, "waits", "wait")
    reader = PeriodicExportingMetricReader(
        OTLPMetricExporter(f"{server.base_url}/v1/metrics", headers=INGEST)
    )
    provider = MeterProvider([reader], Resource({}), shutdown_on_exit=False)
    meter = provider.get_meter("shop")
    meter.create_gauge("depth").set(0, {"queue": "mail"})
    histogram = meter.create_histogram("wait", unit="s")
    histogram.record(1.5)
    histogram.record(4)
    provider.shutdown()
    assert [(one["queue"], one["value"]) for one in queue()] == [("mail", 0)]
    assert [[one[name] for name in ("count", "sum", "min", "max", "unit")] for one in waits()] == [
        [2, 5.5, 1.5, 4, "s"]
    ]
    assert "otlp-metrics" in server.get("/sources").text


def test_partial_success(server):
    seen = watch(server, "partly", "half")
    points = [{"timeUnixNano": f"{(now := int(time.time()))}000000001", "asDouble": 0.5}, {"asInt": "1"}]
    metrics = {
        "resourceMetrics": [
            {"scopeMetrics": [{"metrics": [{"name": "half", "sum": {"dataPoints": points}}]}]}
        ]
    }
    partial = server.ok("POST", "/v1/metrics", json=metrics)["partialSuccess"]
    assert (partial["rejectedDataPoints"], "no time" in partial["errorMessage"]) == ("1", True)
    assert seen() == [
        {"time": f"{datetime.fromtimestamp(now, UTC):%FT%T}.000000001Z", "type": "half", "value": 0.5}
    ]
    request = logs_service.ExportLogsServiceRequest(
        resource_logs=[{"scope_logs": [{"log_records": [{}, {}]}]}]
    )
    answer = server.post("/v1/logs", content=request.SerializeToString(), headers=PROTOBUF)
    assert (
        logs_service.ExportLogsServiceResponse.FromString(answer.content).partial_success.rejected_log_records
        == 2
    )


def test_bodies_that_are_not_otlp(server):
    assert (
        server.ok("POST", "/v1/logs", json={})
        == server.ok("POST", "/v1/logs", json={"resourceLogs": []})
        == {}
    )
    assert server.post("/v1/logs", content=b"", headers=PROTOBUF).status_code == 200
    assert server.post("/v1/logs", content="time,type\n").status_code == 415
    for body in [{"time": 1, "type": "a"}, {"resourceLogs": 3}, {"resourceMetrics": []}]:
        refused = server.post("/v1/logs", json=body)
        assert (refused.status_code, "not valid OTLP" in refused.json()["message"]) == (400, True)
    refused = server.post("/v1/logs", content=json.dumps({"a": 1}), headers=PROTOBUF)
    assert (refused.status_code, b"not valid OTLP" in refused.content) == (400, True)
    assert server.post("/v1/logs", json={}, headers={"Authorization": ""}).status_code == 401
