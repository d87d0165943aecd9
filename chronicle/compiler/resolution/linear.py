"""Reads an expression as a sum of time points, variables and a duration, where it is one."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from chronicle.events.time import INFINITY
from chronicle.language import syntax as s
from chronicle.language.builder import INFINITIES
from chronicle.language.diagnostics import fault


@dataclass
class Linear:
    points: dict[str, int] = field(default_factory=dict)  # coefficients, none of them 0
    variables: dict[str, int] = field(default_factory=dict)
    constant: int = 0

    def plus(self, other: Linear, sign: int) -> Linear:
        points, variables = _add(self.points, other.points, sign), _add(self.variables, other.variables, sign)
        return Linear(points, variables, self.constant + sign * other.constant)

    @property
    def infinite(self) -> bool:
        return abs(self.constant) > INFINITY // 2


def _add(one: dict[str, int], other: dict[str, int], sign: int) -> dict[str, int]:
    total = Counter(one)
    total.update({name: sign * coefficient for name, coefficient in other.items()})
    return {name: coefficient for name, coefficient in total.items() if coefficient}


def linear(node: s.Node, unit: int) -> Linear | None:
    match node:
        case s.Name(text=text):
            return Linear(constant=INFINITY) if text in INFINITIES else Linear({text: 1})
        case s.Variable(name=name):
            return Linear(variables={name: 1})
        case s.Operation(operator="negate", operands=[operand]):
            inner = linear(operand, unit)
            return inner and Linear().plus(inner, -1)
        case s.Operation(operator="+" | "-" as sign, operands=[one, other]):
            left, right = linear(one, unit), linear(other, unit)
            return left and right and left.plus(right, 1 if sign == "+" else -1)
    amount = _amount(node, unit)
    return None if amount is None else Linear(constant=round(amount * unit))


def fixed_duration(node: s.Node, word: str, unit: int) -> int:
    """The duration after a word such as `cooldown`."""
    total = linear(node, unit)
    if not total or total.points or total.variables or total.constant < 0 or total.infinite:
        raise fault(node.place, f"`{word}` takes a duration", f"as in {word} 10min, or the name of a `const`")
    return total.constant


def _amount(node: s.Node, unit: int) -> Decimal | None:
    """The time units in a constant such as 3 * 5min."""
    match node:
        case s.Number(value=value):
            return value
        case s.Duration(nanoseconds=duration):
            return Decimal(duration) / unit
        case s.Operation(operator="*" | "/" as sign, operands=[one, other]):
            left, right = _amount(one, unit), _amount(other, unit)
            if left is not None and right is not None and (right or sign == "*"):
                return left * right if sign == "*" else left / right
    return None


def at_most_zero(comparison: s.Node, unit: int) -> list[tuple[Linear, bool]]:
    """A comparison as sums that must be at most zero, each with whether strictly so. Empty if it is none."""
    if not isinstance(comparison, s.Operation) or comparison.operator not in ("<", "<=", "=", ">=", ">"):
        return []
    left, right = (linear(operand, unit) for operand in comparison.operands)
    if not left or not right:
        return []
    sums = [left.plus(right, -1)] if comparison.operator[0] != ">" else []
    sums += [right.plus(left, -1)] if comparison.operator[0] != "<" else []
    return [(total, "=" not in comparison.operator) for total in sums]


def conjuncts(node: s.Node | None) -> list[s.Node]:
    if isinstance(node, s.Operation) and node.operator == "and":
        return [part for operand in node.operands for part in conjuncts(operand)]
    return [node] if node else []
