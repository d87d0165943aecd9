"""What a range held: the words for `noevent`, `occurs`, `hold` and the events behind an aggregate."""

from chronicle.compiler import model as m
from chronicle.engine.inspect import AttributeValue, Evidence
from chronicle.events.event import Event
from chronicle.events.time import INFINITY
from chronicle.explain.answer import Statement
from chronicle.explain.words.near import NearMatches
from chronicle.explain.words.phrases import Phrases, keys_of, kinds, listed, reads_hidden, value, with_values
from chronicle.language.syntax import Constant, Variable

_SHOWN = 5
_NEVER_SET = AttributeValue(None, None, None, None, None)


class RangeWriter:
    def __init__(self, evidence: Evidence, phrases: Phrases, near: NearMatches) -> None:
        self.evidence = evidence
        self.attempt = evidence.attempt
        self.phrases = phrases
        self.near = near

    def count(self, test: m.Count, row: Statement) -> None:
        bounds, phrases = self.evidence.bounds(test.pattern), self.phrases
        found, span = self._found(test.pattern, row), phrases.span(bounds.first, bounds.last)
        what = kinds(test.pattern) + with_values(keys_of(test.pattern, self.attempt.values))
        if not bounds.known:
            row.detail = "its range reaches back into time of which the events are no longer known"
        elif test.most == 0 and found:
            row.detail = f"spoilt by {listed(map(phrases.mention, found), 2)}"
            row.events = [phrases.cite("spoiler", event) for event in found[:_SHOWN]]
        elif test.most == 0:
            unheard = self.near.unheard_of(test.pattern)
            row.detail = f"no {what} {span}" + (f"; {unheard}" if unheard else "")
        else:
            few, many = len(found) < test.least, test.most is not None and len(found) > test.most
            asked = (
                f"; line {row.line} needs {test.least}" * few + f"; line {row.line} allows {test.most}" * many
            )
            left = " that no earlier recognition had counted" * bool(self.near.analysis.body.consume_counted)
            row.detail = f"{len(found):,} {what} {span}{left}{asked}"
            row.events = [phrases.cite("counted", event) for event in found[-_SHOWN:]]
            if few:
                self._add_near(test.pattern, row)

    def aggregate(self, node: m.Aggregate, row: Statement) -> None:
        if node.function == "duration":
            return
        found = self._found(node.pattern, row)
        row.events += [self.phrases.cite("counted", event) for event in found[-_SHOWN:]]
        if row.status == "failed":
            self._add_near(node.pattern, row)

    def _found(self, pattern: m.Pattern, row: Statement) -> list[Event]:
        bounds = self.evidence.bounds(pattern)
        row.window = row.window or self.phrases.window(bounds.first, bounds.last)
        return self.evidence.events_in(pattern)

    def _add_near(self, pattern: m.Pattern, row: Statement) -> None:
        bounds, known = self.evidence.bounds(pattern), keys_of(pattern, self.attempt.values)
        low, high = bounds.low, bounds.high
        if unheard := self.near.unheard_of(pattern):
            row.detail += f"; {unheard}"
        row.events += self.near.within(pattern, known, (low, high), high, counted=True)
        for entry in self.evidence.just_outside(pattern):
            early = entry.time < low
            off = abs(entry.time - (bounds.first if early else bounds.last))
            if not off or (off <= high - low and not self.attempt.takes(entry)):
                word = "`after`" if early else "an end without `through`"
                why = f"{self.phrases.duration(off)} too {'early' if early else 'late'}"
                row.events.append(
                    self.phrases.cite("near", entry.event, why if off else f"{word} leaves it out")
                )

    def hold(self, test: m.Hold, row: Statement, ranged: bool = True) -> None:
        bounds, phrases = self.evidence.bounds(test.pattern), self.phrases
        first = bounds.first
        row.window = phrases.window(first, bounds.last if ranged else first)
        wanted = test.value.value if isinstance(test.value, Constant) else None
        wanted = self.attempt.values.get(test.value.name) if isinstance(test.value, Variable) else wanted
        attributes = self.evidence.attributes(test.pattern)
        shown = max(attributes, key=lambda one: _merit(one, wanted), default=_NEVER_SET)
        held = shown.value if shown.since else test.default
        type, is_formula = test.pattern.sides[0].type or "", reads_hidden(test.pattern)
        whose = (
            test.pattern.place.one_line if is_formula else type + (value(shown.args) if shown.args else "")
        )
        since = f"since {phrases.time(shown.since.time)}" if shown.since else "from the start"
        row.events = [phrases.cite("counted", shown.since)] if shown.since and not is_formula else []
        if held is None:
            unheard = self.near.unheard_of(test.pattern)
            keys = "" if attributes else with_values(keys_of(test.pattern, self.attempt.values))
            row.detail = f"`{whose}`{keys} had no value yet at {phrases.time(first)}" + (
                f"; {unheard}" if unheard else ""
            )
        elif wanted is not None and held != wanted and row.status != "met":
            row.detail = (
                f"`{whose}` was {value(held)} at {phrases.time(first)} ({since}), not {value(wanted)}"
            )
        elif ranged and shown.until and shown.until.time <= bounds.high:
            became = f"became {value(shown.next_value)} at {phrases.time(shown.until.time)}"
            row.detail = f"`{whose}` was {value(held)}, but {became}"
            row.events += [] if is_formula else [phrases.cite("spoiler", shown.until)]
        else:
            refused = ", which it does not accept" * (row.status == "failed")
            row.detail = f"`{whose}` was {value(held)} {since}{refused}"


def _merit(attribute: AttributeValue, wanted: object) -> tuple[bool, int]:
    """Of the attributes that a `hold` can mean, the one that had the right value longest is shown."""
    right = attribute.since is not None and wanted in (None, attribute.value)
    return right, attribute.until.time if attribute.until else INFINITY
