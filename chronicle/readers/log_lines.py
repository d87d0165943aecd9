"""The lines of a log as an Arrow column, for the readers that take them apart with regular expressions."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.error import quoted
from chronicle.readers import json_lines
from chronicle.readers.block import BadFile, BadRow, Dialect, Documents
from chronicle.readers.columns import integers
from chronicle.readers.lines import numbered_lines, without_colours
from chronicle.readers.text import decode

LONGEST_LINE = 1 << 20
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


@dataclass
class LogLines:
    texts: pa.Array
    places: Sequence[int]
    bad: list[BadRow] = field(default_factory=list)

    def keep(self, fits: pa.Array, fault: str) -> None:
        """Each line that does not fit is a bad row for this `fault`, unless it is blank or a comment."""
        if not fits.false_count:
            return
        places, others = _as_array(self.places), pc.invert(fits)
        texts = self.texts.filter(others)
        is_bad = pc.invert(pc.match_substring_regex(texts, r"^\s*(?:#|//|$)"))
        lines = zip(
            places.filter(others).filter(is_bad).to_pylist(), texts.filter(is_bad).to_pylist(), strict=True
        )
        self.bad += [(place, f"{quoted(text)} {fault}") for place, text in lines]
        self.texts, self.places = self.texts.filter(fits), integers(places.filter(fits))


def _as_array(places: Sequence[int]) -> pa.Array:
    return (
        pa.arange(places.start, places.stop)
        if isinstance(places, range)
        else pa.array(list(places), pa.int64())
    )


def log_lines(chunks: Iterable[bytes]) -> Iterator[LogLines]:
    for piece, places in numbered_lines(chunks):
        # A crash leaves zeros in a log, a terminal its colours, and joining files their byte-order marks.
        piece = without_colours(piece.replace(b"\0", b""))
        piece = piece if piece.isascii() else piece.replace(b"\n" + BOM_UTF8, b"\n")
        try:
            texts = pc.split_pattern(pa.array([piece], pa.binary()), b"\n").values[:-1]
            lines = LogLines(texts.cast(pa.string()), places)
        except pa.ArrowInvalid:
            lines = _one_by_one(piece, places)
        lengths = pc.binary_length(lines.texts)
        lines.keep(
            pc.and_(pc.greater(lengths, 0), pc.less_equal(lengths, LONGEST_LINE)),
            f"is longer than {LONGEST_LINE >> 20} MB",
        )
        yield lines


def _one_by_one(piece: bytes, places: Sequence[int]) -> LogLines:
    """So that a byte that is no text costs only its own line."""
    texts: dict[int, str] = {}
    bad = []
    for place, line in zip(places, piece.split(b"\n"), strict=False):
        try:
            texts[place] = "".join(decode([line]))
        except BadFile as error:
            bad.append((place, str(error)))
    return LogLines(pa.array(list(texts.values()), pa.string()), list(texts), bad)


def groups(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """What each named group of `pattern` takes of each text: nothing, or null if the text does not match."""
    # RE2 is quicker on bytes. These patterns cut only beside ASCII, so the pieces are text again.
    found = pc.extract_regex(texts.cast(pa.binary()), pattern)
    return {
        name: part.view(pa.string()) for name, part in zip(found.type.names, found.flatten(), strict=True)
    }


def unless(texts: pa.Array, *blanks: str) -> pa.Array:
    """Null in place of the `blanks`, and of empty texts."""
    is_blank = pc.is_in(texts, pa.array(["", *blanks])) if blanks else pc.equal(texts, "")
    return pc.if_else(is_blank, None, texts) if is_blank.true_count else texts


def cut(texts: pa.Array, mark: str, count: int, from_end: bool = False) -> list[pa.Array]:
    """Each text in `count` parts. Where it has too few of the `mark`, the last parts are empty."""
    parts = pc.split_pattern(texts, mark, max_splits=count - 1, reverse=from_end)
    starts, ends, values = parts.offsets[:-1], parts.offsets[1:], parts.values
    indices = (pc.add(starts, pa.scalar(number, pa.int32())) for number in range(count))
    return [values.take(pc.if_else(pc.less(at, ends), at, None)).fill_null("") for at in indices]


def documents(lines: LogLines, members: pa.Array, dialect: Dialect) -> Documents:
    """For a log whose lines differ in their fields. `members` has each line as JSON, without the braces."""
    if not len(members):
        return Documents([], [], lines.bad)
    block = json_lines.parse(
        run_together(pc.binary_join_element_wise("{", members, "}\n", "")), lines.places, dialect
    )
    block.bad += lines.bad
    return block


def run_together(texts: pa.Array, between: str = "") -> bytes:
    whole = pa.ListArray.from_arrays(pa.array([0, len(texts)], pa.int32()), texts)
    return bytes(pc.binary_join(whole, between)[0].as_buffer())


def is_number(texts: pa.Array) -> pa.Array:
    """Whether each is a number that JSON would give back as it is written. Not so `007`, `1.10`, or many decimals."""
    is_short = pc.less_equal(pc.binary_length(texts), 16)
    is_fraction = pc.and_(is_short, pc.match_substring_regex(texts, r"^-?(?:0|[1-9]\d*)\.(?:\d*[1-9]|0)$"))
    return pc.or_(is_fraction, pc.match_substring_regex(texts, r"^(?:0|-?[1-9]\d{0,30})$"))
