"""The features of a `Situation`: all that a model can ask about it."""

from datetime import datetime, tzinfo
from typing import Final

from chronicle.engine.inspect import Outline, Situation
from chronicle.events.time import SECOND

# The most events of a key that a model can look back on.
MOST_ORDER: Final = 8
# The positions of the answers that are durations, and of the first that is a symbol.
DURATIONS: Final = range(2, 6)
SYMBOLS: Final = 6

EVENTS: Final = ["last event", *[f"event {back} back" for back in range(2, MOST_ORDER + 1)]]
HOURS: Final = ["hour of the day", "hour of the deadline"]
DAYS: Final = ["day of the week", "day of the deadline"]
# The names of durations start with one of these.
TIMES: Final = ("time since ", "time until ", "time between ")
_ANSWERS: Final = [
    "open stages",
    "already recognized",
    "time until the deadline",
    "time since the last step",
    "time since the last recognition",
    "time between events",
    *EVENTS,
]
TIMER: Final = "time until the timer can fire"
# What the rule and the order of events say.
STRUCTURE: Final = [*_ANSWERS, "stage", "silent", "time until the window", TIMER]
DATE: Final = "date of the forecast"


def feature_names(outline: Outline) -> dict[str, int]:
    """Where each is among a situation's values. A field cannot take the name of another feature."""
    own = [*STRUCTURE, DATE, HOURS[0], DAYS[0], HOURS[1], DAYS[1]]
    facts = {name: len(own) + at for at, name in enumerate(outline.names)}
    return facts | {name: at for at, name in enumerate(own)}


def feature_values(situation: Situation, within: int, zone: tzinfo) -> list[object]:
    """Days count from 1 on Monday. The deadline is the instance's, or the forecast's if that is earlier."""
    values: list[object] = list(situation.answers)
    values.extend(
        [situation.stage, situation.silent, max(0, situation.opens), situation.earliest, situation.time]
    )
    for time in [situation.time, situation.time + min(situation.closes, within)]:
        moment = datetime.fromtimestamp(time // SECOND, zone)
        values.extend([moment.hour + moment.minute / 60, moment.isoweekday()])
    values.extend(situation.facts)
    return values
