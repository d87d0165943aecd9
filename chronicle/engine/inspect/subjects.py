"""What a tracker needs to know of the chronicle or state that it follows, from the compiled rules alone."""

from collections.abc import Iterator
from typing import Final

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.compiler.planning.order import time_order
from chronicle.language.syntax import Term, Variable

_MOST_STATES: Final = 20


class Subject:
    """The rules of one name.

    A subject is *standing* if it has no instances to follow: it is a state, or a chronicle with a key that its one
    event decides. Every key that has had an event lately is then open.
    """

    def __init__(self, rules: Rules, name: str) -> None:
        self.rules = rules
        self.named = [rule for rule in rules.ordered if rule.name == name]
        self.chronicles = [rule for rule in self.named if isinstance(rule, m.Chronicle)]
        self.state = next((rule for rule in self.named if isinstance(rule, m.State)), None)
        names = m.argument_names(self.named[0])
        self.arity = len(names)
        # The arguments that make the key: those that an instance has from its first event on.
        self.positions = [at for at in range(self.arity) if all(_knows(one, at) for one in self.chronicles)]
        self.key_names = [names[at] for at in self.positions]
        self.standing = bool(self.state or (self.positions and all(map(_is_instant, self.chronicles))))
        # The states that it rests on, and itself if it is one.
        self.parts = [rule for rule in rules.only(self.named).ordered if isinstance(rule, m.State)]

    @property
    def has_one_value(self) -> bool:
        """Whether it is a state that cannot start again while it holds."""
        values = [definition.head[-1] for definition in self.state.definitions] if self.state else []
        return len({getattr(value, "value", None) for value in values}) == 1 and not m.names(values)

    def places(self, state: m.State) -> list[int] | None:
        """Where the key has each of a state's arguments: by name, or else in order. None if it lacks some."""
        if all(name is not None and name in self.key_names for name in state.fields):
            return [self.key_names.index(name) for name in state.fields]
        return list(range(len(state.fields))) if len(state.fields) == len(self.key_names) else None

    def states(self) -> dict[str, str]:
        """The states that a key has, each with what to call it. Those that the subject rests on come first."""
        named: dict[str, str] = {}
        for state in [*self.parts, *self.rules.states]:
            if self.places(state) is not None:
                named.setdefault(
                    " ".join(state.place.text.split()) if state.hidden else state.name, state.name
                )
        return {name: text for text, name in list(named.items())[:_MOST_STATES]}

    def key_fields(self) -> dict[str | None, list[m.Field]]:
        """For each type of input event that it rests on, through the hierarchy: the fields that hold the key."""
        found: dict[str | None, list[m.Field]] = {}
        asked = [(rule, self.positions) for rule in self.named]
        for rule, positions in asked:
            for side, fields in _sides_with(rule, positions):
                places = [field.position for field in fields if field.position is not None]
                identity = getattr(side.source, "identity", None)
                if side.hears_input and identity is None:
                    found.setdefault(side.type, fields)
                elif side.hears_input and identity and len(places) == len(fields):
                    found.setdefault(side.type, [identity[at] for at in places])
                for read in [one for one in rule.reads if one.name == side.type]:
                    names = m.argument_names(read)
                    inner = [
                        names.index(one.name) if one.name and one.name in names else one.position
                        for one in fields
                    ]
                    known = [at for at in inner if at is not None and at < len(names)]
                    if len(known) == len(fields) and (read, known) not in asked:
                        asked.append((read, known))
        return found


def _knows(chronicle: m.Chronicle, at: int) -> bool:
    first = chronicle.events[time_order(chronicle)[0]].pattern
    return not set(m.names(chronicle.head[at : at + 1])).isdisjoint(first.variables)


def _is_instant(chronicle: m.Chronicle) -> bool:
    """Whether it has one event, and looks at nothing after that."""
    ends = [*chronicle.time, *(watch.range.last for watch in chronicle.watches())]
    point = Moment(chronicle.events[0].point)
    return len(chronicle.events) == 1 and all(chronicle.network.reach(point, end) <= 0 for end in ends)


def _sides_with(rule: m.Rule, positions: list[int]) -> Iterator[tuple[m.Selector, list[m.Field]]]:
    """The sides that have all these arguments of the rule, each with the fields that they are in."""
    parts: list[tuple[list[Term], list[m.Pattern]]] = [(one.head, [*one.patterns()]) for one in rule.bodies()]
    for definition in rule.definitions if isinstance(rule, m.State) else []:
        parts.append((definition.head, [literal.enter for terms in definition.formula for literal in terms]))
    for head, patterns in parts:
        names = m.names([head[at] for at in positions])
        for side in (side for pattern in patterns for side in pattern.sides):
            fields = {term.name: field for field, term in side.slots if isinstance(term, Variable)}
            if len(names) == len(positions) and fields.keys() >= set(names):
                yield side, [fields[name] for name in names]
