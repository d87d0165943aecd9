"""Models against pyAgrum, which solves the unrolled network as it stands; and how they scale.

python -m benchmarks.inference.hidden agreement | particles | lifting | steps | individuals
"""

import math
import random
import signal
import sys
import time
import tracemalloc
from collections import deque
from collections.abc import Callable
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import chronicle
from benchmarks.accuracy import Record
from chronicle.hidden import counts
from chronicle.hidden.observing import Observer, source_of
from chronicle.hidden.questions import Inquiry
from chronicle.readers import Stream

OUTBREAK = Path(__file__).parents[2] / "docs" / "hidden" / "outbreak.crs"
DAY = 86_400
PATIENCE = 60  # seconds
Seen = dict[tuple[int, int], tuple[bool, bool]]  # by day and person: a cough, and a trip


def town(people: int, days: int, kinds: int, seed: int = 0) -> Seen:
    """People of one kind cough and travel on the same days. All are seen on the first and on the last."""
    dice = random.Random(seed)
    habits = {
        (day, kind): (dice.random() < 0.45, day in (0, days - 1) or dice.random() < 0.3)
        for day, kind in product(range(days), range(kinds))
    }
    return {(day, one): habits[day, one % kinds] for day, one in product(range(days), range(people))}


def events_of(seen: Seen) -> list[Record]:
    return [
        {"type": type, "time": day * DAY, "person": person, "kind": "cough"}
        for (day, person), truths in seen.items()
        for type, is_true in zip(("symptom", "trip"), truths, strict=True)
        if is_true
    ]


