"""Compares what a replay finds with what was announced. It holds only what differs."""

from typing import Final
from zlib import crc32

from chronicle.engine import Result
from chronicle.events.time import FOREVER

from ..store.output import PROVISIONAL, Finding
from .findings import finding_of
from .ledger import Ledger

_AT_A_TIME: Final = 1000  # results


class Difference:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._output = ledger.store.output
        self._unfound: dict[str, tuple[int, str, int, object]] = {}  # by id: seq, name, position, checksum
        self._unannounced: dict[str, Finding] = {}
        self._uncompared: list[Finding] = []
        self._compared = 0  # a position

    def skip_to(self, position: int) -> None:
        """The replay goes on from here, and all before stands."""
        self._compared = position

    def add(self, results: list[Result], position: int) -> None:
        self._uncompared += [finding_of(result, position, self._ledger.id_of(result)) for result in results]
        if len(self._uncompared) >= _AT_A_TIME:
            self.compare_through(position)

    def compare_through(self, last: int) -> None:
        stood = list(self._output.standing(self._compared, last))
        self._unfound |= {
            id: (seq, name, at, record and crc32(record)) for id, seq, name, at, record in stood
        }
        for finding in self._uncompared:
            self._unannounced.setdefault(finding.id, finding)
        for id in [*(row[0] for row in stood), *(finding.id for finding in self._uncompared)]:
            if id in self._unfound and id in self._unannounced:
                old, finding = self._unfound.pop(id), self._unannounced.pop(id)
                if old[2:] != (finding.position, crc32(finding.record)):
                    self._output.amend(old[0], finding)
        self._uncompared, self._compared = [], last

    def announce(self) -> list[tuple[int, Finding]]:
        """Retract what was not found again, and publish what is new."""
        ledger, progress = self._ledger, self._ledger.progress
        self.compare_through(PROVISIONAL)
        self._keep_provisional()
        new = [finding for finding in self._unannounced.values() if not self._output.place_of(finding)]
        for seq, name, _, _ in sorted(self._unfound.values()):
            if name not in progress.suspended_at:  # a suspended chronicle has not said that they are wrong
                progress.announced += 1
                self._output.retract(seq, progress.announced, progress.position)
                ledger.tally["retracted", name] += 1
        return ledger.publish(new)

    def _keep_provisional(self) -> None:
        """After a rewind, a result stands if it would be found again with no further event."""
        ledger, progress = self._ledger, self._ledger.progress
        kept = set()
        if self._unfound and progress.watermark < progress.provisional_until:
            kept = self._unfound.keys() & map(ledger.id_of, ledger.head.foresee(progress.provisional_until))
        self._output.make_provisional([self._unfound.pop(id)[0] for id in kept])
        if not kept:
            progress.provisional_until = -FOREVER
