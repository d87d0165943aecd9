"""Finds rules for a goal one at a time, each for the episodes that the earlier ones missed.

A rule starts as one event, its *root*. It grows by the change that explains most for its size. Then each part is
removed or loosened in turn, since a later change may have made an earlier one needless.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from chronicle.learn import loosening
from chronicle.learn.drafts import ANCHOR, Draft, DraftStep, Gap
from chronicle.learn.evidence import Stakes
from chronicle.learn.finishing import finished, simplified
from chronicle.learn.measures import Measure
from chronicle.learn.rounding import WHOLE, roundest
from chronicle.learn.samples import Sample, sample_of
from chronicle.learn.trials import WRONG, Goal, Trial
from chronicle.learn.vocabularies import Vocabulary, by_any_means, by_order, by_time, events

ShowProgress = Callable[[str], None]

MOST_RULES = 8
MOST_LITERALS = 30
# How many roots are tried for each rule.
_ROOTS = 3
# At most this many changes are run before one is taken.
_TRIED = 5
_ROUNDS = 3
_MOST_SHARED = 12
# A literal that is already in the draft stays if it earns this share of a new one's cost.
_STAYS = 0.3
# An excellent merit ends the search at once. A good one ends it after the current root.
_EXCELLENT, _GOOD = 0.97, 0.87
# A merit below this never ends the search, however much doubt lowers the bar.
_FAIR = 0.7


def cover(goal: Goal, known: list[Trial], progress: ShowProgress) -> list[Trial]:
    """Rules for the episodes that the `known` trials miss."""
    trials = list(known)
    least = max(2, len(goal.episodes) // 20) if len(goal.episodes) > 1 else 1
    while len(trials) < len(known) + MOST_RULES:
        for trial in trials:
            goal.settled[trial.found] = True
        enough = (~goal.settled).sum() >= (max(least, 3) if trials else 1)
        best = _best_rule(goal, least, progress) if enough else None
        goal.settled[:] = False
        # Run the best draft again, now that the episodes of the earlier rules count too.
        if not best or not (whole := goal.trial(best.draft)):
            break
        gain = goal.score(*trials, best).f1 - goal.score(*trials).f1
        if trials and (
            gain < 0.005 + goal.doubt / 2 or best.tally.found < max(least, 2 + 2 * best.draft.size)
        ):
            # A long rule that finds few episodes has learnt noise.
            break
        trials.append(whole)
    return trials[len(known) :]


def _best_rule(goal: Goal, least: int, progress: ShowProgress) -> Trial | None:
    """Grow rules from each root. Simple vocabularies come first, since rich ones offer more near misses."""
    best, merit = None, 0.0
    for root in _roots(goal, least):
        search = RuleSearch(goal, Stakes(*root.tally), progress)
        for plain in (by_order, by_time) if goal.favours_order else (by_time, by_order):
            trial = search.saturated(root) if plain is by_time else root
            for vocabulary in (plain, by_any_means) if goal.score(root).recall > merit else ():
                trial = search.improved(trial, vocabulary)
                rule = finished(trial, goal)
                doubt = _doubt_of_time(rule, goal)
                if (own := _merit(rule, goal, 0 if vocabulary is by_order else doubt)) > merit:
                    best, merit = rule, own
                if own > max(_FAIR, _EXCELLENT - doubt):
                    return best
            if merit > _GOOD and not goal.favours_order:
                return best
        if merit > _GOOD - goal.doubt:
            break
    return best


def _doubt_of_time(trial: Trial, goal: Goal) -> float:
    """How likely the rule's time limits are to fail on other keys. It grows if episodes' lengths vary by key."""
    if not goal.keys_differ:
        return goal.doubt
    dependence = goal.history.variety.dependence(*sample_of(trial, goal).lengths())
    return min(0.9, goal.doubt / 2 + dependence * (2.5 * goal.doubt + 1 / len(goal.episodes)))


def _merit(trial: Trial, goal: Goal, doubt: float) -> float:
    """Rate a rule from 0 to 1. Precision counts more than recall, since another rule can add recall."""
    oddity = (0.002 + goal.doubt / 5) * trial.draft.size + 0.02 * (trial.draft.delay == 0)
    return goal.score(trial).f(0.7) * (1 - doubt) * (1 - oddity)


def _roots(goal: Goal, least: int) -> Iterator[Trial]:
    """Single events that fall in many episodes, near their ends, and seldom outside them."""
    history, episodes, ranked = goal.history, goal.episodes, []
    left = np.flatnonzero(~goal.settled)
    for symbol in history.symbols if len(left) else ():
        track = history.track(symbol)
        last = np.maximum(track.after(episodes.last_ticks[left]) - 1, 0)
        leads = (episodes.ends[left] - track.times[last])[track.keys[last] == episodes.keys[left]]
        leads = leads[(leads >= 0) & (leads <= goal.reach)]
        slack = int(np.median(episodes.ends[left] - episodes.starts[left]))
        lead = int(np.median(leads)) if len(leads) else 0
        delay = round(roundest(lead - 0.75 * slack, lead - 0.25 * slack, WHOLE)) if lead > slack else 0
        for wait in {0, delay if goal.pinned else 0}:
            verdicts = goal.verdicts(track.keys, track.times + wait)
            found, mistaken = len(np.unique(verdicts[verdicts >= 0])), int((verdicts == WRONG).sum())
            if found >= least:
                closing = float(np.mean(leads == wait)) if len(leads) else 0
                merit = found * (found / (found + mistaken)) ** 0.3 * (1 + closing / 2) * (0.7 if wait else 1)
                ranked.append((merit * (0.98 if symbol.field else 1), symbol, wait))
    durations = history.times - (history.times if history.starts is None else history.starts)
    longest = round(roundest(2.0 * durations.max(), 4.0 * durations.max(), WHOLE))
    for _, symbol, wait in sorted(ranked, key=lambda root: -root[0])[:_ROOTS]:
        if trial := goal.trial(Draft((DraftStep(symbol),), (), wait if goal.pinned else None, longest)):
            yield trial


class RuleSearch:
    def __init__(self, goal: Goal, stakes: Stakes, progress: ShowProgress) -> None:
        self.goal, self.stakes, self.progress = goal, stakes, progress

    def worth(self, trial: Trial | None) -> float:
        if trial is None or not trial.tally.found:
            return -np.inf
        return float(self.stakes.evidence(*trial.tally)) - self.stakes.cost * trial.draft.size

    def improved(self, trial: Trial, vocabulary: Vocabulary) -> Trial:
        for turn in range(_ROUNDS):
            if (grown := self.grown(trial, vocabulary)) is trial and (turn or vocabulary is not by_time):
                break
            trial = self.polished(grown, vocabulary)
        return trial

    def saturated(self, trial: Trial) -> Trial:
        """Add the events that nearly all episodes share, each tied to the step that predicts its time best."""
        while len(trial.draft.steps) < _MOST_SHARED and all(trial.tally) and self.goal.has_stories:
            sample = self._inside(sample_of(trial, self.goal, self.stakes))
            windows = [(*window, one) for one in events(sample) if (window := one.densest())]
            if not windows:
                break
            low, high, measure = min(windows, key=lambda one: (one[1] - one[0]) * one[2].size)
            longer = self.goal.trial(draft) if (draft := measure.around(low, high)) else None
            if not longer or len(longer.rows) > 2 * len(trial.rows) or not longer.tally.found:
                break
            trial = longer
        return trial

    def _inside(self, sample: Sample) -> Sample:
        return dataclasses.replace(sample, earliest=sample.opening) if self.goal.has_stories else sample

    def grown(self, trial: Trial, vocabulary: Vocabulary) -> Trial:
        """Make the draft stricter for as long as that pays.

        Events inside the episode and before the first step are tried first, so that the rule describes the episode
        itself.
        """
        for _ in range(MOST_LITERALS - len(trial.draft.literals)):
            score = self.goal.score(trial)
            self.progress(f"precision {score.precision:.2f}, recall {score.recall:.2f}")
            if not all(trial.tally):
                break
            sample = sample_of(trial, self.goal, self.stakes)
            inside = self._inside(sample)
            behind = dataclasses.replace(
                inside, latest=np.where(sample.right, sample.time(ANCHOR), sample.latest)
            )
            views = [behind, sample if vocabulary is by_any_means else inside]
            changes = (self._stricter(trial, vocabulary(view)) for view in views)
            if not (stricter := next(filter(None, changes), None)):
                break
            trial = stricter
        return trial

    def _stricter(self, trial: Trial, measures: Iterable[Measure]) -> Trial | None:
        cost = self.stakes.cost
        hopes = [(one.rough()[0] - cost * (trial.draft.size + one.size), one) for one in measures]
        best, worth = None, self.worth(trial)
        for hope, measure in sorted(hopes, key=lambda pair: -pair[0])[:_TRIED]:
            if hope > worth - (0 if best else cost / 2) and (draft := measure.fitted()):
                tried = self.allowed(draft, trial)
                if self.worth(tried) > worth + 1e-6:
                    best, worth = tried, self.worth(tried)
        return best

    def allowed(self, draft: Draft, parent: Trial) -> Trial | None:
        return self.goal.trial(draft)

    def polished(self, trial: Trial, vocabulary: Vocabulary) -> Trial:
        """Fit each literal's limits again, and remove the parts that no longer earn their place."""
        evidence, cost = self.stakes.evidence, self.stakes.cost

        def suffices(new: Trial, old: Trial) -> bool:
            return bool(
                evidence(*old.tally) - evidence(*new.tally)
                <= _STAYS * cost * (old.draft.size - new.draft.size)
            )

        for literal in trial.draft.literals:
            if vocabulary is not by_order or not isinstance(literal, Gap):
                refitted = loosening.refitted(trial.draft, literal, self.goal, self.stakes)
                tried = self.goal.trial(refitted) if refitted else None
                if tried and self.worth(tried) >= self.worth(trial) - cost / 4:
                    trial = tried
        return simplified(trial, self.goal, suffices)
