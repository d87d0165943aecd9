"""What a model or a plan sees."""

from collections.abc import Callable
from typing import Any

from chronicle.compiler import model as m
from chronicle.engine.engine import Engine


def divert_observations(engine: Engine, carrier: m.State, taker: Callable[[list[Any]], None]) -> None:
    """From now on, `taker` gets the model's observations as they are decided, and its atoms never hold."""
    from chronicle.engine.beliefs.stage import BeliefStage

    for stage in engine.stages:
        if isinstance(stage, BeliefStage) and stage.rule is carrier:
            stage.diversion = taker
