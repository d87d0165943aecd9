"""One worker. The service calls its public methods, each time with the end of the log as it then is."""

import time
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from chronicle.engine import Activity, KeyReader
from chronicle.events.event import Event, Record
from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks
from chronicle.runtime.memory import MEGABYTE

from ..settings import ServiceSettings
from ..store.checkpoints import Checkpoint
from ..store.cold import Holding
from ..store.journal import Page
from ..store.log import LogEntry
from ..store.output import Finding
from ..store.spaces import KeyField, SpacePlan
from . import history, questions
from .host import Host
from .journal import Stretch, readers_for
from .revision import Outcome, Revision
from .space import Space
from .stateless import StatelessSpace

if TYPE_CHECKING:
    from .gateway import Gateway

# The bytes of state that a worker keeps in memory at first, however many it may use. A small cache keeps the pauses
# and the restart short. It doubles whenever loading keys costs a good part of what taking events does.
_FIRST_CAPACITY: Final = 24 * MEGABYTE
_COSTLY_LOADING: Final = 0.3
_TIME: Final = attrgetter("time")
_EVENTS_A_PUSH: Final = 5000
# More findings than this go to the service at once, and so take no memory here.
_MOST_FINDINGS: Final = 5000
# Each call files this much of the journal, and four times the bytes that it brings.
_LEAST_FILED: Final = 64 * 1024


class Setup(NamedTuple):
    """What changes seldom."""

    plans: dict[int, SpacePlan]
    checkpoints: list[Checkpoint]
    # The types of event that any rule reads, or None for all.
    types: frozenset[str] | None
    old_ids_until: int


class Moment(NamedTuple):
    """What changes with each call."""

    now: Checkpoint
    activity: list[Any]


class Task(NamedTuple):
    """A revision: for each key of a keyspace, the position from which it may be wrong."""

    id: int
    space: int
    stale: dict[str, int]


class WorkerUsage(NamedTuple):
    """What a worker has in memory, and the time that it has spent. The counters are by rule."""

    instances: Counter[str]
    keys: int
    bytes: Counter[str]
    nanoseconds: Counter[str]


