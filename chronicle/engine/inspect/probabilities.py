"""The probabilities of states over uncertain events, also where they are below the threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from chronicle.engine.engine import Engine
from chronicle.engine.uncertain.rounding import shown
from chronicle.engine.uncertain.states import UncertainState


@dataclass(frozen=True)
class StateProbability:
    """From `time` on, the state has `value` for `args` with this probability."""

    state: str
    args: list[Any]
    value: Any
    time: int
    probability: float

    @property
    def rounded(self) -> float:
        """The probability as results show it."""
        return shown(self.probability, 0.0) or 0.0


def observe_probabilities(engine: Engine, observer: Callable[[StateProbability], None]) -> None:
    """From now on, call `observer` whenever a state's probability may have changed. An engine has one observer."""

    def tell(state: str, head: list[Any], time: int, probability: float) -> None:
        observer(StateProbability(state, head[:-1], head[-1], time, probability))

    for stage in engine.stages:
        if isinstance(stage, UncertainState):
            stage.observer = tell
