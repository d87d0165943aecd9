"""The store and the workers, which change together. Only the writer's thread may touch a ledger."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Final, NamedTuple

from msgspec import Raw, json

from chronicle import Rules
from chronicle.engine import Activity
from chronicle.events.event import Batch
from chronicle.events.time import DURATIONS, FOREVER, SECOND
from chronicle.events.watermarks import Watermarks
from chronicle.runtime.clock import Clock
from chronicle.runtime.source import Lateness, Source

from .. import logs
from ..settings import MAX_RECOGNITIONS_ANSWERED, MEGABYTE, ServiceSettings
from ..store import Store
from ..store.aside import Aside
from ..store.checkpoints import Checkpoint
from ..store.database import StoreError
from ..store.log import LogEntry
from ..store.output import PROVISIONAL, Finding
from ..workers.gateway import Gateway
from ..workers.pool import Pool
from ..workers.worker import Moment
from .keyspaces import Keyspaces
from .progress import LedgerProgress, Notice
from .revision_queue import RevisionQueue
from .rulebook import Rulebook

DEFAULT_SOURCE: Final = "http"

# A checkpoint is due after so much of the log. Recovery reads about twice that.
_EVENTS_A_CHECKPOINT: Final = 50_000
_BYTES_A_CHECKPOINT: Final = 12 * MEGABYTE
# The retention moves from one checkpoint to the next, so a quiet service takes one now and then.
_LONGEST_BETWEEN_CHECKPOINTS: Final = 10 * DURATIONS["min"]
_SHORTEST_BETWEEN_CHECKPOINTS: Final = SECOND // 5
# A longer pause between ticks means that the service was not listening, as when the machine sleeps.
_LONGEST_TICK: Final = 5 * SECOND

_KIND_AND_NAME = attrgetter("kind", "name")
_IN_ORDER = attrgetter("instant", "arrival")


class Taken(NamedTuple):
    late: int
    # How many of the late events are older than the oldest checkpoint, and so cannot be evaluated.
    too_old: int
    # The time of the last late event.
    last_late: int


class News:
    """The recognitions that one job has announced: how many, and the first few with their seqs."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[tuple[int, Finding]] = []

    def add(self, first_seq: int, findings: list[Finding]) -> None:
        recognitions = [pair for pair in enumerate(findings, first_seq) if pair[1].kind == "recognized"]
        self.count += len(recognitions)
        self.first += recognitions[: MAX_RECOGNITIONS_ANSWERED - len(self.first)]


