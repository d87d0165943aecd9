"""Conditions and `let`s over aggregates: the statement is tried on each value that they can have."""

from chronicle.compiler import model as m
from chronicle.compiler.resolution.expressions import COMPARISONS
from chronicle.engine.evaluation.accumulators import usable
from chronicle.engine.evaluation.expressions import MISSING, Expression, truth
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.scope import Scope
from chronicle.engine.uncertain.checks import UncertainCheck, in_range
from chronicle.engine.uncertain.diagram import ALL, NONE, Distribution, Worlds
from chronicle.engine.uncertain.lineage import Lineage
from chronicle.events.time import INFINITY
from chronicle.language import syntax as s
from chronicle.language.traverse import rewritten


class UncertainAggregate(UncertainCheck):
    """The values of one aggregate; None where it cannot be computed."""

    def __init__(self, lineage: Lineage, node: m.Aggregate, watch: Watch, slot: int, enough: int) -> None:
        super().__init__(lineage, slot)
        self.function = node.function
        self.position = node.pattern.variables.index(node.variable) if node.variable else -1
        self.watch = watch
        # Counts above this need not be told apart.
        self.enough = enough

    def outcomes(self, scope: Scope) -> Distribution:
        if not self.watch.known(scope):
            return {None: ALL}
        entries, diagram = in_range(self.watch, scope), self.diagram
        if self.function == "count":
            return self._counts([self.lineage.of(entry.event) for entry in entries])
        options = [(entry.values[self.position], self.lineage.of(entry.event)) for entry in entries]
        if self.function in ("first", "last"):
            return diagram.first(options if self.function == "first" else options[::-1], None)
        present: Distribution = {}
        for value, worlds in options:
            diagram.add(present, value if self.function == "distinct" else usable(value), worlds)
        present.pop(None, None)
        if self.function == "distinct":
            return self._counts(list(present.values()))
        ranked = sorted(present, key=usable, reverse=self.function == "max")
        return diagram.first([(value, present[value]) for value in ranked], None)

    def _counts(self, sets: list[Worlds]) -> Distribution:
        counts = self.diagram.count(sets, min(len(sets), self.enough))
        return {count: worlds for count, worlds in enumerate(counts) if worlds is not NONE}


class UncertainCondition(UncertainCheck):
    """A condition or `let`, which may hold aggregates or read what they and `hold`s have bound."""

    def __init__(
        self, lineage: Lineage, test: m.Condition | m.Let, parts: Parts, watches: dict[s.Node, Watch]
    ) -> None:
        super().__init__(lineage, parts.slot(test.variable) if isinstance(test, m.Let) else -1)
        self.parts = parts
        self.node = test.expression
        nodes = [node for node in m.walk(test) if isinstance(node, m.Aggregate)]
        self.names = [_name(node) for node in nodes]
        self.aggregates = [
            UncertainAggregate(lineage, node, watches[node], parts.slot(_name(node)), _enough(test, node))
            for node in nodes
        ]
        self.expressions: dict[tuple[str, ...], Expression] = {}
        # Compile it now, so that every variable has its slot before the first choice.
        self._expression(())

    def outcomes(self, scope: Scope) -> Distribution:
        outcomes: Distribution = {}
        self._try(scope, [aggregate.outcomes(scope) for aggregate in self.aggregates], 0, ALL, outcomes)
        return outcomes

    def _try(
        self, scope: Scope, values: list[Distribution], at: int, worlds: Worlds, into: Distribution
    ) -> None:
        if at < len(values):
            for value, having in values[at].items():
                scope.values[self.aggregates[at].slot] = value
                if (both := self.diagram.both(worlds, having)) is not NONE:
                    self._try(scope, values, at + 1, both, into)
            return
        unknown = [
            name for at, name in enumerate(self.names) if scope.values[self.aggregates[at].slot] is None
        ]
        result = self._expression(tuple(unknown)).value(scope)
        if self.slot >= 0 and result is not None:
            self.diagram.add(into, None if result is MISSING else result, worlds)
        elif self.slot < 0 and truth(result) == 1:
            self.diagram.add(into, None, worlds)

    def _expression(self, unknown: tuple[str, ...]) -> Expression:
        """With a variable for each aggregate. No variable can be unknown, so 0 / 0 stands for those that are."""

        def substitute(node: s.Node) -> s.Node:
            if not isinstance(node, m.Aggregate):
                return node
            zero, name = s.Constant(node.place, 0), _name(node)
            return (
                s.Operation(node.place, "/", [zero, zero])
                if name in unknown
                else s.Variable(node.place, name)
            )

        if unknown not in self.expressions:
            self.expressions[unknown] = self.parts.expression(rewritten(self.node, substitute))
        return self.expressions[unknown]


def _name(node: m.Aggregate) -> str:
    return f"#aggregate at {node.place.start}"


def _enough(test: m.Test, aggregate: m.Aggregate) -> int:
    """Where a count is compared with a constant, all counts above that are as good as one."""
    for node in m.walk(test):
        if isinstance(node, s.Operation) and node.operator in COMPARISONS and aggregate in node.operands:
            for other in node.operands:
                if isinstance(other, s.Constant) and isinstance(other.value, (int, float)):
                    return int(max(0, min(other.value, INFINITY))) + 1
    return INFINITY
