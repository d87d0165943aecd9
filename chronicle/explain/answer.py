"""What an explanation is made of. Times are formatted as the input formatted them."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from chronicle.engine.inspect import Status

FormattedTime = int | float | str
Outcome = Literal["recognized", "held", "pending", "dropped", "missed"]


@dataclass
class CitedEvent:
    """An event that bears on a statement."""

    role: Literal["taken", "counted", "spoiler", "near"]
    type: str
    time: FormattedTime
    event: dict[str, Any]
    text: str


@dataclass
class Statement:
    """How one statement of a rule fared."""

    line: int
    statement: str
    status: Status
    detail: str = ""
    events: list[CitedEvent] = field(default_factory=list)
    window: tuple[FormattedTime | None, FormattedTime | None] | None = (
        None  # where it looked; None for an open end
    )
    because: list[Explanation] = field(default_factory=list)  # of the rules that it reads


@dataclass
class Account:
    """One recognition, interval of a state, or miss."""

    outcome: Outcome
    summary: str
    file: str
    line: int
    bindings: dict[str, Any]
    start: FormattedTime | None
    time: FormattedTime | None
    statements: list[Statement]
    probability: float | None = None  # only where events are uncertain


@dataclass
class Reason:
    """How many of the misses that were examined went wrong first at this statement."""

    file: str
    line: int
    statement: str
    status: Status
    count: int


@dataclass
class Explanation:
    name: str
    summary: str
    count: int  # of the recognitions or intervals that the question is about
    results: list[Account]
    misses: list[Account]
    reasons: list[Reason]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        from chronicle.explain.words.layout import lines

        return "\n".join(lines(self))
