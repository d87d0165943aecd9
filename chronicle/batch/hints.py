"""What a user should know after a run: above all, why a pattern matched nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from chronicle.batch.summary import Summary
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import FieldReader, Report, spellings
from chronicle.events.error import counted, quoted
from chronicle.events.event import Event
from chronicle.events.values import canonical, printed
from chronicle.language.diagnostics import closest
from chronicle.language.syntax import Anything, Constant, Term
from chronicle.runtime.ending import warnings_of
from chronicle.sigma import is_sigma

if TYPE_CHECKING:
    from chronicle.readers import Stream

SAMPLE = 2000  # events of a type that are looked at to explain a pattern
_MOST_OF_A_KIND = 10
_WIDEST_PATTERN = 100
_SUGGESTION = "did you mean"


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


def hints(rules: Rules, summary: Summary, seen: Seen) -> list[str]:
    if not seen.types:
        return ["there were no events"]
    reports = [report for report in summary.reports if not report.suspended]
    reasons = _Reasons(rules, seen)
    kinds = [
        *_of_patterns(reports, reasons),
        _of_unfed(reports, reasons),
        _of_values(reports),
        impostors(summary.impostors),
        _lookalikes(rules, seen),
    ]
    return [
        *(note for kind in kinds for note in briefly(kind)),
        *map(str, warnings_of(rules, summary.pending)),
        *summary.endless,
    ]


def briefly(notes: Iterable[str]) -> list[str]:
    """The first few notes of one kind, and how many more there are."""
    distinct = list(dict.fromkeys(notes))
    if len(distinct) <= _MOST_OF_A_KIND + 1:
        return distinct
    more = counted(len(distinct) - _MOST_OF_A_KIND, "more note")
    return [*distinct[:_MOST_OF_A_KIND], f"{more} of that kind; --only NAME gives those of one rule"]


def impostors(counts: dict[str, int]) -> Iterator[str]:
    for type, count in counts.items():
        yield f"{counted(count, 'input event')} of type {type!r} left out: that is the name of a rule"


def _lookalikes(rules: Rules, seen: Seen) -> Iterator[str]:
    """Types that no rule reads, but that seem to be another spelling of one that does occur."""
    read = rules.types or frozenset()
    spellings = {_folded(type): type for type in sorted(read) if type in seen.types}
    for type, count in seen.types.most_common(1000):
        if type not in read and (meant := spellings.get(_folded(type))):
            yield f"{counted(count, 'event')} of type {quoted(type)} did not count as {quoted(meant)}"


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold().strip(" .")


def fields_read(rules: Rules) -> list[str]:
    """The names of the fields that patterns read from input events."""
    return list(
        dict.fromkeys(field.name for side in rules.sides() for field, _ in input_slots(side) if field.name)
    )


def _of_patterns(reports: list[Report], reasons: _Reasons) -> tuple[list[str], list[str]]:
    """Notes on the patterns that matched nothing, and on the events that they could not read. One for each cause."""
    unmatched: defaultdict[str, list[m.Pattern]] = defaultdict(list)
    unread: defaultdict[tuple[object, str], list[m.Pattern]] = defaultdict(list)
    for pattern, matched, lacking in (one for report in reports for one in report.patterns):
        causes = [] if matched else _causes(pattern, reasons)
        if any(causes):
            unmatched["; ".join(dict.fromkeys(filter(None, causes)))].append(pattern)
        if not any("has the field" in cause or "`args`" in cause for cause in causes):
            for field, count in lacking.items():
                if flaw := _flaw(field, pattern):
                    types = tuple(side.type for side in pattern.sides)
                    whose = "" if None in types else " of its type"
                    unread[types, f"{counted(count, 'event')}{whose} {flaw}"].append(pattern)
    likeliest_typos = sorted(unmatched, key=lambda cause: _SUGGESTION not in cause)
    return (
        [f"{_named(unmatched[cause])} matched no event: {cause}" for cause in likeliest_typos],
        [f"{_named(patterns)}: {flaw}" for (_, flaw), patterns in unread.items()],
    )


def _causes(pattern: m.Pattern, reasons: _Reasons) -> list[str]:
    """Why each side of a pattern matched nothing; empty for one that needs no note."""
    if is_sigma(pattern.place.file):
        # It reads several types, of which a log has few. To find nothing in the right log is no news either.
        sides = [side for side in pattern.sides if reasons.is_fed(side) and side.type not in reasons.private]
        return [reasons.of(side, pattern, otherwise="") for side in sides]
    return [reasons.of(side, pattern, reasons.of_conditions(side, pattern)) for side in pattern.sides]


def _of_unfed(reports: list[Report], reasons: _Reasons) -> Iterator[str]:
    """A Sigma pack reads many logs that the input is not. One note names the rules that met no event of theirs."""
    by_rule: defaultdict[tuple[str, str], list[tuple[m.Selector, int]]] = defaultdict(list)
    for report in (report for report in reports if is_sigma(report.rule.file)):
        sides = [(side, matched) for pattern, matched, _ in report.patterns for side in pattern.sides]
        by_rule[report.rule.file, report.name] += [(side, matched) for side, matched in sides if side.input]
    unfed: defaultdict[str, set[str]] = defaultdict(set)
    for (file, _), sides in by_rule.items():
        types = [side.type for side, _ in sides if side.type]
        if types and not any(matched or reasons.is_fed(side) for side, matched in sides):
            unfed[types[0]].add(file)
    if unfed:
        wanted = _commonest(Counter({type: len(files) for type, files in unfed.items()}), " or ")
        whose = _files(sorted(set().union(*unfed.values())))
        yield f"{whose}: no event has the type {wanted}; the types are {_commonest(reasons.types)}"


def _files(names: list[str]) -> str:
    return names[0] + f" and {counted(len(names) - 1, 'other file')}" * (len(names) > 1)


def _named(patterns: list[m.Pattern]) -> str:
    """The first, and how many others were written. The compiler copies some.

    Nobody wrote the text or the lines of a Sigma rule's patterns, so those go by their files.
    """
    place = next((pattern.place for pattern in patterns if not is_sigma(pattern.place.file)), None)
    if place is None:
        return _files(list(dict.fromkeys(pattern.place.file for pattern in patterns)))
    others = len({repr(pattern.place) for pattern in patterns}) - 1
    text = (
        place.one_line if len(place.one_line) <= _WIDEST_PATTERN else f"{place.one_line[:_WIDEST_PATTERN]}..."
    )
    return f"{place.file}:{place.line}: {text}" + (
        f" and {counted(others, 'other pattern')}" if others else ""
    )


def _flaw(field: str, pattern: m.Pattern) -> str | None:
    """What was wrong with the events that the engine counted under `field`, in the rule's own terms."""
    if any(field == read.name for side in pattern.sides for read, _ in input_slots(side)):
        return f"lacked {field!r}"
    # The engine also counts an attribute's first value, which has no `old` one. No event is at fault there.
    return {
        "args": "had too few or too many `args`, or an empty one",
        "start": "had a start that is no time, or is after the end",
    }.get(field)


