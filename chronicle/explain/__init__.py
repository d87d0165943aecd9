"""Why a chronicle was, or was not, recognized.

The engine runs over the events as in any run (`rerun`), and its results are the only recognitions
there are. Beside it, a second set of the rule's working parts keeps what its patterns matched. From
each event that is in no recognition, `trial` seeks the choice of events that fails least, and asks
those parts for each statement's verdict. `words` adds the figures.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from chronicle.batch import until_in
from chronicle.batch.hints import fields_read
from chronicle.compiler import Rules
from chronicle.engine import Budget, Uncertainty
from chronicle.events.event import Batch
from chronicle.explain.answer import Account, Explanation, Statement
from chronicle.explain.hierarchy import answer_question
from chronicle.explain.question import History, Question, QuestionError, ask
from chronicle.readers import Stream
from chronicle.runtime.ending import last_watermarks
from chronicle.runtime.pushing import pushes

__all__ = ["Account", "Explanation", "QuestionError", "Statement", "explain"]


def explain(
    rules: Rules,
    events: Any,
    chronicle: str | None = None,
    *,
    where: Mapping[str, object] | None = None,
    at: object = None,
    until: object = None,
    limit: int = 3,
    budget: Budget | None = None,
    probability_field: str | None = None,
    threshold: float | None = None,
    **field_options: Any,
) -> Explanation:
    """Explain a chronicle or state, for the values in `where` and around the time `at`.

    `events`, `until` and the other options are those of `chronicle.recognize`.
    """
    question = ask(rules, chronicle, where or {}, None, limit)
    uncertainty = Uncertainty.of(probability_field, threshold)
    stream = Stream.of(events, rules.unit, **field_options)
    stream.runs()  # the events may settle how a date is read
    question.at = None if at is None else stream.decoder.given_time(at)
    last = until_in(stream, until)
    return explain_stream(rules, stream, question, last, budget or Budget(), uncertainty)


def explain_stream(
    rules: Rules,
    stream: Stream,
    question: Question,
    until: int | None,
    budget: Budget,
    uncertainty: Uncertainty | None,
) -> Explanation:
    def steps(types: frozenset[str] | None) -> Iterator[tuple[Batch, int]]:
        ends = last_watermarks(rules, stream.latest, until) if stream.count else []
        return pushes(rules, stream.batches(types), ends)

    history = History(rules, stream.decoder, steps, stream.types, budget, uncertainty)
    explanation = answer_question(lambda _: history, question)
    explanation.notes += stream.notes(fields_read(rules))
    return explanation
