"""The reading options, as Python takes them and as its messages name them."""

import pytest

import chronicle
from chronicle.events.advice import in_keywords
from chronicle.events.options import READING_OPTIONS
from chronicle.explain import explain

RULES = chronicle.compile("chronicle c { event(a, T) }")


@pytest.mark.parametrize(
    "call",
    [
        lambda events: chronicle.recognize(RULES, events),
        lambda events: explain(RULES, events),
        lambda events: chronicle.Recognizer(RULES).feed(events),
    ],
)
def test_an_error_names_keyword_arguments(call):
    with pytest.raises(chronicle.EventError, match=r"name its field with type_field=, or .* with type= "):
        call([{"time": 1}])


def test_a_warning_names_keyword_arguments():
    with pytest.warns(UserWarning, match="say time_format='excel'"):
        chronicle.recognize(RULES, [{"time": 45000.5, "type": "a"}, {"time": 45001.25, "type": "a"}])


def test_every_option_is_respelled_and_nothing_else():
    for name in READING_OPTIONS:
        assert in_keywords(f"(--{name.replace('_', '-')} 'x')") == f"({name}='x')"
    assert in_keywords("cannot read '--type' or --typed") == "cannot read '--type' or --typed"


def test_a_path_has_options_of_its_own(tmp_path):
    (path := tmp_path / "a.csv").write_text("At,n\n2026-05-04 12:00,1\n")
    sources = [
        f"{path}#type=a&time_field=At&timezone=Europe/Paris",
        [{"time": "2026-05-04 11:00", "type": "a"}],
    ]
    found = chronicle.recognize(RULES, sources)
    assert [one.time for one in found] == ["2026-05-04T10:00:00Z", "2026-05-04T11:00:00Z"]
    with pytest.raises(chronicle.EventError, match="must be those of all files"):
        chronicle.recognize(chronicle.compile("chronicle c { event(a[d=?d], T) time(?d) > 0 }"), sources)
