"""Changes the rules and tables of a running service."""

from dataclasses import dataclass
from typing import Final

from msgspec import structs

from chronicle import RuleError, Rules
from chronicle.compiler.model import Rule
from chronicle.compiler.passes.tables import fit_tables
from chronicle.engine import refuse_inexact
from chronicle.events.time import FOREVER, format_time
from chronicle.language.diagnostics import Diagnostic

from .. import logs
from ..refusal import Refusal
from ..settings import DAY, ServiceSettings
from ..store.definitions import Edits
from ..store.log import RuleChange
from ..store.output import Finding
from . import revision
from .ledger import Ledger
from .migration import migration_for
from .rebuilding import Rebuild
from .rulebook import SERIALS, Rulebook

# Once this few events are left to read, the rebuild finishes in one go while ingest waits.
READ_AT_ONCE = 100_000
# A rebuild that has read this many times its first backlog is not catching up, so ingest must wait for it.
_MOST_READING: Final = 4


@dataclass
class ChangeResult:
    before: Rulebook
    after: Rulebook
    announced: list[tuple[int, Finding]]


def change(
    ledger: Ledger, edits: Edits, backfill: bool | None = None, compiled: Rulebook | None = None
) -> ChangeResult:
    """Install all the edits, or refuse them all.

    With `backfill`, the changed rules also announce what they find in the stored history. By default only rules
    with a new name do, and only if the stream is history: on a live stream, old results would be stale alerts.

    `compiled` is the edited rulebook, if the caller has already checked it with `runnable`.
    """
    # 1. Compile the edited rulebook, and refuse it if it cannot run.
    before = ledger.head.rulebook
    ahead, ledger.rebuilds.upcoming = ledger.rebuilds.upcoming, None
    after = before.edited(edits)
    if compiled and compiled.definitions == after.definitions:
        after = compiled
    else:
        _refuse_if_in_use(before, after, edits)
        if after.definitions != before.definitions:
            runnable(after, ledger.settings)
    if after.definitions == before.definitions:
        return ChangeResult(before, before, [])
    # 2. Finish any pending revision, and decide from when each changed rule announces.
    changed = after.rules.changed_since(before.rules)
    announced = revision.revise(ledger)
    progress, starts = ledger.progress, _starts(ledger, changed, backfill)
    rebuild = ahead if ahead and _fits(ahead, changed, starts) else _rebuild(ledger, changed, starts)
    # 3. Log the change, so that a replay can repeat it.
    running = sorted(starts.keys() - progress.suspended_at.keys())
    continued = [name for name in running if ledger.store.output.latest(name) > -FOREVER]
    entry = ledger.append(
        progress.watermark, change=structs.replace(rebuild.change, announce_from=starts, continued=continued)
    )
    ledger.store.definitions.edit(entry.position, edits | {SERIALS: after.definitions.get(SERIALS)})
    _settle_if_replaced(ledger, before.rules, after.rules)
    _say_what_was_missed(ledger, starts)
    # 4. Switch the live engine to the new rules, and announce what they have found.
    ledger.rebuilds.keep(entry.position, rebuild)
    results = ledger.head.switch(after, entry, ledger.rebuilds)
    ledger.note_overlap()
    ledger.note_suspensions(min(starts.values(), default=progress.watermark))
    announced += ledger.announce(results)
    announced += revision.revise(ledger)
    ledger.checkpoint(force=True)
    logs.info("rules changed", sources=[name for _, name in edits], restarted=sorted(starts))
    return ChangeResult(before, after, announced)


def _settle_if_replaced(ledger: Ledger, before: Rules, after: Rules) -> None:
    """If a rule was replaced or removed, forbid the watermark to go back beyond this point.

    A rewind would move the change back too, and so retract what the old rule had rightly announced.
    """
    progress = ledger.progress
    if before.changed_since(after).fresh:
        progress.settled = progress.watermark
        if progress.watermark < progress.provisional_until:
            ledger.schedule_revision(progress.watermark, progress.position)


def _say_what_was_missed(ledger: Ledger, starts: dict[str, int]) -> None:
    """Warn in `/health` of each corrected rule that was suspended for longer than the log was kept."""
    progress = ledger.progress
    for name in starts.keys() & progress.suspended_at.keys():
        if progress.suspended_at[name] < progress.revisable:
            until = format_time(progress.revisable, ledger.settings.unit, progress.dated)
            text = f"{name} was suspended for longer than the log was kept, and may have missed results before {until}"
            ledger.give_notice(f"missed {name}", text, DAY)


