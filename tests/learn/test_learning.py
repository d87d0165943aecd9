import re
from functools import cache
from random import Random

import pytest

import chronicle
from benchmarks.learning.planted import with_wrong_labels
from chronicle.generate import generate
from chronicle.learn import discover, learn, score
from chronicle.learn.holdout import split
from chronicle.learn.labels import Episode

A_B = "event(a[k=?k], A) event(b[k=?k], B) B - A in [2, 10]"
PLANTED = {
    "bounds": (f"{A_B} event(d[k=?k], D) D - B in [5, 30]", "event( d[k=?k], T3 )"),
    "absence": (f"{A_B} noevent(x[k=?k], (A, B))", "noevent( x[k=?k], (after T1, T2) )"),
    "deadline": ("event(a[k=?k], A) noevent(b[k=?k], (A, A + 90))", "through T + 90"),
    "number": ("event(a[k=?k, n=?n] where ?n >= 80, A)", "?n >= 80"),
    "set": ("event(a[k=?k, v=?v] where ?v in {r, g}, A)", '?v in {"g", "r"}'),
    "position": ("event(a[?k, high], A) event(b[?k], B) B - A in [2, 10]", "a[*, high, k=?k]"),
    "burst": ("event(a[k=?k], T) occurs(5, oo, a[k=?k], (T - 60, through T))", "a[k=?k]"),
}


@cache
def rule(body):
    return chronicle.compile(f"chronicle c[?k] {{ {body} }}")


@cache
def fresh_stream(rules):
    return generate(rules, 100, seed=99)


def f1(learnt, rules):
    fresh = fresh_stream(rules)
    return score(learnt.rules, fresh.events, fresh.labels)["c"].f1


@pytest.mark.parametrize("case", PLANTED)
def test_a_planted_rule_is_learnt_back_from_noisy_labels(case):
    body, statement = PLANTED[case]
    made = generate(rule(body), 120, near_misses=1)
    learnt = learn(made.events, with_wrong_labels(made.labels, 0.05, 0), "k")
    assert f1(learnt, rule(body)) >= 0.95
    assert statement in learnt.text
    assert f"// precision {learnt.scores['c'].precision:.2f}, recall " in learnt.text
    assert not learnt.rules.warnings


def test_neighbours_are_learnt_whatever_the_pace_of_a_key():
    rng, events, labels = Random(0), [], []
    for key in range(8):
        letters = rng.choices("xyz", k=150)
        events += [{"type": letter, "time": at * (key + 1), "k": key} for at, letter in enumerate(letters)]
        ends = [
            at * (key + 1) for at in range(2, 150) if letters[at] == letters[at - 2] == "x" != letters[at - 1]
        ]
        labels += [{"chronicle": "c", "start": end, "end": end, "k": key} for end in ends]
    learnt = learn(events, labels, "k")
    assert "previous( x[k=?k]" in learnt.text
    assert learnt.scores["c"].f1 == 1


def rhythms(keys, seed=0):
    """Each key is a pace, its usual type, and the motifs between; those in capitals are labelled."""
    rng, events, labels = Random(seed), [], []
    for key, (pace, usual, motifs) in enumerate(keys):
        time = 0
        for motif in motifs * 6:
            times = []
            for letter in motif.lower().replace(".", usual) + usual * rng.randint(5, 9):
                times.append(time := round(time + pace * rng.uniform(0.95, 1.05), 3))
                events.append({"type": letter, "time": time, "k": key})
            if motif.isupper():
                labels.append({"chronicle": "c", "start": times[0], "end": times[len(motif) - 1], "k": key})
    return events, labels


@pytest.fixture(scope="module")
def rhythm():
    motifs = ["X.X.X", "x", "x.x", "xx", "x..x..x"]
    keys = [(1, "n", motifs), (1.1, "n", motifs), (0.9, "n", motifs), (1.2, "n", motifs)]
    return learn(*rhythms(keys + [(1, "m", ["x", "q"]), (0.8, "n", ["q"])] * 3), "k")


@pytest.mark.parametrize(
    ("key", "recognized"),
    [
        ((0.5, "n", ["X.X.X"]), 6),
        ((1.4, "n", ["X.X.X"]), 6),  # slower than any seen
        ((4, "n", ["X.X.X"]), 0),  # slower than keys differ by
        ((1, "m", ["X.X.X"]), 6),  # m fills other keys as n fills these
        ((1, "n", ["XQXQX"]), 0),  # q is rare everywhere, and in no episode
    ],
)
def test_a_rule_from_few_keys_reaches_as_far_as_keys_differ(rhythm, key, recognized):
    assert len(chronicle.recognize(rhythm.rules, rhythms([key], seed=1)[0])) == recognized


