"""Revises a rule on a new batch: looser where it just misses episodes, stricter where it fires wrongly."""

from collections.abc import Iterator

from msgspec.structs import replace

from chronicle.learn import loosening
from chronicle.learn.drafts import Draft, EventCount, Gap, Literal, Within, subject
from chronicle.learn.samples import sample_of
from chronicle.learn.search import RuleSearch, ShowProgress
from chronicle.learn.summaries import Summary, summarize, united
from chronicle.learn.trials import Goal, Trial
from chronicle.learn.vocabularies import by_any_means, by_order, by_time
from chronicle.learn.windows import DECIMAL, WHOLE, Stakes, roundest

# With fewer new episodes than this, a rule is tightened only by what its summary says.
_WITNESSES = 6


def summary_of(name: str, trial: Trial, goal: Goal) -> Summary:
    found = trial.tally[0]
    return summarize(name, sample_of(trial, goal), found) if found else Summary(name, trial.draft)


def revised(summary: Summary, goal: Goal, progress: ShowProgress) -> tuple[Trial, Summary] | None:
    """The revised rule and its new summary, or None if the rule cannot be run on these events."""
    if (trial := goal.trial(summary.draft)) is None:
        return None
    root = (
        goal.trial(replace(summary.draft, steps=summary.draft.steps[:1], literals=()))
        if not summary.draft.written
        else None
    )
    mistakes = max(root.tally[1] if root else 0, 2 * trial.tally[1], 1)
    stakes = Stakes(
        max(root.tally[0] if root else 0, trial.tally[0]), mistakes, min(8.0, 1.5 + summary.episodes / 8)
    )
    revision = Revision(summary, goal, stakes, progress)
    trial = revision.loosened(trial)
    # The steps have been renumbered, so the old summary's facts no longer apply.
    if len(trial.draft.steps) < len(summary.draft.steps):
        revision.summary = Summary(summary.name, trial.draft, summary.episodes)
    trial = revision.tightened(trial)
    return trial, revision.summary.joined(summary_of(summary.name, trial, goal))


class Revision(RuleSearch):
    def __init__(self, summary: Summary, goal: Goal, stakes: Stakes, progress: ShowProgress) -> None:
        super().__init__(goal, stakes, progress)
        self.summary = summary

    def loosened(self, trial: Trial) -> Trial:
        """Loosen a literal only if that finds more episodes, since it may be there to prevent earlier mistakes."""
        for literal in trial.draft.literals if trial.tally[0] < self.stakes.episodes else ():
            fitted = loosening.refitted(trial.draft, literal, self.goal, self.stakes)
            for one in fitted.literals if fitted else ():
                if subject(one) == subject(literal):
                    trial = self._if_it_finds_more(trial, trial.draft.adding(united(one, literal)))
        while 0 < trial.tally[0] < self.stakes.episodes:
            drafts = loosening.simplifications(sample_of(trial, self.goal, self.stakes))
            best = max((self._if_it_finds_more(trial, one) for one in drafts), key=self.worth, default=trial)
            if best is trial or self.worth(best) <= self.worth(trial):
                break
            trial = best
        return trial

    def _if_it_finds_more(self, trial: Trial, draft: Draft) -> Trial:
        tried, evidence = self.goal.trial(draft), self.stakes.evidence
        more = tried and tried.tally[0] > trial.tally[0]
        return (
            tried
            if tried and more and evidence(*tried.tally) > evidence(*trial.tally) + self.stakes.cost / 2
            else trial
        )

    def tightened(self, trial: Trial) -> Trial:
        """Add literals from the new episodes or, if those are few, from what the old ones had in common."""
        timed = not any(step.origin is not None for step in trial.draft.steps) or not self.goal.keys_differ
        if trial.tally[0] >= (_WITNESSES if self.summary.episodes else 1):
            for vocabulary in (by_time, by_any_means) if timed else (by_order,):
                trial = self.grown(trial, vocabulary)
            return trial
        while trial.tally[1] > 1:
            tried = filter(
                None, (self.goal.trial(trial.draft.adding(one)) for one in self._safe(trial.draft))
            )
            best = min(
                (one for one in tried if one.tally[0] == trial.tally[0]),
                key=lambda one: one.tally[1],
                default=trial,
            )
            if trial.tally[1] - best.tally[1] < max(2, trial.tally[1] // 5):
                break
            trial = best
        return trial

    def allowed(self, draft: Draft, parent: Trial) -> Trial | None:
        """Widen a draft's new limits to cover the old examples. Return None if it would lose old or new examples."""
        facts, sure = {subject(one): one for one in self.summary.facts}, True
        for literal in [one for one in draft.literals if one not in parent.draft.literals]:
            verdict = self.summary.verdict(literal)
            if verdict is False and subject(literal) not in facts:
                return None
            if verdict is False:
                draft = draft.adding(united(literal, _rounded(facts[subject(literal)], 0.02)))
            sure &= verdict is not None
        trial = self.goal.trial(draft)
        return trial if trial and trial.tally[0] >= (0.9 if sure else 0.97) * parent.tally[0] else None

    def _safe(self, draft: Draft) -> Iterator[Literal]:
        types = [symbol for symbol in self.goal.history.symbols if not symbol.field]
        for one in self.summary.company:
            yield from (
                EventCount(symbol, one.first, one.last, 0, 0)
                for symbol in types
                if symbol.type not in one.types
            )
        yield from (_rounded(fact, 0.1) for fact in self.summary.facts)


def _rounded(fact: Literal, margin: float) -> Literal:
    """With round limits, a little outside those that were seen."""
    if not isinstance(fact, (Gap, Within)) or fact.low is None or fact.high is None:
        return fact
    room, steps = (fact.high - fact.low) * margin, WHOLE if isinstance(fact, Gap) else DECIMAL
    low, high = (
        -roundest(-fact.low, 2 * room - fact.low, steps),
        roundest(fact.high, fact.high + 2 * room, steps),
    )
    return (
        replace(fact, low=round(low), high=round(high))
        if isinstance(fact, Gap)
        else replace(fact, low=low, high=high)
    )
