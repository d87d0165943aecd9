"""Finds an event of the key asked about that the rules passed over for a slip in its type, a field or a value."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from chronicle.batch.hints import fields_read, input_slots
from chronicle.compiler import Rules
from chronicle.compiler.model import Field
from chronicle.engine import FieldReader
from chronicle.events.event import Event, Row, is_wanted
from chronicle.events.fields import TIME_FIELDS, TYPE_FIELDS
from chronicle.events.time import FOREVER
from chronicle.events.values import canonical
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.near import loosely
from chronicle.explain.words.phrases import backquoted, flattened, value
from chronicle.language.diagnostics import closest
from chronicle.language.syntax import Constant

# Of the events that have one of the rules' types, or nearly, the last so many are examined.
_EXAMINED = 100_000
_DIGITS = re.compile(r"\d+")


def misspelling(rerun: Rerun) -> str | None:
    """The slip that is nearest to the time asked about, in words."""
    slips = _Slips(rerun).found()
    nearest = min(slips, key=lambda slip: abs(slip[0].time - rerun.question.focus), default=None)
    return nearest and f"{rerun.phrases.mention(nearest[0])} {nearest[1]}"


class _Slips:
    def __init__(self, rerun: Rerun) -> None:
        rules, needed = rerun.history.rules, rerun.needed
        self._history = rerun.history
        self._types = needed.types
        self._readers = {name: _reader(name) for name in fields_read(needed)}
        outer = {name.partition(".")[0] for name in self._readers if "." in name}
        self._is_outer = cache(lambda name: name in outer or bool(_meant(str(name), outer)))
        self._keys = list(rerun.question.where.values())
        # What some rule reads is no slip.
        types, fields = rules.types or (), {*fields_read(rules), *TIME_FIELDS, *TYPE_FIELDS}
        texts, wanted = _texts(rules), _texts(needed)
        self._type_meant = cache(lambda type: None if type in types else _meant(type, needed.types or ()))
        self._field_meant = cache(
            lambda name: None if name in fields else _path_meant(str(name), self._readers)
        )
        self._key_meant = cache(lambda text: _value_meant(text, self._keys))
        self._text_meant = cache(
            lambda name, text: None if text in texts[name] else _value_meant(text, sorted(wanted[name]))
        )

    def found(self) -> Iterator[tuple[Event, str]]:
        strangers: list[tuple[Event, str, object, object]] = []
        counts: Counter[str] = Counter()
        for event in self._events():
            slips = dict(self._field_slips(event))
            values = {name: canonical(read(event)) for name, read in self._readers.items()}
            values |= {name: canonical(_reader(name)(event)) for name in slips}
            is_own = any(one in self._keys for one in values.values())
            for name, one in values.items():
                if isinstance(one, str):
                    counts[one] += 1
                    if (meant := self._text_meant(name, one) if is_own else self._key_meant(one)) is not None:
                        strangers.append((event, name, one, meant))
            if is_own and not self._is_read(event):
                yield event, f"may be meant as {backquoted(self._type_meant(event.type) or '')}"
            elif is_own:
                yield from ((event, f"has `{name}`, not `{meant}`") for name, meant in slips.items())
        # A similar value that keeps coming is just another value.
        for event, name, one, meant in strangers:
            if counts[str(one)] == 1 or loosely(one) == loosely(meant):
                yield event, f"has the `{name}` {value(one)}, not {value(meant)}"

    def _field_slips(self, event: Event) -> Iterator[tuple[str, str]]:
        """Each of the event's fields that is nearly one that it lacks, with that one."""
        # A row's record would load every column.
        fields = event.sheet.names if isinstance(event, Row) else event.record()
        outer = {name: event.get(name) for name in fields if self._is_outer(name)}
        for name in [*fields, *dict(flattened(outer))]:
            meant = self._field_meant(name)
            if meant and self._readers[meant](event) is None and _reader(name)(event) is not None:
                yield name, meant

    def _events(self) -> deque[Event]:
        events: deque[Event] = deque(maxlen=_EXAMINED)
        for batch, watermark in self._history.steps(None):
            events.extend(one for one in batch.events if self._is_read(one) or self._type_meant(one.type))
            if FOREVER > watermark >= self._history.enough:
                break
        return events

    def _is_read(self, event: Event) -> bool:
        return self._types is None or is_wanted(event.type, self._types)


def _reader(name: str) -> Callable[[Event], object]:
    return FieldReader(Field(str(name), None)).read


def _texts(rules: Rules) -> defaultdict[str, set[str]]:
    """The texts that patterns ask of each field."""
    texts = defaultdict(set)
    for field, term in (slot for side in rules.sides() for slot in input_slots(side)):
        if field.name and isinstance(term, Constant) and isinstance(term.value, str):
            texts[field.name].add(term.value)
    return texts


def _value_meant(text: str, wanted: Iterable[object]) -> object:
    """The value that `text` is a slip for. Values that differ in their digits, as p4 and p5, are two."""
    for one in wanted:
        if loosely(text) == loosely(one) or (
            isinstance(one, str) and _DIGITS.findall(text) == _DIGITS.findall(one) and _meant(text, [one])
        ):
            return one
    return None


def _path_meant(path: str, known: Iterable[str]) -> str | None:
    """A nested name is judged part by part: `source.as` is no slip for `source.ip`."""
    parts = path.split(".")
    alike = [
        name
        for name in known
        if name.count(".") != path.count(".")
        or all(
            one == other or _meant(one, [other]) for one, other in zip(parts, name.split("."), strict=True)
        )
    ]
    return _meant(path, alike)


def _meant(word: str, known: Collection[str]) -> str | None:
    """Stricter than "did you mean", since it goes into the headline: `login_failed` is no slip for `login`."""
    alike = [name for name in known if abs(len(name) - len(word)) <= 2]
    return closest(word, alike) if word.isprintable() else None
