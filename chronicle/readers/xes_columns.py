"""A short cut for the XES that nearly every tool writes: traces of events whose attributes are flat.

Cut at its quotes, such a text repeats in fours: markup, key, ` value=`, value. There are few distinct
pieces of markup, so Python looks at each once, and Arrow puts the rest together as JSON Lines.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.columns import integers
from chronicle.readers.log_lines import run_together

_MARKUP = re.compile(
    r"\s*/>\s*(?:(</event>\s*</trace>\s*<trace>)|(</event>\s*)?(<event>))?\s*<(string|date|id|int|float|boolean) key=",
    re.ASCII,
)
_END = re.compile(r"\s*/>\s*</event>\s*</trace>", re.ASCII)
_LINE_END = re.compile(r"\r\n?|\n")
_ENTITIES = {"&quot;": '\\"', "&apos;": "'", "&lt;": "<", "&gt;": ">", "&amp;": "&"}
_LITERALS = {
    "int": r"^(?:0|-?[1-9]\d{0,17})$",
    "float": r"^(?:-?(?:0|[1-9]\d{0,14})(?:\.\d{1,20})?(?:[eE][-+]?\d\d?)?|nan|NaN)$",
    "boolean": r"^(?:true|false)$",
}
_ODD_BYTES = bytes([*range(32), *b"<&\\\xef"])
_MOST_MARKUPS = 200
_MOST_COPIED = 32 << 20
# What a piece of markup opens.
_NOTHING, _TRACE, _FIRST_EVENT, _NEXT_EVENT = range(4)


class _Markup(NamedTuple):
    opens: int
    kind: str
    lines: int
    # The line ends after <event>.
    lines_after: int


def as_json_lines(traces: bytes, line: int, longest_case: int) -> tuple[bytes, Sequence[int], int] | None:
    """The events of whole `traces` that start on `line`, their lines, and the last line. None if they are irregular."""
    try:
        parts = pc.split_pattern(pa.array([b"/></event></trace>" + traces], pa.binary()), b'"').values
        if (
            len(parts) % 4 != 1
            or len(parts) == 1
            or not _END.fullmatch(end := parts[-1:].cast(pa.string())[0].as_py())
        ):
            return None
        at = pa.arange(0, len(parts) - 1, 4)
        markup, keys, middles, values = (parts.take(pc.add(at, step)).cast(pa.string()) for step in range(4))
        encoded = markup.dictionary_encode()
        if len(encoded.dictionary) > _MOST_MARKUPS or pc.not_equal(middles, " value=").true_count:
            return None
        markups, codes = list(map(_markup, encoded.dictionary.to_pylist())), encoded.indices
        opens, kinds, lines, lines_after = (
            pa.array(column).take(codes) for column in zip(*markups, strict=True)
        )
        starts = pc.indices_nonzero(opens).cast(pa.int32())
        opened = opens.take(starts)
        is_trace = pc.equal(opened, _TRACE)
        if (
            not is_trace[0].as_py()
            or is_trace[-1].as_py()
            or is_trace[:-1] != pc.equal(opened[1:], _FIRST_EVENT)
        ):
            return None
        in_trace = pc.equal(pc.fill_null_forward(pc.if_else(pc.equal(opens, _NOTHING), None, opens)), _TRACE)
        members = _members(keys, values, kinds, {one.kind for one in markups}, in_trace)
    except ValueError:
        return None
    offsets = pa.concat_arrays([starts, pa.array([len(members)], pa.int32())])
    elements, is_event = pc.binary_join(pa.ListArray.from_arrays(offsets, members), ","), pc.invert(is_trace)
    cases = elements.filter(is_trace)
    if (longest := pc.max(pc.binary_length(cases)).as_py()) + 2 > longest_case or longest * len(
        starts
    ) > _MOST_COPIED:
        return None
    own_case = pc.subtract(pc.cumulative_sum(is_trace.cast(pa.int32())).filter(is_event), 1)
    events = pc.binary_join_element_wise("{", elements.filter(is_event), ",", cases.take(own_case), "}\n", "")
    reached = pc.cumulative_sum(lines, start=line)
    places = integers(pc.subtract(reached, lines_after).take(starts.filter(is_event)))
    return run_together(events), places, reached[-1].as_py() + len(_LINE_END.findall(end))


def _markup(text: str) -> _Markup:
    if not (found := _MARKUP.fullmatch(text)):
        raise ValueError
    opens = _TRACE if found[1] else _NEXT_EVENT if found[2] else _FIRST_EVENT if found[3] else _NOTHING
    after = text[found.end(3) :] if found[3] else ""
    return _Markup(opens, found[4], len(_LINE_END.findall(text)), len(_LINE_END.findall(after)))


def _members(
    keys: pa.Array, values: pa.Array, kinds: pa.Array, seen: set[str], in_trace: pa.Array
) -> pa.Array:
    """Each attribute as `"key":value`."""
    keys, values = _escaped(keys), _escaped(values)
    is_literal = pa.repeat(False, len(values))
    for kind in seen & _LITERALS.keys():
        own = values.filter(is_own := pc.equal(kinds, kind))
        if pc.match_substring_regex(own := pc.ascii_lower(own), _LITERALS[kind]).false_count:
            raise ValueError
        if kind != "int":
            values = pc.replace_with_mask(values, is_own, pc.replace_substring(own, "nan", "null"))
        is_literal = pc.or_(is_literal, is_own)
    quotes = pa.array(['"', ""]).take(is_literal.cast(pa.int8()))
    fronts = pa.array(['"', '"case:']).take(in_trace.cast(pa.int8()))
    return pc.binary_join_element_wise(fronts, keys, '":', quotes, values, quotes, "")


def _escaped(texts: pa.Array) -> pa.Array:
    """With JSON's escapes in place of XML's."""
    whole = run_together(texts)
    if len(whole.translate(None, _ODD_BYTES)) == len(whole):
        return texts
    if pc.match_substring_regex(
        texts, rf"^(?:[^\x00-\x1f\x{{fffe}}\x{{ffff}}<&]|{'|'.join(_ENTITIES)})*$"
    ).false_count:
        raise ValueError
    for written, meant in {"\\": "\\\\", **_ENTITIES}.items():
        texts = pc.replace_substring(texts, written, meant) if written.encode() in whole else texts
    return texts
