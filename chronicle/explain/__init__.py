"""Why a chronicle was, or was not, recognized.

This package owns the question, the choice of what to show, and the words. `rerun.py` runs the rules over the events
again, with a `Recorder` from `chronicle.engine.inspect`; for one key, over those that `selection.py` picks.
The recorder finds the choices of events that failed least, and gives a verdict for each statement.
`chronicles.py`, `states.py`, `alarms.py` and `beliefs.py` choose what to show for each kind of rule,
and `words/` writes it.

What must stay true: an explanation never disagrees with a run. So nothing here decides whether a statement holds.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from chronicle.batch import until_in
from chronicle.batch.hints import fields_read
from chronicle.compiler import Rules
from chronicle.engine import Budget, Uncertainty
from chronicle.events.advice import advising_keywords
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
    stream = Stream.of(events, rules.unit, rules=rules, **field_options)
    # Read the events first: they may settle how a date in the question is read.
    stream.runs()
    with advising_keywords():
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