def _of_values(reports: list[Report]) -> Iterator[str]:
    for report in reports:
        name = report.rule.file if is_sigma(report.rule.file) else report.name
        if report.unknown:
            yield (
                f"{name}: a condition could not be computed {counted(report.unknown, 'time')}, and so "
                "failed (text or nothing where a number is needed, or a division by zero)"
            )
        if report.skipped:
            yield f"{name}: aggregates skipped {counted(report.skipped, 'value')} where a number is needed"


class _Reasons:
    """Finds why patterns matched nothing. A thousand rules ask about the same few fields, so each is read once."""

    def __init__(self, rules: Rules, seen: Seen) -> None:
        self.types = seen.types
        self.names = set(rules.names)
        self.private = self.names.difference(rules.public_names)
        self.emitted = {emit.type for chronicle in rules.chronicles for emit in chronicle.emits}
        # The engine may keep from these the events that fail their chronicle's conditions.
        self.judged = {
            one.events[0].pattern for one in rules.chronicles if len(one.events) == 1 and one.demands()
        }
        self.sample = cache(seen.sample)
        self.values = cache(self._values)
        self.fields = cache(self._fields)
        self.meant_type = cache(lambda type: _meant(type, self.types))

    def is_fed(self, side: m.Selector) -> bool:
        """Whether the input has the kind of event that `side` reads, if under a misspelt type.

        Among all types, `program` marks syslog lines.
        """
        if side.type is None:
            program = m.Field("program")
            return all(field != program for field, _ in side.slots) or bool(self.values(None, program))
        return not side.input or side.type in self.types or bool(self.meant_type(side.type))

    def of(self, side: m.Selector, pattern: m.Pattern, otherwise: str) -> str:
        """The likeliest reason why `side` matched nothing; empty if the user never wrote it.

        It is `otherwise` if the input has the type, the fields and the values.
        """
        if "#" in (side.type or "") and not side.input:
            return ""
        if isinstance(side.source, m.Schedule):
            return "no tick passed its `where`" if pattern.filters else "the schedule never came due"
        if side.type in self.names:
            return f"{side.type!r} gave no such result"
        if isinstance(side.source, m.Attribute) and side.source.state:
            return ""
        if side.type in self.emitted:
            return f"no rule emitted such a {side.type!r}"
        if side.type is not None and side.type not in self.types:
            offer = _offer(self.meant_type(side.type), self.types, "the types are")
            return f"no event has the type {side.type!r}; {offer}"
        for field, term in input_slots(side):
            if problem := self._problem(side, field, term):
                sampled = f" of the first {SAMPLE:,}" if len(self.sample(side.type)) >= SAMPLE else ""
                return f"no {side.type or 'input'} event{sampled} {problem}"
        return otherwise

    def of_conditions(self, side: m.Selector, pattern: m.Pattern) -> str:
        if side.source:
            return "the attribute never changed that way"
        if pattern.filters:
            return "no event passed its `where`"
        return (
            "no event met the conditions" if pattern in self.judged else "no one event has all these values"
        )

    def _problem(self, side: m.Selector, field: m.Field, term: Term | None) -> str | None:
        if field.name is None and field.position is None:
            return None
        if not (values := self.values(side.type, field)):
            return None if getattr(term, "optional", False) else self._missing(side, field, term)
        if not isinstance(term, Constant) or any(spelling in values for spelling in spellings(term)):
            return None
        texts = Counter({str(printed(value)): count for value, count in values.items()})
        what = repr(field.name) if field.name else f"argument {(field.position or 0) + 1}"
        return f"has {term.place.text} as {what}; " + _offer(_meant(str(term.value), texts), texts, "it has")

    def _missing(self, side: m.Selector, field: m.Field, term: Term | None) -> str | None:
        names, arities = self.fields(side.type)
        if field.name is not None:
            if isinstance(term, Anything) and field.position is not None:
                return None
            if field.name in names:
                return f"has the field {field.name!r} with a value in it"
            offer = _offer(_meant(field.name, names), names, "the fields are")
            if isinstance(side.source, m.Attribute) and field == side.source.value == m.Field("value"):
                offer += f"; this reads an attribute, so name its field, as in {side.type}[...].FIELD"
            return f"has the field {field.name!r}; {offer}"
        if not arities:
            own = [name for name in names if name.lower() not in ("time", "type")]
            example = f"{side.type}[{own[0] if own and own[0].isidentifier() else 'field'}=?x]"
            return (
                f"has `args` to read positions from; name the field, as in {example}, or declare a `message`"
            )
        if field.arity not in arities:
            return f"has {field.arity} `args`; they have {' or '.join(map(str, arities))}"
        return None if isinstance(term, Anything) else f"has a value as argument {(field.position or 0) + 1}"

    def _values(self, type: str | None, field: m.Field) -> Counter[object]:
        values = map(canonical, map(FieldReader(field).read, self.sample(type)))
        return Counter(value for value in values if value is not None)

    def _fields(self, type: str | None) -> tuple[Counter[str], list[int]]:
        """The names of a type's fields, and the lengths of its `args`."""
        records = [dict(_flattened(event.record())) for event in self.sample(type)]
        arities = {len(args) for record in records if isinstance(args := record.get("args"), list)}
        return Counter(name for record in records for name in record), sorted(arities)


def input_slots(side: m.Selector) -> list[tuple[m.Field, Term | None]]:
    """The fields that `side` reads from input events, each with what it asks of it."""
    if isinstance(side.source, m.Attribute):
        asked: dict[int | None, Term] = {field.position: term for field, term in side.slots}
        identity = [(field, asked.get(at)) for at, field in enumerate(side.source.identity or ())]
        return [*identity, (side.source.value, None)]
    return list(side.slots)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, object]]:
    for name, value in record.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict) and prefix.count(".") < 8:
            yield from _flattened(value, f"{prefix}{name}.")


def _meant(word: str, known: Counter[str]) -> str | None:
    """The one of `known` that `word` is the last part of, or a slip for."""
    common = [name for name, _ in known.most_common(1000)]
    return next((name for name in common if name.endswith(f".{word}")), None) or closest(word, common)


def _offer(meant: str | None, known: Counter[str], otherwise: str) -> str:
    return f"{_SUGGESTION} {quoted(meant)}?" if meant else f"{otherwise} {_commonest(known)}"


def _commonest(words: Counter[str], last: str = ", ") -> str:
    shown = [quoted(word) for word, _ in words.most_common(8)] + ["..."] * (len(words) > 8)
    return last.join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
