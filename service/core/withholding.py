"""Keeps back the results that the next late events may disprove.

Nobody waits for history that is posted beside a live stream, so its events are late. If it comes in parts, each
part ends in what looks like silence, and a revision would announce absences that the next part retracts. So new
results beyond the last late event are *withheld* for a moment. A later revision finds them again, if they are true.
"""

from typing import Final

from chronicle.events.time import FOREVER, SECOND
from chronicle.runtime.pace import Pace

from ..store.output import Finding
from ..workers.worker import Task
from .ledger import Ledger
from .progress import LateArrival

_NEXT_PART: Final = 10 * SECOND


def note_late(ledger: Ledger, source: str, count: int, latest: int) -> None:
    """`count` late events have arrived, of which the last has the time `latest`."""
    progress, now, longest = ledger.progress, ledger.now, ledger.settings.max_lateness
    if ledger.clock.mode != "auto" or ledger.clock.is_history(now) or latest < progress.settled:
        return
    before = progress.late_arrival
    if before is not None and now - before.heard > longest:
        before = None
    if before is None:
        # One late event alone is a straggler, with nothing to follow.
        wait, pace = _NEXT_PART if count > 1 else 0, Pace()
    else:
        wait, pace = max(_NEXT_PART, min(2 * (now - before.heard), longest)), before.pace
    steady = pace.is_kept(latest, now)
    progress.late_arrival = LateArrival(latest, now, now + wait, pace, steady)
    if ledger.revisions.withholding:
        ledger.store.stale.release(latest)
        ledger.revisions.look()
    if steady:
        behind = round((now - latest) / SECOND)
        text = f"a producer of {source!r} is {behind} s behind, which is too late to wait for; give it its own source"
        ledger.give_notice(f"slow producer of {source}", text, wait)


def without_premature(ledger: Ledger, task: Task, findings: list[Finding]) -> list[Finding]:
    """Those of a revision's new findings that can be announced now. The keys of the others stay stale."""
    arrival = ledger.progress.late_arrival
    if arrival is None or ledger.now >= arrival.until:
        return findings
    premature = sorted(
        ((one.instant, one.key) for one in findings if one.instant > arrival.time), reverse=True
    )
    firsts = {key: instant for instant, key in premature}
    ledger.store.stale.withhold(
        task.space, [(key, task.stale[key], instant) for key, instant in firsts.items()]
    )
    return [one for one in findings if one.instant <= arrival.time]


def release_if_over(ledger: Ledger) -> None:
    """Have what is withheld revised again, if the next part has not come in time."""
    arrival = ledger.progress.late_arrival
    if ledger.revisions.withholding and (arrival is None or ledger.now >= arrival.until):
        ledger.store.stale.release(FOREVER)
        ledger.revisions.look()


def end(ledger: Ledger) -> None:
    """Expect no next part, unless the late events come from a producer that goes on."""
    if (arrival := ledger.progress.late_arrival) is not None and not arrival.steady:
        arrival.until = min(arrival.until, ledger.now - 1)
        release_if_over(ledger)
