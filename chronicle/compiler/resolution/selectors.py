"""Resolves one side of a pattern: which events it listens to, and where each of its terms is read."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from chronicle.compiler.model import Attribute, Field, Schedule, Selector, names
from chronicle.compiler.passes.declare import Declared
from chronicle.events.values import TRUE
from chronicle.language import functions
from chronicle.language import syntax as s
from chronicle.language.diagnostics import did_you_mean, fault

RESERVED = (
    "type",
    "time",
    "start",
    "args",
    "value",
    "merged",
)  # head variables of these names are read by position
_OF_EVERY_RESULT = ("type", "time", "start", "args")
_LIKE_A_SCHEDULE = re.compile(r"^\s*@|\*|^\s*\d[\d,/-]*\s+\d|\s.*\s")
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def event_selector(side: s.Side, declared: Declared) -> Selector:
    """For `event`, `noevent`, `occurs` and aggregates: plain events, or changes."""
    if side.schedule:
        return Selector(
            "cron", [], input=False, source=Schedule(".".join(side.path or ()), "", side.schedule)
        )
    if len(side.values) == 2:
        return change_selector(side, side.values[0], side.values[1], declared)
    type = None if side.path is None else ".".join(side.path)
    if side.value_field or (side.values and type not in declared.states):
        fix = "write a change, as in valve[?v]:(closed, open), or use hold for a value"
        raise fault(side.place, "an attribute's value is not an event", fix)
    if schedule := _schedule(side):
        return Selector(type, [], input=False, source=schedule)
    selector = plain_selector(type, side, declared)
    selector.slots += [(Field("value"), value) for value in side.values]
    return selector


def plain_selector(type: str | None, side: s.Side, declared: Declared) -> Selector:
    heads = declared.chronicles.get(type or "") or declared.states.get(type or "")
    message = None if heads else declared.messages.get(type or "")
    fields = message.fields if message else []
    positional = [argument.term for argument in side.arguments if argument.field is None]
    arity = len(positional)
    arities = {len(head.arguments) for head in heads} if heads else {len(fields)} if message else {arity}
    if arity and arity not in arities:
        counts = " or ".join(map(str, sorted(arities)))
        origin = message.place if message else heads[0].place if heads else side.place
        problem = f"'{type}' has {counts} argument{'' if counts == '1' else 's'}, not {arity}"
        raise fault(side.place, problem, "write * for any that does not matter", [origin])
    slots = [(Field(fields[at] if fields else None, at, arity), term) for at, term in enumerate(positional)]
    for argument in side.arguments:
        if (name := argument.field) is not None:
            field = Field(name, fields.index(name), len(fields)) if name in fields else Field(name)
            if heads and name in RESERVED and name in (listed := state_fields(heads[:1])):
                field = Field(None, listed.index(name), len(listed))
            slots.append((field, argument.term))
            if heads:
                _check_result_field(argument, heads, ("value",) if type in declared.states else ("merged",))
    if message:
        declared.used.append(message)
        for field, term in slots:
            declared.check_constant(message.name, field.name, term)
    return Selector(type, slots, arity or None, declared=bool(message), input=not heads)


def _check_result_field(argument: s.Argument, heads: list[s.Head], more: tuple[str, ...]) -> None:
    known = [name for head in heads for name in names(head.arguments)]
    if (argument.field or "").partition(".")[0] not in (*known, *_OF_EVERY_RESULT, *more):
        fix = did_you_mean(argument.field or "", known, "its fields are the variables of its head")
        raise fault(
            argument.place, f"'{heads[0].name}' has no field '{argument.field}'", fix, [heads[0].place]
        )


def change_selector(side: s.Side, old: s.Term, new: s.Term, declared: Declared) -> Selector:
    attribute, terms = _attribute(side, declared)
    for value in (old, new):
        declared.check_value(attribute, value)
    slots = [(Field(None, at, len(terms)), term) for at, term in enumerate(terms)]
    slots += [
        (Field(name), term) for name, term in (("old", old), ("new", new)) if not isinstance(term, s.Anything)
    ]
    return Selector(attribute.type, slots, input=False, source=attribute)


def timeline_selector(side: s.Side, declared: Declared) -> Selector:
    """Every change. Its last two variables are whose value it is, and the new value."""
    anything = s.Anything(side.place)
    selector = change_selector(side, anything, anything, declared)
    selector.slots += [(Field(name), s.Variable(side.place, f"#{name}")) for name in ("args", "new")]
    return selector


def held_value(side: s.Side) -> s.Term:
    """The value after the colon, which is `true` if left out."""
    if len(side.values) == 2:
        raise fault(side.place, "a value is needed here, not a change", "as in valve[?v]:open")
    return side.values[0] if side.values else s.Constant(side.place, TRUE)


def _attribute(side: s.Side, declared: Declared) -> tuple[Attribute, list[s.Term]]:
    """The attribute that `side` reads, and the terms for its identity."""
    if side.path is None:
        raise fault(side.place, "an attribute needs a name, not *")
    type, value = ".".join(side.path), side.value_field
    if type in declared.states:
        return Attribute(type, state=True), _state_arguments(type, side, declared)
    if not value and not side.arguments and type not in declared.messages and len(side.path) > 1:
        type, value = side.path[0], ".".join(side.path[1:])
    if type in declared.chronicles:
        fix = "a chronicle happens at an instant; what has a value over time is a state"
        raise fault(side.place, f"'{type}' is a chronicle, not an attribute", fix)
    message = declared.messages.get(type)
    fields = message.fields if message else []
    if message and message.attribute and all(argument.field in fields for argument in side.arguments):
        by_name = {argument.field: argument.term for argument in side.arguments}
        arguments = [
            s.Argument(side.place, name, by_name.get(name, s.Anything(side.place))) for name in fields
        ]
        side = replace(side, arguments=arguments)
    slots = plain_selector(type, side, declared).slots
    identity = tuple(field for field, _ in slots) or None
    read = Field(value, fields.index(value), len(fields)) if value in fields else Field(value or "value")
    return Attribute(type, identity, read), [term for _, term in slots]


def _state_arguments(name: str, side: s.Side, declared: Declared) -> list[s.Term]:
    if side.value_field:
        raise fault(
            side.place, f"the state '{name}' has one value and no fields", f"drop .{side.value_field}"
        )
    heads = declared.states[name]
    terms: list[s.Term] = [s.Anything(side.place) for _ in heads[0].arguments]
    fields = state_fields(heads)
    for field, term in plain_selector(name, side, declared).slots:
        if field.position is None and field.name not in fields:
            raise fault(side.place, f"'{name}' has no argument '{field.name}'", related=[heads[0].place])
        terms[fields.index(field.name) if field.position is None else field.position] = term
    return terms


def state_fields(heads: list[s.Head]) -> list[str | None]:
    """The name of each argument of a state: the first variable written in that position."""
    columns = zip(*[head.arguments for head in heads], strict=True)
    return [next(iter(names(list(column))), None) for column in columns]


def _schedule(side: s.Side) -> Schedule | None:
    """`cron` is an ordinary type too: only a schedule as its first argument makes it the clock's."""
    terms = [argument.term for argument in side.arguments if argument.field is None]
    texts = [str(term.value) for term in terms if isinstance(term, s.Constant)]
    if side.path != ["cron"] or not texts or not _LIKE_A_SCHEDULE.search(texts[0]):
        return None
    texts[0] = _NICKNAMES.get(texts[0].strip().lower(), texts[0])
    from cronsim import CronSim, CronSimError

    if len(texts) != len(side.arguments) or len(texts) > 2:
        raise fault(
            side.place, "`cron` takes a schedule and a time zone", 'as in cron["0 2 * * *", "Europe/Paris"]'
        )
    try:
        if next(CronSim(texts[0], datetime(2000, 1, 1, tzinfo=UTC)), None) is None:
            raise CronSimError("it has no such day")
    except CronSimError as error:
        fix = f"a schedule is: minute hour day-of-month month day-of-week; or one of {', '.join(_NICKNAMES)}"
        raise fault(terms[0].place, f"this schedule cannot be read: {str(error).lower()}", fix) from None
    zone = texts[1] if texts[1:] else "UTC"
    functions.zone(zone, terms[-1].place)
    return Schedule(texts[0], zone)
