"""Puts the value of each `const` where its name stands."""

from copy import copy
from dataclasses import replace

from chronicle.compiler.passes.declare import declared_once
from chronicle.events.values import canonical
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.builder import DEEPEST
from chronicle.language.diagnostics import Findings, Place, fault
from chronicle.language.literals import constant


def with_constants(declarations: list[s.Node], findings: Findings) -> list[s.Node]:
    known: dict[str, s.Const] = {}
    for node in declarations:
        if isinstance(node, s.Const):
            with findings:
                declared_once(known.setdefault(node.name, node), node)
    others = [node for node in declarations if not isinstance(node, s.Const)]
    if not known:
        return others
    rewritten = []
    for node in others:
        with findings:
            rewritten.append(_Substitution(known).declaration(node))
    return rewritten


class _Substitution:
    def __init__(self, known: dict[str, s.Const]) -> None:
        self.known = known
        self.used: list[Place] = []
        self.within: dict[str, int] = {}  # the constants that are being put in, each with its depth

    def declaration(self, node: s.Node) -> s.Node:
        rewritten: s.Node = traverse.rewritten(node, self._replaced)
        if isinstance(rewritten, (s.Chronicle, s.State, s.Model)):
            rewritten.uses = self.used
        return rewritten

    def _replaced(self, node: s.Node) -> s.Node:
        is_word = isinstance(node, (s.Name, s.Constant, s.Side)) and node.place.text in self.known
        if not is_word or isinstance(node, s.Side):
            return self._in_formula(node)
        value = self._value(node.place)
        return _as_term(value, node.place) if isinstance(node, s.Constant) else value

    def _in_formula(self, node: s.Node) -> s.Node:
        """Where a formula has a bare word, the parser has taken it for a state or an attribute."""
        if not isinstance(node, s.Operation):
            return node
        is_named = [isinstance(one, s.Side) and one.place.text in self.known for one in node.operands]
        operands = [
            self._value(one.place) if named else one
            for one, named in zip(node.operands, is_named, strict=True)
        ]
        return replace(node, operands=operands)

    def _value(self, place: Place) -> s.Node:
        const = self.known[place.text]
        if const.name in self.within or len(self.used) > 10_000:
            raise fault(const.place, f"the constant {const.name} is defined by itself, or by too many others")
        self.used.append(const.place)
        self.within[const.name] = traverse.depth(const.value)
        if sum(self.within.values()) > DEEPEST:
            raise fault(
                const.place, f"with the constants written out, this is nested more than {DEEPEST} deep"
            )
        value: s.Node = traverse.rewritten(const.value, self._replaced)
        del self.within[const.name]
        return s.Constant(value.place, canonical(value.text)) if isinstance(value, s.Name) else copy(value)


def _as_term(value: s.Node, place: Place) -> s.Constant:
    """As the value of a field."""
    if isinstance(value, s.Constant):
        return value
    match value:
        case s.Number() | s.Duration() | s.Operation(operator="negate", operands=[s.Number()]):
            return constant("".join(value.place.text.split()), value.place)
    raise fault(
        place, f"{place.text} is computed, and only a plain value can stand here", "use it in a condition"
    )
