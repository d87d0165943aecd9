"""A query: several atoms at several times, as in `sick[ann] at 86400 and not epidemic at 0`."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chronicle.compiler.beliefs import BOOLEAN, Individual, Model
from chronicle.events.values import TRUE, canonical
from chronicle.hidden.filters import InferenceError
from chronicle.language.diagnostics import did_you_mean
from chronicle.language.literals import unquoted

_TEXT = r""""[^"]*"|'[^']*'"""
_TERM = re.compile(
    rf"""\s*(not\s+)?(\w+)(?:\[((?:{_TEXT}|[^]"'])*)\])?(?::({_TEXT}|[^\s@"']+))?(?:\s+at\s|\s*@)(.+?)(?:\sand\s|$)"""
)
_ARGUMENT = re.compile(rf"\s*((?:{_TEXT})+|[^,]+)")


class Term(NamedTuple):
    model: Model
    atom: int
    individual: Individual | None  # None for a shared atom
    value: int
    denied: bool
    time: int
    text: str


def terms_of(query: str, models: Sequence[Model], time_of: Callable[[str], int]) -> list[Term]:
    """All are about one model."""
    terms, position = list[Term](), 0
    hidden = {
        atom.name: (model, at) for model in models for at, atom in enumerate(model.atoms) if not atom.seen
    }
    while position < len(query) or not terms:
        if not (found := _TERM.match(query, position)):
            raise InferenceError(
                f"write a query as in 'sick[ann] at TIME and not epidemic at TIME', not {query!r}"
            )
        denial, name, arguments, written, time = found.groups()
        if name not in hidden:
            fix = did_you_mean(name, hidden, f"there are {', '.join(hidden) or 'none'}")
            raise InferenceError(f"there is no hidden atom {name!r}; {fix}")
        model, at = hidden[name]
        atom, position = model.atoms[at], found.end()
        individual = tuple(canonical(unquoted(one.strip())) for one in _ARGUMENT.findall(arguments or ""))
        if len(individual) != (width := 0 if atom.shared else len(model.variables)):
            raise InferenceError(f"{name!r} has {width} argument{'s' * (width != 1)}, not {len(individual)}")
        if (value := canonical(unquoted(written)) if written else TRUE) not in atom.values:
            values = (
                "true or false" if atom.values == BOOLEAN else f"one of {', '.join(map(str, atom.values))}"
            )
            raise InferenceError(f"{name!r} is {values}")
        if terms and terms[0].model is not model:
            raise InferenceError(
                f"a query is about one model, and this has '{terms[0].model.name}' and '{model.name}'"
            )
        text = query[found.start() : found.end(5)].strip()
        whose = None if atom.shared else individual
        terms.append(
            Term(model, at, whose, atom.values.index(value), bool(denial), time_of(time.strip()), text)
        )
    return terms
