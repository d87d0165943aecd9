"""logfmt: `time=2026-03-14T09:00:00Z type=login msg="wrong password" tries=3`.

Arrow rewrites the lines as JSON Lines, since they may differ in their fields.
"""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.block import Dialect, Documents
from chronicle.readers.log_lines import cut, documents, is_number, log_lines, run_together

_KEY = r'[^\s\v="\\#][^\s\v="\\]*'
_PAIR = rf'{_KEY}=(?:"(?:[^"\\]|\\.)*"|[^\s\v"]*)'
_LINE = rf"^\s*{_PAIR}(?:\s+(?:{_PAIR}|{_KEY}))*\s*$"
_STRAY_BACKSLASH = re.compile(rb"\\(?![bfnrt/]|u[0-9a-fA-F]{4})")
# These stand for an escaped backslash and quote while a line is cut. No line has a zero.
_BACKSLASH, _QUOTE = b"\0a", b"\0b"


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    for lines in log_lines(chunks):
        lines.keep(pc.match_substring_regex(lines.texts, _LINE), 'is not logfmt, such as: time=12 msg="a b"')
        yield documents(lines, _members(lines.texts) if len(lines.texts) else lines.texts, dialect)


def _members(texts: pa.Array) -> pa.Array:
    bare, quoted = _without_quoted(run_together(texts, "\n"))
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(bare))
    keys, values = cut(words.values, "=", 2)
    # A key that stands alone is a flag.
    values = pc.if_else(pc.equal(keys, words.values), "true", values)
    is_literal = pc.or_(is_number(values), pc.is_in(values, pa.array(["true", "false", "null"])))
    if len(quoted):
        values = pc.replace_with_mask(values, pc.equal(values, '"'), quoted)
    quotes = pc.if_else(is_literal, "", '"')
    members = pc.binary_join_element_wise('"', keys, '":', quotes, values, quotes, "")
    return pc.binary_join(pa.ListArray.from_arrays(words.offsets, members), ",")


def _without_quoted(text: bytes) -> tuple[pa.Array, pa.Array]:
    """The lines with a lone quote in place of each quoted value, and those values. Both are escaped as in JSON."""
    has_escapes = b"\\" in text
    parts = (text.replace(b"\\\\", _BACKSLASH).replace(b'\\"', _QUOTE) if has_escapes else text).split(b'"')
    bare, quoted = b'"'.join(parts[::2]), b"\n".join(parts[1::2])
    if has_escapes:
        bare = bare.replace(_BACKSLASH, b"\\\\").replace(b"\\", b"\\\\")
        quoted = _STRAY_BACKSLASH.sub(rb"\\\\", quoted).replace(_BACKSLASH, b"\\\\").replace(_QUOTE, b'\\"')
    lines, values = pc.split_pattern(pa.array([bare, quoted], pa.string()), "\n")
    return lines.values, values.values[: len(parts) // 2]
