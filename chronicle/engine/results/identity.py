"""A result's id, which is a digest of its rank.

The rank of a recognition lists its events in the order in which the rule was written, since that breaks ties.
The id must survive an edit that only reorders statements, so it is made from the rank with those lists sorted.

    (RECOGNITION, name, serial, events' ranks, time, arguments, merged[, emit's place[, its sorted place]])
"""

import hashlib
from collections.abc import Iterator
from itertools import islice, permutations, product
from typing import Any, Final

Rank = tuple[Any, ...]

RECOGNITION: Final = 1
_MOST_ORDERS: Final = 720
_MOST_EMITS: Final = 4


def identity_of(rank: Rank) -> str:
    return _digest(_sorted(rank))


def _sorted(rank: Rank) -> Rank:
    if rank[0] != RECOGNITION:
        return rank
    events = tuple(sorted([_sorted(event) for event in rank[3]]))
    return (*rank[:3], events, *rank[4:7], *rank[7:][-1:])


def _digest(rank: Rank) -> str:
    return hashlib.blake2b(ascii(rank).encode(), digest_size=12).hexdigest()


def format_2_identities(rank: Rank) -> Iterator[str]:
    """The ids that a result may have in a store of format 2, where the written order counted. Likeliest first."""
    return (_digest(one) for one in islice(_reordered(rank), _MOST_ORDERS))


def _reordered(rank: Rank) -> Iterator[Rank]:
    if rank[0] != RECOGNITION:
        yield rank
        return
    emits: list[Rank] = (
        [(place,) for place in dict.fromkeys([rank[7], *range(_MOST_EMITS)])] if rank[7:] else [()]
    )
    for serial, emit in product(range(rank[2], -1, -1), emits):
        for events in product(*[list(islice(_reordered(event), _MOST_ORDERS)) for event in rank[3]]):
            for order in permutations(events):
                yield (RECOGNITION, rank[1], serial, order, *rank[4:7], *emit)
