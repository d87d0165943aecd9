"""Hands what a rule remembers to its changed version, when the events that it learnt that from have been purged.

A changed rule normally rebuilds its state from the log. But attribute values, states and policy marks can be
older than the log. So the new rule, the *successor*, takes them from the old one:

1. It starts one horizon before the time of the migration, with the attributes and states from before then.
2. It reads that horizon's events. It may judge some wrongly, since it cannot see what came before them.
3. At the time of the migration, its states and policy marks are replaced with the old rule's.
"""

from typing import Any

from chronicle.compiler.meaning import meaning_of, meanings
from chronicle.compiler.model import Attribute, Rule, names
from chronicle.engine.engine import Engine
from chronicle.engine.evaluation.holds import Timelines
from chronicle.engine.evaluation.policies import Marks
from chronicle.engine.persistence.snapshot import frozen
from chronicle.engine.routing.derived import Change
from chronicle.engine.routing.intake import AttributeFeed, TickFeed
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.states import fluent as f
from chronicle.engine.states.stage import RunningBlock, StateStage
from chronicle.events.event import Batch, Document
from chronicle.events.values import canonical, printed
from chronicle.language.syntax import Constant

# Plain data, by a name for each part that a changed rule shares with its predecessor if it can use the part.
MigratedState = dict[str, list[Any]]


def migratable_state(engine: Engine) -> MigratedState:
    migrated: MigratedState = {name: list(feed.values.items()) for name, feed in _attributes(engine)}
    parts = _part_names(engine)
    for stage in engine.stages:
        if stage.suspended:
            continue
        migrated.update({name: list(marks.until.items()) for name, marks in _marks(stage)})
        if isinstance(stage, StateStage):
            if _initiating(stage):
                latches = [latch.packed() for latch in stage.fluent.latches.values()]
                migrated[f"latches {parts[stage.rule]}"] = [_subjects(stage), latches]
            for name, block in _levels(stage, parts[stage.rule]):
                migrated[name] = [effect.packed() for effect in _supported(stage, block)]
    return migrated


def values_before(time: int, successor: Engine, engine: Engine) -> MigratedState:
    """What `engine` can tell of the attributes before `time`, from which on `successor` has read the events.

    A value that none of those events sets is as it was. Of the others, only a `hold` keeps the past.
    """
    known = {name: feed.values for name, feed in _attributes(engine)}
    held: dict[str, dict[object, object]] = {}
    for name, change in _held_changes(engine):
        if change.time < time:
            held.setdefault(name, {})[canonical(change.args)] = canonical(change.new)
    values: MigratedState = {}
    for name, feed in _attributes(successor):
        unset = {whose: value for whose, value in known.get(name, {}).items() if whose not in feed.values}
        values[name] = list((held.get(name, {}) | unset).items())
    return values


def _held_changes(engine: Engine) -> list[tuple[str, Change]]:
    """In order of time, each with its attribute's name."""
    changes: list[tuple[str, Change]] = []
    for matcher in [matcher for stage in engine.stages if not stage.suspended for matcher in stage.matchers]:
        for watch in matcher.parts.watches:
            origin = watch.subscription.pattern.sides[0].source
            if isinstance(watch.buffer, Timelines) and isinstance(origin, Attribute) and not origin.state:
                events = [entry.event for entry in watch.buffer.entries()]
                changes += [(_attribute_name(origin), event) for event in events if isinstance(event, Change)]
    return sorted(changes, key=lambda named: named[1].time)


def begin(successor: Engine, migrated: MigratedState, time: int) -> None:
    """Start an empty engine at `time`, in the middle of the stream whose activity it was given."""
    stream, parts = successor.context.activity, _part_names(successor)
    for stage in successor.stages:
        for ticks in stage.intake.feeds:
            if isinstance(ticks, TickFeed) and stream.earliest < time:
                ticks.start_at(time)
        if isinstance(stage, StateStage):
            effects = _latches(stage, parts[stage.rule], migrated) or []
            for name, block in _levels(stage, parts[stage.rule]):
                effects += _as_from(block, migrated.get(name, []))
            for effect in effects:
                if effect.time < time:
                    stage.effects.add(effect.time, effect)
    for name, feed in _attributes(successor):
        type = feed.attribute.type
        cause = Document(type, time - 1, -1, stream.dated, {"type": type})
        for whose, value in migrated.get(name, []):
            feed.values[frozen(whose)] = frozen(value)
            feed.route.send(Change(cause, [printed(part) for part in whose], None, printed(value)))
    successor.push(Batch(), time)


def take_over(successor: Engine, migrated: MigratedState) -> None:
    """The successor's watermark has come to the time of the migration."""
    parts = _part_names(successor)
    for stage in successor.stages:
        for name, marks in _marks(stage):
            if name in migrated:
                marks.until.clear()
                for key, until in migrated[name]:
                    marks.mark(frozen(key), until)
        if isinstance(stage, StateStage):
            _replace_values(stage, parts[stage.rule], migrated, successor.watermark - stage.delay - 1)
            stage.announce(successor.watermark - stage.delay, [])
        stage.intake.schedule()
    successor.push(Batch(), successor.watermark)


