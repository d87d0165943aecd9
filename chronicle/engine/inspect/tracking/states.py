"""The values of the states that belong to a key, each from the time at which it was known."""

from heapq import heappop, heappush
from typing import Final

from chronicle.compiler import model as m
from chronicle.engine.inspect.subjects import Subject
from chronicle.engine.inspect.tracking.situation import Key
from chronicle.engine.results.intervals import StateInterval
from chronicle.events.values import FALSE, canonical

_NEVER: Final[tuple[object, int | None]] = (FALSE, None)


class StateBoard:
    """Takes a batch's intervals at once, and shows them as time goes forward."""

    def __init__(self, subject: Subject, states: list[m.State], memory: int) -> None:
        self.places: dict[str, list[int]] = {}
        for state in states:
            if (places := subject.places(state)) is not None:
                self.places[state.name] = places
        self._delays = {state.name: state.delay for state in states}
        self._memory = memory
        self._coming: list[tuple[int, int, StateInterval]] = []
        self._taken = self._swept = 0
        self._values: dict[tuple[str, object], tuple[object, int | None]] = {}

    def take(self, interval: StateInterval) -> int:
        """Gives the time from which it is known."""
        known = interval.instant + self._delays.get(interval.name, 0)
        if interval.name in self.places:
            self._taken += 1
            heappush(self._coming, (known, self._taken, interval))
        return known

    def advance(self, time: int) -> None:
        while self._coming and self._coming[0][0] <= time:
            interval = heappop(self._coming)[2]
            value = canonical(interval.value) if interval.ended is None else FALSE
            self._values[interval.name, canonical(interval.args)] = (value, interval.instant)

    def value(self, name: str, key: Key) -> tuple[object, int | None]:
        """Its value for this key, and since when."""
        return self._values.get((name, tuple([key[at] for at in self.places.get(name, [])])), _NEVER)

    def holds(self, name: str, key: Key) -> bool:
        return self.value(name, key)[0] != FALSE

    def add_facts(self, names: list[str], key: Key, time: int, facts: list[object]) -> None:
        for name in names:
            value, since = self.value(name, key)
            facts.extend([value, self._memory if since is None else min(time - since, self._memory)])

    def sweep(self, time: int) -> None:
        """Forget the states that ended long ago, whenever there are twice as many."""
        self.advance(time)
        if len(self._values) > 2 * self._swept + 1000:
            for subject, (value, since) in list(self._values.items()):
                if value == FALSE and since is not None and time - since > self._memory:
                    del self._values[subject]
            self._swept = len(self._values)
