"""The live engine and the store, which change together. Only the writer's thread may touch a ledger."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Final, NamedTuple

from msgspec import Raw, json

from chronicle import Rules
from chronicle.engine import Engine, Result, format_2_identities
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, SECOND
from chronicle.runtime.clock import Clock
from chronicle.runtime.source import Lateness, Source

from .. import logs
from ..settings import ServiceSettings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.database import StoreError
from ..store.log import LogEntry, RuleChange
from ..store.output import PROVISIONAL, Finding
from .findings import finding_of
from .pacing import USUAL_WORK, Allowance, Checkpointer, Strain
from .progress import LedgerProgress, Notice, PendingRevision
from .rebuilding import Rebuilds
from .replay import LogReplay
from .rulebook import Rulebook

DEFAULT_SOURCE: Final = "http"

_KIND_AND_NAME = attrgetter("kind", "name")
# A longer pause between ticks means that the service was not listening, as when the machine sleeps.
_LONGEST_TICK: Final = 5 * SECOND


class Taken(NamedTuple):
    late: int
    # How many of the late events are older than the oldest checkpoint, and so cannot be evaluated.
    too_old: int
    # The time of the last late event.
    last_late: int
    announced: list[tuple[int, Finding]]


class Ledger:
    def __init__(self, store: Store, settings: ServiceSettings, cached: Rulebook | None = None) -> None:
        """Recover from the store. This writes nothing, since each entry's results were committed with it.

        `cached` is a compiled rulebook, which is used if it is still the installed one.
        """
        self.store = store
        self.settings = settings
        self.progress = LedgerProgress.load(store)
        _refuse_other_uncertainty(store, settings, self.progress)
        # The wall-clock time up to which all requests have been handled.
        self.now = time.time_ns()
        self.clock = Clock(
            settings.clock, Lateness(settings.lateness, settings.max_lateness), store.clocks.all()
        )
        self.unsaved_sources: set[str] = set()
        # Counts for the metrics, since the last commit.
        self.tally: Counter[tuple[str, str]] = Counter()
        self.ids = store.read_ids()
        self.allowance = Allowance()
        self.strain = Strain()
        # How far behind the watermark events have arrived since the last revision.
        self.lateness_seen = 0
        newest = store.checkpoints.all()[-1]
        self.checkpointer = Checkpointer(store, settings, newest.position)
        # The live engine is a replay that has reached the end of the log.
        self.head = LogReplay(store, settings, newest, cached)
        self.rebuilds = Rebuilds()
        for _ in self.head.run(self.rebuilds, newest.position, self.progress.rests_at):
            pass
        if not self.resting:
            self.engine.push(Batch(), self.progress.watermark)
        self._overlap: dict[str, int] = {}
        self.note_overlap()
        # The stored ids of one name and instant, cached because many results can share them.
        self._stored_ids: tuple[object, set[str]] = None, set()
        self._saved = b""
        # Roughly the watermark of the log's last entry.
        self._logged = self.progress.watermark
        self._upgrade_format_2()
        self.clock.resume(self.now, settings.grace)

    def _upgrade_format_2(self) -> None:
        at = self.progress
        if at.clock is not None and at.clock.newest is not None:
            self.clock.sources[DEFAULT_SOURCE] = Source.that_reached(at.clock.newest, at.clock.live, self.now)
            self.unsaved_sources.add(DEFAULT_SOURCE)
            at.newest = at.clock.newest
        if at.clock is not None:
            at.clock, at.settled = None, at.watermark
            at.old_ids_until = self.store.output.latest_of_all()

    @property
    def engine(self) -> Engine:
        return self.head.engine

    @property
    def rules(self) -> Rules:
        return self.head.rulebook.rules

    @property
    def resting(self) -> bool:
        return self.progress.rests_at is not None

    def listen(self, now: int) -> None:
        """Move the ledger's wall clock to `now`. After a long pause, give sources time to send their backlogs."""
        if now - self.now > _LONGEST_TICK:
            self.clock.resume(now, min(now - self.now, self.settings.grace))
        self.now = now

    def observe(self, source: str, batch: Batch) -> int:
        """Show a batch to the clock. Return how many of its events are too far ahead to move it."""
        sources = self.clock.sources
        # A source that is new, or turns live, can displace another or make it live.
        known = sources.get(source)
        others = {} if known and known.live else {name: one.live for name, one in sources.items()}
        ahead = self.clock.observe(source, batch, self.now, self.rules.types)
        changed = [name for name, live in others.items() if name not in sources or sources[name].live != live]
        self.unsaved_sources.update([source, *changed])
        self.progress.newest = max(self.progress.newest, self.clock.sources[source].newest)
        return ahead

    def take(self, batch: Batch, packed: bytes, columns: bool) -> Taken:
        """Log a batch, and give the engine all but its late events."""
        at = self.progress
        floor, earliest = at.watermark, batch.earliest
        late = batch.drop_before(floor)
        if judged := [event for event in late if event.time >= at.revisable]:
            self.store.log.add_late(judged, columns)
            self.schedule_revision(min(event.time for event in judged), at.position + 1)
        # These events may invalidate results that were announced before a rewind.
        if max(floor, earliest) < at.provisional_until:
            self.schedule_revision(floor, at.position + 1)
        results = self._push(batch, self.clock.watermark(self.now))
        self.append(floor, batch.count, batch.latest, packed=packed)
        last_late = max((event.time for event in late), default=-FOREVER)
        return Taken(len(late), len(late) - len(judged), last_late, self.announce(results))

    def advance(self, watermark: int) -> list[tuple[int, Finding]]:
        """Move the watermark with no events, and return what that announces.

        A move without results is usually not logged, because the next entry carries the watermark anyway.
        """
        floor = self.progress.watermark
        results = self._push(Batch(), watermark) if watermark > floor else []
        # A replay must not cross a long silence in one step, or it would take it for a break in the stream.
        if results or self.progress.watermark - self._logged > self.settings.longest_gap // 8:
            self.append(floor)
        return self.announce(results)

    def give_notice(self, subject: str, text: str, duration: int) -> None:
        """Keep `/health` degraded for a while."""
        notices = {name: one for name, one in self.progress.notices.items() if self.now < one.until}
        if subject not in notices:
            logs.warning(text)
        self.progress.notices = notices | {subject: Notice(text, self.now + duration)}

    def append(
        self,
        floor: int,
        size: int = 0,
        latest: int = -FOREVER,
        change: RuleChange | None = None,
        packed: bytes | None = None,
    ) -> LogEntry:
        """Add an entry to the log, at the current watermark. `floor` is the watermark before it."""
        at = self.progress
        at.position += 1
        entry = LogEntry(at.position, at.next_seq, size, latest, floor, at.watermark, change, packed)
        self.store.log.append(entry)
        at.next_seq += size
        self._logged = at.watermark
        return entry

    def announce(self, results: Sequence[Result], position: int | None = None) -> list[tuple[int, Finding]]:
        """Publish the results that were not announced before. They belong to the last entry, or to `position`."""
        if not results:
            return []
        overlap, position = self._overlap, position or self.progress.position
        findings = [finding_of(result, position, self.id_of(result)) for result in results]
        return self.publish(
            [f for f in findings if f.instant > overlap.get(f.name, -FOREVER) or not self._confirm(f)]
        )

    def _confirm(self, finding: Finding) -> bool:
        """Return whether the finding was announced before. If it was provisional, make it final."""
        place = self.store.output.place_of(finding)
        if place and place[1] == PROVISIONAL:
            self.store.output.amend(place[0], finding)
        return place is not None

    def id_of(self, result: Result) -> str:
        """The result's id. One that an older store format has stored keeps the id that it got there."""
        id = result.identity()
        if result.instant <= self.progress.old_ids_until:
            if self._stored_ids[0] != (where := (result.name, result.instant)):
                self._stored_ids = where, self.store.output.ids_at(*where)
            if (stored := self._stored_ids[1]) and id not in stored:
                return next((old for old in format_2_identities(result.rank()) if old in stored), id)
        return id

    def publish(self, findings: list[Finding]) -> list[tuple[int, Finding]]:
        """Append findings to the output, and return each with its seq."""
        first_seq = self.progress.announced + 1
        self.store.output.append(first_seq, findings)
        self.progress.announced += len(findings)
        self.tally.update(map(_KIND_AND_NAME, findings))
        return list(enumerate(findings, first_seq))

    def schedule_revision(self, time: int, position: int) -> None:
        """Note that results may be wrong from this event time or log position on. It joins any pending revision."""
        pending_revision = self.progress.pending_revision or PendingRevision(
            time, position, self.progress.next_seq
        )
        self.progress.pending_revision = PendingRevision(
            min(time, pending_revision.time),
            min(position, pending_revision.position),
            pending_revision.next_seq,
        )
        self.lateness_seen = max(self.lateness_seen, self.progress.watermark - time)
        self.rebuilds.invalidate(time, position)

    def start_of(self, pending_revision: PendingRevision) -> Checkpoint:
        """The checkpoint to replay from: the newest that is before every late or retracted event."""
        checkpoints = reversed(self.store.checkpoints.all())
        return next(
            c
            for c in checkpoints
            if c.watermark <= pending_revision.time and c.position < pending_revision.position
        )

    def events_to_repeat(self, pending_revision: PendingRevision) -> int:
        """How many events a revision must replay before it reaches the request that made it necessary."""
        return pending_revision.next_seq - self.start_of(pending_revision).next_seq

    def note_overlap(self) -> None:
        """Remember each name's latest announced instant. After a rule change or a rewind, results up to it may
        repeat.
        """
        self._overlap = {name: self.store.output.latest(name) for name in self.rules.names}

    def note_suspensions(self, since: int | Mapping[str, int]) -> None:
        """Remember from when each suspended chronicle has missed results, so that it can catch up."""
        known, suspended = self.progress.suspended_at, self.engine.suspended
        if known.keys() != suspended.keys():
            for name in suspended.keys() - known.keys():
                logs.warning("chronicle suspended", chronicle=name, reason=suspended[name])
            found = dict.fromkeys(suspended, since) if isinstance(since, int) else since
            self.progress.suspended_at = {name: known.get(name, found[name]) for name in suspended}

    def save(self) -> None:
        """Write the progress and the sources' clocks if they have changed, so that an idle service writes nothing."""
        if (progress := json.encode(self.progress)) != self._saved:
            self.store.set_fact("progress", Raw(progress))
            self._saved = progress
        while self.unsaved_sources:
            name = self.unsaved_sources.pop()
            self.store.clocks.save(name, self.clock.sources.get(name))

    def checkpoint(self, *, force: bool = False) -> None:
        """Take a checkpoint if one is due. Never while a revision is pending, since the state may then be wrong."""
        if self.progress.pending_revision is None:
            at = self.progress
            self.checkpointer.offer(self.engine, at.position, at.next_seq, 0 if force else USUAL_WORK)

    def _push(self, batch: Batch, watermark: int) -> list[Result]:
        floor = self.progress.watermark
        self.progress.watermark = max(floor, watermark)
        if self.resting:
            return []
        results = self.engine.push(batch, self.progress.watermark)
        self.note_suspensions(floor)
        return results


def uncertainty_options(settings: ServiceSettings) -> str:
    given = settings.uncertainty
    return f"--probability-field {given.field} --threshold {given.threshold}" if given else ""


def _refuse_other_uncertainty(store: Store, settings: ServiceSettings, progress: LedgerProgress) -> None:
    """Refuse a store that was made with other uncertainty options, since its checkpoints would not fit."""
    made_with = store.fact("uncertainty", str) or ""
    if progress.position and made_with != uncertainty_options(settings):
        how = f"with {made_with}" if made_with else "without --probability-field"
        raise StoreError(
            f"the store in {settings.data} was made {how}; start it so, or choose another --data"
        )
