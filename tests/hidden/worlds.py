"""Generated models, and their meaning by enumeration of all worlds. It shares no code with the product."""

import math
import random
from dataclasses import dataclass
from itertools import product

import numpy as np

STEP = 10
BOOLEAN = (False, True)


@dataclass(frozen=True)
class Atom:
    name: str
    shared: bool
    seen: bool = False
    values: tuple = BOOLEAN

    def __str__(self):
        return self.name if self.shared else f"{self.name}[?p]"


def written(formula):
    operator, *parts = formula
    if isinstance(operator, Atom):
        value, previous = parts
        return f"{'previous ' * previous}{operator}{'' if value is True else f':{value}'}"
    return (
        f"not {written(parts[0])}" if operator == "not" else f"({f' {operator} '.join(map(written, parts))})"
    )


def atoms_in(formula):
    return (
        [formula[0]] if isinstance(formula[0], Atom) else [a for part in formula[1:] for a in atoms_in(part)]
    )


class Case:
    """A model, with events. `seen` has (step, atom, individual)."""

    def __init__(self, seed, steps=3, people=2, forgetful=True):
        dice = random.Random(seed)
        shared, extra = dice.random() < 0.65, dice.random()
        self.atoms = [
            Atom("a", False, values=("u", "v", "w") if extra < 0.2 else BOOLEAN),
            Atom("x", False, True),
        ]
        self.atoms += [Atom("g", True)] * shared + [Atom("b", False)] * (extra > 0.75)
        self.atoms += [Atom("y", False, True)] * (dice.random() < 0.3) + [Atom("z", True, True)] * (
            dice.random() < 0.3
        )
        self.forget = 1 if forgetful and dice.random() < 0.3 else None
        recall = dice.choice([0.1, 0.4, 0.4])

        def formula(depth):
            if not depth:
                atom = dice.choice(self.atoms)
                return (
                    atom,
                    True if atom.values == BOOLEAN else dice.choice(atom.values),
                    dice.random() < recall,
                )
            operator = dice.choice(["not", "and", "or", "->", "<->"])
            return operator, *(formula(dice.randrange(depth)) for _ in range(1 + (operator != "not")))

        self.formulas = [
            (math.inf if dice.random() < 0.05 else round(dice.uniform(-2, 2), 2), formula(2))
            for _ in range(6)
        ]
        self.last = steps - 1
        self.seen = {
            (step, atom, None if atom.shared else f"p{person}")
            for step, atom, person in product(range(steps), self.atoms, range(people))
            if atom.seen and (dice.random() < 0.4 or (step, atom.name, person) == (0, "x", 0))
        }

    @property
    def text(self):
        lines = [f"step {STEP}", f"forget {STEP}" if self.forget else ""]
        for atom in self.atoms:
            source = f" = saw_{atom.name}{'' if atom.shared else '[who=?p]'}"
            values = "" if atom.values == BOOLEAN else f" in {{{', '.join(atom.values)}}}"
            lines.append(f"seen {atom}{source}" if atom.seen else f"hidden {atom}{values}")
        lines += [f"weight {'hard' if w == math.inf else w} : {written(one)}" for w, one in self.formulas]
        return "model m {\n" + "\n".join(lines) + "\n}"

    @property
    def events(self):
        events = [
            {"type": f"saw_{a.name}", "time": step * STEP + 3, "who": who} for step, a, who in self.seen
        ]
        events.sort(key=lambda one: (one["time"], one["type"], str(one["who"])))
        return [*events, {"type": "other", "time": self.last * STEP + 5}]

    def people(self, step, last):
        since = min(step, last) - self.forget if self.forget else 0
        return sorted({who for at, _, who in self.seen if who and since <= at <= min(step, last)})

    def unknowns(self, last, ahead=0):
        return [
            (step, atom, who)
            for step, atom in product(range(last + ahead + 1), self.atoms)
            if not atom.seen or step > last
            for who in ([None] if atom.shared else self.people(step, last))
        ]

    def enumerated(self, last, ahead=0):
        """For each unknown its value in each world, as a position among its atom's; and each world's log weight."""
        unknowns = self.unknowns(last, ahead)
        grid = np.indices([len(atom.values) for _, atom, _ in unknowns], np.int8).reshape(len(unknowns), -1)
        worlds, weights = dict(zip(unknowns, grid, strict=True)), np.zeros(grid.shape[1])

        def truth(formula, step, who):
            operator, *parts = formula
            if isinstance(operator, Atom):
                at, whose = step - parts[1], None if operator.shared else who
                is_there = operator.shared or who in self.people(at, last)
                value = worlds.get(
                    (at, operator, whose), int(is_there and at <= last and (at, operator, whose) in self.seen)
                )
                return np.equal(value, operator.values.index(parts[0]))
            one, other = (truth(part, step, who) for part in (parts[0], parts[-1]))
            return {
                "not": ~one,
                "and": one & other,
                "or": one | other,
                "->": ~one | other,
                "<->": one == other,
            }[operator]

        for step, (weight, formula) in product(range(last + ahead + 1), self.formulas):
            for who in [None] if all(atom.shared for atom in atoms_in(formula)) else self.people(step, last):
                weights += np.where(
                    truth(formula, step, who), *((0, -np.inf) if weight == math.inf else (weight, 0))
                )
        return worlds, weights

    def marginals(self, last, ahead=0):
        """By the key of a record; or None, if there is no world."""
        worlds, weights = self.enumerated(last, ahead)
        if weights.max() == -np.inf:
            return None
        chances = np.exp(weights - weights.max())
        return {
            (step * STEP, atom.name, who, value): chances[values == at].sum() / chances.sum()
            for (step, atom, who), values in worlds.items()
            for at, value in enumerate(atom.values)
            if not atom.seen and value is not False
        }


def key(record):
    return record["time"], record["hidden"], next(iter(record["args"]), None), record["value"]


def by_key(records):
    return {key(record): record["probability"] for record in records}
