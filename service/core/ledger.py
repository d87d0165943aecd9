"""The live engine and the store, which change together. Only the writer's thread may touch a ledger."""

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Raw, Struct, field, json

from chronicle import Rules
from chronicle.engine import Engine
from chronicle.engine.intervals import StateInterval
from chronicle.engine.results import Result
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER

from .. import logs
from ..settings import Settings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.database import StoreError, to_column
from ..store.log import Change, Entry
from ..store.output import Finding, searchable
from .clock import Clock, Reading
from .pacing import USUAL_WORK, Allowance, Checkpointer, Strain
from .replay import Replay
from .rulebook import Rulebook
from .warming import Warmings

_KIND_AND_NAME = attrgetter("kind", "name")


class Debt(Struct):
    """A revision that is owed: the results may be wrong from this time, or this entry, on."""

    time: int
    position: int
    next_seq: int  # when it arose


class Progress(Struct):
    """All that recovery cannot get from the log. It is stored with every commit."""

    position: int = 0  # of the log's last entry
    next_seq: int = 1
    announced: int = 0  # the seq of the output's last record
    watermark: int = -FOREVER
    dated: bool = False  # times are spelt as dates
    clock: Reading = field(default_factory=Reading)
    debt: Debt | None = None
    rests_at: int | None = None  # the engine has been given nothing since this position; see `resting.py`
    revisable: int = -FOREVER  # the oldest checkpoint's watermark
    known_from: int = -FOREVER  # events before this time count as purged
    suspended_at: dict[str, int] = field(default_factory=dict)


class Ledger:
    def __init__(self, store: Store, settings: Settings, at_hand: Rulebook | None = None) -> None:
        """Recover from the store, writing nothing: all that the replay finds was stored with its entry."""
        self.store = store
        self.settings = settings
        self.progress = store.fact("progress", Progress) or Progress()
        _refuse_other_uncertainty(store, settings, self.progress)
        self.clock = Clock(settings, self.progress.clock)
        self.tally: Counter[tuple[str, str]] = Counter()  # for the metrics, since the last commit
        self.ids = store.read_ids()
        self.allowance = Allowance()
        self.strain = Strain()
        self.reach = 0  # how far behind the watermark events have come since the last revision
        newest = store.checkpoints.all()[-1]
        self.checkpointer = Checkpointer(store, settings, newest.position)
        self.head = Replay(store, settings, newest, at_hand)
        self.warmings = Warmings()
        for _ in self.head.run(self.warmings, newest.position, self.progress.rests_at):
            pass
        if not self.resting:
            self.engine.push(Batch(), self.progress.watermark)
        self._overlap: dict[str, int] = {}
        self.note_overlap()
        self._saved = b""

    @property
    def engine(self) -> Engine:
        return self.head.engine

    @property
    def rules(self) -> Rules:
        return self.head.rulebook.rules

    @property
    def resting(self) -> bool:
        return self.progress.rests_at is not None

    def take(self, batch: Batch, packed: bytes, columns: bool) -> tuple[int, list[tuple[int, Finding]]]:
        """Log a batch, and give the engine all but its late events. Returns their count, and what is announced."""
        floor, earliest = self.progress.watermark, batch.earliest
        if late := batch.drop_before(floor):
            self.store.log.add_late(late, columns)
            self.owe(earliest, self.progress.position + 1)
        results = self._push(batch, self.clock.watermark())
        self.append(floor, batch.count, batch.latest, packed=packed)
        return len(late), self.announce(results)

    def advance(self, watermark: int) -> list[tuple[int, Finding]]:
        """Let time pass. That needs an entry only if it has results: the next one moves as far anyway."""
        floor = self.progress.watermark
        results = self._push(Batch(), watermark) if watermark > floor else []
        if results:
            self.append(floor)
        return self.announce(results)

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
        return entry

    def announce(self, results: Sequence[Result], position: int | None = None) -> list[tuple[int, Finding]]:
        """Add an entry's results to the output; by default, they are the last one's."""
        if not results:
            return []
        overlap, known, position = self._overlap, self.store.output.has, position or self.progress.position
        findings = [finding_of(result, position) for result in results]
        return self.publish(
            [f for f in findings if f.instant > overlap.get(f.name, -FOREVER) or not known(f)]
        )

    def publish(self, findings: list[Finding]) -> list[tuple[int, Finding]]:
        first_seq = self.progress.announced + 1
        self.store.output.append(first_seq, findings)
        self.progress.announced += len(findings)
        self.tally.update(map(_KIND_AND_NAME, findings))
        return list(enumerate(findings, first_seq))

    def owe(self, time: int, position: int) -> None:
        debt = self.progress.debt or Debt(time, position, self.progress.next_seq)
        self.progress.debt = Debt(min(time, debt.time), min(position, debt.position), debt.next_seq)
        self.reach = max(self.reach, self.progress.watermark - time)
        self.warmings.disturb(time, position)

    def start_of(self, debt: Debt) -> Checkpoint:
        """The newest checkpoint that has neither passed a late event's time nor seen a retracted one."""
        checkpoints = reversed(self.store.checkpoints.all())
        return next(c for c in checkpoints if c.watermark <= debt.time and c.position < debt.position)

    def way_back(self, debt: Debt) -> int:
        """How many events a revision must replay before it comes to where the debt arose."""
        return debt.next_seq - self.start_of(debt).next_seq

    def note_overlap(self) -> None:
        """A changed rule may find again what its predecessor announced, but only up to these instants."""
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

    def checkpoint(self, *, force: bool = False) -> None:
        """Only a state that owes nothing may be a checkpoint: a replay takes it as the truth."""
        if self.progress.debt is None:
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


def record_of(result: Result) -> dict[str, Any]:
    record = result.record()
    record["id"] = result.identity()
    if not isinstance(result, StateInterval):
        record["event_seqs"] = result.event_seqs
    return record


def finding_of(result: Result, position: int) -> Finding:
    record = record_of(result)
    id, instant = record["id"], to_column(result.instant)
    if isinstance(result, StateInterval):
        began = to_column(result.began)
        if result.ended is None:
            return Finding("started", result.name, instant, began, position, id, None, json.encode(record))
        return Finding("ended", result.name, instant, began, position, id, None, json.encode(record))
    bindings = searchable(record["bindings"])
    return Finding("recognized", result.name, instant, None, position, id, bindings, json.encode(record))