def _replace_values(stage: StateStage, part: str, migrated: MigratedState, time: int) -> None:
    fluent = stage.fluent
    if (latches := _latches(stage, part, migrated)) is not None:
        for latch in list(fluent.latches.values()):
            fluent.terminate(latch, -1, True)
        for effect in latches:
            fluent.initiate(effect, stage.blocks[effect.origin].expires)
        fluent.expire(time)
    for name, block in _levels(stage, part):
        if name in migrated:
            for effect in _supported(stage, block):
                fluent.support(effect, block.definition, 0, absolute=True)
            for effect in _as_from(block, migrated[name]):
                fluent.support(effect, block.definition, 1, absolute=True)


def _attributes(engine: Engine) -> list[tuple[str, AttributeFeed]]:
    feeds = [feed for stage in engine.stages if not stage.suspended for feed in stage.intake.feeds]
    return [(_attribute_name(feed.attribute), feed) for feed in feeds if isinstance(feed, AttributeFeed)]


def _attribute_name(attribute: Attribute) -> str:
    fields = [attribute.value, *(attribute.identity or ())]
    return f"attribute {attribute.type} {[(field.name, field.position, field.arity) for field in fields]}"


def _marks(stage: Stage) -> list[tuple[str, Marks]]:
    named = []
    for number, matcher in enumerate(stage.matchers):
        if (policy_filter := matcher.policy_filter) is not None:
            body = f"{stage.rule.name} {matcher.chronicle.alternative} {number}"
            cooling = f"cooldown {body} {policy_filter.cooldown} {len(policy_filter.cooldown_key.slots)}"
            named += [
                (cooling, policy_filter.cooling),
                (f"consume {body} {policy_filter.consume}", policy_filter.consumed),
            ]
    return named


def _initiating(stage: StateStage) -> list[RunningBlock]:
    return [block for block in stage.blocks if block.kind == "initiated"]


def _subjects(stage: StateStage) -> list[list[str]]:
    """For each argument, the fields of events that give it."""
    fields: list[set[str]] = [set() for _ in stage.fields]
    for body in [block.matcher.chronicle for block in _initiating(stage)]:
        slots = [slot for event in body.events for side in event.pattern.sides for slot in side.slots]
        for known, argument in zip(fields, body.head, strict=False):
            giving = [field for field, term in slots if names([term]) == names([argument]) != []]
            known.update([field.name or str(field.position) for field in giving] or [""])
    return [sorted(known) for known in fields]


def _latches(stage: StateStage, part: str, migrated: MigratedState) -> list[f.Effect] | None:
    """Those that a block could still initiate; or None, if the state is now about other things."""
    old_subjects, packed = migrated.get(f"latches {part}", [None, []])
    subjects, blocks = _subjects(stage), _initiating(stage)
    if not blocks or old_subjects is None or len(old_subjects) != len(subjects):
        return None
    if any(set(old).isdisjoint(new) for old, new in zip(old_subjects, subjects, strict=True)):
        return None
    effects = []
    for effect in [f.unpacked(fields) for fields in packed]:
        if able := [block.number for block in blocks if _could_give(block, effect)]:
            effect.origin = effect.origin if effect.origin in able else able[0]
            effects.append(effect)
    return effects


def _could_give(block: RunningBlock, effect: f.Effect) -> bool:
    pairs = zip(block.matcher.chronicle.head, effect.head, strict=True)
    return all(term.value == value for term, value in pairs if isinstance(term, Constant))


def _levels(stage: StateStage, part: str) -> list[tuple[str, RunningBlock]]:
    """A block for each comparison of aggregates. What another comparison found would say nothing of this one."""
    blocks = {block.definition: block for block in stage.blocks if block.kind == "level"}
    return [(_level_name(stage, block, part), block) for block in blocks.values()]


def _level_name(stage: StateStage, block: RunningBlock, part: str) -> str:
    return f"level {part} {block.definition} {meaning_of(block.matcher.chronicle, stage.context.tables)}"


def _part_names(engine: Engine) -> dict[Rule, str]:
    """A hidden state follows from those that it reads, so what it had says nothing once any of them has changed."""
    return {
        rule: rule.name if rule.name == rule.written_name else meaning
        for rule, meaning in meanings(engine.rules).items()
    }


def _supported(stage: StateStage, block: RunningBlock) -> list[f.Effect]:
    supports = [item for some in stage.fluent.supports.values() for item in some.items()]
    return [effect for (definition, _), (_, effect) in supports if definition == block.definition]


def _as_from(block: RunningBlock, packed: list[Any]) -> list[f.Effect]:
    effects = [f.unpacked(fields) for fields in packed]
    for effect in effects:
        effect.origin = block.number
    return effects
