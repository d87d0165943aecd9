"""What an operator should know of the sources, and of whatever else keeps results from being right."""

from collections import Counter
from typing import Final, NamedTuple

from chronicle.events.time import FOREVER, SECOND

from ..store.aside import Aside
from ..workers.keys import WHOLE
from .ledger import Ledger

_FAR_OFF: Final = 60 * SECOND


class SourceReport(NamedTuple):
    """Durations and times are in nanoseconds."""

    name: str
    state: str  # live, silent, catching up or history
    events: int
    # When its last events arrived, by the wall clock.
    heard: int
    newest: int
    progress: int
    # How far its newest event was behind the wall clock when it arrived.
    offset: int | None
    delay: int | None
    # How much further the watermark would be without this source.
    holds_up: int
    types: frozenset[str] | None


def sources(ledger: Ledger) -> list[SourceReport]:
    clock, now = ledger.clock, ledger.now
    awaited = clock.awaited(now)
    ranked = sorted(awaited, key=awaited.__getitem__)
    holding = {ranked[0]: awaited[ranked[1]] - awaited[ranked[0]]} if len(ranked) > 1 else {}
    reports = []
    for name, source in sorted(clock.sources.items()):
        offset, delay = (source.offset, source.delay.at(now)) if source.delay else (None, None)
        state = "history"
        if source.delay:
            behind = any(one.backlog and now < one.until for one in source.delay.outliers)
            silent = source.is_silent(clock.listening_since, now)
            state = "silent" if silent else "catching up" if behind else "live"
        figures = source.events, source.heard, source.newest, source.progress(now), offset, delay
        reports.append(SourceReport(name, state, *figures, holding.get(name, 0), source.types))
    return reports


def set_aside(ledger: Ledger) -> list[Aside]:
    """The keys that their rules ignore at present."""
    return [one for one in ledger.aside if one.until > ledger.progress.watermark]


def suspended(ledger: Ledger) -> dict[str, str]:
    """For each rule that has set keys aside, why it did so with the first."""
    counts = Counter(one.name for one in set_aside(ledger))
    return {
        one.name: one.reason + (f" (and {counts[one.name] - 1:,} more)" if counts[one.name] > 1 else "")
        for one in reversed(set_aside(ledger))
    }


def problems(ledger: Ledger, reports: list[SourceReport]) -> list[str]:
    now = ledger.now
    stopped = {one.name for one in set_aside(ledger) if one.key == WHOLE}
    found = [
        f"{name} {'is suspended' if name in stopped else 'has set a key aside'}: {reason}"
        for name, reason in suspended(ledger).items()
    ]
    found += [notice.text for notice in ledger.progress.notices.values() if now < notice.until]
    for one in reports if ledger.clock.mode == "auto" else []:
        if one.state == "silent":
            found.append(f"the source {one.name!r} has been silent for {(now - one.heard) // SECOND} s")
        # A clock that was set back sends no newest event for a long time, so its offset is out of date.
        if one.offset is not None and one.heard - (one.newest + one.offset) <= _FAR_OFF < abs(one.offset):
            side = "behind" if one.offset > 0 else "ahead of"
            found.append(
                f"the source {one.name!r} is {round(abs(one.offset) / SECOND)} s {side} the wall clock"
            )
        elif one.newest == -FOREVER and ledger.clock.sources[one.name].unconfirmed is not None:
            found.append(f"the source {one.name!r} has sent only a time far ahead of the wall clock")
    return found
