"""Explains a chronicle."""

from chronicle.engine import Recognition
from chronicle.explain import uncertain
from chronicle.explain.answer import Account, Explanation
from chronicle.explain.bodies import BodyExplainer, Descend
from chronicle.explain.misses import Misses, misses
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.phrases import backquoted, how_often, with_values


def explain_chronicle(rerun: Rerun, descend: Descend) -> Explanation:
    question, at = rerun.question, rerun.question.at
    explainers = [BodyExplainer(one, rerun, descend) for one in rerun.analyses]
    possible = [result for result in rerun.results if isinstance(result, Recognition)]
    uncertainty = rerun.history.uncertainty

    def accounts(recognitions: list[Recognition]) -> list[Account]:
        pairs = [(body, one) for one in recognitions for body in explainers if body.analysis.made(one)]
        return [body.recognition(one) for body, one in pairs if body.analysis.covers(one)]

    found = [one for one in possible if not uncertain.is_improbable(one, uncertainty)]
    exact = [one for one in found if one.instant == at]
    about = found if at is None else exact or [one for one in found if one.began <= at <= one.instant]
    results = accounts(about[-question.limit :] if at is None else about[: question.limit])
    near = Misses() if exact else misses(explainers, rerun)
    if uncertainty and not exact:
        improbable = uncertain.nearest(
            [one for one in possible if uncertain.is_improbable(one, uncertainty)], question
        )
        close = [one for one in improbable if at is None or one.began <= at <= one.instant]
        dropped = [uncertain.dropped(one, uncertainty) for one in accounts(close or improbable)]
        near.nearest = (dropped + near.nearest if close else near.nearest + dropped)[: question.limit]
    summary, notes = _summary(rerun, found, len(exact)), rerun.notes(whole=bool(exact)) + near.notes
    return Explanation(question.name, summary, rerun.count, results, near.nearest, near.reasons, notes)


def _summary(rerun: Rerun, found: list[Recognition], exact: int) -> str:
    question, phrases = rerun.question, rerun.phrases
    subject, at = backquoted(question.name) + with_values(question.where), question.at
    if at is not None and exact:
        return f"{subject} was recognized {how_often(exact)} at {phrases.time(at)}."
    if at is not None:
        nearest = min(found, key=lambda one: abs(one.instant - at), default=None)
        elsewhere = "" if nearest is None else f" Its nearest recognition is at {nearest.time}."
        return f"{subject} was not recognized at {phrases.time(at)}.{elsewhere}"
    if not rerun.count:
        return f"{subject} was not recognized."
    shown = f" The last {question.limit} follow." if rerun.count > question.limit > 1 else ""
    return f"{subject} was recognized {how_often(rerun.count)}.{shown}"
