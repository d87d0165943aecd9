import json
import os
import random

import pyarrow as pa
import pytest

import chronicle
from chronicle.batch import Run, masks, prefilter
from chronicle.batch.hints import Seen, hints
from chronicle.batch.summary import Summary
from chronicle.events.decoder import Decoder
from chronicle.events.time import FOREVER
from chronicle.readers import Stream, inputs

PAIR = "event(R[key=?k], T0) event(A[key=?k], T1) T1 - T0 in [0, 9]"
BODIES = [
    "event(A[key=?k], T0) event(B[key=?k], T1) event(R[key=?k], T2) T0 < T1 < T2  T2 - T0 <= 20",
    "event(R[key=?k], T0) event(A[other=?k], T1) T1 - T0 in [-3, 7]",
    "event(A[key=?k], T0) event(A[key=?k], T1) T1 - T0 in [0, 0]",
    "event(A[key=?k], T0) event(A[other=?k], T1) T1 - T0 in [2, 2]",
    "event(A[key=?k, other=1], T0) event(A[key=?k, other=true], T1) T1 - T0 in [0, 5]",
    "event(R[key=?k], T0) event(A or B, T1) T1 - T0 in ]2, 4[",
    "event(R[key=?k], T) noevent(A[key=?k], (T - 4, through T + 3))",
    "event(A[key=?k], T) noevent(A[key=?k], (after T, T + 3)) event(R[key=?k], U) U - T in [0, 9]",
    f"{PAIR} occurs(1, 2, B[key=?k], (T1, T1 + 9))",
    f"{PAIR} consume",
    f"{PAIR} noevent(B[key=nobody], (T0, T1))",
    f"{PAIR} next(B[key=?k], T2, after T1) T2 - T1 in [1, 9]",
    f"{PAIR} let ?s = sum(?o, B[key=?k, other=?o], (T0 - 9, T0))",
    f"{PAIR} }} chronicle d[?k] {{ event(c[?k], T) noevent(B[key=?k], (T, T + 4))",
    "event(R[key=?k], T) let ?n = count(A[key=?k], (T - 30, T)) cooldown 50",
    "event(R[key=?k], T0) event(A[key=?k, other=??o], T1) T1 - T0 in [0, 9]",
    "event(R[key=?k], T0) T1 - T0 in [5, 12] occurs(2, 2, A[key=?k], (T0, T1))",
    "event(R[key=?k], T0) event(A[key=?k, other=?o] where ?o > 1, T1) T1 - T0 in [0, 9]",
    "event(R[key=?k], T0) event(A[key=?k, other=?k], T1) T1 - T0 in [0, 9]",
    "event(R[key=?k], T) hold(A[key=?k].other:1, T)",
]
VALUES = ["1", "1.0", 1, 2, "01", "x", "TRUE", True] * 4 + [""]


def records(rng, count=3000):
    return [
        {"time": n // 2, "type": rng.choices("ABR", [9, 9, 1])[0]}
        | {"key": rng.choice(VALUES), "other": rng.choice(VALUES)}
        for n in range(count)
    ]


def as_csv(records, path):
    path.write_text("time,type,KEY,other\n" + "".join(",".join(map(str, r.values())) + "\n" for r in records))
    return path


def as_lines(records, path):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def as_table(records, _):
    return pa.Table.from_pylist(
        [r | {"key": str(r["key"]) or None, "other": str(r["other"])} for r in records]
    )


def sources(rng, events, folder):
    """The events shared out among one or two sources of any kind, which may be out of order."""
    count = rng.choice([1, 2])
    shares = [events[start::count][:: rng.choice([1, 1, -1])] for start in range(count)]
    forms = rng.choices([as_csv, as_lines, as_table, lambda records, _: records], k=count)
    return [form(share, folder / str(n)) for n, (form, share) in enumerate(zip(forms, shares, strict=True))]


@pytest.fixture
def dropped(monkeypatch):
    """Runs with the prefilter and without, checks that results and hints agree, and says if it dropped rows."""
    monkeypatch.setattr(inputs, "CHUNK", 5000)
    monkeypatch.setattr(prefilter, "GATHERED_BYTES", 15_000)
    monkeypatch.setattr(masks, "_DIGIT", 2)

    def outcome(rules, events, fewest_events):
        monkeypatch.setattr(prefilter, "FEWEST_EVENTS", fewest_events)
        stream = Stream(events, Decoder())
        run = Run(rules, stream)
        results = [result.record() for result in run]
        seen = Seen(stream.types, lambda type: list(stream.events(frozenset([type]))))
        matched = sum(count for report in run.engine.report() for _, count, _ in report.patterns)
        return results, hints(rules, Summary.of(run.engine, rules), seen), matched

    def dropped(text, events):
        rules = chronicle.compile(text)
        *whole, matched = outcome(rules, events, FOREVER)
        *filtered, matched_after_filter = outcome(rules, events, 0)
        assert filtered == whole, text
        return bool(whole[0]) and matched_after_filter < matched

    return dropped


@pytest.mark.parametrize("body", BODIES)
def test_the_prefilter_changes_no_result_and_no_hint(dropped, tmp_path, body):
    rng = random.Random(body)
    is_filtered = dropped(f"chronicle c[?k] {{ {body} }}", sources(rng, records(rng), tmp_path))
    assert is_filtered or "hold" in body


@pytest.mark.parametrize("odd", [None, {"of.key": 1}, {"of": None}, {"of": {"key": [1]}}, {}])
def test_nested_keys(dropped, tmp_path, odd):
    events = [
        {"time": r["time"], "type": r["type"], "of": {"key": r["key"]}} for r in records(random.Random(1))
    ]
    for record in events[2000::7] if odd is not None else []:
        record |= odd
    rules = f"chronicle c[?k] {{ {PAIR.replace('key=', 'of.key=')} }}"
    assert dropped(rules, as_lines(events, tmp_path / "events"))


def random_body(rng):
    def pattern():
        slots = rng.choice(
            ["key=?k", "key=?k", "other=?k", "key=?k, other=x", "key=?k, other=*", "key=?k, other=?o"]
        )
        return f"{rng.choice('ABRR')}[{slots}]"

    def interval():
        least = rng.randint(-6, 4)
        return f"{rng.choice('[]')}{least}, {least + rng.randint(1, 5)}{rng.choice('[]')}"

    count = rng.randint(1, 3)
    lines = [f"event({pattern()}, T{n})" for n in range(count)]
    lines += [f"T{n} - T{rng.randrange(n)} in {interval()}" for n in range(1, count)]
    first, last = (f"T{rng.randrange(count)} + {rng.randint(-5, 5)}".replace("+ -", "- ") for _ in "ab")
    span = f"({rng.choice(['', 'after '])}{first}, {rng.choice(['', 'through '])}{last})"
    lines += rng.choice([[], [f"noevent({pattern()}, {span})"], [f"occurs(1, 2, {pattern()}, {span})"]])
    return "\n".join([*lines, rng.choice(["", "", "consume", "cooldown 7", "merge 3"])])


def test_random_rules(dropped, tmp_path):
    """CHRONICLE_SCENARIOS=20000 goes deeper."""
    tries, filtered = int(os.environ.get("CHRONICLE_SCENARIOS", 300)) // 10, 0
    for rng in map(random.Random, range(tries)):
        text = "".join(f"chronicle c{n}[?k] {{ {random_body(rng)} }}\n" for n in range(rng.choice([1, 1, 2])))
        try:
            filtered += dropped(text, sources(rng, records(rng, 800), tmp_path))
        except chronicle.RuleError:  # a noevent that covers one of the events
            continue
    assert filtered > tries // 3
