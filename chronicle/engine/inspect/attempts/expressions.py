"""The values of the parts of an expression, in the choice that the scope holds."""

from chronicle.compiler import model as m
from chronicle.engine.evaluation.aggregates import Aggregate, TalliedBuffer
from chronicle.engine.evaluation.expressions import MISSING, Expression
from chronicle.engine.evaluation.holds import Duration, Timelines
from chronicle.engine.inspect.attempts.attempt import gap
from chronicle.engine.inspect.recording.recording import Recording
from chronicle.events.values import number
from chronicle.language import syntax as s

_ORDERINGS = ("<", "<=", ">", ">=", "number=")


class ExpressionValues:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._compiled: dict[s.Node, Expression | None] = {}

    def value(self, node: s.Node) -> object:
        """Canonical; None if it is missing or cannot be computed."""
        if node not in self._compiled:
            self._compiled[node] = self._compile(node)
        expression = self._compiled[node] or self._expression(self._filled(node))
        value = expression.value(self.recording.scope)
        return None if value is MISSING else value

    def _compile(self, node: s.Node) -> Expression | None:
        """None if it contains an aggregate. Compiled now, that would get a new buffer, with no events in it."""
        if isinstance(node, m.Aggregate):
            watch = self.recording.watches[node.pattern]
            if isinstance(watch.buffer, Timelines):
                return Duration(watch, watch.buffer)
            assert isinstance(watch.buffer, TalliedBuffer)
            return Aggregate(node, watch, watch.buffer, self.recording.context.unit)
        if any(isinstance(inner, m.Aggregate) for inner in m.walk(node)):
            return None
        return self._expression(node)

    def _expression(self, node: s.Node) -> Expression:
        # Compiling a `lookup` filters its table, which loads each row into the scope. Put the choice's values back.
        scope = self.recording.scope
        values = scope.values.copy()
        expression = self.recording.parts.expression(node)
        scope.values[: len(values)] = values
        return expression

    def _filled(self, node: s.Node) -> s.Node:
        if isinstance(node, m.Aggregate):
            return s.Constant(node.place, self.value(node))
        if isinstance(node, s.Operation):
            return s.Operation(node.place, node.operator, [self._filled(one) for one in node.operands])
        return node

    def shortfall(self, condition: s.Node) -> float:
        """How widely a comparison of numbers failed. Other conditions fail by a middling amount."""
        if isinstance(condition, s.Operation) and condition.operator in _ORDERINGS:
            left, right = (number(self.value(operand)) for operand in condition.operands)
            if isinstance(left, (int, float)) and isinstance(right, (int, float)):
                sizes = abs(left), abs(right)
                if max(sizes) < 1e300:
                    return gap(abs(left - right), min(sizes) or 1)
        return 0.5
