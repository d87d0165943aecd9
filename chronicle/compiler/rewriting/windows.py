"""A comparison of aggregates becomes blocks that try it whenever an event enters or leaves a window."""

from dataclasses import replace

from chronicle.compiler.rewriting.hidden import HIDDEN, TRUTH
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Findings, Place, fault

NOW = "now"


def truth(place: Place, conditions: list[s.Node]) -> s.Let:
    """The statement that gives a block's verdict."""

    def sliding(node: s.Node) -> s.Node:
        if not isinstance(node, s.Aggregate):
            return node
        now = s.Name(place, NOW)
        if isinstance(node.range, s.LastEvents):
            return replace(node, range=s.Range(place, now, now, False, True, node.range.count))
        return replace(node, range=s.Range(place, _from(NOW, "-", node.range), now, True, True))

    verdict = s.Operation(place, "holds", traverse.rewritten(conditions, sliding))
    return s.Let(place, s.Variable(place, TRUTH), verdict)


def window_blocks(comparison: s.Node, keys: list[str], tests: list[s.Node]) -> list[s.Block]:
    place = comparison.place

    def private(node: s.Node) -> s.Node:
        is_own = isinstance(node, s.Variable) and node.name not in keys
        return replace(node, name=HIDDEN + node.name) if isinstance(node, s.Variable) and is_own else node

    blocks = []
    for aggregate in traverse.find(s.Aggregate, comparison):
        _check(aggregate, keys)
        trigger = traverse.rewritten(aggregate.pattern, private)
        blocks.append(s.Block(place, "level", [s.Event(place, trigger, s.Name(place, NOW)), *tests]))
        if not isinstance(aggregate.range, s.LastEvents):
            leaves = s.Operation(place, "=", [s.Name(place, NOW), _from("then", "+", aggregate.range)])
            entered = s.Event(place, trigger, s.Name(place, "then"))
            blocks.append(s.Block(place, "level", [entered, s.Assertion(place, leaves), *tests]))
    return blocks


def _check(aggregate: s.Aggregate, keys: list[str]) -> None:
    if isinstance(aggregate.range, s.Range):
        raise fault(aggregate.range.place, "a state has no time points", "write the window as: last 10min")
    if missing := [key for key in keys if key not in traverse.variables(aggregate.pattern.sides)]:
        problem = f"this aggregate does not say which ?{missing[0]} it is about"
        raise fault(aggregate.place, problem, "each aggregate of a state binds all of its variables")


def warn_of_extreme(comparison: s.Node, findings: Findings) -> None:
    match comparison:
        case s.Operation(operator=sign, operands=[s.Aggregate(function=function, range=window), _]):
            if (function, sign[0]) in (("min", ">"), ("max", "<")) and not isinstance(window, s.LastEvents):
                problem = f"this holds from the first reading, and not only after {window.place.text}"
                fix = f"to wait that long, write ATTRIBUTE {sign} LIMIT for {window.place.text}"
                findings.warn(comparison.place, problem, fix)


def _from(point: str, sign: str, duration: s.Node) -> s.Node:
    return s.Operation(duration.place, sign, [s.Name(duration.place, point), duration])
