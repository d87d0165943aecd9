"""The forecast that follows from a model in one situation."""

from math import exp, inf, isnan, nan
from typing import Final

from chronicle.engine.inspect import Situation
from chronicle.events.time_reader import zone_named
from chronicle.forecast.context_trees import ContextPredictor
from chronicle.forecast.model import PARTS, BoostedModel, Feature, Model, Split, Timing, Waits
from chronicle.forecast.rates import ANY_STAGE, Estimate, share_for, stage_name
from chronicle.forecast.situation import TIMER, feature_names, feature_values

_MOST_LOG_ODDS: Final = 30.0
_LARGEST: Final = 1e100


class Node:
    """A saved tree, in a form that is quick to walk once compiled."""

    def __init__(self, saved: Split | float) -> None:
        self.feature = -1
        self.threshold = 0.0
        self.categories: set[float] | None = None
        self.missing_goes_left = False
        self.children: list[Node] = []
        self.value: float = saved.value if isinstance(saved, Split) else saved
        if isinstance(saved, Split):
            self.feature, self.missing_goes_left = saved.feature, saved.missing_goes_left
            self.children = [Node(saved.left), Node(saved.right)]
            test = saved.test
            if isinstance(test, list):
                self.categories = {float(code) for code in test}
            else:
                self.threshold = test

    def child(self, row: list[float]) -> Node:
        value = row[self.feature]
        if isnan(value):
            return self.children[0 if self.missing_goes_left else 1]
        if self.categories is None:
            return self.children[0 if value <= self.threshold else 1]
        return self.children[0 if value in self.categories else 1]

    def leaf(self, row: list[float]) -> float:
        node = self
        while node.feature >= 0:
            node = node.child(row)
        return node.value


class Column:
    """Turns the values of one feature into numbers. What is missing or unknown becomes NaN."""

    def __init__(self, feature: Feature, place: int) -> None:
        self.place = place
        self.numeric = feature.categories is None
        self.codes = {value: float(code) for code, value in enumerate(feature.categories or [])}

    def number(self, value: object) -> float:
        if not self.numeric:
            return nan if value is None else self.codes.get(str(value), nan)
        if isinstance(value, float):
            return value
        return float(value) if isinstance(value, int) and abs(value) < _LARGEST else nan


class Timer:
    """The interval of each leaf of one timing."""

    def __init__(self, timing: Timing, share: float) -> None:
        self.tree = Node(timing.tree)
        self.waits = timing.waits
        self.intervals = [waits.rate.interval(share) for waits in timing.waits]


def interval_in(situation: Situation, within: int, waits: Waits, low: int, high: int) -> tuple[int, int]:
    """An interval of `waits`, as it applies to one situation."""
    deadline = min(situation.closes, within)
    if waits.relative:
        step: int = 10 ** max(0, len(str(deadline)) - 4)  # more digits would be noise
        low, high = low * deadline // (PARTS * step) * step, -(-high * deadline // (PARTS * step)) * step
    elif waits.after_timer:
        low, high = low + situation.earliest, high + situation.earliest
    first, last = (min(max(1, situation.opens), deadline), deadline) if waits.in_window else (1, within)
    first, last = max(first, situation.earliest), max(last, situation.earliest)
    return min(max(low, first), last), min(max(high, first), last)


class Predictor:
    def __init__(self, model: BoostedModel, within: int, confidence: float) -> None:
        places, share = feature_names(model.outline), share_for(confidence, model.shares)
        self.model = model
        self._within = within
        self._zone = zone_named(model.zone)
        self._columns = [Column(feature, places[feature.name]) for feature in model.features]
        self._trees = [Node(tree) for tree in model.trees]
        self._timers = {stage: Timer(timing, share) for stage, timing in model.timings.items()}

    def estimate(self, situation: Situation) -> Estimate:
        if situation.earliest > self._within:
            return 0.0, 0, 0
        values = feature_values(situation, self._within, self._zone)
        row = [column.number(values[column.place]) for column in self._columns]
        log_odds = 0.0
        for tree in self._trees:
            log_odds += tree.leaf(row)
        probability = 1 / (1 + exp(min(-log_odds, _MOST_LOG_ODDS)))
        timers = self._timers
        timer = timers.get(stage_name(situation)) or timers.get(situation.stage) or timers[ANY_STAGE]
        leaf = int(timer.tree.leaf(row))
        low, high = timer.intervals[leaf]
        low, high = interval_in(situation, self._within, timer.waits[leaf], low, high)
        return round(probability, 6), low, high

    def effects(self, situation: Situation) -> list[tuple[str, object, float]]:
        """Each feature's name and value, and how far the splits on it moved the log-odds."""
        if situation.earliest > self._within:
            return [(TIMER, situation.earliest, -inf)]
        values = feature_values(situation, self._within, self._zone)
        row = [column.number(values[column.place]) for column in self._columns]
        effects = [0.0] * len(row)
        for node in self._trees:
            while node.feature >= 0:
                child = node.child(row)
                effects[node.feature] += child.value - node.value
                node = child
        return [
            (feature.name, values[self._columns[at].place], effects[at])
            for at, feature in enumerate(self.model.features)
        ]


def predictor_for(model: Model, name: str, confidence: float) -> Predictor | ContextPredictor:
    own = model.chronicles[name]
    return (
        Predictor(own, model.within, confidence)
        if isinstance(own, BoostedModel)
        else ContextPredictor(own, confidence)
    )
