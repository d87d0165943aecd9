"""Evaluates expressions. Values are canonical, and None is SQL's unknown.

A missing optional field is not unknown: what is computed from it is missing too, and a test on it is false.
A test on a list holds if it holds for some element, and any other function gives the list of its results.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Final

from chronicle.engine.matching.scope import Scope, TimePoint
from chronicle.engine.routing.lists import combinations, scalars
from chronicle.events.values import FALSE, TRUE, number, whole

_GREATEST: Final = 1 << 10_000  # a longer integer could not be printed
_LEAST: Final = -_GREATEST
MISSING: Final = object()  # the value of an optional field that is absent: it equals nothing


class Expression:
    def value(self, scope: Scope) -> object:
        raise NotImplementedError


def truth(value: object) -> int:
    """1, 0, or -1 for unknown."""
    if isinstance(value, str):
        return 1 if value == TRUE else 0 if value == FALSE else -1
    if isinstance(value, tuple):
        return int(TRUE in value)
    return 0 if value is MISSING else -1


def all_hold(conditions: list[Expression], scope: Scope) -> bool:
    for condition in conditions:
        outcome = truth(condition.value(scope))
        if outcome != 1:
            if outcome < 0:
                scope.count_unknown()
            return False
    return True


def _any(outcomes: list[object]) -> object:
    """Of a test on each element of a list. It is unknown only if it is so for them all."""
    return TRUE if TRUE in outcomes else FALSE if FALSE in outcomes or not outcomes else None


class Literal(Expression):
    def __init__(self, constant: object) -> None:
        self.constant = MISSING if constant is None else constant

    def value(self, scope: Scope) -> object:
        return self.constant


class Slot(Expression):
    def __init__(self, slot: int) -> None:
        self.slot = slot

    def value(self, scope: Scope) -> object:
        value = scope.values[self.slot]
        return MISSING if value is None else value


class Time(Expression):
    def __init__(self, time_point: TimePoint) -> None:
        self.time_point = time_point

    def value(self, scope: Scope) -> object:
        return self.time_point.at(scope)


class Junction(Expression):
    """`or` if `decisive` is 1, `and` if it is 0."""

    def __init__(self, decisive: int, operands: list[Expression]) -> None:
        self.decisive = decisive
        self.operands = operands

    def value(self, scope: Scope) -> object:
        result: object = FALSE if self.decisive else TRUE
        for operand in self.operands:
            outcome = truth(operand.value(scope))
            if outcome == self.decisive:
                return TRUE if outcome else FALSE
            if outcome < 0:
                result = None
        return result


class Holds(Expression):
    """Whether a condition holds, with unknown counted and taken as no."""

    def __init__(self, operands: list[Expression]) -> None:
        self.operands = operands

    def value(self, scope: Scope) -> object:
        return TRUE if all_hold(self.operands, scope) else FALSE


class Equality(Expression):
    """Join equality; or, against a number, equality with text read as a number."""

    def __init__(self, left: Expression, right: Expression, equal: bool, numeric: bool) -> None:
        self.left = left
        self.right = right
        self.equal = equal
        self.numeric = numeric

    def value(self, scope: Scope) -> object:
        left, right = self.left.value(scope), self.right.value(scope)
        if left is None or right is None:
            return None
        same = self._same(left, right)
        if not same and (isinstance(left, tuple) or isinstance(right, tuple)):
            pairs = combinations([scalars(left), scalars(right)])
            same = any([self._same(one, other) for one, other in pairs])
            same = same or (isinstance(right, tuple) and left in right)  # an object among others
        return TRUE if same == self.equal else FALSE

    def _same(self, left: object, right: object) -> bool:
        if self.numeric:
            left, right = number(left), number(right)
        return left is not None and left is not MISSING and bool(left == right)


class Less(Expression):
    def __init__(self, left: Expression, right: Expression, or_equal: bool) -> None:
        self.left = left
        self.right = right
        self.or_equal = or_equal

    def value(self, scope: Scope) -> object:
        one, other = self.left.value(scope), self.right.value(scope)
        if isinstance(one, tuple) or isinstance(other, tuple):
            return _any([self._compare(a, b) for a, b in combinations([scalars(one), scalars(other)])])
        return self._compare(one, other)

    def _compare(self, one: object, other: object) -> object:
        left: Any = number(one)
        right: Any = number(other)
        if left is None or right is None:
            if one is MISSING or other is MISSING:
                return FALSE
            if not (isinstance(one, str) and isinstance(other, str)):
                return None
            left, right = one, other
        return TRUE if (left <= right if self.or_equal else left < right) else FALSE


class Member(Expression):
    def __init__(self, item: Expression, members: set[object]) -> None:
        self.item = item
        self.members = members
        self.numeric = any(isinstance(member, (int, float)) for member in members)

    def value(self, scope: Scope) -> object:
        item = self.item.value(scope)
        if item is None:
            return None
        found = any([self._has(one) for one in scalars(item)]) if isinstance(item, tuple) else self._has(item)
        return TRUE if found else FALSE

    def _has(self, item: object) -> bool:
        return item in self.members or (self.numeric and number(item) in self.members)


class Negation(Expression):
    def __init__(self, operand: Expression) -> None:
        self.operand = operand

    def value(self, scope: Scope) -> object:
        outcome = truth(self.operand.value(scope))
        return None if outcome < 0 else FALSE if outcome else TRUE


class Exists(Expression):
    def __init__(self, operand: Expression) -> None:
        self.operand = operand

    def value(self, scope: Scope) -> object:
        value = self.operand.value(scope)
        return FALSE if value is None or value is MISSING or value == () else TRUE


class Length(Expression):
    """The characters of a text, or the elements of a list."""

    def __init__(self, operand: Expression) -> None:
        self.operand = operand

    def value(self, scope: Scope) -> object:
        value = self.operand.value(scope)
        if isinstance(value, tuple):
            return len(value)
        text = as_text(value)
        return value if text is None else len(text)


def as_text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{Decimal(str(value)):f}"
    return str(value) if isinstance(value, int) else None


class Call(Expression):
    """A function of operands that `read` has made into numbers or texts. What it cannot compute is unknown."""

    def __init__(
        self,
        function: Callable[..., object],
        read: Callable[[object], object],
        operands: list[Expression],
        is_test: bool = False,
    ) -> None:
        self.function = function
        self.read = read
        self.numeric = read is number  # then the call can be compiled
        self.operands = operands
        self.is_test = is_test
        self.values: list[object] = [None] * len(operands)
        self.arguments: list[object] = [None] * len(operands)

    def value(self, scope: Scope) -> object:
        values = self.values
        for at in range(len(values)):
            values[at] = self.operands[at].value(scope)
        result = self._apply(values)
        return self._of_loose_values() if result is None else result

    def _of_loose_values(self) -> object:
        if any([value is MISSING for value in self.values]):
            return FALSE if self.is_test else MISSING
        if not any([isinstance(value, tuple) for value in self.values]):
            return None
        results = [self._apply(list(one)) for one in combinations([scalars(value) for value in self.values])]
        if self.is_test:
            return _any(results)
        if not results:
            return MISSING
        known = [result for result in results if result is not None]
        return tuple(known) if len(known) > 1 else known[0] if known else None

    def _apply(self, values: list[object]) -> object:
        arguments = self.arguments
        for at in range(len(arguments)):
            arguments[at] = value = number(values[at]) if self.numeric else self.read(values[at])
            if value is None:
                return None
        try:
            binary = len(arguments) == 2
            result = self.function(arguments[0], arguments[1]) if binary else self.function(*arguments)
        except ArithmeticError, ValueError:
            return None
        if isinstance(result, bool):
            return TRUE if result else FALSE
        if isinstance(result, float):
            return whole(result) if math.isfinite(result) else None
        return None if isinstance(result, int) and not _LEAST < result < _GREATEST else result