def test_a_rule_from_few_keys_is_revised_for_a_slower_one(rhythm):
    events, labels = rhythms([(2, "n", ["X.X.X", "x.x", "x"])] * 4, seed=2)
    revised = learn(events, labels, "k", revise=rhythm.text)
    assert len(revised.rules.chronicles) == 1
    assert score(revised.rules, events, labels)["c"].f1 == 1


def test_bounds_that_unlike_keys_agree_on_are_learnt():
    made, rng = generate(rule(A_B), 120, keys=4, near_misses=1), Random(0)
    end = made.events[-1]["time"]
    chatter = [
        {"type": type, "time": round(rng.uniform(0, end), 2), "k": f"k{key}"}
        for key, type in enumerate("pqrs")
        for _ in range(30 * 3**key)
    ]
    assert f1(learn(made.events + chatter, made.labels, "k"), rule(A_B)) >= 0.95


def test_alternatives_become_two_rules():
    rules = chronicle.compile(f"chronicle c[?k] {{ {A_B} }} chronicle c[?k] {{ event(p[k=?k, v=on], T) }}")
    made = generate(rules, 60)
    learnt = learn(made.events, made.labels, "k")
    assert len(learnt.rules.chronicles) == 2
    assert f1(learnt, rules) >= 0.95


def test_keys_set_aside_are_not_learnt_from_even_in_an_earlier_batch():
    events = [((key,), type("Event", (), {"time": 0})) for key in range(30)]
    first = split(events, [Episode((key,), 0, 0) for key in range(30)])
    second = split(events, [Episode((key,), 0, 0) for key in range(0, 30, 2)], first.digests(()))
    learnt = {key for key, _ in first.learnt.events}
    assert second.unseen.episodes
    assert learnt.isdisjoint(key for part in (first, second) for key, _ in part.unseen.events)


@pytest.mark.parametrize(
    "text", ['say "hi"', "it's", "x] } chronicle evil { //", "007", "or", "T", "c", "é ü"]
)
def test_text_from_the_data_stays_text(text):
    events = [
        {"type": text if at % 2 else "u", "time": at * 10, text + ".k": at % 5, text: text if at % 3 else "v"}
        for at in range(90)
    ]
    ends = [one for one in events if one["type"] == one[text] == text]
    labels = [
        {"chronicle": text, "start": one["time"], "end": one["time"], text + ".k": one[text + ".k"]}
        for one in ends
    ]
    learnt = learn(events, labels, text + ".k")
    assert learnt.rules.names == [text]
    assert [one.time for one in chronicle.recognize(learnt.rules, events)] == [one["time"] for one in ends]


def test_a_field_that_holds_the_labels_is_not_learnt_from():
    made = generate(rule(A_B), 40)
    ends = {(label["end"], label["k"]) for label in made.labels}
    events = [one | {"done": "c"} if (one["time"], one.get("k")) in ends else one for one in made.events]
    assert "done" not in learn(events, made.labels, "k").text
    assert "done" not in learn(events, key="k", label_field="done").text


@pytest.mark.parametrize("expiry", ["", "expires 30"])
def test_a_state_is_learnt_from_when_it_held(expiry):
    blocks = """initiated { event(t[k=?k, v=hot], T) }
        terminated { event(t[k=?k, v=cold] or off[k=?k], T) }"""
    rng = Random(0)
    events = [
        {
            "type": rng.choice(["t", "t", "off", "z"]),
            "time": rng.randrange(10**6) / 1000,
            "k": at % 8,
            "v": rng.choice(["hot", "cold", "mild"]),
        }
        for at in range(600)
    ]
    held = chronicle.recognize(chronicle.compile(f"state s[?k] {{ {blocks} {expiry} }}"), events)
    learnt = learn(
        events, [{"state": "s", "start": one.start, "end": one.end, "k": one.args[0]} for one in held], "k"
    )
    assert learnt.scores["s"].f1 > 0.99
    assert ("expires 30" in learnt.text) == bool(expiry)


def test_a_start_is_learnt_from_in_any_letter_case():
    rng, texts = Random(1), set()
    stays = [(100 * at, rng.choice([3, 40]) + rng.randrange(5), at % 5) for at in range(1, 200)]
    labels = [{"chronicle": "c", "start": t - long, "end": t, "k": k} for t, long, k in stays if long > 20]
    for start in ("start", "Start", "START"):
        events = [{"type": "stay", "time": t, start: t - long, "k": k} for t, long, k in stays]
        learnt = learn(events, labels, "k")
        assert learnt.scores["c"].f1 == 1
        texts.add(learnt.text)
    assert len(texts) == 1


