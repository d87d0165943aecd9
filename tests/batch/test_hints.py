import pytest

import chronicle
from chronicle.batch import Run
from chronicle.batch.hints import Seen, hints
from chronicle.batch.summary import Summary
from chronicle.events.decoder import Decoder
from chronicle.readers import Stream

EVENTS = [
    {"time": 1, "type": "login", "user": "ann", "level": "high", "source": {"ip": "a"}, "n": 1},
    {"time": 2, "type": "login", "level": "low", "n": "many"},
    {"time": 3, "type": "move", "args": ["bus", "depot"]},
]


def hints_for(body, name="c", events=EVENTS):
    rules, stream = chronicle.compile(f"chronicle {name} {{\n{body}\n}}"), Stream(events, Decoder())
    run = Run(rules, stream)
    list(run)
    return hints(
        rules,
        Summary.of(run.engine, rules),
        Seen(stream.types, lambda type: list(stream.events(frozenset([type])))),
    )


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        (
            "event(Login, T)",
            "<rules>:2: Login matched no event: no event has the type 'Login'; did you mean 'login'?",
        ),
        ("event(alarm, T)", "the types are 'login', 'move'"),
        ("event(login[usr=?u], T)", "no login event has the field 'usr'; did you mean 'user'?"),
        ("event(login[ip=?u], T)", "did you mean 'source.ip'?"),
        ("event(login[?u], T)", "has `args` to read positions from; name the field, as in login[user=?x]"),
        ("event(move[?u], T)", "has 1 `args`; they have 2"),
        ("event(move[?u, Depot], T)", "has Depot as argument 2; did you mean 'depot'?"),
        ("event(login[level=error], T)", "it has 'high', 'low'"),
        ("event(login[level=?l] where ?l = none, T)", "no event passed its `where`"),
        ("event(move[?a, ?b]:(x, y), T)", "no move event has the field 'value'"),
        ("event(login[user=?u]:(x, y), T)", "name its field, as in login[...].FIELD"),
        ("event(login[user=?u], T)", "1 event of its type lacked 'user'"),
        ("event(login[n=?n], T) ?n + 1 > 0", "could not be computed 1 time"),
        ("event(move, T) sum(?n, login[n=?n], (T - 9, T)) > 0", "skipped 1 value"),
        ("event(move[?w, *], T) noevent(login, (T, T + 9))", "c[w='bus'] is pending until 12"),
    ],
)
def test_one_hint_names_the_cause(body, hint):
    [said] = hints_for(body)
    assert hint in said


def test_rules_that_work_get_no_hint():
    assert hints_for("event(login, T0) event(move, T1) T1 - T0 in [0, 5]") == []


def test_an_input_event_cannot_pass_for_a_recognition():
    assert "1 input event of type 'move' left out" in hints_for("event(login, T)", name="move")[0]


def test_no_events():
    assert hints_for("event(login, T)", events=[]) == ["there were no events"]


def test_another_spelling_of_a_type():
    events = [*EVENTS, {"time": 4, "type": "Login "}]
    assert hints_for("event(login, T)", events=events) == [
        "1 event of type 'Login ' did not count as 'login'"
    ]


def notes_on(text, events):
    rules, stream = chronicle.compile(text), Stream(events, Decoder())
    run = Run(rules, stream)
    list(run)
    return hints(rules, Summary.of(run.engine, rules), Seen.of(stream))


@pytest.mark.parametrize(
    "text",
    [
        "chronicle c { event(door[id=?d].position:(shut, open), T) }",
        "chronicle c { event(door[id=?d].position:(?was, open), T) }",
        "state ajar[?d] = door[id=?d].position:open",
    ],
)
def test_the_first_value_of_an_attribute_lacks_nothing(text):
    events = [{"time": at, "type": "door", "id": 1, "position": to} for at, to in enumerate(["shut", "open"])]
    assert notes_on(text, events) == []


@pytest.mark.parametrize(
    ("pattern", "odd", "note"),
    [
        ("a, (S, E)", {"start": 9}, "1 event of its type had a start that is no time, or is after the end"),
        ("a[?x], T", {"args": [1, 2]}, "1 event of its type had too few or too many `args`, or an empty one"),
        ("a[old=?x], T", {}, "1 event of its type lacked 'old'"),
        ("*[old=?x], T", {}, "1 event lacked 'old'"),
    ],
)
def test_an_event_that_was_passed_over_is_described_as_it_is(pattern, odd, note):
    events = [{"time": 1, "type": "a", "args": [1], "old": 1}, {"time": 2, "type": "a", **odd}]
    [said] = notes_on(f"chronicle c {{ event({pattern}) }}", events)
    assert said.endswith(note)


def test_an_emitted_type_is_not_sought_in_the_input():
    text = """chronicle c { event(login[n=?n], T) ?n = 7 when recognized { emit event(page, T) } }
              chronicle d { event(page, T) }"""
    assert notes_on(text, EVENTS) == ["<rules>:2: page matched no event: no rule emitted such a 'page'"]


def test_many_rules_get_few_notes_and_a_typo_comes_first():
    bodies = [f"login[level=v{n}]" for n in range(30)] + ["alarm"] * 20 + ["login[usr=?u]"]
    said = notes_on(
        "\n".join(f"chronicle c{n} {{ event({one}, T) }}" for n, one in enumerate(bodies)), EVENTS
    )
    assert len(said) == 11
    assert said[0].endswith("did you mean 'user'?")
    assert said[-1].startswith("22 more notes of that kind")


def test_one_cause_gets_one_note():
    [said] = notes_on("\n".join(f"chronicle c{n} {{ event(alarm, T) }}" for n in range(3)), EVENTS)
    assert said.startswith("<rules>:1: alarm and 2 other patterns matched no event: no event has the type")


def test_sigma_rules_get_few_notes_and_go_by_their_files(tmp_path):
    def detection(name, service):
        selection = "detection: {one: {user|contains: root}, condition: one}"
        return f"title: {name}\nname: {name}\nlogsource: {{service: {service}}}\n{selection}\n"

    correlation = "{type: event_count, rules: [a], group-by: [user], timespan: 30s, condition: {gte: 5}}"
    (tmp_path / "a.yml").write_text(
        f"{detection('a', 'login')}---\ntitle: many\ncorrelation: {correlation}\n"
    )
    for name, service in [("b", "clamav"), ("c", "vsftpd"), ("d", "vsftpd"), ("e", "loginn")]:
        (tmp_path / f"{name}.yml").write_text(detection(name, service))
    rules, stream = chronicle.load(tmp_path), Stream([EVENTS[0], EVENTS[2]], Decoder())
    list(run := Run(rules, stream))
    said = hints(rules, Summary.of(run.engine, rules), Seen.of(stream))
    assert [note.removeprefix(str(tmp_path))[1:] for note in said] == [
        "e.yml matched no event: no event has the type 'loginn'; did you mean 'login'?",
        "b.yml and 2 other files: no event has the type 'vsftpd' or 'clamav'; the types are 'login', 'move'",
    ]
