"""What a range held: the words for `noevent`, `occurs`, `hold` and the events behind an aggregate."""

from chronicle.compiler import model as m
from chronicle.compiler.network import FINE
from chronicle.engine.evaluation.holds import Timelines
from chronicle.engine.evaluation.movable import HoldLimit, Limit
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import Entry, first_from, same_event
from chronicle.events.time import INFINITY
from chronicle.explain.answer import Statement
from chronicle.explain.question import Values
from chronicle.explain.trial.attempt import Attempt
from chronicle.explain.trial.examiner import Examiner
from chronicle.explain.words.near import NearMatches
from chronicle.explain.words.phrases import Phrases, kinds, listed, value, with_values
from chronicle.language.syntax import Constant, Variable

_SHOWN = 5


class Ranges:
    def __init__(self, examiner: Examiner, phrases: Phrases, near: NearMatches) -> None:
        self.examiner = examiner
        self.scope = examiner.scope
        self.watches = examiner.recording.watches
        self.phrases = phrases
        self.near = near

    def count(self, test: m.Count, attempt: Attempt, row: Statement) -> None:
        watch, phrases = self.watches[test.pattern], self.phrases
        found, span = self._found(watch, row), phrases.span(*self._bounds(watch))
        what = kinds(test.pattern) + with_values(keys_of(test.pattern, attempt.values))
        if not watch.known(self.scope):
            row.detail = "its range reaches back into time of which the events are no longer known"
        elif test.most == 0 and found:
            row.detail = f"spoilt by {listed((phrases.mention(entry.event) for entry in found), 2)}"
            row.events = [phrases.sighting("spoiler", entry.event) for entry in found[:_SHOWN]]
        elif test.most == 0:
            unheard = self.near.unheard_of(test.pattern)
            row.detail = f"no {what} {span}" + (f"; {unheard}" if unheard else "")
        else:
            few, many = len(found) < test.least, test.most is not None and len(found) > test.most
            asked = (
                f"; line {row.line} needs {test.least}" * few + f"; line {row.line} allows {test.most}" * many
            )
            row.detail = f"{len(found):,} {what} {span}{asked}"
            row.events = [phrases.sighting("counted", entry.event) for entry in found[-_SHOWN:]]
            if few:
                self._add_near(test.pattern, attempt, row)

    def aggregate(self, node: m.Aggregate, attempt: Attempt, row: Statement) -> None:
        found = self._found(self.watches[node.pattern], row)
        row.events += [self.phrases.sighting("counted", entry.event) for entry in found[-_SHOWN:]]
        if row.status == "failed":
            self._add_near(node.pattern, attempt, row)

    def _bounds(self, watch: Watch) -> tuple[int, int]:
        return watch.span.first.at(self.scope), watch.span.last.at(self.scope)

    def _found(self, watch: Watch, row: Statement) -> list[Entry]:
        row.window = row.window or self.phrases.window(*self._bounds(watch))
        watch.locate(self.scope)
        return watch.found[watch.first : watch.last]

    def _add_near(self, pattern: m.Pattern, attempt: Attempt, row: Statement) -> None:
        watch, known = self.watches[pattern], keys_of(pattern, attempt.values)
        low, high = watch.span.low(self.scope), watch.span.high(self.scope)
        if unheard := self.near.unheard_of(pattern):
            row.detail += f"; {unheard}"
        row.events += self.near.within(pattern, known, (low, high), high, [], strangers=False)
        series = watch.series(self.scope)
        first, last = first_from(series, low), first_from(series, high + 1)
        for entry in series[max(0, first - 1) : first] + series[last : last + 1]:
            early = entry.time < low
            off = abs(entry.time - self._bounds(watch)[0 if early else 1])
            if not off or (off <= high - low and not any(same_event(entry, one) for one in attempt.taken)):
                word = "`after`" if early else "an end without `through`"
                why = f"{self.phrases.duration(off)} too {'early' if early else 'late'}"
                row.events.append(
                    self.phrases.sighting("near", entry.event, why if off else f"{word} leaves it out")
                )

    def hold(self, test: m.Hold, attempt: Attempt, row: Statement, ranged: bool = True) -> None:
        watch, phrases = self.watches[test.pattern], self.phrases
        assert isinstance(watch.buffer, Timelines)
        first, last = self._bounds(watch)
        row.window = phrases.window(first, last if ranged else first)
        wanted = test.value.value if isinstance(test.value, Constant) else None
        wanted = attempt.values.get(test.value.name) if isinstance(test.value, Variable) else wanted
        timelines = list(watch.buffer.groups.get(watch.key(self.scope), {}).values()) or [[]]
        series = max(timelines, key=lambda one: self._promise(one, first, wanted))
        index = first_from(series, first + 1)
        held = series[index - 1].values[-1] if index else test.default
        whose = test.pattern.sides[0].type or ""
        whose += value(series[0].values[-2]) if series and series[0].values[-2] else ""
        since = f"since {phrases.time(series[index - 1].time)}" if index else "from the start"
        row.events = [phrases.sighting("counted", series[index - 1].event)] if index else []
        if held is None:
            unheard = self.near.unheard_of(test.pattern)
            keys = "" if series else with_values(keys_of(test.pattern, attempt.values))
            row.detail = f"`{whose}`{keys} had no value yet at {phrases.time(first)}" + (
                f"; {unheard}" if unheard else ""
            )
        elif wanted is not None and held != wanted and row.status != "met":
            row.detail = (
                f"`{whose}` was {value(held)} at {phrases.time(first)} ({since}), not {value(wanted)}"
            )
        elif ranged and index < len(series) and series[index].time <= watch.span.high(self.scope):
            change = series[index]
            became = f"became {value(change.values[-1])} at {phrases.time(change.time)}"
            row.detail = f"`{whose}` was {value(held)}, but {became}"
            row.events.append(phrases.sighting("spoiler", change.event))
        else:
            row.detail = f"`{whose}` was {value(held)} {since}" + ", which it does not accept" * (
                row.status == "failed"
            )

    def _promise(self, series: list[Entry], time: int, wanted: object) -> tuple[bool, int]:
        """Of the attributes that a `hold` can mean, the one that had the right value longest is shown."""
        index = first_from(series, time + 1)
        right = index > 0 and wanted in (None, series[index - 1].values[-1])
        return right, series[index].time if index < len(series) else INFINITY

    def favour(self, limit: Limit, attempt: Attempt) -> str:
        """Give a movable point its best chance: a long range for a count, a short one for a hold. Gives its name."""
        body = self.examiner.body
        point = body.movable[limit.point]
        reach = [
            [end.time + bound for bound in body.network.window(end.point, point)]
            for end in self.examiner.timing.ends(attempt.entries)
        ]
        late = limit.moves_last != isinstance(limit, HoldLimit)
        self.scope.free[limit.point] = FINE * (
            min(high for _, high in reach) if late else max(low for low, _ in reach)
        )
        return point


def keys_of(pattern: m.Pattern, values: Values) -> Values:
    return {name: values[name] for name in pattern.keys if name in values}
