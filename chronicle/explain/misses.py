"""Chooses which misses to show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from chronicle.engine.inspect import Attempt, Status
from chronicle.events.time import FOREVER
from chronicle.explain.answer import Account, Reason
from chronicle.explain.bodies import BodyExplainer
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.statements import statement_text


@dataclass
class Misses:
    nearest: list[Account] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def misses(explainers: list[BodyExplainer], rerun: Rerun) -> Misses:
    """The nearest misses of several alternatives: one for each obstacle, before a second of any."""
    question = rerun.question
    searches = {one: one.analysis.near_misses(question.focus) for one in explainers}
    found = [(explainer, attempt) for explainer, search in searches.items() for attempt in search.attempts]
    found.sort(key=lambda pair: _rank(pair[1], question.at))
    if not found and not rerun.count:
        blank = [(explainer, explainer.analysis.empty_attempt(question.at)) for explainer in explainers]
        return Misses([explainer.miss(one) for explainer, one in blank if one.obstacle][: question.limit])
    tally: Counter[tuple[str, int, str, Status]] = Counter()
    ranked = []
    for explainer, attempt in _distinct(found):
        turn = 0
        if obstacle := attempt.obstacle:
            reason = obstacle.place.file, obstacle.place.line, statement_text(obstacle), obstacle.status
            turn, tally[reason] = tally[reason], tally[reason] + 1
        ranked.append((turn if question.at is None else 0, explainer, attempt))
    ranked.sort(key=lambda one: one[0])
    notes = []
    if not all(search.exhaustive for search in searches.values()):
        roots = sum(search.roots for search in searches.values())
        which = "last" if question.focus == FOREVER else "nearest"
        notes.append(
            f"misses were sought from only the {which} {roots:,} events; ask about a key or a time to see others"
        )
    return Misses(
        [explainer.miss(attempt) for _, explainer, attempt in ranked[: question.limit]],
        [Reason(*reason, count) for reason, count in tally.most_common()],
        notes,
    )


def _distinct(found: list[tuple[BodyExplainer, Attempt]]) -> Iterator[tuple[BodyExplainer, Attempt]]:
    """Leave out each miss whose events are all in nearer misses."""
    told: set[object] = set()
    for explainer, attempt in found:
        keys = {(id(explainer), key) for key in attempt.event_keys()}
        if not keys <= told:
            told |= keys
            yield explainer, attempt


def _rank(attempt: Attempt, at: int | None) -> tuple[float, ...]:
    first, last = attempt.extent()
    if at is None:
        return attempt.cost, attempt.entries[0] is None, -first
    times = [entry.time for entry in attempt.taken] + ([] if attempt.instant is None else [attempt.instant])
    off = min(abs(time - at) for time in times)
    return max(0, first - at, at - last), off > 0, attempt.cost, off
