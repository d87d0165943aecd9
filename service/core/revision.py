"""Corrects the results of stale keys: those that have had a late or retracted event, or whose rule is new.

The workers replay such keys (`workers/revision.py`), a little at a time, while ingest goes on. Here the results that
they did not find again are retracted, and the new ones announced.
"""

import time
from math import inf
from typing import Final

from msgspec import json

from chronicle.events.values import canonical
from chronicle.events.watermarks import Watermarks

from ..store.cold import Holding
from ..store.output import Finding
from ..store.spaces import SpacePlan
from ..workers.keys import text_of
from ..workers.revision import Outcome
from . import untangling, withholding
from .ledger import Ledger
from .revision_queue import Running

# The seconds that revisions may take at a time: within a late event's own request, and between requests.
_IN_A_REQUEST: Final = 0.1
_A_TURN: Final = 0.02


def revise_in_request(ledger: Ledger) -> None:
    """Make a short revision now, so that the answer has its results, unless revisions have had their share."""
    if ledger.revisions.pending and ledger.revisions.credit() > 0:
        began = time.monotonic()
        revise(ledger, _IN_A_REQUEST)
        ledger.revisions.charge(time.monotonic() - began)


def revise_in_turn(ledger: Ledger, is_idle: bool) -> None:
    """Go on with the revisions between two requests."""
    withholding.release_if_over(ledger)
    if ledger.revisions.pending and (is_idle or ledger.revisions.credit() > 0):
        began = time.monotonic()
        revise(ledger, _A_TURN)
        ledger.revisions.charge(0 if is_idle else time.monotonic() - began)


def revise(ledger: Ledger, seconds: float = inf) -> None:
    """Revise until no key is stale, or for about some `seconds`."""
    queue, progress, deadline = ledger.revisions, ledger.progress, time.monotonic() + seconds
    withholding.release_if_over(ledger)
    untangling.untangle(ledger)
    while queue.pending:
        tasks = queue.next_tasks(ledger.spaces.plans, ledger.pool.size)
        left = deadline - time.monotonic()
        answers = ledger.ask_each("revise", [(own, left, progress.doubted) for own in tasks])
        # What a tangled keyspace has found is not to be trusted.
        done = [(queue.running.pop(id), outcome) for answer in answers for id, outcome in answer.items()]
        _apply(ledger, [pair for pair in done if pair[0].task.space not in ledger.gateway.tangles])
        untangling.untangle(ledger)
        queue.look()
        if time.monotonic() > deadline:
            break
    if not queue.pending and progress.doubted != Watermarks() and not ledger.store.output.any_provisional():
        progress.doubted = Watermarks()


def _apply(ledger: Ledger, done: list[tuple[Running, Outcome]]) -> None:
    store, progress, new = ledger.store, ledger.progress, list[Finding]()
    for (task, marks), outcome in done:
        store.stale.remove(marks)
        for seq, finding in outcome.amended:
            store.output.amend(seq, finding)
        store.output.make_provisional([one.seq for one in outcome.provisional])
        for one in sorted(outcome.unfound, key=lambda one: one.seq):
            retract_result(ledger, one.seq, one.name)
        for successor, keys, states in outcome.handed:
            if (plan := ledger.spaces.plans.get(successor)) is not None:
                changed = store_handed(ledger, plan, task.space, keys, states)
                store.stale.mark(successor, dict.fromkeys(changed, plan.since.position))
        new += withholding.without_premature(
            ledger, task, [one for one in outcome.new if not ledger.confirm(one)]
        )
    # Two versions of a rule can find the same result at once. The newer answers for it.
    distinct = {one.id: one for one in sorted(new, key=lambda one: one.space)}
    ledger.publish(
        sorted(distinct.values(), key=lambda one: (one.instant, one.arrival, one.kind == "started"))
    )
    ledger.tally["revisions", ""] += bool(done)
    if progress.doubted != Watermarks():
        ledger.note_overlap()


def retract_result(ledger: Ledger, seq: int, name: str) -> None:
    ledger.progress.announced += 1
    ledger.store.output.retract(seq, ledger.progress.announced, ledger.progress.position)
    ledger.tally["retracted", name] += 1


def store_handed(
    ledger: Ledger, successor: SpacePlan, space: int, keys: list[str], states: list[Holding]
) -> set[str]:
    """Store what some keys held when their rule was replaced. Returns the successor's keys that this changes."""
    positions = {name: successor.keys[fingerprint] for fingerprint, name in successor.public.items()}

    def new_key(state: Holding) -> str:
        args, position = json.decode(state.state)[0], positions.get(state.name)
        return text_of(
            canonical(args[position]) if isinstance(position, int) and position < len(args) else None
        )

    wanted = set(keys)
    rows = [(new_key(one), one) for one in states if one.key in wanted]
    return ledger.store.handed.replace(successor.id, space, keys, rows)
