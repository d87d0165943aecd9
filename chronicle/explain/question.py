"""What is asked, and the history that it is asked of."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import LONGEST_GAP, Budget, Snapshot, Uncertainty
from chronicle.engine.inspect import Values
from chronicle.events.decoder import Decoder
from chronicle.events.time import FOREVER
from chronicle.events.values import canonical
from chronicle.explain.selection import Selection, Steps
from chronicle.language.diagnostics import did_you_mean
from chronicle.language.syntax import Variable


class QuestionError(ValueError):
    """The question names a rule or a variable that there is not."""


@dataclass
class Question:
    name: str
    where: Values = field(default_factory=dict)
    at: int | None = None
    # How many recognitions to show, and how many misses.
    limit: int = 3

    @property
    def focus(self) -> int:
        return FOREVER if self.at is None else self.at


@dataclass
class History:
    """Events that can be gone through again. `steps` gives each batch of some types, with its watermark."""

    rules: Rules
    decoder: Decoder
    steps: Steps
    # The types of event to suggest for a misspelt one. `steps` may fill this as it runs.
    types: Collection[str]
    budget: Budget = field(default_factory=Budget)
    uncertainty: Uncertainty | None = None
    known_from: int | None = None
    # `steps` may leave out the events before this time.
    since: int = -FOREVER
    # Events from this time on are needed only to see an interval end.
    enough: int = FOREVER
    # The engine's state before the first of the `steps`.
    snapshots: Sequence[Snapshot] = ()
    longest_gap: int = LONGEST_GAP
    _selections: list[Selection] = field(default_factory=list, init=False)

    def selection(self, question: Question) -> Selection | None:
        """The events of the key that is asked about, if one is. Uncertain events tie all keys together."""
        if self.uncertainty or not question.where:
            return None
        asked = named(self.rules, question.name)
        wanted = Selection.of(self.steps, self.rules.only(asked), asked, question.where)
        if wanted and not any(one.covers(wanted) for one in self._selections):
            self._selections.append(wanted)
        return wanted and next(one for one in self._selections if one.covers(wanted))


def ask(rules: Rules, name: str | None, where: Mapping[str, object], at: int | None, limit: int) -> Question:
    """`where` may name a variable, a field that the rule reads into one, or the place of an argument."""
    if limit < 1:
        raise QuestionError("the limit is at least 1")
    if name is None and len(rules.names) == 1:
        name = rules.names[0]
    if name is None or name not in rules.names:
        choice = f"the rules are {', '.join(rules.names[:30]) or 'empty'}{', ...' * (len(rules.names) > 30)}"
        problem = "name the chronicle" if name is None else f"there is no chronicle or state {name!r}"
        raise QuestionError(f"{problem}; {did_you_mean(name or '', rules.names, choice)}")
    known = _variables(named(rules, name))
    constant = {str(at) for at, one in enumerate(m.argument_names(named(rules, name)[0]), 1) if one is None}
    values = {}
    for word, value in where.items():
        if word in constant:
            continue
        if (variable := known.get(word.removeprefix("?"))) is None:
            choice = f"it has {', '.join(f'?{one}' for one in dict.fromkeys(known.values())) or 'none'}"
            raise QuestionError(f"{name!r} has no variable ?{word}; {did_you_mean(word, known, choice)}")
        values[variable] = canonical(value)
    return Question(name, values, at, limit)


def named(rules: Rules, name: str) -> list[m.Rule]:
    return [rule for rule in rules.ordered if rule.name == name]


def resumable_from(rules: Rules, name: str, snapshots: Sequence[Snapshot]) -> int:
    """The time from which a history that starts with these snapshots has all the rule's results.

    It is FOREVER for a rule that the snapshots lack, and for those whose past they do not record: how an episode of
    `merge` began, what a state that reads itself has completed, and what a model saw.
    """
    asked = named(rules, name)
    saved = {fingerprint for snapshot in snapshots for fingerprint in snapshot["rules"]}
    if (
        any(body.merge or body.recursive for rule in asked for body in rule.bodies())
        or any(isinstance(rule, m.State) and (rule.model or rule.inferred_by) for rule in asked)
        or any(rule.fingerprint not in saved for rule in rules.only(asked).ordered)
    ):
        return FOREVER
    latest: int = max(one["stream"][1] for one in snapshots)
    return max(latest + (latest > -FOREVER), *(int(one["watermark"]) for one in snapshots))


def _variables(rules: list[m.Rule]) -> dict[str, str]:
    """The variable that each usable word stands for."""
    own = [name for rule in rules for name in variables_of(rule)]
    sides = [side for rule in rules for pattern in rule.patterns() for side in pattern.sides]
    by_field = {
        field.name: term.name
        for side in reversed(sides)
        for field, term in side.slots
        if field.name and isinstance(term, Variable) and term.name in own
    }
    by_place = {str(at): name for at, name in enumerate(m.argument_names(rules[0]), 1) if name}
    return (
        {name: name for name in own}
        | by_place
        | {word: name for word, name in by_field.items() if word not in own}
    )


def variables_of(rule: m.Rule) -> list[str]:
    if isinstance(rule, m.State):
        return [name for name in rule.fields if name]
    return rule.bodies()[0].variables