def ours(seen: Seen, **question: Any) -> dict[str, Record]:
    records = chronicle.infer(chronicle.load(OUTBREAK), events_of(seen), **question)
    return {"_".join(map(str, (one["hidden"], one["time"] // DAY, *one["args"]))): one for one in records}


def peer(seen: Seen, ahead: int = 0) -> dict[str, float]:
    """The outbreak as a Markov random field, with a factor for each formula, step and person."""
    import pyagrum

    factors: dict[tuple[str, ...], Any] = {}

    def add(weight: float, formula: Callable[..., object], *atoms: str | bool) -> None:
        names = tuple(sorted(atom for atom in atoms if isinstance(atom, str)))
        table = factors.setdefault(names, np.ones([2] * len(names)))
        for values in product((0, 1), repeat=len(names)):
            given = (values[names.index(atom)] if isinstance(atom, str) else atom for atom in atoms)
            table[values] *= math.exp(weight * bool(formula(*given)))

    days, people = (1 + max(column) for column in zip(*seen, strict=True))
    for day in range(days + ahead):
        epidemic = f"epidemic_{day}"
        add(-1, bool, epidemic)
        add(2, np.equal, epidemic, day > 0 and f"epidemic_{day - 1}")
        for one in range(people):
            sick = f"sick_{day}_{one}"
            cough, trip = seen.get((day, one), (f"cough_{day}_{one}", f"trip_{day}_{one}"))
            add(1, lambda s, e: e or not s, sick, epidemic)
            add(1.5, lambda e, t, s: s or not (e and t), epidemic, trip, sick)
            add(1, np.equal, sick, day > 0 and f"sick_{day - 1}_{one}")
            add(2, np.equal, cough, sick)
    field, names = pyagrum.MarkovRandomField(), sorted({name for some in factors for name in some})
    for name in names:
        field.add(name, 2)
    field.beginTopologyTransformation()
    for some, table in factors.items():
        field.addFactor(list(some)).fillWith((table / table.mean()).T.ravel().tolist())
    field.endTopologyTransformation()
    inference = pyagrum.ShaferShenoyMRFInference(field)
    inference.setNumberOfThreads(1)
    inference.makeInference()
    return {name: inference.posterior(name)[1] for name in names}


def timed(work: Callable[..., object], *arguments: Any, **named: Any) -> float:
    """Seconds of processor time."""
    start = time.process_time()
    work(*arguments, **named)
    return time.process_time() - start


def agreement() -> None:
    worst = dict.fromkeys(("filtering", "hindsight", "prediction"), 0.0)
    for seed in range(10):
        seen = town(7, 12, 3, seed)
        whole = peer(seen)
        last = {name: one for name, one in ours(seen).items() if one["time"] == 11 * DAY}
        pairs = (last, whole), (ours(seen, hindsight=True), whole), (ours(seen, ahead=2), peer(seen, 2))
        for kind, (found, expected) in zip(worst, pairs, strict=True):
            worst[kind] = max(
                worst[kind], *(abs(one["probability"] - expected[at]) for at, one in found.items())
            )
    print("greatest difference from pyAgrum:", worst)


def particles() -> None:
    for question in ({}, {"hindsight": True}):
        rows = []
        for seed in range(8):
            seen = town(6, 60, 3, seed)
            exact = ours(seen, **question)
            with patch.object(counts, "MOST_CELLS", 0):
                sampled = [(at, one) for at, one in ours(seen, **question).items() if not one["exact"]]
            rows += [
                (abs(one["probability"] - exact[at]["probability"]), one["standard_error"])
                for at, one in sampled
            ]
        errors, stated = np.array(rows).T
        within = np.mean(errors <= 3 * stated + 1e-12)
        print(question, f"{len(rows)} estimates, {within:.1%} within 3 standard errors;", end=" ")
        print(f"mean error {errors.mean():.5f}, greatest {errors.max():.4f}")


def _peer_in_time(seen: Seen) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    print(f"pyAgrum {timed(peer, seen):.2f} s", end="; ", flush=True)


def lifting(*sizes: str) -> None:
    """20 days, and two kinds of people. With no sizes, it goes on until the peer fails."""
    ours(town(2, 2, 1))
    peer(town(2, 2, 1))
    for people in map(int, sizes) if sizes else (20 << doublings for doublings in range(10)):
        seen = town(people, 20, 2)
        process = get_context("fork").Process(target=_peer_in_time, args=(seen,))
        process.start()
        process.join()
        seconds, exact = timed(ours, seen, hindsight=True), ours(seen, hindsight=True)["epidemic_0"]["exact"]
        print(f"{people} people: ours {seconds:.3f} s, {'exact' if exact else 'sampled'}", flush=True)
        if process.exitcode:
            break


def steps() -> None:
    rules = chronicle.load(OUTBREAK)

    def answer(stream: Stream, hindsight: bool) -> None:
        source = source_of(rules, stream)
        deque(Inquiry(hindsight).answer(rules, lambda one: Observer(rules, one, source), int, []), 0)

    for days in (20, 200, 2000):
        stream = Stream.of(events_of(town(10, days, 2)), rules.unit)
        stream.runs()
        print(f"{days} steps: filtering {timed(answer, stream, False):.2f} s,", end=" ")
        print(f"hindsight {timed(answer, stream, True):.2f} s,", end=" ")
        recognizer = chronicle.Recognizer(rules)
        tracemalloc.start()
        for event in events_of(town(2, days, 2)):
            recognizer.feed([event])
        print(f"a live filter holds {tracemalloc.get_traced_memory()[0] / 1e3:.0f} kB")
        tracemalloc.stop()


def individuals(people: str = "100000") -> None:
    dice, size = random.Random(0), int(people)
    events = [
        {
            "type": dice.choice(["up", "down"]),
            "time": at // 100,
            "k": dice.randrange(size) if at >= size else at,
        }
        for at in range(3 * size)
    ]
    plain = "state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }"
    weighted = plain.replace("ated {", "ated weight 3 {").replace("] {", "] { step 60 inertia on 2, off hard")
    for name, text in (("plain", plain), ("weighted", weighted)):
        print(f"{name}: {timed(chronicle.recognize, chronicle.compile(text), events, 'oo'):.2f} s")


if __name__ == "__main__":
    parts: list[Callable[..., None]] = [agreement, particles, lifting, steps, individuals]
    chosen = [part for part in parts if [part.__name__] == sys.argv[1:2]] or sys.exit(__doc__)
    chosen[0](*sys.argv[2:])
