"""From observations to what is seen of whom in each step."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from chronicle.compiler.beliefs import NOBODY, Individual, Model
from chronicle.events.error import counted
from chronicle.hidden.filters import Observation
from chronicle.hidden.network import ABSENT


class Mark:
    """What the observations of one step say of one individual, as a bit for each atom."""

    __slots__ = ("events", "fallen", "risen", "unnamed")

    def __init__(self) -> None:
        self.events = self.risen = self.fallen = 0
        # From blocks that leave out an argument. They bear only on those who have joined.
        self.unnamed = 0

    def lasting(self, before: int) -> int:
        """The `hold` atoms that are true."""
        return before & ~self.fallen | self.risen


# By step, in order; and then by individual, with None for the shared atoms.
type Marks = dict[int, dict[Individual | None, Mark]]


def timing(model: Model, block: int) -> Callable[[int], int]:
    """An observation takes effect at the end of its step. A `hold` sees a change from the next start of a step on."""
    step = model.step
    ahead = step if model.sources[block].kind == "event" else 2 * step - 1
    return lambda time: (time + ahead) // step * step


def nobody(model: Model) -> Individual:
    return (NOBODY,) * len(model.variables)


def marks_of(model: Model, observations: list[Observation], known: Iterable[Individual]) -> Marks:
    marks: Marks = defaultdict(dict)
    step, unnamed = model.step, []
    sources = [(1 << one.atom, one.kind, model.atoms[one.atom].shared) for one in model.sources]
    for time, _, block, individual in sorted(observations, key=itemgetter(0, 1)):
        (bit, kind, shared), own = sources[block], marks[time // step - 1]
        if None in individual:
            unnamed.append((own, bit, individual))
            continue
        whose = None if shared else individual
        mark = own.get(whose) or own.setdefault(whose, Mark())
        if kind == "event":
            mark.events |= bit
        elif kind == "rise":
            mark.risen |= bit
        else:
            mark.risen, mark.fallen = mark.risen & ~bit, mark.fallen | bit
    if unnamed:
        everyone = [one for one in dict.fromkeys(chain(known, *marks.values())) if one is not None]
        fitting: dict[Individual, list[Individual]] = defaultdict(list)
        for gaps in {tuple(value is None for value in individual) for _, _, individual in unnamed}:
            for one in everyone:
                fitting[tuple(None if gap else value for gap, value in zip(gaps, one, strict=True))].append(
                    one
                )
        for own, bit, individual in unnamed:
            for one in fitting[individual]:
                own.setdefault(one, Mark()).unnamed |= bit
    return marks


class Roster:
    """Goes through the steps in order, and knows who is in each."""

    def __init__(self, model: Model, population: Sequence[Individual]) -> None:
        self.model = model
        self.population = dict.fromkeys(population)
        self.started = False
        self.last_seen: OrderedDict[Individual, int] = OrderedDict()  # of those who are in, the oldest first
        self.lasting: dict[Individual | None, int] = {}
        self.strangers = 0  # how often an individual was seen that the table lacks

    def call(self, step: int, marks: dict[Individual | None, Mark]) -> tuple[int, dict[Individual, int]]:
        """What is seen of the shared atoms; and of each individual that joins, leaves or has a true atom."""
        seen, last_seen = dict(self.lasting), self.last_seen
        for whose, mark in marks.items():
            if self.model.table and whose is not None and whose not in self.population:
                self.strangers += 1
                continue
            if lasting := mark.lasting(self.lasting.pop(whose, 0)):
                self.lasting[whose] = lasting
            bits = lasting | mark.events
            stays = whose is not None and whose in last_seen and not self._is_overdue(whose, step)
            seen[whose] = bits | mark.unnamed if bits or stays else 0
        shared = seen.pop(None, 0)
        own = {one: bits for one, bits in seen.items() if bits and one is not None}
        if not self.started and (shared or own):
            self.started, own = True, dict.fromkeys(self.population, 0) | own
        for one in own:
            last_seen[one] = step
            last_seen.move_to_end(one)
        while last_seen and self._is_overdue(oldest := next(iter(last_seen)), step):
            own[oldest] = ABSENT
            del last_seen[oldest]
        return shared, own

    def _is_overdue(self, individual: Individual, step: int) -> bool:
        return self.model.forget is not None and step > self.last_seen[individual] + self.model.forget

    def next_leaving(self) -> int | None:
        """The next step in which someone is forgotten, if nothing more is observed."""
        forget = self.model.forget
        steps = (step for one, step in self.last_seen.items() if one not in self.lasting)
        return None if forget is None else next((step + forget + 1 for step in steps), None)

    def notes(self) -> list[str]:
        left_out = f"'{self.model.name}' left out {counted(self.strangers, 'observation')} of individuals"
        return [f"{left_out} that the table '{self.model.table}' lacks"] if self.strangers else []

    def save(self) -> list[Any]:
        return [
            self.started,
            list(self.last_seen.items()),
            [(one, hex(bits)) for one, bits in self.lasting.items()],
        ]

    def restore(self, saved: Sequence[Any]) -> None:
        self.started, self.last_seen = saved[0], OrderedDict(saved[1])
        self.lasting = {one: int(bits, 16) for one, bits in saved[2]}
