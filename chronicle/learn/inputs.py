"""Brings events and labels together, and says where they do not fit each other."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from chronicle.compiler import Rules
from chronicle.events.decoder import type_name
from chronicle.events.error import EventError, counted, quoted
from chronicle.events.event import Event
from chronicle.events.fields import path_of, spelling_of
from chronicle.learn.holdout import Keyed
from chronicle.learn.labels import (
    FieldReader,
    LabelFile,
    Labels,
    key_fields,
    key_variables,
    marked,
    position_of,
)
from chronicle.learn.quoting import text

if TYPE_CHECKING:
    from chronicle.readers import Stream

MOST_NAMES = 200
_SAMPLE = 5000


def _fields(events: Iterable[Event]) -> list[str]:
    """Those of the first events."""
    return list(dict.fromkeys(name for event in islice(events, _SAMPLE) for name in event.record()))


def _sample(events: Keyed) -> list[Event]:
    return [event for _, event in events[:: len(events) // _SAMPLE + 1]]


def _spelt(name: str, fields: list[str]) -> str:
    if name in fields or position_of(name) is not None:
        return name
    return ".".join(path_of(name, fields) or [name])


def key_named(stream: "Stream", key: str | Sequence[str]) -> tuple[str, ...]:
    """The key's fields, in the events' own letter case."""
    fields = _fields(stream.events())
    return tuple(dict.fromkeys(_spelt(name, fields) for name in ([key] if isinstance(key, str) else key)))


def fields_named(events: Keyed, names: Sequence[str]) -> list[str]:
    fields = _fields(_sample(events))
    return [_spelt(name, fields) for name in names]


def keyed(stream: "Stream", key: Sequence[str], notes: list[str]) -> Keyed:
    """The events that have the key."""
    if not stream.count:
        raise EventError("there are no events to learn from")
    readers = [FieldReader(name) for name in key]
    pairs = [(tuple([reader.read(event) for reader in readers]), event) for event in stream.events()]
    if not (kept := [pair for pair in pairs if None not in pair[0]]):
        fields = ", ".join(map(quoted, _fields(stream.events())[:12]))
        raise EventError(f"no event has the key {', '.join(map(quoted, key))}; the fields are {fields}")
    if len(kept) < 0.99 * len(pairs):
        notes.append(f"left out {counted(len(pairs) - len(kept), 'event')} without the key")
    return kept


class Labelled:
    """Where no key is named, it is those columns of the labels that the events, or the rules, also have."""

    def __init__(
        self,
        stream: "Stream",
        labels: Any,
        label_field: str | None,
        key: str | Sequence[str] | None,
        states: bool = False,
        rules: Rules | None = None,
    ) -> None:
        if (labels is None) == (label_field is None):
            raise TypeError("give either labels or a label field")
        self.notes: list[str] = []
        stream.runs()  # the events settle how dates are read
        self.label_field = label_field and key_named(stream, label_field)[0]
        if self.label_field:
            self.key = key_named(stream, key or ())
            self.labels: Labels = marked(stream.events(), self.label_field, self.key)
            self.keys = {concept.name: self.key for concept in self.labels}
        else:
            file = LabelFile(labels, stream)
            self.key = key_named(stream, self._shared(file, stream, rules) if key is None else key)
            self.keys = file.keys(self.key)
            held = {state.name for state in rules.states} if rules else set()
            self.labels = file.read(self.key, stream.decoder, states, held)
        for name in sorted({one.name for one in self.labels} - set(rules.names)) if rules else ():
            self.notes.append(f"no rule is named {quoted(name)}")

    def _shared(self, file: LabelFile, stream: "Stream", rules: Rules | None) -> list[str]:
        columns = [one for one in file.others() if not spelling_of(one, ("value", "time", "type"))]
        fields = _fields(stream.events())
        shared = [one for one in columns if path_of(one, fields)]
        if rules is not None:
            named = {type_name(row.get(file.naming)) for row in file.rows}
            heads = [rule for rule in (*rules.chronicles, *rules.states) if rule.name in named]
            known = [name for rule in heads for name in (*key_fields(rule), *key_variables(rule))]
            return [one for one in columns if spelling_of(one, known)] or (
                (shared or columns) if any(known) else []
            )
        if shared:
            self.notes.append(f"the key is {', '.join(shared)}; --key names another")
        return shared

    def fit(self, events: Keyed) -> None:
        """Keep the episodes that the events could explain."""
        for concept in [one for one in self.labels if self.keys[one.name] != self.key]:
            self.notes.append(f"the labels of {quoted(concept.name)} lack the key, and were left out")
            del self.labels[concept]
        if not self.labels:
            raise EventError(
                f"no label has all of {', '.join(map(quoted, self.key))}; name the key with --key"
            )
        if len(self.labels) > MOST_NAMES:
            raise EventError(
                f"the labels have {len(self.labels):,} names, and at most {MOST_NAMES} are learnt at once"
            )
        keys, first, last = {key for key, _ in events}, events[0][1].time, events[-1][1].time
        episodes = [one for own in self.labels.values() for one in own]
        if not any(one.key in keys for one in episodes):
            example, known = (", ".join(map(quoted, key)) for key in (episodes[0].key, events[0][0]))
            raise EventError(f"no label has the key of an event: labels have {example}, and events {known}")
        for concept, own in self.labels.items():
            text(concept.name)
            own[:] = [one for one in own if one.key in keys and one.end >= first and one.start <= last]
        if not (kept := sum(map(len, self.labels.values()))):
            raise EventError(
                "no label lies in the time of the events; are both in the same unit and time zone?"
            )
        if kept < len(episodes):
            self.notes.append(
                f"left out {counted(len(episodes) - kept, 'label')} outside the events' keys or time"
            )

    def giveaways(self, events: Keyed) -> list[str]:
        """Fields that hold the labels themselves: most events lack them, and the others have a label's name there."""
        if self.label_field:
            return [self.label_field]
        names, sample, found = {one.name for one in self.labels}, _sample(events), []
        for field in _fields(sample):
            seen = {type_name(event.get(field)) for event in sample}
            if None in seen and len(seen) > 1 and seen - {None} <= names:
                self.notes.append(f"the field {quoted(field)} holds the labels' names, so it was not used")
                found.append(field)
        return found
