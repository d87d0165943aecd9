"""Resolves the atoms and formulas of a model, and writes a weighted state as a model."""

from dataclasses import replace
from math import prod

from chronicle.compiler.beliefs import BOOLEAN, Atom, Claim, Formula, Model, Source
from chronicle.compiler.rewriting.models.carrier import Carrier, variables_of
from chronicle.compiler.rewriting.models.parameters import Parameters, weight
from chronicle.events.values import FALSE, TRUE
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import did_you_mean, fault

# How many combinations of values the hidden atoms of one individual may have, and the shared atoms; and both.
MOST_OWN = 256
MOST_SHARED = 64
MOST_JOINT = 1024
MOST_ATOMS = 200


def _model(head: s.Head, variables: list[str], parameters: Parameters) -> Model:
    step, forget = parameters.duration("step"), parameters.duration("forget")
    if step is None:
        raise fault(head.place, f"'{head.name}' needs a step", "add one, as in step 1min")
    threshold = parameters.probability("threshold", 0.5)
    return Model(head.place, head.name, variables, step, threshold, forget and -(-forget // step))


def model_states(node: s.Model, unit: int) -> list[s.State]:
    written = [one for one in node.body if isinstance(one, s.Atom)]
    variables = next((variables_of(one.head) for one in written if one.head.arguments), [])
    model = _model(
        node.head, variables, Parameters(node.body, ("step", "threshold", "forget"), "a model", unit)
    )
    carrier = Carrier(node, model)
    for declared in written:
        _add_atom(declared, model, carrier)
    for one in node.body:
        if isinstance(one, s.Weighted):
            tree = traverse.rewritten(one.formula, lambda part: _resolved(part, model))
            model.formulas.append(
                Formula(one.place, one.place.one_line, tree, weight(one.weight), one.weight.place)
            )
        elif isinstance(one, s.Individuals):
            if model.table or model.forget or traverse.variables(one.variables) != variables:
                fix = f"write it once, with {_listed(variables) or 'variables'}, in a model with no `forget`"
                raise fault(one.place, "`individuals` fixes the whole population", fix)
            model.table = one.table
    _check(model)
    for number, (at, value) in enumerate(model.outcomes):
        atom, head = model.atoms[at], written[at].head
        carrier.add_outcome(
            replace(head, value=s.Constant(head.place, atom.values[value])), number, atom.shared
        )
    return carrier.states


def _listed(variables: list[str]) -> str:
    return ", ".join(f"?{name}" for name in variables)


def _add_atom(node: s.Atom, model: Model, carrier: Carrier) -> None:
    head, at = node.head, len(model.atoms)
    if head.arguments and variables_of(head) != model.variables:
        problem = f"'{head.name}' has other variables than the model's, which are {_listed(model.variables)}"
        raise fault(node.place, problem, "atoms have the same variables in the same order, or none")
    if other := next((atom for atom in model.atoms if atom.name == head.name), None):
        raise fault(node.place, f"'{head.name}' is declared twice", related=[other.place])
    values = BOOLEAN if node.values is None else [one.value for one in node.values]
    if node.values is not None and len(set(values) - {TRUE, FALSE, None}) < max(2, len(values)):
        fix = "for true or false, leave the set out"
        raise fault(node.place, f"'{head.name}' needs two or more different values", fix)
    shared = bool(model.variables) and not head.arguments
    model.atoms.append(Atom(node.place, head.name, shared, node.source is not None, values))
    if isinstance(node.source, s.Pattern):
        carrier.add_pattern(node.source, shared)
        model.sources.append(Source(at))
    elif node.source:
        carrier.add_hold(head, node.source, shared)
        model.sources += [Source(at, "rise"), Source(at, "fall")]
    for argument in traverse.find(s.Argument, node.source):
        if argument.field and isinstance(argument.term, s.Variable):
            model.fields.setdefault(argument.term.name, argument.field)


def _resolved(node: s.Node, model: Model) -> s.Node:
    if not isinstance(node, s.Claim):
        return node
    head, names = node.head, [atom.name for atom in model.atoms]
    if head.name not in names:
        fix = did_you_mean(head.name, names, "declare it with `hidden` or `seen`")
        raise fault(node.place, f"the model has no atom '{head.name}'", fix)
    atom = model.atoms[names.index(head.name)]
    variables = [] if atom.shared else model.variables
    if variables_of(head) != variables:
        written = f"{atom.name}[{_listed(variables)}]" if variables else atom.name
        raise fault(
            node.place,
            f"'{atom.name}' has other arguments here than where it is declared",
            f"write {written}",
        )
    value = head.value.value if isinstance(head.value, s.Constant) else TRUE
    if value not in atom.values:
        problem = f"never has the value {value}" if head.value else "needs a value after a colon"
        raise fault(node.place, f"'{atom.name}' {problem}", f"it can be {', '.join(map(str, atom.values))}")
    return Claim(node.place, names.index(head.name), atom.values.index(value), node.previous)


def _check(model: Model) -> None:
    atoms, name = model.atoms, model.name
    if len({atom.seen for atom in atoms}) < 2:
        raise fault(model.place, f"'{name}' needs a `hidden` atom and a `seen` one")
    if model.variables and not model.table and not any(atom.seen and not atom.shared for atom in atoms):
        fix = f"add a `seen` atom with {_listed(model.variables)}, or `individuals`"
        raise fault(model.place, f"nothing says who the individuals of '{name}' are", fix)
    claims = traverse.find(Claim, [formula.tree for formula in model.formulas])
    recalled = {atoms[claim.atom] for claim in claims if claim.previous}
    own = prod(len(one.values) for one in atoms if not one.shared and (not one.seen or one in recalled))
    shared = prod(len(one.values) for one in atoms if one.shared)
    for size, most, what in (
        (len(atoms), MOST_ATOMS, "atoms"),
        (own, MOST_OWN, "combinations of values for one individual"),
        (shared, MOST_SHARED, "combinations of values of its shared atoms"),
        (own * shared, MOST_JOINT, "combinations of shared and individual values"),
    ):
        if size > most:
            raise fault(
                model.place, f"'{name}' has {size:,} {what}, and may have {most:,}", "split the model"
            )


def weighted_states(node: s.State, unit: int) -> list[s.State]:
    head, place = node.head, node.head.place
    kinds = [block.kind for block in node.blocks]
    if node.expires or "during" in kinds or "initiated" not in kinds or isinstance(head.value, s.Variable):
        fix = "it has an `initiated` block, and no `during`, `expires` or variable value"
        raise fault(place, f"'{head.name}' cannot be weighted", fix)
    parameters = Parameters([*node.parameters], ("step", "threshold", "forget", "on", "off"), "a state", unit)
    model = _model(head, traverse.variables(head.arguments), parameters)
    carrier = Carrier(node, model)
    model.atoms.append(Atom(place, head.name, False, False, BOOLEAN))

    def of(operator: str, *operands: s.Node) -> s.Node:
        return s.Operation(place, operator, list(operands))

    def add(where: s.Node, text: str, given: s.Node | None, cause: s.Node, effect: s.Node) -> None:
        model.formulas.append(
            Formula(where.place, text, of("->", cause, effect), weight(given), given.place if given else None)
        )

    holds, held = Claim(place, 0), Claim(place, 0, previous=True)
    begun, ended = (
        of("or", *(Claim(place, at) for at, one in enumerate(kinds, 1) if one == kind))
        for kind in ("initiated", "terminated")
    )
    for at, block in enumerate(node.blocks, 1):
        carrier.add_block(block)
        model.sources.append(Source(at))
        model.atoms.append(Atom(block.place, block.kind, False, True, BOOLEAN))
        text = f"{block.kind} weight {block.weight.place.text if block.weight else 'hard'}"
        cause: s.Node = Claim(place, at)
        if block.kind == "initiated" and weight(block.weight) == weight(
            None
        ):  # as in a plain state, an end wins
            cause = of("and", cause, of("not", ended))
        add(block, text, block.weight, cause, holds if block.kind == "initiated" else of("not", holds))
    for side, cause, effect in (
        ("on", of("and", held, of("not", ended)), holds),
        ("off", of("and", of("not", held), of("not", begun)), of("not", holds)),
    ):
        given = parameters.given.get(side)
        text = f"inertia {given.place.one_line if given else f'{side} hard'}"
        add(given or head, text, given.value if given else None, cause, effect)
    state = carrier.add_outcome(head, 0)
    state.private, state.meta, state.place, state.uses = node.private, node.meta, node.place, node.uses
    return carrier.states
