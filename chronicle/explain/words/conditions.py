"""The values behind a condition."""

from collections.abc import Iterator

from chronicle.compiler import model as m
from chronicle.engine.inspect import Evidence
from chronicle.events.values import TRUE
from chronicle.explain.words.phrases import Phrases, value, with_values
from chronicle.language import syntax as s
from chronicle.language.functions import GIVING_TIME, KEEPING_TIME, PREDICATES

_LONGEST_AGGREGATE = 40
_LOGIC = ("and", "or", "not", "holds")
_COMPARISONS = ("=", "!=", "number=", "number!=", "<", "<=", ">", ">=", "in_set", "in_list")
_CONVERSIONS = ("to_units", "to_nanoseconds")


def condition(node: s.Node, evidence: Evidence, phrases: Phrases, name: str | None = None) -> str:
    """The value of each side of each comparison, and of the variables and aggregates inside them.

    With `name`, the whole is a value that goes by that name.
    """
    parts = {part.place.one_line: part for part in _parts(node)}
    told = [_figure(_abridged(text, node), part, evidence, phrases) for text, part in parts.items()]
    if name is not None and (whole := evidence.value(node)) is not None:
        rest = [one for one, text in zip(told, parts, strict=True) if text != node.place.one_line]
        return ", ".join([f"{name} is {value(whole)}", *rest])
    unknown = ["so it cannot be computed"] if evidence.value(node) is None else []
    return ", ".join(told + unknown)


def aggregates(node: s.Node) -> list[m.Aggregate]:
    """Those of an expression, without any that stand inside another's `where`."""
    return [leaf for leaf in _leaves(node) if isinstance(leaf, m.Aggregate)]


def _abridged(text: str, condition: s.Node) -> str:
    """With each long aggregate cut to its name, unless that would make two alike."""
    short = {
        one.place.one_line: f"{one.function}({f'?{one.variable}, ' * bool(one.variable)}...)"
        for one in aggregates(condition)
    }
    for whole, name in short.items():
        if len(whole) > _LONGEST_AGGREGATE and [*short.values()].count(name) == 1:
            text = text.replace(whole, name)
    return text


def _parts(node: s.Node) -> Iterator[s.Node]:
    if isinstance(node, s.Operation) and node.operator in (*_LOGIC, *_COMPARISONS, *_CONVERSIONS):
        for operand in node.operands:
            yield from _parts(operand)
    elif inside := list(_leaves(node)):
        yield from [] if isinstance(node, s.Operation) and node.operator in PREDICATES else [node]
        yield from (leaf for leaf in inside if not isinstance(leaf, m.Instant))


def _leaves(node: s.Node) -> Iterator[s.Node]:
    if isinstance(node, s.Operation):
        for operand in node.operands:
            yield from _leaves(operand)
    elif not isinstance(node, s.Constant):
        yield node


def _figure(text: str, node: s.Node, evidence: Evidence, phrases: Phrases) -> str:
    figure = evidence.value(node)
    if isinstance(node, m.Lookup):
        slots = node.pattern.sides[0].slots
        keys = {
            field.name or "": evidence.value(term)
            for field, term in slots
            if isinstance(term, s.Constant)
            or (isinstance(term, s.Variable) and (figure == TRUE or term.name in node.pattern.keys))
        }
        passing = " that passes the `where`" * bool(node.pattern.filters or node.pattern.conditions)
        return f"`{node.table}` has {'a' if figure == TRUE else 'no'} row{with_values(keys)}{passing}"
    if figure is None and isinstance(node, m.Aggregate):
        return f"{text} has too few values"
    if figure is None:
        return f"{text} is {'missing' if isinstance(node, s.Variable) else 'unknown'}"
    if (points := _points(node)) is not None and isinstance(figure, int):
        return f"{text} is {phrases.time(figure) if points == 1 else phrases.duration(figure)}"
    return f"{text} is {value(figure)}"


def _points(node: s.Node) -> int | None:
    """How many time points it adds, less those that it subtracts: 1 for a time, and 0 for a duration.

    None for a plain value.
    """
    if isinstance(node, m.Instant):
        return 1
    if isinstance(node, m.Aggregate) and node.function == "duration":
        return 0
    if not isinstance(node, s.Operation):
        return None
    if node.operator in (*GIVING_TIME, "to_nanoseconds"):
        return int(node.operator not in ("worked", "to_nanoseconds"))
    inner = [_points(operand) for operand in node.operands] if node.operator in KEEPING_TIME else []
    if all(points is None for points in inner):
        return None
    first, *rest = [points or 0 for points in inner]
    return {"+": first + sum(rest), "-": first - sum(rest), "%": 0}.get(node.operator, first)
