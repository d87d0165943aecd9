"""Explains a hidden atom or a plan's goal: what moved its odds in one step, and by how much."""

from collections.abc import Iterator
from functools import cached_property
from math import isinf, log
from typing import TYPE_CHECKING

from chronicle.compiler import model as m
from chronicle.compiler.beliefs import NOBODY, Individual, Model, Plan
from chronicle.events.values import TRUE
from chronicle.explain.answer import Account, Statement, headed
from chronicle.explain.formulas import Head
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.phrases import with_values
from chronicle.hidden.filters import Observation
from chronicle.hidden.observing import Observer
from chronicle.hidden.plans import Attempts

if TYPE_CHECKING:
    from chronicle.hidden.logarithms import Array

_LEAST_SHIFT = 0.005  # of the log odds
_SURE = 1e-14


class BeliefExplainer:
    """Stands in for the explainer of the state's formula, which only reads the model's carrier."""

    def __init__(self, state: m.State, carrier: m.State, rerun: Rerun) -> None:
        assert carrier.model
        self.state = state
        self.carrier = carrier
        self.model = carrier.model
        self.rerun = rerun

    @cached_property
    def _observations(self) -> list[Observation]:
        history = self.rerun.history
        return Observer(history.rules, self.carrier, history.steps, history.decoder, history.budget).all()

    def _bearing_on(self, individual: Individual) -> list[Observation]:
        if isinstance(self.model, Model) and not self.model.independent:
            return self._observations
        return [
            one
            for one in self._observations
            if all(a in (None, b) for a, b in zip(one[3], individual, strict=True))
        ]

    def _individual(self, values: dict[str | None, object]) -> Individual:
        return tuple(values.get(name, NOBODY) for name in self.model.variables)

    def deciding_terms(self, head: Head, time: int, did: str, holds: bool) -> list[Statement]:
        individual = self._individual(dict(zip(self.state.fields, head, strict=False)))
        if isinstance(self.model, Plan):
            rows = self._of_plan(self.model, individual, time)
        else:
            rows = self._of_model(self.model, individual, head[-1], time // self.model.step - 1)
        return headed(rows, did)

    def misses(self, decided: int) -> Iterator[Account]:
        """For each value: at the time asked about, or else after the individual's last observation."""
        question, place = self.rerun.question, self.state.place
        if not set(filter(None, self.state.fields)) <= question.where.keys():
            return
        individual = self._individual(dict(question.where.items()))
        times = [
            one[0] for one in self._bearing_on(individual) if not self.state.fields or one[3] == individual
        ]
        if not (times := [time for time in times if time < decided]) and question.at is None:
            return
        time = times[-1] if question.at is None else min(question.at, decided - 1)
        when, whose = self.rerun.phrases.time(time), with_values(question.where, "for")
        for definition in self.state.definitions[: 1 if isinstance(self.model, Plan) else None]:
            value = getattr(definition.head[-1], "value", TRUE)
            head = (*(question.where.get(name or "") for name in self.state.fields), value)
            rows = self.deciding_terms(head, time, f"at {when}", False)
            rows[0].status = "failed"
            worth = "" if value == TRUE or isinstance(self.model, Plan) else f" as {value}"
            yield Account.of(place, "missed", f"Not likely enough{worth}{whose}", question.where, rows)

    def _of_plan(self, plan: Plan, key: Individual, time: int) -> list[Statement]:
        detail = "no attempt is under way"
        for last, _, attempt in Attempts(plan).follow(
            [one for one in self._bearing_on(key) if one[0] <= time]
        ):
            goals = ", ".join(f"{goal} {chance:.3g}" for goal, chance in attempt.goals(plan).items())
            detail = f"after the event at {self.rerun.phrases.time(last)}, "
            detail += (
                f"{goals}; the likeliest parse is {attempt.parse()}" if attempt.readings else "no goal fits"
            )
            if attempt.due is not None and attempt.due <= time:
                detail = f"the attempt ended at {self.rerun.phrases.time(attempt.due)}"
        return [Statement(plan.place.line, f"plan {plan.name}", "met", detail)]

    def _of_model(self, model: Model, individual: Individual, value: object, step: int) -> list[Statement]:
        """Each formula is left out of the step in turn, and each observation is turned round."""
        from chronicle.hidden.chains import Chains
        from chronicle.hidden.crowd import Crowd

        atom = next(
            at for at, atom in enumerate(model.atoms) if atom.name == self.state.name and not atom.seen
        )
        values = model.atoms[atom].values
        outcome = model.outcomes.index((atom, values.index(value) if value in values else 1))
        end, observations = (step + 1) * model.step, self._bearing_on(individual)
        tables = self.rerun.history.rules.tables
        beliefs = Chains(model) if model.independent else Crowd(model, model.population(tables))
        beliefs.advance([one for one in observations if one[0] < end], end)
        rows = [Statement(model.place.line, f"threshold {model.threshold:g}", "met")]
        span = f"the step from {self.rerun.phrases.time(end - model.step)}"
        if (trial := beliefs.trial([one for one in observations if one[0] == end], step, individual)) is None:
            rows[0].detail = f"it was not in the model in {span}: not yet seen, or forgotten"
            return rows
        (seen, chances), network = trial, beliefs.network
        if (actual := chances(network, seen)) is None:
            rows[0].detail = f"the hard formulas forbid what was seen in {span}, so it stayed as it was"
            return rows
        rows[0].detail = f"its probability was {actual[outcome]:.3g} in {span}"

        def weigh(line: int, statement: str, other: Array | None, fact: str, otherwise: str) -> None:
            if (
                other is not None
                and abs(shift := _log_odds(actual[outcome]) - _log_odds(other[outcome])) > _LEAST_SHIFT
            ):
                size = "settled it" if isinf(shift) else f"moved the log odds by {shift:+.2f}"
                rows.append(
                    Statement(line, statement, "met", f"{fact}{size}; {otherwise} {other[outcome]:.3g}")
                )

        for at, one in enumerate(model.atoms):
            if one.seen and (one.shared or not model.atoms[atom].shared):
                fact = "was seen, which " if seen >> at & 1 else "was not seen, which "
                weigh(
                    one.place.line,
                    one.place.one_line[:100],
                    chances(network, seen ^ 1 << at),
                    fact,
                    "otherwise",
                )
        for at, formula in enumerate(model.formulas):
            without = network.reweighted(
                [0 if other == at else weight for other, weight in enumerate(network.weights)]
            )
            weigh(formula.place.line, formula.text, chances(without, seen), "", "without it in this step,")
        return rows


def _log_odds(chance: float) -> float:
    return log(chance / (1 - chance)) if _SURE < chance < 1 - _SURE else float("inf") * (chance - 0.5)
