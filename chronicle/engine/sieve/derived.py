"""A value that is computed from an event's fields, such as `length(?path)`. All patterns share each one."""

from typing import Final

from chronicle.compiler.model import Field
from chronicle.engine.evaluation.expressions import MISSING, Expression, Literal
from chronicle.engine.evaluation.functions import operation
from chronicle.engine.evaluation.written import text_kept
from chronicle.engine.matching.scope import NOTHING, Scope
from chronicle.engine.routing.router import FieldReader, reader_of
from chronicle.events.decoder import Decoder
from chronicle.events.event import Event
from chronicle.events.values import canonical
from chronicle.language import syntax as s
from chronicle.language.functions import GIVING_TEXT, OF_TEXT, OPERATIONS

_COMPUTING: Final = {
    name for name, one in OPERATIONS.items() if one.gives in ("number", "text") and one.takes[0] != "k"
}


def shape_of(node: s.Node, fields: dict[str, Field]) -> object:
    """Equal for expressions that compute the same. None if it needs more than these fields."""
    if isinstance(node, s.Variable):
        return fields.get(node.name)
    if isinstance(node, s.Constant):
        return (type(node.value), node.value)
    if not isinstance(node, s.Operation) or node.operator not in _COMPUTING:
        return None
    operands = [shape_of(operand, fields) for operand in node.operands]
    return None if None in operands else (node.operator, tuple(operands))


class DerivedReader(FieldReader):
    def __init__(self, node: s.Node, fields: dict[str, Field], decoder: Decoder) -> None:
        super().__init__(Field(None))
        self.event = NOTHING.event
        self._fields = fields
        self._decoder = decoder
        self._scope = Scope(0, 0)
        self._expression = self._built(node, False)

    def _built(self, node: s.Node, for_text: bool) -> Expression:
        if isinstance(node, s.Variable):
            return _FieldValue(self, reader_of(self._fields[node.name]), for_text)
        if isinstance(node, s.Constant):
            return Literal(node.value)
        assert isinstance(node, s.Operation)
        operands = [self._built(operand, node.operator in OF_TEXT) for operand in node.operands]
        return operation(
            node, operands, self._decoder, self._decoder.unit, for_text and node.operator in GIVING_TEXT
        )

    def read(self, event: Event) -> object:
        self.event = event
        value = self._expression.value(self._scope)
        return None if value is MISSING else value


class _FieldValue(Expression):
    def __init__(self, owner: DerivedReader, reader: FieldReader, for_text: bool) -> None:
        self.owner = owner
        self.reader = reader
        self.for_text = for_text

    def value(self, scope: Scope) -> object:
        written = self.reader.read(self.owner.event)
        value = text_kept(written) if self.for_text else canonical(written)
        return MISSING if value is None else value
