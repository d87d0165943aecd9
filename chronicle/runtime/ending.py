"""The end of the events: how far the watermark then goes, and what that leaves undecided."""

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.planning.reach import Reach, has_schedule, schedules_of
from chronicle.engine import Engine, Recognition, Result, StateInterval, engine_for
from chronicle.events.error import counted, quoted
from chronicle.events.event import Batch, Record
from chronicle.events.time import FOREVER, format_bound

_SHOWN = 5
_UNTIL = "--until TIME (or oo)"


class PendingWarning(UserWarning):
    """The end of the events left results undecided. `pending` has those that can be listed."""

    def __init__(self, message: str, pending: list[Record] | None = None) -> None:
        super().__init__(message)
        self.pending = pending or []


def last_watermarks(rules: Rules, latest: int, until: int | None) -> list[int]:
    """Those to push after the last event. An endless one makes no ticks, so a finite one goes before it."""
    last = latest + 1 if until is None else max(latest + 1, until)
    return [Reach(rules, latest).last_tick + 1, last] if last >= FOREVER else [last]


def finish(engine: Engine, until: int | None) -> list[Result]:
    """What is decided by knowing that nothing else happened before `until`."""
    watermarks = last_watermarks(engine.rules, engine.context.activity.latest, until)
    return [result for watermark in watermarks for result in engine.push(Batch(), watermark)]


def undecided(engine: Engine, option: str = _UNTIL) -> list[PendingWarning]:
    """What to tell the user about an engine that gets no more events. `option` is how to say `until`.

    This uses the engine up, so ask it all else first.
    """
    if engine.watermark >= FOREVER:
        return endless(engine.rules, engine)
    return warnings_of(engine.rules, pending(engine, use_up=True), option)


def warnings_of(rules: Rules, records: list[Record], option: str = _UNTIL) -> list[PendingWarning]:
    """About the records of what is pending."""
    if not records:
        return []
    noun = "result" if rules.states else "recognition"
    lines = [
        f"{counted(len(records), noun)} pending, since the events end too early to tell; "
        f"{option} says that nothing else happened"
    ]
    for record in records[:_SHOWN]:
        bindings = ", ".join(f"{name}={quoted(value)}" for name, value in record["bindings"].items())
        deadline = "" if record["deadline"] is None else f" until {record['deadline']}"
        lines.append(f"  {record['chronicle']}[{bindings}] is pending{deadline}")
    return [PendingWarning("\n".join(lines + ["  ..."] * (len(records) > _SHOWN)), records)]


def endless(rules: Rules, engine: Engine) -> list[PendingWarning]:
    """About the schedules that would tick on for ever. The engine need only have some of the rules."""
    context = engine.context
    reach = Reach(rules, context.activity.latest)
    ticking = {rule.name for rule in reach.endless}
    if not (names := [repr(name) for name in rules.public_names if name in ticking]):
        return []
    listed = ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if names[_SHOWN:] else "")
    stop = format_bound(reach.last_tick, context.unit, context.activity.dated)
    advice = "give a time in place of oo for those after it"
    cause = "`cron`" if any(one.calendar is None for one in schedules_of(rules)) else "a calendar"
    return [
        PendingWarning(f"{cause} could give results of {listed} for ever; its ticks stop at {stop}; {advice}")
    ]


def pending(engine: Engine, *, use_up: bool = False) -> list[Record]:
    """The results that wait only for the watermark, as records of open instances.

    A caller that is done with the engine lets this `use_up` the engine, which saves copying it.
    """
    instances = engine.pending()
    waiting = engine.watermark > -FOREVER and engine.next_deadline() < FOREVER
    if not (waiting and (engine.rules.states or has_schedule(engine.rules))):
        return instances
    # No instance stands for a change that a state has yet to apply, or for a tick that has yet to come.
    # Those show when the engine is run to the end.
    foreseen = _foreseen(engine if use_up else _copy(engine))
    changing = {result.name for _, result in foreseen if isinstance(result, StateInterval)}
    records = [one for one in instances if one["chronicle"] not in changing]
    listed = {repr((one["chronicle"], one["events"])) for one in records}
    others = [_record(rule, result, engine) for rule, result in foreseen]
    return records + [one for one in others if repr((one["chronicle"], one["events"])) not in listed]


def _copy(engine: Engine) -> Engine:
    uncertainty, context = getattr(engine, "uncertainty", None), engine.context
    return engine_for(
        uncertainty, engine.rules, context.decoder, context.budget, snapshots=[engine.snapshot()]
    )


def _foreseen(engine: Engine) -> list[tuple[m.Rule, Result]]:
    """What would still come out if nothing else happened, each with its rule."""
    rules, context, watermark = engine.rules, engine.context, engine.watermark
    states, reach = {state.name: state for state in rules.states}, Reach(rules, context.activity.latest)
    foreseen: dict[object, tuple[m.Rule, Result]] = {}
    for result in finish(engine, FOREVER):
        rule: m.Rule = result.form.chronicle if isinstance(result, Recognition) else states[result.name]
        if result.instant >= watermark and reach.last_result.get(rule, FOREVER) < result.instant:
            continue  # ticks alone made it, for another rule's sake
        if not isinstance(result, StateInterval):
            foreseen[id(result)] = rule, result
        elif result.ended is None or result.ended < watermark:  # else it holds at the watermark, as is shown
            foreseen[repr((result.name, result.args, result.value, result.began))] = rule, result
    return list(foreseen.values())


def _record(rule: m.Rule, result: Result, engine: Engine) -> Record:
    if isinstance(result, Recognition):
        bindings, events = result.bindings, result.events
    else:
        named = zip(m.argument_names(rule), result["args"], strict=True)
        bindings, events = {name: value for name, value in named if name}, []
    deadline = format_bound(result.instant + rule.delay, engine.context.unit, engine.context.activity.dated)
    return {
        "chronicle": result.name,
        "bindings": bindings,
        "events": events,
        "waiting_for": [],
        "deadline": deadline,
    }
