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
from ..settings import Settings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.database import StoreError
from ..store.log import Change, Entry
from ..store.output import PROVISIONAL, Finding
from .findings import finding_of
from .pacing import USUAL_WORK, Allowance, Checkpointer, Strain
from .progress import Notice, PendingRevision, Progress
from .rebuilding import Rebuilds
from .replay import Replay
from .rulebook import Rulebook

DEFAULT_SOURCE: Final = "http"

_KIND_AND_NAME = attrgetter("kind", "name")
_LONGEST_TICK: Final = 5 * SECOND  # a longer pause was spent not listening, as when the machine sleeps


class Taken(NamedTuple):
    late: int
    too_old: int  # those of the late events that the log can no longer judge
    announced: list[tuple[int, Finding]]


class Ledger:
    def __init__(self, store: Store, settings: Settings, at_hand: Rulebook | None = None) -> None:
        """Recover from the store, writing nothing: all that the replay finds was stored with its entry."""
        self.store = store
        self.settings = settings
        self.progress = store.fact("progress", Progress) or Progress()
        _refuse_other_uncertainty(store, settings, self.progress)
        self.now = time.time_ns()  # every request that came before this has been taken
        self.clock = Clock(
            settings.clock, Lateness(settings.lateness, settings.max_lateness), store.clocks.all()
        )
        self.unsaved_sources: set[str] = set()
        self.tally: Counter[tuple[str, str]] = Counter()  # for the metrics, since the last commit
        self.ids = store.read_ids()
        self.allowance = Allowance()
        self.strain = Strain()
        self.reach = 0  # how far behind the watermark events have come since the last revision
        newest = store.checkpoints.all()[-1]
        self.checkpointer = Checkpointer(store, settings, newest.position)
        self.head = Replay(store, settings, newest, at_hand)
        self.rebuilds = Rebuilds()
        for _ in self.head.run(self.rebuilds, newest.position, self.progress.rests_at):
            pass
        if not self.resting:
            self.engine.push(Batch(), self.progress.watermark)
        self._overlap: dict[str, int] = {}
        self.note_overlap()
        self._stored_ids: tuple[object, set[str]] = None, set()  # many results can share an instant
        self._saved = b""
        self._logged = self.progress.watermark  # about that of the last entry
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
        """The wall clock has come to `now`."""
        if now - self.now > _LONGEST_TICK:
            self.clock.resume(now, min(now - self.now, self.settings.grace))
        self.now = now

    def observe(self, source: str, batch: Batch) -> int:
        """Have the clock follow a batch. Returns how many of its events lie too far ahead to be believed."""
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
            self.owe(min(event.time for event in judged), at.position + 1)
        if max(floor, earliest) < at.provisional_until:  # it may spoil what was announced before a rewind
            self.owe(floor, at.position + 1)
        results = self._push(batch, self.clock.watermark(self.now))
        self.append(floor, batch.count, batch.latest, packed=packed)
        return Taken(len(late), len(late) - len(judged), self.announce(results))

    def advance(self, watermark: int) -> list[tuple[int, Finding]]:
        """Let time pass. That seldom needs an entry unless it has results: the next one moves as far anyway."""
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
        change: Change | None = None,
        packed: bytes | None = None,
    ) -> Entry:
        at = self.progress
        at.position += 1
        entry = Entry(at.position, at.next_seq, size, latest, floor, at.watermark, change, packed)
        self.store.log.append(entry)
        at.next_seq += size
        self._logged = at.watermark
        return entry

    def announce(self, results: Sequence[Result], position: int | None = None) -> list[tuple[int, Finding]]:
        """Add an entry's results to the output; by default, they are the last one's."""
        if not results:
            return []
        overlap, position = self._overlap, position or self.progress.position
        findings = [finding_of(result, position, self.id_of(result)) for result in results]
        return self.publish(
            [f for f in findings if f.instant > overlap.get(f.name, -FOREVER) or not self._confirm(f)]
        )

    def _confirm(self, finding: Finding) -> bool:
        """Whether it was announced before. If that was provisional, it is so no longer."""
        place = self.store.output.place_of(finding)
        if place and place[1] == PROVISIONAL:
            self.store.output.amend(place[0], finding)
        return place is not None

    def id_of(self, result: Result) -> str:
        """A result that is stored already keeps the id that it was given."""
        id = result.identity()
        if result.instant <= self.progress.old_ids_until:
            if self._stored_ids[0] != (where := (result.name, result.instant)):
                self._stored_ids = where, self.store.output.ids_at(*where)
            if (stored := self._stored_ids[1]) and id not in stored:
                return next((old for old in format_2_identities(result.rank()) if old in stored), id)
        return id

    def publish(self, findings: list[Finding]) -> list[tuple[int, Finding]]:
        first_seq = self.progress.announced + 1
        self.store.output.append(first_seq, findings)
        self.progress.announced += len(findings)
        self.tally.update(map(_KIND_AND_NAME, findings))
        return list(enumerate(findings, first_seq))

    def owe(self, time: int, position: int) -> None:
        pending_revision = self.progress.pending_revision or PendingRevision(
            time, position, self.progress.next_seq
        )
        self.progress.pending_revision = PendingRevision(
            min(time, pending_revision.time),
            min(position, pending_revision.position),
            pending_revision.next_seq,
        )
        self.reach = max(self.reach, self.progress.watermark - time)
        self.rebuilds.disturb(time, position)

    def start_of(self, pending_revision: PendingRevision) -> Checkpoint:
        """The newest checkpoint that has neither passed a late event's time nor seen a retracted one."""
        checkpoints = reversed(self.store.checkpoints.all())
        return next(
            c
            for c in checkpoints
            if c.watermark <= pending_revision.time and c.position < pending_revision.position
        )

    def way_back(self, pending_revision: PendingRevision) -> int:
        """How many events a revision must replay before it comes to where the debt arose."""
        return pending_revision.next_seq - self.start_of(pending_revision).next_seq

    def note_overlap(self) -> None:
        """After a change of rules or a rewind, announced results may be found again, up to these instants."""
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
        """An idle service writes nothing."""
        if (progress := json.encode(self.progress)) != self._saved:
            self.store.set_fact("progress", Raw(progress))
            self._saved = progress
        while self.unsaved_sources:
            name = self.unsaved_sources.pop()
            self.store.clocks.save(name, self.clock.sources.get(name))

    def checkpoint(self, *, force: bool = False) -> None:
        """Only a state that owes nothing may be a checkpoint: a replay takes it as the truth."""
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


def uncertainty_options(settings: Settings) -> str:
    given = settings.uncertainty
    return f"--probability-field {given.field} --threshold {given.threshold}" if given else ""


def _refuse_other_uncertainty(store: Store, settings: Settings, progress: Progress) -> None:
    """Neither its checkpoints nor its results would fit."""
    made_with = store.fact("uncertainty", str) or ""
    if progress.position and made_with != uncertainty_options(settings):
        how = f"with {made_with}" if made_with else "without --probability-field"
        raise StoreError(
            f"the store in {settings.data} was made {how}; start it so, or choose another --data"
        )
