"""Runs a draft on the recognizer, and sorts its recognitions into right and wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chronicle.engine import Recognition
from chronicle.events.time import INFINITY
from chronicle.language.diagnostics import RuleError
from chronicle.learn.columns import Integers, Mask
from chronicle.learn.drafts import Draft
from chronicle.learn.history import History
from chronicle.learn.labels import Episode
from chronicle.learn.scoring import Score
from chronicle.learn.writing import chronicle_text, written_order

WRONG, EXCUSED = -1, -2
_NAME = "the draft under trial"


class Episodes:
    """By key and end. Those that end together are one, since one recognition finds them all."""

    def __init__(self, history: History, episodes: Sequence[Episode]) -> None:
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
        """For each moment, an episode that holds it (the next to end, if that one does), or WRONG."""
        found = np.full(len(keys), WRONG)
        if len(self):
            ending = np.minimum(
                np.searchsorted(self.last_ticks, self._history.tick(keys, times)), len(self) - 1
            )
            for at in (np.minimum(ending + 1, len(self) - 1), self._widest[ending], ending):
                holds = (self.keys[at] == keys) & (self.starts[at] <= times) & (times <= self.ends[at])
                found = np.where(holds, at, found)
        return found


@dataclass(eq=False)
class Trial:
    """One entry in each array for each recognition."""

    draft: Draft
    rows: Integers  # of its events, a column for each step
    keys: Integers
    instants: Integers
    episodes: Integers  # or WRONG

    @cached_property
    def found(self) -> Integers:
        return np.unique(self.episodes[self.episodes >= 0])

    @cached_property
    def mistakes(self) -> Integers:
        """Numbers the wrong recognitions from 0, those of one key and instant alike."""
        wrong = self.episodes == WRONG
        _, instants = np.unique(self.instants[wrong], return_inverse=True)
        return np.unique(self.keys[wrong] * (len(instants) + 1) + instants, return_inverse=True)[1]

    @property
    def tally(self) -> tuple[int, int]:
        """How many episodes it finds, and how many mistakes it makes."""
        return len(self.found), int(self.mistakes.max(initial=-1)) + 1


class Goal:
    """Episodes to find. A recognition in one that is `settled`, or in an `excused` time, counts for nothing."""

    def __init__(
        self,
        history: History,
        episodes: Sequence[Episode],
        excused: Sequence[Episode] = (),
        pinned: bool = True,
    ) -> None:
        self.history, self.pinned = history, pinned  # only a chronicle can be dated at a point of its choice
        self.episodes, self.excused = Episodes(history, episodes), Episodes(history, excused)
        self.settled: Mask = np.zeros(len(self.episodes), dtype=bool)
        self.context = ""  # the rest of the file that written rules come from
        self._runs: dict[Draft, tuple[Integers, Integers, Integers] | None] = {}

    @cached_property
    def reach(self) -> int:
        """How far from each other events are looked for."""
        lengths = np.minimum(self.episodes.ends, self.history.watermark) - self.episodes.starts
        longest = int(np.quantile(lengths, 0.9)) if len(lengths) else 0
        return self.history.setting.within or max(2 * longest, self.history.span_of(50))

    @cached_property
    def _concentration(self) -> float:
        """The chance that two episodes have the same key."""
        return float(((np.bincount(self.episodes.keys) / max(1, len(self.episodes))) ** 2).sum())

    @cached_property
    def doubt(self) -> float:
        """How much F1 a rule can gain just by fitting the ways of the few keys that have most episodes."""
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
        """Whether they differ enough, and are few enough, for a rule to fit them and not others."""
        return self.doubt > 0.01

    @property
    def favours_order(self) -> bool:
        """Few keys may differ without showing it."""
        return self.keys_differ or (len(self.history.key_codes) > 1 and self._concentration > 0.125)

    def verdicts(self, keys: Integers, times: Integers) -> Integers:
        episodes = self.episodes.around(keys, times)
        excused = np.append(self.settled, False)[episodes] | (episodes < 0) & (
            self.excused.around(keys, times) >= 0
        )
        return np.where(excused, EXCUSED, episodes)

    def trial(self, draft: Draft) -> Trial | None:
        """None if it does not compile, keeps events for ever, or is too costly."""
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
        if rule.horizon >= INFINITY and not draft.written:
            return None
        if (results := history.recognize(rules.only([rule]))) is None:
            return None
        found = [one for one in results if isinstance(one, Recognition) and one.name == rule.name]
        seqs = np.array([entry.event.seq for one in found for entry in one.entries], dtype=np.int64)
        rows = history.rows[seqs].reshape(-1, len(draft.steps))[:, np.argsort(written_order(draft))]
        if (rows < 0).any():
            return None
        return rows, history.keys[rows[:, 0]], np.array([one.instant for one in found], dtype=np.int64)

    def score(self, *trials: Trial) -> Score:
        """Episodes are weighed: where keys differ, a rule must find those of each."""
        episodes = np.concatenate([trial.episodes for trial in trials] or [np.arange(0)])
        right, owners = episodes[episodes >= 0], self.episodes.keys
        weights = self.history.variety.weights(np.bincount(owners))[owners]
        found, wanted = weights[np.unique(right)].sum(), weights[~self.settled].sum()
        return Score(len(right), len(episodes), int(found), int(wanted))
