"""Conditions on the latest values of attributes, such as `level[?tank] > limit[?tank]`.

One that reads a single attribute is a term with a `where`. Any other becomes blocks that try it at each change.
"""

from collections.abc import Container
from dataclasses import replace

from chronicle.compiler.passes.states import VALUE
from chronicle.compiler.rewriting.windows import NOW, truth, window_blocks
from chronicle.events.values import FALSE, canonical
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import fault
from chronicle.language.functions import OF_TEXT
from chronicle.language.literals import unquoted


class Condition:
    """`tests` read the value of each of the `readings` from a variable."""

    def __init__(self, node: s.Node, states: Container[str], prefix: str = VALUE) -> None:
        self.prefix = prefix
        self.place = node.place
        self.states = states
        self.readings: list[s.Side] = []
        self.guards: list[s.Node] = []
        self.tests = [self._lifted(node)]

    def _lifted(self, node: s.Node) -> s.Node:
        if isinstance(node, s.Side):
            return (
                s.Constant(node.place, canonical(unquoted(node.place.text)))
                if _is_text(node)
                else self._read(node)
            )
        if not isinstance(node, s.Operation):
            return node
        operands = list(node.operands)
        if node.operator in ("=", "!="):
            # In `mode[?m] = auto`, the bare word is a value.
            for at in [at for at in (1, 0) if self._is_word(operands[at])][:1]:
                operands[at] = s.Constant(operands[at].place, canonical(operands[at].place.text))
            self._refuse_false(*operands)
        return replace(node, operands=[self._lifted(operand) for operand in operands])

    def _is_word(self, node: s.Node) -> bool:
        return isinstance(node, s.Side) and node.place.text.isidentifier() and not self._is_state(node)

    def _is_state(self, side: s.Node) -> bool:
        name = ".".join(side.path or ()) if isinstance(side, s.Side) else ""
        return name in self.states or "#" in name

    def _refuse_false(self, left: s.Node, right: s.Node) -> None:
        if self._is_state(left) and isinstance(right, s.Constant) and right.value == FALSE:
            raise fault(
                right.place, "a formula cannot ask for a state to be false", "put `not` before it instead"
            )

    def _read(self, side: s.Side) -> s.Variable:
        if side.values:
            raise fault(
                side.place, "a condition reads the value itself", "drop the colon and what follows it"
            )
        known = (one.values[0] for one in self.readings if one.place.text == side.place.text)
        variable = next(known, None) or self.add(side)
        assert isinstance(variable, s.Variable)
        return replace(variable, place=side.place)

    def add(self, side: s.Side) -> s.Term:
        """Read one more attribute, into the variable that it names or into a new one."""
        variable = next(iter(side.values), None)
        if not isinstance(variable, s.Variable):
            variable = s.Variable(
                side.place, self.prefix + (str(len(self.readings)) if self.readings else "")
            )
        self.readings.append(replace(side, values=(variable,)))
        if self._is_state(side):
            self.guards.append(s.Operation(side.place, "!=", [variable, s.Constant(side.place, FALSE)]))
        return variable

    @property
    def keys(self) -> list[str]:
        return traverse.variables([side.arguments for side in self.readings])

    def unbound(self) -> list[str]:
        """The variables that something else must give."""
        lookups = [one for one in self.tests[:-1] if isinstance(one, s.Lookup)]
        given = traverse.variables(self.readings, traverse.find(s.Aggregate, self.tests), lookups)
        return [name for name in traverse.variables(self.tests[-1]) if name not in given]

    def as_term(self) -> s.Pattern | None:
        """None unless the change itself tells all. Its old value has lost its spelling, which a text function sees."""
        parts = traverse.find(s.Node, self.tests)
        if len(self.readings) != 1 or any(
            isinstance(one, (s.Aggregate, s.Lookup)) or getattr(one, "operator", "") in OF_TEXT
            for one in parts
        ):
            return None
        return s.Pattern(self.place, self.readings, s.Operation(self.place, "and", self.guards + self.tests))

    def blocks(self, keys: list[str]) -> list[s.Block]:
        place, now = self.place, s.Name(self.place, NOW)
        holds: list[s.Node] = [
            s.Hold(one.place, s.Pattern(one.place, [one]), now, False) for one in self.readings
        ]
        tests = [*holds, truth(place, self.guards + self.tests)]
        states = [side for side in self.readings if self._is_state(side)]
        partial = [side for side in states if states[1:] and set(keys) - {*traverse.variables(side)}]
        blocks = [*map(self._ending, partial), *window_blocks(self.tests[-1], keys, tests)]
        for side in self.readings:
            change = replace(side, values=(s.Anything(place), s.Anything(place)))
            blocks.append(
                s.Block(place, "level", [s.Event(place, s.Pattern(side.place, [change]), now), *tests])
            )
        return blocks

    def _ending(self, side: s.Side) -> s.Block:
        """Another state may end at the same instant, and then only its value from before tells its keys."""
        place, now, false = self.place, s.Name(self.place, NOW), s.Constant(self.place, FALSE)
        end = s.Pattern(side.place, [replace(side, values=(s.Anything(place), false))])
        others = [one for one in self.readings if one is not side]
        holds = [s.Hold(one.place, s.Pattern(one.place, [one]), now, True) for one in others]
        never = truth(place, [s.Operation(place, "!=", [false, false])])
        return s.Block(place, "level", [s.Event(place, end, now), *holds, never])


def _is_text(side: s.Side) -> bool:
    text = side.place.text
    return (
        text[0] in "\"'"
        and text[-1] == text[0]
        and len(side.path or ()) == 1
        and not (side.arguments or side.values)
    )
