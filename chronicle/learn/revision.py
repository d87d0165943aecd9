"""Revises a rule on a new batch: looser where it just misses episodes, stricter where it fires wrongly."""

from collections.abc import Iterator

from msgspec.structs import replace

from chronicle.learn import loosening
from chronicle.learn.drafts import Draft, EventCount, Gap, Literal, Within, subject, widened
from chronicle.learn.evidence import Stakes
from chronicle.learn.rounding import DECIMAL, WHOLE, padded
from chronicle.learn.samples import sample_of
from chronicle.learn.search import RuleSearch, ShowProgress
from chronicle.learn.summaries import Summary, summarize
from chronicle.learn.trials import Goal, Trial
from chronicle.learn.vocabularies import by_any_means, by_order, by_time

# With fewer new episodes than this, a rule is tightened only by what its summary says.
_WITNESSES = 6


def summary_of(name: str, trial: Trial, goal: Goal) -> Summary:
    found = trial.tally.found
    return summarize(name, sample_of(trial, goal), found) if found else Summary(name, trial.draft)


def revised(summary: Summary, goal: Goal, progress: ShowProgress) -> tuple[Trial, Summary] | None:
    """The revised rule and its new summary, or None if the rule cannot be run on these events."""
    if (trial := goal.trial(summary.draft)) is None:
        return None
    revision = Revision(summary, goal, _stakes(trial, goal, summary.episodes), progress)
    trial = revision.loosened(trial)
    # The steps have been renumbered, so the old summary's facts no longer apply.
    if len(trial.draft.steps) < len(summary.draft.steps):
        revision.summary = Summary(summary.name, trial.draft, summary.episodes)
    trial = revision.tightened(trial)
    return trial, revision.summary.joined(summary_of(summary.name, trial, goal))


def _stakes(trial: Trial, goal: Goal, earlier_episodes: int) -> Stakes:
    """Those of the rule's first event. The more episodes a rule rests on, the more a change to it must earn."""
    draft = trial.draft
    root = None if draft.written else goal.trial(replace(draft, steps=draft.steps[:1], literals=()))
    found, mistaken = root.tally if root else (0, 0)
    least_cost = min(8.0, 1.5 + earlier_episodes / 8)
    return Stakes(max(found, trial.tally.found), max(mistaken, 2 * trial.tally.mistakes, 1), least_cost)


class Revision(RuleSearch):
    def __init__(self, summary: Summary, goal: Goal, stakes: Stakes, progress: ShowProgress) -> None:
        super().__init__(goal, stakes, progress)
        self.summary = summary

    def loosened(self, trial: Trial) -> Trial:
        """Loosen a literal only if that finds more episodes, since it may be there to prevent earlier mistakes."""
        for literal in trial.draft.literals if trial.tally.found < self.stakes.episodes else ():
            fitted = loosening.refitted(trial.draft, literal, self.goal, self.stakes)
            for one in fitted.literals if fitted else ():
                if subject(one) == subject(literal):
                    trial = self._if_it_finds_more(trial, trial.draft.adding(widened(one, literal)))
        while 0 < trial.tally.found < self.stakes.episodes:
            drafts = loosening.simplifications(sample_of(trial, self.goal, self.stakes))
            best = max((self._if_it_finds_more(trial, one) for one in drafts), key=self.worth, default=trial)
            if best is trial or self.worth(best) <= self.worth(trial):
                break
            trial = best
        return trial

    def _if_it_finds_more(self, trial: Trial, draft: Draft) -> Trial:
        tried, evidence = self.goal.trial(draft), self.stakes.evidence
        if tried is None or tried.tally.found <= trial.tally.found:
            return trial
        return tried if evidence(*tried.tally) > evidence(*trial.tally) + self.stakes.cost / 2 else trial

    def tightened(self, trial: Trial) -> Trial:
        """Add literals from the new episodes or, if those are few, from what the old ones had in common."""
        timed = not any(step.origin is not None for step in trial.draft.steps) or not self.goal.keys_differ
        if trial.tally.found >= (_WITNESSES if self.summary.episodes else 1):
            for vocabulary in (by_time, by_any_means) if timed else (by_order,):
                trial = self.grown(trial, vocabulary)
            return trial
        while trial.tally.mistakes > 1:
            tried = filter(
                None, (self.goal.trial(trial.draft.adding(one)) for one in self._safe(trial.draft))
            )
            best = min(
                (one for one in tried if one.tally.found == trial.tally.found),
                key=lambda one: one.tally.mistakes,
                default=trial,
            )
            if trial.tally.mistakes - best.tally.mistakes < max(2, trial.tally.mistakes // 5):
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
                draft = draft.adding(widened(literal, _rounded(facts[subject(literal)], 0.02)))
            sure &= verdict is not None
        trial = self.goal.trial(draft)
        return trial if trial and trial.tally.found >= (0.9 if sure else 0.97) * parent.tally.found else None

    def _safe(self, draft: Draft) -> Iterator[Literal]:
        for one in self.summary.company:
            yield from (
                EventCount(symbol, one.first, one.last, 0, 0)
                for symbol in self.goal.history.type_symbols
                if symbol.type not in one.types
            )
        yield from (_rounded(fact, 0.1) for fact in self.summary.facts)


def _rounded(fact: Literal, margin: float) -> Literal:
    """With round limits, a little outside those that were seen."""
    if not isinstance(fact, (Gap, Within)) or fact.low is None or fact.high is None:
        return fact
    room = (fact.high - fact.low) * 2 * margin
    if isinstance(fact, Gap):
        low, high = padded(fact.low, fact.high, 0, room, WHOLE)
        return replace(fact, low=round(low), high=round(high))
    low, high = padded(fact.low, fact.high, 0, room, DECIMAL)
    return replace(fact, low=low, high=high)
