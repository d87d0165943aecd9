"""The ways to make a draft shorter, and to choose a literal's limits again."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from chronicle.learn import refinements
from chronicle.learn.drafts import (
    ANY,
    Among,
    Draft,
    EventCount,
    Gap,
    Literal,
    Point,
    Symbol,
    Within,
    points_of,
)
from chronicle.learn.evidence import Stakes
from chronicle.learn.measures import Measure
from chronicle.learn.samples import Sample, sample_of
from chronicle.learn.trials import Goal


def simplifications(sample: Sample) -> Iterator[Draft]:
    draft = sample.draft
    yield from (draft.without(one) for one in draft.literals if not _ties(draft, one))
    for index in reversed(range(max(1, draft.written_steps), len(draft.steps))):
        step = draft.steps[index]
        followers = [at for at, other in enumerate(draft.steps) if other.origin == index]
        if not followers:
            yield _bridged(sample, index).without_step(index)
        elif step.origin is not None and [draft.steps[at].forward for at in followers] == [step.forward]:
            yield _skipping(sample, index, step.origin, followers[0])
        if step.origin is not None and not draft.is_spaced(index):
            yield draft.with_step(index, replace(step, origin=None, forward=False))
        if step.symbol.field:
            yield draft.with_step(index, replace(step, symbol=Symbol(step.symbol.type)))


def _bridged(sample: Sample, index: int) -> Draft:
    """The draft with direct gaps between the steps that this step connects."""
    draft = sample.draft
    gaps = [one for one in draft.literals if isinstance(one, Gap) and index in (one.earlier[0], one.later[0])]
    tied: list[Point] = sorted({point for gap in gaps for point in points_of(gap) if point[0] != index})
    for other in tied[1:]:
        if not _connected(draft.without_step(index)):
            delays = (sample.time(other) - sample.time(tied[0]))[sample.right]
            low, high = refinements.finite(sample, 1)(int(delays.min()), int(delays.max()))
            draft = draft.adding(Gap(tied[0], other, round(low), round(high)))
    return draft


def _skipping(sample: Sample, index: int, origin: int, follower: int) -> Draft:
    """The draft without one step of a chain of neighbours. The follower is then counted from the origin."""
    draft = _bridged(sample, index)
    draft = draft.with_step(follower, replace(draft.steps[follower], origin=origin))
    first, last = sorted([(origin, False), (follower, False)], key=sample.offset)
    usual = int(np.median(refinements.counts_between(sample, ANY, first, last)[sample.right]))
    return draft.adding(EventCount(ANY, first, last, usual, usual)).without_step(index)


def _connected(draft: Draft) -> bool:
    """Whether gaps with both limits lead to every step."""
    reached = set(range(max(1, draft.written_steps)))
    gaps = [one for one in draft.literals if isinstance(one, Gap) and None not in (one.low, one.high)]
    for _ in draft.steps:
        reached.update(
            step for gap in gaps if reached & {gap.earlier[0], gap.later[0]} for step, _ in points_of(gap)
        )
    return len(reached) == len(draft.steps)


def _ties(draft: Draft, literal: Literal) -> bool:
    return isinstance(literal, Gap) and not _connected(draft.without(literal))


def refitted(draft: Draft, literal: Literal, goal: Goal, stakes: Stakes) -> Draft | None:
    """The draft with the best limits for this literal, given all the others."""
    if literal not in draft.literals:
        return None
    loose, tying = draft.without(literal), _ties(draft, literal)
    if isinstance(literal, Gap) and tying and literal.low is not None and literal.high is not None:
        room = max(literal.high - literal.low, abs(literal.high) // 2, abs(literal.low) // 2)
        loose = loose.adding(replace(literal, low=literal.low - room, high=literal.high + room))
    trial = goal.trial(loose)
    if trial is None or not trial.tally.found:
        return None
    measure = _measure_of(sample_of(trial, goal, stakes), literal, tying)
    return measure.fitted() if measure else None


def _measure_of(sample: Sample, literal: Literal, tying: bool) -> Measure | None:
    match literal:
        case Gap():
            return refinements.gap(sample, literal.earlier, literal.later, tying)
        case Within():
            return refinements.within(sample, literal.step, literal.field)
        case Among():
            return refinements.among(sample, literal.step, literal.field)
        case EventCount() if literal.first != literal.last:
            return refinements.between(sample, literal.symbol, literal.first, literal.last)
        case EventCount() if literal.most == 0:
            return refinements.absence(sample, literal.symbol, literal.first, bool(literal.beyond))
    return refinements.burst(sample, literal.symbol, literal.least)
