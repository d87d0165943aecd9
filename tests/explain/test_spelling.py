"""A slip in an event of the key asked about is in the headline, and ordinary events are not."""

import pytest

import chronicle
from chronicle.explain import explain

from .test_words import why

RULES = """
chronicle hot[?p] { event(started[pump=?p], T) event(reading[pump=?p, celsius=?c] where ?c > 90, U) U - T in [0, 60] }
state warm[?p] = reading[pump=?p].celsius > 90 for 5
"""
ORDINARY = """1 started[pump=north4]; 2 reading[pump=north4, celsius=50]; 3 started[pump=north5];
  4 reading[pump=north5, celsius=95]; 5 reading_failed[pump=north4]; 6 reading[pump=north5, celcius=1]"""


@pytest.mark.parametrize("name", ["hot", "warm"])
@pytest.mark.parametrize(
    ("slip", "told"),
    [
        ("reading[pump=north4, celcius=95]", "`reading` at 9 has `celcius`, not `celsius`"),
        ("reading[pmup=north4, celsius=95]", "`reading` at 9 has `pmup`, not `pump`"),
        ("raeding[pump=north4, celsius=95]", "`raeding` at 9 may be meant as `reading`"),
        ("reading[pump=North4, celsius=95]", "`reading` at 9 has the `pump` North4, not north4"),
        ("reading[pump=nroth4, celsius=95]", "`reading` at 9 has the `pump` nroth4, not north4"),
    ],
)
def test_a_slip_is_in_the_headline(name, slip, told):
    assert told in why(RULES, f"{ORDINARY}; 9 {slip}", name, where={"p": "north4"}).summary


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"box": {"id": "b7"}, "site": {"ctiy": "Oslo"}}, "has `site.ctiy`, not `site.city`"),
        ({"box": {"id": "b7"}, "stie": {"city": "Oslo"}}, "has `stie.city`, not `site.city`"),
        ({"box": {"ID": "b7"}, "site": {"city": "Oslo"}}, "has `box.ID`, not `box.id`"),
        ({"box": {"id": "B7"}, "site": {"city": "Oslo"}}, "has the `box.id` B7, not b7"),
        ({"box": {"id": "b7"}, "site": {"city": "Olso"}}, "has the `site.city` Olso, not Oslo"),
        ({"box": {"id": "b7"}, "site": {"city": "Osle"}}, None),  # it comes twice
        ({"box": {"id": "b8"}, "site": {"city": "Olso"}}, None),
        ({"box": {"id": "b7"}, "site": {"cost": 1}}, None),
    ],
)
def test_a_slip_in_a_nested_field_or_a_constant(fields, told):
    rules = chronicle.compile("chronicle seen[?b] { event(scan[box.id=?b, site.city=Oslo], T) }")
    other = {"type": "scan", "time": 1, "box": {"id": "b1"}, "site": {"city": "Osle"}}
    answer = explain(rules, [other, {"type": "scan", "time": 9, **fields}], where={"b": "b7"})
    slip = f" Mind the spelling: `scan` at 9 {told}." if told else ""
    assert answer.summary == f"`seen` with b=b7 was not recognized.{slip}"
    assert "did you mean site?" not in str(answer)


def test_another_key_is_no_slip():
    similar = "7 started[pump=forth4]; 8 reading[pump=forth4, celsius=1]; 9 reading[pump=forth4, celsius=2]"
    answer = why(RULES, f"{ORDINARY}; {similar}", "hot", where={"p": "north4"})
    assert answer.summary == "`hot` with p=north4 was not recognized."
