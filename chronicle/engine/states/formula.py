"""Keeps an intersection of a state's formula up to date, as its terms become true and false.

Each term is a relation: the tuples of values for which it holds. When one tuple comes or goes, it
is joined with the other relations, and each way to satisfy them adds or takes away one support.
"""

from chronicle.compiler.model import Literal
from chronicle.engine.matching.buffer import key_at
from chronicle.engine.results.form import Terms
from chronicle.language.syntax import Term, Variable

Values = tuple[object, ...]


class Relation:
    def __init__(self, slots: list[int], positive: bool) -> None:
        self.slots = slots
        self.positive = positive
        self.counts: dict[Values, int] = {}  # a `*` lets several attributes give one tuple
        self.indexes: list[Index] = []

    def count(self, values: Values, change: int) -> bool:
        """Tells whether the tuple came or went."""
        before = self.counts.get(values, 0)
        if before + change > 0:
            self.counts[values] = before + change
        else:
            self.counts.pop(values, None)
        if (before > 0) == (before + change > 0):
            return False
        for index in self.indexes:
            index.update(values, change > 0)
        return True


class Index:
    """The tuples of a relation, by their values at `positions`."""

    def __init__(self, positions: list[int]) -> None:
        self.positions = positions
        self.groups: dict[object, dict[Values, None]] = {}

    def update(self, values: Values, present: bool) -> None:
        key = key_at(list(values), self.positions)
        if present:
            self.groups.setdefault(key, {})[values] = None
            return
        del self.groups[key][values]
        if not self.groups[key]:
            del self.groups[key]


class _Join:
    def __init__(self, relation: Relation, known: set[int]) -> None:
        positions = [at for at, slot in enumerate(relation.slots) if slot in known]
        self.relation = relation
        self.key_slots = [relation.slots[at] for at in positions]
        shared = [index for index in relation.indexes if index.positions == positions]
        self.index = shared[0] if shared else Index(positions)
        if not shared:
            relation.indexes.append(self.index)


class Intersection:
    def __init__(self, literals: list[Literal], head: list[Term]) -> None:
        variables = dict.fromkeys([name for literal in literals for name in literal.enter.keys])
        slots = {name: slot for slot, name in enumerate(variables)}
        self.head = Terms(head, slots)
        self.whole = Terms([Variable(literals[0].place, name) for name in slots], slots)
        self.values: list[object] = [None] * len(slots)
        self.relations = [
            Relation([slots[name] for name in one.enter.keys], one.positive) for one in literals
        ]
        self.joins = [self._plan(relation) for relation in self.relations]

    def give_all_variables(self) -> None:
        """From now on `change` gives each join whole, not only its head."""
        self.head = self.whole

    def _plan(self, changed: Relation) -> list[_Join]:
        known, left = set(changed.slots), [relation for relation in self.relations if relation is not changed]
        joins = []
        while left:
            ready = [one for one in left if one.positive or known.issuperset(one.slots)]
            unknown = [(known.isdisjoint(one.slots), len(set(one.slots) - known)) for one in ready]
            relation = ready[unknown.index(min(unknown))]
            joins.append(_Join(relation, known))
            known.update(relation.slots)
            left.remove(relation)
        return joins

    def change(self, term: int, values: Values, change: int) -> list[Values]:
        """The heads, each as often as it gains or loses a support, when a term becomes true (1) or false (-1)."""
        heads: list[Values] = []
        if self.relations[term].count(values, change):
            self._assign(self.relations[term], values)
            self._join(self.joins[term], 0, heads)
        return heads

    def _assign(self, relation: Relation, values: Values) -> None:
        for at, slot in enumerate(relation.slots):
            self.values[slot] = values[at]

    def _join(self, joins: list[_Join], depth: int, heads: list[Values]) -> None:
        if depth == len(joins):
            heads.append(self.head.of(self.values))
            return
        join = joins[depth]
        group = join.index.groups.get(key_at(self.values, join.key_slots))
        if group is None:
            if not join.relation.positive:
                self._join(joins, depth + 1, heads)
        elif join.relation.positive:
            for values in group:
                self._assign(join.relation, values)
                self._join(joins, depth + 1, heads)