def test_discovery_finds_what_was_planted_and_nothing_in_chance():
    made = generate(rule(PLANTED["bounds"][0]), 100, near_misses=0)
    (found, *_) = discover(made.events, "k").rules.chronicles
    assert [event.pattern.sides[0].type for event in found.events] == ["a", "b", "d"]
    rng = Random(0)
    assert not discover([{"type": rng.choice("abc"), "time": rng.uniform(0, 999)} for _ in range(600)]).text


def test_discovery_does_not_take_a_clock_for_a_pattern():
    rng = Random(0)
    polls = [{"type": rng.choice("abcd"), "time": 3 * at, "k": at % 8} for at in range(400)]
    assert not discover(polls, "k").text
    for at in rng.sample([at for at in range(384) if at % 32 < 16], 30):
        polls[at]["type"], polls[at + 16]["type"] = "x", "y"
    (found,) = discover(polls, "k").rules.chronicles
    assert [event.pattern.sides[0].type for event in found.events] == ["x", "y"]


# Revision


def test_revising_batch_by_batch_is_as_good_as_learning_at_once():
    rules, text, events, labels = rule(PLANTED["bounds"][0]), "", [], []
    for batch in range(3):
        made = generate(rules, 40, seed=batch, start=batch * 10_000)
        text = (revised := learn(made.events, made.labels, "k", revise=text)).text
        events, labels = events + made.events, labels + made.labels
    assert f1(revised, rules) >= f1(learn(events, labels, "k"), rules) - 0.03


def test_revising_keeps_old_examples_that_the_new_batch_lacks():
    old = generate(rule(A_B), 40, noise=0)
    spoilt = generate(rule(f"{A_B} event(x[k=?k], X) A < X < B"), 40, noise=0, near_misses=0)
    new = generate(rule("event(p[k=?k], T)"), 40, noise=0)
    revised = learn(
        spoilt.events + new.events, new.labels, "k", revise=learn(old.events, old.labels, "k").text
    )
    assert not chronicle.recognize(revised.rules, spoilt.events)
    assert score(revised.rules, new.events, new.labels)["c"].f1 == 1
    assert score(revised.rules, old.events, old.labels)["c"].f1 >= 0.95


def test_a_written_rule_keeps_its_text_and_gains_what_it_lacks():
    rules = rule(PLANTED["absence"][0])
    made = generate(rules, 80, near_misses=1)
    written = f"// Mine.\nchronicle c[?k] {{\n  {A_B}\n}}\n\nchronicle spare {{ event(z, T) }}\n"
    revised = learn(made.events, made.labels, "k", revise=written)
    assert all(line in revised.text for line in written.splitlines())
    assert "noevent( x[k=?k], (after A, B) )" in revised.text
    assert f1(learn(made.events, made.labels, "k", revise=revised.text), rules) >= 0.95


LEVELS = """state s[?k]:high { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
state s[?k]:low { initiated { event(dip[k=?k], T) } terminated { event(down[k=?k], T) } }
"""


@pytest.fixture(scope="module")
def levels():
    rng = Random(0)
    events = [{"type": rng.choice(["up", "dip", "down"]), "time": at, "k": at % 8} for at in range(240)]
    held = chronicle.recognize(chronicle.compile(LEVELS), events)
    return events, [
        {"state": "s", "value": one.value, "k": one.args[0], "start": one.start, "end": one.end}
        for one in held
    ]


def test_a_kept_state_is_measured_as_a_whole_for_each_value(levels):
    revised = learn(*levels, "k", revise=LEVELS)
    figures = re.findall(r"// (precision .*) on .*\(by time held as (\w+)\)", revised.text)
    assert figures == [("precision 1.00, recall 1.00", value) for value in ("high", "low")]
    assert revised.text.count("//") == 2
    assert revised.notes == ["the state s was kept as it is; learn it anew to change it"]
    assert learn(*levels, "k", revise=revised.text).text == revised.text


def test_a_kept_rule_may_read_any_value_of_a_state_that_is_learnt(levels):
    learnt = learn(*levels, "k", revise="chronicle c[?k] { event(down[k=?k], T) hold(s[?k]:low, T) }")
    assert {name: one.f1 for name, one in learnt.scores.items()} == {"s:high": 1, "s:low": 1}
