"""A guard is what clues can tell of a condition: that it does not hold, that it does not fail, or neither."""

from typing import Final

from chronicle.compiler.model import Field, Pattern, Selector
from chronicle.compiler.passes.joins import MIRRORED
from chronicle.engine.routing.router import reader_of
from chronicle.engine.routing.subscription import spellings
from chronicle.engine.sieve.derived import DerivedReader, shape_of
from chronicle.engine.sieve.fields import FieldSearch
from chronicle.events.decoder import Decoder
from chronicle.events.event import Event
from chronicle.language import syntax as s
from chronicle.language.globs import BACK, FRONT, Glob

NO: Final = 0
MAYBE: Final = 1
YES: Final = 2

Clue = tuple[FieldSearch, int]


class Guard:
    """This one tells nothing."""

    def judge(self, event: Event) -> int:
        return MAYBE

    def required(self) -> list[Clue] | None:
        """The least likely clues of which an event that passes must have one, if there are any."""
        return None


class AnyClue(Guard):
    def __init__(self, search: FieldSearch, clues: list[int], if_found: int) -> None:
        self.search = search
        self.clues = set(clues)
        self.if_found = if_found

    def judge(self, event: Event) -> int:
        found = self.search.found_in(event)
        if not found or found.isdisjoint(self.clues):
            return NO
        return MAYBE if self.search.is_nested else self.if_found

    def required(self) -> list[Clue] | None:
        return [(self.search, clue) for clue in self.clues]


class AllOf(Guard):
    def __init__(self, guards: list[Guard]) -> None:
        self.guards = guards

    def judge(self, event: Event) -> int:
        verdict = YES
        for guard in self.guards:
            if (verdict := min(verdict, guard.judge(event))) == NO:
                break
        return verdict

    def required(self) -> list[Clue] | None:
        options = [clues for guard in self.guards if (clues := guard.required()) is not None]
        return min(options, key=_chance) if options else None


class OneOf(Guard):
    def __init__(self, guards: list[Guard]) -> None:
        self.guards = guards

    def judge(self, event: Event) -> int:
        verdict = NO
        for guard in self.guards:
            if (verdict := max(verdict, guard.judge(event))) == YES:
                break
        return verdict

    def required(self) -> list[Clue] | None:
        clues: list[Clue] = []
        for guard in self.guards:
            if (own := guard.required()) is None:
                return None
            clues += own
        return clues


class Not(Guard):
    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    def judge(self, event: Event) -> int:
        return YES - self.guard.judge(event)


def _chance(clues: list[Clue]) -> float:
    return sum([search.chances[clue] for search, clue in clues])


class GuardBuilder:
    """Builds the guard of one side of a pattern, and enters its clues in `searches`."""

    def __init__(
        self, pattern: Pattern, selector: Selector, searches: dict[object, FieldSearch], decoder: Decoder
    ) -> None:
        self.decoder = decoder
        self.selector = selector
        self.searches = searches
        self.fields: dict[str, Field] = {}
        # These take the elements of a list one by one, and a clue may be in another element.
        self.divided = set(pattern.joins)
        for field, term in selector.slots:
            if isinstance(term, s.Variable):
                self.divided.update([term.name] if term.name in self.fields else [])
                self.fields.setdefault(term.name, field)

    def guard(self, conditions: list[s.Node]) -> Guard:
        constants = [(field, term) for field, term in self.selector.slots if isinstance(term, s.Constant)]
        guards = [self._among(self._search(field), spellings(term)) for field, term in constants]
        return AllOf(guards + [self._of(condition) for condition in conditions])

    def _search(self, field: Field) -> FieldSearch:
        if field not in self.searches:
            self.searches[field] = FieldSearch(reader_of(field))
        return self.searches[field]

    def _of(self, node: s.Node) -> Guard:
        if not isinstance(node, s.Operation):
            return Guard()
        name, operands = node.operator, node.operands
        if name in ("and", "or"):
            guards = [self._of(operand) for operand in operands]
            return AllOf(guards) if name == "and" else OneOf(guards)
        if name == "not":
            return Not(self._of(operands[0]))
        if isinstance(operands[0], s.Constant) and (name in MIRRORED or name in ("=", "number=", "in_list")):
            name, operands = MIRRORED.get(name, name), operands[::-1]
        constants = [one.value for one in operands[1:] if isinstance(one, s.Constant)]
        subject, lowered = operands[0], False
        if isinstance(subject, s.Operation) and subject.operator == "lower":
            subject, lowered = subject.operands[0], True
        if len(constants) < len(operands) - 1:
            return Guard()
        if not isinstance(subject, s.Variable) or subject.name not in self.fields:
            return self._of_derived(name, operands[0], constants)
        sure = MAYBE if lowered or subject.name in self.divided else YES
        return self._test(name, self._search(self.fields[subject.name]), constants, lowered, sure)

    def _of_derived(self, name: str, subject: s.Node, constants: list[object]) -> Guard:
        whole = {variable: field for variable, field in self.fields.items() if variable not in self.divided}
        shape = shape_of(subject, whole) if isinstance(subject, s.Operation) else None
        if shape is None or not (name in ("=", "number=", "in_set") or name[0] in "<>"):
            return Guard()
        if shape not in self.searches:
            self.searches[shape] = FieldSearch(DerivedReader(subject, whole, self.decoder))
        return self._test(name, self.searches[shape], constants, False, MAYBE)

    def _test(
        self, name: str, search: FieldSearch, constants: list[object], lowered: bool, sure: int
    ) -> Guard:
        texts = [str(one) for one in constants]
        if name == "like":
            return self._like(search, [Glob(text) for text in texts], sure)
        if name == "matches" and not lowered:
            return AnyClue(search, [search.regex(text) for text in texts], sure)
        if name == "cidr" and not lowered:
            return AnyClue(search, [search.network(text) for text in texts], sure)
        if name in ("contains", "startswith", "endswith") and all(texts):
            front, back = FRONT * (name == "startswith"), BACK * (name == "endswith")
            return AnyClue(search, [search.part(front + one.casefold() + back) for one in texts], MAYBE)
        if name in ("=", "number=", "in_list", "in_set"):
            if not lowered:
                return self._among(search, constants)
            if all([isinstance(one, str) for one in constants]):
                return AnyClue(search, [search.part(FRONT + one.casefold() + BACK) for one in texts], MAYBE)
        if name[0] in "<>" and not lowered and isinstance(constants[0], (int, float)):
            return AnyClue(search, [search.limit(constants[0], name[0] == ">")], MAYBE)
        return Guard()

    def _among(self, search: FieldSearch, values: list[object]) -> Guard:
        return AnyClue(search, [search.value(value) for value in values if value is not None], MAYBE)

    def _like(self, search: FieldSearch, globs: list[Glob], sure: int) -> Guard:
        plain = [search.part(glob.parts[0]) for glob in globs if glob.is_plain and glob.parts]
        guards: list[Guard] = [AnyClue(search, plain, sure)]
        for glob in [glob for glob in globs if not (glob.is_plain and glob.parts)]:
            parts: list[Guard] = [AnyClue(search, [search.part(part)], MAYBE) for part in glob.parts]
            guards.append(AllOf(parts) if parts else Guard())
        return OneOf(guards) if len(guards) > 1 else guards[0]
