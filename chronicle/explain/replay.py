"""Runs the engine over the history once, and records what one rule saw."""

from dataclasses import replace
from typing import Any

from chronicle.batch.hints import fields_read
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import Engine, Recognition, Result, StateInterval, engine_for
from chronicle.engine.states.stage import StateStage
from chronicle.engine.uncertain.states import UncertainState
from chronicle.events.time import FOREVER, INFINITY
from chronicle.events.values import canonical
from chronicle.explain.doubts import is_improbable
from chronicle.explain.question import History, Question, Values, named
from chronicle.explain.trial.recording import Recording
from chronicle.explain.trial.terms import Terms
from chronicle.explain.witness import follow, unhidden, witness_of
from chronicle.explain.words.phrases import Phrases
from chronicle.language.syntax import Constant, Term, Variable

MOST_EVENTS = 2_000_000  # that are held at once; past that, those nearest the time asked about stay


class Replay:
    def __init__(self, history: History, question: Question) -> None:
        self.history = history
        self.question = question
        self.rules = named(history.rules, question.name)
        bodies = {body: witness_of(body, rule) for rule in self.rules for body in rule.bodies()}
        needed = history.rules.only(self.rules)
        shown = [unhidden(rule) if rule in self.rules else rule for rule in needed.ordered]
        shown += [witness for body, witness in bodies.items() if witness is not body]
        self.engine = _engine(replace(needed, ordered=shown), history)
        context = self.engine.context
        self.recordings = [
            Recording(body, witness, context, self.where_in(body.head), history.known_from)
            for body, witness in bodies.items()
        ]
        self.terms = Terms(
            [one for rule in self.rules if isinstance(rule, m.State) for one in rule.literals()], context
        )
        self.since, self.until = history.since, FOREVER
        self.count = 0
        self.results: list[Result] = []  # those that the question is about
        self.chances: dict[str, float] = {}  # of each value of an uncertain state: then, or else at best
        for stage in self.engine.stages:
            if isinstance(stage, UncertainState) and stage.name == question.name:
                stage.observer = self._observe
        if history.snapshots:
            self._resume()
        self._run(needed.types)
        doubted = [history.uncertainty.field] if history.uncertainty else []
        self.phrases = Phrases(history.rules.unit, context.dated, fields_read(needed) + doubted)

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

    def _resume(self) -> None:
        """Bring the witnesses and recordings to where the snapshots have left the rule's own parts."""
        stages = [stage for stage in self.engine.stages if not stage.suspended]
        matchers = {matcher.chronicle: matcher for stage in stages for matcher in stage.matchers}
        bodies = [body for stage in stages for body in stage.rule.bodies()]
        matchers |= {body: matchers[body.shortcut] for body in bodies if body.shortcut in matchers}
        for one in [one for one in self.recordings if one.written in matchers]:
            if one.body is not one.written:
                follow(matchers[one.body], matchers[one.written], self.engine.watermark)
            one.resume(matchers[one.written])
        for stage in stages:
            if isinstance(stage, StateStage) and stage.name == self.question.name:
                self.terms.resume(stage)

    def _run(self, types: frozenset[str] | None) -> None:
        engine, recording = self.engine, True
        for batch, watermark in self.history.steps(types):
            results = engine.push(batch, watermark)
            asked = self._asked(results)
            self.count += sum(not is_improbable(one, self.history.uncertainty) for one in asked)
            self.results += asked if recording else []
            self.terms.take(engine.watermark)
            for one in self.recordings:
                one.take(results, engine.watermark, recording)
            recording = recording and self._make_room()
            if FOREVER > watermark >= self.history.enough and not self._lasts():
                self.until = min(self.until, watermark)
                break
        lasting = self._asked([*engine.states()], lasting=True)
        self.count += len(lasting)
        self.results += lasting
        self.results.sort(key=lambda result: result.instant)
        for one in self.recordings:
            one.close(engine.watermark, self.since, self.until)

    def _lasts(self) -> bool:
        """Whether an interval that held at the time asked about is still open."""
        lasting = [one for one in self.engine.states() if one.began <= self.question.focus]
        return bool(self._asked([*lasting], lasting=True))

    def _asked(self, results: list[Result], lasting: bool = False) -> list[Result]:
        name, where, rule = self.question.name, self.question.where, self.rules[0]
        results = [result for result in results if result.name == name]
        if isinstance(rule, m.State):
            return [
                one
                for one in results
                if isinstance(one, StateInterval)
                and (lasting or one.ended is not None)
                and self._fits(one.args)
            ]
        return (
            [one for one in results if isinstance(one, Recognition) and has(one, where)] if where else results
        )

    def _fits(self, args: list[Any]) -> bool:
        """Whether these arguments of a state are those asked about."""
        state, where = self.rules[0], self.question.where
        assert isinstance(state, m.State)
        return all(canonical(args[state.fields.index(name)]) == where[name] for name in where)

    def _observe(self, name: str, head: list[Any], time: int, probability: float) -> None:
        if time <= self.question.focus and self._fits(head):
            best = self.chances.get(repr(head), 0.0) if self.question.at is None else 0.0
            self.chances[repr(head)] = max(best, probability)

    def _make_room(self) -> bool:
        """Forget the older half of what is held, if that is too much. False once nothing later is of use."""
        horizon = max([one.body.horizon for one in self.recordings], default=0)
        if horizon >= INFINITY or sum(one.size() for one in self.recordings) < MOST_EVENTS:
            return True
        watermark = self.engine.watermark
        middle = min(max(one.middle() for one in self.recordings), watermark - 4 * horizon)
        if self.question.focus - 2 * horizon <= middle:
            if watermark <= self.question.focus + 2 * horizon:
                return True
            self.until = min(self.until, watermark - self.engine.rules.delay)
            return False
        if middle > self.since + horizon:
            self.since = middle
            self.results = [result for result in self.results if result.instant >= middle]
            for one in self.recordings:
                one.forget(middle)
        return True

    def notes(self, whole: bool = False) -> list[str]:
        """`whole` says that the answer did not need the events that were left out."""
        notes = [
            f"{name!r} was suspended: {why}" for name, why in self.engine.suspended.items() if "#" not in name
        ]
        if self.history.known_from not in (None, self.history.since) and self.engine.rules.remembers:
            notes.append(
                "older events have been purged, so what they did to attributes, states and policies is unknown"
            )
        if not whole and (self.since > -FOREVER or self.until < FOREVER):
            span = self.phrases.span(self.since, self.until)
            notes.append(f"only the events {span} were examined; ask about another time to see others")
        return notes


def has(recognition: Recognition, where: Values) -> bool:
    slots = recognition.form.slots
    return all(name in slots and recognition.values[slots[name]] == where[name] for name in where)


def _engine(rules: Rules, history: History) -> Engine:
    uncertainty = history.uncertainty and replace(history.uncertainty, revealing=True)
    options = (
        history.decoder,
        history.budget,
        None,
        history.snapshots,
        history.known_from,
        history.longest_gap,
    )
    return engine_for(uncertainty, rules, *options)
