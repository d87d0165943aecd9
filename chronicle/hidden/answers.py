"""Answers each kind of question about a model or a plan, as records."""

from collections.abc import Iterable, Iterator

import numpy as np

from chronicle.compiler.beliefs import Individual, Model, Plan
from chronicle.events.event import Record
from chronicle.events.values import printed
from chronicle.hidden.courses import ISLANDS, PARTICLES, estimate
from chronicle.hidden.crowd import Belief
from chronicle.hidden.filters import InferenceError
from chronicle.hidden.hindsight import chance_of, posterior
from chronicle.hidden.likeliest import likeliest
from chronicle.hidden.logarithms import Array
from chronicle.hidden.network import Clamp, Network
from chronicle.hidden.observing import Observer
from chronicle.hidden.plans import Attempts
from chronicle.hidden.queries import Term
from chronicle.hidden.roster import Mark, Roster, marks_of
from chronicle.hidden.unrolled import MOST_STEPS, Impossible, Unrolled, unroll

_NEXT_EVENTS = 3


class ModelAnswers:
    def __init__(self, model: Model, observer: Observer) -> None:
        self.model = model
        self.observer = observer
        self.network = Network(model)
        self.roster = Roster(model, model.population(observer.rules.tables))
        self._outcomes = [
            (number, model.atoms[atom], value) for number, (atom, value) in enumerate(model.outcomes)
        ]

    def filtering(self) -> Iterator[Record]:
        belief = Belief(self.network)
        for step, marks in self._steps():
            shared, seen = self.roster.call(step, marks)
            if self.roster.started:
                marginals = belief.advance(self.network, step, shared, belief.regroup(self.network, seen)[1])
                if marginals is None:
                    raise Impossible(step)
                members = [(one, belief.group_of[one]) for one in sorted(belief.group_of, key=repr)]
                yield from self._records(step, marginals.situations, marginals.conditions, members)

    def _steps(self) -> Iterator[tuple[int, dict[Individual | None, Mark]]]:
        """From the first observation through the last event."""
        taken: int | None = None

        def quiet(until: int) -> Iterator[tuple[int, dict[Individual | None, Mark]]]:
            if taken is not None and until - taken > MOST_STEPS:
                raise InferenceError(
                    f"{until - taken:,} steps in a row have no observation; take a longer step"
                )
            return ((step, {}) for step in range(until if taken is None else taken + 1, until))

        for observations in self.observer:
            for step, marks in marks_of(self.model, observations, self.roster.last_seen).items():
                yield from quiet(step)
                yield (taken := step), marks
        yield from quiet(self.observer.last_step + 1)

    def _unrolled(self, ahead: int = 0, named: Iterable[Individual | None] = ()) -> Unrolled:
        observations, marks = self.observer.all(), {one: at for at, one in enumerate(named)}
        return unroll(self.network, observations, self.roster, self.observer.last_step, ahead, marks.get)

    def _members(
        self, unrolled: Unrolled, start: int = 0
    ) -> Iterator[tuple[int, list[tuple[Individual, int]]]]:
        """For each step, who is in it, and in which group."""
        everyone = sorted(
            ((one, at) for at, group in enumerate(unrolled.groups) for one in group),
            key=lambda pair: repr(pair[0]),
        )
        for step, present in enumerate(unrolled.present[start:].tolist(), start):
            yield step, [pair for pair in everyone if present[pair[1]]]

    def hindsight(self, ahead: int = 0) -> Iterator[Record]:
        """With `ahead`, only the steps past the last."""
        if unrolled := self._unrolled(ahead):
            found = posterior(unrolled)
            for step, members in self._members(unrolled, len(unrolled) - ahead if ahead else 0):
                chances = found.situations[:, step], found.conditions[:, step]
                yield from self._records(unrolled.first + step, *chances, members, found.samples[step])

    def _records(
        self,
        step: int,
        situations: Array,
        conditions: Array,
        members: list[tuple[Individual, int]],
        samples: int = ISLANDS * PARTICLES,
    ) -> Iterator[Record]:
        time, network = self.observer.time(step * self.model.step), self.network
        shared = estimate(situations[:, None] @ network.shared_outcomes, samples)
        own = estimate(conditions @ network.own_outcomes, samples)
        for number, atom, value in self._outcomes:
            chances, errors = shared if atom.shared else own
            shown, column = printed(atom.values[value]), chances[:, number].tolist()
            for one, group in [((), 0)] if atom.shared else members:
                record = {"hidden": atom.name, "args": printed(one), "value": shown, "time": time}
                record["probability"], record["exact"] = column[group], errors is None
                if errors is not None:
                    record["standard_error"] = float(errors[group, number])
                yield record

    def most_likely(self) -> Iterator[Record]:
        if not (unrolled := self._unrolled()):
            return
        situations, conditions, exact = likeliest(unrolled)
        for step, members in self._members(unrolled):
            time = self.observer.time((unrolled.first + step) * self.model.step)
            for at, atom in enumerate(self.model.atoms):
                for one, group in () if atom.seen else [((), 0)] if atom.shared else members:
                    case = situations[step] if atom.shared else conditions[step, group]
                    value = printed(atom.values[self.network.values_of(at)[case]])
                    yield {
                        "hidden": atom.name,
                        "args": printed(one),
                        "value": value,
                        "time": time,
                        "exact": exact,
                    }

    def query(self, terms: list[Term]) -> Iterator[Record]:
        unrolled = self._unrolled(named=[term.individual for term in terms])
        clamped, groups = unrolled.copy(), {group[0]: at for at, group in enumerate(unrolled.groups)}
        for term in terms:
            step = term.time // self.model.step - unrolled.first
            if not 0 <= step < len(unrolled):
                raise InferenceError(
                    f"{term.text!r} lies before the first observation, or after the last event"
                )
            group = None if term.individual is None else groups.get(term.individual, -1)
            if group is not None and (group < 0 or not unrolled.present[step, group]):
                raise InferenceError(
                    f"{term.text!r} is about an individual that the model does not have then"
                )
            clamped.clamp(group, np.array([step]), Clamp(term.atom, term.value, denied=term.denied))
        chance, error = estimate(chance_of(clamped, unrolled))
        record = {
            "query": " and ".join(term.text for term in terms),
            "probability": float(chance),
            "exact": error is None,
        }
        yield record if error is None else record | {"standard_error": float(error)}


def plan_records(plan: Plan, observer: Observer) -> Iterator[Record]:
    attempts = Attempts(plan)
    for observations in observer:
        for time, key, attempt in attempts.follow(observations):
            head = {"plan": plan.name, "args": printed(key)}
            common: Record = {"exact": attempt.exact, "next": [], "parse": None}
            if attempt.readings:
                following = list(attempts.next_events(attempt).items())[:_NEXT_EVENTS]
                common["next"] = [{"event": event, "probability": chance} for event, chance in following]
                common["parse"] = attempt.parse()
            for goal, chance in attempt.goals(plan).items() if attempt.readings else [(None, 1.0)]:
                yield (
                    head
                    | {"goal": goal, "time": observer.time(time), "probability": min(chance, 1.0)}
                    | common
                )
