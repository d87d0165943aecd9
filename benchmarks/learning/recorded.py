"""Learning on public data sets, which are not part of the project."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple
from operator import add
from pathlib import Path
from random import Random

import chronicle
from benchmarks.learning.planted import Row
from chronicle.events.event import Record
from chronicle.learn import Score, learn, score
from chronicle.readers import read_records

RHYTHMS = {"B": "bigeminy", "T": "trigeminy", "VT": "tachycardia"}
DEFINITIONS = {"bigeminy": "V.V.V", "trigeminy": "V..V..V", "tachycardia": "VVV"}  # . is a conducted beat
Half = tuple[list[Record], list[Record]]  # events and labels


def beats(folder: str, *seeds: str) -> Iterator[Row]:
    """MIT-BIH as beats.csv.gz (time, type, record) and rhythms.csv (record, rhythm, start, end).

    A cell has the F1 of the learnt rules, and in brackets that of the rule written from the definition.
    """
    events, rhythms = read_records(Path(folder, "beats.csv.gz")), read_records(Path(folder, "rhythms.csv"))
    labels = [row | {"chronicle": RHYTHMS[row["rhythm"]]} for row in rhythms if row["rhythm"] in RHYTHMS]
    records = sorted({event["record"] for event in events})
    written = chronicle.compile("\n".join(_written(*pair) for pair in DEFINITIONS.items()))
    written_on_all = score(written, events, labels, "record")
    yield (
        "Split",
        "Episodes to score",
        *DEFINITIONS,
        *(f"{name}, both ways" for name in DEFINITIONS),
        "Seconds",
    )
    for seed in map(int, seeds or "01234"):
        chosen = set(Random(seed).sample(records, len(records) // 2))
        first, second = (_half(events, labels, own) for own in (chosen, set(records) - chosen))
        (there, seconds), (back, seconds_back) = _carried(first, second), _carried(second, first)
        fair = score(written, *second, "record")
        yield (
            seed,
            ", ".join(str(there[name].labelled) for name in DEFINITIONS),
            *(_cell(there[name], fair[name]) for name in DEFINITIONS),
            *(_cell(_pooled(there[name], back[name]), written_on_all[name]) for name in DEFINITIONS),
            f"{seconds:.0f}, {seconds_back:.0f}",
        )


def _written(name: str, letters: str) -> str:
    lines = ["event( V[record=?r], T0 )", f"T{len(letters) - 1} - T0 <= 20"]
    for at, letter in enumerate(letters[1:], 1):
        lines.append(f"next( *[record=?r, type=?t{at}], T{at}, after T{at - 1} )")
        lines.append(f"?t{at} = V" if letter == "V" else f"?t{at} in {{N, L, R}}")
    return f"chronicle {name}[?r] {{ {'; '.join(lines)} }}"


def _half(events: list[Record], labels: list[Record], records: set[object]) -> Half:
    return [one for one in events if one["record"] in records], [
        one for one in labels if one["record"] in records
    ]


def _carried(known: Half, unseen: Half) -> tuple[dict[str, Score], float]:
    """The scores on one half of what is learnt from the other, and how long learning took."""
    began = time.process_time()
    learnt = learn(*known, "record")
    seconds = time.process_time() - began
    return defaultdict(lambda: Score(0, 0, 0, 0), score(learnt.rules, *unseen, "record")), seconds


def _pooled(one: Score, other: Score) -> Score:
    return Score(*map(add, astuple(one), astuple(other), strict=False))


def _cell(learnt: Score, written: Score) -> str:
    return f"{learnt.f1:.2f} ({written.f1:.2f})"


def chests(file: str) -> Iterator[Row]:
    """A stream of Open the Chests. The first half is learnt from, and the second scored."""
    events = read_records(file)
    learnt = learn(events[: len(events) // 2], label_field="satisfied")
    yield "Chest", "Precision", "Recall", "F1"
    for name, one in sorted(score(learnt.rules, events[len(events) // 2 :], label_field="satisfied").items()):
        yield name, one.precision, one.recall, one.f1
