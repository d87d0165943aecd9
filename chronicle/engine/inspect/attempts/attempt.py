"""A choice of events, whole or not, and the verdict of each statement on it."""

from dataclasses import dataclass, field
from typing import Literal

from chronicle.compiler import model as m
from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.buffer import Entry, same_event
from chronicle.engine.results.recognition import Recognition
from chronicle.events.event import Event
from chronicle.language.diagnostics import Place

# The cost of each kind of verdict: how far it leaves a choice from being recognized.
# A failure adds its `gap`, which is below 1.
UNDECIDED = 0.01
DROPPED = 0.1
FAILED = 1.0
AWAITED = 1.9
ABSENT = 2.0

Status = Literal["met", "failed", "waiting", "untried"]
# The earliest and the latest time, both included.
Window = tuple[int, int]


@dataclass(frozen=True)
class Conflict:
    """The event at `index` disagrees with the others about `variable`; or, with None, it is used twice.

    Only `next` and `previous` lead to this, since they take the nearest event whether it fits or not.
    """

    index: int
    variable: str | None


@dataclass(frozen=True)
class Endpoint:
    """The time of the chosen event at `index`, or its `start`."""

    point: str
    time: int
    index: int
    start: bool


@dataclass(frozen=True)
class BrokenBound:
    """`later` came more than `bound` fine units after `earlier`. The statements at `places` make that bound."""

    earlier: Endpoint
    later: Endpoint
    bound: int
    places: list[Place]


@dataclass(frozen=True)
class PointLimit:
    """A statement that confines a movable time point. `late` says that it is easiest to meet if the point is late."""

    statement: m.Count | m.Hold | m.Aggregate
    point: str
    late: bool


@dataclass(frozen=True)
class PolicyEffect:
    """Why a policy drops a choice. With no `policy`, the policies have not yet decided."""

    policy: Literal["warmup", "cooldown", "consume", "merge"] | None
    # The recognition that was kept instead, if it was recorded.
    rival: Recognition | None = None
    # For `consume`: the event that the rival took.
    event: Event | None = None
    # For `warmup`: how old the stream was.
    age: int = 0


@dataclass(frozen=True)
class Verdict:
    """How one statement fared. `subject` is the statement in the model, or one of the records above."""

    place: Place
    status: Status
    subject: object
    cost: float = 0.0
    # When a verdict that waits will be known.
    until: int | None = None


@dataclass
class Attempt:
    # The event chosen for each `event` statement, in the order written, or None if none was found.
    entries: list[Entry | None]
    # Where each event was looked for.
    windows: dict[int, Window] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    values: Values = field(default_factory=dict)
    # The movable time points, if they have values.
    free: list[int] | None = None
    # Its time, had it been recognized.
    instant: int | None = None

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
    def outcome(self) -> Literal["recognized", "pending", "dropped", "missed"]:
        if (obstacle := self.obstacle) is None:
            return "recognized"
        return (
            "pending" if obstacle.status == "waiting" else "dropped" if obstacle.cost == DROPPED else "missed"
        )

    def takes(self, entry: Entry) -> bool:
        return any(same_event(entry, one) for one in self.taken)

    def event_keys(self) -> set[object]:
        """An identity for each of its events, to compare with those of another attempt."""
        return {event_key(entry) for entry in self.taken}

    def extent(self) -> Window:
        """From its first event to the last time that bears on it."""
        times = [entry.time for entry in self.taken] or [0]
        ends = [high for index, (_, high) in self.windows.items() if self.entries[index] is None]
        return min(times), max([*times, *ends, times[0] if self.instant is None else self.instant])


def gap(excess: float, scale: float) -> float:
    """From 0, for the narrowest of misses, toward 0.9."""
    return 0.9 * excess / (excess + scale) if excess > 0 else 0.0
