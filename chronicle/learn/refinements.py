"""The ways to make a draft stricter. Each is a `Measure` over its recognitions.

A measure only estimates what a change would do. The engine then runs the most promising ones.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from chronicle.learn.columns import Mask, Reals
from chronicle.learn.drafts import (
    ANCHOR,
    ANY,
    Among,
    Draft,
    DraftStep,
    EventCount,
    Gap,
    Point,
    Symbol,
    Within,
)
from chronicle.learn.measures import Bound, Measure, unlimited
from chronicle.learn.rounding import DECIMAL, WHOLE, padded, roundest
from chronicle.learn.samples import Sample

_NEAREST = 6  # events of a symbol on each side of a point


def _as_seen(low: float, high: float) -> tuple[float, float]:
    return low, high


def _measure(sample: Sample, values: Reals, build: Any, increments: list[float], **options: Any) -> Measure:
    known = ~np.isnan(values)
    members = np.broadcast_to(sample.members, values.shape)[known]
    return Measure(values[known], members, sample.groups, build, increments, **options)


def _whole(limit: Bound) -> int | None:
    return None if limit is None else round(limit)


def _gap(sample: Sample, earlier: Point, later: Point, low: Bound, high: Bound) -> Gap:
    """Unless two events come together, their gap gets some room: no clock repeats it exactly."""
    if low and high and round(low) == round(high):
        room = abs(low) / 10
        low, high = padded(low, high, room, 2 * room, sample.time_increments)
    return Gap(earlier, later, _whole(low), _whole(high))


def finite(sample: Sample, slack: float = 1.25) -> Callable[[float, float], tuple[float, float]]:
    """Limits for a gap that must have some: the order of its events, and room to spare."""

    def side(tight: float) -> float:
        if tight <= 0:
            return -float(tight < 0)
        return roundest(slack * tight, 1.6 * slack * tight, sample.time_increments)

    return lambda low, high: (-side(-low), side(high))


def gap(sample: Sample, earlier: Point, later: Point, tying: bool = False) -> Measure:
    """A `tying` gap is all that ties a step to the others, so it must have both limits."""

    def build(low: Bound, high: Bound) -> Draft:
        for old in sample.draft.literals if not tying else ():
            if isinstance(old, Gap) and {old.earlier, old.later} == {earlier, later}:
                was = old if old.later == later else old.reversed()
                low, high = was.low if low is None else low, was.high if high is None else high
        return sample.draft.adding(_gap(sample, earlier, later, low, high))

    values = (sample.time(later) - sample.time(earlier)).astype(np.float64)
    loosest = finite(sample) if tying else unlimited
    return _measure(sample, values, build, sample.time_increments, timed=True, loosest=loosest)


def _tied(sample: Sample, step: DraftStep, point: Point, low: Bound, high: Bound) -> Draft:
    added = (len(sample.draft.steps), False)
    return sample.draft.adding(_gap(sample, point, added, low, high), step=step)


def event(sample: Sample, symbol: Symbol, point: Point, nearest: int = _NEAREST) -> Measure:
    def build(low: float, high: float) -> Draft:
        return _tied(sample, DraftStep(symbol, sample.offset(point) + int(low + high) // 2), point, low, high)

    last_before, _ = sample.places(symbol, point)
    delays, rows = sample.delays(symbol, point, last_before + np.arange(1 - nearest, 1 + nearest)[:, None])
    values = np.where(sample.is_free(rows), delays, np.nan)
    size = 1 + 0.1 * bool(symbol.field) + 0.05 * point[1]
    return _measure(
        sample, values, build, sample.time_increments, size=size, loosest=finite(sample), timed=True
    )


def neighbour(
    sample: Sample, symbol: Symbol, point: Point, forward: bool, counted: bool
) -> Iterator[Measure]:
    """The nearest such event: at some distance in time, or with some number of other events between."""
    delays, rows = sample.delays(symbol, point, sample.places(symbol, point)[forward])
    delays = np.where(sample.is_free(rows), delays, np.nan)
    if not (seen := sample.right & ~np.isnan(delays)).any():
        return
    step = DraftStep(symbol, sample.offset(point) + int(np.median(delays[seen])), point[0], forward)
    size, added = 1.15 + 0.1 * bool(symbol.field), (len(sample.draft.steps), False)
    others = np.where(np.isnan(delays), np.nan, np.abs(rows - sample.rows[:, point[0]]) - 1.0)

    def timed(low: Bound, high: Bound) -> Draft:
        return _tied(sample, step, point, low, high)

    def spaced(least: Bound, most: Bound) -> Draft:
        fitting: Mask = seen & (others >= (least or 0)) & (others <= (np.inf if most is None else most))
        ends = (point, added) if forward else (added, point)
        limits = finite(sample, 2)(delays[fitting].min(), delays[fitting].max())
        return timed(*limits).adding(EventCount(ANY, *ends, _whole(least) or 0, _whole(most)))

    if counted:
        yield _measure(sample, others, spaced, WHOLE, size=size + 0.3, loosest=_as_seen)
    else:
        yield _measure(
            sample, delays, timed, sample.time_increments, size=size, loosest=finite(sample), timed=True
        )


def counts_between(sample: Sample, symbol: Symbol, first: Point, last: Point) -> Reals:
    return np.maximum(sample.places(symbol, last)[0] - sample.places(symbol, first)[1] + 1.0, 0)


def varies(sample: Sample, symbol: Symbol, first: Point, last: Point) -> bool:
    """Whether enough mistakes differ from the usual episode to be worth a closer look."""
    counts = counts_between(sample, symbol, first, last)
    return bool((counts[~sample.right] != np.median(counts[sample.right])).sum() > 1)


def between(sample: Sample, symbol: Symbol, first: Point, last: Point) -> Measure:
    def build(least: Bound, most: Bound) -> Draft:
        return sample.draft.adding(EventCount(symbol, first, last, _whole(least) or 0, _whole(most)))

    counts, loosest = counts_between(sample, symbol, first, last), _as_seen if symbol == ANY else unlimited
    return _measure(sample, counts, build, WHOLE, size=1.1, loosest=loosest)


def absence(sample: Sample, symbol: Symbol, point: Point, forward: bool) -> Measure:
    def build(length: float, _: None) -> Draft | None:
        span = (0, round(length)) if forward else (round(length), 0)
        return sample.draft.adding(EventCount(symbol, point, point, 0, 0, *span)) if length > 1 else None

    delays = sample.delays(symbol, point, sample.places(symbol, point)[forward])[0]
    quiet = np.nan_to_num(np.abs(delays) - 1, nan=sample.reach)
    return _measure(sample, quiet, build, sample.time_increments, size=1.2, sides="<", eager=True)


def _burst(sample: Sample, symbol: Symbol, count: int) -> Reals:
    return -sample.delays(symbol, ANCHOR, sample.places(symbol, ANCHOR)[0] - count + 1)[0]


def reaches(sample: Sample, symbol: Symbol, count: int) -> bool:
    """Whether most episodes have that many such events within reach before the first step."""
    return bool((~np.isnan(_burst(sample, symbol, count)[sample.right])).mean() > 0.5)


def burst(sample: Sample, symbol: Symbol, count: int) -> Measure:
    """At least `count` such events shortly before the first step."""

    def build(_: Bound, length: float) -> Draft:
        return sample.draft.adding(EventCount(symbol, ANCHOR, ANCHOR, count, None, before=round(length)))

    values = _burst(sample, symbol, count)
    return _measure(
        sample,
        values,
        build,
        sample.time_increments,
        size=1.3,
        sides=">",
        loosest=lambda _, high: finite(sample)(0, high),
    )


def conditions(sample: Sample, step: int) -> Iterator[Measure]:
    for field in sample.history.columns:
        if field != sample.draft.steps[step].symbol.field:
            yield from (one for one in (within(sample, step, field), among(sample, step, field)) if one)


def within(sample: Sample, step: int, field: str) -> Measure | None:
    def build(low: Bound, high: Bound) -> Draft:
        for old in sample.draft.literals:
            if isinstance(old, Within) and (old.step, old.field) == (step, field):
                low, high = old.low if low is None else low, old.high if high is None else high
        return sample.draft.adding(Within(step, field, low, high))

    column = sample.history.columns.get(field)
    if column is None or column.numbers is None:
        return None
    return _measure(sample, column.numbers[sample.rows[:, step]], build, DECIMAL, measured=not column.values)


def among(sample: Sample, step: int, field: str) -> Measure | None:
    """Values are ranked by how often they are right, so that a limit on the rank chooses a set."""
    column = sample.history.columns.get(field)
    if column is None or not column.values:
        return None
    codes, size = column.codes[sample.rows[:, step]], len(column.values)
    right, wrong = (
        np.bincount(codes[side & (codes >= 0)], minlength=size) for side in (sample.right, ~sample.right)
    )
    ranked = [
        code
        for code in np.argsort(-right / (right + wrong + 1.0), kind="stable")
        if right[code] + wrong[code]
    ]
    ranks = np.full(size + 2, np.nan)
    ranks[ranked] = np.arange(len(ranked))

    def build(_: Bound, last: float) -> Draft:
        kept, left = ranked[: round(last) + 1], ranked[round(last) + 1 :]
        negated = 0 < len(left) < len(kept) and not any(
            isinstance(one, Among) for one in sample.draft.literals
        )
        values = sorted((column.values[code] for code in (left if negated else kept)), key=str)
        return sample.draft.adding(Among(step, field, tuple(values), negated))

    return _measure(sample, ranks[codes], build, [1], sides=">", size=1 + len(ranked) / 30, loosest=_as_seen)
