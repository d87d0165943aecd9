"""Conditions of the rule language, simplified as they are built."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """A predicate that holds if its subject fits any of the parts."""

    function: str
    subject: str
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Not:
    operand: Condition


@dataclass(frozen=True)
class Junction:
    word: str
    operands: tuple[Condition, ...]


type Condition = str | Call | Not | Junction


def negated(condition: Condition) -> Condition:
    return condition.operand if isinstance(condition, Not) else Not(condition)


def joined(word: str, conditions: Iterable[Condition]) -> Condition:
    """The `and` or the `or` of at least one condition."""
    operands = [
        operand
        for one in conditions
        for operand in (one.operands if isinstance(one, Junction) and one.word == word else [one])
    ]
    distinct = tuple(dict.fromkeys(_merged(operands) if word == "or" else operands))
    return distinct[0] if len(distinct) == 1 else Junction(word, distinct)


def _merged(alternatives: list[Condition]) -> list[Condition]:
    """With one call for all the values that are wanted of a field, which is the form that the engine indexes."""
    parts: dict[Condition, dict[str, None]] = {}
    for one in alternatives:
        if isinstance(one, Call):
            parts.setdefault(Call(one.function, one.subject, ()), {}).update(dict.fromkeys(one.parts))
        else:
            parts[one] = {}
    return [
        Call(one.function, one.subject, (*own,)) if isinstance(one, Call) else one
        for one, own in parts.items()
    ]


def text_of(condition: Condition, between: str = " ") -> str:
    """`between` separates the outermost operands."""
    match condition:
        case Call(function, subject, parts):
            return f"{function}({', '.join([subject, *parts])})"
        case Not(operand):
            return f"not {_operand(operand)}"
        case Junction(word, operands):
            return f"{between}{word} ".join(map(_operand, operands))
    return condition


def _operand(condition: Condition) -> str:
    return f"({text_of(condition)})" if isinstance(condition, Junction) else text_of(condition)
