"""Pass: number the chronicles that share a name.

Two of them can recognize the same events, and their results then need different ids. So each has a `serial`
that differs from those of the others that could take the same events. Most have 0.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count

from chronicle.compiler import model as m
from chronicle.compiler.passes.schedule import may_share
from chronicle.compiler.rules import digest, words_of


def number(chronicles: list[m.Chronicle], kept: Mapping[str, int]) -> dict[str, int]:
    """`kept` is what this gave before an edit, so that moving or removing one does not renumber the others."""
    serials: dict[str, int] = {}
    by_name = defaultdict(list)
    for chronicle in chronicles:
        by_name[chronicle.name].append(chronicle)
    for alternatives in by_name.values():
        for place, chronicle in enumerate(alternatives):
            chronicle.alternative = place
            chronicle.twin = _free(one.twin for one in alternatives[:place] if _alike(one, chronicle))
        if len(alternatives) == 1 and not kept:
            continue
        names = {chronicle: _name(chronicle) for chronicle in alternatives}
        numbered: list[m.Chronicle] = []
        for chronicle in sorted(alternatives, key=lambda one: names[one] not in kept):
            taken = {other.serial for other in numbered if _could_take_the_same(other, chronicle)}
            serial = kept.get(names[chronicle], 0)
            chronicle.serial = _free(taken) if serial in taken else serial
            numbered.append(chronicle)
            if len(alternatives) > 1 or chronicle.serial:
                serials.setdefault(names[chronicle], chronicle.serial)
    return serials


def _free(taken: Iterable[int]) -> int:
    numbers = set(taken)
    return next(number for number in count() if number not in numbers)


def _name(chronicle: m.Chronicle) -> str:
    """The same for any order of its statements."""
    statements = [*chronicle.events, *chronicle.tests]
    return digest(
        repr([sorted(words_of(chronicle.text)), sorted(words_of(one.place.text) for one in statements)])
    )


def _alike(one: m.Chronicle, other: m.Chronicle) -> bool:
    """Whether the same events could fill both, in the order written."""
    pairs = zip(one.events, other.events, strict=False)
    return len(one.events) == len(other.events) and all(may_share(a.pattern, b.pattern) for a, b in pairs)


def _could_take_the_same(one: m.Chronicle, other: m.Chronicle) -> bool:
    return len(one.events) == len(other.events) and all(
        any(may_share(a.pattern, b.pattern) for b in others.events)
        for own, others in ((one, other), (other, one))
        for a in own.events
    )
