"""Pairs what was expected with what was found."""

from collections.abc import Callable

from networkx import Graph
from networkx.algorithms.bipartite import hopcroft_karp_matching


def pair_up[E, F](expected: list[E], found: list[F], fits: Callable[[E, F], bool]) -> tuple[list[E], list[F]]:
    """Make as many pairs as possible, and return what is left of each side.

    Pairing greedily would let a vague expectation take the only result that fits a precise one.
    """
    if not (expected and found):
        return expected, found
    if len(expected) == len(found) == 1:
        return ([], []) if fits(expected[0], found[0]) else (expected, found)
    graph: Graph[int] = Graph()
    graph.add_nodes_from(range(len(expected)))
    graph.add_edges_from((i, ~j) for i, e in enumerate(expected) for j, f in enumerate(found) if fits(e, f))
    paired = hopcroft_karp_matching(graph, range(len(expected)))
    return (
        [item for i, item in enumerate(expected) if i not in paired],
        [item for j, item in enumerate(found) if ~j not in paired],
    )
