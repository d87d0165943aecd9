"""Finds what changed rules inherit, when the log no longer goes back to the first event."""

from chronicle import Rules
from chronicle.engine.persistence.migration import (
    MigratedState,
    is_attribute,
    migratable_state,
    values_before,
)
from chronicle.events.event import Batch

from ..store.log import Migration
from . import history
from .engines import new_engine
from .ledger import Ledger
from .replay import Replay


def migration_for(ledger: Ledger, changed: Rules) -> Migration:
    """It comes from the oldest checkpoint; and for what the rules then did not have, from the live engine."""
    store, known_from = ledger.store, ledger.progress.known_from
    oldest = store.checkpoints.all()[0]
    ancestor = Replay(store, ledger.settings, oldest, ledger.head.rulebook).engine
    probe = new_engine(changed, ledger.settings, [], known_from)
    wanted = migratable_state(probe).keys()
    then = {name: part for name, part in migratable_state(ancestor).items() if name in wanted}
    now = {
        name: part for name, part in migratable_state(ledger.engine).items() if name in wanted - then.keys()
    }
    steps = history.steps(store, known_from, lambda: changed.types)
    values: MigratedState = {}
    for engine, parts in ((ancestor, then), (ledger.engine, now)):
        if attributes := set(filter(is_attribute, parts)):
            for entry, batch in steps:
                probe.push(batch, min(entry.watermark, engine.watermark))
                if entry.watermark >= engine.watermark:
                    break
            probe.push(Batch(), engine.watermark)
            earlier = values_before(known_from, probe, engine)
            values |= {name: earlier[name] for name in attributes}
    taken_over = {name: part for name, part in then.items() if not is_attribute(name)}
    return Migration(oldest.watermark, now | values, taken_over)
