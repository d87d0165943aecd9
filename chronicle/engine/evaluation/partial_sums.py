"""A tally of the events whose value compares in some way with that of another event, as in

    count(paid[amount=?y] where ?y > ?x, RANGE)

?x differs each time. So the tally has all the events of the range, sorted by ?y, and sums up a part of them.
"""

from bisect import bisect_left, bisect_right
from typing import Any, Final

from chronicle.engine.evaluation.accumulators import SCALE, Accumulator, exact, quotient, usable
from chronicle.engine.matching.buffer import Entry

SUMMED: Final = ("count", "sum", "avg")
_LONGEST_BLOCK: Final = 256


class Block:
    """Distinct values in order, each with how many events have it and their total."""

    def __init__(self, values: list[Any], sizes: list[int], totals: list[Any]) -> None:
        self.values = values
        self.sizes = sizes
        self.totals = totals
        self.size: int = sum(sizes)
        self.total: Any = sum(totals)


class Prefixes:
    """The size and the total of the first so many blocks: a Fenwick tree."""

    def __init__(self, blocks: list[Block]) -> None:
        self.sizes = [0] + [block.size for block in blocks]
        self.totals: list[Any] = [0] + [block.total for block in blocks]
        for at in range(1, len(blocks) + 1):
            if (above := at + (at & -at)) <= len(blocks):
                self.sizes[above] += self.sizes[at]
                self.totals[above] += self.totals[at]

    def add(self, place: int, size: int, total: Any) -> None:
        at = place + 1
        while at < len(self.sizes):
            self.sizes[at] += size
            self.totals[at] += total
            at += at & -at

    def before(self, place: int) -> tuple[int, Any]:
        size, at = 0, place
        total: Any = 0
        while at:
            size, total, at = size + self.sizes[at], total + self.totals[at], at & (at - 1)
        return size, total


class PartialSums(Accumulator):
    def __init__(self, function: str, position: int, compared: int) -> None:
        super().__init__(function, position)
        self.compared = compared
        self.blocks: list[Block] = [Block([], [], [])]
        self.bounds: list[Any] = []  # the least value of each block but the first
        self.prefixes: Prefixes | None = None  # made again when the blocks change
        self.texts: dict[object, tuple[int, Any]] = {}
        self.size = 0
        self.total: Any = 0
        # How many events have a list, or no value to compare. Only the condition itself can judge those.
        self.irregular = 0
        # How many have a number that is spelt as text, which is ordered as a number and joins as text.
        self.spelt = 0

    def add(self, entry: Entry, sign: int) -> None:
        value, amount = entry.values[self.compared], entry.value_at(self.position)
        if value is None or isinstance(value, tuple) or isinstance(amount, tuple):
            self.irregular += sign
        elif self.position < 0 or (amount := usable(amount)) is not None:
            total = exact(amount) * sign if self.position >= 0 else 0
            self.size += sign
            self.total += total
            if (number := usable(value)) is None:
                self._add_text(value, sign, total)
            else:
                self.spelt += sign * isinstance(value, str)
                self._add_number(number, sign, total)

    def _add_text(self, value: object, size: int, total: Any) -> None:
        old_size, old_total = self.texts.pop(value, (0, 0))
        if old_size + size:
            self.texts[value] = old_size + size, old_total + total

    def _add_number(self, value: Any, size: int, total: Any) -> None:
        place = bisect_right(self.bounds, value)
        block = self.blocks[place]
        at = bisect_left(block.values, value)
        if at == len(block.values) or block.values[at] != value:
            block.values.insert(at, value)
            block.sizes.insert(at, 0)
            block.totals.insert(at, 0)
        block.sizes[at] += size
        block.totals[at] += total
        block.size += size
        block.total += total
        if self.prefixes is not None:
            self.prefixes.add(place, size, total)
        if not block.sizes[at]:
            del block.values[at], block.sizes[at], block.totals[at]
        if len(block.values) > _LONGEST_BLOCK:
            half, self.prefixes = _LONGEST_BLOCK // 2, None
            self.bounds.insert(place, block.values[half])
            self.blocks[place : place + 1] = [
                Block(block.values[:half], block.sizes[:half], block.totals[:half]),
                Block(block.values[half:], block.sizes[half:], block.totals[half:]),
            ]
        elif place and not block.values:
            del self.blocks[place], self.bounds[place - 1]
            self.prefixes = None

    def can_compare(self, sign: str, other: object) -> bool:
        if self.irregular or other is None or isinstance(other, tuple):
            return False
        if sign == "!=":
            return not self.spelt and (usable(other) is None or not isinstance(other, str))
        return not self.texts and usable(other) is not None

    def result_where(self, sign: str, other: object) -> object:
        """Of the events whose value stands to `other` as `sign` says."""
        limit = usable(other)
        if limit is None:
            size, total = self.texts.get(other, (0, 0))
        elif sign == "!=":
            (upto, upto_total), (below, below_total) = self._below(limit, True), self._below(limit, False)
            size, total = upto - below, upto_total - below_total
        else:
            size, total = self._below(limit, sign in ("<=", ">"))
        if sign[0] != "<":
            size, total = self.size - size, self.total - total
        if self.function == "count":
            return size
        return (
            quotient(total, SCALE)
            if self.function == "sum"
            else quotient(total, SCALE * size)
            if size
            else None
        )

    def _below(self, limit: Any, inclusive: bool) -> tuple[int, Any]:
        place = bisect_right(self.bounds, limit)
        block = self.blocks[place]
        at = bisect_right(block.values, limit) if inclusive else bisect_left(block.values, limit)
        self.prefixes = self.prefixes or Prefixes(self.blocks)
        size, total = self.prefixes.before(place)
        return size + sum(block.sizes[:at]), total + sum(block.totals[:at])
