"""Adds to the journal the key fields that new rules need, by reading the log. It works in turns with ingest."""

import time
from math import inf

from ..store.spaces import KeyField, SpacePlan
from .ledger import Ledger


class Indexing:
    def __init__(self, ledger: Ledger, plans: list[SpacePlan]) -> None:
        installed = ledger.spaces.plans.values()
        covered: dict[KeyField, int] = {}
        for plan in installed:
            covered |= {one: min(plan.known_from, covered.get(one, plan.known_from)) for one in plan.fields}
        needed = [
            (one, plan.known_from)
            for plan in plans
            for one in plan.fields
            if one not in covered or covered[one] > max(plan.known_from, ledger.progress.known_from)
        ]
        self.fields = {one for one, _ in needed}
        self.since = min((since for _, since in needed), default=0)
        # How far each worker has read the log.
        self._positions = [0] * ledger.pool.size

    def covers(self, other: Indexing) -> bool:
        return not other.fields or (other.fields <= self.fields and self.since <= other.since)

    def read(self, ledger: Ledger, seconds: float = inf) -> bool:
        """Read on for some `seconds`. Says whether it has reached the end of the log."""
        deadline = time.monotonic() + seconds
        while self.fields and min(self._positions) < ledger.progress.position:
            left = deadline - time.monotonic()
            arguments = [(list(self.fields), after, self.since, left) for after in self._positions]
            self._positions = ledger.ask_each("index", arguments)
            if time.monotonic() > deadline:
                return min(self._positions) >= ledger.progress.position
        return True
