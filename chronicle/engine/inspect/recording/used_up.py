"""For `consume counted`: which of a watch's recorded events were used up, and by which turn."""

from typing import Any

from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import Entry, first_from
from chronicle.engine.matching.scope import NOTHING, Scope, TimePoint
from chronicle.engine.results.recognition import Recognition, precedence


class UsedUp:
    def __init__(self, watch: Watch, time: TimePoint) -> None:
        self.watch = watch
        self.time = time
        self.turns: dict[Entry, tuple[Any, ...]] = {}
        watch.unused = self.unused

    def note(self, kept: Recognition, scope: Scope) -> None:
        """Recognitions must come in their turn."""
        scope.entries, scope.values = kept.entries.copy(), kept.values.copy()
        watch, turn = self.watch, self._turn(scope)
        watch.locate(scope)
        self.turns.update(
            dict.fromkeys(watch.found[0 if watch.span.count else watch.first : watch.last], turn)
        )

    def unused(self, series: list[Entry], scope: Scope) -> list[Entry]:
        """Those in the range that were left when the choice in the scope had its turn."""
        if NOTHING in scope.entries:
            return series
        span, turn = self.watch.span, self._turn(scope)
        first = 0 if span.count else first_from(series, span.first.at(scope))
        in_range = series[first : first_from(series, span.last.at(scope) + 1)]
        return [entry for entry in in_range if self.turns.get(entry, turn) >= turn]

    def _turn(self, scope: Scope) -> tuple[Any, ...]:
        return self.time.at(scope), precedence(scope.entries)
