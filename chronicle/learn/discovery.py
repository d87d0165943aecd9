"""Finds the frequent chronicles of a log that has no labels.

What is frequent by chance is of no interest. So each recognition of a draft gets a *decoy*: the same time points,
shifted to a random time of its key. An event joins the draft only if it occurs much more often near the
recognitions than near the decoys.
"""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from chronicle.learn import refinements
from chronicle.learn.columns import Integers, Mask
from chronicle.learn.drafts import Draft, DraftStep, Gap
from chronicle.learn.evidence import Groups, Stakes
from chronicle.learn.history import EventHistory
from chronicle.learn.samples import Sample
from chronicle.learn.search import ShowProgress
from chronicle.learn.trials import Goal, Trial
from chronicle.learn.writing import chronicle_text

MOST_EVENTS = 10
_MOST_ROOTS = 60
_SAMPLE = 500
# The evidence, in nats, that an event needs to join a draft.
_SIGNIFICANT = 10.0
# It must also occur this many times more often than by chance.
_LIFT = 2
# A draft of two or more events must keep this share of its occurrences when it takes another.
_KEPT = 0.6
# Events come by a clock if nine gaps in ten are this near the usual one, and keys have this many events on average.
_JITTER, _FEWEST_TICKS = 0.1, 20


@dataclass(frozen=True)
class Frequent:
    draft: Draft
    # How many events match its first step.
    occurrences: int
    keys: int


class Discovery:
    def __init__(self, history: EventHistory, support: int, progress: ShowProgress) -> None:
        self.history, self.support, self.progress = history, support, progress
        self.goal = Goal(history, [])
        self.explained: Mask = np.zeros(len(history.events), dtype=bool)
        self.is_clocked = _is_clocked(history)
        self.rng = np.random.default_rng(0)

    def chronicles(self, most: int) -> list[Frequent]:
        """Grow each chronicle from events that no earlier one explains. Start with rare types, which mislead least."""
        history, found = self.history, list[Frequent]()
        sizes = {symbol: len(history.track(symbol).rows) for symbol in history.symbols}
        frequent = sorted((one for one in sizes if sizes[one] >= self.support), key=lambda one: -sizes[one])
        for symbol in sorted(frequent[:_MOST_ROOTS], key=lambda one: (bool(one.field), sizes[one])):
            self.progress(f"found {len(found)} chronicles")
            while len(found) < max(30, 3 * most) and (trial := self._grown(Draft((DraftStep(symbol),)))):
                self.explained[trial.rows.ravel()] = True
                whole = self.goal.trial(replace(trial.draft, delay=None)) or trial
                occurrences, keys = len(np.unique(whole.rows[:, 0])), len(np.unique(whole.keys))
                found.append(Frequent(self._in_order(whole), occurrences, keys))
        return sorted(found, key=lambda one: -one.occurrences * (len(one.draft.steps) - 1))[:most]

    def _in_order(self, trial: Trial) -> Draft:
        """The trial's draft with its events in their usual order, and each gap from the earlier to the later."""
        times, draft = self.history.times[trial.rows], trial.draft
        offsets = np.median(times - times[:, :1], axis=0)
        steps = [replace(step, offset=int(offset)) for step, offset in zip(draft.steps, offsets, strict=True)]
        gaps = [
            one.reversed() if offsets[one.earlier[0]] > offsets[one.later[0]] else one
            for one in draft.literals
            if isinstance(one, Gap)
        ]
        return replace(draft, steps=tuple(steps), literals=tuple(gaps))

    def _fresh(self, trial: Trial) -> Integers:
        """The rows of its first events that no earlier chronicle explains."""
        return np.unique(trial.rows[~self.explained[trial.rows[:, 0]], 0])

    def _grown(self, draft: Draft) -> Trial | None:
        trial = self.goal.trial(draft)
        if trial is None or len(self._fresh(trial)) < self.support:
            return None
        while len(trial.draft.steps) < MOST_EVENTS and (longer := self._longer(trial)):
            trial = longer
        return trial if len(trial.draft.steps) > 1 else None

    def _longer(self, trial: Trial) -> Trial | None:
        sample, count = self._with_decoys(trial), len(self._fresh(trial))
        least = max(self.support, _KEPT * count) if len(trial.draft.steps) > 1 else self.support
        measures = [
            refinements.event(sample, one, point, nearest=2)
            for one in sample.symbols
            for point in sample.ends
        ]
        hopes = sorted(((one.rough(), one) for one in measures), key=lambda pair: pair[1].size - pair[0][0])
        for (evidence, low, _), measure in hopes[:6]:
            if evidence < _SIGNIFICANT:
                break
            real, chance = measure.tally(*measure.tightest(low)[:2])
            if real >= _LIFT * chance and (draft := measure.fitted()):
                longer = self.goal.trial(draft)
                if longer and len(self._fresh(longer)) >= least and _is_distinct(longer, trial):
                    return longer
        return None

    def _with_decoys(self, trial: Trial) -> Sample:
        history = self.history
        firsts = np.sort(self.rng.permutation(self._fresh(trial))[:_SAMPLE])
        rows = self.rng.permutation(trial.rows[np.isin(trial.rows[:, 0], firsts)])[: 8 * _SAMPLE]
        firsts, members = np.unique(rows[:, 0], return_inverse=True)
        count, moves = len(firsts), self._random_times(history.keys[firsts]) - history.times[firsts]
        return Sample(
            history,
            trial.draft,
            np.concatenate([rows, rows]),
            np.concatenate([members, members + count]),
            Groups(count, 2 * count, 1, 1, Stakes(count, count)),
            self.goal.reach,
            shift=np.concatenate([0 * members, moves[members]]),
        )

    def _random_times(self, keys: Integers) -> Integers:
        history = self.history
        first, last = np.searchsorted(history.keys, keys), np.searchsorted(history.keys, keys, "right") - 1
        # Between the ticks of a clock nothing happens, so beside a decoy there any event would seem frequent.
        if self.is_clocked:
            return history.times[self.rng.integers(first, last + 1)]
        opening, closing = history.times[first], history.times[last]
        # In a short key every time is near the events, so its decoys may also fall outside it.
        margin = np.maximum(0, 2 * self.goal.reach - (closing - opening)) // 2
        return self.rng.integers(opening - margin, closing + margin + 1)


