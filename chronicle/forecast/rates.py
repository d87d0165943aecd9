"""Histograms of how long recognitions took, and the intervals that follow from them."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from math import ceil
from typing import Annotated, Final

from msgspec import Meta, Struct

from chronicle.engine.inspect import Situation

ANY_STAGE: Final = "any"
_MOST_BINS: Final = 50
Probability = Annotated[float, Meta(ge=0, le=1)]
# A probability, and the shortest and longest wait of its interval.
Estimate = tuple[float, int, int]


class Rate(Struct):
    """How often a recognition came in time. Bin `i` has `masses[i]` of that, from `firsts[i]` to `edges[i]`."""

    probability: Probability
    masses: list[float]
    firsts: list[int]
    edges: list[int]

    def __post_init__(self) -> None:
        if not len(self.masses) == len(self.firsts) == len(self.edges):
            raise ValueError("each bin needs a mass and two ends")

    def interval(self, share: float) -> tuple[int, int]:
        if not self.masses:
            return 0, 0
        low, high = shortest(self.masses, self.firsts, self.edges, share)
        return self.firsts[low], self.edges[high]


class RuleModel(Struct, tag_field="kind"):
    """What every model of one chronicle or state has."""

    fingerprint: str
    examples: int
    # The baselines, by stage.
    rates: dict[str, Rate]

    def check(self, stages: Container[str]) -> None:
        if ANY_STAGE not in stages or ANY_STAGE not in self.rates:
            raise ValueError(f"a chronicle needs a tree and a rate for the stage {ANY_STAGE!r}")


def stage_name(situation: Situation) -> str:
    return f"{situation.stage} silent" if situation.silent else situation.stage


def rate_of(outcomes: list[int | None]) -> Rate:
    """Each wait has its own bin if there are few; otherwise the bins hold about as many each."""
    waits = sorted(wait for wait in outcomes if wait is not None)
    ends = [at for at in range(1, len(waits) + 1) if at == len(waits) or waits[at] != waits[at - 1]]
    if len(ends) > _MOST_BINS:
        ends = sorted(
            {ends[bisect_left(ends, len(waits) * step // _MOST_BINS)] for step in range(1, _MOST_BINS + 1)}
        )
    starts = [0, *ends[:-1]] if ends else []
    masses = [round((end - start) / len(outcomes), 9) for start, end in zip(starts, ends, strict=True)]
    return Rate(
        len(waits) / len(outcomes), masses, [waits[at] for at in starts], [waits[at - 1] for at in ends]
    )


def share_for(confidence: float, shares: Sequence[float]) -> float:
    """How much of a probability an interval must hold: `confidence`, or more if held-out waits needed more."""
    if not 0 < confidence <= 1:
        raise ValueError(f"the confidence is a share above 0 and up to 1, not {confidence}")
    return max(confidence, shares[ceil(confidence * len(shares) - 1e-9) - 1] if shares else 0.0)


def shortest(masses: list[float], firsts: list[int], edges: list[int], share: float) -> tuple[int, int]:
    """The first and last bin of the shortest run that holds `share` of the mass."""
    needed = share * sum(masses) * (1 - 1e-9)
    best, low, held = (0, len(masses) - 1), 0, 0.0
    for high, mass in enumerate(masses):
        held += mass
        while low < high and held - masses[low] >= needed:
            held, low = held - masses[low], low + 1
        if held >= needed and edges[high] - firsts[low] < edges[best[1]] - firsts[best[0]]:
            best = (low, high)
    return best
