"""Turns a store that kept snapshots of one whole engine, as format 2 did, into one that keeps keys.

It runs in the transaction that starts the service. So a kill leaves none of it done, and the next start does it.

Each rule starts from the oldest point at which its state is known, and the log is replayed from there. That finds
the stored results again, and so gives each its keyspace and its key.
"""

from collections import defaultdict
from typing import Any

from msgspec import Struct, structs

from chronicle import Rules
from chronicle.compiler.model import Rule
from chronicle.engine import Snapshot, restore_activity
from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks

from .. import logs
from ..store.checkpoints import Checkpoint
from ..store.spaces import Retirement, SpacePlan
from ..workers.runner import Runner, rules_of
from . import revision, rewinding
from .indexing import Indexing
from .keyspaces import draft_plans
from .ledger import Ledger
from .past import Past, store_as_bases
from .untangling import make_whole


class _PendingRevision(Struct):
    time: int
    position: int


class _OldProgress(Struct):
    watermark: int = -FOREVER
    debt: _PendingRevision | None = None


def upgrade(ledger: Ledger) -> None:
    store, progress = ledger.store, ledger.progress
    if progress.spaces is not None:
        return
    logs.info("upgrading the store, which reads its whole log")
    old = store.fact("progress", _OldProgress) or _OldProgress()
    progress.spaces, progress.settled = 0, old.watermark
    progress.watermarks = Watermarks.at(old.watermark)
    restore_activity(ledger.activity, store.checkpoints.old_snapshots(ledger.checkpoints[0]))
    rewinding.recount_activity(ledger)

    changes = [one for one in store.log.old_changes() if one[0] > ledger.checkpoints[0].position]
    # An older version of a rule must get the lower keyspace number.
    starts = [one for at, _ in changes for one in _replaced_at(ledger, at, dict(changes), old.debt)]
    starts += [
        (plan, snapshots, start)
        for position, rules in _by_installation(ledger, ledger.rules.ordered, list(dict(changes))).items()
        for plan, snapshots, start in _plans(
            ledger, ledger.rules, rules, position, dict(changes).get(position), old.debt
        )
    ]
    for checkpoint in ledger.checkpoints:
        store.checkpoints.add(checkpoint)
    plans = [plan for plan, _, _ in starts]
    Indexing(ledger, plans).read(ledger)
    progress.filed = progress.position
    for plan in plans:
        ledger.spaces.save(plan)
    ledger.save()
    past = Past(store, ledger.settings, ledger.spaces, progress)
    for plan, snapshots, start in starts:
        _store_start(ledger, past, plan, snapshots, start)
        ledger.spaces.mark_all(ledger.spaces.plans[plan.id], start.position + 1)
    ledger.restart_workers()
    revision.revise(ledger)

    # The old service had yet to make a revision, and what that would have retracted has not been found again.
    if old.debt is not None:
        final = max([ledger.checkpoints[0].position, *dict(changes), *(plan.floor for plan in plans)])
        for name in ledger.rules.names:
            for seq in store.output.unowned(name, final, progress.position):
                revision.retract_result(ledger, seq, name)


def _replaced_at(
    ledger: Ledger, position: int, changes: dict[int, Any], pending: _PendingRevision | None
) -> list[tuple[SpacePlan, list[Snapshot], Checkpoint]]:
    """Retired keyspaces for the chronicles that an edit replaced, since they judge late events from before it.

    A chronicle that was removed, or whose successor caught up, may have been suspended. It gets none, because a
    replay would announce what it had missed.
    """
    kept = {rule.fingerprint for rule in ledger.spaces.rulebook_at(position).rules.ordered}
    before, end = ledger.spaces.rulebook_at(position - 1).rules, _checkpoint_at(ledger, position)
    edited = {
        name for name, time in changes[position]["announce_from"].items() if time >= end.watermarks.least
    }
    edited -= {state.name for state in before.states}
    replaced = [rule for rule in before.ordered if rule.name in edited and rule.fingerprint not in kept]
    earlier = [one for one in changes if one < position]
    return [
        (structs.replace(plan, retired=dict.fromkeys(plan.public, Retirement(end))), snapshots, start)
        for since, rules in _by_installation(ledger, replaced, earlier).items()
        for plan, snapshots, start in _plans(ledger, before, rules, since, changes.get(since), pending)
        if start.position < position
    ]


