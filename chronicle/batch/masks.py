"""Says which rows of a time slice may match a pattern, and which lie near others of the same key."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.compiler.model import Selector, is_optional
from chronicle.engine import spellings
from chronicle.events.event import types_of
from chronicle.events.time import LIMIT
from chronicle.events.values import canonical
from chronicle.language.syntax import ALL_FIELDS, Constant, Term, Variable
from chronicle.readers.stream.input_reader import TYPE
from chronicle.readers.stream.sorting import TIME
from chronicle.readers.stream.time_slice import TimeSlice, stored

# Keys are sorted this many bits at a time. Arrow sorts so small a range by counting, twenty times as fast.
_DIGIT = 12
# A slice of time is cut into this many ticks, so that a key and a time fit in one integer.
_TICKS = 1 << 30


class Masks:
    """Each mask has a boolean for every row of the time slice."""

    def __init__(self, time_slice: TimeSlice, type_codes: dict[str, int]) -> None:
        self._slice = time_slice
        self._times, self._types = time_slice.column(TIME), time_slice.column(TYPE)
        # The codes that include each type. A row may have several types.
        self._type_codes: defaultdict[str | None, set[int]] = defaultdict(set)
        for name, code in type_codes.items():
            for type in types_of(name):
                self._type_codes[type].add(code)
        # Gives each canonical value a number of its own.
        self._codes: defaultdict[object, int] = defaultdict(count().__next__)
        self._fields: dict[str, pa.Array | None] = {}
        self._orders: dict[tuple[str | None, ...], _ByKey] = {}
        self._candidates: dict[Selector, pa.Array] = {}

    def of_types(self, types: Iterable[str | None]) -> pa.Array:
        return _among(self._types, [code for type in types for code in self._type_codes[type]])

    def is_exact(self, side: Selector) -> bool:
        """Whether the candidates of `side` are just the rows that match it."""
        variables = [term.name for _, term in side.slots if isinstance(term, Variable)]
        return (
            not (side.source or side.arity)
            and len(set(variables)) == len(variables)
            and len(self._tested(side)) == sum(not is_optional(term) for _, term in side.slots)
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
        candidates = self.candidates(side)
        lacking = pc.and_(self.of_types([side.type]), self._lacking(side))
        shown = pc.index(candidates, pa.scalar(True, pa.bool_())).as_py() + 1
        return pc.or_(lacking, pa.concat_arrays([candidates[:shown], _all(False, len(candidates) - shown)]))

    def near(self, side: Selector, other: Selector, marked: pa.Array, least: int, most: int) -> pa.Array:
        """The rows of `side` that may have another, `marked` row of `other` from `least` to `most` later."""
        earliest, latest = self._slice.earliest, self._slice.latest
        back, ahead = max(-least, 0), max(most, 0)
        if max(back, ahead) >= min(latest - earliest, LIMIT):
            return _all(True, len(marked))
        ends = [pc.less_equal(self._times, _int(earliest + back))] if least <= 0 else []
        ends += [pc.greater_equal(self._times, _int(latest - ahead))] if most >= 0 else []
        return reduce(pc.or_, ends, self._by_key(side, other).near(marked, least, most))

    def _by_key(self, side: Selector, other: Selector) -> _ByKey:
        """The rows in order of a variable that both sides have, if there is one."""
        ours, theirs = self._keys(side), self._keys(other)
        pairs = [(ours[name], theirs[name]) for name in ours if name in theirs]
        are_apart = self._type_codes[side.type].isdisjoint(self._type_codes[other.type])
        usable = [
            (our, their) for our, their in pairs if our == their or (are_apart and side.type != other.type)
        ]
        our, their = usable[0] if usable else (None, None)
        way = (our,) if our == their else (our, their, side.type)
        if way not in self._orders:
            keys = self._fields[our] if our else pa.repeat(_int(0), len(self._times))
            if their and our != their:
                keys = pc.if_else(self.of_types([side.type]), keys, self._fields[their])
            self._orders[way] = _ByKey(keys, self._times, self._slice)
        return self._orders[way]

    def _keys(self, side: Selector) -> dict[str, str]:
        """The field that each variable is read from."""
        return {term.name: name for name, term in self._tested(side) if isinstance(term, Variable)}

    def _lacking(self, side: Selector) -> pa.Array:
        masks = [_among(self._fields[name], [self._codes[None]]) for name, _ in self._tested(side)]
        return reduce(pc.or_, masks, _all(False, len(self._times)))

    def _tested(self, side: Selector) -> list[tuple[str, Term]]:
        """The fields that `side` needs and that can be read here, each with its term."""
        named = [(field.name, term) for field, term in side.slots if field.name and field.position is None]
        named = [(name, term) for name, term in named if name != ALL_FIELDS]
        return [(name, term) for name, term in named if not is_optional(term) and self._can_read(name)]

    def _can_read(self, name: str) -> bool:
        """Puts the code of each row's value in `_fields`. An event has a `type` even if its row has none.

        A list matches by any of its elements, so no one code can stand for it.
        """
        if name not in self._fields:
            parts = [reader.payload.field(stored(rows), name) for reader, rows in self._slice.parts.items()]
            plain = [part for part in parts if part and name != "type" and _has_no_list(part[0])]
            codes = [self._coded(*part) for part in plain]
            self._fields[name] = pa.concat_arrays(codes) if len(codes) == len(parts) else None
        return self._fields[name] is not None

    def _coded(self, values: list[object], indices: pa.Array) -> pa.Array:
        return pa.array(list(map(self._codes.__getitem__, map(canonical, values))), pa.int32()).take(indices)


class _ByKey:
    """Lays the keys' rows end to end on one axis, with gaps. Rows that are close on it share a key."""

    def __init__(self, keys: pa.Array, times: pa.Array, time_slice: TimeSlice) -> None:
        order = pa.arange(0, len(keys)) if len(time_slice.parts) == 1 else pc.array_sort_indices(times)
        for shift in range(0, (pc.max(keys).as_py() or 0).bit_length(), _DIGIT):
            digits = pc.bit_wise_and(pc.shift_right(keys.take(order), _int(shift)), _int((1 << _DIGIT) - 1))
            order = order.take(pc.array_sort_indices(digits))
        self._order, self._inverse = order, pc.inverse_permutation(order.cast(pa.int64()))
        self._tick = (time_slice.latest - time_slice.earliest) // _TICKS + 1
        ticks = pc.subtract(pc.divide(times, _int(self._tick)), _int(time_slice.earliest // self._tick))
        self._places = pc.add(pc.multiply(keys.cast(pa.int64()), _int(4 * _TICKS)), ticks).take(order)

    def near(self, marked: pa.Array, least: int, most: int) -> pa.Array:
        """Only the nearest marked row on each hand is tried, so a window is taken to reach to the row."""
        marked = marked.take(self._order)
        far = pa.array([-LIMIT // 2, LIMIT // 2], pa.int64())
        partners = pa.concat_arrays([far[:1], self._places.take(pc.indices_nonzero(marked)), far[1:]])
        own = marked.cast(pa.int32())
        so_far, hands = pc.cumulative_sum(own), []
        if least <= 0:
            behind = pc.subtract(self._places, partners.take(pc.subtract(so_far, own)))
            hands.append(pc.less_equal(behind, _int(-least // self._tick + 1)))
        if most >= 0:
            ahead = pc.subtract(partners[1:].take(so_far), self._places)
            hands.append(pc.less_equal(ahead, _int(most // self._tick + 1)))
        return reduce(pc.or_, hands, _all(False, len(marked))).take(self._inverse)


def _has_no_list(values: list[object]) -> bool:
    return not any(
        issubclass(kind, (list, tuple)) or kind.__name__ == "ndarray" for kind in set(map(type, values))
    )


def _int(number: int) -> pa.Scalar:
    """Arrow is slow to infer a type, and widens a column to meet a wider scalar."""
    return pa.scalar(number, pa.int32() if -(1 << 31) <= number < 1 << 31 else pa.int64())


def _all(value: bool, size: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.bool_()), size)


def _among(codes: pa.Array, wanted: Iterable[int]) -> pa.Array:
    masks = [pc.equal(codes, _int(code)) for code in set(wanted)]
    return reduce(pc.or_, masks, _all(False, len(codes)))
