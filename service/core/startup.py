"""Applies the command line to the store, when a service starts."""

import hashlib

from msgspec import Struct

from ..store.database import StoreError
from ..store.sources import Edits, Kind
from . import revision
from .changes import change
from .ledger import Ledger, uncertainty_options


class Given(Struct):
    """What the command line gave the last time."""

    time_unit: str
    sources: list[tuple[Kind, str, str]]  # with a digest of each text


def install(ledger: Ledger, sources: dict[tuple[Kind, str], str]) -> None:
    """Install what has changed on disk since the last start, so that a restart undoes no upload or delete."""
    unit = ledger.settings.time_unit
    given = ledger.store.fact("given", Given) or Given(unit, [])
    if given.time_unit != unit and ledger.progress.next_seq > 1:
        raise StoreError(
            f"the store in {ledger.settings.data} counts time in {given.time_unit}; "
            f"start it with --time-unit {given.time_unit}, or choose another --data"
        )
    before = {(kind, name): digest for kind, name, digest in given.sources}
    now = {key: _digest(text) for key, text in sources.items()}
    edits: Edits = {key: text for key, text in sources.items() if before.get(key) != now[key]}
    if any(kind == "rules" for kind, _ in sources):
        gone = [key for key in before if key[0] == "rules" and key not in sources]
        installed = ledger.head.rulebook.sources
        edits |= {key: None for key in gone if before.pop(key) == _digest(installed.get(key))}
    _retry_suspended(ledger)
    change(ledger, edits)
    ledger.store.set_fact("uncertainty", uncertainty_options(ledger.settings))
    ledger.store.set_fact("given", Given(unit, [(*key, digest) for key, digest in (before | now).items()]))


def _retry_suspended(ledger: Ledger) -> None:
    """Under a higher budget, replay from before each suspension."""
    progress, budget = ledger.progress, ledger.settings.budget.work
    if progress.suspended_at and budget > progress.budget:
        oldest = ledger.store.checkpoints.all()[0]
        since = min(progress.suspended_at.values()) - 1
        if since >= oldest.watermark:
            ledger.owe(since, progress.position + 1)
        else:
            ledger.owe(oldest.watermark, oldest.position + 1)
        revision.revise(ledger)
    progress.budget = budget


def _digest(text: str | None) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()
