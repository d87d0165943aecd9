"""Walks and rewrites syntax trees."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from chronicle.language.diagnostics import Place
from chronicle.language.syntax import Constant, Name, Node, Operation, Variable

# Most of a large rule is made of these, so they are passed over quickly.
_PLAIN = frozenset([Place, str, bool, type(None)])
_LEAVES = frozenset([Constant, Name, Variable])


def find[N: Node](kind: type[N], *roots: object) -> list[N]:
    """Every node of that kind in the trees, outermost first."""
    found: list[N] = []
    _gather(kind, roots, found)
    return found


def _gather(kind: type, items: Iterable[Any], found: list[Any]) -> None:
    for item in items:
        cls = type(item)
        if cls is list or cls is tuple:
            _gather(kind, item, found)
        elif cls not in _PLAIN:
            if isinstance(item, kind):
                found.append(item)
            if cls is Operation:
                _gather(kind, item.operands, found)
            elif cls not in _LEAVES and isinstance(item, Node):
                _gather(kind, vars(item).values(), found)


def variables(*roots: object) -> list[str]:
    return list(dict.fromkeys(variable.name for variable in find(Variable, *roots)))


def depth(tree: Any) -> int:
    if isinstance(tree, Node):
        return 1 + depth(list(vars(tree).values()))
    return max(map(depth, tree), default=0) if isinstance(tree, (list, tuple)) else 0


def rewritten(tree: Any, replacement: Callable[[Node], Node]) -> Any:
    """A copy of the tree in which each node, innermost first, has gone through `replacement`."""
    if isinstance(tree, (list, tuple)):
        return type(tree)(rewritten(item, replacement) for item in tree)
    if not isinstance(tree, Node):
        return tree
    node = copy(tree)
    vars(node).update({name: rewritten(value, replacement) for name, value in vars(tree).items()})
    return replacement(node)
