"""Times, durations, values, events and patterns, as they stand in a sentence."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Literal

from chronicle.compiler import model as m
from chronicle.compiler.rewriting.hidden import HIDDEN
from chronicle.engine.inspect import Change, DerivedEvent, Values
from chronicle.events.event import Event, types_of
from chronicle.events.fields import TIME_FIELDS, TYPE_FIELDS
from chronicle.events.time import DURATIONS, SECOND, UNITS, format_bound, format_time
from chronicle.events.values import printed
from chronicle.explain.answer import CitedEvent, FormattedTime

_PLAIN = re.compile(r"[\w.:/@+-]+")
_LONGEST_VALUE = 60
_MOST_FIELDS = 8
_LONGEST_FIELDS = 70
_NOT_SHOWN = {*TIME_FIELDS, *TYPE_FIELDS, "events"}


class Phrases:
    def __init__(self, unit: int, dated: bool, read: Collection[str]) -> None:
        self.unit = unit
        self.dated = dated
        # The fields that the rules read.
        self.read = read

    def formatted(self, time: int | None) -> FormattedTime | None:
        return None if time is None else format_bound(time, self.unit, self.dated)

    def time(self, time: int) -> str:
        return "ever" if (formatted := self.formatted(time)) is None else str(formatted)

    def window(self, low: int, high: int) -> tuple[FormattedTime | None, FormattedTime | None]:
        return self.formatted(low), self.formatted(high)

    def span(self, low: int, high: int) -> str:
        first, last = self.window(low, high)
        if first is None:
            return "at any time" if last is None else f"up to {last}"
        if last is None:
            return f"from {first} on"
        return f"at {first}" if first == last else f"between {first} and {last}"

    def duration(self, duration: int, beside: int = 0) -> str:
        """In the rule's time unit while it, and the one that it stands `beside`, are short."""
        if max(abs(duration), abs(beside)) < 300 * self.unit or abs(duration) < 60 * SECOND:
            name = next(name for name, size in UNITS.items() if size == self.unit)
            return f"{Decimal(duration) / self.unit:f} {name}"
        left, parts = abs(duration), []
        for name in ("d", "h", "min"):
            count, left = divmod(left, DURATIONS[name])
            parts += [f"{count} {name}"] if count else []
        parts += [f"{Decimal(left) / SECOND:f} s"] if left else []
        return "-" * (duration < 0) + " ".join(parts)

    def mention(self, event: Event) -> str:
        return f"{backquoted(event.type)} at {self.time(event.time)}"

    def event(self, event: Event) -> str:
        """With its fields, and what it was made from."""
        if isinstance(event, Change):
            old = f"from {value(event.old)} " if event.old is not None else ""
            whose = f"{value(event.args)} " if event.args else ""
            return f"{self.mention(event)}: {whose}changed {old}to {value(event.new)}"
        left_out = _NOT_SHOWN | ({"start"} if isinstance(event, DerivedEvent) else set())
        fields = {name: one for name, one in event.record().items() if str(name).lower() not in left_out}
        if isinstance(event, DerivedEvent) and (len(fields) > 1 or not fields.get("args")):
            fields.pop("args", None)
        text = self.mention(event) + (f" ({self._fields(dict(flattened(fields)))})" if fields else "")
        if isinstance(event, DerivedEvent) and event.evidence:
            text += ", from " + listed([self.mention(one) for one in event.evidence])
        return text

    def _fields(self, fields: Mapping[str, object]) -> str:
        """Those that the rules read, and the others too if the line stays short."""
        read = {name: one for name, one in fields.items() if name in self.read}
        if len(read) in (0, len(fields)) or len(pairs(fields)) <= _LONGEST_FIELDS:
            return pairs(fields)
        return f"{pairs(read)}, ..."

    def cite(
        self, role: Literal["taken", "counted", "spoiler", "near"], event: Event, why: str = ""
    ) -> CitedEvent:
        text = self.event(event) + (f": {why}" if why else "")
        return CitedEvent(
            role, event.type, format_time(event.time, self.unit, self.dated), event.record(), text
        )


def flattened(fields: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, one in fields.items():
        if isinstance(one, dict) and one:
            yield from flattened(one, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", one


def value(given: object) -> str:
    """Text that could be mistaken, or could disturb a terminal, is quoted and escaped."""
    given = printed(given)
    if isinstance(given, list):
        return f"[{', '.join(map(value, given[:_MOST_FIELDS]))}{', ...' * (len(given) > _MOST_FIELDS)}]"
    if isinstance(given, float):
        return f"{given:.12g}"
    if isinstance(given, str) and _PLAIN.fullmatch(given):
        text = given
    else:
        text = json.dumps(given, ensure_ascii=False, default=str)
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:200])
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def pairs(values: Mapping[str, object]) -> str:
    shown = [f"{value(name)}={value(one)}" for name, one in list(values.items())[:_MOST_FIELDS]]
    return ", ".join(shown + ["..."] * (len(values) > _MOST_FIELDS))


def with_values(values: Mapping[str, object], word: str = "with") -> str:
    return f" {word} {pairs(values)}" if values else ""


def backquoted(type: str) -> str:
    type = ", ".join(types_of(type))
    return f"`{type if type.isprintable() and len(type) <= _LONGEST_VALUE else value(type)}`"


def kinds(pattern: m.Pattern) -> str:
    """What a pattern's events are called."""
    names = [
        "event"
        if side.type is None
        else "change of " * isinstance(side.source, m.Attribute) + backquoted(side.type)
        for side in pattern.sides
    ]
    return " or ".join(dict.fromkeys(names))


def reads_hidden(pattern: m.Pattern) -> bool:
    """Whether it reads a state that the compiler made for a part of a formula."""
    return HIDDEN in (pattern.sides[0].type or "")


def keys_of(pattern: m.Pattern, values: Values) -> Values:
    return {name: values[name] for name in pattern.keys if name in values}


def listed(items: Iterable[object], most: int = 5) -> str:
    texts = list(map(str, items))
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most} more"
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def how_often(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
