"""The questions that can be asked about the recording of one chronicle, or of one block of a state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from chronicle.compiler import model as m
from chronicle.compiler.network import FINE
from chronicle.compiler.planning.order import time_order
from chronicle.engine.inspect.attempts.attempt import (
    UNDECIDED,
    Attempt,
    PointLimit,
    PolicyEffect,
    Verdict,
    Window,
)
from chronicle.engine.inspect.attempts.evidence import Evidence
from chronicle.engine.inspect.attempts.examiner import Examiner
from chronicle.engine.inspect.attempts.search import MissSearch, outward
from chronicle.engine.inspect.attempts.statements import by_statement
from chronicle.engine.inspect.recording.recording import Recording
from chronicle.engine.inspect.values import has_values, values_of
from chronicle.engine.matching.buffer import Entry, first_from
from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.results.form import Terms
from chronicle.engine.results.recognition import Recognition
from chronicle.events.time import INFINITY

# The budget of work for the evidence of one verdict.
_WORK = 2_000_000


@dataclass(frozen=True)
class NearMisses:
    attempts: list[Attempt]
    # How many events the search started from, and whether those were all that it could have.
    roots: int
    exhaustive: bool


class Analysis:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._examiner = Examiner(recording)
        # The body as compiled, and as it was run. Verdicts refer to the statements of the latter.
        self.written, self.body = recording.written, recording.body
        # Only events with these values, and between these times, were recorded.
        self.where, self.since, self.until = recording.where, recording.since, recording.until
        # Those of `body`, in order of time.
        self.recognitions: Sequence[Recognition] = recording.kept

    def made(self, recognition: Recognition) -> bool:
        """Whether a result of the run comes from this body."""
        return recognition.form.chronicle is self.written

    def covers(self, recognition: Recognition) -> bool:
        """Whether its events were recorded, so that it can be tried again."""
        return all(self.since <= entry.time <= self.until for entry in recognition.entries)

    def retry(self, recognition: Recognition) -> Attempt:
        """The verdicts on one of the engine's recognitions."""
        self._recording.scope.credit = INFINITY
        entries: list[Entry | None] = [None] * len(recognition.entries)
        windows = {}
        for index in time_order(self.body):
            if any(entries):
                windows[index] = self._examiner.timing.window(entries, index)
            entries[index] = recognition.entries[index]
        return self._examiner.examine(entries, windows, values_of(recognition))

    def attempts_at(self, time: int) -> Iterator[Attempt]:
        """For a body of one event: the verdicts on each match at a time."""
        log = self._recording.logs[0].entries
        self._recording.scope.credit = INFINITY
        for entry in log[first_from(log, time) : first_from(log, time + 1)]:
            yield self._examiner.examine([entry], {}, {})

    def near_misses(self, focus: int) -> NearMisses:
        """The choices around a time that came closest to being recognized, with those that are still pending."""
        search = MissSearch(self._examiner)
        attempts = [*search.misses(focus), *self._open_episodes()]
        return NearMisses(attempts, search.roots, search.exhaustive)

    def _open_episodes(self) -> Iterator[Attempt]:
        """The last recognition of each episode that `merge` has not yet closed."""
        if not (merge := self.written.merge) or self.written.kind != "chronicle":
            return
        key = Terms(merge.key, self._recording.parts.slots, merge.if_text)
        latest = {key.of(one.values): one for one in self.recognitions if has_values(one, self.where)}
        for one in latest.values():
            if (until := one.instant + self.written.delay) >= self._recording.scope.watermark:
                attempt = self.retry(one)
                attempt.verdicts.append(
                    Verdict(merge.place, "waiting", PolicyEffect("merge"), UNDECIDED, until)
                )
                yield attempt

    def empty_attempt(self, instant: int | None) -> Attempt:
        """An attempt with no events, in which each pattern that never matched has failed."""
        events = self.body.events
        verdicts = [
            Verdict(event.place, "failed" if event.anchor is None and not log.entries else "untried", event)
            for event, log in zip(events, self._recording.logs, strict=True)
        ]
        verdicts += [Verdict(test.place, "untried", test) for test in self.body.tests]
        windows = dict.fromkeys(range(len(events)), (max(self.since, -INFINITY), min(self.until, INFINITY)))
        return Attempt([None] * len(events), windows, verdicts, instant=instant)

    def verdicts(self, attempt: Attempt) -> list[Verdict]:
        """One for each statement, in the order written and with policies last. Of several, it is the worst."""
        return by_statement(attempt, self._examiner.timing)

    @contextmanager
    def evidence(self, attempt: Attempt, verdict: Verdict) -> Iterator[Evidence]:
        """What lies behind a verdict. If finding that takes too much work, the `with` block ends early."""
        if isinstance(verdict.subject, PointLimit) and attempt.free is None:
            attempt = replace(attempt, free=self._best_chance(verdict.subject, attempt))
        self._recording.scope.credit = _WORK
        with suppress(OverBudget):
            yield Evidence(self._examiner, attempt)

    def _best_chance(self, limit: PointLimit, attempt: Attempt) -> list[int]:
        """For a movable point that has no value, take the one that suits this statement best."""
        window = self.body.network.window
        reach = [
            [end.time + bound for bound in window(end.point, limit.point)]
            for end in self._examiner.timing.ends(attempt.entries)
        ]
        time = min(high for _, high in reach) if limit.late else max(low for low, _ in reach)
        return [FINE * time if point == limit.point else 0 for point in self.body.movable]

    def was_offered(self, side: m.Selector) -> bool:
        """Whether any event came for a side of a pattern, matching or not."""
        return bool(self._recording.heard(side))

    def offered(self, side: m.Selector, window: Window, focus: int) -> Iterator[Entry]:
        """The events in a window that came for a side of a pattern, matching or not, the nearest to `focus` first."""
        heard = self._recording.heard(side)
        return outward(heard, focus, first_from(heard, window[0]), first_from(heard, window[1] + 1))

    def lacking(self, pattern: m.Pattern) -> dict[str, int]:
        """How many events of the right type lacked each field that a pattern needs."""
        (subscription,) = [one for one in self._recording.parts.subscriptions if one.pattern is pattern]
        return self._recording.intake.lacking(subscription)