class Worker:
    def __init__(self, store: Gateway, settings: ServiceSettings, partition: int, partitions: int) -> None:
        self.host = Host(store, settings, partition, partitions, Activity(settings.longest_gap))
        self.spaces: dict[int, Space] = {}
        self.stateless: dict[int, StatelessSpace] = {}
        self._types: frozenset[str] | None = None
        self._readers = readers_for([], partition, partitions)
        self._revisions: dict[int, Revision] = {}
        self._capacity = min(_FIRST_CAPACITY, settings.room_of_a_worker)
        self._unweighed = 0
        # Work that can wait until the service has its answer: events for the tail, and how much to file next.
        self._unjournaled: list[tuple[LogEntry, list[Event]]] = []
        self._to_file = 0
        self._pages: list[tuple[Page, str]] = []

    def tidy(self) -> None:
        """Between two calls, while the service commits. It must ask nothing of the service."""
        self._journal()
        if not self._pages:
            self._pages, self._to_file = list(self.host.filing.pages(self._to_file)), 0

    def call(self, method: str, moment: Moment, *arguments: Any) -> Any:
        self._journal()
        self.host.now = moment.now
        self.host.activity.become(moment.activity)
        return getattr(self, method)(*arguments)

    def configure(self, setup: Setup) -> None:
        host = self.host
        host.checkpoints, host.old_ids_until, self._types = (
            setup.checkpoints,
            setup.old_ids_until,
            setup.types,
        )
        known: dict[int, Space | StatelessSpace] = {**self.spaces, **self.stateless}
        self.spaces, self.stateless = {}, {}
        for id, plan in setup.plans.items():
            space = known.get(id)
            if space is None or space.plan.kind != plan.kind:
                space = StatelessSpace(host, plan) if plan.kind == "stateless" else Space(host, plan)
            elif space.plan != plan:
                space.change_plan(plan)
            if isinstance(space, Space):
                self.spaces[id] = space
            else:
                self.stateless[id] = space
        fields = {field for plan in setup.plans.values() for field in plan.fields}
        self._readers = readers_for(fields, host.partition, host.partitions)

    def recover(self, setup: Setup, filed: int, loads: bool = True) -> None:
        """Start on a store whose journal has the log up to the position `filed`."""
        host = self.host
        self.configure(setup)
        host.retracted = host.store.retracted()
        for entry in history.entries(host, filed, host.now.position) if self._readers else ():
            _add_to(host.tail, self._readers, entry, history.judged(host, entry, self._types))
        for space in self.spaces.values() if loads else ():
            recent = set[object]().union(
                *(host.tail.events.get(field, ()) for field in space.plan.field_numbers)
            )
            for _ in space.restore(recent):
                self._make_room(host.settings.room_of_a_worker)

    def push(
        self, entry: LogEntry, watermarks: Watermarks, revisable: int, doubted: Watermarks
    ) -> list[Finding]:
        """Take a new entry of the log. An event before the `doubted` watermarks may spoil a provisional result."""
        host, before = self.host, self.host.now.watermarks
        self._file()
        batch = entry.batch(self._types)
        judged = on_time = batch.events
        late: list[Event] = []
        if batch.earliest < before.most:
            judged = [event for event in judged if event.time >= revisable]
            late = [event for event in judged if event.time < before.of(event.type)]
            on_time = [event for event in judged if event.time >= before.of(event.type)]
        suspects = judged if batch.earliest < doubted.most else late
        findings: list[Finding] = []
        for stateless in self.stateless.values():
            self._collect(findings, stateless.push(on_time, late))
        start = 0
        # Keys are loaded without the events that are being pushed, so each part joins the journal after its push.
        while True:
            part, start = on_time[start : start + _EVENTS_A_PUSH], start + _EVENTS_A_PUSH
            is_last = start >= len(on_time)
            for space in self.spaces.values():
                self._collect(findings, space.push(part, watermarks if is_last else before))
            self._unjournaled.append((entry, part + late if is_last else part))
            if not is_last or any(space.has_stopped for space in self.spaces.values()):
                self._journal()
            next_seq = entry.first_seq + entry.size if is_last else part[-1].seq + 1
            host.now = Checkpoint(host.now.position, watermarks if is_last else before, next_seq)
            for space in self.spaces.values() if is_last else ():
                self._collect(findings, space.go_on())
            self._weigh(len(part))
            if is_last:
                break
        for space in self.spaces.values() if suspects else ():
            space.mark_stale(suspects)
        self._to_file += _LEAST_FILED + 4 * len(entry.packed or b"")
        self._tell_of_tangles()
        return findings

    def _collect(self, findings: list[Finding], more: Iterable[Finding]) -> None:
        for finding in more:
            findings.append(finding)
            if len(findings) >= _MOST_FINDINGS:
                self.host.store.announce(findings.copy())
                findings.clear()

    def _tell_of_tangles(self) -> None:
        for space in self.spaces.values():
            if space.is_tangled:
                self.host.store.tangled(space.plan.id)

    def _journal(self) -> None:
        while self._unjournaled:
            _add_to(self.host.tail, self._readers, *self._unjournaled.pop(0))

    def _file(self) -> None:
        """Store the pages that `tidy` has made."""
        if self._pages:
            self.host.store.add_pages(self._pages)
            self._pages = []
        if self.host.filing.is_filed and self.host.filing.events:
            self.host.filing = Stretch()

    def _weigh(self, events: int) -> None:
        """Weighing visits every rule, so it waits for some events, unless there is hardly any room."""
        self._unweighed += events
        if self._unweighed * 100_000 > self._capacity:
            self._unweighed = 0
            self._make_room(self._capacity)

    def _make_room(self, capacity: int) -> None:
        room = self.host.settings.room_of_a_worker
        weights = {space: space.live.weight() for space in self.spaces.values() if space.live}
        keyed = [space for space in weights if space.is_keyed]
        for space in [space for space in weights if weights[space] > room and space.live]:
            assert space.live
            space.live.relieve()
            self.host.store.add_aside(space.live.take_set_aside(self.host.now.position))
        # What cannot leave memory counts against the bound, but does not shrink the cache below its usual size.
        fixed = sum(weights.values()) - sum(weights[space] for space in keyed)
        while keyed and sum(weights[space] for space in keyed) > min(capacity, room - fixed):
            heaviest = max(keyed, key=weights.__getitem__)
            if heaviest.replayed > _COSTLY_LOADING * heaviest.pushed and self._capacity < room:
                capacity = self._capacity = min(room, 2 * self._capacity)
                heaviest.pushed = heaviest.replayed = 0
            else:
                heaviest.evict()
                keyed.remove(heaviest)

    def retract(self, entry: LogEntry, seqs: set[int]) -> None:
        self.host.retracted |= seqs
        events = [event for event in entry.batch(self._types).events if event.seq in seqs]
        for space in self.spaces.values():
            space.mark_stale(events)

    def revise(self, tasks: list[Task], seconds: float, doubted: Watermarks) -> dict[int, Outcome]:
        """Start these revisions, and work on all for some `seconds`, newest first. Returns those that are done."""
        deadline, done = time.monotonic() + seconds, {}
        for id, space, stale in tasks:
            if space in self.stateless:
                done[id] = self.stateless[space].revise(list(stale))
            else:
                self._revisions[id] = self.spaces[space].revision(stale)
        for id, revision in reversed(list(self._revisions.items())):
            if revision.advance(self.host.now, deadline):
                done[id] = self.spaces[revision.plan.id].finish(self._revisions.pop(id), doubted)
        self._tell_of_tangles()
        return done

    def abandon_revisions(self) -> None:
        self._revisions.clear()
        for space in self.spaces.values():
            space.revisions = 0

    def checkpoint(self, checkpoint: Checkpoint, evicts: bool) -> dict[int, bytes]:
        """Returns the keys that each keyspace has in memory. With `evicts` there are none."""
        host = self.host
        self._cut_off()
        host.checkpoints = [*host.checkpoints, checkpoint]
        hot = {}
        for id, space in self.spaces.items():
            hot[id] = space.checkpoint(checkpoint)
            if evicts:
                space.evict()
        return dict.fromkeys(hot, b"") if evicts else hot

    def file_all(self) -> None:
        for _ in range(2):
            self._cut_off()

    def _cut_off(self) -> None:
        """Begin to file the tail, once the stretch before it is done."""
        host = self.host
        self._file()
        while not host.filing.is_filed:
            host.store.add_pages(list(host.filing.pages(4 * MEGABYTE)))
        host.filing, host.tail = host.tail, Stretch()
        host.filing.cut_off(host.now.position - 1)

    def index(self, fields: list[KeyField], after: int, since: int, seconds: float) -> int:
        """Add new fields to the journal, from the log after a position. Returns how far it has come."""
        host, deadline = self.host, time.monotonic() + seconds
        readers = readers_for(fields, host.partition, host.partitions)
        types = (
            None if any(one.type is None for one in fields) else frozenset(str(one.type) for one in fields)
        )
        stretch, size, reached = Stretch(), 0, host.now.position - 1
        for entry in history.entries(host, after, reached, since):
            _add_to(stretch, readers, entry, history.judged(host, entry, types))
            size += len(entry.packed or b"")
            if size > 16 * MEGABYTE or time.monotonic() > deadline:
                reached = entry.position
                break
        stretch.cut_off(reached)
        host.store.add_pages(list(stretch.pages(FOREVER)))
        return reached

    def unload(self) -> None:
        self.abandon_revisions()
        for space in self.spaces.values():
            space.unload()

    def settle(self, space: int, keys: list[str]) -> None:
        self.spaces[space].settle(keys)

    def holding(self, names: list[str], until: int, limit: int) -> dict[int, list[tuple[Holding, Record]]]:
        return {id: questions.holding(space, names, until, limit) for id, space in self.spaces.items()}

    def count_holding(self) -> dict[int, tuple[Counter[str], list[str]]]:
        having = {id: space for id, space in self.spaces.items() if space.plan.live and space.rules.states}
        return {id: questions.count_holding(space) for id, space in having.items()}

    def instances(
        self, names: list[str], where: list[tuple[str, object]], limit: int, urgent: bool = False
    ) -> list[Record]:
        found = (questions.instances(space, names, where, limit, urgent) for space in self.spaces.values())
        return list(chain.from_iterable(found))

    def usage(self) -> WorkerUsage:
        counts: Counter[str] = Counter()
        sizes: Counter[str] = Counter()
        live = [(space, space.live) for space in self.spaces.values() if space.live]
        for space, runner in live:
            for report in runner.engine.report():
                if report.rule.fingerprint in space.plan.live:
                    counts[report.name] += report.instances
            items, weight = runner.engine.sizes(), runner.weight()
            total = sum(items.values()) or 1
            sizes.update({name: weight * own // total for name, own in items.items()})
        keys = sum(len(space.hot) for space, _ in live)
        return WorkerUsage(counts, keys, sizes, Counter(self.host.stopwatch.spent))


def _add_to(stretch: Stretch, readers: dict[int, KeyReader], entry: LogEntry, events: list[Event]) -> None:
    if events:
        by_field = {field: reader.by_key(events) for field, reader in readers.items()}
        stretch.add(entry, by_field, min(map(_TIME, events)))
