"""A field that holds a list matches by any of its elements."""

from collections.abc import Iterable
from itertools import product
from math import prod
from typing import Final

from chronicle.events.values import canonical

_MOST_COMBINATIONS: Final = 100_000


def elements(written: object) -> list[object]:
    """As written, with nested lists opened and missing ones left out. A plain value is a list of one."""
    if isinstance(written, list):
        return [element for item in written for element in elements(item)]
    return [] if canonical(written) is None else [written]


def distinct_values(written: object) -> list[object]:
    """The same, canonical, and each once."""
    return list({canonical(element): None for element in elements(written)})


def scalars(value: object) -> list[object]:
    """The same for a canonical value, where an object is a tuple too and so is left out."""
    if isinstance(value, tuple):
        return [item for item in value if item is not None and not isinstance(item, tuple)]
    return [value]


def combinations(choices: list[list[object]]) -> Iterable[tuple[object, ...]]:
    """One from each. There are none if several long lists would give too many."""
    sizes = [len(some) for some in choices]
    return product(*choices) if prod(sizes) <= max([_MOST_COMBINATIONS, *sizes]) else []
