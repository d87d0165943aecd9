"""What goes wrong with events."""


class EventError(ValueError):
    """An event, or a file of events, cannot be read."""


def quoted(value: object) -> str:
    """`value` as a message shows it: cut short, with control characters spelt out."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
