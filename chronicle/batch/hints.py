"""What a user should know after a run: above all, why a pattern matched nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import Engine
from chronicle.engine.inspection import Report
from chronicle.engine.routing import Reader
from chronicle.events.error import counted, quoted
from chronicle.events.event import Event
from chronicle.events.values import canonical, printed
from chronicle.language.diagnostics import did_you_mean
from chronicle.language.syntax import Anything, Constant, Term

if TYPE_CHECKING:
    from chronicle.readers import Stream

SAMPLE = 2000  # events of a type that are looked at to explain a pattern
_PENDING_SHOWN = 5


@dataclass
class Seen:
    """What the input held."""

    types: Counter[str]
    sample: Callable[[str | None], list[Event]]  # the first events of a type, or of any

    @staticmethod
    def of(stream: Stream) -> Seen:
        def sample(type: str | None) -> list[Event]:
            return list(islice(stream.events(None if type is None else frozenset([type])), SAMPLE))

        return Seen(stream.types, sample)


def hints(rules: Rules, engine: Engine, seen: Seen) -> list[str]:
    if not seen.types:
        return ["there were no events"]
    seen = Seen(seen.types, cache(seen.sample))
    lines = [line for report in engine.report() for line in _of_rule(report, rules, seen)]
    for type, count in engine.impostors.items():
        lines.append(f"{counted(count, 'input event')} of type {type!r} left out: that is the name of a rule")
    return [*dict.fromkeys(lines), *_lookalikes(rules, seen), *_pending(engine)]


def _lookalikes(rules: Rules, seen: Seen) -> Iterator[str]:
    """Types that no rule reads, but that seem to be another spelling of one that does occur."""
    read = rules.types or frozenset()
    spellings = {_folded(type): type for type in sorted(read) if type in seen.types}
    for type, count in seen.types.most_common(1000):
        if type not in read and (meant := spellings.get(_folded(type))):
            yield f"{counted(count, 'event')} of type {quoted(type)} did not count as {quoted(meant)}"


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold().strip(" .")


def _pending(engine: Engine) -> list[str]:
    """The chronicles that have all their events, and wait for a time that the input did not reach."""
    pending = engine.pending()
    if not pending:
        return []
    lines = [
        f"{counted(len(pending), 'recognition')} pending, since the events end too early to tell; "
        "--until TIME (or oo) says that nothing else happened"
    ]
    for instance in pending[:_PENDING_SHOWN]:
        bindings = ", ".join(f"{name}={quoted(value)}" for name, value in instance["bindings"].items())
        lines.append(f"  {instance['chronicle']}[{bindings}] is pending until {instance['deadline']}")
    return ["\n".join(lines + ["  ..."] * (len(pending) > _PENDING_SHOWN))]


def fields_read(rules: Rules) -> list[str]:
    """The names of the fields that patterns read from input events."""
    sides = [side for rule in rules.ordered for pattern in rule.patterns() for side in pattern.sides]
    return list(dict.fromkeys(field.name for side in sides for field, _ in _slots(side) if field.name))


def _of_rule(report: Report, rules: Rules, seen: Seen) -> Iterator[str]:
    for pattern, matched, lacking in report.patterns:
        where = f"{pattern.place.file}:{pattern.place.line}: {pattern.place.one_line}"
        reasons = [] if matched else [_reason(side, pattern, rules, seen) for side in pattern.sides]
        if any(reasons):
            yield f"{where} matched no event: {'; '.join(dict.fromkeys(filter(None, reasons)))}"
        for field, count in lacking.items():
            if matched or not any("has the field" in reason or "`args`" in reason for reason in reasons):
                yield f"{where}: {counted(count, 'event')} of its type lacked {field!r}"
    if report.unknown:
        yield (
            f"{report.name}: a condition could not be computed {counted(report.unknown, 'time')}, and so "
            "failed (text or nothing where a number is needed, or a division by zero)"
        )
    if report.skipped:
        yield f"{report.name}: aggregates skipped {counted(report.skipped, 'value')} where a number is needed"


def _reason(side: m.Selector, pattern: m.Pattern, rules: Rules, seen: Seen) -> str:
    """The likeliest reason why `side` matched nothing; empty if the user never wrote it."""
    if isinstance(side.source, m.Schedule):
        return "the schedule never came due"
    if side.type in rules.names:
        return f"{side.type!r} gave no such result"
    if isinstance(side.source, m.Attribute) and side.source.state:
        return ""
    if side.type is not None and side.type not in seen.types:
        return f"no event has the type {side.type!r}; " + _offer(side.type, seen.types, "the types are")
    events = seen.sample(side.type)
    them = f"no {side.type or 'input'} event" + (f" of the first {SAMPLE:,}" if len(events) >= SAMPLE else "")
    records = [dict(_flattened(event.record())) for event in events]
    for field, term in _slots(side):
        if field.name is None and field.position is None:
            continue
        values = [canonical(value) for value in map(Reader(field).read, events)]
        if all(value is None for value in values) and not getattr(term, "optional", False):
            if (missing := _missing(field, side, term, records)) is not None:
                return f"{them} {missing}"
        elif isinstance(term, Constant) and term.value not in values:
            texts = Counter(str(printed(value)) for value in values if value is not None)
            what = repr(field.name) if field.name else f"argument {(field.position or 0) + 1}"
            return f"{them} has {term.place.text} as {what}; " + _offer(str(term.value), texts, "it has")
    if side.source:
        return "the attribute never changed that way"
    return "no event passed its `where`" if pattern.filters else "no one event has all these values"


def _slots(side: m.Selector) -> list[tuple[m.Field, Term | None]]:
    """The fields that `side` reads from input events, each with what it asks of it."""
    if isinstance(side.source, m.Attribute):
        asked: dict[int | None, Term] = {field.position: term for field, term in side.slots}
        identity = [(field, asked.get(at)) for at, field in enumerate(side.source.identity or ())]
        return [*identity, (side.source.value, None)]
    return list(side.slots)


def _missing(
    field: m.Field, side: m.Selector, term: Term | None, records: list[dict[str, Any]]
) -> str | None:
    names = Counter(name for record in records for name in record)
    if field.name is not None:
        if isinstance(term, Anything) and field.position is not None:
            return None
        return f"has the field {field.name!r}; " + _offer(field.name, names, "the fields are")
    arities = sorted({len(record["args"]) for record in records if isinstance(record.get("args"), list)})
    if not arities:
        own = [name for name in names if name.lower() not in ("time", "type")]
        example = f"{side.type}[{own[0] if own and own[0].isidentifier() else 'field'}=?x]"
        return f"has `args` to read positions from; name the field, as in {example}, or declare a `message`"
    if field.arity not in arities:
        return f"has {field.arity} `args`; they have {' or '.join(map(str, arities))}"
    return None if isinstance(term, Anything) else f"has a value as argument {(field.position or 0) + 1}"


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, object]]:
    for name, value in record.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict) and prefix.count(".") < 8:
            yield from _flattened(value, f"{prefix}{name}.")


def _offer(word: str, known: Counter[str], otherwise: str) -> str:
    common = [name for name, _ in known.most_common(1000)]
    nested = [name for name in common if name.endswith(f".{word}")]
    if close := (nested[0] if nested else _closest(word, common)):
        return f"did you mean {quoted(close)}?"
    return f"{otherwise} {', '.join(map(quoted, common[:8]))}{', ...' if len(known) > 8 else ''}"


def _closest(word: str, known: list[str]) -> str:
    return (did_you_mean(word, known) or "").removeprefix("did you mean ").removesuffix("?")
