"""Watches how frequent and how selective a chronicle's events are, and says when another plan is clearly better."""

from typing import Final

from chronicle.compiler.model import Chronicle, Test
from chronicle.compiler.planning.order import Order, Traffic, best_order
from chronicle.engine.evaluation.checks import Check, Condition
from chronicle.engine.matching.buffer import Entry

_FIRST_REVIEW: Final = 256  # entries
_LONGEST_WAIT: Final = 32_768
_COSTLY: Final = 2000  # steps of work, for each pair of events, that bring a review forward
_SAMPLE: Final = 256


class Planner:
    def __init__(self, chronicle: Chronicle, checks: dict[Test, Check]) -> None:
        self.chronicle = chronicle
        self.conditions = {
            test: one for test, one in checks.items() if isinstance(one, Condition) and not test.waits
        }
        self.counts = [0] * len(chronicle.events)
        self.costly = _COSTLY * len(chronicle.events) ** 2
        self.seen = 0
        self.work = 0  # at the last review
        self.interval = _FIRST_REVIEW
        self.first = 0
        self.last = 0

    def observe(self, fresh: list[list[Entry]], work: int) -> bool:
        """Tells whether it is time for a review."""
        for index in range(len(fresh)):
            if entries := fresh[index]:
                self.first = min(self.first, entries[0].time) if self.seen else entries[0].time
                self.last = max(self.last, entries[-1].time) if self.seen else entries[-1].time
                self.counts[index] += len(entries)
                self.seen += len(entries)
        due = self.seen >= self.interval or (work - self.work >= self.costly and self.seen >= _FIRST_REVIEW)
        self.work = work if due else self.work
        return due

    def review(self, current: Order, stored: list[list[Entry]], fresh: list[list[Entry]]) -> Order:
        samples = [
            (old[-_SAMPLE:] + new[-_SAMPLE:])[-_SAMPLE:] for old, new in zip(stored, fresh, strict=True)
        ]
        spread: dict[str, float] = {}
        for event, sample in zip(self.chronicle.events, samples, strict=True):
            for position, name in enumerate(event.pattern.variables):
                spread[name] = max(
                    spread.get(name, 1.0), _spread([entry.values[position] for entry in sample])
                )
        passing = {test: (one.passed + 1) / (one.tried + 1) for test, one in self.conditions.items()}
        for one in self.conditions.values():
            one.passed, one.tried = one.passed // 2, one.tried // 2
        traffic = Traffic(self.counts, float(self.last - self.first + 1), spread, passing)
        # A new plan rebuilds its instances from all that is stored, so as many entries must pass between two.
        self.interval = max(min(4 * self.interval, _LONGEST_WAIT), sum([len(old) for old in stored]))
        self.counts, self.seen = [0] * len(fresh), 0
        return best_order(self.chronicle, traffic, current)


def _spread(values: list[object]) -> float:
    """How many values there seem to be: the inverse of the chance that two are equal."""
    counts: dict[object, int] = {}
    for value in values:
        counts[value] = counts.get(value, 0) + 1
    return (len(values) * (len(values) - 1) + 1) / (
        sum([count * (count - 1) for count in counts.values()]) + 1
    )
