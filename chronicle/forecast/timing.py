"""Learns when a recognition comes, from the examples that one followed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from math import ceil
from typing import Final

import numpy as np

from chronicle.engine.inspect import Situation
from chronicle.forecast.model import PARTS, Timing, Waits
from chronicle.forecast.predictor import Node, interval_in
from chronicle.forecast.rates import ANY_STAGE, rate_of, stage_name
from chronicle.forecast.table import FEWEST_KEYS, Array, Table
from chronicle.forecast.trees import sorting_tree

_FEWEST_FOR_A_STAGE: Final = 5
_FEWEST_IN_A_LEAF: Final = 30
_KEYS_IN_A_LEAF: Final = 16
# About how many held-out examples of each fold are looked at.
_TRIED: Final = 10_000
# How many levels of confidence are tried.
_STEPS: Final = 100


def timings(table: Table, rows: Array) -> dict[str, Timing]:
    """By stage. Empty if none of these examples was followed by a recognition."""
    stages = defaultdict(list)
    for row in (timed := rows[table.outcomes[rows]].tolist()):
        stages[stage_name(table.examples[row])].append(row)
    found = {
        name: _timing(table, np.array(own)) for name, own in stages.items() if len(own) >= _FEWEST_FOR_A_STAGE
    }
    if timed:
        found[ANY_STAGE] = Timing(0.0, [_waits([table.examples[row] for row in timed], table.within)])
    return found


def _timing(table: Table, rows: Array) -> Timing:
    examples = [table.examples[row] for row in rows]
    # Where every wait ends at its deadline, there is nothing to sort.
    waits = np.array(
        [0 if one.wait == one.closes == one.opens else (one.wait or 0) - one.earliest for one in examples]
    )
    ranks = np.searchsorted(np.sort(waits), waits) / len(waits)
    # The waits of one key are alike, so a leaf must have those of several.
    keys = len({one.key for one in examples})
    share = max(1 / 25, _KEYS_IN_A_LEAF / keys if keys >= FEWEST_KEYS else 0)
    tree, leaves = sorting_tree(table, rows, ranks, max(_FEWEST_IN_A_LEAF, int(share * len(rows))))
    groups = [[examples[at] for at in np.flatnonzero(leaves == leaf)] for leaf in range(leaves.max() + 1)]
    return Timing(tree, [_waits(group, table.within) for group in groups])


def _waits(examples: list[Situation], within: int) -> Waits:
    """In nanoseconds, or in parts of the time to the deadline if that gives shorter intervals."""
    waits, deadlines = (
        [one.wait or 0 for one in examples],
        [max(1, min(one.closes, within)) for one in examples],
    )
    in_window = all(one.opens <= wait <= one.closes for one, wait in zip(examples, waits, strict=True))
    absolute = rate_of([(one.wait or 0) - one.earliest for one in examples])
    relative = rate_of([wait * PARTS // deadline for wait, deadline in zip(waits, deadlines, strict=True)])
    (low, high), (first, last) = absolute.interval(0.9), relative.interval(0.9)
    # Parts are rounded, so they must be clearly better.
    if len(set(deadlines)) > 1 and (last - first) * sum(deadlines) / len(deadlines) / PARTS < 0.95 * (
        high - low
    ):
        return Waits(relative, True, in_window)
    return Waits(absolute, False, in_window, after_timer=True)


def covering_shares(table: Table) -> list[float]:
    """For each confidence, the share of a forecast whose interval covers that many of the held-out waits."""
    needed = sorted(
        share
        for rest, held in table.folds(mixed=False)
        for share in _needed(table, timings(table, rest), held)
    )
    return [needed[ceil(len(needed) * step / _STEPS) - 1] for step in range(1, _STEPS + 1)] if needed else []


def _needed(table: Table, learnt: dict[str, Timing], held: Array) -> Iterator[float]:
    trees = {stage: Node(timing.tree) for stage, timing in learnt.items()}

    @cache
    def interval(stage: str, leaf: int, step: int) -> tuple[int, int]:
        return learnt[stage].waits[leaf].rate.interval(step / _STEPS)

    def least_share(row: int) -> float:
        one = table.examples[row]
        stage = one.stage if one.stage in learnt else ANY_STAGE
        leaf = int(trees[stage].leaf(table.rows[row].tolist()))

        def covers(step: int) -> bool:
            low, high = interval_in(
                one, table.within, learnt[stage].waits[leaf], *interval(stage, leaf, step)
            )
            return low <= (one.wait or 0) <= high

        return (1 + bisect_left(range(1, _STEPS), True, key=covers)) / _STEPS

    timed = held[table.outcomes[held] & ~table.silent[held]] if learnt else held[:0]
    return map(least_share, timed[:: len(held) // _TRIED + 1].tolist())
