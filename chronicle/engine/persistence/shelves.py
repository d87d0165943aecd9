"""Everything that a keyed rule remembers, seen as shelves of items that each belong to one key.

The engine keeps its state in order of time, across keys, since that is what makes it fast. A shelf is a view of
one such collection. Through shelves a key's state can be saved, forgotten and loaded without knowing its parts.

A shelf's name and the packed form of its items are in users' stores.
"""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.compiler.model import name_of
from chronicle.engine.evaluation.choices import Choice, event_key, pack_recognition, rivals
from chronicle.engine.evaluation.failure import has_failed
from chronicle.engine.evaluation.policies import Marks, PolicyFilter
from chronicle.engine.matching.buffer import Buffer, Entry, put_in_order
from chronicle.engine.matching.greedy import GreedySearch
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.results.recognition import Recognition
from chronicle.events.time import FOREVER

# The packed items of one key, with what unpacks their events.
Packed = tuple[list[Any], Unpacker]

NEVER: Final = FOREVER


@mypyc_attr(allow_interpreted_subclasses=True)  # for models
class Shelf:
    def __init__(self, name: str) -> None:
        self.name = name
        # Whether its items can come due.
        self.has_dues = False

    def items(self) -> list[Any]:
        raise NotImplementedError

    def size(self) -> int:
        return len(self.items())

    def key(self, item: Any) -> object:
        raise NotImplementedError

    def select(self, keys: set[object]) -> list[Any]:
        return [item for item in self.items() if self.key(item) in keys]

    def remove(self, items: list[Any]) -> None:
        raise NotImplementedError

    def clear(self) -> None:
        self.remove(self.items())

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return items

    def load(self, parts: list[Packed]) -> None:
        """Add the items of keys that it does not have."""
        raise NotImplementedError

    def due(self, item: Any) -> int:
        """The watermark at which the item can give a result with no further event."""
        return NEVER

    def lasts(self, item: Any) -> int:
        """The watermark from which the item no longer matters."""
        return NEVER


class Entries(Shelf):
    """Those of a watch."""

    def __init__(self, name: str, buffer: Buffer, position: int, lasting: bool) -> None:
        super().__init__(name)
        self.stored = buffer
        self.position = position
        self.lasting = lasting

    def buffer(self) -> Buffer:
        return self.stored

    def items(self) -> list[Any]:
        return self.buffer().entries()

    def size(self) -> int:
        buffer = self.buffer()
        return max(len(buffer.log), len(buffer.index))

    def key(self, item: Any) -> object:
        entry: Entry = item
        return entry.values[self.position]

    def select(self, keys: set[object]) -> list[Any]:
        return self.buffer().of_keys(self.position, keys)

    def remove(self, items: list[Any]) -> None:
        self.buffer().remove(items)

    def clear(self) -> None:
        self.buffer().clear()

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return packer.entries(items)

    def load(self, parts: list[Packed]) -> None:
        self.buffer().add(_unpacked_entries(parts))

    def lasts(self, item: Any) -> int:
        entry: Entry = item
        return NEVER if self.lasting else entry.time + self.buffer().keep + 1


class StepEntries(Entries):
    """Those of one of a chronicle's events. The instances that wait are made from them again."""

    def __init__(self, name: str, matcher: Matcher, index: int) -> None:
        position = matcher.chronicle.events[index].pattern.key_position
        super().__init__(name, Buffer(0, []), position, False)
        self.matcher = matcher
        self.index = index
        self.has_dues = bool(matcher.greedy)

    def buffer(self) -> Buffer:
        search = self.matcher.search
        return search.steps[search.order.index(self.index)].buffer

    def remove(self, items: list[Any]) -> None:
        self.matcher.search.remove_entries(self.index, items)

    def clear(self) -> None:
        """With the waiting instances, and the other events' entries."""
        for buffer in self.matcher.search.buffers:
            buffer.clear()

    def load(self, parts: list[Packed]) -> None:
        self.matcher.loaded[self.index] = _unpacked_entries(parts)

    def due(self, item: Any) -> int:
        """Where policies cut the search, a root is searched only once the watermark has passed it."""
        search, entry = self.matcher.search, item
        if isinstance(search, GreedySearch):
            for lane in search.lanes():
                if lane.order[0] == self.index and entry.time + lane.offset >= search.searched:
                    return int(entry.time + lane.offset + search.settles + 1)
        return NEVER


class Choices(Shelf):
    def __init__(self, name: str, matcher: Matcher) -> None:
        super().__init__(name)
        self.matcher = matcher
        self.has_dues = True

    def items(self) -> list[Any]:
        return self.matcher.evaluator.choices()

    def size(self) -> int:
        return self.matcher.evaluator.timers.size

    def key(self, item: Any) -> object:
        choice: Choice = item
        return choice.values[self.matcher.key_slot]

    def select(self, keys: set[object]) -> list[Any]:
        return self.matcher.evaluator.of_keys(self.matcher.key_slot, keys)

    def remove(self, items: list[Any]) -> None:
        self.matcher.evaluator.remove(items)

    def clear(self) -> None:
        self.matcher.evaluator.clear()

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return self.matcher.evaluator.pack(items, packer)

    def load(self, parts: list[Packed]) -> None:
        for packed, unpacker in parts:
            self.matcher.evaluator.restore(packed, unpacker)

    def due(self, item: Any) -> int:
        """A choice that is spoilt already need not wake its key."""
        choice: Choice = item
        evaluator = self.matcher.evaluator
        if evaluator.at_once and choice.rival is None and evaluator.plain_counts:
            evaluator.load(choice)
            if any([has_failed(count, evaluator.scope) for count in evaluator.plain_counts]):
                return NEVER
        return choice.due

    def lasts(self, item: Any) -> int:
        choice: Choice = item
        return choice.due