def _is_clocked(history: EventHistory) -> bool:
    """Whether each key's events come at a fixed interval, as when a status is polled."""
    gaps = history.gaps
    if len(gaps) < _FEWEST_TICKS * len(history.key_codes):
        return False
    usual = np.median(gaps)
    return bool((np.abs(gaps - usual) <= _JITTER * usual).mean() >= 0.9)


def _is_distinct(longer: Trial, trial: Trial) -> bool:
    """Whether the new step neither multiplies the recognitions, nor reaches into the next occurrence."""
    repeats = len(trial.draft.steps) > 1 and np.isin(longer.rows[:, -1], trial.rows).mean() > 0.5
    return len(longer.rows) < 5 * len(trial.rows) and not repeats


def discovered(history: EventHistory, support: int | None, most: int, progress: ShowProgress) -> str:
    """A rule file. By default a chronicle must occur 10 times, and once in 500 events."""
    found = Discovery(history, support or max(10, len(history.events) // 500), progress).chronicles(most)
    progress("")
    stem, parts = "frequent", []
    while any(event.type.startswith(stem) for event in history.events):
        stem += "_"
    for number, one in enumerate(found, 1):
        keys = f", in {one.keys:,} of {len(history.key_codes):,} keys" if history.style.key else ""
        text = chronicle_text(f"{stem}_{number}", one.draft, history.style)
        parts.append(f"// occurs {one.occurrences:,} times{keys}\n{text}\n")
    return "\n".join(parts)
