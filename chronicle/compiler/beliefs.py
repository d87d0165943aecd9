"""Compiled models and plans. `rewriting/models/` makes them, and `chronicle.hidden` runs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from chronicle.events.values import FALSE, TRUE, canonical
from chronicle.language.diagnostics import Place, fault
from chronicle.language.syntax import Node

Individual = tuple[object, ...]  # the canonical value of each variable
BOOLEAN: list[object] = [FALSE, TRUE]
# Stands for each variable, where an atom is shared.
NOBODY = "#"


@dataclass(eq=False)
class Atom:
    place: Place
    name: str
    shared: bool
    seen: bool
    values: list[object]


@dataclass(eq=False)
class Claim(Node):
    """That an atom has a value. Both are given by their positions."""

    atom: int
    value: int = 1
    previous: bool = False


@dataclass(eq=False)
class Formula:
    place: Place
    text: str
    tree: Node  # operations on claims
    weight: float  # infinite if it is hard
    written: Place | None  # where its weight stands


@dataclass(frozen=True)
class Source:
    """What the recognitions of one block say of a `seen` atom. A `hold` has a block to rise and one to fall."""

    atom: int
    kind: Literal["event", "rise", "fall"] = "event"


@dataclass(eq=False)
class Model:
    place: Place
    name: str
    variables: list[str]
    step: int
    threshold: float
    forget: int | None  # in steps
    atoms: list[Atom] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    table: str | None = None
    fields: dict[str, str] = field(default_factory=dict)  # for each variable, an event's field that gives it

    @property
    def outcomes(self) -> list[tuple[int, int]]:
        """The hidden atoms' values that can hold as states, each as the position of the atom and of the value."""
        return [
            (at, value)
            for at, atom in enumerate(self.atoms)
            if not atom.seen
            for value in range(atom.values == BOOLEAN, len(atom.values))
        ]

    @property
    def independent(self) -> bool:
        """Whether nothing ties one individual to another."""
        return not self.table and not any(atom.shared for atom in self.atoms)

    @property
    def independent_arguments(self) -> int:
        return len(self.variables) if self.independent else 0

    def population(self, tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Individual]:
        """The rows of its table. A column is named as a variable or as its field, or is the only one."""
        rows = tables.get(self.table or "", ())
        known = list({name: None for row in rows for name in row})
        only = known if len(known) == len(self.variables) == 1 else []
        columns = []
        for variable in self.variables if rows else ():
            fitting = [name for name in (variable, self.fields.get(variable), *only) if name in known]
            if not fitting:
                problem = f"the table '{self.table}' has no column for ?{variable}"
                raise fault(self.place, problem, f"name one '{self.fields.get(variable, variable)}'")
            columns.append(str(fitting[0]))
        individuals = [tuple(canonical(row.get(column)) for column in columns) for row in rows]
        return [one for one in dict.fromkeys(individuals) if None not in one]


@dataclass(eq=False)
class Plan:
    """A stochastic grammar. A symbol is the name of a subplan, or the position of an event pattern."""

    place: Place
    name: str
    variables: list[str]
    threshold: float
    noise: float
    within: int | None
    goals: dict[str, float] = field(default_factory=dict)
    ways: dict[str, list[tuple[float, tuple[str | int, ...]]]] = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)
    table: None = None

    @property
    def independent_arguments(self) -> int:
        return len(self.variables)
