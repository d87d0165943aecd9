"""Applies the command line to the store, when a service starts."""

import hashlib
from itertools import chain

from msgspec import Struct, field

from .. import logs
from ..store.database import StoreError
from ..store.definitions import PIPELINES, DefinitionKind, Definitions, Edits
from .changes import change
from .ledger import Ledger, uncertainty_options
from .translation import with_translations
from .upgrade import upgrade


class CommandLine(Struct):
    """What the command line gave at the last start."""

    time_unit: str
    # The kind, name and digest of each definition. Stores know this field by another name.
    definitions: list[tuple[DefinitionKind, str, str]] = field(name="sources")


def install(ledger: Ledger, definitions: Definitions) -> None:
    """Install what has changed on disk since the last start, so that a restart undoes no upload or delete."""
    unit = ledger.settings.time_unit
    given = ledger.store.fact("given", CommandLine) or CommandLine(unit, [])
    if given.time_unit != unit and ledger.progress.next_seq > 1:
        raise StoreError(
            f"the store in {ledger.settings.data} counts time in {given.time_unit}; "
            f"start it with --time-unit {given.time_unit}, or choose another --data"
        )
    before = {(kind, name): digest for kind, name, digest in given.definitions}
    now = {key: _digest(text) for key, text in definitions.items()}
    edits: Edits = {key: text for key, text in definitions.items() if before.get(key) != now[key]}
    if any(kind == "rules" for kind, _ in definitions):
        gone = [key for key in before if key[0] == "rules" and key not in definitions]
        installed = ledger.spaces.rulebook
        edits |= {key: None for key in gone if before.pop(key) == _digest(installed.as_written(key[1]))}
    if definitions.get(PIPELINES) != ledger.spaces.rulebook.definitions.get(PIPELINES):
        edits[PIPELINES] = definitions.get(PIPELINES)
    upgrade(ledger)
    _retry_suspended(ledger)
    done = change(ledger, with_translations(ledger.spaces.rulebook, edits))
    for warning in chain.from_iterable(done.after.skipped.values()):
        logs.warning("a Sigma rule is skipped", file=warning.file, line=warning.line, reason=warning.message)
    ledger.store.set_fact("uncertainty", uncertainty_options(ledger.settings))
    ledger.store.set_fact(
        "given", CommandLine(unit, [(*key, digest) for key, digest in (before | now).items()])
    )


def _retry_suspended(ledger: Ledger) -> None:
    """If the budget has been raised, revise the keys that were set aside, from before that happened."""
    progress, budget = ledger.progress, ledger.settings.budget.work
    for one in ledger.aside if budget > progress.budget else ():
        plan = ledger.spaces.plans[one.space]
        before = [
            point.position for point in ledger.checkpoints if point.watermarks.most < one.since - plan.history
        ]
        ledger.store.stale.mark(one.space, {one.key: min(one.position, max(before, default=0) + 1)})
        ledger.store.aside.remove_rule(one.space, one.name)
    ledger.revisions.look()
    ledger.read_aside()
    progress.budget = budget


def _digest(text: str | None) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()
