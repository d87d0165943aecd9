"""Keeps back the results that the next late events may disprove.

Nobody waits for history that is posted beside a live stream, so its events are late. If it comes in parts, each
part ends in what looks like silence, and a revision would announce absences that the next part retracts. So new
results beyond the last late event are *withheld* for a moment. A later revision finds them again, if they are true.
"""

from typing import Final

from chronicle.events.time import SECOND
from chronicle.runtime.pace import Pace

from ..store.output import Finding
from .ledger import Ledger
from .progress import LateArrival, Withheld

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
    if steady:
        behind = round((now - latest) / SECOND)
        text = f"a producer of {source!r} is {behind} s behind, which is too late to wait for; give it its own source"
        ledger.give_notice(f"slow producer of {source}", text, wait)


def without_premature(ledger: Ledger, findings: list[Finding]) -> list[Finding]:
    """Those of a revision's new findings that can be announced now."""
    progress, arrival = ledger.progress, ledger.progress.late_arrival
    progress.withheld = None
    if arrival is None or ledger.now >= arrival.until:
        return findings
    # While the engine rests, a revision also finds the results of punctual events. Those must not wait.
    judged = progress.position if progress.rests_at is None else progress.rests_at
    premature = {
        one.id: one.position for one in findings if one.instant > arrival.time and one.position <= judged
    }
    if premature:
        progress.withheld = Withheld(min(premature.values()), max(premature.values()))
    return [one for one in findings if one.id not in premature]


def seek_again(ledger: Ledger) -> None:
    """Make the next revision cover what is withheld."""
    if (withheld := ledger.progress.withheld) is not None:
        oldest = ledger.store.checkpoints.all()[0]
        ledger.schedule_revision(ledger.progress.watermark, max(withheld.first, oldest.position + 1))


def is_over(ledger: Ledger) -> bool:
    """Whether something is withheld, and the next part has not come in time."""
    arrival = ledger.progress.late_arrival
    return ledger.progress.withheld is not None and (arrival is None or ledger.now >= arrival.until)


def end(ledger: Ledger) -> None:
    """Expect no next part, unless the late events come from a producer that goes on."""
    if (arrival := ledger.progress.late_arrival) is not None and not arrival.steady:
        arrival.until = ledger.now
        seek_again(ledger)
