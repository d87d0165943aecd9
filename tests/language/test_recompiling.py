"""Compiling only what an edit touches gives the rules that compiling everything gives."""

import random
from dataclasses import fields, is_dataclass

import pytest

from chronicle import RuleError, Rules
from chronicle.compiler import compile_files, recompiling
from chronicle.compiler import model as m
from chronicle.compiler.network import Network
from chronicle.compiler.recompiling import recompile
from chronicle.language.diagnostics import Place

# Every way in which one file can bear on another. Each name is also read where nothing declares it.
DECLARATIONS = [
    "const LIMIT = 5",
    "const LIMIT = 6",
    "const TWICE = 2 * LIMIT",
    "domain rooms = {a, b}",
    "message door[?k]",
    "domain doors = {a, b}  message gate[?k] { ?k in doors }",
    "state lit[?k] = lamp[k=?k].c > 1",
    'calendar office { hours "MON-FRI 09:00-17:00" }',
    "state high[?k] = temp[k=?k].c > LIMIT for 5",
    "state higher[?k] = temp[k=?k].c > TWICE",
    "state alarm[?k] = high[?k] meta { level = 1 }",
    "state high[?k] { initiated { event(up[k=?k], T) } }",
    "chronicle inside[?k] { event(a[k=?k], T) ?k in rooms }",
    "chronicle opened[?k] { event(door[?k], T) }",
    "chronicle closed { event(a, T) hold(office:false, T) }",
    "chronicle pair[?k] { event(a[k=?k], A) event(b[k=?k], B) B - A in [0, 9] }",
    "chronicle pair[?k] { event(a[k=?k], A) event(b[k=?k], B) B - A in [0, 7] }",
    "chronicle any { event(pair[?k], T) noevent(c, (T, T + 3)) }",
    "chronicle ring[?k] { event(a[k=?k], T) when recognized { emit event(bell[k=?k], T) } }",
    "chronicle rung[?k] { event(bell[k=?k], T) }",
    'chronicle "?!" { event(a, T) noevent(b, (T, T + 2)) }',
    'chronicle odd { event("?!", T) }',
    'chronicle "two words".x { event(a, T) noevent(b, (T, T + 2)) }',
    'chronicle wordy { event("two words.x", T) }',
    "chronicle known[?k] { event(a[k=?k], T) lookup(owners[k=?k]) }",
    "chronicle endless[?k] { event(a[k=?k], A) event(b[k=?k], B) A < B }",
    "model flu { step 1  hidden sick[?p]  seen cough[?p] = symptom[person=?p]  weight 2: cough[?p] -> sick[?p] }",
    "chronicle ill[?p] { event(a[k=?p], T) hold(sick[?p]:true, T) }",
]
FIELDS = [one.name for one in fields(Rules) if one.name not in ("ordered", "warnings")]
TABLES = [{"owners": [{"k": 1}]}, {"owners": [{"k": 1.0}]}, {"owners": [{"k": 2}], "other": []}]


def plain(value, is_top=False):
    """All that was compiled, as data that can be compared."""
    if isinstance(value, m.Rule) and value.fingerprint and not is_top:
        return value.fingerprint
    if isinstance(value, Place):
        return repr(value), value.text
    if is_dataclass(value) or isinstance(value, Network):
        return {name: plain(one) for name, one in vars(value).items() if name != "wording"}
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    return value if isinstance(value, (dict, set, str, int)) else type(value)


def described(rules):
    own = [plain(rule, True) for rule in rules.ordered]
    return own, list(map(str, rules.warnings)), [getattr(rules, one) for one in FIELDS]


@pytest.mark.parametrize("seed", range(8))
def test_an_edit_gives_the_rules_of_a_whole_compile(seed):
    rng, files, compiles = random.Random(seed), {}, 0
    rules = compile_files(files)
    for _ in range(40):
        name, tables = f"{rng.randrange(9)}.crs", rng.choice(TABLES)
        edited = {**files, name: "\n".join(rng.choices(DECLARATIONS, k=rng.choice([1, 1, 2])))}
        if rng.random() < 0.15:
            del edited[name]
        try:
            whole = compile_files(edited, tables=tables, serials=rules.serials)
        except RuleError:
            with pytest.raises(RuleError):
                recompile(rules, edited, tables=tables, serials=rules.serials)
            continue
        before = [plain(rule, True) for rule in rules.ordered]
        earlier, rules = rules, recompile(rules, edited, tables=tables, serials=rules.serials)
        assert described(rules) == described(whole)
        assert [plain(rule, True) for rule in earlier.ordered] == before
        files, compiles = edited, compiles + 1
    assert compiles > 15


def test_other_serials_leave_the_earlier_rules_as_they_are():
    first, second = (one for one in DECLARATIONS if one.startswith("chronicle pair"))
    serials, installed = compile_files({"a": f"{first}\n{second}"}).serials, compile_files({"a": second})
    older = recompile(installed, {"a": second}, serials=serials)
    assert (older.chronicles[0].serial, installed.chronicles[0].serial) == (1, 0)


def test_only_the_files_that_are_tied_to_an_edit_are_compiled(monkeypatch):
    files = {f"{n}.crs": f"chronicle rule_{n} {{ event(login[k={n}], T) }}" for n in range(20)}
    files["reader.crs"] = "chronicle reader { event(rule_3, T) lookup(owners[k=1]) }"
    rules, compiled = compile_files(files, tables=TABLES[0]), []

    def noting(texts, *options, **named):
        compiled.append(sorted(texts))
        return compile_files(texts, *options, **named)

    monkeypatch.setattr(recompiling, "compile_files", noting)
    recompile(rules, files | {"7.crs": "chronicle new { event(login, T) }"}, tables=TABLES[0])
    recompile(rules, files, tables=TABLES[2])
    assert compiled == [["7.crs"], ["3.crs", "reader.crs"]]
