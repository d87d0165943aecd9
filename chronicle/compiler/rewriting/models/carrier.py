"""The states that stand for one model or plan."""

from dataclasses import replace

from chronicle.compiler.beliefs import NOBODY, Model, Plan
from chronicle.compiler.rewriting.hidden import HIDDEN
from chronicle.events.values import FALSE, TRUE
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Place, fault


class Carrier:
    def __init__(self, owner: s.Model | s.State, model: Model | Plan) -> None:
        self.owner = owner
        self.model = model
        self.name = f"{model.name}{HIDDEN}inferred"
        self.blocks = 0
        self.states: list[s.State] = []

    def _terms(self, place: Place, shared: bool, number: int) -> list[s.Term]:
        names = self.model.variables
        terms = [s.Constant(place, NOBODY) if shared else s.Variable(place, name) for name in names]
        return [*terms, s.Constant(place, number)]

    def _hidden(self, head: s.Head, blocks: list[s.Block], formula: s.Node | None) -> s.State:
        self.states.append(s.State(self.owner.place, head, blocks, None, formula, True, True))
        self.states[-1].uses = self.owner.uses
        return self.states[-1]

    def add_block(self, block: s.Block, shared: bool = False) -> None:
        head = s.Head(self.model.place, self.name, self._terms(block.place, shared, self.blocks))
        self._hidden(head, [block], None).model = self.model
        self.blocks += 1

    def add_pattern(self, pattern: s.Pattern, shared: bool = False) -> None:
        place = pattern.place
        for side in [] if shared else pattern.sides:
            if missing := [name for name in self.model.variables if name not in traverse.variables(side)]:
                raise fault(side.place, f"this does not say whose it is: it lacks ?{missing[0]}")
        self.add_block(s.Block(place, "initiated", [s.Event(place, pattern, s.Name(place, "T"))]), shared)

    def add_hold(self, atom: s.Head, formula: s.Node, shared: bool) -> None:
        """A block for when the formula starts to hold, and one for when it stops."""
        place = formula.place
        head = replace(atom, name=f"{self.model.name}{HIDDEN}seen {atom.name}")
        self._hidden(head, [], formula)
        arguments = [s.Argument(place, None, term) for term in head.arguments]
        for change in ((FALSE, TRUE), (TRUE, FALSE)):
            side = s.Side(
                place, [head.name], arguments, None, tuple(s.Constant(place, one) for one in change)
            )
            self.add_pattern(s.Pattern(place, [side]), shared)

    def add_outcome(self, head: s.Head, number: int, shared: bool = False) -> s.State:
        """The state that users see."""
        place = head.place
        arguments = [s.Argument(place, None, term) for term in self._terms(place, shared, number)]
        self.states.append(s.State(place, head, [], None, s.Side(place, [self.name], arguments)))
        return self.states[-1]


def variables_of(head: s.Head) -> list[str]:
    names = traverse.variables(head.arguments)
    if len(names) < len(head.arguments):
        raise fault(head.place, f"each argument of '{head.name}' must be a variable of its own")
    return names
