"""What Prometheus sees."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from chronicle.events.time import FOREVER, SECOND

from .connectors.inlet import Inlet
from .core.health import SourceReport
from .core.writer import Commit, Status
from .delivery.routes import Route
from .settings import MAX_SET_ASIDE_NAMED

type _Family = type[CounterMetricFamily | GaugeMetricFamily]

_TOTALS = {
    "accepted": ("events", "Events accepted."),
    "late": ("late_events", "Events accepted behind the watermark."),
    "too_old": ("too_old_events", "Events stored, but older than the log can judge."),
    "duplicates": ("duplicate_events", "Events left out because their id had been seen."),
    "rejected": ("rejected_events", "Events rejected."),
    "revisions": ("revisions", "Replays for late or retracted events."),
}
_BY_NAME = {
    "recognized": ("recognitions", "Recognitions announced."),
    "retracted": ("retractions", "Results retracted."),
}


class Usage(NamedTuple):
    """What the workers have in memory."""

    instances: dict[str, int]
    keys: int
    bytes: dict[str, int]
    nanoseconds: dict[str, int]
    # For each state, how many keys it holds for, in memory or not.
    holding: dict[str, int]


class Metrics(Collector):
    def __init__(self) -> None:
        self.tally: Counter[tuple[str, str]] = Counter()
        self.usage = Usage({}, 0, {}, {}, {})
        self._current: list[Metric] = []
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._commits = Histogram(
            "chronicle_commit_seconds",
            "Time that a commit takes to reach the disk.",
            buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
            registry=self._registry,
        )

    def observe(self, commit: Commit) -> None:
        self._commits.observe(commit.seconds)
        self.tally.update(commit.tally)

    def page(
        self,
        status: Status,
        store_size: int,
        workers: list[int],
        routes: Sequence[Route],
        inlets: Sequence[Inlet],
    ) -> bytes:
        self._current = [
            *self._counters(status),
            *self._gauges(status, store_size),
            *self._keys(status, workers),
            *self._sources(status),
            *self._connectors(inlets),
            *self._deliveries(status, routes),
        ]
        return generate_latest(self._registry)

    def collect(self) -> list[Metric]:
        return self._current

    def _counters(self, status: Status) -> Iterator[Metric]:
        for kind, (name, help) in _TOTALS.items():
            yield CounterMetricFamily(f"chronicle_{name}", help, self.tally[kind, ""])
        for kind, (name, help) in _BY_NAME.items():
            counts = {rule: self.tally[kind, rule] for rule in status.rulebook.rules.names}
            yield _labelled(CounterMetricFamily, name, help, "chronicle", counts)

    def _gauges(self, status: Status, store_size: int) -> Iterator[Metric]:
        suspended = {name: int(name in status.suspended) for name in status.rulebook.rules.names}
        yield _labelled(
            GaugeMetricFamily,
            "instances",
            "Open partial instances in memory.",
            "chronicle",
            self.usage.instances,
        )
        yield _labelled(
            GaugeMetricFamily, "suspended", "1 while it has a key set aside.", "chronicle", suspended
        )
        rules, off = status.rulebook.rules, status.rulebook.off
        states = {state.name for state in rules.states}
        holding = {name: self.usage.holding.get(name, 0) for name in rules.public_names if name in states}
        yield _labelled(GaugeMetricFamily, "state_keys", "Keys for which a state holds.", "state", holding)
        switches = {name: int(name in off) for name in rules.public_names}
        yield _labelled(GaugeMetricFamily, "rule_off", "1 while it is switched off.", "chronicle", switches)
        lag = (time.time_ns() - status.watermark) / SECOND if status.watermark > -FOREVER else float("nan")
        yield GaugeMetricFamily("chronicle_watermark_lag_seconds", "The wall clock minus the watermark.", lag)
        yield GaugeMetricFamily("chronicle_revising", "1 while a revision is pending.", status.revising)
        yield GaugeMetricFamily("chronicle_failing", "1 while commits fail.", status.failure is not None)
        yield GaugeMetricFamily("chronicle_store_bytes", "The store's size on disk.", store_size)

    def _keys(self, status: Status, workers: list[int]) -> Iterator[Metric]:
        aside = GaugeMetricFamily(
            "chronicle_set_aside", "1 for a key that is set aside.", labels=["chronicle", "key"]
        )
        for name, key in sorted(
            {(one.name, one.key[:200]) for one in status.set_aside[:MAX_SET_ASIDE_NAMED]}
        ):
            aside.add_metric([name, key.strip('"')], 1)
        yield aside
        yield GaugeMetricFamily("chronicle_keys_in_memory", "Keys whose state is in memory.", self.usage.keys)
        sizes, names = self.usage.bytes, status.rulebook.rules.names
        yield GaugeMetricFamily(
            "chronicle_state_bytes", "About how much memory that takes.", sum(sizes.values())
        )
        held = {name: sizes.get(name, 0) for name in names}
        yield _labelled(GaugeMetricFamily, "rule_bytes", "One rule's share of that.", "chronicle", held)
        spent = {name: self.usage.nanoseconds.get(name, 0) / SECOND for name in names}
        yield _labelled(CounterMetricFamily, "rule_seconds", "Time spent on one rule.", "chronicle", spent)
        collectors = [ProcessCollector(pid=lambda pid=pid: pid, registry=None) for pid in workers]  # type: ignore[misc]
        samples = [sample for one in collectors for metric in one.collect() for sample in metric.samples]
        resident = sum(sample.value for sample in samples if sample.name == "process_resident_memory_bytes")
        seconds = sum(sample.value for sample in samples if sample.name == "process_cpu_seconds_total")
        yield GaugeMetricFamily("chronicle_workers_resident_bytes", "The memory of all workers.", resident)
        yield CounterMetricFamily(
            "chronicle_workers_cpu_seconds", "The processor time of all workers.", seconds
        )

    def _sources(self, status: Status) -> Iterator[Metric]:
        def each(name: str, help: str, duration: Callable[[SourceReport], int | None]) -> Metric:
            known = {one.name: duration(one) for one in status.sources}
            values = {name: value / SECOND for name, value in known.items() if value is not None}
            return _labelled(GaugeMetricFamily, f"source_{name}_seconds", help, "source", values)

        yield each("delay", "How far behind the wall clock a live source is complete.", lambda one: one.delay)
        yield each("offset", "How far behind the wall clock its newest event came.", lambda one: one.offset)
        yield each("silence", "Since its last events arrived.", lambda one: time.time_ns() - one.heard)
        yield each("holds_up", "How far it keeps the watermark behind the others.", lambda one: one.holds_up)

    def _connectors(self, inlets: Sequence[Inlet]) -> Iterator[Metric]:
        up = {one.name: one.is_connected and not one.failure for one in inlets}
        yield _labelled(GaugeMetricFamily, "connector_up", "1 while it takes events.", "source", up)
        for unit in ("messages", "bytes"):
            lags = {one.name: one.lag for one in inlets if one.connector.lag_unit == unit}
            yield _labelled(GaugeMetricFamily, f"connector_lag_{unit}", "Not yet stored.", "source", lags)

    def _deliveries(self, status: Status, routes: Sequence[Route]) -> Iterator[Metric]:
        def each(family: _Family, name: str, help: str, value: Callable[[Route], int]) -> Metric:
            values = {hook.label: value(hook) for hook in routes}
            return _labelled(family, f"webhook_{name}", help, "webhook", values)

        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        yield each(counter, "deliveries", "Alerts taken.", lambda hook: hook.delivered)
        yield each(counter, "failures", "Attempts that failed.", lambda hook: hook.failures)
        yield each(counter, "dropped", "Refused alerts dropped for lack of room.", lambda hook: hook.dropped)
        yield each(
            gauge, "backlog", "Announcements to go through.", lambda hook: status.announced - hook.position
        )
        yield each(gauge, "refused", "Refused alerts that are kept.", lambda hook: hook.refused)
        yield each(gauge, "stuck", "1 while alerts do not get through.", lambda hook: bool(hook.stuck))
        yield each(gauge, "off", "1 while turned off by a 410.", lambda hook: bool(hook.off))


def _labelled(
    family: _Family,
    name: str,
    help: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    metric = family(f"chronicle_{name}", help, labels=[label])
    for key, value in sorted(values.items()):
        metric.add_metric([key], value)
    return metric
