"""A sample of a trial's recognitions, with what lies around each of their events."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from chronicle.events.time import LIMIT
from chronicle.learn.columns import Integers, Mask, Reals
from chronicle.learn.drafts import ANCHOR, Draft, Point, Symbol
from chronicle.learn.evidence import Groups, Stakes
from chronicle.learn.history import EventHistory
from chronicle.learn.rounding import CLOCKWISE, WHOLE
from chronicle.learn.trials import WRONG, Goal, Trial

MOST_EPISODES, MOST_MISTAKES = 400, 1000
# At most this many symbols are tried for each change.
MOST_SYMBOLS = 16
_MOST_IN_A_GROUP = 24


@dataclass(eq=False)
class Sample:
    history: EventHistory
    draft: Draft
    rows: Integers
    # For each recognition, its episode or mistake, as `Groups` numbers them.
    members: Integers
    groups: Groups
    reach: int
    # For each recognition, the start of its episode.
    opening: Integers | int = -LIMIT
    # For each recognition, the times between which a further step may lie.
    earliest: Integers | int = -LIMIT
    latest: Integers | int = LIMIT - 1
    shift: Integers | int = 0  # moves recognitions in time, to make decoys of them
    _ticks: dict[Point, Integers] = field(default_factory=dict)
    _places: dict[tuple[Symbol, Point], tuple[Integers, Integers]] = field(default_factory=dict)

    @cached_property
    def right(self) -> Mask:
        return self.members < self.groups.episodes

    @cached_property
    def keys(self) -> Integers:
        return self.history.keys[self.rows[:, 0]]

    @cached_property
    def points(self) -> list[Point]:
        """The draft's time points, in their usual order."""
        points = [(step, False) for step in range(len(self.draft.steps))]
        if self.history.starts is not None:
            starts = [(step, True) for step in range(self.draft.written_steps, len(self.draft.steps))]
            points += [point for point in starts if (self.time(point) < self.time((point[0], False))).any()]
        return sorted(points, key=self.offset)

    @cached_property
    def ends(self) -> list[Point]:
        return [point for point in self.points if not point[1]]

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The symbols to try. Of many, those whose distance from the draft best tells episodes from mistakes."""
        symbols = self.history.symbols
        if len(symbols) <= MOST_SYMBOLS:
            return symbols
        return sorted(symbols, key=self._contrast)[-MOST_SYMBOLS:]

    def _contrast(self, symbol: Symbol) -> float:
        """The greatest Kolmogorov-Smirnov distance between episodes and mistakes."""
        best = 0.0
        for point in dict.fromkeys([self.ends[0], ANCHOR]):
            for places in self.places(symbol, point):
                distance = np.abs(self.delays(symbol, point, places)[0])
                near = np.flatnonzero(~np.isnan(distance))
                order = near[np.argsort(distance[near])]
                best = max(best, float(np.abs(self._signed_shares[order].cumsum()).max(initial=0)))
        return best * (0.9 if symbol.field else 1)

    @cached_property
    def _signed_shares(self) -> Reals:
        return np.where(self.right, 1 / self.right.sum(), -1 / max(1, int((~self.right).sum())))

    @property
    def time_increments(self) -> list[float]:
        style = self.history.style
        return CLOCKWISE if style.dated or self.reach > 3600 * style.unit else WHOLE

    def time(self, point: Point) -> Integers:
        starts = self.history.starts
        times = starts if point[1] and starts is not None else self.history.times
        return times[self.rows[:, point[0]]] + self.shift

    def offset(self, point: Point) -> int:
        return int(np.median((self.time(point) - self.time(ANCHOR))[self.right]))

    def lengths(self) -> tuple[Integers, Integers]:
        """For each episode: how long its shortest recognition is, and its key."""
        lengths = self.time(self.ends[-1]) - self.time(self.ends[0])
        order = np.lexsort((lengths, self.members))
        shortest = order[np.searchsorted(self.members[order], np.arange(self.groups.episodes))]
        return lengths[shortest], self.keys[shortest]

    def places(self, symbol: Symbol, point: Point) -> tuple[Integers, Integers]:
        """On the symbol's track: the last event before the point, and the first after it."""
        if (symbol, point) not in self._places:
            if point not in self._ticks:
                self._ticks[point] = self.history.tick(self.keys, self.time(point))
            track, ticks = self.history.track(symbol), self._ticks[point]
            self._places[symbol, point] = track.before(ticks), track.after(ticks)
        return self._places[symbol, point]

    def delays(self, symbol: Symbol, point: Point, places: Integers) -> tuple[Reals, Integers]:
        """The times from the point to the events at these places (NaN if out of reach), and those events' rows."""
        track = self.history.track(symbol)
        if not len(track.rows):
            return np.full(places.shape, np.nan), places * 0
        held = np.clip(places, 0, len(track.rows) - 1)
        delays = (track.times[held] - self.time(point)).astype(np.float64)
        near = (held == places) & (track.keys[held] == self.keys) & (np.abs(delays) <= self.reach)
        return np.where(near, delays, np.nan), track.rows[held]

    def is_free(self, rows: Integers) -> Mask:
        """Whether each event could become a further step of its recognition."""
        times = self.history.times[rows]
        free: Mask = (
            (rows[..., None] != self.rows).all(-1) & (times >= self.earliest) & (times <= self.latest)
        )
        return free


def sample_of(trial: Trial, goal: Goal, stakes: Stakes | None = None) -> Sample:
    """Draw a sample of a trial's episodes and mistakes. The `stakes` are needed only to fit limits."""
    rng = np.random.default_rng(0)
    found, mistaken = trial.tally
    episodes, mistakes = min(found, MOST_EPISODES), min(mistaken, MOST_MISTAKES)
    wrong, members = trial.episodes == WRONG, np.empty(len(trial.episodes), dtype=np.int64)
    members[~wrong] = rng.permutation(found)[np.searchsorted(trial.found, trial.episodes[~wrong])]
    members[wrong] = episodes + rng.permutation(mistaken)[trial.mistakes]
    kept = rng.permutation(np.flatnonzero(members < episodes + mistakes * wrong))
    kept = kept[np.argsort(members[kept], kind="stable")]
    kept = kept[np.arange(len(kept)) - np.searchsorted(members[kept], members[kept]) < _MOST_IN_A_GROUP]
    groups = Groups(
        episodes,
        episodes + mistakes,
        found / max(episodes, 1),
        mistaken / max(mistakes, 1),
        stakes or Stakes(1, 1),
    )
    wrong, own = wrong[kept], np.maximum(trial.episodes[kept], 0)
    return Sample(
        goal.history,
        trial.draft,
        trial.rows[kept],
        members[kept],
        groups,
        goal.reach,
        opening=np.where(wrong, -LIMIT, goal.episodes.starts[own]),
        latest=np.where(wrong, LIMIT - 1, goal.episodes.ends[own]),
    )
