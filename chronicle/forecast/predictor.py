"""The forecast that follows from a model in one situation."""

from math import ceil

from chronicle.engine.inspect import Situation
from chronicle.forecast.model import ANY_STAGE, ChronicleModel, Tree, TreeNode, tree_name

# A probability, and the shortest and longest wait of its interval.
Estimate = tuple[float, int, int]


class Predictor:
    """Gives the interval that holds `confidence` of each probability, or more if held-out waits needed more."""

    def __init__(self, model: ChronicleModel, confidence: float) -> None:
        if not 0 < confidence <= 1:
            raise ValueError(f"the confidence is a share above 0 and up to 1, not {confidence}")
        self.model = model
        self.trees = model.trees
        covering = model.shares[ceil(confidence * len(model.shares) - 1e-9) - 1] if model.shares else 0.0
        self.share = max(confidence, covering)
        self._known: dict[tuple[int, int, int], tuple[float, int, int]] = {}

    def tree(self, situation: Situation) -> Tree:
        return (
            self.trees.get(tree_name(situation)) or self.trees.get(situation.stage) or self.trees[ANY_STAGE]
        )

    def _blended(self, tree: Tree, node: TreeNode, first: int, after: int) -> list[float]:
        own, broad = bin_masses(node, first, after), bin_masses(tree.root, first, after)
        whether, when = self.model.doubt_whether, self.model.doubt_when
        own_total, broad_total = sum(own), sum(broad)
        if not own_total or not broad_total:
            return own
        total = (1 - whether) * own_total + whether * broad_total
        shares = (1 - when) * total / own_total, when * total / broad_total
        return [shares[0] * one + shares[1] * other for one, other in zip(own, broad, strict=True)]

    def estimate(self, situation: Situation) -> Estimate:
        tree, opens, closes = self.tree(situation), situation.opens, situation.closes
        node, (first, after) = tree.context(situation.answers), tree.window(opens, closes)
        known = self._known.get(key := (id(node), first, after))
        if known is None:
            masses = self._blended(tree, node, first, after)
            bins = shortest(masses, tree.firsts, tree.edges, self.share)
            known = self._known[key] = (min(1.0, round(sum(masses), 6)), *bins)
        probability, low, high = known
        longest = min(tree.edges[high], closes) if first <= high < after else tree.edges[high]
        if opens == closes and high == first:
            longest = closes
        least = max(tree.firsts[low], opens) if first <= low < after else tree.firsts[low]
        return probability, min(least, longest), longest


def bin_masses(node: TreeNode, first: int, after: int) -> list[float]:
    before, within, beyond = node.hazards
    masses, survival = [], 1.0
    for hazard in before[:first] + within[first:after] + beyond[after:]:
        masses.append(survival * hazard)
        survival *= 1 - hazard
    return masses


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
