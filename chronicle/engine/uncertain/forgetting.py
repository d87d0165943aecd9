"""Keeps diagrams small on an endless stream, and loses nothing.

Once no rule can take an event again, it matters only through the formulas that already hold it. So the
old parts of formulas that share events are replaced by a few new variables with the same joint distribution.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from networkx.utils import UnionFind

from chronicle.engine.uncertain.diagram import BOTTOM, Diagram, Worlds, below

# Parts with more joint outcomes than this stay as they are.
_MOST_CASES = 256
Case = tuple[Worlds, ...]


def forget(diagram: Diagram, roots: set[Worlds], live: set[int]) -> None:
    """`roots` are all the formulas in use, and `live` the variables that new ones may still name."""
    for nodes in _independent(below(roots)):
        oldest = next((node.variable for node in nodes if node.variable in live), nodes[-1].variable + 1)
        old = [node for node in nodes if node.variable < oldest]
        entered = {child for node in nodes[len(old) :] for child in (node.low, node.high)}
        for part in [old] if len(old) == len(nodes) else _independent(old):
            _summarize(diagram, part, [node for node in part if node in roots or node in entered])
    diagram.keep(below(roots))


def _independent(nodes: list[Worlds]) -> Iterable[list[Worlds]]:
    """Groups that share no variable, each in the order given."""
    if len(nodes) < 2:
        return [nodes] if nodes else []
    linked: UnionFind[int] = UnionFind()
    for pair in {(node.variable, child.variable) for node in nodes for child in (node.low, node.high)}:
        if pair[1] != BOTTOM:
            linked.union(*pair)
    groups: defaultdict[int, list[Worlds]] = defaultdict(list)
    for variable, same in groupby(nodes, attrgetter("variable")):
        groups[linked[variable]] += same
    return groups.values()


def _summarize(diagram: Diagram, part: list[Worlds], tops: list[Worlds]) -> None:
    weights = {node.variable: node.weight for node in reversed(part)}
    cases = _joint(tops, weights) if len(weights) > len(tops) else None
    if cases is None or len(cases) > len(weights):
        return
    # Named by what they stand for, so that engines whose snapshots are joined agree on them.
    variable = -1 - hash((part[-1].variable, *cases.values())) % (1 << 50) * _MOST_CASES * 2 - _MOST_CASES
    (last, left), *others = cases.items()
    summaries = list(last)
    for case, probability in others:
        variable, left = variable + 1, left + probability
        weight = probability / left if left else 0.5
        summaries = [diagram.node(variable, weight, *pair) for pair in zip(summaries, case, strict=True)]
    for top, summary in zip(tops, summaries, strict=True):
        top.variable, top.weight = summary.variable, summary.weight
        top.low, top.high = summary.low, summary.high


def _joint(tops: list[Worlds], weights: dict[int, float]) -> dict[Case, float] | None:
    """The probability of each way for the formulas to be true and false."""
    cases = {tuple(tops): 1.0}
    for variable, weight in weights.items():
        after: defaultdict[Case, float] = defaultdict(float)
        for case, probability in cases.items():
            low = tuple([node.low if node.variable == variable else node for node in case])
            high = tuple([node.high if node.variable == variable else node for node in case])
            after[low] += probability * (1 - weight)
            after[high] += probability * weight
        if len(cases := after) > _MOST_CASES:
            return None
    return cases
