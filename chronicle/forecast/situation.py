"""All that a forecast is made from: how one key of one chronicle stands at one time."""

from typing import Any, Final

from chronicle.forecast.instances import Key

MOST_ORDER: Final = 8

# What a model can ask about. The first two are categories, the next four durations, and the rest symbols.
QUESTIONS: Final = [
    "stages",  # which stages have an open instance
    "completed",  # whether the key was recognized since the leading instance got its last event
    "left",  # until the leading instance's deadline
    "age",  # since its last event
    "since",  # since the key's last recognition
    "gap",  # between the key's last two events; or, in silence, since the last
    *(f"event {back}" for back in range(1, MOST_ORDER + 1)),
]
DURATIONS: Final = range(2, 6)
LEFT: Final = 2
SYMBOLS: Final = 6


class Situation:
    """The *leading* instance is the one with the most events. Its window runs from `opens` to `answers[LEFT]`."""

    def __init__(
        self,
        key: Key,
        args: list[Any],
        time: int,
        stage: str,
        silent: bool,
        opens: int,
        answers: tuple[Any, ...],
    ) -> None:
        self.key = key
        self.args = args
        self.time = time
        self.stage = stage  # which alternative the leading instance is of, and how many events it has
        self.silent = silent  # the key has no event at this time: only the clock has run
        self.opens = opens
        self.answers = answers
        self.next: str | None = None  # the type of the key's next event, once that has come
        self.wait: int | None = None  # in history: until the key's next recognition, if that came in time
