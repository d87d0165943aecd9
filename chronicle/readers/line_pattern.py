"""Lines of any shape, read with the user's regular expression. Its named groups are the fields."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
import re2

from chronicle.events.error import EventError
from chronicle.readers.block import Dialect
from chronicle.readers.columns import Columns
from chronicle.readers.log_lines import log_lines
from chronicle.readers.text_cells import TextCells

LONGEST_PATTERN = 2000
MOST_GROUPS = 100

# A literal, a class, or the opening of a group that has no name.
_TOKEN = re.compile(r"(\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\])|\((?!\?)", re.DOTALL)


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Columns]:
    pattern, cells = checked(dialect.line_pattern or ""), TextCells(",", dialect)
    for lines in log_lines(chunks):
        found = pc.extract_regex(lines.texts, pattern)
        lines.keep(found.is_valid(), "does not match --line-pattern")
        rows = pa.RecordBatch.from_struct_array(found.drop_null())
        cells.survey(rows)
        yield Columns(rows, cells, lines.places, lines.bad)


@lru_cache(maxsize=64)
def checked(pattern: str) -> str:
    """`pattern` as Arrow takes it, which is with no groups but named ones. Raises EventError."""
    if len(pattern) > LONGEST_PATTERN:
        raise EventError(f"--line-pattern has more than {LONGEST_PATTERN:,} characters")
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20
    only_named = _TOKEN.sub(lambda found: found[1] or "(?:", pattern)
    try:
        compiled = re2.compile(only_named, options)
    except (re2.error, UnicodeError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise EventError(f"--line-pattern is not a regular expression that RE2 takes: {cause}") from None
    if len(compiled.groupindex) < compiled.groups:
        raise EventError("--line-pattern has two groups of one name")
    if not 0 < compiled.groups <= MOST_GROUPS:
        raise EventError(
            f"--line-pattern names from 1 to {MOST_GROUPS} fields, as in '^(?P<time>\\S+) (?P<type>\\w+)'"
        )
    return only_named
