"""Quotes text from the data, so that it cannot be read as part of a rule's syntax."""

import re
from decimal import Decimal

from chronicle.events.error import EventError, quoted
from chronicle.events.time import DURATIONS, format_duration

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SPECIAL = re.compile("or|and|not|in|where|oo|inf|after|through|before|last|start|end")
_LONGEST = 200


def can_quote(value: object) -> bool:
    """Whether a rule can hold the value. The language has no escapes for a line break, or for both kinds of quote."""
    if not isinstance(value, str):
        return isinstance(value, (int, float)) and abs(value) < 1e99
    return 0 < len(value) <= _LONGEST and value.isprintable() and not ('"' in value and "'" in value)


def text(value: object) -> str:
    """A constant in a condition, where a bare word could be a time point."""
    if not can_quote(value):
        raise EventError(f"{quoted(value)} cannot be written in a rule; rename it")
    if isinstance(value, str):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return f'"{value}"' if "e" in str(value) else str(value)


def number(value: float) -> str:
    return f"{Decimal(repr(value + 0)).normalize():f}"


def word(value: object) -> str:
    """A name or a constant in a pattern."""
    plain = isinstance(value, str) and _WORD.fullmatch(value) and not _SPECIAL.fullmatch(value)
    return str(value) if plain else text(value)


def path(field: str) -> str:
    return field if all(part and word(part) == part for part in field.split(".")) else text(field)


def variable(field: str, taken: set[str]) -> str:
    """A new variable that is named after a field."""
    stem = re.sub(r"[^a-z0-9]+", "_", field.lower()).strip("_")
    name = stem = stem if stem[:1].isalpha() else f"v{stem}"
    count = 1
    while name in taken:
        name = f"{stem}{(count := count + 1)}"
    taken.add(name)
    return name


def duration(nanoseconds: int, unit: int, dated: bool) -> str:
    """Where times are dates, a duration has its unit, so that the rule does not depend on --time-unit."""
    if not (dated and nanoseconds):
        return format_duration(nanoseconds, unit)
    name, size = next((name, size) for name, size in DURATIONS.items() if nanoseconds % size == 0)
    return f"{nanoseconds // size}{name}"


def words(code: str) -> list[str]:
    return _WORD.findall(code)
