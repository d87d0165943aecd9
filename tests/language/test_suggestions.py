import pytest

import chronicle
from chronicle.language.diagnostics import closest


@pytest.mark.parametrize("name", ["trunc", "upper", "sin", "second", "split", "concat", "mode", "power"])
def test_a_missing_function_is_not_taken_for_an_unrelated_one(name):
    with pytest.raises(chronicle.RuleError, match=f"function '{name}'") as caught:
        chronicle.compile(f"chronicle c {{ event(a[x=?x], T) {name}(?x) > 1 }}")
    assert "did you mean" not in str(caught.value)


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("lwoer", "lower"),
        ("usr", "user"),
        ("TO", "T0"),
        ("user", "username"),
        ("starts_with", "startswith"),
    ],
)
def test_a_slip_is_recognized(word, name):
    assert closest(word, [name, "other"]) == name


@pytest.mark.parametrize(
    ("word", "name"), [("logout", "login"), ("unlock", "lock"), ("inactive", "active"), ("4625", "4624")]
)
def test_another_word_is_no_slip(word, name):
    assert closest(word, [name]) is None
