"""Rule files as people save them, and the names under which their state is stored."""

import random
from pathlib import Path

import pytest

import chronicle
from chronicle.language.parser import parse

RULE = "// Été\nchronicle c[?k] {\n  event(a[k=?k], T0)  event(b[k=?k], T1)\n  T1 - T0 in [0, 5]\n}\n"
ROOT = Path(__file__).parents[2]
SAMPLES = sorted([*ROOT.glob("samples/*/*.crs"), *ROOT.glob("docs/hidden/*.crs")])


def fingerprints(text, **options):
    return [rule.fingerprint for rule in chronicle.compile(text, **options).ordered]


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + RULE, RULE.replace("\n", "\r\n"), RULE.replace("\n", "\r"), RULE.replace(" ", "\xa0")],
)
def test_marks_line_ends_and_spaces_change_nothing(tmp_path, saved):
    (tmp_path / "Rule.CRS").write_bytes(saved.encode())
    assert [rule.fingerprint for rule in chronicle.load(tmp_path).ordered] == fingerprints(RULE)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "rule.crs").write_bytes(RULE.encode(encoding))
    with pytest.raises(chronicle.RuleError, match=r"rule.crs:1:\d+: error: the file is not UTF-8"):
        chronicle.load(tmp_path)


def test_a_fingerprint_follows_meaning_and_not_layout():
    parent = "chronicle p { event(c[1], T) }"
    before = fingerprints(RULE + parent)
    assert fingerprints(" ".join(RULE.splitlines()[1:]) + " /* why */ " + parent, name="other") == before
    assert not set(fingerprints(RULE.replace("5]", "6]") + parent)) & set(before)
    assert not set(fingerprints(RULE + parent, time_unit="ms")) & set(before)


def test_alternatives_that_could_take_the_same_events_get_different_numbers():
    bodies = ["a b", "b a", "a c", "* b", "a", "a b", "c c"]
    events = (" ".join(f"event({type}, T{at})" for at, type in enumerate(one.split())) for one in bodies)
    rules = chronicle.compile("".join(f"chronicle r {{ {one} }}" for one in events))
    numbers = [(one.twin, one.serial) for one in sorted(rules.chronicles, key=lambda one: one.alternative)]
    assert numbers == [(0, 0), (0, 1), (0, 0), (1, 2), (0, 0), (2, 3), (0, 0)]


def test_tests_follow_what_they_need_and_those_that_wait_come_last():
    written = ["?n > ?m", "let ?n = count(b, (T, T + 9))", "?m > 1", "let ?m = ?k + 1", "?k > 0"]
    [rule] = chronicle.compile(f"chronicle c {{ event(a[k=?k], T); {'; '.join(written)} }}").chronicles
    order = [(written.index(test.place.text), test.waits) for test in rule.tests]
    assert order == [(3, False), (2, False), (4, False), (1, True), (0, True)]


def test_errors_of_several_rules_come_at_once():
    text = "chronicle a { event(x T) }\nchronicle b { event(y, T) ?z > 1 }\nchronicle c { evnt(z, T) }\nchronicle d {}"
    with pytest.raises(chronicle.RuleError) as raised:
        chronicle.compile(text)
    assert [error.line for error in raised.value.diagnostics] == [1, 2, 3, 4]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_damaged_rule_compiles_or_gets_a_message(sample):
    rng = random.Random(sample.name)
    text = "\n".join(line for line in sample.read_text().splitlines() if not line.startswith("//"))
    words = text.replace("(", " ( ").replace(",", " , ").split(" ")
    for _ in range(12):
        damaged = list(words)
        damaged[rng.randrange(len(words))] = rng.choice([*words, ""])
        try:
            rules = chronicle.compile(" ".join(damaged))
        except chronicle.RuleError as error:
            assert all(found.line >= 1 and "^" in str(found) for found in error.diagnostics)
        else:
            assert chronicle.Recognizer(rules).finish() == []


@pytest.mark.parametrize(
    "text",
    [
        f"state s = {'(1 < ' * 40}a.v{' < 2)' * 40}",
        f"chronicle c {{ event(a[v=?v], T) {'(' * 40}?v{' in [1, 2])' * 40} }}",
        f"chronicle c {{ event(a, A) event(b, B) {'(abs(A - B) < ' * 40}1{')' * 40} }}",
        "".join(f"const C{n} = C{n + 1}\n" for n in range(500)) + "state s = a.v < C0",
    ],
    ids=["chains", "intervals", "distances", "constants"],
)
def test_what_grows_when_it_is_written_out_is_refused(text):
    with pytest.raises(chronicle.RuleError, match="nested"):
        chronicle.compile(text)


def test_a_large_rule_set_is_compiled_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    file = tmp_path / "large.crs"

    def load(limit, owners):
        rule = f"chronicle c[?k] {{ event(a[k=?k, v=?v], T) ?v > {limit} lookup(owners[k=?k]) }}"
        file.write_text(f"// {'x' * 200_000}\n{rule}")
        rules = chronicle.load(file, tables={"owners": [{"k": one} for one in owners]})
        events = [{"time": k, "type": "a", "k": k, "v": k} for k in range(5)]
        return [one.args[0] for one in chronicle.recognize(rules, events)]

    assert load(1, [1, 2, 3]) == [2, 3]
    with monkeypatch.context() as patched:
        patched.setattr("chronicle.compiler.parse", None)
        assert load(1, [1, 2, 3]) == [2, 3]
    assert (load(2, [1, 2, 3]), load(1, [2])) == ([3], [2])
    for cached in (tmp_path / "chronicle").glob("*.rules"):
        cached.write_bytes(cached.read_bytes()[:100])
    assert load(1, [1, 2, 3]) == [2, 3]


def test_a_small_edit_beside_a_large_cached_file_is_compiled_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "large.crs").write_text(f"// {'x' * 200_000}\nchronicle large {{ event(a, T) }}")
    chronicle.load(tmp_path)
    parsed = []
    monkeypatch.setattr("chronicle.compiler.parse", lambda *given: parsed.append(given[1]) or parse(*given))
    (tmp_path / "small.crs").write_text("chronicle small { event(b, T) }")
    assert chronicle.load(tmp_path).names == ["large", "small"]
    assert parsed == [str(tmp_path / "small.crs")]
    (tmp_path / "small.crs").write_text("const a = b")
    for expected in (2, 0):
        parsed.clear()
        assert chronicle.load(tmp_path).types == {"a", "large"}
        assert len(set(parsed)) == expected
    assert chronicle.load(tmp_path, time_unit="ms").unit == 1_000_000
