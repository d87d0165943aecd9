"""Pass: number the chronicles that share a name.

Two of them can recognize the same events, and their results then need different ids. So each has a `serial`
that differs from those of the others that could take the same events. Most have 0.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import and_, or_

from chronicle.compiler import model as m
from chronicle.compiler.rules import digest, words_of

type Types = frozenset[str | None]  # those of a pattern; None is any
type Subset = int  # of the alternatives, with a bit for each


def number(chronicles: list[m.Chronicle], kept: Mapping[str, int]) -> dict[str, int]:
    """`kept` is what this gave before an edit, so that moving or removing one does not renumber the others."""
    serials: dict[str, int] = {}
    by_name = defaultdict(list)
    for chronicle in chronicles:
        by_name[chronicle.name].append(chronicle)
    for alternatives in by_name.values():
        if len(alternatives) == 1 and (not kept or _name(alternatives[0]) not in kept):
            alternatives[0].serial = 0
            continue
        index, twins, taken = _Index(alternatives), _Numbers(), _Numbers()
        for place, chronicle in enumerate(alternatives):
            chronicle.alternative = place
            chronicle.twin = twins.give(place, index.alike(chronicle))
        names = {chronicle: _name(chronicle) for chronicle in alternatives}
        # Of those that are written alike, only the first has a claim to the kept number.
        claims = {names[one]: one for one in reversed(alternatives) if names[one] in kept}
        for chronicle in sorted(alternatives, key=lambda one: claims.get(names[one]) is not one):
            rivals, wish = index.could_take_the_same(chronicle), kept.get(names[chronicle], 0)
            chronicle.serial = taken.give(chronicle.alternative, rivals, wish)
            if len(alternatives) > 1 or chronicle.serial:
                serials.setdefault(names[chronicle], chronicle.serial)
    return serials


class _Numbers:
    def __init__(self) -> None:
        self._holders: dict[int, Subset] = defaultdict(int)
        self._lowest: dict[Subset, int] = defaultdict(int)  # these rivals hold all numbers below it

    def give(self, place: int, rivals: Subset, wish: int = 0) -> int:
        """The `wish`, or else the lowest number that none of the `rivals` has."""
        given = wish
        if self._holders[wish] & rivals:
            given = self._lowest[rivals]
            while self._holders[given] & rivals:
                given += 1
            self._lowest[rivals] = given
        self._holders[given] |= 1 << place
        return given


class _Index:
    """Finds the alternatives that can share events with one of them, without trying each."""

    def __init__(self, alternatives: list[m.Chronicle]) -> None:
        self._by_size: dict[int, Subset] = defaultdict(int)
        self._by_type: dict[tuple[int, str | None], Subset] = defaultdict(int)  # of the event at a position
        for place, chronicle in enumerate(alternatives):
            self._by_size[len(chronicle.events)] |= 1 << place
            for position, types in enumerate(_types(chronicle)):
                for type in types:
                    self._by_type[position, type] |= 1 << place

    def alike(self, chronicle: m.Chronicle) -> Subset:
        """Those that the same events could fill, in the order written."""
        sharing = (self._sharing(position, types) for position, types in enumerate(_types(chronicle)))
        return reduce(and_, sharing, self._by_size[len(chronicle.events)])

    def could_take_the_same(self, chronicle: m.Chronicle) -> Subset:
        """Those of which each event could be one of its own, and the other way round."""
        size = len(chronicle.events)
        rows = [
            [self._sharing(position, types) for position in range(size)] for types in set(_types(chronicle))
        ]
        sharing = (reduce(or_, line) for line in (*rows, *zip(*rows, strict=True)))
        return reduce(and_, sharing, self._by_size[size])

    def _sharing(self, position: int, types: Types) -> Subset:
        """Those whose event at that position could have one of the types."""
        if None in types:
            return ~0
        return reduce(or_, (self._by_type.get((position, type), 0) for type in (None, *types)))


def _types(chronicle: m.Chronicle) -> list[Types]:
    return [frozenset(side.type for side in event.pattern.sides) for event in chronicle.events]


def _name(chronicle: m.Chronicle) -> str:
    """The same for any order of its statements."""
    if not chronicle.wording:
        statements = sorted(words_of(one.place.text) for one in [*chronicle.events, *chronicle.tests])
        chronicle.wording = digest(repr([sorted(words_of(chronicle.text)), statements]))
    return chronicle.wording