def _checkpoint_at(ledger: Ledger, position: int) -> Checkpoint:
    """The checkpoint at a change of rules, which is made if there is none."""
    if not any(one.position == position for one in ledger.checkpoints):
        [entry] = ledger.store.log.entries(position - 1, position, -2 * FOREVER)
        new = Checkpoint(
            position, Watermarks.at(entry.watermark), entry.first_seq, ledger.checkpoints[0].made
        )
        ledger.checkpoints = sorted([*ledger.checkpoints, new], key=lambda one: one.position)
    return next(one for one in ledger.checkpoints if one.position == position)


def _by_installation(ledger: Ledger, rules: list[Rule], changes: list[int]) -> dict[int, list[Rule]]:
    """Rules by the position of the change that brought them, or 0 if the oldest checkpoint has them."""
    left, found = list(rules), defaultdict[int, list[Rule]](list)
    for position in reversed(changes):
        before = {rule.fingerprint for rule in ledger.spaces.rulebook_at(position - 1).rules.ordered}
        found[position] = [rule for rule in left if rule.fingerprint not in before]
        left = [rule for rule in left if rule.fingerprint in before]
    return {position: rules for position, rules in sorted((found | {0: left}).items()) if rules}


def _plans(
    ledger: Ledger,
    among: Rules,
    rules: list[Rule],
    position: int,
    change: Any,
    pending: _PendingRevision | None,
) -> list[tuple[SpacePlan, list[Snapshot], Checkpoint]]:
    """Each with the snapshots that it starts from, if any, and their checkpoint."""
    store, progress, start = ledger.store, ledger.progress, ledger.checkpoints[0]
    snapshots, settings = [], dict[str, Any]()
    states = {state.name for state in among.states}
    later = [
        one
        for one in ledger.checkpoints
        if one.position >= position and store.checkpoints.old_snapshots(one) and _is_before(one, pending)
    ] if change and (change.get("bequest") or states.intersection(change.get("continued", ()))) else []  # fmt: skip
    if change is None or later:
        # The log alone would not give what these rules took over from their older versions.
        start = later[0] if later else start
        snapshots = store.checkpoints.old_snapshots(start)
        settings = {"floor": start.position, "announce_from": dict.fromkeys(among.names, -FOREVER)}
    else:
        settings = {
            "since": _checkpoint_at(ledger, position),
            "announce_from": change["announce_from"],
            "known_from": change["known_from"],
        }
    found = []
    for plan in draft_plans(among, rules, ledger.settings):
        progress.spaces = (progress.spaces or 0) + 1
        known = {"known_from": _known_from(plan, snapshots)} if snapshots else {}
        found.append((structs.replace(plan, id=progress.spaces, **settings, **known), snapshots, start))
    return found


def _is_before(checkpoint: Checkpoint, pending: _PendingRevision | None) -> bool:
    return pending is None or (
        checkpoint.watermarks.least <= pending.time and checkpoint.position < pending.position
    )


def _known_from(plan: SpacePlan, snapshots: list[Snapshot]) -> int:
    saved = [one["rules"].get(fingerprint, {}) for one in snapshots for fingerprint in plan.public]
    times = [matcher["known_from"] for rule in saved for matcher in rule.get("matchers", [])]
    return int(max((time for time in times if time is not None), default=-FOREVER))


def _store_start(
    ledger: Ledger, past: Past, plan: SpacePlan, snapshots: list[Snapshot], start: Checkpoint
) -> None:
    if not snapshots or plan.kind == "stateless":
        return
    # A rule that was suspended gets another chance, since now only a key is set aside.
    running = [
        one | {"rules": {name: rule for name, rule in one["rules"].items() if "suspended" not in rule}}
        for one in snapshots
    ]
    runner = Runner(past.host, plan, rules_of(past.host, plan, True), running)
    runner.push([], start.watermarks)
    if plan.coupled and runner.state is not None and runner.state.has_lists():
        make_whole(ledger, past, plan, runner.engine.snapshot(), start)
    else:
        store_as_bases(ledger.store, runner, start)
