"""What `chronicle infer`, `chronicle.infer` and the service's `/infer` ask."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.beliefs import Model, Plan
from chronicle.events.event import Record
from chronicle.events.values import printed
from chronicle.hidden.filters import InferenceError
from chronicle.hidden.observing import Observer
from chronicle.hidden.queries import terms_of
from chronicle.language.diagnostics import did_you_mean


@dataclass(frozen=True)
class Inquiry:
    """With none of the first four, it asks for filtering."""

    hindsight: bool = False
    ahead: int = 0
    most_likely: bool = False
    query: str | None = None
    only: str | None = None  # a model, a weighted state or a plan

    def __post_init__(self) -> None:
        if self.ahead < 0:
            raise InferenceError("the steps ahead are 0 or more")
        if self._kinds > 1:
            raise InferenceError("ask for one of hindsight, steps ahead, the most likely course and a query")

    @property
    def _kinds(self) -> int:
        return sum(map(bool, (self.hindsight, self.ahead, self.most_likely, self.query is not None)))

    def answer(
        self,
        rules: Rules,
        observer_for: Callable[[m.State], Observer],
        time_of: Callable[[str], int],
        notes: list[str],
    ) -> Iterator[Record]:
        """One model after another, each in order of time."""
        chosen = self._chosen(rules)
        # Only rules that have a model are sure to have NumPy.
        from chronicle.hidden.answers import ModelAnswers, plan_records
        from chronicle.hidden.unrolled import Impossible

        models = [model for model in chosen if isinstance(model, Model)]
        terms = [] if self.query is None else terms_of(self.query, models, time_of)
        for model in [terms[0].model] if terms else chosen:
            observer = observer_for(chosen[model])
            if isinstance(model, Plan):
                yield from plan_records(model, observer)
                continue
            answers = ModelAnswers(model, observer)
            try:
                if terms or self.most_likely:
                    yield from answers.query(terms) if terms else answers.most_likely()
                else:
                    yield from answers.hindsight(self.ahead) if self._kinds else answers.filtering()
            except Impossible as error:
                whose = f" of {printed(error.individual)}" if error.individual else ""
                when = observer.time(error.step * model.step)
                raise InferenceError(f"in '{model.name}', {error}{whose} in the step from {when}") from None
            notes += answers.roster.notes()
            notes += [] if answers.roster.started else [f"'{model.name}' saw nothing in these events"]

    def _chosen(self, rules: Rules) -> dict[Model | Plan, m.State]:
        known = {state.model: state for state in rules.models if state.model}
        if not (names := [model.name for model in known]):
            raise InferenceError("the rules have no model, weighted state or plan")
        if self.only is not None and self.only not in names:
            fix = did_you_mean(self.only, names, f"there are {', '.join(names)}")
            raise InferenceError(f"there is no model, weighted state or plan {self.only!r}; {fix}")
        chosen = {model: state for model, state in known.items() if self.only in (None, model.name)}
        if self._kinds and not (chosen := {one: chosen[one] for one in chosen if isinstance(one, Model)}):
            raise InferenceError("a plan is followed event by event; only a model answers other questions")
        return chosen
