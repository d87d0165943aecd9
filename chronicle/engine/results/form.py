"""How a chronicle's terms get their values in a choice of events: canonical, or as the events spell them."""

from chronicle.compiler.model import name_of, names
from chronicle.compiler.resolution.selectors import RESERVED
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import Entry
from chronicle.events.values import number, printed
from chronicle.language.syntax import Constant, Term, Variable


class Terms:
    """Gives a list of terms, such as a head, its canonical values in a choice of events."""

    def __init__(self, terms: list[Term], slots: dict[str, int], if_text: set[str] | None = None) -> None:
        """The variables `if_text` are left empty where they hold a number."""
        self._if_text = [at for at, term in enumerate(terms) if name_of(term) in (if_text or set())]
        self.slots = [slots.get(term.name, -1) if isinstance(term, Variable) else -1 for term in terms]
        self._variables = [at for at, slot in enumerate(self.slots) if slot >= 0]
        self._head: list[object] = [term.value if isinstance(term, Constant) else None for term in terms]

    def of(self, values: list[object]) -> tuple[object, ...]:
        head = self._head
        for at in self._variables:
            head[at] = values[self.slots[at]]
        for at in self._if_text:
            if number(head[at]) is not None:
                head[at] = None
        return tuple(head)


class Printer:
    """Shows a term: a variable as the first event written has it."""

    def __init__(self, term: Term, parts: Parts) -> None:
        name = term.name if isinstance(term, Variable) else ""
        events = parts.chronicle.events
        self.constant = printed(term.value) if isinstance(term, Constant) else None
        self.slot = parts.slots[name] if name in parts.chronicle.variables else -1
        first = parts.chronicle.first_binding(name)
        self.event = -1 if first is None else first
        self.subscription = parts.events[self.event]
        self.position = events[self.event].pattern.variables.index(name) if self.event >= 0 else -1

    def show(self, entries: list[Entry], values: list[object]) -> object:
        if self.slot < 0:
            return self.constant
        if self.event >= 0 and values[self.slot] is not None:
            written = self.subscription.spelling(entries[self.event], self.position)
            if isinstance(written, (str, int, float, list, dict)):
                return written
        return printed(values[self.slot])


class ResultTemplate:
    """What all the recognitions of one chronicle share."""

    def __init__(self, parts: Parts) -> None:
        self.chronicle = chronicle = parts.chronicle
        self.name = chronicle.name
        self.serial = chronicle.serial
        self.meta = chronicle.meta
        self.unit = parts.intake.context.unit
        self.counted = [watch.place for watch in parts.counted]
        self.slots = {name: parts.slots[name] for name in chronicle.variables}
        self.head = Terms(chronicle.head, self.slots)
        self.fields = [name for name in names(chronicle.head) if name not in RESERVED]
        self.args = [Printer(term, parts) for term in chronicle.head]
        self.variables = {name: Printer(Variable(chronicle.place, name), parts) for name in self.slots}
        texts = [emit.place.one_line for emit in chronicle.emits]
        order = sorted(range(len(texts)), key=texts.__getitem__)
        self.emit_ranks = [(at,) if order[at] == at else (at, order.index(at)) for at in range(len(texts))]
        self.emits = [[Printer(term, parts) for _, term in emit.slots] for emit in chronicle.emits]
