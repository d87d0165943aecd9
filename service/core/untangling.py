"""Makes one key of a keyspace whose keys have turned out to depend on each other.

That takes a list in a key's field, under a rule for which it matters: with `consume`, for one, the list's keys compete
for the event. It is rare, and running such rules as one key keeps them exact.
"""

from msgspec import structs

from chronicle.engine import Snapshot

from .. import logs
from ..store.checkpoints import Checkpoint
from ..store.spaces import SpacePlan
from ..workers.keys import WHOLE
from ..workers.runner import Runner, rules_of
from .ledger import Ledger
from .past import Past, store_as_bases


def untangle(ledger: Ledger) -> None:
    """Those that the workers have told of."""
    while ledger.gateway.tangles:
        plan = ledger.spaces.plans[ledger.gateway.tangles.pop()]
        logs.warning(
            "a list ties keys together; they now run as one", rules=sorted(set(plan.public.values()))
        )
        ledger.save()
        past = Past(ledger.store, ledger.settings, ledger.spaces, ledger.progress)
        start = next(one for one in ledger.checkpoints if one.position >= plan.floor)
        make_whole(ledger, past, plan, past.engine(plan, start).snapshot() if start.position else None, start)
        ledger.ask("abandon_revisions")
        ledger.revisions.running.clear()
        ledger.configure()
        ledger.gateway.tangles.discard(plan.id)


def make_whole(
    ledger: Ledger, past: Past, plan: SpacePlan, snapshot: Snapshot | None, start: Checkpoint
) -> None:
    """`snapshot` has all its keys at the checkpoint `start`."""
    store = ledger.store
    is_new = bool(store.stale.any_unannounced(plan.id))
    whole = structs.replace(plan, kind="whole", keys=dict.fromkeys(plan.keys), fields=[], coupled=False)
    store.spaces.drop_state(plan.id)
    store.output.give_one_key(plan.id, WHOLE)
    store.handed.give_one_key(plan.id, WHOLE)
    ledger.spaces.save(whole)
    if snapshot is not None and not is_new:
        store_as_bases(store, Runner(past.host, whole, rules_of(past.host, whole, True), [snapshot]), start)
    ledger.spaces.mark_all(whole, 0 if is_new else start.position + 1)
    ledger.revisions.look()
