"""The formulas of a state. The engine joins the tuples that are possible, and each join is then weighed."""

from chronicle.engine.persistence.snapshot import frozen
from chronicle.engine.states.fluent import ENTER, LEAVE, Effect
from chronicle.engine.states.formula import Values
from chronicle.engine.states.stage import Term
from chronicle.engine.uncertain.diagram import ALL, NONE, Worlds
from chronicle.engine.uncertain.fluent import UncertainFluent, put
from chronicle.engine.uncertain.lineage import Lineage, Table
from chronicle.events.values import canonical

PossibleEffect = tuple[Effect, Worlds]


class UncertainFormulas:
    def __init__(self, terms: list[Term], lineage: Lineage) -> None:
        self.terms = terms
        self.lineage = lineage
        self.diagram = lineage.diagram
        # The worlds in which a term is true: by term and tuple, then by the attribute that makes it true.
        self.truth: Table = {}
        self.heads = [term.intersection.head for term in terms]
        for term in terms:
            term.intersection.give_all_variables()

    def effects(self) -> list[PossibleEffect]:
        effects = []
        for number, term in enumerate(self.terms):
            for kind, subscription in ((LEAVE, term.leave), (ENTER, term.enter)):
                for entry in subscription.drain():
                    event = entry.event
                    effect = Effect(entry.time, kind, number, tuple(entry.values[: term.width]), event.dated)
                    effect.rank = (frozen(event.order()), kind == ENTER, canonical(event.get("args")))
                    effects.append((effect, self.lineage.of(event)))
        return effects

    def apply(self, effects: list[PossibleEffect], fluent: UncertainFluent) -> None:
        """Take the changes of one instant."""
        touched: dict[tuple[int, Values], None] = {}
        for effect, worlds in sorted(effects, key=lambda one: (one[0].origin, one[0].rank[:2])):
            key, whose = (effect.origin, effect.head), effect.rank[2]
            before = self.truth.get(key, {}).get(whose, NONE)
            put(
                self.truth,
                key,
                whose,
                self.diagram.choose(worlds, ALL if effect.kind == ENTER else NONE, before),
            )
            touched[key] = None
        joins = {join: None for number, values in touched for join in self._joins(number, values)}
        for first, values in joins:
            head = self.heads[first].of(list(values))
            fluent.support(
                head, self.terms[first].definition, (first, values), self._worlds_of(first, values)
            )

    def _joins(self, number: int, values: Values) -> list[tuple[int, Values]]:
        """Those that hold this tuple, by their intersection's first term. A term with `not` excludes none."""
        term = self.terms[number]
        intersection = term.intersection
        joins = intersection.change(term.at, values, -1) or intersection.change(term.at, values, 1)
        present = values in intersection.relations[term.at].counts
        possible = term.sign > 0 and (number, values) in self.truth
        if present != possible:
            intersection.relations[term.at].count(values, 1 if possible else -1)
        return [(number - term.at, join) for join in joins]

    def _worlds_of(self, first: int, values: Values) -> Worlds:
        worlds, diagram = ALL, self.diagram
        for at, relation in enumerate(self.terms[first].intersection.relations):
            key = (first + at, tuple([values[slot] for slot in relation.slots]))
            true = diagram.union(self.truth.get(key, {}).values())
            worlds = diagram.both(worlds, true) if relation.positive else diagram.without(worlds, true)
        return worlds
