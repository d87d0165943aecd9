"""Random rules and streams, small and dense, so that ties and near misses are common."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from hypothesis import strategies

from ..choices import Crowded
from ..scenario import Scenario
from .dice import Dice
from .program import private, program
from .stream import stream, tables


def scenarios(count=2**32):
    """Those of the first `count` scenarios that have one right result.

    Hypothesis draws only the seed, since deleting statements and events (`shrink`) makes smaller failures
    than shrinking its draws would.
    """
    return strategies.integers(0, count - 1).map(generate).filter(lambda scenario: scenario.is_settled)


@lru_cache(maxsize=2000)
def generate(seed):
    """Of a few tries, the first in which every rule fires, or else the last."""
    for attempt in range(6):
        dice = Dice(seed, attempt)
        rules = program(dice)
        bare = Scenario(rules, (), dice.step, tables(dice, rules), backwards=dice.odds(0.3))
        bare = replace(bare, private=private(dice, rules))
        for _ in range(2 + dice.has_extras):
            scenario = uncrowded(replace(bare, events=stream(dice, rules)), dice)
            if not scenario.idle:
                return scenario
    return scenario


def uncrowded(scenario, dice):
    while True:
        with suppress(Crowded):
            if scenario.results is not None:
                return scenario
        scenario = replace(scenario, events=tuple(event for event in scenario.events if dice.odds(0.7)))
