"""An engine for the rules of one keyspace, with what is needed to move keys in and out of it."""

import pickle
from collections.abc import Container
from typing import Any
from zlib import crc32

from msgspec import json

from chronicle import Rules
from chronicle.compiler import model as m
from chronicle.compiler.planning.keyspaces import assign_keys
from chronicle.engine import KeyedState, Recognition, Result, StateInterval
from chronicle.events.event import Batch, Event
from chronicle.events.time import FOREVER, to_column
from chronicle.events.values import canonical
from chronicle.events.watermarks import Watermarks
from chronicle.runtime.memory import Scales, relieve

from ..store.aside import Aside
from ..store.bases import Base
from ..store.blobs import packed, unpacked
from ..store.checkpoints import Checkpoint
from ..store.database import as_parameter
from ..store.spaces import SpacePlan
from .handover import holding_of
from .host import Host
from .keys import WHOLE, text_of, texts_of

_BASE = json.Decoder(tuple[Checkpoint, int, Any])


def rules_of(host: Host, plan: SpacePlan, with_retired: bool) -> Rules:
    """The worker's own copy, with the keys that were chosen when the keyspace was made."""
    rules: Rules = pickle.loads(host.store.rules(plan.id, with_retired))
    assign_keys({rule: plan.keys[rule.fingerprint] for rule in rules.ordered})
    return rules


def opened(base: Base) -> tuple[Checkpoint, int, Any]:
    """Its checkpoint, how many items it has, and its state. None is the state of a key that holds nothing."""
    return _BASE.decode(unpacked(base.state))


def lane_of(types: frozenset[str] | None) -> int:
    """Names the rules that wait for these types."""
    return 1 + crc32(json.encode(types and sorted(types)))


class Runner:
    def __init__(self, host: Host, plan: SpacePlan, rules: Rules, snapshots: Any = ()) -> None:
        self.host = host
        self.plan = plan
        self.rules = rules
        self.engine = host.engine(rules, plan.known_from, snapshots)
        # None if the rules have no keys.
        self.state = KeyedState(self.engine) if plan.kind == "keyed" else None
        self.scales = Scales()
        self._states = {state.name: state for state in rules.states}

    def push(self, events: list[Event], watermarks: Watermarks) -> list[Result]:
        """None of the events may be late."""
        batch = Batch()
        batch.events, batch.count, batch.earliest = events, len(events), self.engine.watermark
        self.scales.note(events)
        return self.engine.push(batch, watermarks.least, watermarks)

    def rule_of(self, result: Result) -> m.Rule:
        return result.form.chronicle if isinstance(result, Recognition) else self._states[result.name]

    def key_of(self, result: Result) -> object:
        key = self.rule_of(result).key
        if isinstance(result, Recognition):
            return result.values[result.form.slots[key]] if isinstance(key, str) else None
        assert isinstance(result, StateInterval)
        return canonical(result.args[key]) if isinstance(key, int) and key < len(result.args) else None

    def states(self, fingerprints: Container[str]) -> list[StateInterval]:
        """Those that hold, of some rules."""
        names = {name for name, state in self._states.items() if state.fingerprint in fingerprints}
        return [state for state in self.engine.states() if state.name in names] if names else []

    def size(self) -> int:
        return self.state.size() if self.state else sum(stage.size() for stage in self.engine.stages)

    def weight(self) -> int:
        """In bytes."""
        return self.scales.weigh(self.size())

    def relieve(self) -> None:
        relieve(self.engine, self.state, self.scales, self.host.settings.room_of_a_worker)

    def take_set_aside(self, position: int) -> list[Aside]:
        """The keys that were set aside since the last call, and the rules that were stopped for good."""
        engine, space = self.engine, self.plan.id
        if not engine.suspensions:
            return []
        told, engine.set_aside, engine.suspensions = engine.set_aside, [], 0
        found = [
            Aside(space, text_of(one.key), one.name, position, one.since, one.until, one.reason)
            for one in told
        ]
        found += [
            Aside(space, WHOLE, name, position, engine.watermark, FOREVER, reason)
            for name, reason in engine.suspended.items()
        ]
        live = {self.plan.public[fingerprint] for fingerprint in self.plan.live}
        return [one for one in found if one.name in live]

    def bases(self, keys: set[object], checkpoint: Checkpoint) -> dict[object, tuple[int, Base]]:
        """The base of each key, with how many items it has."""
        saved: dict[object, tuple[int, int, Any]] = dict.fromkeys(keys, (0, -FOREVER, None))
        if self.state is None:
            saved[None] = self.size(), FOREVER, self.engine.snapshot()
        else:
            states = self.state.save(keys)
            saved |= {
                key: (one.size, one.lasts, states[key]) for key, one in self.state.extents(keys).items()
            }
        return {
            key: (
                size,
                Base(
                    text_of(key), checkpoint.position, lasts, packed(json.encode((checkpoint, size, state)))
                ),
            )
            for key, (size, lasts, state) in saved.items()
        }

    def leave_timers(self, keys: list[object]) -> dict[int, int]:
        """Store what must be known of all its keys while they are cold. Returns each lane's first deadline."""
        assert self.state is not None
        store, plan, engine = self.host.store, self.plan, self.engine
        firsts: dict[int, int] = {}
        for rule, dues in self.state.dues().items():
            lane, soonest = lane_of(self.rules.awaited[rule]), engine.watermark_of(rule) + 1
            store.add_timers(
                plan.id,
                lane,
                to_column(soonest),
                as_parameter(dict(zip(texts_of(dues), dues.values(), strict=True))),
            )
            firsts[lane] = min(max(soonest, min(dues.values())), firsts.get(lane, FOREVER))
        if self._states:
            holding = [holding_of(one, text_of(self.key_of(one))) for one in self.states(plan.live)]
            store.set_holding(plan.id, texts_of(keys), holding)
        return firsts

    def clear(self) -> None:
        assert self.state is not None
        self.state.clear()
        self.scales.events = 0
