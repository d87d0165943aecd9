"""What a Sigma field is in the events of one view, and the tests on it."""

import re
from collections.abc import Sequence

from sigma.types import SigmaExists, SigmaFieldReference, SigmaNull, SigmaString, SigmaType, SpecialChars

from chronicle.sigma import values
from chronicle.sigma.conditions import Call, Condition, Junction, Not, joined, negated
from chronicle.sigma.sources import Part, View
from chronicle.sigma.spelling import Variables, quoted

_ANY = SpecialChars.WILDCARD_MULTI


class Subjects:
    def __init__(self, view: View, variables: Variables) -> None:
        self._view = view
        self._variables = variables

    def of(self, field: str | None) -> list[Subject]:
        """A keyword, which has no field, may have several."""
        if field is None:
            return [Subject(self._variables[one], self) for one in self._view.keywords]
        return [self[field]]

    def __getitem__(self, field: str) -> Subject:
        source = self._view.fields.get(field, field)
        if isinstance(source, Part):
            return _Extract(source, Subject(self._variables[source.field], self), self)
        return Subject(self._variables[source], self)

    def marks(self) -> list[Condition]:
        """What an event must meet to be in the view."""
        return [self._filled(self._view.mark)] if self._view.mark else []

    def _filled(self, mark: Condition) -> Condition:
        match mark:
            case Not(operand):
                return Not(self._filled(operand))
            case Junction(word, operands):
                return joined(word, map(self._filled, operands))
        return re.sub(r"\{(.+?)\}", lambda found: self._variables[found[1]], str(mark))


class Subject:
    """A field of the event."""

    def __init__(self, text: str, others: Subjects) -> None:
        self.text = text
        self.needs: list[Condition] = []  # without these, `text` cannot be computed
        self._others = others

    def exists(self) -> Condition:
        return values.exists(self.text)

    def guard(self, wanted: Sequence[SigmaType]) -> list[Condition]:
        guards = values.guard(self.text, wanted)
        return guards and [*self.needs, *guards]

    def test(self, value: SigmaType) -> Condition:
        if isinstance(value, SigmaFieldReference):
            other = self._others[value.field]
            return joined("and", [*self.needs, *other.needs, values.compared(self.text, other.text, value)])
        return joined("and", [*self.needs, values.test(self.text, value)])


class _Extract(Subject):
    """A part of one. It is never empty, so Sigma's empty text stands for its absence."""

    def __init__(self, part: Part, whole: Subject, others: Subjects) -> None:
        super().__init__(f"extract({whole.text}, {quoted(part.regex)})", others)
        self.needs = [Call("matches", whole.text, (quoted(part.regex),))]
        self._part, self._whole = part, whole

    def exists(self) -> Condition:
        return self.needs[0]

    def test(self, value: SigmaType) -> Condition:
        if isinstance(value, SigmaExists):
            return self.exists() if value else negated(self.exists())
        if isinstance(value, SigmaNull) or (isinstance(value, SigmaString) and not any(value.s)):
            return negated(self.exists())
        if not isinstance(value, SigmaString):
            found = super().test(value)
        elif all(one is _ANY for one in value.s if one):
            return self.exists()
        elif self._part.or_whole and value.startswith(_ANY):
            return self._whole.test(value)
        else:
            # The engine indexes a search of the whole field, and so seldom extracts the part.
            found = joined("and", [self._whole.test(values.widened(value)), super().test(value)])
        return joined("or", [self._whole.test(value), found]) if self._part.or_whole else found
