"""Rewrites models, weighted states and plans as states, so that the rest of the compiler need not know them.

    model m { hidden sick[?p]  seen cough[?p] = symptom[person=?p] ... }

    ->   state m#[?p, 0] { initiated { event(symptom[person=?p], T) } }     state sick[?p] = m#[?p, 0]

The first is the model's *carrier*. It has a block for each kind of observation. Its stage does not apply those as
a state would, but infers from them. It then holds for each individual and *outcome*, a value of a hidden atom.
"""

from chronicle.compiler.rewriting.models.formulas import model_states, weighted_states
from chronicle.compiler.rewriting.models.plans import plan_states
from chronicle.extras import MissingExtra, need
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings, fault


def with_models(declarations: list[s.Node], unit: int, findings: Findings) -> list[s.Node]:
    rewritten: list[s.Node] = []
    heads = [node.head for node in declarations if isinstance(node, (s.Chronicle, s.State))]
    for node in declarations:
        if not (isinstance(node, s.Model) or (isinstance(node, s.State) and _is_weighted(node))):
            rewritten.append(node)
            continue
        with findings:
            try:
                need("hidden", "numpy")
            except MissingExtra as error:
                raise fault(node.head.place, str(error)) from None
            if isinstance(node, s.State):
                states = weighted_states(node, unit)
            else:
                states = (plan_states if isinstance(node, s.Plan) else model_states)(node, unit)
            own = [state.head for state in states]
            _refuse_namesakes(own, [head for head in heads if head is not node.head])
            heads += own
            rewritten += states
    return rewritten


def _is_weighted(state: s.State) -> bool:
    return bool(state.parameters) or any(block.weight for block in state.blocks)


def _refuse_namesakes(own: list[s.Head], others: list[s.Head]) -> None:
    taken = {head.name: head for head in others}
    for head in own:
        if other := taken.get(head.name):
            problem = f"'{head.name.partition('#')[0]}' is declared twice"
            raise fault(head.place, problem, "what is inferred can have no other definition", [other.place])
