"""Usage: python -m benchmarks.agreement [SIGMAHQ]. Compares Sigma's results with those of pySigma and SQLite.

Random correlations run on random events. With a checkout of SigmaHQ's rules, each of those also gets events of
its own, made from its texts, some of them spoilt. Each difference is printed.
"""

import json
import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from hypothesis import given, settings, strategies
from sigma import types as t
from sigma.conditions import ConditionAND
from sigma.correlations import SigmaCorrelationType
from sigma.rule import SigmaDetection, SigmaDetectionItem, SigmaRule

from benchmarks import peers
from benchmarks.drivers import CHRONICLE
from benchmarks.headline.log import iso
from benchmarks.streams import Record

EVENTS_A_RULE = 24
CORRELATIONS = 400
EVENTS_A_CORRELATION = 120
ANY = "\0"  # where a wildcard stood
rng = random.Random(1)


@cache
def texts_matching(regex: str) -> list[str]:
    found: list[str] = []
    matching = strategies.from_regex(regex, alphabet=strategies.characters(codec="utf-8", min_codepoint=1))
    settings(max_examples=6, derandomize=True, deadline=None)(
        given(matching)(lambda text: found.append(text))
    )()
    return found


def example(value: t.SigmaType) -> object:
    match value:
        case t.SigmaExpansion():
            return example(rng.choice(value.values))
        case t.SigmaString():
            wildcards: dict[object, str] = {t.SpecialChars.WILDCARD_MULTI: ANY}
            return "".join(part if isinstance(part, str) else wildcards.get(part, "x") for part in value.s)
        case t.SigmaRegularExpression():
            return rng.choice(texts_matching(str(value.regexp)))
        case t.SigmaCIDRExpression():
            return str(value.network[rng.choice([0, -1])])
        case t.SigmaCompareExpression():
            return value.number.number + rng.choice([-1, 0, 1])
        case t.SigmaNumber() | t.SigmaBool() | t.SigmaNull():
            return value.to_plain()
    return "same"


def wishes(search: SigmaDetection | SigmaDetectionItem) -> Iterator[tuple[str, object]]:
    """Values of fields that would satisfy the search."""
    if isinstance(search, SigmaDetection):
        parts = search.detection_items
        for part in parts if search.item_linking is ConditionAND else [rng.choice(parts)]:
            yield from wishes(part)
        return
    for value in search.value if search.value_linking is ConditionAND else rng.sample(search.value, 1):
        yield search.field or "message", example(value)
        if isinstance(value, t.SigmaFieldReference):
            yield value.field, rng.choice(["same", "SAME", "other"])


def blend(values: list[Any]) -> object:
    """One value that grants as many of the wishes as it can."""
    if not all(isinstance(one, str) for one in values):
        return blend([one]) if isinstance(one := rng.choice(values), str) else one
    ordered = sorted(values, key=lambda text: text.startswith(ANY) - text.endswith(ANY))
    return "".join(ordered).replace(ANY, rng.choice(["", " ", "q\\z"]))


def spoilt(value: object) -> object:
    if rng.random() < 0.8:
        return value
    text = str(value)
    return rng.choice([None, "", "-", text.swapcase(), text[1:], text[:-1], f"x{text}", f"{text}x"])


def event_for(rule: SigmaRule) -> Record:
    wanted, share = defaultdict(list), rng.random()
    for name, search in rule.detection.detections.items():
        if rng.random() < (share / 3 if "filter" in name else 0.5 + share):
            for field, value in wishes(search):
                wanted[field].append(value)
    values = {field: spoilt(blend(own)) for field, own in wanted.items()}
    return {field: value for field, value in values.items() if value is not None}


def results(*command: object) -> list[Any]:
    output = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True).stdout
    return [record for record in map(json.loads, output.splitlines()) if "chronicle" in record]


def both(peer: peers.Peer, rules: Path, events: list[Record]) -> tuple[list[Any], list[Any]]:
    """Chronicle's results, and the peer's."""
    log = rules / "events.jsonl"
    log.write_text("".join(json.dumps(event) + "\n" for event in events))
    return (
        results(CHRONICLE, "run", rules, log, "--quiet", "--time-field", "time", "--type-field", "type"),
        results(*peer.asked(rules, log, events=len(events), question=None).command),
    )


def compare_detections(source: Path, scratch: Path) -> None:
    events: list[Record] = []
    files = [file for file in sorted(source.glob("rules*/**/*.yml")) if b"|expand" not in file.read_bytes()]
    for number, file in enumerate(files):
        detection = yaml.load(file.read_bytes(), yaml.CSafeLoader)["detection"]
        # A rule may test the field `type`, which here must hold the event's.
        text = json.dumps(
            {"title": str(file), "logsource": {"category": f"case{number}"}, "detection": detection}
        )
        body = json.loads(text.replace('"type": ', '"kind": '))
        (scratch / f"{number}.yml").write_text(yaml.safe_dump(body), encoding="utf-8")
        rule = SigmaRule.from_dict(body)
        for serial in range(len(events), len(events) + EVENTS_A_RULE):
            events.append(event_for(rule) | {"time": iso(serial), "type": f"case{number}", "serial": serial})
    ours, theirs = (
        {(record["meta"]["title"], record["events"][0]["serial"]) for record in records}
        for records in both(peers.SQLITE, scratch, events)
    )
    for title, serial in sorted(ours ^ theirs):
        print(
            "only Chronicle" if (title, serial) in ours else "only SQLite", title, json.dumps(events[serial])
        )
    print(
        f"{len(files):,} rules, {len(events):,} events. Both have {len(ours & theirs):,} hits, of",
        f"{len({title for title, _ in ours & theirs}):,} rules, and differ on {len(ours ^ theirs):,} events.",
    )


