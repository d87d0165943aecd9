"""Holds a part of the history out, to see how far a model can be trusted beyond what it was trained on."""

from bisect import bisect_left
from collections import Counter
from functools import partial
from math import ceil, log
from typing import Final

from chronicle.engine.inspect import Situation
from chronicle.forecast.model import ChronicleModel
from chronicle.forecast.predictor import Predictor, bin_masses

_FEWEST_KEYS: Final = 9
# With this many examples, holding out one third is enough.
_PLENTY: Final = 20_000
# How many waits the intervals are tried on.
_TIMED: Final = 1000
# How many levels of confidence are tried.
_STEPS: Final = 100


def splits(examples: list[Situation], within: int) -> list[tuple[list[Situation], list[Situation]]]:
    """Examples to train on, and examples to test on. Keys are held out whole; where they are few, times are.

    Each third of a short history has its turn. Of a long one, one third says enough.
    """
    examples = [one for one in examples if not one.silent]
    third = {key: at % 3 for at, key in enumerate(dict.fromkeys(one.key for one in examples))}
    parts = []
    for turn in range(3) if len(examples) < _PLENTY else [2]:
        if len(third) >= _FEWEST_KEYS:
            held = [one for one in examples if third[one.key] == turn]
            rest = [one for one in examples if third[one.key] != turn]
        else:
            held = examples[len(examples) * turn // 3 : len(examples) * (turn + 1) // 3]
            rest = [
                one for one in examples if not held[0].time - within <= one.time <= held[-1].time + within
            ]
        parts += [(rest, held)] if rest else []
    return parts


def doubts(trials: list[tuple[ChronicleModel, list[Situation]]]) -> tuple[float, float]:
    """The shares of the root's forecast that give the best Brier score, and the likeliest waits."""
    nodes, cases = {}, Counter[tuple[int, int, int, int | None]]()
    for model, held in trials:
        predictor = Predictor(model, 1.0)
        for one in held:
            tree = predictor.tree(one)
            node = tree.context(one.answers)
            nodes[id(node)] = node, tree.root
            bin = None if one.wait is None else bisect_left(tree.edges, one.wait)
            cases[(id(node), *tree.window(one.opens, one.closes), bin)] += 1
    along = squared = 0.0
    timings = []
    for (context, first, after, bin), count in cases.items():
        own, broad = (bin_masses(node, first, after) for node in nodes[context])
        forecast, fallback = sum(own), sum(broad)
        along += count * ((bin is not None) - forecast) * (fallback - forecast)
        squared += count * (fallback - forecast) ** 2
        if bin is not None and forecast and fallback:
            timings.append((count, own[bin] / forecast, broad[bin] / fallback))

    def likelihood(share: float) -> float:
        return sum(count * log((1 - share) * own + share * broad + 1e-9) for count, own, broad in timings)

    whether = min(1.0, max(0.0, along / squared)) if squared else 0.0
    return round(whether, 3), max((step / 20 for step in range(21)), key=likelihood)


def covering_shares(trials: list[tuple[ChronicleModel, list[Situation]]]) -> list[float]:
    """For each confidence, the share of a forecast whose interval covers that many of the held-out waits."""
    ladders = [[Predictor(model, step / _STEPS) for step in range(1, _STEPS)] for model, _ in trials]
    timed = [(one, at) for at, (_, held) in enumerate(trials) for one in held if one.wait is not None]
    needed = sorted(
        (1 + bisect_left(ladders[at], True, key=partial(_covers, one))) / _STEPS
        for one, at in timed[:: len(timed) // _TIMED + 1]
    )
    return [needed[ceil(len(needed) * step / _STEPS) - 1] for step in range(1, _STEPS + 1)] if needed else []


def _covers(situation: Situation, predictor: Predictor) -> bool:
    _, low, high = predictor.estimate(situation)
    return situation.wait is not None and low <= situation.wait <= high
