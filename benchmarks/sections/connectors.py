"""A backlog in Kafka, in MQTT and in NATS JetStream, against the same events over HTTP."""

import sys
from importlib.util import find_spec

from benchmarks.cache import rule_file
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import BASELINE, row_names
from benchmarks.service.brokers import daemon
from benchmarks.tables import Row, Table, Target, count, rate
from benchmarks.workloads import SEQUENCE

# The mode of `benchmarks.service`, and the events in a message.
MODES: dict[str, tuple[str, *tuple[int, ...]]] = {
    BASELINE: ("batches",),
    "Kafka, 1 event a message": ("kafka", 1),
    "Kafka, 100 events a message": ("kafka", 100),
    "MQTT, 1 event a message": ("mqtt", 1),
    "MQTT, 100 events a message": ("mqtt", 100),
    "NATS, 1 event a message": ("nats", 1),
    "NATS, 100 events a message": ("nats", 100),
}


def jobs(scale: float) -> dict[Label, Job]:
    rules, stream = SEQUENCE.rules, SEQUENCE.stream.sized(400_000 * scale)
    has = {
        "batches": True,
        "kafka": find_spec("confluent_kafka"),
        "mqtt": find_spec("paho") and daemon("mosquitto"),
        "nats": find_spec("nats") and daemon("nats-server"),
    }
    return {
        (name,): Job(
            (sys.executable, "-m", "benchmarks.service", mode, rule_file(rules), stream, *size),
            stream.events,
            (stream, rules),
            available=bool(has[mode]),
            repeats=2,
        )
        for name, (mode, *size) in MODES.items()
    }


def tables(figures: Figures) -> list[Table]:
    header = ["", "million events a second", "recognitions", "rate / HTTP"]
    return [Table(header, [_row(figures, name) for name in row_names(figures)])]


def _row(figures: Figures, name: str) -> Row:
    own = figures[name,]
    if name == BASELINE:
        return ["HTTP, 1,000 events a request", rate(own), count(own), ""]
    return [name, rate(own), count(own), Target(own.rate / figures[BASELINE,].rate, at_least=0.5)]
