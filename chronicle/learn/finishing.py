"""Last changes to a draft, which make it easier to read and more likely to hold for unseen keys."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from chronicle.learn.drafts import ANY, Draft, EventCount, Gap
from chronicle.learn.loosening import simplifications
from chronicle.learn.refinements import counts_between
from chronicle.learn.rounding import roundest
from chronicle.learn.samples import sample_of
from chronicle.learn.trials import Goal, Trial

_MOST_INTRUDERS = 20


def finished(trial: Trial, goal: Goal) -> Trial:
    if goal.keys_differ:
        trial = paced(guarded(pruned(guarded(trial, goal), goal), goal), goal)
    return dated_naturally(trial, goal)


def simplified(trial: Trial, goal: Goal, suffices: Callable[[Trial, Trial], bool]) -> Trial:
    """Try each simplification in turn, and keep it if `suffices(new, old)`."""
    refused = 0
    while True:
        for draft in list(simplifications(sample_of(trial, goal)))[refused:]:
            simpler = goal.trial(draft)
            if (
                simpler
                and simpler.tally.found
                and not _leans_on_time(simpler, trial, goal)
                and suffices(simpler, trial)
            ):
                trial = simpler
                break
            refused += 1
        else:
            return trial
        # Removing a step also removes its literals, so the list of simplifications has shifted.
        refused = max(0, refused - 2)


def _leans_on_time(new: Trial, old: Trial, goal: Goal) -> bool:
    """Whether the simpler draft drops an exact count of events, and so relies on a time limit instead.

    A time limit fits the pace of the keys at hand, and may not fit others.
    """
    lost = [one for one in old.draft.literals if one not in new.draft.literals]
    spacing = any(isinstance(one, EventCount) and one.symbol == ANY and one.least == one.most for one in lost)
    return (
        goal.keys_differ
        and spacing
        and new.draft.steps == old.draft.steps
        and new.tally.found <= old.tally.found
    )


def pruned(trial: Trial, goal: Goal) -> Trial:
    """Remove the parts that gain so little that they may only fit the keys at hand."""
    floor = goal.score(trial).f1 * (1 - goal.doubt / 2)

    def suffices(new: Trial, old: Trial) -> bool:
        same_story = new.draft.steps == old.draft.steps and new.tally.found == old.tally.found
        harmless = (
            same_story
            and _absences(new.draft) < _absences(old.draft)
            and new.tally.mistakes > old.tally.mistakes
        )
        return goal.score(new).f1 >= floor and not harmless

    return simplified(trial, goal, suffices)


def _absences(draft: Draft) -> int:
    return sum(
        isinstance(one, EventCount) and one.most == 0 and one.first != one.last for one in draft.literals
    )


def dated_naturally(trial: Trial, goal: Goal) -> Trial:
    """Give the rule the default time, if that does no harm. Try to end a final absence where the episodes end."""
    draft, right = replace(trial.draft, delay=None), trial.episodes >= 0
    drafts = [draft]
    for one in draft.literals:
        if isinstance(one, EventCount) and one.beyond:
            left = (
                goal.episodes.ends[trial.episodes[right]] - goal.history.times[trial.rows[right, one.last[0]]]
            )
            if (length := int(np.median(left))) > 0 and (left == length).mean() > 0.5:
                drafts.insert(0, draft.adding(replace(one, beyond=length)))
    return _first_harmless(drafts, trial, goal)


def guarded(trial: Trial, goal: Goal) -> Trial:
    """Forbid the types of event that the episodes do not contain, if the draft counts events of any type.

    Such a count also accepts a type that is rare here but common in other keys. A type that makes up much of some
    key's events is not forbidden.
    """
    draft, history = trial.draft, goal.history
    fills = any(isinstance(one, EventCount) and one.symbol == ANY and one.least for one in draft.literals)
    if not fills or len(draft.steps) < 2 or history.variety.mix < 0.05:
        return trial
    sample, sizes = sample_of(trial, goal), np.bincount(history.keys)
    ends, episodes = (sample.ends[0], sample.ends[-1]), sample.groups.episodes
    intruders, novelties = {}, 0
    for symbol in history.type_symbols:
        counts = np.bincount(history.track(symbol).keys, minlength=len(sizes))
        inside = counts_between(sample, symbol, *ends) > 0
        needing = episodes - len(np.unique(sample.members[sample.right & ~inside]))
        novelties += needing == 1
        if (counts < sizes / 5).all() and needing < 0.02 * episodes:
            intruders[symbol] = counts.sum()
    # If many episodes have a type of their own, the next one may well bring a new type too.
    if not intruders or novelties > episodes / 10:
        return trial
    first, *others = sorted(intruders, key=lambda symbol: -intruders[symbol])[:_MOST_INTRUDERS]
    return _first_harmless([draft.adding(EventCount(first, *ends, 0, 0, also=tuple(others)))], trial, goal)


def paced(trial: Trial, goal: Goal) -> Trial:
    """Give a rule about order a single limit on its length, just wide enough for unseen keys."""
    draft = trial.draft
    if len(draft.steps) < 2 or not all(map(draft.is_spaced, range(1, len(draft.steps)))):
        return trial
    sample = sample_of(trial, goal)
    lengths, keys = sample.lengths()
    # The timestamps are too coarse to measure a length.
    if lengths.min() <= 0:
        return trial

    def limit(length: float) -> Gap:
        rounded = roundest(0.9 * length, 1.15 * length, sample.time_increments)
        return Gap(sample.ends[0], sample.ends[-1], 1, round(rounded))

    least, expected = 1.2 * float(lengths.max()), goal.history.variety.longest(lengths, keys)
    tight, wide = limit(least), limit(min(max(least, expected), 50 * least))
    untimed = replace(draft, literals=tuple(one for one in draft.literals if not isinstance(one, Gap)))
    trial = _first_harmless([untimed.adding(wide), draft.adding(wide)], trial, goal)
    tighter = goal.trial(trial.draft.adding(tight))
    return tighter if tighter and goal.score(tighter).f1 > goal.score(trial).f1 + goal.doubt else trial


def _first_harmless(drafts: list[Draft], trial: Trial, goal: Goal) -> Trial:
    enough = goal.score(trial).f1 - max(0.002, goal.doubt / 4)
    return next((one for one in map(goal.trial, drafts) if one and goal.score(one).f1 >= enough), trial)
