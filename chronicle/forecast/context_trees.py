"""Reads and applies the models of format 1. None is trained any more, but users have saved them.

Each stage has a tree whose nodes ask about a situation's `answers`. A node holds a hazard for each bin of waiting
time and each of three phases: before the leading instance's window, in it, and after it.
"""

from bisect import bisect_left, bisect_right
from typing import Annotated, Any

from msgspec import Meta, Struct

from chronicle.engine.inspect import Situation
from chronicle.forecast.rates import (
    ANY_STAGE,
    Estimate,
    Probability,
    RuleModel,
    share_for,
    shortest,
    stage_name,
)
from chronicle.forecast.situation import DURATIONS, MOST_ORDER, SYMBOLS


class TreeNode(Struct, omit_defaults=True):
    # By phase, and then by bin.
    hazards: list[list[Probability]]
    question: Annotated[int, Meta(ge=-1, lt=SYMBOLS + MOST_ORDER)] = -1
    # For a question about a duration, the answer is whether it is above this.
    cut: int = 0
    # If it is set, the question is whether this is among the last `cut` events.
    symbol: str = ""
    children: dict[str, TreeNode] = {}


class Tree(Struct):
    """Bin `i` has the waits up to `edges[i]`, of which history saw none below `firsts[i]`."""

    firsts: list[int]
    edges: list[int]
    root: TreeNode

    def __post_init__(self) -> None:
        nodes = [self.root]
        for node in nodes:
            nodes += node.children.values()
            if [len(self.firsts), *map(len, node.hazards)] != [len(self.edges)] * 4:
                raise ValueError("a tree needs a hazard for each phase and bin")

    def context(self, answers: tuple[Any, ...]) -> TreeNode:
        node = self.root
        while node.children:
            answer = answers[node.question]
            if node.symbol:
                answer = node.symbol in answers[SYMBOLS : SYMBOLS + node.cut]
            elif node.question in DURATIONS:
                answer = answer > node.cut
            child = node.children.get(str(answer))
            if child is None:
                break
            node = child
        return node

    def window(self, opens: int, closes: int) -> tuple[int, int]:
        """The first bin that the window reaches, and the first after it."""
        first = bisect_left(self.edges, opens)
        return first, max(
            bisect_right(self.firsts, closes), min(first + (opens == closes), len(self.edges)), first
        )


class ContextModel(RuleModel, tag="context trees"):
    trees: dict[str, Tree]
    # A forecast is drawn toward that of its tree's root by these shares.
    doubt_whether: Probability = 0.0
    doubt_when: Probability = 0.0
    shares: tuple[Probability, ...] = ()

    def __post_init__(self) -> None:
        self.check(self.trees)


class ContextPredictor:
    def __init__(self, model: ContextModel, confidence: float) -> None:
        self.model = model
        self.trees = model.trees
        self.share = share_for(confidence, model.shares)
        self._known: dict[tuple[int, int, int], tuple[float, int, int]] = {}

    def tree(self, situation: Situation) -> Tree:
        return (
            self.trees.get(stage_name(situation)) or self.trees.get(situation.stage) or self.trees[ANY_STAGE]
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
