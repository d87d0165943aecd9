"""Saves, forgets and loads the state of single keys, while the engine goes on with the others."""

from typing import Any, Final

from chronicle.compiler import model as m
from chronicle.engine.engine import Engine
from chronicle.engine.persistence.shelves import NEVER, Packed, Shelf, shelves_of
from chronicle.engine.persistence.snapshot import Lender, Packer, Unpacker
from chronicle.engine.persistence.value_shelves import shelves_of_feed, shelves_of_state
from chronicle.engine.routing.intake import AttributeFeed
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.states.stage import StateStage
from chronicle.events.time import FOREVER

# Plain data: the packed events, and the packed items by the name of their shelf.
KeyState = tuple[list[Any], dict[str, list[Any]]]


_PAGES: Final = 8
_LEAST_PAGE: Final = 10_000


class Extent:
    """How much state a key has."""

    def __init__(self) -> None:
        self.size = 0
        # The watermark from which nothing is left of it, or FOREVER.
        self.lasts = -FOREVER


class KeyedState:
    """The state of some of an engine's rules, all of which have keys."""

    def __init__(self, engine: Engine, rules: list[m.Rule] | None = None) -> None:
        wanted = None if rules is None else set(rules)
        self.engine = engine
        self.stages = [stage for stage in engine.stages if wanted is None or stage.rule in wanted]
        self.shelves = [(stage, shelf) for stage in self.stages for shelf in _shelves(stage)]
        self.by_name = {shelf.name: (stage, shelf) for stage, shelf in self.shelves}

    def size(self) -> int:
        """How many items there are."""
        return sum([shelf.size() for _, shelf in self.shelves])

    def _select(self, keys: set[object] | None) -> list[tuple[Stage, Shelf, list[Any]]]:
        """The items of these keys, or of all."""
        self.engine.catch_up()
        filled = [(stage, shelf) for stage, shelf in self.shelves if not stage.suspended and shelf.size()]
        return [
            (stage, shelf, shelf.items() if keys is None else shelf.select(keys)) for stage, shelf in filled
        ]

    def pages(self) -> list[set[object]]:
        """All its keys, in a few parts, so that saving them takes less memory than they do."""
        keys = list({shelf.key(item) for _, shelf, items in self._select(None) for item in items})
        size = max(_LEAST_PAGE, len(keys) // _PAGES + 1)
        return [set(keys[start : start + size]) for start in range(0, len(keys), size)]

    def has_lists(self) -> bool:
        """Whether a list in an event may have given it several keys."""
        subscriptions = [
            one for stage in self.stages for matcher in stage.matchers for one in matcher.parts.events
        ]
        if any([one.has_variants for one in subscriptions]):
            return True
        return any([isinstance(key, tuple) for page in self.pages() for key in page])

    def save(self, keys: set[object] | None = None) -> dict[object, KeyState]:
        """A key that has no state is left out."""
        packers: dict[object, Packer] = {}
        saved: dict[object, KeyState] = {}
        for _, shelf, items in self._select(keys):
            by_key: dict[object, list[Any]] = {}
            for item in items:
                by_key.setdefault(shelf.key(item), []).append(item)
            for key, own in by_key.items():
                if key not in packers:
                    packers[key] = Packer()
                    saved[key] = packers[key].events, {}
                saved[key][1][shelf.name] = shelf.pack(own, packers[key])
        return saved

    def extents(self, keys: set[object] | None = None) -> dict[object, Extent]:
        """A key that has no state is left out."""
        found: dict[object, Extent] = {}
        for _, shelf, items in self._select(keys):
            for item in items:
                key = shelf.key(item)
                extent = found.get(key)
                if extent is None:
                    extent = found[key] = Extent()
                extent.size += 1
                extent.lasts = max(extent.lasts, shelf.lasts(item))
        return found

    def dues(self) -> dict[m.Rule, dict[object, int]]:
        """For each rule and key, the first watermark at which it may give a result with no further event."""
        self.engine.catch_up()
        found: dict[m.Rule, dict[object, int]] = {}
        for stage, shelf in self.shelves:
            if shelf.has_dues and not stage.suspended and shelf.size():
                dues = found.setdefault(stage.rule, {})
                for item in shelf.items():
                    due, key = shelf.due(item), shelf.key(item)
                    if due < dues.get(key, NEVER):
                        dues[key] = due
        return {rule: dues for rule, dues in found.items() if dues}

    def forget(self, keys: set[object]) -> None:
        for _, shelf, items in self._select(keys):
            if items:
                shelf.remove(items)
        for stage in self.stages:
            for matcher in stage.matchers:
                matcher.search.remove_instances(matcher.key_slot, keys)

    def clear(self) -> None:
        """Forget all keys."""
        self.engine.catch_up()
        for _, shelf in self.shelves:
            if shelf.size():
                shelf.clear()
        # An instance can outlast the entries that it was made of.
        for stage in self.stages:
            for matcher in stage.matchers:
                for step in matcher.search.steps:
                    step.waiting.clear()

    def load(self, states: list[Any]) -> None:
        """Take keys that it does not have. None of them may have come due since it was saved.

        Each of the `states` is a `KeyState`, or what JSON has made of one.
        """
        self._load([(state[1], Unpacker(state[0])) for state in states])

    def take(self, other: KeyedState, keys: set[object] | None = None) -> None:
        """The same, from another engine at the same watermarks."""
        lender = Lender()
        shelves = {shelf.name: shelf.pack(items, lender) for _, shelf, items in other._select(keys) if items}
        self._load([(shelves, lender.unpacker)])

    def _load(self, states: list[tuple[dict[str, list[Any]], Unpacker]]) -> None:
        parts: dict[str, list[Packed]] = {}
        for shelves, unpacker in states:
            for name, packed in shelves.items():
                parts.setdefault(name, []).append((packed, unpacker))
        # A state may name the shelves of a rule that has since been removed.
        known = [self.by_name[name] for name in parts if name in self.by_name]
        stages = list({stage: None for stage, _ in known if not stage.suspended})
        # Before: so that each stage is at the watermark. After: so that it sets its timers.
        self.engine.run_stages(stages)
        for stage, shelf in known:
            if not stage.suspended:
                shelf.load(parts[shelf.name])
        for stage in stages:
            for matcher in stage.matchers:
                matcher.finish_loading()
        self.engine.run_stages(stages)


def _shelves(stage: Stage) -> list[Shelf]:
    name = f"{stage.rule.fingerprint[-12:]}."
    shelves = shelves_of_state(name, stage) if isinstance(stage, StateStage) else []
    for at, matcher in enumerate(stage.matchers):
        shelves += shelves_of(f"{name}m{at}", matcher)
    for at, feed in enumerate(stage.intake.feeds):
        assert isinstance(feed, AttributeFeed)
        shelves += shelves_of_feed(f"{name}f{at}", feed)
    return shelves + stage.shelves(name)
