"""What goes wrong with events."""

_MOST_BAD_ROWS = 10_000


class EventError(ValueError):
    """An event, or a file of events, cannot be read."""


class Junk(EventError):
    """A request has almost only bad rows."""


def check_not_junk(bad: int, good: int, first: str) -> None:
    """Give up early, since saying what is wrong with each of a million rows would take seconds."""
    if bad > _MOST_BAD_ROWS and bad > 9 * good:
        raise Junk(f"more than {_MOST_BAD_ROWS:,} rows are bad, and few or none good; the first: {first}")


def quoted(value: object) -> str:
    """`value` as a message shows it: cut short, with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
