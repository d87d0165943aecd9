"""The states that the compiler makes for the parts of one rule."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Findings, Place
from chronicle.language.parser import parse

HIDDEN = "#"
TRUTH = "#truth"


class HiddenStates:
    def __init__(self, owner: s.Chronicle | s.State, made: list[s.State]) -> None:
        """`made` collects those of all rules."""
        self.owner = owner
        self.made = made

    def new(self, place: Place, variables: list[str]) -> tuple[s.State, s.Side]:
        """A state for the caller to fill in, and the term that reads it."""
        family = self.owner.head.name + HIDDEN
        name = f"{family}{len({one.head.name for one in self.made if one.head.name.startswith(family)})}"
        terms: list[s.Term] = [s.Variable(place, variable) for variable in variables]
        state = s.State(self.owner.place, s.Head(place, name, terms), [], None, None, True, True)
        state.uses = self.owner.uses
        self.made.append(state)
        return state, s.Side(place, [name], [s.Argument(place, None, term) for term in terms])

    def has(self, term: s.Side) -> bool:
        return any([state.head.name] == term.path for state in self.made)

    def define(self, state: s.State, template: str, names: Mapping[str, s.Node]) -> None:
        """Give a state the definitions of a template, in which `names` stand for terms and durations."""
        place = state.head.place

        def filled(node: s.Node) -> s.Node:
            if isinstance(node, s.Side) and isinstance(term := names.get(".".join(node.path or ())), s.Side):
                return replace(term, values=node.values)
            if isinstance(node, s.Name) and node.text in names:
                return names[node.text]
            if isinstance(node, s.Variable):
                return replace(node, name=HIDDEN + node.name)
            return node if isinstance(node, (s.Constant, s.Number, s.Name)) else replace(node, place=place)

        first, *more = traverse.rewritten(_parsed(template), filled)
        for given, own in zip((first, *more), (state, *(replace(state) for _ in more)), strict=True):
            own.head = replace(state.head, value=given.head.value)
            own.blocks, own.formula = given.blocks, given.formula
            self.made += [] if own is state else [own]


@cache
def _parsed(template: str) -> list[s.Node]:
    nodes = parse(template, "<built in>", findings := Findings())
    findings.stop_on_errors()
    return nodes
