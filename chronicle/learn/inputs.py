"""Brings events and labels together, and says where they do not fit each other."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from chronicle.compiler import Rules
from chronicle.compiler.model import argument_names
from chronicle.engine.inspect import NameReader, position_of
from chronicle.events.decoder import type_name
from chronicle.events.error import EventError, counted, quoted
from chronicle.events.event import Event
from chronicle.events.fields import matching_name, path_of
from chronicle.language.diagnostics import did_you_mean
from chronicle.learn.holdout import Keyed
from chronicle.learn.labels import Episode, Key, LabelFile, Labels, key_fields, key_reader, marked
from chronicle.learn.quoting import text

if TYPE_CHECKING:
    from chronicle.readers import Stream

MOST_NAMES = 200
_SAMPLE = 5000


def _fields(events: Iterable[Event]) -> list[str]:
    """The field names of the first events."""
    return list(dict.fromkeys(name for event in islice(events, _SAMPLE) for name in event.record()))


def _sample(events: Keyed) -> list[Event]:
    return [event for _, event in events[:: len(events) // _SAMPLE + 1]]


def _shown(key: Sequence[object]) -> str:
    return ", ".join(map(quoted, key))


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _field_named(name: str, fields: list[str]) -> str:
    if name in fields or position_of(name) is not None:
        return name
    return ".".join(path_of(name, fields) or [name])


def key_named(stream: Stream, key: str | Sequence[str]) -> tuple[str, ...]:
    """The key's fields, in the events' own letter case."""
    fields = _fields(stream.events())
    return tuple(dict.fromkeys(_field_named(name, fields) for name in _listed(key)))


def ignored(events: Keyed, names: str | Sequence[str], notes: list[str]) -> list[str]:
    """The fields that `names` refer to. A name that matches none gets a note, since it may be a typing error."""
    fields = _fields(_sample(events))
    matched = [_field_named(name, fields) for name in _listed(names)]
    for name in matched:
        reader = NameReader(name)
        if all(reader.read(event) is None for _, event in events):
            fix = did_you_mean(name, fields, f"the fields are {_shown(fields[:12])}")
            notes.append(f"no event has the field {quoted(name)} to ignore; {fix}")
    return matched


def keyed(stream: Stream, key: Sequence[str], notes: list[str]) -> Keyed:
    """The events that have the key."""
    if not stream.count:
        raise EventError("there are no events to learn from")
    key_of = key_reader(key)
    pairs = [(key_of(event), event) for event in stream.events()]
    if not (kept := [pair for pair in pairs if None not in pair[0]]):
        fields = _shown(_fields(stream.events())[:12])
        raise EventError(f"no event has the key {_shown(key)}; the fields are {fields}")
    if len(kept) < 0.99 * len(pairs):
        notes.append(f"left out {counted(len(pairs) - len(kept), 'event')} without the key")
    return kept


class Labelled:
    """The labels and their key. By default the key is the label columns that the events or the rules also have."""

    def __init__(
        self,
        stream: Stream,
        labels: Any,
        label_field: str | None,
        key: str | Sequence[str] | None,
        states: bool = False,
        rules: Rules | None = None,
    ) -> None:
        if (labels is None) == (label_field is None):
            raise TypeError("give either labels or a label field")
        self.notes: list[str] = []
        # Read the events first, since they decide how dates are read.
        stream.runs()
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
        if rules:
            self._note_unknown(rules.names)

    def _note_unknown(self, names: list[str]) -> None:
        for name in sorted({one.name for one in self.labels} - set(names)):
            fix = did_you_mean(name, names, f"the rules are {_shown(names[:12])}")
            self.notes.append(f"no rule is named {quoted(name)}; {fix}")

    def _shared(self, file: LabelFile, stream: Stream, rules: Rules | None) -> list[str]:
        columns = [one for one in file.others() if not matching_name(one, ("value", "time", "type"))]
        fields = _fields(stream.events())
        shared = [one for one in columns if path_of(one, fields)]
        if rules is not None:
            named = {type_name(row.get(file.naming)) for row in file.rows}
            heads = [rule for rule in (*rules.chronicles, *rules.states) if rule.name in named]
            known = [name for rule in heads for name in (*key_fields(rule), *argument_names(rule))]
            return [one for one in columns if matching_name(one, known)] or (
                (shared or columns) if any(known) else []
            )
        if shared:
            self.notes.append(f"the key is {', '.join(shared)}; --key names another")
        return shared

    def narrow(self, events: Keyed) -> None:
        """Keep the episodes that the events could explain."""
        for concept in [one for one in self.labels if self.keys[one.name] != self.key]:
            self.notes.append(f"the labels of {quoted(concept.name)} lack the key, and were left out")
            del self.labels[concept]
        if not self.labels:
            raise EventError(f"no label has all of {_shown(self.key)}; name the key with --key")
        if len(self.labels) > MOST_NAMES:
            raise EventError(
                f"the labels have {len(self.labels):,} names, and at most {MOST_NAMES} are learnt at once"
            )
        keys, first, last = {key for key, _ in events}, events[0][1].time, events[-1][1].time
        episodes = self._episodes(self.key)
        if not any(one.key in keys for one in episodes):
            example, known = _shown(episodes[0].key), _shown(events[0][0])
            raise EventError(f"no label has the key of an event: labels have {example}, and events {known}")
        self._note_strays(episodes, keys, first, last, "left out")
        for concept, own in self.labels.items():
            text(concept.name)  # raises if no rule can have this name
            own[:] = [one for one in own if one.key in keys and one.end >= first and one.start <= last]
        if not any(self.labels.values()):
            raise EventError(
                "no label lies in the time of the events; are both in the same unit and time zone?"
            )

    def match(self, rules: Rules) -> None:
        """Keep the labels that the rules to revise can be held against. Raises if one is of the other kind."""
        states = {state.name for state in rules.states}
        for concept in [one for one in self.labels if one.name in rules.names]:
            name = quoted(concept.name)
            if concept.name not in rules.public_names:
                self.notes.append(
                    f"{quoted(str(concept))} is private and has no results, so it was kept as it is"
                )
                del self.labels[concept]
            elif concept.name in states and concept.value is None:
                raise EventError(f"{name} is a state in the rules, but not in the labels; give --states")
            elif concept.name not in states and concept.value is not None:
                raise EventError(f"{name} is a chronicle in the rules, but a state in the labels")

    def check(self, stream: Stream) -> None:
        """Note the episodes that no rule could find in these events."""
        for key in dict.fromkeys(self.keys[concept.name] for concept in self.labels):
            episodes, key_of = self._episodes(key), key_reader(key)
            keys = {one.key for one in episodes}
            # The key may be a variable of the rules, which is no field of the events.
            unmet = set(keys) if set(key) <= set(_fields(stream.events())) else set()
            events = iter(stream.events())
            while unmet and (event := next(events, None)):
                unmet.discard(key_of(event))
            self._note_strays(episodes, keys - unmet, stream.earliest, stream.latest, "counted")

    def _episodes(self, key: tuple[str, ...]) -> list[Episode]:
        return [one for name, own in self.labels.items() if self.keys[name.name] == key for one in own]

    def _note_strays(self, episodes: list[Episode], keys: set[Key], first: int, last: int, fate: str) -> None:
        if unknown := [one.key for one in episodes if one.key not in keys]:
            labels = counted(len(unknown), "label")
            self.notes.append(f"{fate} {labels} with a key that no event has, such as {_shown(unknown[0])}")
        if outside := sum(one.key in keys and (one.end < first or one.start > last) for one in episodes):
            self.notes.append(f"{fate} {counted(outside, 'label')} outside the time of the events")

    def giveaways(self, events: Keyed) -> list[str]:
        """Fields that leak the labels: most events lack them, and in the others they hold a label's name."""
        if self.label_field:
            return [self.label_field]
        names, sample, found = {one.name for one in self.labels}, _sample(events), []
        for field in _fields(sample):
            seen = {type_name(event.get(field)) for event in sample}
            if None in seen and len(seen) > 1 and seen - {None} <= names:
                self.notes.append(f"the field {quoted(field)} holds the labels' names, so it was not used")
                found.append(field)
        return found
