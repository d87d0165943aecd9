"""Guesses values for a chronicle's variables. A guess is only likely to fit: the recognizer checks it."""

import ipaddress
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from chronicle.compiler import model as m
from chronicle.compiler.rules import Tables
from chronicle.events.values import FALSE, TRUE, canonical, number
from chronicle.language.functions import OF_TEXT
from chronicle.language.syntax import Constant, Node, Operation, Variable

Values = dict[str, Any]

_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "in_list": "holds"}
_TEXTUAL = {"startswith": "{1}{0}", "endswith": "{0}{1}", "contains": "{0} {1} {0}"}
_NOT_NUMERIC = {"=", "!=", "and", "or", "not", "holds", "in_set", "in_list", "exists", *OF_TEXT}


@dataclass
class Requirement:
    """What one comparison asks of one variable."""

    variable: str
    operator: str
    operands: list[Node]


def requirements(node: Node, rng: Random, true: bool = True) -> Iterator[Requirement]:
    """Comparisons that together make a condition `true`, or false. Of alternatives, one is drawn."""
    if isinstance(node, Variable):
        yield Requirement(node.name, "=", [Constant(node.place, TRUE if true else FALSE)])
    if not isinstance(node, Operation):
        return
    operator, operands = node.operator.removeprefix("number"), node.operands
    if operator == "not":
        yield from requirements(operands[0], rng, not true)
    elif operator in ("and", "or"):
        for operand in operands if (operator == "and") == true else [rng.choice(operands)]:
            yield from requirements(operand, rng, true)
    else:
        operator = operator if true else _OPPOSITE.get(operator, f"not {operator}")
        if name := _variable(operands[0]):
            yield Requirement(name, operator, operands[1:])
        if len(operands) == 2 and (name := _variable(operands[1])):
            yield Requirement(name, _MIRRORED.get(operator, operator), operands[:1])


def _variable(node: Node) -> str | None:
    if isinstance(node, Operation) and node.operator in ("lower", "to_nanoseconds"):
        return _variable(node.operands[0])
    return node.name if isinstance(node, Variable) else None


class Guesser:
    def __init__(self, nodes: list[Node], unit: int, tables: Tables, rng: Random) -> None:
        self.unit, self.tables, self.rng = unit, tables, rng
        self.numeric = _numeric_variables(nodes)
        numbers = [node.value for node in nodes if isinstance(node, Constant)]
        self.magnitudes = [
            abs(one) for one in numbers if isinstance(one, (int, float)) and 0 < abs(one) < 1e9
        ]

    def guess(self, names: Iterable[str], conditions: list[Node], given: Values, plain: Values) -> Values:
        """Return `given`, with a value for each of `names`. A variable with no requirement takes its `plain` value."""
        values = self._rows(conditions) | given
        asked = [requirement for condition in conditions for requirement in requirements(condition, self.rng)]
        for name in names:
            if name not in values:
                own = [
                    (requirement.operator, [self._known(operand, values) for operand in requirement.operands])
                    for requirement in asked
                    if requirement.variable == name
                ]
                known = [(operator, operands) for operator, operands in own if None not in operands]
                values[name] = self._value(name, known, plain.get(name))
        return values

    def _rows(self, conditions: list[Node]) -> Values:
        values: Values = {}
        for lookup in conditions:
            if isinstance(lookup, m.Lookup) and (table := self.tables.get(lookup.table)):
                row = self.rng.choice(table)
                for field, term in lookup.pattern.sides[0].slots:
                    if (
                        isinstance(term, Variable)
                        and (cell := canonical(row.get(field.name or ""))) is not None
                    ):
                        values.setdefault(term.name, cell)
        return values

    def _known(self, node: Node, values: Values) -> Any:
        """The value of a constant or of a variable that has one. Durations count time units."""
        if isinstance(node, Variable):
            return values.get(node.name)
        if isinstance(node, Constant):
            duration = isinstance(node.value, int) and node.place.text[:1].isdigit()
            return node.value / self.unit if duration and node.place.text[-1].isalpha() else node.value  # type: ignore[operator]
        if isinstance(node, Operation) and node.operator in ("negate", "to_nanoseconds", "to_units"):
            inner: Any = number(self._known(node.operands[0], values))
            return -inner if inner is not None and node.operator == "negate" else inner
        return None

    def _value(self, name: str, asked: list[tuple[str, list[Any]]], plain: Any) -> Any:
        banned = [one for operator, ones in asked if operator in ("!=", "not in_set") for one in ones]
        if sets := [ones for operator, ones in asked if operator in ("=", "in_set")]:
            allowed = [one for one in sets[0] if all(one in other for other in sets) and one not in banned]
            return self.rng.choice(allowed or sets[0])
        if name in self.numeric:
            return self._number(asked)
        text = plain or f"{name}-{self.rng.randrange(1000)}"
        if globs := [str(self.rng.choice(ones)) for operator, ones in asked if operator == "like"]:
            text = _fitting(globs)
        for operator, operands in asked:
            if operator in _TEXTUAL:
                text = _TEXTUAL[operator].format(text, operands[0])
            elif operator == "holds":
                return tuple(operands)
            elif operator in ("cidr", "not cidr"):
                network = ipaddress.ip_network(operands[0] if operator == "cidr" else "0.0.0.0/0", False)
                return str(network[self.rng.randrange(network.num_addresses)])
        return text

    def _number(self, asked: list[tuple[str, list[Any]]]) -> int | float:
        limits: list[tuple[str, Any]] = [(operator, number(ones[0])) for operator, ones in asked if ones]
        limits = [(operator, one) for operator, one in limits if one is not None and math.isfinite(one)]
        low: Any = max((one for operator, one in limits if operator in (">", ">=")), default=None)
        high: Any = min((one for operator, one in limits if operator in ("<", "<=")), default=None)
        if low is None and high is None:
            low, high = 0, self.rng.choice(self.magnitudes or [50]) * self.rng.choice([0.2, 1, 2, 2, 20])
        if low is None:
            low = 0 if high > 0 else high - (abs(high) or 10)
        elif high is None:
            high = low + (abs(low) or 10)
        digits = max(0, 2 - math.floor(math.log10(high - low) + 0.5)) if high > low else 9
        value = round(self.rng.uniform(low, high), digits)
        return int(value) if value == int(value) else float(value)


def _fitting(globs: list[str]) -> str:
    """A text that is likely to fit them all: one that fixes the start comes first, and one that fixes the end last."""
    joined = "".join(sorted(globs, key=lambda glob: glob.startswith("*") - glob.endswith("*")))
    return re.sub(r"\[([*?\[])\]|[*?]", lambda found: found[1] or "x", joined)


def _numeric_variables(nodes: list[Node]) -> set[str]:
    names = {
        operand.name
        for node in nodes
        if isinstance(node, Operation) and node.operator not in _NOT_NUMERIC
        for operand in node.operands
        if isinstance(operand, Variable)
    }
    summed = [node for node in nodes if isinstance(node, m.Aggregate) and node.function != "distinct"]
    return names | {node.variable for node in summed if node.variable}
