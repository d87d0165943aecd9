"""Offers an event only to the listeners whose rarest required clue it has, and whose guard then lets it pass."""

from typing import Final

from chronicle.engine.routing.router import Listener
from chronicle.engine.routing.subscription import Side
from chronicle.engine.sieve.fields import FieldSearch
from chronicle.engine.sieve.guards import NO, Guard, GuardBuilder
from chronicle.events.decoder import Decoder
from chronicle.events.event import Event

# With fewer clues, trying every pattern is as fast, and each can then count the events that it could not read.
_FEWEST_CLUES: Final = 24
# So many events are searched whole, to learn how common each clue is: at the start, and then now and again.
_SAMPLE: Final = 500
_LONGEST_WAIT: Final = 1_000_000


class Guarded:
    def __init__(self, side: Side, guard: Guard) -> None:
        self.side = side
        self.guard = guard
        self.tried = 0  # the number of the last event that it was tried on


class ClueIndex:
    """Those that are filed under each clue of one field."""

    def __init__(self, search: FieldSearch) -> None:
        self.search = search
        self.filed: dict[int, list[Guarded]] = {}


class Sieve(Listener):
    """It stands for all the sides that listen to one route and have conditions."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self.sides: list[Side] = []
        self._guarded: list[Guarded] = []
        self._searches: list[FieldSearch] = []
        self._indexes: list[ClueIndex] = []
        self._unfiled: list[Guarded] = []
        self._heard = 0
        self._next_sample = 0

    def hear(self, event: Event) -> None:
        if len(self._guarded) < len(self.sides):
            self._build()
        self._heard += 1
        if self._heard > self._next_sample and self._searches:
            self._sample(event)
        for one in self._unfiled:
            self._try(one, event)
        for index in self._indexes:
            if found := index.search.found_in(event):
                for clue in found:
                    if (filed := index.filed.get(clue)) is not None:
                        for one in filed:
                            self._try(one, event)

    def _try(self, one: Guarded, event: Event) -> None:
        if one.tried != self._heard:
            one.tried = self._heard
            if one.guard.judge(event) != NO:
                one.side.hear(event)

    def _build(self) -> None:
        searches: dict[object, FieldSearch] = {}
        guards = [
            GuardBuilder(side.subscription.pattern, side.selector, searches, self._decoder).guard(
                side.subscription.demands
            )
            for side in self.sides
        ]
        if sum([len(search.chances) for search in searches.values()]) < _FEWEST_CLUES:
            searches, guards = {}, [Guard() for _ in guards]
        self._searches = list(searches.values())
        for search in self._searches:
            search.prepare()
        self._guarded = [Guarded(side, guard) for side, guard in zip(self.sides, guards, strict=True)]
        self._file()

    def _sample(self, event: Event) -> None:
        for search in self._searches:
            for clue in search.found_in(event):
                search.chances[clue] += 1
        if self._heard >= self._next_sample + _SAMPLE:
            self._next_sample = self._heard + min(200 * self._heard, _LONGEST_WAIT)
            self._file()
            for search in self._searches:
                search.chances = [chance / 2 for chance in search.chances]

    def _file(self) -> None:
        indexes = {search: ClueIndex(search) for search in self._searches}
        self._unfiled = []
        for one in self._guarded:
            if (clues := one.guard.required()) is None:
                self._unfiled.append(one)
            for search, clue in clues or []:
                indexes[search].filed.setdefault(clue, []).append(one)
        self._indexes = [index for index in indexes.values() if index.filed]
