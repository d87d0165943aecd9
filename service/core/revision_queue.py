"""Chooses which stale keys to revise next, and how much time revising may take."""

import time
from collections import defaultdict
from typing import Final, NamedTuple

from ..store import Store
from ..store.spaces import SpacePlan
from ..workers.keys import key_of, owner_of
from ..workers.worker import Task

_KEYS_A_TURN: Final = 1000
# The keys of stateless rules are whole requests.
_REQUESTS_A_TASK: Final = 10
# More tasks than this start only for the marks of the request at hand.
_MOST_RUNNING: Final = 16
# While requests keep coming, revisions get this share of the time, and may run ahead of it by some seconds.
_SHARE: Final = 0.2
_ADVANCE: Final = 0.25


class Running(NamedTuple):
    task: Task
    # The ids of the marks that it answers.
    marks: list[int]


class RevisionQueue:
    def __init__(self, store: Store) -> None:
        self._stale = store.stale
        self.running: dict[int, Running] = {}
        # The ids of the first and the last mark that wait or are being revised.
        self.span: tuple[int, int] | None = None
        self.withholding = False
        self._tasks = 0
        # The id of the last mark that has had its chance to go first.
        self._newest = 0
        self._credit, self._credited = _ADVANCE, time.monotonic()
        self.look()

    @property
    def pending(self) -> bool:
        return self.span is not None

    def look(self) -> None:
        """Call this after any change to the marks."""
        self.span, self.withholding = self._stale.span(), self._stale.any_withheld()

    def credit(self) -> float:
        """The seconds that revisions may take now from requests."""
        now = time.monotonic()
        self._credit, self._credited = min(_ADVANCE, self._credit + (now - self._credited) * _SHARE), now
        return self._credit

    def charge(self, seconds: float) -> None:
        self._credit = max(-_ADVANCE, self.credit() - seconds)

    def next_tasks(self, plans: dict[int, SpacePlan], workers: int) -> list[list[Task]]:
        """For each worker. The newest marks do not wait behind a long revision, and the oldest are not starved."""
        tasks: list[list[Task]] = [[] for _ in range(workers)]
        if self.span is None:
            return tasks
        newest, self._newest = max(self._newest, self.span[1] - _KEYS_A_TURN), self.span[1]
        turns = [self._stale.waiting(newest, _KEYS_A_TURN)]
        if len(self.running) < _MOST_RUNNING and newest >= self.span[0]:
            busy = sum(len(one.marks) for one in self.running.values())
            turns.append(self._stale.waiting(0, busy + _KEYS_A_TURN)[: None if busy < _KEYS_A_TURN else 0])
        taken = {(one.task.space, key) for one in self.running.values() for key in one.task.stale}
        for turn in turns:
            shares: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
            for space, key in dict.fromkeys(mark for mark in turn if mark not in taken):
                shares[space, owner_of(plans[space], key_of(key), workers)].append(key)
            for (space, worker), keys in shares.items():
                is_stateless = plans[space].kind == "stateless"
                some = keys[:_REQUESTS_A_TASK] if is_stateless else keys
                taken.update((space, key) for key in some)
                # A worker serves its last task first.
                tasks[worker].insert(0, self._start(space, some))
        return tasks

    def _start(self, space: int, keys: list[str]) -> Task:
        marks, stale = self._stale.marks(space, keys), dict[str, int]()
        for _, key, position in marks:
            stale[key] = min(position, stale.get(key, position))
        self._tasks += 1
        self.running[self._tasks] = Running(Task(self._tasks, space, stale), [id for id, _, _ in marks])
        return self.running[self._tasks].task
