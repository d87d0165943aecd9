"""Compares the results of a replay with those that were announced.

Results that both sides have are dropped as the replay goes, so memory holds only the differences.
"""

from typing import Final
from zlib import crc32

from chronicle.engine import Result
from chronicle.events.time import FOREVER

from ..store.output import PROVISIONAL, Finding
from . import withholding
from .findings import finding_of
from .ledger import Ledger

_AT_A_TIME: Final = 1000  # results


class Difference:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._output = ledger.store.output
        # Announced, but not found again so far. By id: the seq, name, log position and checksum of the record.
        self._unfound: dict[str, tuple[int, str, int, object]] = {}
        # Found, but not among the announced so far. By id.
        self._unannounced: dict[str, Finding] = {}
        self._uncompared: list[Finding] = []
        # The log position up to which both sides have been compared.
        self._compared = 0

    def skip_to(self, position: int) -> None:
        """Go on comparing from this log position. The results that are skipped stay as they are."""
        self._compared = position

    def add(self, results: list[Result], position: int) -> None:
        self._uncompared += [finding_of(result, position, self._ledger.id_of(result)) for result in results]
        if len(self._uncompared) >= _AT_A_TIME:
            self.compare_through(position)

    def compare_through(self, last: int) -> None:
        """Cancel out the results that both sides have, up to a log position. Update those whose details differ."""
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
            # A suspended chronicle finds nothing, which does not show that its results were wrong.
            if name not in progress.suspended_at:
                progress.announced += 1
                self._output.retract(seq, progress.announced, progress.position)
                ledger.tally["retracted", name] += 1
        return ledger.publish(withholding.without_premature(ledger, new))

    def _keep_provisional(self) -> None:
        """After a rewind, keep each result that the engine would find again if only time passed."""
        ledger, progress = self._ledger, self._ledger.progress
        kept = set()
        if self._unfound and progress.watermark < progress.provisional_until:
            kept = self._unfound.keys() & map(ledger.id_of, ledger.head.preview(progress.provisional_until))
        self._output.make_provisional([self._unfound.pop(id)[0] for id in kept])
        if not kept:
            progress.provisional_until = -FOREVER
