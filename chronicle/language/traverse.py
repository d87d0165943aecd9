"""Walks and rewrites syntax trees."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

from chronicle.language.syntax import Node, Variable


def find[N: Node](kind: type[N], *roots: object) -> Iterator[N]:
    """Every node of that kind in the trees, outermost first."""
    stack = list(reversed(roots))
    while stack:
        item = stack.pop()
        if isinstance(item, Node):
            if isinstance(item, kind):
                yield item
            stack += reversed(vars(item).values())
        elif isinstance(item, (list, tuple)):
            stack += reversed(item)


def variables(*roots: object) -> list[str]:
    return list(dict.fromkeys(variable.name for variable in find(Variable, *roots)))


def rewritten(tree: Any, replacement: Callable[[Node], Node]) -> Any:
    """A copy of the tree in which each node, innermost first, has gone through `replacement`."""
    if isinstance(tree, (list, tuple)):
        return type(tree)(rewritten(item, replacement) for item in tree)
    if not isinstance(tree, Node):
        return tree
    node = copy(tree)
    vars(node).update({name: rewritten(value, replacement) for name, value in vars(tree).items()})
    return replacement(node)
