"""Changes the rules and tables of a running service."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec import structs

from chronicle import RuleError, Rules
from chronicle.compiler.model import Rule, State
from chronicle.compiler.passes.tables import fit_tables
from chronicle.engine import refuse_inexact
from chronicle.events.time import FOREVER, LIMIT, format_time
from chronicle.language.diagnostics import Diagnostic

from .. import logs
from ..refusal import Refusal
from ..settings import DAY, ServiceSettings
from ..store.checkpoints import Checkpoint
from ..store.cold import Holding
from ..store.definitions import Edits
from ..store.spaces import Retirement, SpacePlan
from . import revision
from .indexing import Indexing
from .keyspaces import draft_plans
from .ledger import Ledger
from .migration import Migration
from .rulebook import SERIALS, Rulebook


@dataclass
class ChangeResult:
    before: Rulebook
    after: Rulebook
    # The keyspaces of the changed rules, and the seq of the last announcement before them.
    spaces: list[int]
    announced: int


def change(
    ledger: Ledger,
    edits: Edits,
    backfill: bool | None = None,
    compiled: Rulebook | None = None,
    indexing: Indexing | None = None,
) -> ChangeResult:
    """Install all the edits, or refuse them all. The changed rules' results come with the next revisions.

    With `backfill`, the changed rules also announce what they find in the stored history. By default only rules
    with a new name do, and only if the stream is history: on a live stream, old results would be stale alerts.
    `compiled` is the edited rulebook, if the caller has already checked it with `runnable`.
    `indexing` is what `read_ahead` gave.
    """
    # 1. Compile the edited rulebook, and refuse it if it cannot run.
    store, progress, spaces = ledger.store, ledger.progress, ledger.spaces
    before, after, spaces.is_indexing = spaces.rulebook, spaces.rulebook.edited(edits), False
    if compiled and compiled.definitions == after.definitions:
        after = compiled
    else:
        refuse_if_in_use(before, after, edits)
        if after.definitions != before.definitions:
            runnable(after, ledger.settings)
    if after.definitions == before.definitions:
        return ChangeResult(before, before, [], progress.announced)

    # 2. Plan keyspaces for the changed rules, and gather what they need: events by key, and the old rules' state.
    plans = _planned(ledger, after, backfill)
    needed = Indexing(ledger, plans)
    (indexing if indexing and indexing.covers(needed) else needed).read(ledger)
    migrating = [plan for plan in plans if plan.remembers and progress.known_from > -FOREVER]
    is_migrated = bool(migrating) and not ledger.settings.uncertainty
    migration = Migration(ledger, after.rules.only(after.changed_since(before))) if is_migrated else None
    ledger.ask("abandon_revisions")
    ledger.revisions.running.clear()

    # 3. Make the change, at a checkpoint.
    checkpoint = ledger.checkpoint()
    ledger.file_journal()
    first = (progress.spaces or 0) + 1
    plans = [structs.replace(plan, id=id, since=checkpoint) for id, plan in enumerate(plans, first)]
    progress.spaces = first + len(plans) - 1
    _say_what_was_missed(ledger, plans)
    _retire(ledger, after, plans, checkpoint)
    store.definitions.edit(checkpoint.position, edits | {SERIALS: after.definitions.get(SERIALS)})
    spaces.replace_rulebook(after, checkpoint.position)

    # 4. Every key of the changed rules is stale, since it has announced nothing.
    for plan in plans:
        spaces.save(plan)
        if migration and plan.remembers:
            migration.give_to(plan)
        start = ledger.checkpoints[0].position + 1 if migration and plan.remembers else 0
        spaces.mark_all(
            spaces.plans[plan.id], start, -FOREVER if plan.remembers else _needed_from(ledger, plan)
        )
    ledger.configure()
    ledger.revisions.look()
    ledger.read_aside()
    ledger.note_overlap()
    restarted = sorted({name for plan in plans for name in plan.public.values()})
    logs.info("rules changed", sources=list(dict.fromkeys(name for _, name in edits)), restarted=restarted)
    return ChangeResult(before, after, [plan.id for plan in plans], progress.announced)


def read_ahead(ledger: Ledger, compiled: Rulebook, backfill: bool | None) -> Indexing:
    """What the rules that `change` will install must read of the log. The caller can have it read in turns."""
    ledger.spaces.is_indexing = True
    return Indexing(ledger, _planned(ledger, compiled, backfill))


def _planned(ledger: Ledger, rulebook: Rulebook, backfill: bool | None) -> list[SpacePlan]:
    """Keyspaces for the rules that are not installed, each with the time from which it announces."""
    changed, plans = rulebook.changed_since(ledger.spaces.rulebook), []
    states = {rule.name for rule in changed if isinstance(rule, State)}
    suspended = {one.name for one in ledger.aside}
    for plan in draft_plans(rulebook.rules, changed, ledger.settings):
        starts = {name: _first_instant(ledger, name, backfill) for name in plan.public.values()}
        running = sorted(starts.keys() & states - suspended)
        continued = [name for name in running if ledger.store.output.latest(name) > -FOREVER]
        plan = structs.replace(plan, announce_from=starts, continued=continued)
        # A rewind may yet take it back by the spread of a source's delays.
        first = -FOREVER if plan.remembers else _needed_from(ledger, plan) - ledger.settings.max_lateness
        plans.append(structs.replace(plan, known_from=max(ledger.progress.known_from, first)))
    return plans


def _needed_from(ledger: Ledger, plan: SpacePlan) -> int:
    """The time of the first event that can bear on what it announces, unless it remembers."""
    return min(ledger.progress.watermark, *plan.announce_from.values()) - plan.history


def _retire(ledger: Ledger, rulebook: Rulebook, successors: list[SpacePlan], checkpoint: Checkpoint) -> None:
    """Retire the rules that are not on in `rulebook`. States that hold go to the new rule of their name, or end."""
    kept = {rule.fingerprint for rule in rulebook.switched_on}
    states = {state.name for state in rulebook.rules.states}
    heirs = {name: plan for plan in successors for name in plan.public.values() if name in states}
    old_states = [state.name for state in ledger.rules.states if state.fingerprint not in kept]
    holding = ledger.ask("holding", old_states, FOREVER, LIMIT >> 8) if old_states else []
    for plan in [plan for plan in ledger.spaces.plans.values() if plan.live - kept]:
        names = {fingerprint: plan.public[fingerprint] for fingerprint in plan.live - kept}
        by_heir: dict[int | None, list[Holding]] = {}
        for state, _ in (pair for found in holding for pair in found.get(plan.id, [])):
            by_heir.setdefault(heirs[state.name].id if state.name in heirs else None, []).append(state)
        ledger.store.stale.mark(plan.id, {state.key: checkpoint.position for state in by_heir.pop(None, [])})
        for heir in [one for one in successors if one.id in by_heir]:
            revision.store_handed(
                ledger, heir, plan.id, [state.key for state in by_heir[heir.id]], by_heir[heir.id]
            )
        for name in names.values():
            ledger.store.aside.remove_rule(plan.id, name)
        retired = {
            fingerprint: Retirement(checkpoint, heirs[name].id if name in heirs else None)
            for fingerprint, name in names.items()
        }
        ledger.spaces.save(structs.replace(plan, retired=plan.retired | retired))
        # A rewind would move the change back too, and so retract what the old rule had rightly announced.
        ledger.progress.settled = max(ledger.progress.settled, checkpoint.watermarks.most)


def _say_what_was_missed(ledger: Ledger, plans: list[SpacePlan]) -> None:
    """Warn in `/health` of each corrected rule that was suspended for longer than the log was kept."""
    progress, corrected = ledger.progress, {name for plan in plans for name in plan.public.values()}
    for name in {one.name for one in ledger.aside if one.since < progress.revisable} & corrected:
        until = format_time(progress.revisable, ledger.settings.unit, progress.dated)
        text = f"{name} was suspended for longer than the log was kept, and may have missed results before {until}"
        ledger.give_notice(f"missed {name}", text, DAY)


def runnable(rulebook: Rulebook, settings: ServiceSettings) -> Rules:
    """The compiled rules. Refuses those that do not compile, lack a table, or cannot take uncertain events."""
    try:
        rules = rulebook.rules
        fit_tables(rules)
        if settings.uncertainty:
            refuse_inexact(rules)
    except RuleError as error:
        raise refusal_of(error) from None
    for table in sorted(set(rules.tables_needed) - set(rulebook.tables)):
        raise Refusal(422, f"the rules look into the table {table!r}; PUT /tables/{table} first")
    return rules


def refusal_of(error: RuleError) -> Refusal:
    return Refusal(422, str(error), errors=[described(one) for one in error.diagnostics])


def described(diagnostic: Diagnostic) -> dict[str, object]:
    return {
        name: getattr(diagnostic, name) for name in ("file", "line", "column", "severity", "message", "fix")
    }


def _first_instant(ledger: Ledger, name: str, backfill: bool | None) -> int:
    """The time from which a changed rule announces its results."""
    if backfill or (
        backfill is None and ledger.clock.is_history(ledger.now) and name not in ledger.rules.names
    ):
        return -FOREVER
    if missed := [one.since for one in ledger.aside if one.name == name]:
        return min(missed) - ledger.rules.history
    if name in ledger.rules.names or ledger.store.output.latest(name) > -FOREVER:
        old = [rule for rule in ledger.rules.ordered if rule.name == name]
        watermarks = ledger.progress.watermarks
        return min((watermarks.of_all(ledger.rules.awaited[rule]) for rule in old), default=watermarks.least)
    # A new rule starts at the newest event. A slow source may hold the watermark far back, and results from that
    # far back would be stale alerts.
    return max(ledger.progress.watermark, ledger.progress.newest - ledger.settings.lateness)


def refuse_if_in_use(before: Rulebook, after: Rulebook, edits: Edits) -> None:
    """Refuse to remove a file, table or constant that other rules need.

    Otherwise a rule's name would silently become the type of an input event that never comes, and a constant's the
    name of an attribute.
    """
    # `runnable` reports what does not compile.
    with suppress(RuleError):
        for name, files in before.rules.constants.items():
            users = sorted(file for file in files if ("rules", file) not in edits)
            if users and name not in after.rules.constants:
                raise Refusal(409, f"{users[0]} uses the constant {name}")
    orphaned: set[str] | None = None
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
        if orphaned is None:
            orphaned = _orphaned(before.rules.ordered, rules)
        removed = (rule for rule in before.rules.ordered if kind == "rules" and rule.file == name)
        if orphaned and (needed := orphaned & _made(list(removed))):
            raise Refusal(409, f"other rule files use {', '.join(sorted(needed))}, which {name} defines")


def conflicts(before: Rulebook, after: Rulebook, file: str) -> list[str]:
    """What a new version of a file does to other files, and its author may not have meant."""
    orphaned = _orphaned([rule for rule in before.rules.ordered if rule.file == file], after.rules)
    taken = _declared(after, file) - _declared(before, file)
    found = [
        f"{rule.written_name} in {rule.file} reads {side.type}, which would no longer be defined"
        for rule in (after.rules.ordered if orphaned else [])
        for pattern in rule.patterns()
        for side in pattern.sides
        if side.type in orphaned and rule.file != file
    ]
    found += [
        f"{other} defines {rule.name} too, and both definitions would apply"
        for rule in after.rules.ordered
        for other in _files_of(rule)
        if rule.name in taken and other != file
    ]
    return list(dict.fromkeys(found))


def _declared(rulebook: Rulebook, file: str) -> set[str]:
    return {rule.name for rule in rulebook.rules.ordered if file in _files_of(rule)} & {*rulebook.rules.names}


def _files_of(rule: Rule) -> list[str]:
    """A state is one rule, however many files define it."""
    return [one.place.file for one in rule.definitions] if isinstance(rule, State) else [rule.file]


def _orphaned(removed: list[Rule], rules: Rules) -> set[str]:
    """The types that only the removed rules made, and that `rules` read."""
    read = {side.type for side in rules.sides()}
    return (_made(removed) - _made(rules.ordered)) & read


def _made(rules: list[Rule]) -> set[str]:
    emitted = {emit.type for rule in rules for body in rule.bodies() for emit in body.emits}
    return emitted | {rule.name for rule in rules}
