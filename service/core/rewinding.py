"""Moves the watermarks back, when a slower source shows that they had advanced too far.

Treating each of that source's events as late would be slow, and would announce absences that its next event
disproves. So the store is made what it would be had the watermarks never passed the new ones, and the keys that have
had results since are revised. The source's events are then on time.

Results that were announced in between are *provisional*: they stand unless an event disproves them, and are not
announced again when the watermark returns.
"""

from msgspec import structs

from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks

from . import history
from .ledger import Ledger


def wait_for_slowest(ledger: Ledger) -> None:
    """Rewind to the slowest sources, before taking events that are behind their watermark."""
    complete = ledger.clock.complete_by_type(ledger.now)
    if ledger.clock.mode == "auto" and complete.least > -FOREVER:
        rewind(ledger, complete, ledger.progress.watermarks.raised_to(ledger.progress.doubted))


def rewind(ledger: Ledger, target: Watermarks, doubted: Watermarks) -> None:
    """Results up to the `doubted` watermarks stand for now."""
    progress, store, spaces = ledger.progress, ledger.store, ledger.spaces
    floor = ledger.checkpoints[0].watermarks.raised_to(Watermarks.at(progress.settled))
    new = progress.watermarks.lowered_to(target.raised_to(floor))
    if new == progress.watermarks:
        return

    # 1. No engine can go back, so every key leaves memory.
    ledger.ask("unload")
    ledger.revisions.running.clear()

    # 2. Lower the watermarks in the log and the checkpoints. Bases at those checkpoints are wrong.
    lowered = [structs.replace(one, watermarks=one.watermarks.lowered_to(new)) for one in ledger.checkpoints]
    start = max(old.position for old, one in zip(ledger.checkpoints, lowered, strict=True) if old == one)
    for checkpoint in [one for one in lowered if one.position > start]:
        store.checkpoints.add(checkpoint)
    store.bases.remove_from(start + 1)
    store.log.rewind(start, new.least)
    ledger.checkpoints, progress.watermarks, progress.doubted = lowered, new, doubted
    if any(end > new.least for _, end in ledger.activity.breaks):
        recount_activity(ledger)

    # 3. Have the keys revised whose results may rest on the old watermarks.
    for plan in list(spaces.plans.values()):
        if plan.since.position > start:
            ledger.file_journal()
            since = next(one for one in lowered if one.position == plan.since.position)
            earlier = {name: min(plan.announce_from[name], new.least) for name in plan.continued}
            spaces.save(
                plan := structs.replace(plan, since=since, announce_from=plan.announce_from | earlier)
            )
            spaces.mark_all(plan, start + 1, new.least - plan.history)
        elif plan.kind != "stateless":
            keys = store.output.keys_with_results(plan.id, start, new.least - plan.history)
            store.stale.mark(plan.id, dict.fromkeys(keys, start + 1))
    ledger.revisions.look()
    ledger.note_overlap()
    ledger.configure()


def recount_activity(ledger: Ledger) -> None:
    """Work out the stream's start and its breaks again, from the log. What was purged stays as it was."""
    activity, known_from = ledger.activity, ledger.progress.known_from
    before = activity.earliest, activity.breaks
    kept = [one for one in activity.breaks if one[1] <= known_from]
    activity.become(
        [activity.earliest if known_from > -FOREVER else FOREVER, -FOREVER, activity.dated, [], kept]
    )
    watermark = known_from
    for entry, batch in history.steps(ledger.store, known_from, frozenset):
        if batch.count and batch.latest >= watermark:
            activity.add(batch, watermark)
        activity.move(watermark, entry.watermark)
        watermark = max(watermark, entry.watermark)
    if before != (activity.earliest, activity.breaks):
        ledger.mark_start_readers()
