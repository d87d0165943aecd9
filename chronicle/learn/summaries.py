"""What a rule's examples had in common. It is kept in the rule file, so that they need not be read again."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np
from msgspec.structs import replace

from chronicle.learn.drafts import (
    Among,
    Draft,
    EventCount,
    Gap,
    Literal,
    Point,
    Symbol,
    Within,
    points_of,
    subject,
    widened,
)
from chronicle.learn.refinements import counts_between
from chronicle.learn.samples import Sample

HEADING = "// For --revise: what the examples of each rule had in common. Without it the rules work the same."
_LINE = re.compile(r"^// summary (.*)\n?", re.MULTILINE)
# What occurs in less than this share of the examples is ignored, since they may be wrongly labelled.
_RARE = 0.02
_MOST_VALUES = 12


class TypesBetween(msgspec.Struct, frozen=True, array_like=True):
    """The types of the events that came between two points."""

    first: Point
    last: Point
    types: tuple[str, ...]


class Summary(msgspec.Struct, frozen=True, array_like=True):
    name: str
    draft: Draft
    episodes: int = 0
    # Literals that nearly all examples satisfied.
    facts: tuple[Literal, ...] = ()
    company: tuple[TypesBetween, ...] = ()
    # The digests of the keys that were learnt from.
    keys: tuple[int, ...] = ()

    def line(self) -> str:
        text = msgspec.json.encode(self).decode()
        return "// summary " + "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in text)

    def joined(self, newer: Summary) -> Summary:
        """A summary of the examples of both. The newer draft has the same steps, and perhaps more."""
        facts = {subject(one): one for one in self.facts}
        facts |= {subject(one): widened(one, facts.get(subject(one), one)) for one in newer.facts}
        company = {(one.first, one.last): one.types for one in self.company}
        for one in newer.company:
            company[one.first, one.last] = tuple(
                sorted({*one.types, *company.get((one.first, one.last), ())})
            )
        return replace(
            newer,
            episodes=self.episodes + newer.episodes,
            facts=tuple(facts.values()),
            company=tuple(TypesBetween(*ends, types) for ends, types in company.items()),
        )

    def verdict(self, literal: Literal) -> bool | None:
        """Whether the examples satisfy a literal, or None if the summary does not say."""
        for fact in self.facts:
            if subject(fact) == subject(literal):
                return widened(literal, fact) == literal
        if (
            isinstance(literal, EventCount)
            and literal.most == 0
            and literal.symbol.type
            and not literal.symbol.field
        ):
            for one in self.company:
                if (one.first, one.last) == (literal.first, literal.last):
                    return literal.symbol.type not in one.types
        return None


def summaries_in(text: str) -> list[Summary]:
    """The summaries in a rule file. A damaged one is skipped, and its rule is then treated as a user's own."""
    found = []
    for line in _LINE.findall(text):
        try:
            found.append(msgspec.json.decode(line, type=Summary))
        except msgspec.DecodeError:
            continue
    return found


def without_summaries(text: str) -> str:
    return _LINE.sub("", text).replace(HEADING, "")


def summarize(name: str, sample: Sample, episodes: int) -> Summary:
    ends = sample.ends
    pairs = list(dict.fromkeys([*pairwise(ends), *([(ends[0], ends[-1])] if ends[1:] else [])]))
    types = sample.history.type_symbols

    def comes(symbol: Symbol, first: Point, last: Point) -> bool:
        return bool((counts_between(sample, symbol, first, last)[sample.right] > 0).mean() > _RARE)

    company = [
        TypesBetween(*pair, tuple(one.type or "" for one in types if comes(one, *pair))) for pair in pairs
    ]
    own = [points_of(one) for one in sample.draft.literals if isinstance(one, Gap)]
    facts: dict[object, Literal] = {}
    for earlier, later in [*pairs, *own]:
        gap = Gap(
            earlier, later, *map(int, _extent((sample.time(later) - sample.time(earlier))[sample.right]))
        )
        facts[subject(gap)] = gap
    return Summary(name, sample.draft, episodes, (*facts.values(), *_fields(sample)), tuple(company))


def _extent(values: np.typing.NDArray[np.number]) -> list[float]:
    ordered, skipped = np.sort(values), int(len(values) * _RARE / 2)
    return [ordered[skipped].item(), ordered[-1 - skipped].item()]


def _fields(sample: Sample) -> Iterator[Literal]:
    draft = sample.draft
    for step in range(draft.written_steps, len(draft.steps)):
        rows = sample.rows[sample.right, step]
        for field, column in sample.history.columns.items():
            if column.numbers is not None and not np.isnan(column.numbers[rows]).any():
                yield Within(step, field, *_extent(column.numbers[rows]))
            codes = np.unique(column.codes[rows])
            if codes[0] >= 0 and len(codes) <= _MOST_VALUES and field != draft.steps[step].symbol.field:
                yield Among(step, field, tuple(sorted((column.values[code] for code in codes), key=str)))
