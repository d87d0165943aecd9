"""What an explanation is made of. Times are written in the same form as those of the input."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from chronicle.engine.inspect import Status
from chronicle.events.values import printed
from chronicle.language.diagnostics import Place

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
    # Where it looked, with None for an open end.
    window: tuple[FormattedTime | None, FormattedTime | None] | None = None
    # The explanations of the rules that it reads.
    because: list[Explanation] = field(default_factory=list)


def headed(rows: list[Statement], did: str) -> list[Statement]:
    """The statements, with what they did to a state put before the first one's detail."""
    rows[0].detail = f"{did}: {rows[0].detail}"
    return rows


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
    # Set only where events are uncertain.
    probability: float | None = None

    @staticmethod
    def of(
        place: Place,
        outcome: Outcome,
        summary: str,
        values: Mapping[str, Any],
        statements: list[Statement],
        start: FormattedTime | None = None,
        time: FormattedTime | None = None,
        probability: float | None = None,
    ) -> Account:
        """About the rule that is written at `place`. Its variables' `values` may be canonical."""
        bindings = {name: printed(one) for name, one in values.items()}
        return Account(
            outcome, summary, place.file, place.line, bindings, start, time, statements, probability
        )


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
    # How many recognitions or intervals the question is about.
    count: int
    results: list[Account]
    misses: list[Account]
    reasons: list[Reason]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        from chronicle.explain.words.layout import lines

        return "\n".join(lines(self))
