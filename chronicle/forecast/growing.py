"""Grows the context tree of one stage from its examples."""

from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from chronicle.engine.inspect import Situation
from chronicle.forecast.binning import Array, categories, quantiles, rate
from chronicle.forecast.model import Settings, Tree, TreeNode
from chronicle.forecast.situation import DURATIONS, MOST_ORDER, SYMBOLS

# How many different symbols a node may look for among a key's recent events.
_MOST_SOUGHT: Final = 16
_MOST_DEPTH: Final = 16


@dataclass
class _Split:
    gain: float
    question: int
    cut: int
    groups: dict[str, Array]
    symbol: str = ""


class TreeGrower:
    """Holds the examples of one stage as arrays, from which trees of any settings are grown."""

    def __init__(self, examples: list[Situation], within: int) -> None:
        seen = rate(examples)
        self.tree = tree = Tree(seen.firsts, seen.edges, TreeNode([[0.0] * len(seen.edges)] * 3))
        if not tree.edges or tree.edges[-1] < within:
            tree.firsts, tree.edges = [*tree.firsts, max(tree.edges, default=0) + 1], [*tree.edges, within]
        self.size = size = len(tree.edges)
        windows = np.array([tree.window(one.opens, one.closes) for one in examples])
        self.bounds = np.column_stack([np.zeros(len(examples), int), windows, np.full(len(examples), size)])
        waits = np.array([within + 1 if one.wait is None else one.wait for one in examples])
        # The bin of each example's wait, or `size` if no recognition came.
        self.outcome = np.searchsorted(np.array(tree.edges), waits)
        self.halfway = int(np.searchsorted(np.cumsum(seen.masses), seen.probability / 2)) + 1
        # Examples of one key that are close in time have much the same outcome.
        runs: dict[object, int] = {}
        self.runs = np.array(
            [runs.setdefault((one.key, one.time // (2 * within)), len(runs)) for one in examples]
        )
        self.codes: list[Array] = []
        self.labels: list[list[Any]] = []
        for question, answers in enumerate(zip(*[one.answers for one in examples], strict=True)):
            labels, codes = quantiles(answers) if question in DURATIONS else categories(answers)
            self.labels.append(labels)
            self.codes.append(codes)
        self.places = {
            symbol: self._places(symbol) for symbol in self.labels[SYMBOLS][:_MOST_SOUGHT] if symbol
        }

    def _places(self, symbol: str) -> Array:
        """How far back each example last saw a symbol."""
        places = np.full(len(self.outcome), MOST_ORDER)
        for back in reversed(range(MOST_ORDER)):
            if symbol in (labels := self.labels[SYMBOLS + back]):
                places[self.codes[SYMBOLS + back] == labels.index(symbol)] = back
        return places

    def grow(self, settings: Settings) -> Tree:
        rows = np.arange(len(self.outcome))
        came, exposed = self._counts(rows)
        pooled = came.sum(1, keepdims=True) / np.maximum(exposed.sum(1, keepdims=True), 1)
        root, _ = self._node(rows, (came + pooled / 4) / (exposed + 1 / 4), settings, 0, SYMBOLS)
        return Tree(self.tree.firsts, self.tree.edges, root)

    def _counts(self, rows: Array) -> tuple[Array, Array]:
        """By phase and bin: how many recognitions came, and how many examples were still waiting for one."""
        size, outcome = self.size, self.outcome[rows]
        bounds = np.minimum(self.bounds[rows], outcome[:, None] + 1)
        passed = np.array([np.bincount(column, minlength=size + 1).cumsum()[:size] for column in bounds.T])
        phase = (outcome >= bounds[:, 1]).astype(int) + (outcome >= bounds[:, 2])
        came = np.bincount((phase * size + outcome)[outcome < size], minlength=3 * size).reshape(3, size)
        return came, passed[:-1] - passed[1:]

    def _refined(self, rows: Array, parent: Array, smoothing: float) -> Array:
        """The parent's hazards, scaled to fit each phase as a whole, and then drawn toward each bin's own."""
        came, exposed = self._counts(rows)
        scale = (came.sum(1) + smoothing) / ((exposed * parent).sum(1) + smoothing)
        prior = 1 - (1 - np.minimum(parent, 1)) ** scale[:, None]
        return np.asarray(prior * (came + 2 * smoothing) / (prior * exposed + 2 * smoothing))

    def _residuals(self, rows: Array, hazards: Array) -> Array:
        """Whether a recognition came, and whether it came early, less the forecast: so timing counts too."""
        logs = np.pad(np.log1p(-np.minimum(hazards, 1 - 1e-12)).cumsum(1), ((0, 0), (1, 0)))
        residuals = []
        for horizon in (self.halfway, self.size):
            bounds = np.minimum(self.bounds[rows], horizon)
            survival = sum(logs[at, bounds[:, at + 1]] - logs[at, bounds[:, at]] for at in range(3))
            residuals.append((self.outcome[rows] < horizon) - 1 + np.exp(survival))
        centred = np.array(residuals) - np.mean(residuals, axis=1, keepdims=True)
        runs = np.unique(self.runs[rows], return_inverse=True)[1]
        scatter = max((centred**2).sum(), sum((np.bincount(runs, one) ** 2).sum() for one in centred))
        return np.asarray(centred / np.sqrt(scatter / len(rows) + 1e-4))

    def _node(
        self, rows: Array, hazards: Array, settings: Settings, depth: int, unasked: int
    ) -> tuple[TreeNode, float]:
        """A subtree, and how much it gains. `unasked` is the latest symbol that no node above has asked for."""
        node = TreeNode(np.round(np.clip(hazards, 0, 1), 7).tolist())
        if depth == _MOST_DEPTH or len(rows) < 2 * settings.least or np.ptp(self.outcome[rows]) == 0:
            return node, 0.0
        residuals = self._residuals(rows, hazards)
        splits = [
            self._split(question, rows, residuals, settings) for question in range(SYMBOLS + settings.order)
        ]
        sought = [self._seek(symbol, rows, residuals, settings) for symbol in self.places if settings.order]
        best = max(splits + sought, key=lambda split: split.gain)
        # Two symbols may tell together what neither tells alone, so look further back.
        if best.gain <= 0:
            further = [split for split in splits[unasked:] if split.groups]
            if not further:
                return node, 0.0
            best, unasked = further[0], further[0].question + 1
        children, gain = {}, best.gain
        for answer, some in best.groups.items():
            refined = self._refined(some, hazards, settings.smoothing)
            children[answer], more = self._node(some, refined, settings, depth + 1, unasked)
            gain += more
        if gain <= 0:
            return node, 0.0
        return TreeNode(node.hazards, best.question, best.cut, best.symbol, children), gain

    def _split(self, question: int, rows: Array, residuals: Array, settings: Settings) -> _Split:
        """The gain is a chi-square, less the penalty for each further group."""
        codes, labels = self.codes[question][rows], self.labels[question]
        counts = np.bincount(codes, minlength=len(labels))
        sums = np.array([np.bincount(codes, one, len(labels)) for one in residuals])
        if question in DURATIONS:
            gain, cut = _best_cut(counts, sums, settings)
            return _Split(
                gain, question, labels[cut], {"False": rows[codes <= cut], "True": rows[codes > cut]}
            )
        large = np.flatnonzero(counts >= settings.least)
        if not len(large) or counts.max() == len(rows):
            return _Split(-np.inf, question, 0, {})
        gain = ((sums[:, large] ** 2).sum(0) / counts[large]).sum()
        gain -= settings.penalty * max(1, len(large) - 1)
        groups = {str(labels[code]): rows[codes == code] for code in large if labels[code] is not None}
        return _Split(gain, question, 0, groups)

    def _seek(self, symbol: str, rows: Array, residuals: Array, settings: Settings) -> _Split:
        places = np.minimum(self.places[symbol][rows], settings.order)
        gain, cut = _best_cut(
            np.bincount(places), np.array([np.bincount(places, one) for one in residuals]), settings
        )
        return _Split(
            gain, SYMBOLS, cut + 1, {"True": rows[places <= cut], "False": rows[places > cut]}, symbol
        )


def _best_cut(counts: Array, sums: Array, settings: Settings) -> tuple[float, int]:
    """Where to divide ordered groups in two. Having a choice doubles the penalty."""
    below, total = counts.cumsum(), counts.sum()
    cuts = np.flatnonzero((below >= settings.least) & (total - below >= settings.least))
    if not len(cuts):
        return -np.inf, 0
    gains = (sums.cumsum(1) ** 2).sum(0)[cuts] * total / (below[cuts] * (total - below[cuts]))
    return gains.max() - 2 * settings.penalty, int(cuts[gains.argmax()])
