"""The numbers in a model or a plan."""

import math

from chronicle.compiler.resolution.linear import fixed_duration
from chronicle.language import syntax as s
from chronicle.language.diagnostics import fault

HEAVIEST = 10_000


class Parameters:
    def __init__(self, body: list[s.Node], allowed: tuple[str, ...], owner: str, unit: int) -> None:
        self.unit = unit
        self.given: dict[str, s.Parameter] = {}
        for one in (node for node in body if isinstance(node, s.Parameter)):
            if one.name not in allowed:
                raise fault(one.place, f"{owner} has no `{one.name}`", f"it can have {', '.join(allowed)}")
            if self.given.setdefault(one.name, one) is not one:
                raise fault(one.place, f"`{one.name}` is given twice", related=[self.given[one.name].place])

    def duration(self, name: str) -> int | None:
        if not (one := self.given.get(name)):
            return None
        if not (duration := fixed_duration(one.value, name, self.unit)):
            raise fault(one.place, f"`{name}` must be longer than 0")
        return duration

    def probability(self, name: str, default: float) -> float:
        if not (one := self.given.get(name)):
            return default
        value = number(one.value)
        if value is None or not (0 < value < 1 or value == default):
            raise fault(one.place, f"`{name}` is a probability above 0 and below 1")
        return value


def number(node: s.Node) -> float | None:
    match node:
        case s.Number(value=value):
            return float(value)
        case s.Operation(operator="+" | "negate", operands=[operand]) if (
            size := number(operand)
        ) is not None:
            return size if node.operator == "+" else -size
    return None


def weight(node: s.Node | None) -> float:
    """Infinite for `hard`, which is also what no weight means."""
    if node is None or node.place.text == "hard":
        return math.inf
    value = number(node)
    if value is None or abs(value) > HEAVIEST:
        raise fault(node.place, f"a weight is `hard`, or a number from -{HEAVIEST} to {HEAVIEST}")
    return value
