"""Gives changed rules the state of the old ones, once the start of the log has been purged.

A replay cannot read purged events, so it would lose attribute values, states and cooldowns that date from them.
So the new rules get bases at the oldest checkpoint, made from what the old ones had there.
"""

from chronicle import Rules
from chronicle.engine import Engine, migration
from chronicle.events.event import Batch

from ..store.spaces import SpacePlan
from ..workers.runner import Runner, rules_of
from . import history
from .ledger import Ledger
from .past import Past, store_as_bases
from .untangling import make_whole


class Migration:
    def __init__(self, ledger: Ledger, changed: Rules) -> None:
        """Collect what the installed rules have that the changed ones could use."""
        ledger.save()
        self._ledger = ledger
        self._past = past = Past(ledger.store, ledger.settings, ledger.spaces, ledger.progress)
        self._oldest = ledger.checkpoints[0]
        wanted = migration.migratable_state(past.host.engine(changed, ledger.progress.known_from)).keys()
        self._engines: list[Engine] = []
        for plan in ledger.spaces.plans.values():
            if plan.remembers and plan.live:
                empty = past.host.engine(rules_of(past.host, plan, False), plan.known_from)
                if wanted & migration.migratable_state(empty).keys():
                    start = next(one for one in ledger.checkpoints if one.position >= plan.floor)
                    self._engines.append(engine := past.engine(plan, start))
                    engine.stop(plan.keys.keys() - {rule.fingerprint for rule in empty.rules.ordered})
        self._states = [migration.migratable_state(old) for old in self._engines]

    def give_to(self, plan: SpacePlan) -> None:
        """The plan must have been saved."""
        host, known_from = self._past.host, plan.known_from
        rules = rules_of(host, plan, False)
        state = {name: part for known in self._states for name, part in known.items()}
        # An attribute's value counts only if it was set before the log starts. To tell, run the new rules up to
        # the checkpoint, and compare what they know with what the old ones know.
        trial = self._read_log(host.engine(rules, known_from))
        for old, known in zip(self._engines, self._states, strict=True):
            state |= {
                name: part
                for name, part in migration.values_before(known_from, trial, old).items()
                if name in known
            }
        runner = Runner(host, plan, rules)
        migration.begin(runner.engine, state, known_from)
        migration.take_over(self._read_log(runner.engine), state)
        runner.push([], self._oldest.watermarks)
        if plan.coupled and runner.state is not None and runner.state.has_lists():
            make_whole(self._ledger, self._past, plan, runner.engine.snapshot(), self._oldest)
        else:
            store_as_bases(self._ledger.store, runner, self._oldest)

    def _read_log(self, engine: Engine) -> Engine:
        ledger, oldest = self._ledger, self._oldest
        steps = history.steps(
            ledger.store, ledger.progress.known_from, lambda: engine.rules.types, 0, oldest.position
        )
        for entry, batch in steps:
            engine.push(batch, entry.watermark)
        engine.push(Batch(), oldest.watermarks.least)
        return engine
