"""`chronicle learn --weights`: fits every model that the labels name, and writes the weights back into the rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from statistics import fmean
from typing import Any
from zlib import crc32

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.beliefs import Individual, Model
from chronicle.events.error import counted
from chronicle.extras import need
from chronicle.hidden.filters import InferenceError, Observation
from chronicle.hidden.observing import Observer, source_of
from chronicle.language.diagnostics import Place
from chronicle.learn.inputs import Labelled
from chronicle.learn.labels import key_fields
from chronicle.readers import Stream

_HELD_OUT = 4  # one individual in so many
_GOOD = 0.95  # an F1 for which no second way of fitting is tried

type Labels = dict[Individual | None, list[tuple[int, int, int, int]]]


@dataclass
class Weights:
    text: str  # the rules, with the learnt weights
    # For each labelled atom, its F1 and Brier score over the steps of the individuals that were held out.
    scores: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def learn_weights(
    rules: Rules, events: Any, labels: Any, key: Sequence[str] | None = None, **options: Any
) -> Weights:
    """`labels` are episodes of hidden atoms, as for `chronicle.learn.learn`. The rules are those of one file."""
    need("hidden", "numpy", "scipy")
    if len(rules.files) != 1:
        raise InferenceError("weights are written back into one file; give that, not a folder")
    stream = Stream.of(events, rules.unit, rules=rules, **options)
    given = Labelled(stream, labels, None, key, True, rules)
    learnt, written = Weights("", notes=given.notes), dict[int, tuple[Place, float]]()
    for carrier in rules.models:
        if isinstance(model := carrier.model, Model) and (own := _labels_of(model, rules, given)):
            observer = Observer(rules, carrier, source_of(rules, stream), stream.decoder)
            for formula, weight in zip(model.formulas, _learn(model, observer, own, learnt), strict=True):
                if formula.written and isfinite(weight):
                    written[formula.written.start] = formula.written, weight
    if not written:
        raise InferenceError("no label names a hidden atom or a weighted state that has a weight to learn")
    learnt.text = next(iter(written.values()))[0].source
    for _, (place, weight) in sorted(written.items(), reverse=True):
        learnt.text = f"{learnt.text[: place.start]}{round(weight, 3) + 0:g}{learnt.text[place.end :]}"
    learnt.notes += stream.notes()
    return learnt


def _labels_of(model: Model, rules: Rules, given: Labelled) -> Labels:
    labels: Labels = defaultdict(list)
    hidden = {atom.name: at for at, atom in enumerate(model.atoms) if not atom.seen}
    for concept, episodes in given.labels.items():
        if (at := hidden.get(concept.name)) is None:
            continue
        atom, columns = model.atoms[at], given.keys[concept.name]
        state = next(state for state in rules.states if state.name == atom.name)
        if concept.value not in atom.values and concept.value != getattr(
            state.definitions[0].head[-1], "value", None
        ):
            raise InferenceError(
                f"{atom.name!r} is labelled {concept.value}, and can be {', '.join(map(str, atom.values))}"
            )
        value = atom.values.index(concept.value) if concept.value in atom.values else 1
        order = [] if atom.shared else _order(model, state.reads[0], columns, atom.name)
        for episode in episodes:
            whose = None if atom.shared else tuple(episode.key[place] for place in order)
            labels[whose].append((at, value, episode.start, episode.end))
    return labels


def _order(model: Model, carrier: m.Rule, columns: Sequence[str], name: str) -> list[int]:
    """Which of the labels' columns gives each variable: by its name or its field's, or else by position."""
    if len(columns) != len(model.variables):
        wanted = ", ".join(f"?{one}" for one in model.variables) or "no variable"
        raise InferenceError(
            f"the labels of {name!r} have the key ({', '.join(columns)}), and it has {wanted}; use --key"
        )
    lower = [column.lower() for column in columns]
    for names in (model.variables, key_fields(carrier)[:-1]):
        if sorted(own := [str(one).lower() for one in names]) == sorted(set(lower)):
            return [lower.index(one) for one in own]
    return list(range(len(columns)))


def _learn(model: Model, observer: Observer, labels: Labels, learnt: Weights) -> list[float]:
    """Fit to most individuals and score the rest; then fit to all."""
    from chronicle.hidden.fitting import fit
    from chronicle.hidden.scoring import scores

    observations, population = observer.all(), model.population(observer.rules.tables)
    shared = {block for block, source in enumerate(model.sources) if model.atoms[source.atom].shared}
    named = {one[3] for one in observations if one[2] not in shared and None not in one[3]}
    everyone = set(population) if model.table else named
    if strays := len(labels.keys() - everyone - {None}):
        if not labels.keys() & {*everyone, None}:
            raise InferenceError(
                f"no label is of an individual that '{model.name}' sees; name the key with --key"
            )
        learnt.notes.append(f"left out the labels of {counted(strays, 'key')} that '{model.name}' never sees")
    # Those with labels first, so that both parts get their share.
    dealt = sorted(everyone, key=lambda one: (one not in labels, crc32(repr(one).encode()), repr(one)))
    held = set(dealt[_HELD_OUT - 1 :: _HELD_OUT])

    def part(members: set[Individual]) -> tuple[list[Observation], list[Individual], int, Labels]:
        own = [one for one in observations if one[3] in members or one[3] not in named]
        return own, [one for one in population if one in members], observer.last_step, labels

    def f1(weights: list[float]) -> float:
        return fmean([one["f1"] for one in scores(model, weights, *rest)] or [1])

    rest, by_step = part(everyone - held), False
    if held:
        written, trained = [one.weight for one in model.formulas], fit(model, *rest)
        if (first := f1(trained)) < _GOOD and not any(atom.shared for atom in model.atoms):
            by_step = f1(other := fit(model, *rest, by_step=True)) > first
            trained = other if by_step else trained
        for before, after in zip(
            *(scores(model, one, *part(held)) for one in (written, trained)), strict=True
        ):
            learnt.scores.append(after | {"keys": len(held), "written": before})
            learnt.notes.append(
                f"{after['hidden']}, on {counted(len(held), 'key')} held out: F1 {after['f1']:.3f} and Brier score "
                f"{after['brier']:.4f}; with the weights as written, {before['f1']:.3f} and {before['brier']:.4f}"
            )
    else:
        learnt.notes.append(f"'{model.name}' has too few keys to hold any out")
    return fit(model, *part(everyone), by_step=by_step)
