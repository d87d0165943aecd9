"""Says which rows of a stretch may match a pattern, and which lie near others of the same key."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.compiler.model import Selector
from chronicle.engine.source import spellings
from chronicle.events.time import LIMIT
from chronicle.events.values import canonical
from chronicle.language.syntax import Constant, Term, Variable
from chronicle.readers.stream.intake import TYPE
from chronicle.readers.stream.sorting import TIME
from chronicle.readers.stream.stretch import Stretch, stored

_DIGIT = 12  # bits; Arrow sorts integers of so small a range by counting, which is twenty times as fast


class Masks:
    """Each mask has a boolean for every row of the stretch."""

    def __init__(self, stretch: Stretch, type_codes: dict[str, int]) -> None:
        self._stretch = stretch
        self._times, self._types = stretch.column(TIME), stretch.column(TYPE)
        self._type_codes = type_codes
        self._codes: defaultdict[object, int] = defaultdict(count().__next__)  # of the canonical values
        self._fields: dict[str, pa.Array | None] = {}
        self._orders: dict[tuple[str | None, ...], _ByKey] = {}
        self._candidates: dict[Selector, pa.Array] = {}

    def of_types(self, types: Iterable[str | None]) -> pa.Array:
        return _among(self._types, [self._type_codes.get(type or "", -1) for type in types])

    def is_exact(self, side: Selector) -> bool:
        """Whether the candidates of `side` are just the rows that match it."""
        variables = [term.name for _, term in side.slots if isinstance(term, Variable)]
        return (
            not (side.source or side.arity)
            and len(set(variables)) == len(variables)
            and len(self._tested(side)) == sum(not _is_optional(term) for _, term in side.slots)
        )

    def candidates(self, side: Selector) -> pa.Array:
        """All the rows that match `side`, and maybe others of its type."""
        if side not in self._candidates:
            masks = [self.of_types([side.type]), pc.invert(self._lacking(side))]
            for name, term in self._tested(side):
                if isinstance(term, Constant):
                    masks.append(_among(self._fields[name], map(self._codes.__getitem__, spellings(term))))
            self._candidates[side] = reduce(pc.and_, masks)
        return self._candidates[side]

    def hinted(self, side: Selector) -> pa.Array:
        """The rows that hints speak of: those that lack a field, and one that shows that `side` can match."""
        first = pc.index(self.candidates(side), True).as_py()
        lacking = pc.and_(self.of_types([side.type]), self._lacking(side))
        return pc.or_(lacking, pc.equal(pa.arange(0, len(lacking)), first))

    def near(self, side: Selector, other: Selector, marked: pa.Array, least: int, most: int) -> pa.Array:
        """The rows of `side` that may have another, `marked` row of `other` from `least` to `most` later."""
        earliest, latest = self._stretch.earliest, self._stretch.latest
        back, ahead = max(-least, 0), max(most, 0)
        if max(back, ahead) >= min(latest - earliest, LIMIT):
            return pa.repeat(True, len(marked))
        ends = [pc.less_equal(self._times, earliest + back)] if least <= 0 else []
        ends += [pc.greater_equal(self._times, latest - ahead)] if most >= 0 else []
        return reduce(pc.or_, ends, self._by_key(side, other).near(marked, least, most))

    def _by_key(self, side: Selector, other: Selector) -> "_ByKey":
        """The rows in order of a variable that both sides have, if there is one."""
        ours, theirs = self._keys(side), self._keys(other)
        pairs = [(ours[name], theirs[name]) for name in ours if name in theirs]
        usable = [(our, their) for our, their in pairs if our == their or side.type != other.type]
        our, their = usable[0] if usable else (None, None)
        way = (our,) if our == their else (our, their, side.type)
        if way not in self._orders:
            keys = self._fields[our] if our else pa.repeat(0, len(self._times))
            if their and our != their:
                keys = pc.if_else(self.of_types([side.type]), keys, self._fields[their])
            self._orders[way] = _ByKey(keys, self._times, len(self._stretch.parts) == 1)
        return self._orders[way]

    def _keys(self, side: Selector) -> dict[str, str]:
        """The field that each variable is read from."""
        return {term.name: name for name, term in self._tested(side) if isinstance(term, Variable)}

    def _lacking(self, side: Selector) -> pa.Array:
        masks = [_among(self._fields[name], [self._codes[None]]) for name, _ in self._tested(side)]
        return reduce(pc.or_, masks, pa.repeat(False, len(self._times)))

    def _tested(self, side: Selector) -> list[tuple[str, Term]]:
        """The fields that `side` needs and that can be read here, each with its term."""
        named = [(field.name, term) for field, term in side.slots if field.name and field.position is None]
        return [(name, term) for name, term in named if not _is_optional(term) and self._can_read(name)]

    def _can_read(self, name: str) -> bool:
        """Puts the code of each row's value in `_fields`. An event has a `type` even if its row has none."""
        if name not in self._fields:
            parts = [intake.payload.field(stored(rows), name) for intake, rows in self._stretch.parts.items()]
            codes = [self._coded(*part) for part in parts if part and name != "type"]
            self._fields[name] = pa.concat_arrays(codes) if len(codes) == len(parts) else None
        return self._fields[name] is not None

    def _coded(self, values: list[object], indices: pa.Array) -> pa.Array:
        return pa.array(list(map(self._codes.__getitem__, map(canonical, values))), pa.int32()).take(indices)


class _ByKey:
    """Rows sorted by key and then by time, so that a row's nearest partner is the next marked one."""

    def __init__(self, keys: pa.Array, times: pa.Array, is_in_order: bool) -> None:
        self._places = pa.arange(0, len(keys))
        order = self._places if is_in_order else pc.array_sort_indices(times)
        for shift in range(0, (pc.max(keys).as_py() or 0).bit_length(), _DIGIT):
            digits = pc.bit_wise_and(pc.shift_right(keys.take(order), shift), (1 << _DIGIT) - 1)
            order = order.take(pc.array_sort_indices(digits))
        self._order, self._inverse = order, pc.inverse_permutation(order.cast(pa.int64()))
        self._keys, self._times = keys.take(order), times.take(order)

    def near(self, marked: pa.Array, least: int, most: int) -> pa.Array:
        """Only the nearest marked row on each hand is tried, so a window is taken to reach to the row."""
        places = pc.if_else(marked.take(self._order), self._places, None)
        none, hands = pa.nulls(min(len(places), 1), pa.int64()), []
        if least <= 0:
            hands.append(self._within(pa.concat_arrays([none, pc.fill_null_forward(places)[:-1]]), -least))
        if most >= 0:
            hands.append(self._within(pa.concat_arrays([pc.fill_null_backward(places)[1:], none]), most))
        return reduce(pc.or_, hands, pa.repeat(False, len(places))).take(self._inverse)

    def _within(self, partners: pa.Array, reach: int) -> pa.Array:
        distances = pc.abs(pc.subtract(self._times.take(partners), self._times))
        same_key = pc.equal(self._keys.take(partners), self._keys)
        return pc.and_kleene(pc.and_(same_key, pc.less_equal(distances, reach)), partners.is_valid())


def _among(codes: pa.Array, wanted: Iterable[int]) -> pa.Array:
    masks = [pc.equal(codes, pa.scalar(code, pa.int32())) for code in set(wanted)]
    return reduce(pc.or_, masks, pa.repeat(False, len(codes)))


def _is_optional(term: Term) -> bool:
    return isinstance(term, Variable) and term.optional
