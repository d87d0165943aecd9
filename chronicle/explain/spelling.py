"""Finds an event of the key asked about that the rules passed over for a slip in its type, a field or the key."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from functools import cache

from chronicle.batch.hints import fields_read
from chronicle.events.event import Event, Row, is_wanted
from chronicle.events.fields import TIME_FIELDS, TYPE_FIELDS
from chronicle.events.time import FOREVER
from chronicle.events.values import canonical
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.near import loosely
from chronicle.explain.words.phrases import backquoted, value
from chronicle.language.diagnostics import closest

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
        self._fields = fields_read(needed)
        self._keys = list(rerun.question.where.values())
        # What some rule reads is no slip.
        types, fields = rules.types or (), {*fields_read(rules), *TIME_FIELDS, *TYPE_FIELDS}
        self._type_meant = cache(lambda type: None if type in types else _meant(type, needed.types or ()))
        self._field_meant = cache(lambda name: None if name in fields else _meant(str(name), self._fields))
        self._key_meant = cache(self._key_like)

    def found(self) -> Iterator[tuple[Event, str]]:
        strangers: list[tuple[Event, str, object, object]] = []
        for event in self._events():
            # A row's record would load every column.
            names = event.sheet.names if isinstance(event, Row) else event.record()
            slips = {
                name: meant
                for name in names
                if (meant := self._field_meant(name)) and event.get(meant) is None and name in event.record()
            }
            values = {name: canonical(event.get(name)) for name in [*self._fields, *slips]}
            if not any(one in self._keys for one in values.values()):
                strangers += [
                    (event, name, one, key)
                    for name, one in values.items()
                    if isinstance(one, str) and (key := self._key_meant(one)) is not None
                ]
            elif not self._is_read(event):
                yield event, f"may be meant as {backquoted(self._type_meant(event.type) or '')}"
            else:
                yield from ((event, f"has `{name}`, not `{meant}`") for name, meant in slips.items())
        # A similar key that keeps coming is just another key.
        counts = Counter(one for _, _, one, _ in strangers)
        for event, name, one, key in strangers:
            if counts[one] == 1 or loosely(one) == loosely(key):
                yield event, f"has the `{name}` {value(one)}, not {value(key)}"

    def _events(self) -> deque[Event]:
        events: deque[Event] = deque(maxlen=_EXAMINED)
        for batch, watermark in self._history.steps(None):
            events.extend(one for one in batch.events if self._is_read(one) or self._type_meant(one.type))
            if FOREVER > watermark >= self._history.enough:
                break
        return events

    def _is_read(self, event: Event) -> bool:
        return self._types is None or is_wanted(event.type, self._types)

    def _key_like(self, text: str) -> object:
        """The key asked about that `text` is a slip for. Keys that differ in their digits, as p4 and p5, are two."""
        for key in self._keys:
            if loosely(text) == loosely(key) or (
                isinstance(key, str) and _DIGITS.findall(text) == _DIGITS.findall(key) and _meant(text, [key])
            ):
                return key
        return None


def _meant(word: str, known: Collection[str]) -> str | None:
    """Stricter than "did you mean", since it goes into the headline: `login_failed` is no slip for `login`."""
    alike = [name for name in known if abs(len(name) - len(word)) <= 2]
    return closest(word, alike) if word.isprintable() else None
