"""Faulty models, plans and questions."""

import pytest

import chronicle
from chronicle.hidden import InferenceError

BASE = "step 1 hidden a[?p] seen x[?p] = x[p=?p]"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model m { hidden a seen x = x }", "needs a step"),
        ("model m { step 1 hidden a }", "needs a `hidden` atom and a `seen` one"),
        (f"model m {{ {BASE} hidden b[?p, ?q] }}", "'b' has other variables"),
        (f"model m {{ {BASE} weight 1: a[?q] }}", "'a' has other arguments"),
        (f"model m {{ {BASE} weight 1: aa[?p] }}", "no atom 'aa'"),
        (f"model m {{ {BASE} weight heavy: a[?p] }}", "a weight is `hard`"),
        (f"model m {{ {BASE} hidden b in {{u, v}} weight 1: b }}", "needs a value"),
        (f"model m {{ {BASE} seen y[?p] = y }}", "lacks ?p"),
        (f"model m {{ {BASE} threshold 2 }}", "is a probability"),
        (f"model m {{ {BASE} {' '.join(f'hidden b{at}[?p]' for at in range(8))} }}", "512 combinations"),
        (f"model m {{ {BASE} }} state a[?p] = x[?p]", "'a' is declared twice"),
        ("state s { initiated weight 1 { event(a, T) } }", "needs a step"),
        ("plan p { goal a 0.5 = x  goal b 0.2 = y }", "must add up to 1"),
        ("plan p { goal a = a, x }", "never comes to an event"),
        ("plan p[?u] { goal a = fnd  find = x[?u] }", "lacks ?u"),
    ],
)
def test_a_faulty_declaration(text, words):
    with pytest.raises(chronicle.RuleError) as error:
        chronicle.compile(text)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"query": "a[k]"}, "write a query as in"),
        ({"query": "a at 0"}, "has 1 argument, not 0"),
        ({"query": "a[k] at 9"}, "after the last event"),
        ({"query": "a[j] at 0"}, "does not have then"),
        ({"hindsight": True, "ahead": 1}, "ask for one of"),
        ({"ahead": 10**9}, "take a longer step"),
        ({"only": "n"}, "there is no model"),
    ],
)
def test_a_faulty_question(question, words):
    with pytest.raises(InferenceError, match=words):
        chronicle.infer(
            chronicle.compile(f"model m {{ {BASE} }}"), [{"type": "x", "p": "k", "time": 0}], **question
        )
