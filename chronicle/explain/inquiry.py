"""Answers a question about a chronicle, or about the blocks of a state: its recognitions, and its misses."""

from collections.abc import Callable, Iterator

from chronicle.compiler import model as m
from chronicle.compiler.planning.order import time_order
from chronicle.engine import Recognition
from chronicle.engine.matching.buffer import Entry
from chronicle.events.time import INFINITY
from chronicle.events.values import printed
from chronicle.explain.answer import Account, Statement
from chronicle.explain.doubts import in_doubt, with_probability
from chronicle.explain.question import Values
from chronicle.explain.replay import Replay, has
from chronicle.explain.trial.attempt import UNDECIDED, Attempt, Verdict
from chronicle.explain.trial.examiner import Examiner
from chronicle.explain.trial.policies import Thinning, key, values_of
from chronicle.explain.trial.recording import Recording
from chronicle.explain.trial.search import MissSearch
from chronicle.explain.words.narrator import Narrator
from chronicle.explain.words.phrases import times, with_values

# Adds to a statement the explanation of the rules that make its pattern's events, at a time.
Descend = Callable[[Statement, m.Pattern, Values, int | None], None]

_OPENINGS = {"missed": "Missed", "dropped": "Missed", "pending": "Pending", "recognized": "Unreported"}


class Inquiry:
    """Into one chronicle or block."""

    def __init__(self, recording: Recording, replay: Replay, descend: Descend) -> None:
        self.recording = recording
        self.replay = replay
        self.descend = descend
        self.phrases = replay.phrases
        self.examiner = Examiner(recording)
        self.search = MissSearch(self.examiner)
        self.narrator = Narrator(self.examiner, replay.phrases, replay.history.types)

    def retried(self, recognition: Recognition) -> Attempt:
        """The verdicts on one of the engine's recognitions."""
        self.recording.scope.credit = INFINITY
        entries: list[Entry | None] = [None] * len(recognition.entries)
        windows = {}
        for index in time_order(self.recording.body):
            if any(entries):
                windows[index] = self.examiner.timing.window(entries, index)
            entries[index] = recognition.entries[index]
        return self.examiner.examine(entries, windows, values_of(recognition))

    def covers(self, recognition: Recognition) -> bool:
        return all(
            self.recording.since <= entry.time <= self.recording.until for entry in recognition.entries
        )

    def recognition(self, recognition: Recognition) -> Account:
        phrases, merge = self.phrases, self.recording.written.merge
        rows = self.rows_of(recognition)
        if merge and recognition.merged:
            span = phrases.span(recognition.began, recognition.instant)
            detail = f"recognized {times(recognition.merged)} {span}; the first is shown"
            rows.append(Statement(merge.place.line, merge.place.one_line, "met", detail))
        bindings = {name: one for name, one in recognition.bindings.items() if name[0] != "#"}
        place, time, probability = self.recording.written.place, recognition.time, recognition.probability
        summary = f"Recognized at {time}{self._for(bindings)}{with_probability(probability)}"
        return Account(
            "recognized",
            summary,
            place.file,
            place.line,
            bindings,
            recognition.start,
            time,
            rows,
            probability,
        )

    def rows_of(self, recognition: Recognition) -> list[Statement]:
        rows = self.rows(self.retried(recognition))
        return in_doubt(rows) if self.replay.history.uncertainty else rows

    def rows(self, attempt: Attempt) -> list[Statement]:
        told = self.narrator.statements(attempt)
        for verdict, row in told:
            subject = verdict.subject
            if verdict.status == "failed" and isinstance(subject, (m.Occurrence, m.Hold)):
                self.examiner.load(attempt)
                values = self.recording.where | attempt.values
                self.descend(row, subject.pattern, values, self._sought(subject, attempt))
        return [row for _, row in told]

    def _sought(self, statement: m.Occurrence | m.Hold, attempt: Attempt) -> int | None:
        """The time at which a statement looked for what it did not find."""
        if isinstance(statement, m.Hold):
            return self.recording.watches[statement.pattern].span.first.at(self.recording.scope)
        window = attempt.windows.get(self.recording.body.events.index(statement))
        if window is None or not attempt.taken:
            return self.replay.question.at
        return max(window[0], min(window[1], attempt.taken[0].time))

    def attempts(self) -> list[Attempt]:
        return self.search.misses(self.replay.question.focus) + list(self._open_episodes())

    def eventless(self) -> Attempt:
        """Where nothing matched at all: each pattern, and the events that came closest."""
        events = self.recording.body.events
        anywhen = (max(self.recording.since, -INFINITY), min(self.recording.until, INFINITY))
        absent = [
            event.anchor is None and not log.entries
            for event, log in zip(events, self.recording.logs, strict=True)
        ]
        verdicts = [
            Verdict(one.place, "failed" if absent[at] else "untried", one) for at, one in enumerate(events)
        ]
        verdicts += [Verdict(test.place, "untried", test) for test in self.recording.body.tests]
        attempt = Attempt([None] * len(events), dict.fromkeys(range(len(events)), anywhen), verdicts)
        attempt.instant = self.replay.question.at
        return attempt

    def _open_episodes(self) -> Iterator[Attempt]:
        """The last recognition of each episode that `merge` has not yet closed."""
        written, recording = self.recording.written, self.recording
        if not written.merge or written.kind != "chronicle":
            return
        latest = {
            key(written.merge, values_of(one)): one for one in recording.kept if has(one, recording.where)
        }
        for one in latest.values():
            if one.instant + written.delay >= recording.scope.watermark:
                attempt = self.retried(one)
                until = one.instant + written.delay
                attempt.verdicts.append(
                    Verdict(written.merge.place, "waiting", Thinning("merge"), UNDECIDED, until)
                )
                yield attempt

    def miss(self, attempt: Attempt) -> Account:
        rows, phrases, obstacle = self.rows(attempt), self.phrases, attempt.obstacle
        cause = "its events cannot all happen" if self.replay.history.uncertainty else "a rule was suspended"
        if obstacle:
            cause = next((row.detail for row in rows if row.status == obstacle.status), "")
        bindings = {name: printed(one) for name, one in attempt.values.items() if name[0] != "#"}
        when, start, time = "", None, None
        if taken := [entry.time for entry in attempt.taken]:
            last = max(taken) if attempt.instant is None else attempt.instant
            when, start, time = f" at {phrases.time(last)}", phrases.spelt(min(taken)), phrases.spelt(last)
        summary = f"{_OPENINGS[attempt.outcome]}{when}{self._for(bindings)}: {cause}"
        place = self.recording.written.place
        return Account(attempt.outcome, summary, place.file, place.line, bindings, start, time, rows)

    def _for(self, bindings: Values) -> str:
        names = m.names(self.recording.body.head) or list(bindings)[:3]
        return with_values({name: bindings[name] for name in names if name in bindings}, "for")
