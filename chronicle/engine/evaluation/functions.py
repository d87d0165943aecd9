"""Builds the expression for an operator or a function of the language."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from chronicle.engine.evaluation.expressions import (
    MISSING,
    Call,
    Equality,
    Exists,
    Expression,
    Holds,
    Junction,
    Length,
    Less,
    Literal,
    Member,
    Negation,
    as_text,
)
from chronicle.engine.evaluation.written import Empty
from chronicle.events.decoder import Decoder
from chronicle.events.time import from_number
from chronicle.events.values import canonical, number
from chronicle.language.functions import OPERATIONS
from chronicle.language.syntax import Operation


def operation(
    node: Operation, operands: list[Expression], decoder: Decoder, unit: int, for_text: bool
) -> Expression:
    """With `for_text`, another text function reads the result, so "10.0" must not become a number."""
    name = node.operator
    if name == "empty":
        return Empty(operands[0])
    if name in ("exists", "length"):
        return Exists(operands[0]) if name == "exists" else Length(operands[0])
    if name in OPERATIONS:
        return _call(node, operands, decoder, for_text)
    if name in ("and", "or"):
        return Junction(int(name == "or"), operands)
    if name == "not":
        return Negation(operands[0])
    if name == "holds":
        return Holds(operands)
    # A field with one value is a list of one, so `x in ?list` is an equality too.
    if name in ("=", "!=", "number=", "number!=", "in_list"):
        return Equality(operands[0], operands[1], "!" not in name, name.startswith("number"))
    if name in ("<", "<=", ">", ">="):
        left, right = operands if name[0] == "<" else operands[::-1]
        return Less(left, right, name.endswith("="))
    if name == "in_set":
        return Member(operands[0], set(_constants(operands[1:])) - {MISSING})
    convert = partial(_to_units if name == "to_units" else _to_nanoseconds, unit)
    for constant in _constants(operands):
        if isinstance(constant, (int, float)):
            return Literal(canonical(convert(constant)))
    return Call(convert, number, operands)


def _call(node: Operation, operands: list[Expression], decoder: Decoder, for_text: bool) -> Expression:
    function = OPERATIONS[node.operator]
    if (compute := function.compute) is None:
        return Call(decoder.time, _present, operands)
    if node.operator in ("weekday", "date"):
        decoder.need_year(f"`{node.operator}`")
    if function.takes[0] == "k":
        decoder.need_year("a calendar")
        compute, operands = partial(compute, *_constants(operands[:1])), operands[1:]
    if (prepare := function.setting) is not None:
        compute = partial(compute, [prepare(str(text), node.place) for text in _constants(operands[1:])])
        operands = operands[:1]
    if function.gives == "text" and not for_text:
        compute = partial(_canonical_result, compute)
    return Call(compute, as_text if function.takes[0] == "t" else number, operands, function.gives == "truth")


def _constants(operands: list[Expression]) -> list[object]:
    return [operand.constant for operand in operands if isinstance(operand, Literal)]


def _canonical_result(function: Callable[..., object], text: object) -> object:
    return canonical(function(text))


def _present(value: object) -> object:
    return None if value is MISSING or isinstance(value, tuple) else value


def _to_units(unit: int, time: Any) -> object:
    return time // unit if time % unit == 0 else time / unit


def _to_nanoseconds(unit: int, amount: Any) -> object:
    return amount if isinstance(amount, float) and math.isinf(amount) else from_number(amount, unit)
