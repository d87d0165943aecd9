"""The shapes of requests and answers, from which the OpenAPI schema is made."""

from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from ..settings import MAX_PAGE

Time = Annotated[int | float | str, Field(description="A number of time units, or ISO 8601.")]
Record = dict[str, Any]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Names = Annotated[list[str], Field(default=[], max_length=100, description="Repeat it for several.")]
Conditions = Annotated[
    list[str], Field(default=[], max_length=100, description="VARIABLE:VALUE, as user:ann")
]


class Parameters(BaseModel):
    """A misspelt parameter is refused: ignoring it would give a wrong answer that looks right."""

    model_config = ConfigDict(extra="forbid")


NoParameters = Annotated[Parameters, Query()]


class Diagnostic(BaseModel):
    file: str
    line: int
    column: int
    severity: Literal["error", "warning"]
    message: str
    fix: str | None


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[Diagnostic] = Field([], description="Of rules that do not compile.")


class Recognition(BaseModel):
    chronicle: str
    args: list[Any]
    bindings: Record
    time: Time
    start: Time
    end: Time
    events: list[Record]
    counted: Any = None
    meta: Record | None = None
    merged: int | None = None
    probability: float | None = Field(None, description="Under --probability-field.")
    id: str = Field(description="The same across restarts and replays.")
    seq: int | None = Field(None, description="Its place in the output; a backtest's have none.")
    event_seqs: list[Any]
    retracted: bool = Field(False, description="Absent unless it is true.")


class State(BaseModel):
    state: str
    args: list[Any]
    value: Any
    start: Time
    end: Time | None
    probability: float | None = Field(None, description="Under --probability-field.")
    id: str


class Outcome(BaseModel):
    """What a request brought about."""

    recognized: int
    recognitions: list[Recognition] = Field(description="The first 100.")


class Rejection(BaseModel):
    index: int
    line: int | None = Field(description="Where the row starts in the body.")
    reason: str
    text: str | None = Field(description="The row's first 200 characters.")


class Receipt(Outcome):
    notes: list[str] = Field([], description="On what may have been meant otherwise; absent if nothing.")
    accepted: int
    duplicates: int
    late: int
    too_old: int = Field(description="Late, and stored, but older than the log can judge.")
    ahead: int = Field(description="Accepted, but so far ahead of the others that they moved no clock.")
    stamped: int = Field(description="Given the time of their arrival.")
    first_seq: int | None
    rejected: list[Rejection]


class StoredEvent(BaseModel):
    seq: int
    type: str
    time: Time
    retracted: bool
    event: Record


class StoredEvents(BaseModel):
    events: list[StoredEvent]
    next: int | None = Field(description="Pass it as `before` for the next page.")


class RejectedEvent(BaseModel):
    seq: int
    received: str
    reason: str
    event: Any


class RejectedEvents(BaseModel):
    rejected: list[RejectedEvent]
    next: str | None


class Retraction(Outcome):
    retracted: int = Field(description="The event's seq.")


class Retractions(Outcome):
    retracted: int = Field(description="How many events.")
    too_old: int = Field(description="How many could no longer be retracted.")


class ClockMove(Parameters):
    time: Time
    force: bool = False


class ClockMoved(Outcome):
    watermark: Time


class Recognitions(BaseModel):
    recognitions: list[Recognition]
    next: str | None = Field(description="Pass it as `after` for the next page.")
    notes: list[str] = Field([], description="On names that may be misspelt; absent if nothing.")


class Forgotten(BaseModel):
    deleted: int


class Wait(BaseModel):
    statement: str
    line: int
    from_: Time | None = Field(alias="from")
    until: Time | None


class Instance(BaseModel):
    chronicle: str
    bindings: Record
    events: list[Record]
    waiting_for: list[Wait]
    deadline: Time | None


class Instances(BaseModel):
    instances: list[Instance]
    now: Time | None = Field(description="The present of the stream.")
    notes: list[str] = Field([], description="On names that may be misspelt; absent if nothing.")
    more: bool
    watermark: Time | None


class States(BaseModel):
    states: list[State]
    notes: list[str] = Field([], description="On names that may be misspelt; absent if nothing.")
    more: bool
    since: Time | None = Field(description="The range that was asked for, as it was understood.")
    until: Time | None
    watermark: Time | None


class Chronicle(BaseModel):
    name: str
    file: str
    horizon: int | float | None = Field(description="In time units; null if unbounded.")
    delay: int | float | None
    suspended: str | None = Field(description="Why, if it is past its budget.")
    private: bool


class RuleFile(BaseModel):
    file: str
    chronicles: list[Chronicle]
    states: list[str]
    off: list[str] = Field(description="Those of its rules that are switched off.")
    private: list[str] = Field(description="Those of its rules that are private.")
    warnings: list[Diagnostic]


class Upload(RuleFile, Outcome):
    watermark: Time | None


class Uploads(Outcome):
    files: list[RuleFile]
    removed: list[str] = Field(description="The files of the `folder` that the upload lacked.")
    watermark: Time | None


class RuleFiles(BaseModel):
    files: list[RuleFile]
    chronicles: list[Chronicle]


class Table(BaseModel):
    name: str
    rows: int


class Tables(BaseModel):
    tables: list[Table]


class Difference(BaseModel):
    count: int
    results: list[Record] = Field(
        description="Up to the limit, each with only its name, arguments and times."
    )


class Backtest(BaseModel):
    events: int
    counts: dict[str, int]
    recognized: int
    recognitions: list[Recognition]
    states: list[State]
    pending: int = Field(description="Instances that have their events, and wait only for the watermark.")
    suspended: dict[str, str]
    stopped: list[str] = Field(
        description="Those of the suspended rules that ignored all events, not only some keys."
    )
    warnings: list[Diagnostic]
    added: Difference | None = Field(None, description="With `compare`, as are `lost` and `conflicts`.")
    lost: Difference | None = None
    conflicts: list[str] | None = Field(None, description="Why an upload with `strict` would be refused.")


class RuleUsage(BaseModel):
    name: str
    seconds: float
    bytes: int = Field(description="An estimate, of what is in memory.")
    instances: int = Field(description="Those in memory.")


class RuleUsages(BaseModel):
    rules: list[RuleUsage]


class SetAside(BaseModel):
    """A key that a rule ignores for a while, because it is past its budget."""

    chronicle: str
    key: Any = Field(description="It is null for a rule that has no keys.")
    since: Time | None
    until: Time | None


class Health(BaseModel):
    """Where tokens are in use, a caller that may not read gets only `status`."""

    status: Literal["ok", "degraded"]
    problems: list[str] | None = Field(None, description="Why it is degraded.")
    watermark: Time | None = None
    clock: Literal["auto", "events", "wall"] | None = None
    history: bool | None = None
    time_unit: str | None = Field(None, description="What a time counts, if it is a number.")
    events: int | None = None
    announced: int | None = None
    revising: bool | None = None
    suspended: dict[str, str] | None = None
    stopped: list[str] | None = Field(
        None, description="The suspended rules that ignore all events, not only some keys."
    )
    set_aside: list[SetAside] | None = None
    rules_version: str | None = Field(None, description="Changes whenever `GET /rules` may have.")
    read_only: bool | None = Field(None, description="Whether the caller's token can change nothing.")
