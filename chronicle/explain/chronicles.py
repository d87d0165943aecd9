"""Explains a chronicle."""

from chronicle.engine import Recognition
from chronicle.explain import doubts
from chronicle.explain.answer import Account, Explanation
from chronicle.explain.inquiry import Descend, Inquiry
from chronicle.explain.misses import Misses, misses
from chronicle.explain.replay import Replay
from chronicle.explain.words.phrases import named, times, with_values


def explain_chronicle(replay: Replay, descend: Descend) -> Explanation:
    question, at = replay.question, replay.question.at
    inquiries = {one.written: Inquiry(one, replay, descend) for one in replay.recordings}
    possible = [result for result in replay.results if isinstance(result, Recognition)]
    uncertainty = replay.history.uncertainty

    def accounts(recognitions: list[Recognition]) -> list[Account]:
        pairs = [(inquiries[one.form.chronicle], one) for one in recognitions]
        return [inquiry.recognition(one) for inquiry, one in pairs if inquiry.covers(one)]

    found = [one for one in possible if not doubts.is_improbable(one, uncertainty)]
    exact = [one for one in found if one.instant == at]
    about = found if at is None else exact or [one for one in found if one.began <= at <= one.instant]
    results = accounts(about[-question.limit :] if at is None else about[: question.limit])
    near = Misses() if exact else misses(list(inquiries.values()), replay)
    if uncertainty and not exact:
        improbable = doubts.nearest(
            [one for one in possible if doubts.is_improbable(one, uncertainty)], question
        )
        close = [one for one in improbable if at is None or one.began <= at <= one.instant]
        dropped = [doubts.dropped(one, uncertainty) for one in accounts(close or improbable)]
        near.nearest = (dropped + near.nearest if close else near.nearest + dropped)[: question.limit]
    summary, notes = _summary(replay, found, len(exact)), replay.notes(whole=bool(exact)) + near.notes
    return Explanation(question.name, summary, replay.count, results, near.nearest, near.reasons, notes)


def _summary(replay: Replay, found: list[Recognition], exact: int) -> str:
    question, phrases = replay.question, replay.phrases
    subject, at = named(question.name) + with_values(question.where), question.at
    if at is not None and exact:
        return f"{subject} was recognized {times(exact)} at {phrases.time(at)}."
    if at is not None:
        nearest = min(found, key=lambda one: abs(one.instant - at), default=None)
        elsewhere = "" if nearest is None else f" Its nearest recognition is at {nearest.time}."
        return f"{subject} was not recognized at {phrases.time(at)}.{elsewhere}"
    if not replay.count:
        return f"{subject} was not recognized."
    shown = f" The last {question.limit} follow." if replay.count > question.limit > 1 else ""
    return f"{subject} was recognized {times(replay.count)}.{shown}"
