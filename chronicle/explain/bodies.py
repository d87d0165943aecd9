"""Explains one body, which is a chronicle or a block of a state: its recognitions, and its misses."""

from collections.abc import Callable

from chronicle.compiler import model as m
from chronicle.compiler.rewriting.hidden import HIDDEN
from chronicle.engine import Recognition
from chronicle.engine.inspect import Analysis, Attempt, Values, Verdict
from chronicle.explain.answer import Account, Statement
from chronicle.explain.rerun import Rerun
from chronicle.explain.uncertain import in_doubt, with_probability
from chronicle.explain.words.phrases import how_often, with_values
from chronicle.explain.words.statements import statement

# Follows a failed statement down: explains, for these values and this time, the rules whose results its pattern reads.
Descend = Callable[[Statement, m.Pattern, Values, int | None], None]

_OPENINGS = {"missed": "Missed", "dropped": "Missed", "pending": "Pending", "recognized": "Unreported"}


class BodyExplainer:
    """Turns the attempts of one chronicle or block into accounts."""

    def __init__(self, analysis: Analysis, rerun: Rerun, descend: Descend) -> None:
        self.analysis = analysis
        self.rerun = rerun
        self.descend = descend
        self.phrases = rerun.phrases
        self.place = analysis.written.place

    def recognition(self, recognition: Recognition) -> Account:
        phrases, merge = self.phrases, self.analysis.written.merge
        rows = self.rows_of(recognition)
        if merge and recognition.merged:
            span = phrases.span(recognition.began, recognition.instant)
            detail = f"recognized {how_often(recognition.merged)} {span}; the first is shown"
            rows.append(Statement(merge.place.line, merge.place.one_line, "met", detail))
        bindings, time, probability = recognition.bindings, recognition.time, recognition.probability
        summary = f"Recognized at {time}{self._for(bindings)}{with_probability(probability)}"
        return Account.of(
            self.place, "recognized", summary, bindings, rows, recognition.start, time, probability
        )

    def rows_of(self, recognition: Recognition) -> list[Statement]:
        rows = self.rows(self.analysis.retry(recognition))
        return in_doubt(rows) if self.rerun.history.uncertainty else rows

    def rows(self, attempt: Attempt) -> list[Statement]:
        rows, types, with_all_keys = [], self.rerun.history.types, self.rerun.with_all_keys
        for verdict in self.analysis.verdicts(attempt):
            rows.append(statement(self.analysis, attempt, verdict, self.phrases, types, with_all_keys))
            subject = verdict.subject
            if verdict.status == "failed" and isinstance(subject, (m.Occurrence, m.Hold)):
                values = self.analysis.where | attempt.values
                self.descend(rows[-1], subject.pattern, values, self._sought(subject, attempt, verdict))
        return rows

    def _sought(self, subject: m.Occurrence | m.Hold, attempt: Attempt, verdict: Verdict) -> int | None:
        """The time at which a statement looked for what it did not find."""
        if isinstance(subject, m.Hold):
            with self.analysis.evidence(attempt, verdict) as evidence:
                return evidence.bounds(subject.pattern).first
        window = attempt.windows.get(self.analysis.body.events.index(subject))
        if window is None or not attempt.taken:
            return self.rerun.question.at
        return max(window[0], min(window[1], attempt.taken[0].time))

    def miss(self, attempt: Attempt) -> Account:
        rows, phrases, obstacle = self.rows(attempt), self.phrases, attempt.obstacle
        cause = "its events cannot all happen" if self.rerun.history.uncertainty else "a rule was suspended"
        if obstacle:
            cause = next((row.detail for row in rows if row.status == obstacle.status), "")
        values = {name: one for name, one in attempt.values.items() if not name.startswith(HIDDEN)}
        when, start, time = "", None, None
        if taken := [entry.time for entry in attempt.taken]:
            last = max(taken) if attempt.instant is None else attempt.instant
            when = f" at {phrases.time(last)}"
            start, time = phrases.window(min(taken), last)
        summary = f"{_OPENINGS[attempt.outcome]}{when}{self._for(values)}: {cause}"
        return Account.of(self.place, attempt.outcome, summary, values, rows, start, time)

    def _for(self, bindings: Values) -> str:
        names = m.names(self.analysis.body.head) or list(bindings)[:3]
        return with_values({name: bindings[name] for name in names if name in bindings}, "for")
