"""Every question against a sum over all worlds, and sampling against counting."""

import math
from pathlib import Path

import numpy as np
import pytest

import chronicle
from chronicle.hidden import InferenceError, counts, courses

from .worlds import STEP, Case, by_key, key

SAMPLES = Path(__file__).parents[2] / "docs" / "hidden"


@pytest.fixture(params=["courses", "counts"])
def method(request, monkeypatch):
    """A small case could use either, so each is made the only one."""
    if request.param == "courses":
        monkeypatch.setattr(counts, "MOST_CELLS", 0)
    else:
        monkeypatch.setattr(courses, "MOST_EXACT", 1)


def agrees(records, expected):
    assert all(record["exact"] for record in records)
    assert by_key(records) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_every_question_agrees_with_enumeration(seed, method):
    case = Case(seed)
    rules = chronicle.compile(case.text)

    def ask(**question):
        return chronicle.infer(rules, case.events, **question)

    if (hindsight := case.marginals(case.last)) is None:
        for question in ({}, {"hindsight": True}, {"most_likely": True}):
            with pytest.raises(InferenceError, match="hard formulas forbid"):
                ask(**question)
        return
    agrees(ask(hindsight=True), hindsight)
    steps = range(case.last + 1)
    agrees(ask(), {at: p for step in steps for at, p in case.marginals(step).items() if at[0] == step * STEP})

    worlds, weights = case.enumerated(case.last)
    course = {key(record)[:3]: record["value"] for record in ask(most_likely=True)}
    fits = [
        values == atom.values.index(course[step * STEP, atom.name, who])
        for (step, atom, who), values in worlds.items()
    ]
    assert weights[np.all(fits, axis=0)] == pytest.approx([weights.max()], abs=1e-9)

    chosen, terms, fits = list(worlds)[:: len(worlds) // 3 + 1], [], []
    for at, (step, atom, who) in enumerate(chosen):
        terms.append(
            f"{'not ' * (at == 1)}{atom.name}{f'[{who}]' if who else ''}:{atom.values[1]} at {step * STEP}"
        )
        fits.append((worlds[step, atom, who] == 1) != (at == 1))
    [joint] = ask(query=" and ".join(terms))
    chances = np.exp(weights - weights.max())
    assert joint["probability"] == pytest.approx(
        chances[np.all(fits, axis=0)].sum() / chances.sum(), abs=1e-9
    )


@pytest.mark.parametrize("seed", range(30, 42))
def test_prediction_agrees_with_enumeration(seed, method):
    case = Case(seed, steps=1 + seed % 2)
    ahead = 2 if len(case.unknowns(case.last, 2)) < 16 else 1
    if expected := case.marginals(case.last, ahead):
        records = chronicle.infer(chronicle.compile(case.text), case.events, ahead=ahead)
        agrees(records, {at: chance for at, chance in expected.items() if at[0] > case.last * STEP})


def coughs(people, days):
    """Groups of three who cough on the same days."""
    return [
        {
            "type": "symptom" if (day * (person // 3 + 2)) % 7 > 3 else "trip",
            "kind": "cough",
            "person": person,
            "time": day * 86400,
        }
        for day in range(days)
        for person in range(people)
    ]


@pytest.mark.parametrize("question", [{}, {"hindsight": True}])
def test_counting_many_agrees_with_listing_the_courses(question, monkeypatch):
    rules, events = chronicle.load(SAMPLES / "outbreak.crs"), coughs(9, 6)
    monkeypatch.setattr(counts, "MOST_CELLS", 0)
    listed = by_key(chronicle.infer(rules, events, **question))
    monkeypatch.undo()
    monkeypatch.setattr(courses, "MOST_EXACT", 1)
    agrees(chronicle.infer(rules, events, **question), listed)


def test_a_large_silent_population_is_exact():
    text = (SAMPLES / "outbreak.crs").read_text().replace("step 1d", "step 1d individuals ?p in town")
    rules = chronicle.compile(text, tables={"town": [{"person": at} for at in range(2000)]})
    records = chronicle.infer(rules, coughs(3, 4))
    assert len(records) == 4 * 2001
    assert all(record["exact"] and 0 <= record["probability"] <= 1 for record in records)


def test_particles_are_within_three_standard_errors(monkeypatch):
    rules, events = chronicle.load(SAMPLES / "outbreak.crs"), coughs(6, 40)
    exact = by_key(chronicle.infer(rules, events))
    monkeypatch.setattr(counts, "MOST_CELLS", 0)
    records = chronicle.infer(rules, events)
    sampled = [record for record in records if not record["exact"]]
    errors = [abs(one["probability"] - exact[key(one)]) / one["standard_error"] for one in sampled]
    assert len(errors) > 150
    assert max(errors) < 3
    assert max(one["standard_error"] for one in sampled) < 0.01
    assert records == chronicle.infer(rules, events[::-1])


def test_a_shared_atom_that_never_changes_survives_any_evidence(monkeypatch):
    rules = chronicle.compile("""model m { step 1
      hidden world in {unknown, rare, usual}  hidden storm  hidden wet[?p]
      seen up[?p] = up[p=?p]  seen down[?p] = down[p=?p]
      weight hard : not world:unknown
      weight hard : previous world:rare -> world:rare   weight hard : previous world:usual -> world:usual
      weight 1 : storm and previous wet[?p] -> wet[?p]
      weight 3 : down[?p] -> world:usual   weight 3 : up[?p] -> world:rare }""")
    events = [{"type": "down" if at < 20 else "up", "p": 1, "time": at} for at in range(41)]
    monkeypatch.setattr(counts, "MOST_CELLS", 0)
    last = [one for one in chronicle.infer(rules, events) if one["value"] == "rare"][-1]
    assert not last["exact"]
    assert last["probability"] == pytest.approx(1 / (1 + math.exp(-3)), abs=0.01)
