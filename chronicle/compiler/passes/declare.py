"""Pass: gather the names that all files declare, so that rules can refer to each other in any order."""

from collections import defaultdict
from dataclasses import dataclass, field

from chronicle.compiler.model import Attribute
from chronicle.events.values import FALSE, TRUE
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings, did_you_mean, fault


@dataclass
class Declared:
    unit: int
    domains: dict[str, s.Domain] = field(default_factory=dict)
    messages: dict[str, s.Message] = field(default_factory=dict)
    allowed: dict[tuple[str, str], list[s.Constant]] = field(default_factory=dict)  # by type and field
    chronicles: dict[str, list[s.Head]] = field(default_factory=lambda: defaultdict(list))
    states: dict[str, list[s.Head]] = field(default_factory=lambda: defaultdict(list))
    private: set[str] = field(default_factory=set)
    used: list[s.Node] = field(default_factory=list)  # the declarations that the rule at hand relies on

    def members(self, collection: s.Node) -> list[s.Constant]:
        """The constants of a set, or of the domain that it names."""
        if isinstance(collection, s.Operation) and collection.operator == "set":
            return [member for member in collection.operands if isinstance(member, s.Constant)]
        name = collection.place.text
        if name not in self.domains:
            fix = did_you_mean(name, self.domains, f"declare it: domain {name} = {{a, b}}")
            raise fault(collection.place, f"there is no domain '{name}'", fix)
        self.used.append(self.domains[name])
        return self.domains[name].values

    def check_value(self, attribute: Attribute, term: s.Node) -> None:
        if not attribute.state:
            self.check_constant(attribute.type, attribute.value.name, term)
            return
        values = [head.value or s.Constant(head.place, TRUE) for head in self.states[attribute.type]]
        known = {str(value.value) for value in values if isinstance(value, s.Constant)} | {FALSE}
        listed = all(isinstance(value, s.Constant) for value in values)
        if listed and isinstance(term, s.Constant) and str(term.value) not in known:
            fix = did_you_mean(str(term.value), known, f"it can be {', '.join(sorted(known))}")
            raise fault(term.place, f"'{attribute.type}' never has the value {term.value}", fix)

    def check_constant(self, type: str, name: str | None, term: s.Node) -> None:
        allowed = self.allowed.get((type, name or ""))
        if (
            allowed is None
            or not isinstance(term, s.Constant)
            or term.value in [one.value for one in allowed]
        ):
            return
        written = [one.place.text for one in allowed]
        fix = did_you_mean(term.place.text, written, "it can be " + ", ".join(written[:20]))
        raise fault(term.place, f"{term.place.text} is outside the domain of {type}'s ?{name}", fix)


def declare(declarations: list[s.Node], unit: int, findings: Findings) -> Declared:
    declared = Declared(unit)
    for node in declarations:
        with findings:
            if isinstance(node, s.Domain):
                declared_once(declared.domains.setdefault(node.name, node), node)
            elif isinstance(node, s.Message):
                declared_once(declared.messages.setdefault(node.name, node), node)
            elif isinstance(node, (s.Chronicle, s.State)):
                _rule(node, declared)
    for message in declared.messages.values():
        for condition in message.conditions:
            with findings:
                _restrict(message, condition, declared)
    return declared


def declared_once[N: (s.Domain, s.Message, s.Const, s.Calendar)](first: N, again: N) -> None:
    """Files that share a declaration may each carry a copy."""
    if first.place.text.split() != again.place.text.split():
        raise fault(
            again.place, f"'{again.name}' is declared twice, in different ways", related=[first.place]
        )


def _rule(node: s.Chronicle | s.State, declared: Declared) -> None:
    head = node.head
    same, other = declared.chronicles, declared.states
    if isinstance(node, s.State):
        same, other = other, same
        if head.name in same and len(same[head.name][0].arguments) != len(head.arguments):
            message = f"the definitions of '{head.name}' differ in their number of arguments"
            raise fault(head.place, message, related=[same[head.name][0].place])
    if head.name in other:
        message = f"'{head.name}' is both a chronicle and a state"
        raise fault(head.place, message, "rename one of them", [other[head.name][0].place])
    if head.name in same and node.private != (head.name in declared.private):
        message = f"'{head.name}' is private in one place and not in another"
        raise fault(head.place, message, "write `private` before each", [same[head.name][0].place])
    same[head.name].append(head)
    declared.private.update([head.name] if node.private else [])


def _restrict(message: s.Message, condition: s.Node, declared: Declared) -> None:
    match condition:
        case s.Operation(operator="in", operands=[s.Variable() as variable, collection]):
            known = [*message.fields, "value"] if message.attribute else message.fields
            if variable.name not in known:
                fix = did_you_mean(f"?{variable.name}", [f"?{name}" for name in known])
                raise fault(variable.place, f"'{message.name}' has no ?{variable.name}", fix)
            declared.allowed[message.name, variable.name] = declared.members(collection)
        case _:
            raise fault(
                condition.place, "a declaration can only give a field its domain", "as in ?x in {a, b}"
            )
