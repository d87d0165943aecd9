"""The questions that a model can ask about a `Situation`, in the order of its `answers`."""

from typing import Final

# The most events of a key that a model can look back on.
MOST_ORDER: Final = 8

QUESTIONS: Final = [
    "stages",
    "completed",
    "left",
    "age",
    "since",
    "gap",
    *(f"event {back}" for back in range(1, MOST_ORDER + 1)),
]
# The positions of the answers that are durations, and of the first that is a symbol. The others are categories.
DURATIONS: Final = range(2, 6)
SYMBOLS: Final = 6
