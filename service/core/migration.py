"""Collects the state that changed rules take over from the old ones, once the start of the log has been purged.

A rebuild cannot read purged events, so it would lose attribute values, states and cooldowns that date from them.
"""

from chronicle import Rules
from chronicle.engine import migration
from chronicle.events.event import Batch

from ..store.log import Migration
from . import history
from .engines import new_engine
from .ledger import Ledger
from .replay import LogReplay


def migration_for(ledger: Ledger, changed: Rules) -> Migration:
    """Take the state from the oldest checkpoint. Take what its rules did not track from the live engine."""
    store, known_from = ledger.store, ledger.progress.known_from
    oldest = store.checkpoints.all()[0]
    restored = LogReplay(store, ledger.settings, oldest, ledger.head.rulebook).engine
    successor = new_engine(changed, ledger.settings, [], known_from)
    wanted = migration.migratable_state(successor).keys()
    then = {name: part for name, part in migration.migratable_state(restored).items() if name in wanted}
    now = {
        name: part
        for name, part in migration.migratable_state(ledger.engine).items()
        if name in wanted - then.keys()
    }
    # An attribute's value counts only if it was set before the log starts. To tell, run the changed rules up to
    # each engine's watermark, and compare what they know with what that engine knows.
    steps = history.steps(store, known_from, lambda: changed.types)
    values: migration.MigratedState = {}
    for engine, parts in ((restored, then), (ledger.engine, now)):
        if attributes := set(filter(migration.is_attribute, parts)):
            for entry, batch in steps:
                successor.push(batch, min(entry.watermark, engine.watermark))
                if entry.watermark >= engine.watermark:
                    break
            successor.push(Batch(), engine.watermark)
            earlier = migration.values_before(known_from, successor, engine)
            values |= {name: earlier[name] for name in attributes}
    taken_over = {name: part for name, part in then.items() if not migration.is_attribute(name)}
    return Migration(oldest.watermark, now | values, taken_over)