def correlation(rules: list[str]) -> Record:
    """A random one. Its condition may be a formula, or count the rules that have a hit."""
    kind = rng.choice(list(SigmaCorrelationType)).name.lower()
    condition: object = {rng.choice(["gt", "gte", "lt", "lte", "eq", "neq"]): rng.randint(1, 4)}
    if kind == "temporal":
        formulas = ["{} and ({} or {})", "{} and {} and not {}", "({} or {}) and not {}"]
        condition = rng.choice([None, condition, rng.choice(formulas).format(*rules)])
    elif kind == "temporal_ordered":
        condition = None
    else:
        rules = rules[: rng.randint(1, 3)]
    if kind.startswith("value") and isinstance(condition, dict):
        condition["field"] = "name" if kind == "value_count" else "size"
        condition |= {"percentile": rng.choice([25, 75, 100])} if kind == "value_percentile" else {}
    section = {"type": kind, "rules": rules, "condition": condition, "timespan": f"{rng.randint(2, 20)}s"}
    section["group-by"] = rng.choice([None, ["user"], ["user", "host"]])
    if section["group-by"] and rng.random() < 0.2:
        section["aliases"] = {"user": {rule: rng.choice(["user", "owner"]) for rule in rules}}
    return {key: value for key, value in section.items() if value}


def stream(type: str) -> Iterator[Record]:
    """Its events may share an instant, match two rules, or lack a group."""
    time = 0
    for _ in range(EVENTS_A_CORRELATION):
        choices: dict[str, list[Any]] = {
            "step": ["a", "b", "c", "a", "b", "c", "ab", "bc", "x"],
            "user": ["ann", "ann", "bo", "bo", None],
            "owner": ["ann", "bo"],
            "host": [1, 2],
            "name": ["p", "P", "q", "r", "s"],
            "size": [0, 1, 2, 2.5, 5],
        }
        time += rng.choice([0, 1, 1, 2, 5])
        yield {"time": time, "type": type} | {field: rng.choice(own) for field, own in choices.items()}
    # Both wait for the end of a timespan before they report an absence.
    yield {"time": time + 60, "type": type}


def is_at_last_rule(alert: Any, section: Any, events: list[Record]) -> bool:
    rule = section["rules"][-1]
    aliases = {alias: fields[rule] for alias, fields in section.get("aliases", {}).items()}
    group = {aliases.get(field, field): value for field, value in alert["group_keys"].items()}
    hits = (event for event in events if event["time"] == alert["window_end"] and rule[-1] in event["step"])
    return any(group.items() <= event.items() for event in hits)


def rested(alerts: list[Any], cases: dict[str, Any]) -> Iterator[tuple[str, tuple[Any, ...], float]]:
    """The back end alerts at every hit. Chronicle rests for a timespan, and judges an order at its last rule."""
    latest: dict[object, float] = {}
    for alert in alerts:
        group = alert["chronicle"], (*alert["group_keys"].values(),)
        section, events = cases[alert["chronicle"]]
        if section["type"] == "temporal_ordered" and not is_at_last_rule(alert, section, events):
            continue
        time = alert["window_start" if " not " in str(section.get("condition")) else "window_end"]
        if group not in latest or time - latest[group] >= int(section["timespan"][:-1]):
            latest[group] = time
            yield *group, time


def compare_correlations(scratch: Path) -> None:
    cases: dict[str, Any] = {}
    for name in (f"case{number}" for number in range(CORRELATIONS)):
        section, type = correlation([f"{name}{step}" for step in rng.sample("abc", 3)]), f"{name}_log"
        documents = [
            {"title": rule, "name": rule, "logsource": {"category": type}}
            | {"detection": {"selection": {"step|contains": rule[-1]}, "condition": "selection"}}
            for rule in section["rules"]
        ]
        text = yaml.safe_dump_all([*documents, {"title": name, "correlation": section}])
        (scratch / f"{type}.yml").write_text(text)
        cases[name] = section, list(stream(type))
    events = [event for _, own in cases.values() for event in own]
    records, alerts = both(replace(peers.SQLITE, runner="correlations_runner.py"), scratch, events)
    ours = {(record["chronicle"], (*record["args"],), record["time"]) for record in records}
    theirs = set(rested(alerts, cases))
    for result in sorted(ours ^ theirs):
        print("only Chronicle" if result in ours else "only SQLite", *result, cases[result[0]][0])
    print(
        f"{CORRELATIONS} correlations, {len(events):,} events. Both have {len(ours & theirs):,} results,",
        f"and differ on {len(ours ^ theirs):,}.",
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        compare_correlations(Path(folder))
    for checkout in sys.argv[1:]:
        with TemporaryDirectory() as folder:
            compare_detections(Path(checkout), Path(folder))
