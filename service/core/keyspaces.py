"""The installed rules, and the keyspaces that run them."""

import pickle
from dataclasses import replace

from chronicle import Rules
from chronicle.compiler import model as m
from chronicle.compiler.planning.keyspaces import Keyspace, assign_keys, choose_keys, groups, keyspaces
from chronicle.events.time import FOREVER

from ..settings import ServiceSettings
from ..store import Store
from ..store.checkpoints import Checkpoint
from ..store.spaces import KeyField, SpacePlan
from ..workers.keys import WHOLE
from ..workers.worker import Setup
from .progress import LedgerProgress
from .rulebook import Rulebook


class Keyspaces:
    def __init__(
        self, store: Store, settings: ServiceSettings, position: int, cached: Rulebook | None
    ) -> None:
        """`cached` is used as far as it is the rulebook at that position of the log, since compiling is slow."""
        self._store = store
        definitions = store.definitions.at(position)
        self.rulebook = cached.replaced(definitions) if cached else Rulebook(definitions, settings.time_unit)
        self.plans = store.spaces.all()
        # Whether rules that are about to be installed are reading the log.
        self.is_indexing = False
        # The last older rulebook that was needed, with its position.
        self._older = -1, self.rulebook

    def setup(self, checkpoints: list[Checkpoint], progress: LedgerProgress) -> Setup:
        types = [plan.types for plan in self.plans.values()]
        read = None if None in types else frozenset(type for some in types for type in some or ())
        return Setup(self.plans.copy(), checkpoints, read, progress.old_ids_until)

    def save(self, plan: SpacePlan) -> None:
        """A plan is never changed in place, since a worker in this process would not notice."""
        self.plans[plan.id] = plan
        self._store.spaces.save(plan)

    def remove(self, plan: SpacePlan) -> None:
        del self.plans[plan.id]
        self._store.spaces.remove(plan.id)

    def pickled(self, space: int, with_retired: bool) -> bytes:
        """The compiled rules of a keyspace, for a worker. Stateless ones that are retired come without the others."""
        plan, rulebook = self.plans[space], self.rulebook
        if with_retired and plan.retired:
            rulebook = self.rulebook_at(min(one.checkpoint.position for one in plan.retired.values()) - 1)
        wanted = set(plan.retired if plan.kind == "stateless" else plan.public) if with_retired else plan.live
        return _pickled(
            rulebook.rules, [rule for rule in rulebook.rules.ordered if rule.fingerprint in wanted]
        )

    def rulebook_at(self, position: int) -> Rulebook:
        if self._older[0] != position:
            definitions = self._store.definitions.at(position)
            is_known = self._older[1].definitions == definitions
            self._older = position, self._older[1] if is_known else self.rulebook.replaced(definitions)
        return self._older[1]

    def replace_rulebook(self, rulebook: Rulebook, position: int) -> None:
        """The change is at this position of the log."""
        self._older, self.rulebook = (position - 1, self.rulebook), rulebook

    def mark_all(self, plan: SpacePlan, position: int, since: int = -FOREVER) -> None:
        """Make every key of a keyspace stale from a position. The journal must have been filed.

        Keys whose events are all before `since` may be left out.
        """
        if plan.kind == "keyed":
            self._store.stale.mark_all(plan.id, plan.field_numbers, since, position)
        else:
            keys = [WHOLE] if plan.kind == "whole" else list(map(str, self._store.log.positions(since)))
            self._store.stale.mark(plan.id, dict.fromkeys(keys, position))


def draft_plans(rules: Rules, wanted: list[m.Rule], settings: ServiceSettings) -> list[SpacePlan]:
    """Keyspaces for some of the rules. They have no ids yet, and no time of installation.

    Keys are chosen afresh, on a copy, since a reader that is not wanted here may have forced a worse key.
    """
    own: Rules = pickle.loads(_pickled(rules, wanted))
    public = {rule.fingerprint for rule in wanted if not getattr(rule, "hidden", False)}
    if settings.uncertainty:
        assign_keys(dict.fromkeys(own.ordered))
        spaces = [Keyspace("whole", group) for group in groups(own.ordered)]
    else:
        choose_keys(own.ordered)
        spaces = keyspaces(own.ordered)
    plans = [_plan(space, replace(own, ordered=space.rules), public) for space in spaces]
    return [plan for plan in plans if plan.public]


def _plan(space: Keyspace, rules: Rules, public: set[str]) -> SpacePlan:
    bodies = [body for rule in space.rules for body in rule.bodies()]
    sides = [side for rule in space.rules for pattern in rule.patterns() for side in pattern.sides]
    return SpacePlan(
        id=0,
        kind=space.kind,
        public={rule.fingerprint: rule.name for rule in space.rules if rule.fingerprint in public},
        keys={rule.fingerprint: rule.key for rule in space.rules},
        fields=[
            KeyField(type, field.name, field.position, field.arity)
            for type, fields in space.fields.items()
            for field in fields
        ],
        types=None if rules.types is None else sorted(rules.types),
        history=rules.history,
        coupled=space.coupled,
        remembers=rules.remembers,
        reads_start=any(body.warmup for body in bodies)
        or any(isinstance(one.source, m.Schedule) for one in sides),
    )


def _pickled(rules: Rules, wanted: list[m.Rule]) -> bytes:
    own = rules.only(wanted)
    tables = {name: rules.tables[name] for name in own.tables_needed}
    return pickle.dumps(replace(own, tables=tables, warnings=[], files={}, declared={}))
