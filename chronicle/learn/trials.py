"""Runs a draft on the recognizer, and sorts its recognitions into right and wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chronicle.engine import Recognition
from chronicle.language.diagnostics import RuleError
from chronicle.learn.columns import Integers, Mask
from chronicle.learn.drafts import Draft
from chronicle.learn.history import EventHistory
from chronicle.learn.labels import Episode
from chronicle.learn.scoring import Score
from chronicle.learn.writing import chronicle_text, statement_order

WRONG, EXCUSED = -1, -2
_NAME = "the draft under trial"


class EpisodeIndex:
    """Episodes, sorted by key and end. Those that end together count as one, since one recognition finds them all."""

    def __init__(self, history: EventHistory, episodes: Sequence[Episode]) -> None:
        codes, widest_last = history.key_codes, sorted(episodes, key=lambda one: -one.start)
        starts = {(codes[one.key], one.end): one.start for one in widest_last if one.key in codes}
        known = sorted((*place, start) for place, start in starts.items())
        self.keys, self.ends, self.starts = np.array(known, dtype=np.int64).reshape(-1, 3).T
        self.first_ticks = history.tick(self.keys, self.starts)
        self.last_ticks = history.tick(self.keys, self.ends)
        # For each episode: of it and those that end later, the one that starts first.
        leads = self.first_ticks == np.minimum.accumulate(self.first_ticks[::-1])[::-1]
        self._widest = np.minimum.accumulate(np.where(leads, np.arange(len(known)), len(known))[::-1])[::-1]
        self._history = history

    def __len__(self) -> int:
        return len(self.keys)

    def around(self, keys: Integers, times: Integers) -> Integers:
        """For each key and time, the index of an episode that contains it, or WRONG. The next to end is preferred."""
        found = np.full(len(keys), WRONG)
        if len(self):
            ending = np.minimum(
                np.searchsorted(self.last_ticks, self._history.tick(keys, times)), len(self) - 1
            )
            for at in (np.minimum(ending + 1, len(self) - 1), self._widest[ending], ending):
                holds = (self.keys[at] == keys) & (self.starts[at] <= times) & (times <= self.ends[at])
                found = np.where(holds, at, found)
        return found


class Tally(NamedTuple):
    found: int  # episodes
    mistakes: int


@dataclass(eq=False)
class Trial:
    """The recognitions of one draft. Each array has one entry for each recognition."""

    draft: Draft
    # The rows of its events in the history, with a column for each step.
    rows: Integers
    keys: Integers
    instants: Integers
    # The index of its episode, or WRONG.
    episodes: Integers

    @cached_property
    def found(self) -> Integers:
        return np.unique(self.episodes[self.episodes >= 0])

    @cached_property
    def mistakes(self) -> Integers:
        """For each wrong recognition, the number of its mistake. Those of one key and instant share a number."""
        wrong = self.episodes == WRONG
        _, instants = np.unique(self.instants[wrong], return_inverse=True)
        return np.unique(self.keys[wrong] * (len(instants) + 1) + instants, return_inverse=True)[1]

    @cached_property
    def tally(self) -> Tally:
        return Tally(len(self.found), int(self.mistakes.max(initial=-1)) + 1)


class Goal:
    """The episodes to find.

    A recognition is neither right nor wrong in an `excused` time, or in an episode that is `settled` by an earlier
    rule.
    """

    def __init__(
        self,
        history: EventHistory,
        episodes: Sequence[Episode],
        excused: Sequence[Episode] = (),
        pinned: bool = True,
    ) -> None:
        # `pinned` says whether a rule may choose which of its points is its time. Only a chronicle may.
        self.history, self.pinned = history, pinned
        self.episodes, self.excused = EpisodeIndex(history, episodes), EpisodeIndex(history, excused)
        self.settled: Mask = np.zeros(len(self.episodes), dtype=bool)
        # The rest of the rule file, which a user's rule may refer to.
        self.context = ""
        self._runs: dict[Draft, tuple[Integers, Integers, Integers] | None] = {}

    @cached_property
    def reach(self) -> int:
        """The greatest distance in time at which a further event is looked for."""
        lengths = np.minimum(self.episodes.ends, self.history.watermark) - self.episodes.starts
        longest = int(np.quantile(lengths, 0.9)) if len(lengths) else 0
        return self.history.setting.within or max(2 * longest, self.history.duration_of(50))

    @cached_property
    def _concentration(self) -> float:
        """The chance that two episodes have the same key."""
        return float(((np.bincount(self.episodes.keys) / max(1, len(self.episodes))) ** 2).sum())

    @cached_property
    def doubt(self) -> float:
        """How much F1 a rule could gain just by overfitting the few keys that have most of the episodes."""
        unlike = min(1.0, 4 * self.history.variety.overall)
        return max(0.005, 0.2 * min(0.5, self._concentration) * unlike)

    @cached_property
    def has_stories(self) -> bool:
        """Whether episodes span several events, rather than mark one."""
        ticks, episodes = self.history.ticks, self.episodes
        counts = np.searchsorted(ticks, episodes.last_ticks, "right") - np.searchsorted(
            ticks, episodes.first_ticks
        )
        return self.pinned and len(counts) > 0 and bool(np.median(counts) >= 2)

    @property
    def keys_differ(self) -> bool:
        """Whether the keys are so few and so different that a rule could fit them and fail on others."""
        return self.doubt > 0.01

    @property
    def favours_order(self) -> bool:
        """Whether to try rules about order before rules about time. With few keys, differences may not show."""
        return self.keys_differ or (len(self.history.key_codes) > 1 and self._concentration > 0.125)

    def verdicts(self, keys: Integers, times: Integers) -> Integers:
        """For a recognition at each key and time: the index of its episode, WRONG or EXCUSED."""
        episodes = self.episodes.around(keys, times)
        settled = np.append(self.settled, False)[episodes]
        excused = (episodes == WRONG) & (self.excused.around(keys, times) != WRONG)
        return np.where(settled | excused, EXCUSED, episodes)

    def trial(self, draft: Draft) -> Trial | None:
        """Run a draft. Return None if it does not compile cleanly, would keep events for ever, or is too costly."""
        if draft not in self._runs:
            if len(self._runs) > 200:
                self._runs.clear()
            self._runs[draft] = self._run(draft)
        if (run := self._runs[draft]) is None:
            return None
        rows, keys, instants = run
        episodes = self.verdicts(keys, instants)
        counts = episodes != EXCUSED
        return Trial(draft, rows[counts], keys[counts], instants[counts], episodes[counts])

    def _run(self, draft: Draft) -> tuple[Integers, Integers, Integers] | None:
        history = self.history
        try:
            text = chronicle_text(_NAME, draft, history.style)
            rules = history.compile(f"{text}\n{self.context}" if draft.written else text)
        except RuleError:
            return None
        rule = min(rules.chronicles, key=lambda one: one.place.start)
        # The user's own text may draw warnings, but what is added to it may not.
        own = history.compile(f"{draft.written.text}}}\n{self.context}").warnings if draft.written else []
        if len(rules.warnings) > len(own):
            return None
        if (results := history.recognize(rules.only([rule]))) is None:
            return None
        found = [one for one in results if isinstance(one, Recognition) and one.name == rule.name]
        seqs = np.array([entry.event.seq for one in found for entry in one.entries], dtype=np.int64)
        rows = history.rows[seqs].reshape(-1, len(draft.steps))[:, np.argsort(statement_order(draft))]
        if (rows < 0).any():
            return None
        return rows, history.keys[rows[:, 0]], np.array([one.instant for one in found], dtype=np.int64)

    def score(self, *trials: Trial) -> Score:
        """Score trials together. Where keys differ, episodes are weighted so that one busy key cannot dominate."""
        episodes = np.concatenate([trial.episodes for trial in trials] or [np.arange(0)])
        right, owners = episodes[episodes >= 0], self.episodes.keys
        weights = self.history.variety.weights(np.bincount(owners))[owners]
        found, wanted = weights[np.unique(right)].sum(), weights[~self.settled].sum()
        return Score(len(right), len(episodes), int(found), int(wanted))
