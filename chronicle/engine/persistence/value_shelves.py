"""The shelves of what lasts for good: the values of attributes, and states. See `shelves.py`."""

from typing import Any

from chronicle.engine.persistence.shelves import Packed, Shelf
from chronicle.engine.persistence.snapshot import Packer, frozen
from chronicle.engine.routing.intake import AttributeFeed
from chronicle.engine.states import fluent as f
from chronicle.engine.states.formula import Relation
from chronicle.engine.states.stage import StateStage
from chronicle.events.event import Event


class Settings(Shelf):
    """The events that will set an attribute when the watermark passes them."""

    def __init__(self, name: str, feed: AttributeFeed) -> None:
        super().__init__(name)
        self.feed = feed
        self.has_dues = True

    def items(self) -> list[Any]:
        return [event for _, event in self.feed.waiting.pairs()]

    def size(self) -> int:
        return self.feed.waiting.size

    def key(self, item: Any) -> object:
        return self.feed.key_of(item)

    def remove(self, items: list[Any]) -> None:
        self.feed.waiting.remove(items)

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return [packer.event(event) for event in items]

    def load(self, parts: list[Packed]) -> None:
        for packed, unpacker in parts:
            self.feed.restore([packed, []], unpacker)

    def due(self, item: Any) -> int:
        event: Event = item
        return event.time + 1


class Values(Shelf):
    """An item is whose value it is, and the value."""

    def __init__(self, name: str, feed: AttributeFeed) -> None:
        super().__init__(name)
        self.feed = feed

    def items(self) -> list[Any]:
        return list(self.feed.values.items())

    def size(self) -> int:
        return len(self.feed.values)

    def key(self, item: Any) -> object:
        whose: tuple[object, ...] = item[0]
        return whose[self.feed.key_position] if self.feed.key_position < len(whose) else None

    def select(self, keys: set[object]) -> list[Any]:
        values, identity = self.feed.values, self.feed.identity
        if identity is None or len(identity) > 1:
            return super().select(keys)
        return [((key,), values[(key,)]) for key in keys if (key,) in values]

    def remove(self, items: list[Any]) -> None:
        for item in items:
            del self.feed.values[item[0]]

    def clear(self) -> None:
        self.feed.values.clear()

    def load(self, parts: list[Packed]) -> None:
        for packed, unpacker in parts:
            self.feed.restore([[], packed], unpacker)


class StateShelf(Shelf):
    """One of the parts in which a state's stage saves itself. `field` names that part."""

    def __init__(self, name: str, stage: StateStage, field: str) -> None:
        super().__init__(f"{name}{field}")
        assert isinstance(stage.state.key, int)
        self.stage = stage
        self.field = field
        self.position: int = stage.state.key
        self.has_dues = field in ("effects", "latches")

    def load(self, parts: list[Packed]) -> None:
        self.stage.restore_values({self.field: [item for packed, _ in parts for item in packed]})


class Effects(StateShelf):
    def items(self) -> list[Any]:
        return [effect for _, effect in self.stage.effects.pairs()]

    def size(self) -> int:
        return self.stage.effects.size

    def key(self, item: Any) -> object:
        effect: f.Effect = item
        of_term = effect.kind <= f.LEAVE
        return effect.head[self.stage.terms[effect.origin].key_position if of_term else self.position]

    def remove(self, items: list[Any]) -> None:
        self.stage.effects.remove(items)

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return [effect.packed() for effect in items]

    def due(self, item: Any) -> int:
        effect: f.Effect = item
        return effect.time + self.stage.delay + 1


class Latches(Effects):
    def items(self) -> list[Any]:
        return list(self.stage.fluent.latches.values())

    def size(self) -> int:
        return len(self.stage.fluent.latches)

    def remove(self, items: list[Any]) -> None:
        self.stage.fluent.remove(items)

    def due(self, item: Any) -> int:
        effect: f.Effect = item
        expires = self.stage.blocks[effect.origin].expires
        return self.lasts(item) if expires is None else effect.time + expires + self.stage.delay + 1


class Supports(StateShelf):
    def items(self) -> list[Any]:
        return list(self.stage.fluent.supports)

    def size(self) -> int:
        return len(self.stage.fluent.supports)

    def key(self, item: Any) -> object:
        return item[self.position]

    def remove(self, items: list[Any]) -> None:
        for args in items:
            del self.stage.fluent.supports[args]

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return self.stage.pack_supports(items)


class Intervals(Supports):
    def items(self) -> list[Any]:
        return list(self.stage.open)

    def size(self) -> int:
        return len(self.stage.open)

    def remove(self, items: list[Any]) -> None:
        for args in items:
            del self.stage.open[args]

    def pack(self, items: list[Any], packer: Packer) -> list[Any]:
        return self.stage.pack_open(items)


class Tuples(Shelf):
    """Those for which one term of a formula holds, each with its count."""

    def __init__(self, name: str, relation: Relation, position: int) -> None:
        super().__init__(name)
        self.relation = relation
        self.position = position

    def items(self) -> list[Any]:
        return list(self.relation.counts.items())

    def size(self) -> int:
        return len(self.relation.counts)

    def key(self, item: Any) -> object:
        return item[0][self.position]

    def remove(self, items: list[Any]) -> None:
        for values, count in items:
            self.relation.count(values, -count)

    def load(self, parts: list[Packed]) -> None:
        for packed, _ in parts:
            for values, count in packed:
                self.relation.count(frozen(values), count)


def shelves_of_feed(name: str, feed: AttributeFeed) -> list[Shelf]:
    return [Settings(f"{name}s", feed), Values(f"{name}v", feed)]


def shelves_of_state(name: str, stage: StateStage) -> list[Shelf]:
    shelves: list[Shelf] = [
        Effects(name, stage, "effects"),
        Latches(name, stage, "latches"),
        Supports(name, stage, "supports"),
        Intervals(name, stage, "open"),
    ]
    for at, term in enumerate(stage.terms):
        shelves.append(Tuples(f"{name}t{at}", term.intersection.relations[term.at], term.key_position))
    return shelves
