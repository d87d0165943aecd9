"""Usage: python -m benchmarks.agreement RULES. Compares the hits of Sigma detections with those of pySigma and SQLite.

Each rule gets events of its own, made from its texts, some of them spoilt. Each event on which the two differ is
printed, with the rule's file.
"""

import json
import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from hypothesis import given, settings, strategies
from sigma import types as t
from sigma.conditions import ConditionAND
from sigma.rule import SigmaDetection, SigmaDetectionItem, SigmaRule

from benchmarks import peers
from benchmarks.drivers import CHRONICLE
from benchmarks.headline.log import iso
from benchmarks.streams import Record

EVENTS_A_RULE = 24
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


def hits(*command: object) -> set[tuple[str, int]]:
    output = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True).stdout
    records = [record for record in map(json.loads, output.splitlines()) if "chronicle" in record]
    return {(record["meta"]["title"], record["events"][0]["serial"]) for record in records}


def compare(source: Path, scratch: Path) -> None:
    events: list[Record] = []
    files = [file for file in sorted(source.rglob("*.yml")) if b"|expand" not in file.read_bytes()]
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
    log = scratch / "events.jsonl"
    log.write_text("".join(json.dumps(event) + "\n" for event in events))
    ours = hits(CHRONICLE, "run", scratch, log, "--quiet", "--time-field", "time", "--type-field", "type")
    theirs = hits(*peers.SQLITE.asked(scratch, log, events=len(events), question=None).command)
    for title, serial in sorted(ours ^ theirs):
        print(
            "only Chronicle" if (title, serial) in ours else "only SQLite", title, json.dumps(events[serial])
        )
    print(
        f"{len(files):,} rules, {len(events):,} events. Both have {len(ours & theirs):,} hits, of",
        f"{len({title for title, _ in ours & theirs}):,} rules, and differ on {len(ours ^ theirs):,} events.",
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        compare(Path(sys.argv[1]), Path(folder))
