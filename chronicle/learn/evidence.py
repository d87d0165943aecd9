"""Weighs what a draft explains against what it costs to write."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Stakes:
    """What there is to explain: the episodes that a draft's first event finds, and its mistakes."""

    episodes: float
    mistakes: float
    least_cost: float = 1.5

    def evidence(self, found: Any, mistaken: Any) -> Any:
        """The log-likelihood, in nats, that a draft gains. A few wrong labels on either side cost little."""
        missed, avoided = np.maximum(self.episodes - found, 0), np.maximum(self.mistakes - mistaken, 0)
        gain = _likelihood(found, mistaken) + _likelihood(missed, avoided) - self._prior
        return np.where(found * self.mistakes >= mistaken * self.episodes, gain, -gain)

    @property
    def _prior(self) -> float:
        return float(_likelihood(self.episodes, self.mistakes))

    @property
    def cost(self) -> float:
        """The evidence that one literal must add to be worth having. It is lower where data is scarce."""
        return max(self.least_cost, min(7.0, -self._prior / 8))


def _likelihood(one: Any, other: Any) -> Any:
    total = one + other + 1e-9
    return one * np.log(one / total + 1e-300) + other * np.log(other / total + 1e-300)


@dataclass(frozen=True)
class Groups:
    """Numbers a sample's episodes from 0, and its mistakes after them. The weights scale it up to the whole trial."""

    episodes: int
    count: int
    episode_weight: float
    mistake_weight: float
    stakes: Stakes

    def evidence(self, episodes: Any, mistakes: Any) -> Any:
        return self.stakes.evidence(episodes * self.episode_weight, mistakes * self.mistake_weight)
