"""When checkpoints and revisions are worth their cost. Neither choice ever changes a result."""

import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Final

from chronicle.engine import Engine

from ..settings import ServiceSettings
from ..store import Store

USUAL_WORK: Final = 20  # times a checkpoint's cost; also the bound on the work that a recovery redoes
_LEAST_COST: Final = 0.00025  # seconds
_LONGEST_REPLAY: Final = 500_000  # events between two checkpoints that are kept
_BYTES_PER_EVENT: Final = 2  # of old checkpoints, at most: larger ones are kept further apart
_REST: Final = 3
_REVISING_AT_ONCE: Final = 0.25  # seconds that may be spent before any has to be earned
_MOST_STRAIN: Final = 0.2  # seconds


class Checkpointer:
    """Takes a checkpoint once the work since the last dwarfs what that one cost."""

    def __init__(self, store: Store, settings: ServiceSettings, position: int) -> None:
        self._checkpoints = store.checkpoints
        self._widest_gap = settings.retention // 4
        self._cost = 0.0
        self._longest_replay = _LONGEST_REPLAY
        self.rewind(position)

    def rewind(self, position: int) -> None:
        self._position, self._since = position, time.thread_time()

    def offer(self, engine: Engine, position: int, next_seq: int, work: int) -> None:
        """Take one if the work since the last is `work` times what that one cost."""
        began = time.thread_time()
        if position > self._position and began - self._since >= work * max(_LEAST_COST, self._cost):
            size = self._checkpoints.add(position, engine.watermark, next_seq, [engine.snapshot()])
            self._longest_replay = max(_LONGEST_REPLAY, size // _BYTES_PER_EVENT)
            self._thin(next_seq)
            self.rewind(position)
            self._cost = self._since - began

    def _thin(self, next_seq: int) -> None:
        """Space old checkpoints by their age, so that a revision replays little more than it must."""
        kept, *later = self._checkpoints.all()
        for candidate, following in pairwise(later):
            gap = following.next_seq - kept.next_seq
            crowded = 4 * gap <= next_seq - following.next_seq and gap <= self._longest_replay
            if crowded and following.watermark - kept.watermark <= self._widest_gap:
                self._checkpoints.remove(candidate.position, candidate.position)
            else:
                kept = candidate


@dataclass
class Effort:
    """What a revision takes."""

    began: float = field(default_factory=time.monotonic)
    restoring: float = 0  # seconds until its engine stood
    repeating: float = 0  # seconds until it came to where the debt arose; sharing a revision saves these
    events: int = 0


class Allowance:
    """The time that may go to revising: a second for every three spent otherwise."""

    def __init__(self) -> None:
        self._seconds = _REVISING_AT_ONCE
        self._counted = time.monotonic()
        self._restoring = self._per_event = 0.0  # seconds, in the last revision

    def left(self) -> float:
        return self._left_at(time.monotonic())

    def seconds_for(self, events: int) -> float:
        """How long it would take to restore a checkpoint and replay so many."""
        return self._restoring + events * self._per_event

    def pays(self, old: int, new: int) -> bool:
        """Whether so many new events dwarf going back over the old ones, and taking a checkpoint."""
        return new * self._per_event >= _REST * (self.seconds_for(old) + self._restoring)

    def spend(self, effort: Effort) -> None:
        """All but `repeating` grows with the pause before it, so charging in full could make pauses grow forever.

        Revisions that were made with nothing left, because they paid or were awaited, do not add up.
        """
        now, left = time.monotonic(), self._left_at(effort.began)
        cost = min(now - effort.began, max(0.4, 4 * effort.repeating))
        self._seconds, self._counted = min(left, max(0, left) - cost), now
        self._restoring, self._per_event = effort.restoring, (now - effort.began) / max(1, effort.events)

    def _left_at(self, moment: float) -> float:
        return min(_REVISING_AT_ONCE, self._seconds + (moment - self._counted) / _REST)


class Strain:
    """Builds up while the writer works over two thirds of the time, and is gone after a short pause."""

    def __init__(self) -> None:
        self.high = False
        self._seconds = 0.0
        self._counted = time.monotonic()

    def idled(self, since: float) -> None:
        now = time.monotonic()
        worked = max(0, since - self._counted)
        self._seconds = max(0, min(_MOST_STRAIN, self._seconds + worked) - 2 * (now - since))
        self._counted = now
        self.high = self._seconds > _MOST_STRAIN / 2

    def disregard(self, effort: Effort) -> None:
        """What a revision repeats says nothing of the load, and would make each revision call for the next."""
        self._counted += effort.repeating
