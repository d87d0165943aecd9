"""When checkpoints and revisions are worth their cost. Neither choice ever changes a result."""

import time
from itertools import pairwise
from typing import Final

from chronicle.engine import Engine

from ..settings import Settings
from ..store import Store

_WORK_PER_CHECKPOINT: Final = 20  # times its own cost; also the bound on the work that a recovery redoes
_LEAST_WORK: Final = 0.005
_LONGEST_REPLAY: Final = 500_000  # events between two checkpoints that are kept
_BYTES_PER_EVENT: Final = 2  # of old checkpoints, at most: larger ones are kept further apart
_REST: Final = 3
_REVISING_AT_ONCE: Final = 0.25  # seconds that may be spent before any has to be earned


class Checkpointer:
    """Takes a checkpoint once the work since the last dwarfs what that one cost."""

    def __init__(self, store: Store, settings: Settings, position: int) -> None:
        self._checkpoints = store.checkpoints
        self._widest_gap = settings.retention // 4
        self._cost = 0.0
        self._longest_replay = _LONGEST_REPLAY
        self.rewind(position)

    def rewind(self, position: int) -> None:
        self._position, self._since = position, time.thread_time()

    def offer(self, engine: Engine, position: int, next_seq: int, force: bool = False) -> None:
        began = time.thread_time()
        due = began - self._since >= max(_LEAST_WORK, _WORK_PER_CHECKPOINT * self._cost)
        if position > self._position and (due or force):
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


class Allowance:
    """The time that may go to revising: a second for every three spent otherwise."""

    def __init__(self) -> None:
        self._seconds = _REVISING_AT_ONCE
        self._counted = time.monotonic()

    def left(self) -> float:
        return min(_REVISING_AT_ONCE, self._seconds + (time.monotonic() - self._counted) / _REST)

    def spend(self, began: float, avoidable: float) -> None:
        """Charge for a revision. Only its `avoidable` share would have been saved by sharing the next one.

        The rest grows with the pause before it, so charging for all of it could make pauses grow forever.
        """
        now = time.monotonic()
        cost = min(now - began, max(0.4, 4 * avoidable * (now - began)))
        self._seconds = min(_REVISING_AT_ONCE, self._seconds + (began - self._counted) / _REST) - cost
        self._counted = now
