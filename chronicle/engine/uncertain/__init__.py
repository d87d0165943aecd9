"""Recognition from events that may not have happened. Start with `engine.py`, which explains the method.

What must stay true:

- Each probability is exact: it is what plain recognition in every possible world would add up to. A construct for
  which that costs too much is refused (`refusals.py`), and never approximated.
- The search is the plain engine's own. This package only changes the rules that it is given, and weighs its results.
- The back end is imported only when it is used.
"""

from dataclasses import dataclass
from typing import Any

from chronicle.compiler import Rules
from chronicle.engine.engine import Engine


@dataclass(frozen=True)
class Uncertainty:
    """Each event happened with the probability in `field`. Results below `threshold` are not shown."""

    field: str
    threshold: float = 0.5
    # Leave out the events whose field holds no probability.
    skip_bad: bool = False
    # Rules that are added later may go on from the engine's snapshots.
    extensible: bool = False
    # The threshold hides no recognition, and only bounds the intervals of states.
    revealing: bool = False

    def __post_init__(self) -> None:
        if not self.field:
            raise ValueError("the probability field needs a name")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"the threshold is a probability from 0 to 1, not {self.threshold}")

    @staticmethod
    def of(field: str | None, threshold: float | None) -> Uncertainty | None:
        if field is None and threshold is not None:
            raise ValueError("a threshold needs a probability field")
        return None if field is None else Uncertainty(field, 0.5 if threshold is None else threshold)


def engine_for(uncertainty: Uncertainty | None, rules: Rules, *options: Any, **named: Any) -> Engine:
    """With the options of an `Engine`. Raises RuleError for a construct that cannot be exact."""
    if uncertainty is None:
        return Engine(rules, *options, **named)
    from chronicle.engine.uncertain.engine import UncertainEngine

    return UncertainEngine(uncertainty, rules, *options, **named)
