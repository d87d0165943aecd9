"""`chronicle explain`: why a chronicle was, or was not, recognized."""

import gc
import json
import sys
from enum import StrEnum
from typing import Annotated

from typer import BadParameter, Option

from chronicle.batch import until_in
from chronicle.cli.options import (
    BudgetFactor,
    EventOptions,
    EventPaths,
    RuleOptions,
    RulesPath,
    UncertaintyOptions,
    Until,
)
from chronicle.engine import Budget
from chronicle.events.error import EventError
from chronicle.explain import explain_stream
from chronicle.explain.question import QuestionError, ask


class ExplanationFormat(StrEnum):
    text = "text"
    json = "json"


def explain(
    rules: RulesPath,
    events: EventPaths,
    *,
    chronicle: Annotated[
        str | None, Option(metavar="NAME", help="The chronicle or state, if there is more than one.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Only for this value of a variable.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="What happened around this time.")] = None,
    until: Until = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="Show this many recognitions, and misses.")] = 3,
    format: Annotated[
        ExplanationFormat, Option(help="Text to read, or one JSON object.")
    ] = ExplanationFormat.text,
    budget: BudgetFactor = 1,
    compiling: RuleOptions,
    reading: EventOptions,
    doubting: UncertaintyOptions,
) -> None:
    """Tell how each statement of a chronicle was met, or which one failed in its nearest misses."""
    # The events are held to the end and form no cycles, so there is no garbage to collect.
    gc.disable()
    uncertainty = doubting.uncertainty(reading.skip_bad)
    compiled = compiling.load(rules)
    stream = reading.stream_for(events, compiled)
    try:
        question = ask(compiled, chronicle, _values(where or []), None, limit)
    except QuestionError as error:
        raise BadParameter(str(error), param_hint="--chronicle" + " or --where" * bool(where)) from None
    # Read the events first, since they may decide how a date is read.
    stream.runs()
    try:
        question.at = None if at is None else stream.decoder.given_time(at)
        last = until_in(stream, until)
    except EventError as error:
        raise BadParameter(str(error), param_hint="--at or --until") from None
    explanation = explain_stream(compiled, stream, question, last, Budget().times(budget), uncertainty)
    text = (
        str(explanation)
        if format == ExplanationFormat.text
        else json.dumps(explanation.to_dict(), default=str)
    )
    sys.stdout.buffer.write(text.encode(errors="backslashreplace") + b"\n")
    sys.stdout.flush()


def _values(conditions: list[str]) -> dict[str, object]:
    values: dict[str, object] = {}
    for condition in conditions:
        name, _, value = condition.partition("=")
        if not (name and value):
            raise BadParameter(f"write NAME=VALUE, not {condition!r}", param_hint="--where")
        values[name] = value
    return values
