"""A belief as a mixture of *courses* of the shared atoms, given each of which the individuals are independent.

While the courses are few it keeps them all, and is exact. Then it samples them: a Rao-Blackwellised particle filter.
That runs as several *islands* which share nothing, and whose spread gives the standard error.
"""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from chronicle.hidden.filters import InferenceError
from chronicle.hidden.logarithms import NEVER, Array, mix, scaled
from chronicle.hidden.network import Network

MOST_EXACT = 1024
ISLANDS = 16
PARTICLES = 48  # on each island
_FEWEST_A_SITUATION = 4
MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Marginals:
    """Probabilities in one step. The first axis has an estimate from each island, or just the exact value."""

    situations: Array
    conditions: Array  # [island, group, condition]


@dataclass(frozen=True)
class Courses:
    """Each array has a row for each course."""

    islands: Array
    situations: Array
    weights: Array  # adding up to one on each island
    beliefs: Array  # [course, group, interface]
    parents: Array  # its row in the step before
    log_total: float = 0.0  # of the weights of all worlds so far

    @staticmethod
    def start(network: Network) -> Courses:
        none = np.zeros(1, int)
        return Courses(none, none, np.zeros(1), np.zeros((1, 0, network.interfaces)), none)

    @property
    def exact(self) -> bool:
        return not self.islands.any()

    def regrouped(self, origins: list[int]) -> Courses:
        """With a group for each of `origins`, which is the group that its members come from, or -1 if they are new."""
        fresh = np.full((len(self.weights), 1, self.beliefs.shape[2]), NEVER)
        fresh[..., 0] = 0
        return replace(self, beliefs=np.concatenate([self.beliefs, fresh], axis=1)[:, origins])

    def advanced(
        self, network: Network, shared: Array, tables: Array, sizes: Array, step: int
    ) -> tuple[Courses, Marginals] | None:
        """A step on, with a table and a size for each group. None if no world is left."""
        parents, situations = np.nonzero(shared[self.situations] > NEVER)
        if len(parents) * len(sizes) * network.conditions > MOST_CELLS:
            raise InferenceError(
                f"{len(sizes):,} individuals with different observations are too many to tie by shared atoms"
            )
        before = self.situations[parents]
        conditions = np.empty((len(parents), len(sizes), network.conditions))
        moves = before * network.situations + situations
        for move in np.unique(moves):
            which = np.flatnonzero(moves == move)
            conditions[which] = mix(
                self.beliefs[parents[which]], tables[:, *divmod(move, network.situations)]
            )
        conditions, sums = scaled(conditions)
        weights = self.weights[parents] + shared[before, situations] + (sums * sizes).sum(axis=1)
        if not len(kept := np.flatnonzero(weights > NEVER)):
            return None
        parents, situations, conditions = parents[kept], situations[kept], conditions[kept]
        islands = np.unique(self.islands[parents], return_inverse=True)[1]
        totals = _totals(weights[kept], islands)
        weights = weights[kept] - totals[islands]
        shares = by_island(islands, weights)
        marginals = Marginals(
            shares @ np.eye(network.situations)[situations], np.tensordot(shares, np.exp(conditions), 1)
        )
        log_total = self.log_total + float(totals.mean())
        courses = Courses(islands, situations, weights, network.onward(conditions), parents, log_total)
        if network.interfaces == 1:  # individuals remember nothing, so only the situation tells courses apart
            _, firsts, same = np.unique(situations, return_index=True, return_inverse=True)
            return courses._only(firsts, islands[firsts], _totals(weights, same)), marginals
        if courses.exact and len(weights) <= MOST_EXACT:
            return courses, marginals
        dice = np.random.default_rng([crc32(network.model.name.encode()), step % (1 << 64)])
        return courses._sampled(dice), marginals

    def _only(self, rows: Array, islands: Array, weights: Array) -> Courses:
        return Courses(
            islands, self.situations[rows], weights, self.beliefs[rows], self.parents[rows], self.log_total
        )

    def _sampled(self, dice: np.random.Generator) -> Courses:
        """Priority sampling, which keeps the heavy courses and never takes one twice.

        Each situation keeps its own weight and its own share of the particles, so none of them dies out.
        An atom that never changes is therefore enumerated.
        """
        rows, islands = np.arange(len(self.weights)), self.islands
        if self.exact:
            rows, islands = np.tile(rows, ISLANDS), np.repeat(np.arange(ISLANDS), len(rows))
        weights, situations = self.weights[rows], self.situations[rows]
        strata = np.unique(islands * (situations.max() + 1) + situations, return_inverse=True)[1]
        room = max(_FEWEST_A_SITUATION, PARTICLES // len(np.unique(situations)))
        priorities = weights + dice.exponential(size=len(rows))
        order = np.lexsort((-priorities, strata))
        ranks = np.arange(len(rows)) - np.searchsorted(strata[order], strata[order])
        kept, first_out = order[ranks < room], order[ranks == room]
        floors = np.full(strata.max() + 1, NEVER)
        floors[strata[first_out]] = priorities[first_out]
        raised = np.maximum(weights[kept], floors[strata[kept]])
        raised += (_totals(weights, strata) - _totals(raised, strata[kept]))[strata[kept]]
        return self._only(rows[kept], islands[kept], raised)


def _totals(weights: Array, parts: Array) -> Array:
    totals = np.full(parts.max() + 1, NEVER)
    np.logaddexp.at(totals, parts, weights)
    return totals


def by_island(islands: Array, weights: Array) -> Array:
    """[island, course]: the probability of the course on that island."""
    return np.where(islands == np.arange(islands.max() + 1)[:, None], np.exp(weights), 0)


def estimate(islands: Array, samples: int = ISLANDS * PARTICLES) -> tuple[Array, Array | None]:
    """The mean along the first axis, and its standard error unless it is exact.

    The islands' spread cannot show a rare course that all have missed, so the error includes half a sample's weight.
    """
    mean = islands.mean(axis=0).clip(0, 1)
    if len(islands) == 1:
        return mean, None
    return mean, np.hypot(islands.std(axis=0, ddof=1) / np.sqrt(len(islands)), 0.5 / samples)