class Undecided(Shelf):
    """The recognitions that the policies have yet to keep or drop, and open episodes."""

    def __init__(self, name: str, policies: PolicyFilter, key_slot: int) -> None:
        super().__init__(name)
        self.policies = policies
        self.key_slot = key_slot
        self.has_dues = True

    def items(self) -> list[Any]:
        return self.policies.undecided()

    def size(self) -> int:
        episodes = self.policies.episodes
        return self.policies.queue.size + (0 if episodes is None else episodes.timers.size)

    def key(self, item: Any) -> object:
        recognition: Recognition = item
        return recognition.values[self.key_slot]

    def remove(self, items: list[Any]) -> None:
        self.policies.remove(items)

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return [pack_recognition(one, packer) for one in items]

    def load(self, parts: list[Packed]) -> None:
        for packed, unpacker in parts:
            self.policies.restore([[[], []], packed], unpacker)

    def due(self, item: Any) -> int:
        one: Recognition = item
        return one.instant + 1 + (one.form.chronicle.delay if one.merged else self.policies.settles)

    def lasts(self, item: Any) -> int:
        return self.due(item)


class Cooldowns(Shelf):
    """An item is the values that are cooling, and until when."""

    def __init__(self, name: str, marks: Marks, position: int, settles: int) -> None:
        super().__init__(name)
        self.marks = marks
        self.position = position
        self.settles = settles

    def items(self) -> list[Any]:
        return list(self.marks.until.items())

    def size(self) -> int:
        return len(self.marks.until)

    def key(self, item: Any) -> object:
        return item[0][self.position]

    def remove(self, items: list[Any]) -> None:
        self.marks.remove([item[0] for item in items])

    def load(self, parts: list[Packed]) -> None:
        for packed, _ in parts:
            for item in packed:
                self.marks.mark(frozen(item[0]), item[1])

    def lasts(self, item: Any) -> int:
        return int(item[1] + self.settles)


class Consumed(Cooldowns):
    """An item is an event that is used up, until when, and the key of an entry that has it."""

    def __init__(self, name: str, policies: PolicyFilter, matcher: Matcher) -> None:
        super().__init__(name, policies.consumed, 0, policies.settles)
        self.policies = policies
        self.matcher = matcher

    def items(self) -> list[Any]:
        matcher, until = self.matcher, self.marks.until
        found: dict[object, object] = {}
        for event, entries in zip(matcher.chronicle.events, matcher.search.entries(), strict=True):
            for entry in entries:
                found[event_key(entry)] = entry.values[event.pattern.key_position]
        for choice in [rival for first in matcher.evaluator.choices() for rival in rivals(first)]:
            found.update({event_key(entry): choice.values[matcher.key_slot] for entry in choice.entries})
        for one in self.policies.undecided():
            found.update({event_key(entry): one.values[matcher.key_slot] for entry in one.entries})
        return [(event, until[event], key) for event, key in found.items() if event in until]

    def key(self, item: Any) -> object:
        return item[2]

    def clear(self) -> None:
        """Also the marks of events that have left the buffers, and so belong to no key."""
        self.marks.remove(list(self.marks.until))


class Debts(Shelf):
    """An item is a key and a time, with the amounts that it owes. Without those, it is set aside until then."""

    def __init__(self, name: str, matcher: Matcher) -> None:
        super().__init__(name)
        self.meter = matcher.meter

    def items(self) -> list[Any]:
        return self.meter.packed()

    def size(self) -> int:
        return len(self.meter.debts) + len(self.meter.aside)

    def key(self, item: Any) -> object:
        return item[0]

    def remove(self, items: list[Any]) -> None:
        for item in items:
            self.meter.debts.pop(item[0], None)
            self.meter.aside.pop(item[0], None)

    def load(self, parts: list[Packed]) -> None:
        for packed, _ in parts:
            self.meter.restore(packed)

    def lasts(self, item: Any) -> int:
        return int(item[1] + self.meter.window)


def shelves_of(name: str, matcher: Matcher) -> list[Shelf]:
    chronicle, policies = matcher.chronicle, matcher.policy_filter
    shelves: list[Shelf] = [Choices(f"{name}c", matcher), Debts(f"{name}d", matcher)]
    if len(chronicle.events) > 1:
        shelves += [StepEntries(f"{name}e{at}", matcher, at) for at in range(len(chronicle.events))]
    for at, watch in enumerate(matcher.parts.watches):
        position = watch.subscription.pattern.key_position
        shelves.append(Entries(f"{name}w{at}", watch.buffer, position, watch.buffer.keeps_last))
    if policies is not None:
        shelves.append(Undecided(f"{name}u", policies, matcher.key_slot))
        if chronicle.consume:
            shelves.append(Consumed(f"{name}n", policies, matcher))
        if chronicle.cooldown is not None:
            position = [name_of(term) for term in chronicle.cooldown.key].index(str(chronicle.key))
            shelves.append(Cooldowns(f"{name}o", policies.cooling, position, policies.settles))
    return shelves


def _unpacked_entries(parts: list[Packed]) -> list[Entry]:
    entries = [entry for packed, unpacker in parts for entry in unpacker.entries(packed)]
    put_in_order(entries)
    return entries
