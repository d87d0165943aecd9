"""Searches one field of an event for all the clues that patterns want of it.

A *clue* is a text that occurs in the field, a regular expression that does, a value that it has, a limit that it
reaches, or a network that it lies in. Each clue has a number.
"""

from contextlib import suppress
from ipaddress import ip_network
from typing import Any, Final

from ahocorasick_rs import BytesAhoCorasick, Implementation

from chronicle.engine.evaluation.expressions import as_text
from chronicle.engine.evaluation.written import text_kept
from chronicle.engine.routing.lists import elements, scalars
from chronicle.engine.routing.router import FieldReader
from chronicle.events.event import Event
from chronicle.events.values import canonical, number
from chronicle.language.functions import addresses
from chronicle.language.globs import framed

# Paths, users and programs repeat, so what was found in short texts is remembered.
_MOST_REMEMBERED: Final = 20_000
_LONGEST_REMEMBERED: Final = 300
# The fastest kind of automaton takes about 300 bytes for each byte that it looks for.
_MOST_BYTES_IN_A_TABLE: Final = 100_000
_NONE: Final[set[int]] = set()


class FieldSearch:
    def __init__(self, reader: FieldReader) -> None:
        self.reader = reader
        # How likely each clue is, before any event has been seen.
        self.chances: list[float] = []
        self._parts: dict[object, int] = {}
        self._regexes: dict[object, int] = {}
        self._values: dict[object, int] = {}
        self._networks: dict[object, int] = {}
        # Each IP version, with how many low bits some network leaves open.
        self._network_sizes: dict[tuple[int, int], None] = {}
        self._floors: dict[object, int] = {}
        self._ceilings: dict[object, int] = {}
        self._part_clues: list[int] = []
        self._regex_clues: list[int] = []
        self._limits: list[list[tuple[Any, int]]] = []
        self._automaton: Any = None
        self._filter: Any = None
        self._remembered: dict[str, set[int]] = {}
        self._event: Event | None = None
        self._found = _NONE
        # Whether that event has a list in a list. A join looks into those, and a test does not.
        self.is_nested = False

    def part(self, framed_part: str) -> int:
        return self._clue(self._parts, framed_part, 0.5 ** min(len(framed_part), 20))

    def regex(self, regex: str) -> int:
        return self._clue(self._regexes, regex, 0.01)

    def network(self, text: str) -> int:
        network = ip_network(text, strict=False)
        size = network.version, network.max_prefixlen - network.prefixlen
        self._network_sizes[size] = None
        return self._clue(self._networks, (size, int(network.network_address) >> size[1]), 0.02)

    def value(self, value: object) -> int:
        return self._clue(self._values, value, 0.05)

    def limit(self, limit: object, is_floor: bool) -> int:
        return self._clue(self._floors if is_floor else self._ceilings, limit, 0.5)

    def _clue(self, known: dict[object, int], wanted: object, chance: float) -> int:
        if wanted not in known:
            known[wanted] = len(self.chances)
            self.chances.append(chance)
        return known[wanted]

    def prepare(self) -> None:
        """No more clues come."""
        self._part_clues, self._regex_clues = list(self._parts.values()), list(self._regexes.values())
        if self._floors or self._ceilings:
            self._limits = [_sorted(self._floors, 1), _sorted(self._ceilings, -1)]
        if self._parts:
            parts = [_bytes(str(part)) for part in self._parts]
            is_small = sum([len(part) for part in parts]) <= _MOST_BYTES_IN_A_TABLE
            kind = Implementation.DFA if is_small else Implementation.ContiguousNFA
            self._automaton = BytesAhoCorasick(parts, implementation=kind).find_matches_as_indexes
        if self._regexes:
            import re2

            self._filter = re2.Filter()
            for regex in self._regexes:
                self._filter.Add(regex)
            self._filter.Compile()

    def found_in(self, event: Event) -> set[int]:
        """The caller must not change it."""
        if event is not self._event:
            self._event, self._found = event, self._search(self.reader.read(event))
        return self._found

    def _search(self, written: object) -> set[int]:
        self.is_nested = isinstance(written, list) and any([isinstance(one, list) for one in written])
        if written is None:
            return _NONE
        if self.is_nested:
            return self._search_afresh(elements(written))
        if isinstance(written, str) and len(written) <= _LONGEST_REMEMBERED:
            if (found := self._remembered.get(written)) is None:
                if len(self._remembered) >= _MOST_REMEMBERED:
                    self._remembered = {}
                found = self._remembered[written] = self._search_afresh(written)
            return found
        return self._search_afresh(written)

    def _search_afresh(self, written: object) -> set[int]:
        found: set[int] = set()
        if self._part_clues or self._regex_clues or self._networks:
            for one in scalars(text_kept(written)):
                if (text := as_text(one)) is not None:
                    self._add_texts(text, found)
        if self._values or self._limits:
            for value in scalars(canonical(written)):
                self._add_values(value, found)
        return found or _NONE

    def _add_texts(self, text: str, found: set[int]) -> None:
        if self._part_clues:
            matches: list[tuple[int, int, int]] = self._automaton(_bytes(framed(text)), True)
            for index, _, _ in matches:
                found.add(self._part_clues[index])
        if self._regex_clues:
            for index in self._filter.Match(text.encode(errors="replace")) or []:
                found.add(self._regex_clues[index])
        if self._networks:
            with suppress(ValueError):
                self._add_networks(addresses(text), found)

    def _add_networks(self, parsed: tuple[Any, ...], found: set[int]) -> None:
        for address in parsed:
            for size in self._network_sizes:
                clue = (
                    self._networks.get((size, int(address) >> size[1]))
                    if size[0] == address.version
                    else None
                )
                if clue is not None:
                    found.add(clue)

    def _add_values(self, value: object, found: set[int]) -> None:
        amount: Any = number(value)
        for one in (value, amount):
            if (clue := self._values.get(one)) is not None:
                found.add(clue)
        for sign, limits in zip((1, -1), self._limits, strict=False):
            for limit, clue in limits:
                # What is no number must get through, so that its rule can report it.
                if amount is not None and limit > sign * amount:
                    break
                found.add(clue)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _sorted(limits: dict[Any, int], sign: int) -> list[tuple[Any, int]]:
    return sorted([(sign * limit, clue) for limit, clue in limits.items()])
