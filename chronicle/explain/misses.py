"""Chooses which misses to show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from chronicle.engine.evaluation.choices import event_key
from chronicle.events.time import FOREVER
from chronicle.explain.answer import Account, Reason, Status
from chronicle.explain.inquiry import Inquiry
from chronicle.explain.replay import Replay
from chronicle.explain.trial.attempt import Attempt
from chronicle.explain.words.narrator import statement_text


@dataclass
class Misses:
    nearest: list[Account] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def misses(inquiries: list[Inquiry], replay: Replay) -> Misses:
    """The nearest misses of several alternatives: one for each obstacle, before a second of any."""
    question = replay.question
    found = [(inquiry, attempt) for inquiry in inquiries for attempt in inquiry.attempts()]
    found.sort(key=lambda pair: _rank(pair[1], question.at))
    if not found and not replay.count:
        blank = [(inquiry, inquiry.eventless()) for inquiry in inquiries]
        return Misses([inquiry.miss(one) for inquiry, one in blank if one.obstacle][: question.limit])
    tally: Counter[tuple[str, int, str, Status]] = Counter()
    ranked = []
    for inquiry, attempt in _distinct(found):
        turn = 0
        if obstacle := attempt.obstacle:
            reason = obstacle.place.file, obstacle.place.line, statement_text(obstacle), obstacle.status
            turn, tally[reason] = tally[reason], tally[reason] + 1
        ranked.append((turn if question.at is None else 0, inquiry, attempt))
    ranked.sort(key=lambda one: one[0])
    notes = []
    if not all(inquiry.search.exhaustive for inquiry in inquiries):
        roots = sum(inquiry.search.roots for inquiry in inquiries)
        which = "last" if question.focus == FOREVER else "nearest"
        notes.append(
            f"misses were sought from only the {which} {roots:,} events; ask about a key or a time to see others"
        )
    return Misses(
        [inquiry.miss(attempt) for _, inquiry, attempt in ranked[: question.limit]],
        [Reason(*reason, count) for reason, count in tally.most_common()],
        notes,
    )


def _distinct(found: list[tuple[Inquiry, Attempt]]) -> Iterator[tuple[Inquiry, Attempt]]:
    """Without those that only tell again of events that a nearer miss has."""
    told: set[object] = set()
    for inquiry, attempt in found:
        keys = {(id(inquiry), event_key(entry)) for entry in attempt.taken}
        if not keys <= told:
            told |= keys
            yield inquiry, attempt


def _rank(attempt: Attempt, at: int | None) -> tuple[float, ...]:
    first, last = attempt.extent()
    if at is None:
        return attempt.cost, attempt.entries[0] is None, -first
    times = [entry.time for entry in attempt.taken] + ([] if attempt.instant is None else [attempt.instant])
    off = min(abs(time - at) for time in times)
    return max(0, first - at, at - last), off > 0, attempt.cost, off
