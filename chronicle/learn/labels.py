"""Labelled episodes: when a chronicle happened, or when a state held, and for which key."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chronicle.compiler import model as m
from chronicle.engine import Recognition
from chronicle.engine.inspect import NameReader
from chronicle.events.decoder import Decoder, type_name
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Event, Record
from chronicle.events.fields import matching_name
from chronicle.events.time import LIMIT
from chronicle.events.values import TRUE, canonical
from chronicle.language.syntax import Variable

if TYPE_CHECKING:
    from chronicle.readers import Stream

Key = tuple[object, ...]
OPEN = LIMIT - 1  # the end of an episode that still holds
_OWN_COLUMNS = ("chronicle", "state", "start", "end")


@dataclass(frozen=True)
class Episode:
    key: Key
    start: int
    end: int


@dataclass(frozen=True)
class Concept:
    """What a label names: a chronicle, or one value of a state."""

    name: str
    value: object = None  # None for a chronicle

    def __str__(self) -> str:
        return self.name if self.value in (None, TRUE) else f"{self.name}:{self.value}"


Labels = dict[Concept, list[Episode]]


def key_reader(fields: Sequence[str]) -> Callable[[Event], Key]:
    """Reads an event's key. It has None for each field that the event lacks."""
    readers = [NameReader(field) for field in fields]
    return lambda event: tuple([reader.read(event) for reader in readers])


def key_fields(rule: m.Rule) -> list[str | None]:
    """For each argument of a rule, the field that it comes from, or else its variable's name."""
    fields: dict[str, str] = {}
    for side in (side for pattern in rule.patterns() for side in pattern.sides if side.input):
        for field, term in side.slots:
            if isinstance(term, Variable) and field.name and field.name not in _OWN_COLUMNS:
                fields.setdefault(term.name, field.name)
    return [name and fields.get(name, name) for name in m.argument_names(rule)]


def label_of(recognition: Recognition) -> Record:
    fields = key_fields(recognition.form.chronicle)
    key = {field: value for field, value in zip(fields, recognition.args, strict=True) if field}
    start = recognition.start if recognition.began <= recognition.instant else recognition.time
    own = {"chronicle": recognition.name, "start": start, "end": recognition.time}
    return own | {field: value for field, value in key.items() if field not in own}


class LabelFile:
    """Rows with `chronicle` or `state`, `start`, `end` and the key, from any file or table."""

    def __init__(self, labels: Any, events: Stream) -> None:
        from chronicle.readers import read_records
        from chronicle.readers.block import Dialect

        self.name = str(labels) if isinstance(labels, (str, os.PathLike)) else "the labels"
        self.rows = read_records(
            labels, Dialect(encoding=events.dialect.encoding, decimal=events.dialect.decimal)
        )
        self.columns = list(dict.fromkeys(column for row in self.rows for column in row))
        if not self.rows:
            raise EventError(f"{self.name}: there are no labels")
        self.naming = (
            matching_name("chronicle", self.columns) or matching_name("state", self.columns) or "chronicle"
        )

    def others(self) -> list[str]:
        """The columns that may be the key."""
        return [column for column in self.columns if not matching_name(column.strip(), _OWN_COLUMNS)]

    def keys(self, key: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """For each name, the fields of the key that its labels have."""
        naming, columns = self._column(self.naming), {field: self._column(field) for field in key}
        filled = {
            (type_name(row.get(naming)) or "", field)
            for row in self.rows
            for field in ("", *key)
            if not field or canonical(row.get(columns[field])) is not None
        }
        return {name: tuple(field for field in key if (name, field) in filled) for name, _ in filled}

    def read(self, key: Sequence[str], decoder: Decoder, states: bool, held: Collection[str]) -> Labels:
        """The rows are of states if `states` or their column says so, or else where their name is in `held`."""
        states = states or self.naming != matching_name("chronicle", self.columns)
        keys = {name: [self._column(field) for field in own] for name, own in self.keys(key).items()}
        start = self._column("start")
        end = matching_name("end", self.columns) if states else self._column("end")
        value = None if "value" in key else matching_name("value", self.columns)
        labels: dict[Concept, dict[Episode, None]] = {}
        for number, row in enumerate(self.rows, 1):
            name, had = type_name(row.get(self.naming)) or "", canonical(row.get(value or ""))
            lasting = states or name in held
            try:
                for column in (self.naming, start, *keys[name]):
                    if canonical(row.get(column)) is None:
                        raise EventError(f"{quoted(column)} is empty")
                times = _times(row[start], row.get(end or ""), decoder, lasting)
            except EventError as error:
                raise EventError(f"{self.name}: label {number}: {error}") from None
            concept = Concept(name, (TRUE if had is None else had) if lasting else None)
            episode = Episode(tuple(canonical(row[one]) for one in keys[name]), *times)
            labels.setdefault(concept, {})[episode] = None
        return {concept: list(episodes) for concept, episodes in labels.items()}

    def _column(self, name: str) -> str:
        if (column := matching_name(name, self.columns)) is None:
            raise EventError(
                f"{self.name}: there is no column {quoted(name)}; labels need chronicle (or state), start, end "
                f"and the key, and these have {', '.join(map(quoted, self.columns[:12]))}"
            )
        return column


def _times(start: object, end: object, decoder: Decoder, lasting: bool) -> tuple[int, int]:
    """With no end, an episode is an instant, and a state still holds."""
    first = decoder.given_time(start)
    if canonical(end) is None:
        return first, OPEN if lasting else first
    last = OPEN if str(end).lower() in ("oo", "inf") else decoder.given_time(end)
    if last < first:
        raise EventError(f"it ends at {end}, before its start at {start}")
    return first, last


def marked(events: Iterable[Event], field: str, key: Sequence[str]) -> Labels:
    """Labels from a field of the events, which names the chronicle that each one completes."""
    naming, key_of = NameReader(field), key_reader(key)
    labels: dict[Concept, dict[Episode, None]] = {}
    for event in events:
        if name := type_name(naming.read(event)):
            episode = Episode(key_of(event), event.time, event.time)
            labels.setdefault(Concept(name), {})[episode] = None
    if not labels:
        raise EventError(f"no event has a value in the field {quoted(field)}")
    return {concept: list(episodes) for concept, episodes in labels.items()}
