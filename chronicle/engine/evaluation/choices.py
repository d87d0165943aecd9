"""Complete choices of events: their order, their duplicates, and their form in a snapshot."""

from typing import Any

from mypy_extensions import mypyc_attr

from chronicle.engine.matching.buffer import Entry
from chronicle.engine.persistence.snapshot import Packer, Unpacker, thawed_values
from chronicle.engine.results.form import ResultTemplate
from chronicle.engine.results.recognition import Recognition, precedence


@mypyc_attr(acyclic=True)
class Choice:
    """A complete choice of events that waits for the watermark to reach `due`."""

    def __init__(self, entries: list[Entry], values: list[object], due: int) -> None:
        self.entries = tuple(entries)
        self.values = tuple(values)
        self.due = due
        self.open = True
        # Whether it was beyond its search's allowance, so that its recognition counts against the budget.
        self.surplus = False
        # The next choice that takes the same events in other roles. They are decided together.
        self.rival: Choice | None = None
        self.progress: ChoiceProgress | None = None


class ChoiceProgress:
    """What is known so far of some linked choices. With movable points, each can be decided at its own time."""

    def __init__(self) -> None:
        # What needs no further attempt: the place of each decided choice, and with it the values of its
        # holds if it was recognized.
        self.closed: list[object] = []
        # Recognitions that are kept back, because a linked choice may yet turn out to be the same one.
        self.held: list[Recognition] = []
        # The watches and keys under which a new event should bring another attempt.
        self.awaited: list[object] = []


def rivals(choice: Choice) -> list[Choice]:
    group = [choice]
    while (rival := group[-1].rival) is not None:
        group.append(rival)
    return group


def linked(group: list[Choice]) -> Choice:
    for index in range(1, len(group)):
        group[index - 1].rival = group[index]
    return group[0]


def event_key(entry: Entry) -> object:
    return entry.event.seq if entry.event.seq >= 0 else entry.event.order()


def order(recognition: Recognition) -> tuple[Any, ...]:
    return precedence(recognition.entries)


def _order_of_twins(recognition: Recognition) -> tuple[Any, ...]:
    return order(recognition), repr(recognition.values[: len(recognition.form.slots)])


def distinct(found: list[Recognition]) -> list[Recognition]:
    """Of the recognitions of the same events, those that give the same arguments and time are one."""
    first: dict[object, Recognition] = {}
    for recognition in sorted(found, key=_order_of_twins):
        first.setdefault((recognition.key(), recognition.instant), recognition)
    return list(first.values())


def pack_recognition(one: Recognition, packer: Packer) -> list[Any]:
    tallies = [[count, packer.entries(entries)] for count, entries in one.tallies]
    return [
        packer.entries(one.entries),
        one.values,
        one.instant,
        one.began,
        one.ended,
        tallies,
        one.emit_times,
        one.merged,
    ]


def unpack_recognition(packed: list[Any], form: ResultTemplate, unpacker: Unpacker) -> Recognition:
    entries, values, instant, began, ended, tallies, emit_times, merged = packed
    recognition = Recognition(form, unpacker.entries(entries), thawed_values(values), instant, began, ended)
    recognition.tallies = [(count, unpacker.entries(counted)) for count, counted in tallies]
    recognition.emit_times, recognition.merged = emit_times, merged
    return recognition