class Ledger:
    def __init__(
        self, store: Store, settings: ServiceSettings, pool: Pool, cached: Rulebook | None = None
    ) -> None:
        """Recover from the store. This announces nothing, since each entry's results were committed with it.

        `cached` is a compiled rulebook, which is used if it is still the installed one.
        """
        self.store = store
        self.settings = settings
        self.pool = pool
        self.progress = at = LedgerProgress.load(store)
        _refuse_other_uncertainty(store, settings, at)
        # The wall-clock time up to which all requests have been handled.
        self.now = time.time_ns()
        self.clock = Clock(
            settings.clock, Lateness(settings.lateness, settings.max_lateness), store.clocks.all()
        )
        self.unsaved_sources: set[str] = set()
        self.activity = Activity(settings.longest_gap)
        self.activity.become(at.activity or self.activity.summary())
        # Counts for the metrics, since the last commit.
        self.tally: Counter[tuple[str, str]] = Counter()
        self.news = News()
        self.ids = store.read_ids()
        self.checkpoints = store.checkpoints.all()
        self.spaces = Keyspaces(store, settings, at.position, cached)
        self.revisions = RevisionQueue(store)
        self.aside: list[Aside] = store.aside.all()
        self.gateway = Gateway(store, self.spaces.pickled, self.announce)
        # For each name, an instant up to which a result may have been announced before.
        self._overlap: dict[str, int] = {}
        self.note_overlap()
        self._saved = b""
        # Roughly the watermark of the log's last entry.
        self._logged = at.watermark
        # The bytes logged since the last checkpoint.
        self._unchecked = 0
        self._upgrade_format_2()
        self.restart_workers()
        self.now = time.time_ns()
        self.clock.resume(self.now, settings.grace)

    def restart_workers(self) -> None:
        """Have them forget all, and start from the store."""
        # Up to where they have cut the journal off.
        self._cut_at = self.progress.filed
        self.pool.reset(self.gateway, self.settings)
        self.ask("recover", self.spaces.setup(self.checkpoints, self.progress), self.progress.filed)
        self.revisions.look()

    def _upgrade_format_2(self) -> None:
        at = self.progress
        if at.clock is not None and at.clock.newest is not None:
            self.clock.sources[DEFAULT_SOURCE] = Source.that_reached(at.clock.newest, at.clock.live, self.now)
            self.unsaved_sources.add(DEFAULT_SOURCE)
            at.newest = at.clock.newest
        if at.clock is not None:
            at.clock, at.old_ids_until = None, self.store.output.latest_of_all()

    @property
    def rules(self) -> Rules:
        return self.spaces.rulebook.rules

    def ask(self, method: str, *arguments: Any, meanwhile: Callable[[], object] = lambda: None) -> list[Any]:
        """Call a method of every worker, and return what each gives."""
        return self.ask_each(method, [arguments] * self.pool.size, meanwhile)

    def ask_each(
        self,
        method: str,
        arguments: Sequence[tuple[Any, ...]],
        meanwhile: Callable[[], object] = lambda: None,
    ) -> list[Any]:
        """The same, with other arguments for each."""
        answers = self.pool.call(
            method, Moment(self.progress.end, self.activity.summary()), arguments, meanwhile
        )
        gateway = self.gateway
        if gateway.has_marked:
            self.revisions.look()
        if gateway.has_set_aside:
            self.read_aside()
        gateway.has_marked = gateway.has_set_aside = False
        return answers

    def configure(self) -> None:
        """Tell the workers of a change to the keyspaces or the checkpoints."""
        self.ask("configure", self.spaces.setup(self.checkpoints, self.progress))

    def read_aside(self) -> None:
        known, self.aside = {(one.name, one.key, one.until) for one in self.aside}, self.store.aside.all()
        for one in [one for one in self.aside if (one.name, one.key, one.until) not in known]:
            logs.warning("chronicle suspended", chronicle=one.name, reason=one.reason)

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

    def take(self, batch: Batch, packed: bytes, columns: bool, has_more: bool = False) -> Taken:
        """Log a batch, and have the workers take it. Of its events, `batch` need only have the late ones."""
        at, old = self.progress, self.progress.watermarks
        late = [event for event in batch.events if event.time < old.of(event.type)]
        judged = [event for event in late if event.time >= at.revisable]
        # Before the slowest source's watermark, an event is late for all who read the log.
        self.store.log.add_late([event for event in judged if event.time < old.least], columns)
        has_moved_start = self._note_activity(batch)
        new = old if has_more else old.raised_to(self.clock.watermarks(self.now))
        self._push(
            LogEntry(at.position + 1, at.next_seq, batch.count, batch.latest, old.least, new.least, packed),
            new,
        )
        if has_moved_start:
            self.mark_start_readers()
        return Taken(
            len(late), len(late) - len(judged), max((event.time for event in late), default=-FOREVER)
        )

    def _note_activity(self, batch: Batch) -> bool:
        """Says whether the stream's start, or a break, has changed behind the watermark."""
        at, activity = self.progress, self.activity
        behind = max([at.watermarks.most, *(end for _, end in activity.breaks[-1:])])
        times = (
            [time for time in batch.times if at.revisable <= time < behind] if batch.earliest < behind else []
        )
        has_changed = activity.add_late(times, batch.dated)
        if batch.latest >= at.watermark:
            batch.earliest = max(batch.earliest, at.watermark)
            activity.add(batch, at.watermark)
        return has_changed

    def advance(self, watermarks: Watermarks) -> None:
        """Move the watermarks with no events."""
        at = self.progress
        if (new := at.watermarks.raised_to(watermarks)) != at.watermarks:
            self._push(LogEntry(at.position + 1, at.next_seq, 0, -FOREVER, at.watermark, new.least), new)

    def _push(self, entry: LogEntry, watermarks: Watermarks) -> None:
        """A move without events or results is usually not logged, because the next entry carries the watermark."""
        at, announced = self.progress, self.progress.announced
        self.activity.move(entry.floor, entry.watermark)
        # Compressing and storing the events overlaps with the workers' parsing them.
        found = self.ask(
            "push",
            *(entry, watermarks, at.revisable, at.doubted),
            meanwhile=lambda: self.store.log.append(entry) if entry.size else None,
        )
        self.announce(sorted(chain(*found), key=_IN_ORDER))
        at.watermarks = watermarks
        # A reader of the log must not cross a long silence in one step, or it would take it for a break.
        if (
            entry.size
            or at.announced > announced
            or entry.watermark - self._logged > self.settings.longest_gap // 8
        ):
            if not entry.size:
                self.store.log.append(entry)
            at.position, at.next_seq, self._logged = entry.position, at.next_seq + entry.size, entry.watermark
            self._unchecked += len(entry.packed or b"")

    def give_notice(self, subject: str, text: str, duration: int) -> None:
        """Keep `/health` degraded for a while."""
        notices = {name: one for name, one in self.progress.notices.items() if self.now < one.until}
        if subject not in notices:
            logs.warning(text)
        self.progress.notices = notices | {subject: Notice(text, self.now + duration)}

    def announce(self, findings: list[Finding]) -> None:
        """Publish those that were not announced before. A stale key may repeat itself at any instant."""
        overlap, checks_all = self._overlap, self.revisions.pending or self.gateway.has_marked
        self.publish(
            [
                one
                for one in findings
                if not ((checks_all or one.instant <= overlap.get(one.name, -FOREVER)) and self.confirm(one))
            ]
        )

    def confirm(self, finding: Finding) -> bool:
        """Return whether the finding was announced before.

        If it was provisional, make it final. If an older version of its rule found it, the newer now answers for it.
        """
        if (place := self.store.output.place_of(finding)) is None:
            return False
        seq, position, space = place
        if space < finding.space or (space == finding.space and position == PROVISIONAL):
            self.store.output.amend(seq, finding)
        return True

    def publish(self, findings: list[Finding]) -> None:
        """Append findings to the output."""
        if findings:
            self.store.output.append(self.progress.announced + 1, findings)
            self.news.add(self.progress.announced + 1, findings)
            self.progress.announced += len(findings)
            self.tally.update(map(_KIND_AND_NAME, findings))

    def note_overlap(self) -> None:
        """After a change of rules or a rewind, results up to each name's latest may repeat."""
        self._overlap = {name: self.store.output.latest(name) for name in self.rules.names}

    def save(self) -> None:
        """Write the progress and the sources' clocks if they have changed, so that an idle service writes nothing."""
        self.progress.activity = self.activity.summary()
        if (progress := json.encode(self.progress)) != self._saved:
            self.store.set_fact("progress", Raw(progress))
            self._saved = progress
        while self.unsaved_sources:
            name = self.unsaved_sources.pop()
            self.store.clocks.save(name, self.clock.sources.get(name))

    def checkpoint_if_due(self) -> None:
        at, last = self.progress, self.checkpoints[-1]
        pause = max(
            _SHORTEST_BETWEEN_CHECKPOINTS, min(self.settings.retention // 4, _LONGEST_BETWEEN_CHECKPOINTS)
        )
        is_full = (
            at.next_seq - last.next_seq >= _EVENTS_A_CHECKPOINT or self._unchecked >= _BYTES_A_CHECKPOINT
        )
        if is_full or (at.position > last.position and time.time_ns() - last.made >= pause):
            self.checkpoint()

    def checkpoint(self, *, evicts: bool = False) -> Checkpoint:
        """With `evicts`, all keys leave memory, so that the next start has none to load."""
        at = self.progress
        checkpoint = Checkpoint(at.position + 1, at.watermarks, at.next_seq, time.time_ns())
        self.store.log.append(
            LogEntry(checkpoint.position, at.next_seq, 0, -FOREVER, at.watermark, at.watermark)
        )
        self.store.checkpoints.add(checkpoint)
        self.checkpoints = [*self.checkpoints, checkpoint]
        at.position, self._logged = checkpoint.position, at.watermark
        hot = self.ask("checkpoint", checkpoint, evicts)
        for space in hot[0]:
            self.store.spaces.set_hot_keys(space, b"".join(own[space] for own in hot))
        at.filed, self._cut_at, self._unchecked = self._cut_at, checkpoint.position, 0
        return checkpoint

    def file_journal(self) -> None:
        """Have the journal's pages reach the end of the log."""
        self.ask("file_all")
        # Recovery also learns from the log which keys have had events since the last checkpoint.
        self.progress.filed = self._cut_at = max(self._cut_at, self.checkpoints[-1].position)

    def mark_start_readers(self) -> None:
        """The stream's start, or a break in it, has moved. That concerns every key of `warmup` and `cron`."""
        if plans := [plan for plan in self.spaces.plans.values() if plan.reads_start]:
            self.file_journal()
            for plan in plans:
                self.spaces.mark_all(plan, self.checkpoints[0].position + 1)
            self.revisions.look()


def uncertainty_options(settings: ServiceSettings) -> str:
    given = settings.uncertainty
    return f"--probability-field {given.field} --threshold {given.threshold}" if given else ""


def _refuse_other_uncertainty(store: Store, settings: ServiceSettings, progress: LedgerProgress) -> None:
    """Refuse a store that was made with other uncertainty options, since its bases would not fit."""
    made_with = store.fact("uncertainty", str) or ""
    if progress.position and made_with != uncertainty_options(settings):
        how = f"with {made_with}" if made_with else "without --probability-field"
        raise StoreError(
            f"the store in {settings.data} was made {how}; start it so, or choose another --data"
        )
