"""Answers a question, and follows a failure down to the rules that it reads."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import StateInterval
from chronicle.engine.inspect import Values
from chronicle.explain import uncertain
from chronicle.explain.alarms import AlarmExplainer, timed_state
from chronicle.explain.answer import Explanation, Statement
from chronicle.explain.chronicles import explain_chronicle
from chronicle.explain.question import History, Question
from chronicle.explain.rerun import Rerun
from chronicle.explain.spelling import misspelling
from chronicle.explain.states import StateExplainer
from chronicle.language.syntax import Constant

# How many rules below the one asked about are explained. Each runs over the history again.
MOST_DESCENTS = 4


def answer_question(history_for: Callable[[Question], History], question: Question) -> Explanation:
    """`history_for` gives the events that bear on a question: this one, or one that it leads to."""
    descents = iter(range(MOST_DESCENTS))

    def answer(question: Question, above: tuple[str, ...]) -> Explanation:
        history, chain = history_for(question), (*above, question.name)

        def descend(row: Statement, pattern: m.Pattern, values: Values, at: int | None) -> None:
            for side in pattern.sides:
                for name, where in _makers(history.rules, side, values).items():
                    if name not in chain and next(descents, None) is not None:
                        row.because.append(answer(Question(name, where, at, limit=1), chain))

        rerun = Rerun(history, question)
        if isinstance(rule := rerun.rules[0], m.State):
            if (began := _began(rerun)) < history.since:
                history = replace(history_for(replace(question, at=began)), enough=history.enough)
                rerun = Rerun(history, question)
            timed = None if history.uncertainty else timed_state(history.rules, rule)
            explanation = StateExplainer(rule, rerun, _stay if timed else descend).explanation()
            if timed:
                AlarmExplainer(timed, rerun, descend).reword(explanation)
        else:
            explanation = explain_chronicle(rerun, descend)
        is_confirmed = question.at is not None and explanation.results and not explanation.misses
        if question.where and not (above or is_confirmed) and (slip := misspelling(rerun)):
            explanation.summary += f" Mind the spelling: {slip}."
        if history.uncertainty and not above:
            explanation.notes += [uncertain.NOTE, *rerun.engine.notes()]
        return explanation

    return answer(question, ())


def _stay(row: Statement, pattern: m.Pattern, values: Values, at: int | None) -> None:
    """Follows no failure down. An alarm's statements are replaced, so they must use up no descent."""


def _began(rerun: Rerun) -> int:
    """The start of the oldest interval that holds at the time asked about."""
    at = rerun.question.focus
    intervals = [one for one in rerun.results if isinstance(one, StateInterval)]
    return min((one.began for one in intervals if one.ended is None or one.ended > at), default=at)


def _makers(rules: Rules, side: m.Selector, values: Values) -> dict[str, Values]:
    """The rules that can make the events of a side, each with the values that the side asks of it."""
    makers: dict[str, Values] = {}
    for rule in rules.ordered:
        for made in _products(rule, side.type):
            makers.setdefault(rule.name, _asked(side, made, values))
    return makers


def _products(rule: m.Rule, type: str | None) -> Iterator[list[tuple[m.Field, str | None]]]:
    """For each way in which a rule makes events of a type: the variable that fills each field."""
    if isinstance(rule, m.State) and rule.name == type:
        yield [(m.Field(name, at), name) for at, name in enumerate(rule.fields)]
    elif isinstance(rule, m.Chronicle):
        if rule.name == type:
            yield [(m.Field(m.name_of(term), at), m.name_of(term)) for at, term in enumerate(rule.head)]
        for emit in rule.emits:
            if emit.type == type:
                yield [(field, m.name_of(term)) for field, term in emit.slots]


def _asked(side: m.Selector, made: list[tuple[m.Field, str | None]], values: Values) -> Values:
    where: Values = {}
    for field, term in side.slots:
        wanted = term.value if isinstance(term, Constant) else values.get(m.name_of(term) or "")
        for other, variable in made:
            same = field.name == other.name if field.position is None else field.position == other.position
            if same and variable and wanted is not None:
                where[variable] = wanted
    return where
