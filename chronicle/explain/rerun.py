"""Runs the rules over the history again, and keeps the part that bears on a question, within a bound on memory."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from chronicle.batch.hints import fields_read
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.rewriting.hidden import HIDDEN
from chronicle.engine import Recognition, Result, StateInterval
from chronicle.engine.inspect import (
    Analysis,
    Recorder,
    StateProbability,
    Values,
    has_values,
    observe_probabilities,
)
from chronicle.events.time import FOREVER, INFINITY
from chronicle.events.values import canonical
from chronicle.explain.question import History, Question, named
from chronicle.explain.selection import Tangled
from chronicle.explain.uncertain import is_improbable
from chronicle.explain.words.phrases import Phrases, reads_hidden
from chronicle.language.syntax import Constant, Term, Variable
from chronicle.runtime.pushing import Push

# How many events are held at once. Past that, those nearest the time asked about stay.
MOST_EVENTS = 2_000_000


class Rerun:
    def __init__(self, history: History, question: Question, running: Rules | None = None) -> None:
        """Only the events of the key asked about are run. With `running` all are, but only through those rules."""
        self.history = history
        self.question = question
        self.rules = named(history.rules, question.name)
        self.needed = history.rules.only(self.rules)
        self._selection = None if running else history.selection(question)
        self._listeners: dict[frozenset[m.Rule], Rerun] = {}
        try:
            self._record(running)
        except Tangled:
            self._selection = None
            self._record(running)
        self.analyses = self.recorder.finish(self.since, self.until)
        doubted = [history.uncertainty.field] if history.uncertainty else []
        self.phrases = Phrases(history.rules.unit, self.recorder.dated, fields_read(self.needed) + doubted)

    def _record(self, running: Rules | None) -> None:
        history = self.history
        self.recorder = Recorder(
            self.needed,
            self.question.name,
            self.where_in,
            decoder=history.decoder,
            budget=history.budget,
            uncertainty=history.uncertainty,
            snapshots=history.snapshots,
            known_from=history.known_from,
            longest_gap=history.longest_gap,
        )
        self.engine = self.recorder.engine
        if running:
            wanted = {rule.fingerprint for rule in running.ordered}
            self.engine.stop({rule.fingerprint for rule in self.engine.rules.ordered} - wanted)
        # The recording is complete between these times.
        self.since, self.until = history.since, FOREVER
        # The results that the question is about. `count` includes those outside the recording.
        self.results: list[Result] = []
        self.count = 0
        # The probability of each value of an uncertain state: at the time asked about, or else its highest.
        self.chances: dict[str, float] = {}
        observe_probabilities(self.engine, self._observe)
        self._run(self._selection.steps() if self._selection else history.steps(self.needed.types))

    def with_all_keys(self, analysis: Analysis, pattern: m.Pattern) -> tuple[Analysis, m.Pattern]:
        """The same two, of a recording in which the pattern was also offered the events of other keys.

        Only near matches need that. So it is made when they are sought, with just the rules that the pattern reads.
        """
        sides = [side for side in pattern.sides if not isinstance(side.source, m.Schedule)]
        if not (self._selection and sides) or reads_hidden(pattern):
            return analysis, pattern
        makers = frozenset(rule for rule in self.needed.ordered for side in sides if _makes(rule, side.type))
        if makers not in self._listeners:
            history = replace(self.history, enough=max(self.history.enough, self.engine.watermark))
            self._listeners[makers] = Rerun(history, self.question, self.needed.only(makers))
        other = self._listeners[makers].analyses[self.analyses.index(analysis)]
        return other, dict(zip(analysis.body.patterns(), other.body.patterns(), strict=True))[pattern]

    def where_in(self, head: list[Term]) -> Values:
        """The question's values, under the names that one definition of a state gives its arguments."""
        rule, where = self.rules[0], self.question.where
        if not isinstance(rule, m.State):
            return where
        pairs = zip(rule.fields, head, strict=False)
        return {
            term.name: where[name] for name, term in pairs if isinstance(term, Variable) and name in where
        }

    def concerns(self, head: list[Term]) -> bool:
        """False for a definition of a state whose constant arguments are not those asked about."""
        rule, where = self.rules[0], self.question.where
        pairs = zip(rule.fields, head, strict=False) if isinstance(rule, m.State) else ()
        return all(
            where[name] == term.value for name, term in pairs if isinstance(term, Constant) and name in where
        )

    def _run(self, steps: Iterable[Push]) -> None:
        engine, recording = self.engine, True
        for batch, watermark in steps:
            results = self.recorder.push(batch, watermark, recording)
            # An interval counts when it ends, or else after the last push.
            asked = [one for one in self._asked(results) if not _is_open(one)]
            self.count += sum(not is_improbable(one, self.history.uncertainty) for one in asked)
            self.results += asked if recording else []
            recording = recording and self._make_room()
            if FOREVER > watermark >= self.history.enough and not self._lasts():
                self.until = min(self.until, watermark)
                break
        lasting = self._asked(engine.states())
        self.count += len(lasting)
        self.results += lasting
        self.results.sort(key=lambda result: result.instant)

    def _lasts(self) -> bool:
        """Whether an interval that held at the time asked about is still open."""
        return bool(self._asked(one for one in self.engine.states() if one.began <= self.question.focus))

    def _asked(self, results: Iterable[Result]) -> list[Result]:
        name, where = self.question.name, self.question.where
        own = [one for one in results if one.name == name]
        return [one for one in own if self._agrees(one)] if where else own

    def _agrees(self, result: Result) -> bool:
        if isinstance(result, Recognition):
            return has_values(result, self.question.where)
        assert isinstance(result, StateInterval)
        return self._fits(result.args)

    def _fits(self, args: list[Any]) -> bool:
        """Whether these arguments of a state are those asked about."""
        state, where = self.rules[0], self.question.where
        assert isinstance(state, m.State)
        return all(canonical(args[state.fields.index(name)]) == where[name] for name in where)

    def _observe(self, one: StateProbability) -> None:
        if (
            one.state == self.question.name
            and one.time <= self.question.focus
            and self._fits([*one.args, one.value])
        ):
            key = repr((one.args, one.value))
            best = self.chances.get(key, 0.0) if self.question.at is None else 0.0
            self.chances[key] = max(best, one.probability)

    def _make_room(self) -> bool:
        """Forget the older half of what is held, if that is too much. False once nothing later is of use."""
        horizon = self.recorder.horizon
        if horizon >= INFINITY or self.recorder.size() < MOST_EVENTS:
            return True
        watermark = self.engine.watermark
        middle = min(self.recorder.middle(), watermark - 4 * horizon)
        if self.question.focus - 2 * horizon <= middle:
            if watermark <= self.question.focus + 2 * horizon:
                return True
            self.until = min(self.until, watermark - self.engine.rules.delay)
            return False
        if middle > self.since + horizon:
            self.since = middle
            self.results = [result for result in self.results if result.instant >= middle]
            self.recorder.forget(middle)
        return True

    def notes(self, whole: bool = False) -> list[str]:
        """`whole` says that the answer did not need the events that were left out."""
        notes = [
            f"{name!r} was suspended: {why}"
            for name, why in self.engine.suspended.items()
            if HIDDEN not in name
        ]
        if self.history.known_from not in (None, self.history.since) and self.engine.rules.remembers:
            notes.append(
                "older events have been purged, so what they did to attributes, states and policies is unknown"
            )
        if not whole and (self.since > -FOREVER or self.until < FOREVER):
            span = self.phrases.span(self.since, self.until)
            notes.append(f"only the events {span} were examined; ask about another time to see others")
        return notes


def _makes(rule: m.Rule, type: str | None) -> bool:
    return rule.name == type or any(emit.type == type for body in rule.bodies() for emit in body.emits)


def _is_open(result: Result) -> bool:
    return isinstance(result, StateInterval) and result.ended is None
