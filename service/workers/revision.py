"""Compares what a replay finds with what was announced."""

from typing import NamedTuple
from zlib import crc32

from chronicle.engine import KeyReader, Result

from ..store.cold import Holding
from ..store.output import Finding, Standing
from .host import Host
from .replay import Replay
from .runner import Runner


class Outcome(NamedTuple):
    """What the service must do about some keys of a keyspace."""

    # Results that were not among those announced.
    new: list[Finding]
    # Those that were, and whose record or position has changed, each with its seq.
    amended: list[tuple[int, Finding]]
    # Those that were announced, and were not found again.
    unfound: list[Standing]
    # Of those, the ones that would be found if only time passed. See `core/rewinding.py`.
    provisional: list[Standing]
    # What retired states held: the keyspace that took them over, the keys that were replayed, and their states.
    handed: list[tuple[int, list[str], list[Holding]]]


class Difference:
    """Results that both sides have are dropped as it goes."""

    def __init__(self, host: Host, space: int, after: dict[str, int]) -> None:
        """The results of each key `after` a position are compared."""
        self._host = host
        self._space = space
        self._after = after
        self._last_seq = 0
        self._unfound: dict[str, Standing] = {}
        self._new: dict[str, Finding] = {}
        self._amended: list[tuple[int, Finding]] = []
        self._read_announced()

    def add(self, finding: Finding, after: int) -> None:
        """It was decided after the position `after`, and by its own."""
        old = self._unfound.pop(finding.id, None)
        if old is None:
            self._new.setdefault(finding.id, finding)
        elif not after < old.position <= finding.position or old.checksum not in (
            None,
            crc32(finding.record),
        ):
            self._amended.append((old.seq, finding))

    def outcome(self) -> Outcome:
        """The live engine may have announced more since the comparison began."""
        self._read_announced()
        for id in self._unfound.keys() & self._new.keys():
            self._amended.append((self._unfound.pop(id).seq, self._new.pop(id)))
        return Outcome(list(self._new.values()), self._amended, list(self._unfound.values()), [], [])

    def _read_announced(self) -> None:
        after = self._after
        for one in self._host.store.standing(self._space, list(after), min(after.values()), self._last_seq):
            self._last_seq = max(self._last_seq, one.seq)
            if one.position > after[one.key]:
                self._unfound[one.id] = one


class Revision(Replay):
    exact = True

    def __init__(self, runner: Runner, reader: KeyReader, stale: dict[str, int]) -> None:
        """`stale` has the position from which each key may be wrong. At 0, it has announced nothing yet."""
        final = max(runner.host.checkpoints[0].position, runner.plan.floor)
        super().__init__(runner, reader, {key: max(at, final + 1) for key, at in stale.items()}, True)
        self._final = final
        self._unannounced = {key for key, position in stale.items() if position == 0}
        self._after = {key: max(start, final) for key, start in self.starts.items()}
        self._difference = Difference(self.host, self.plan.id, self._after)

    def found(self, results: list[Result], after: int, position: int) -> None:
        for result in results:
            # In a base that was made from a whole engine's snapshot, one choice can span the keys of a list.
            key = self.texts.get(self.runner.key_of(result))
            if key is not None and (position > self._final or key in self._unannounced):
                self._difference.add(self.host.finding(result, position, self.plan.id, key), after)

    def outcome(self) -> Outcome:
        """Once it has reached the end of the log."""
        store, plan = self.host.store, self.plan
        store.remove_bases(plan.id, self.starts, self.stored)
        store.replace_aside(plan.id, self._after, [one for one in self.aside if one.position > self._final])
        outcome = self._difference.outcome()
        # A key that is set aside finds nothing, which does not show that its results were wrong.
        aside = {(one.key, one.name) for one in self.aside}
        unfound = [one for one in outcome.unfound if (one.key, one.name) not in aside]
        cuts = {one.successor: one.checkpoint.position for one in plan.retired.values()}
        handed = [
            (successor, [key for key, start in self.starts.items() if start < cuts[successor]], states)
            for successor, states in self.handed.items()
            if cuts[successor] > self._final
        ]
        return outcome._replace(unfound=unfound, handed=handed)
