"""A choice of events, whole or not, and the verdict of each statement on it."""

from dataclasses import dataclass, field

from chronicle.engine.matching.buffer import Entry
from chronicle.explain.answer import Outcome, Status
from chronicle.explain.question import Values
from chronicle.language.diagnostics import Place

# How far from a recognition each kind of verdict leaves a choice. A failure adds its gap, which is below 1.
UNDECIDED = 0.01
DROPPED = 0.1
FAILED = 1.0
AWAITED = 1.9
ABSENT = 2.0

Window = tuple[int, int]


@dataclass
class Verdict:
    """`subject` is the statement, or what the wording needs to know of why it failed."""

    place: Place
    status: Status
    subject: object
    cost: float = 0.0
    until: int | None = None  # when a verdict that waits will be known


@dataclass
class Attempt:
    entries: list[Entry | None]  # in the order written
    windows: dict[int, Window] = field(default_factory=dict)  # where each event was looked for
    verdicts: list[Verdict] = field(default_factory=list)
    values: Values = field(default_factory=dict)
    free: list[int] | None = None  # the movable points, if they have values
    instant: int | None = None  # its time, had it been recognized

    @property
    def cost(self) -> float:
        return sum(verdict.cost for verdict in self.verdicts)

    @property
    def taken(self) -> list[Entry]:
        return [entry for entry in self.entries if entry is not None]

    @property
    def obstacle(self) -> Verdict | None:
        """The verdict that most stands in its way."""
        against = [one for one in self.verdicts if one.status in ("failed", "waiting")]
        return min(against, key=lambda one: (one.status != "failed", one.place.start), default=None)

    @property
    def outcome(self) -> Outcome:
        if (obstacle := self.obstacle) is None:
            return "recognized"
        return (
            "pending" if obstacle.status == "waiting" else "dropped" if obstacle.cost == DROPPED else "missed"
        )

    def extent(self) -> Window:
        """From its first event to the last time that bears on it."""
        times = [entry.time for entry in self.taken] or [0]
        ends = [high for index, (_, high) in self.windows.items() if self.entries[index] is None]
        return min(times), max([*times, *ends, times[0] if self.instant is None else self.instant])


def gap(excess: float, scale: float) -> float:
    """From 0, for the narrowest of misses, toward 0.9."""
    return 0.9 * excess / (excess + scale) if excess > 0 else 0.0