def read_ahead(ledger: Ledger, compiled: Rulebook, backfill: bool | None, seconds: float) -> bool:
    """Spend some `seconds` rebuilding the rules that `change` will install. Return whether to call it again."""
    changed = compiled.rules.changed_since(ledger.rules)
    if not changed.fresh:
        return False
    rebuild, progress = ledger.rebuilds.upcoming, ledger.progress
    if rebuild is None:
        revision.revise(ledger)
        rebuild = ledger.rebuilds.upcoming = _rebuild(ledger, changed, _starts(ledger, changed, backfill))
    behind = rebuild.read(ledger.store, ledger.engine, progress.position, progress.next_seq, seconds)
    return behind > READ_AT_ONCE and rebuild.read_so_far < _MOST_READING * rebuild.backlog


def _rebuild(ledger: Ledger, changed: Rules, starts: dict[str, int]) -> Rebuild:
    """Plan the rebuild of the changed rules: where it starts, and what it takes over from the old ones."""
    known_from = ledger.progress.known_from
    earliest = min([ledger.progress.watermark, *starts.values()])
    rebuild_from = -FOREVER if changed.remembers else earliest - changed.history
    rule_change = RuleChange(max(rebuild_from, known_from), known_from, starts)
    if changed.remembers and known_from > -FOREVER and not ledger.settings.uncertainty:
        rule_change.migration = migration_for(ledger, changed)
    return Rebuild(changed, rule_change, ledger.settings)


def _fits(rebuild: Rebuild, changed: Rules, starts: dict[str, int]) -> bool:
    """Whether a rebuild that was read ahead is for these rules, and began early enough."""
    fingerprints = [[rule.fingerprint for rule in rules.ordered] for rules in (rebuild.rules, changed)]
    planned = rebuild.change.announce_from
    return fingerprints[0] == fingerprints[1] and all(
        planned.get(name, FOREVER) <= starts[name] for name in starts
    )


def _starts(ledger: Ledger, changed: Rules, backfill: bool | None) -> dict[str, int]:
    return {name: _first_instant(ledger, name, changed, backfill) for name in changed.fresh}


def runnable(rulebook: Rulebook, settings: ServiceSettings) -> Rules:
    """The compiled rules. Refuses those that do not compile, lack a table, or cannot take uncertain events."""
    try:
        rules = rulebook.rules
        fit_tables(rules)
        if settings.uncertainty:
            refuse_inexact(rules)
    except RuleError as error:
        raise Refusal(422, str(error), errors=[described(d) for d in error.diagnostics]) from None
    for table in sorted(set(rules.tables_needed) - set(rulebook.tables)):
        raise Refusal(422, f"the rules look into the table {table!r}; PUT /tables/{table} first")
    return rules


def described(diagnostic: Diagnostic) -> dict[str, object]:
    return {
        name: getattr(diagnostic, name) for name in ("file", "line", "column", "severity", "message", "fix")
    }


def _first_instant(ledger: Ledger, name: str, changed: Rules, backfill: bool | None) -> int:
    """The time from which a changed rule announces its results."""
    if backfill or (
        backfill is None and ledger.clock.is_history(ledger.now) and name not in ledger.rules.names
    ):
        return -FOREVER
    if name in ledger.progress.suspended_at:
        return ledger.progress.suspended_at[name] - max(ledger.rules.delay, changed.delay)
    if name in ledger.rules.names or ledger.store.output.latest(name) > -FOREVER:
        return ledger.progress.watermark
    # A new rule starts at the newest event. A slow source may hold the watermark far back, and results from that
    # far back would be stale alerts.
    return max(ledger.progress.watermark, ledger.progress.newest - ledger.settings.lateness)


def _refuse_if_in_use(before: Rulebook, after: Rulebook, edits: Edits) -> None:
    """Refuse to remove a file or table that other rules need.

    Otherwise a rule's name would silently become the type of an input event that never comes.
    """
    for (kind, name), text in edits.items():
        if text is not None:
            continue
        if (kind, name) not in before.definitions:
            raise Refusal(404, f"there is no {'rule file' if kind == 'rules' else kind} {name!r}")
        try:
            rules = after.rules
        except RuleError as error:
            if any(edits.values()):
                # The error may be in a file that was added, and `runnable` will report it.
                return
            first = error.diagnostics[0]
            raise Refusal(409, f"{first.file} needs {name}; without it: {first.message}") from None
        if kind == "table" and name in rules.tables_needed:
            raise Refusal(409, f"the rules look into the table {name!r}")
        removed = [rule for rule in before.rules.ordered if kind == "rules" and rule.file == name]
        if needed := _orphaned(removed, rules):
            raise Refusal(409, f"other rule files use {', '.join(sorted(needed))}, which {name} defines")


def _orphaned(removed: list[Rule], rules: Rules) -> set[str]:
    """The types that only the removed rules made, and that `rules` read."""
    read = {side.type for rule in rules.ordered for pattern in rule.patterns() for side in pattern.sides}
    return (_made(removed) - _made(rules.ordered)) & read


def _made(rules: list[Rule]) -> set[str]:
    emitted = {emit.type for rule in rules for body in rule.bodies() for emit in body.emits}
    return emitted | {rule.name for rule in rules}
