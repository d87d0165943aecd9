"""Meeting and moving together in CAVIAR: weighted states with each kind of inertia, cross-validated by video.

python -m benchmarks.inference.inertia DATA [--noisy] [ACTIVITY]    (docs/accuracy.md says what the folder holds)
"""

import math
import random
import sys
from itertools import combinations
from pathlib import Path

import numpy as np

import chronicle
from benchmarks.accuracy import Record, rows
from benchmarks.inference.caviar import observations
from chronicle.compiler.beliefs import Individual, Model
from chronicle.events.time import SECOND
from chronicle.hidden.fitting import fit
from chronicle.hidden.hindsight import posterior
from chronicle.hidden.network import Network
from chronicle.hidden.observing import Observer, source_of
from chronicle.hidden.roster import Roster
from chronicle.hidden.scoring import filtered
from chronicle.hidden.unrolled import unroll
from chronicle.readers import Stream

STEP = 10  # frames
FOLDS = 5
NOISE = 0.2
PAIR = """{{ event( *[video=?video, id=?a, x=?ax, y=?ay, type=?am], T )
  event( *[video=?video, id=?b, x=?bx, y=?by, type=?bm], T )  ?a < ?b and {} }}"""
GAP = "distance(?ax, ?ay, ?bx, ?by)"
# For each activity: its label, and the conditions that initiate and that terminate it.
ACTIVITIES = {
    "meeting": (
        "interacting",
        [
            f"{GAP} < 25 and (?am = active or ?bm = active) and ?am != running and ?bm != running",
            f"{GAP} < 25 and ?am = inactive and ?bm = inactive",
        ],
        [f"{GAP} >= 34 and (?am = walking or ?bm = walking)", "(?am = running or ?bm = running)"],
    ),
    "moving": (
        "moving",
        [f"{GAP} < 34 and ?am = walking and ?bm = walking"],
        [f"{GAP} >= 34", "?am != walking and ?bm != walking", "(?am = running or ?bm = running)"],
    ),
}
# Which of the blocks, `on` and `off` are hard.
KINDS = {
    "all hard": (1, 1, 1),
    "hard inertia": (0, 1, 1),
    "soft on": (0, 0, 1),
    "soft off": (0, 1, 0),
    "soft": (0, 0, 0),
}


def rules(activity: str, kind: str) -> chronicle.Rules:
    block, on, off = ("hard" if is_hard else "2" for is_hard in KINDS[kind])
    lines = [f"step {STEP}", f"inertia on {on}, off {off}"]
    for word, conditions in zip(("initiated", "terminated"), ACTIVITIES[activity][1:], strict=True):
        lines += [f"{word} weight {block} {PAIR.format(one)}" for one in conditions]
    lines += [f"terminated {{ event( disappears[video=?video, id=?{one}], T ) }}" for one in "ab"]
    return chronicle.compile(f"state {activity}[?video, ?a, ?b] {{ forget {STEP}\n" + "\n".join(lines) + "}")


def confused(events: list[Record]) -> list[Record]:
    """As from a tracker that gives a share of the sightings the movement of another, drawn at random."""
    dice, movements = random.Random(0), [one["type"] for one in events if one["type"] != "disappears"]
    return [
        one | {"type": dice.choice(movements)}
        if one["type"] != "disappears" and dice.random() < NOISE
        else one
        for one in events
    ]


def main(folder: Path, activities: list[str], noisy: bool) -> None:
    """Prints F1 by filtering and with hindsight, and the weights of the last fold."""
    # One frame in each step is enough to see by. All frames are scored.
    events = [one for one in observations(folder) if one["time"] % STEP == 0 or one["type"] == "disappears"]
    events = confused(events) if noisy else events
    videos = sorted({one["video"] for one in events})
    for activity in activities or ACTIVITIES:
        labels: dict[Individual | None, list[tuple[int, int, int, int]]] = {}
        truth = set()
        for row in rows(folder / "group_episodes.csv"):
            start, end = int(row["first_frame"]), int(row["last_frame"]) + 1
            for pair in combinations(sorted(map(int, row["members"].split(","))), 2):
                if row["situation"] == ACTIVITIES[activity][0]:
                    labels.setdefault((row["video"], *pair), []).append((0, 1, start * SECOND, end * SECOND))
                    truth |= {(row["video"], *pair, frame) for frame in range(start, end)}
        compiled = rules(activity, "soft")
        observer = Observer(compiled, compiled.models[0], source_of(compiled, Stream.of(events, SECOND)))
        seen = observer.all()
        for kind in KINDS:
            model, found = rules(activity, kind).models[0].model, [set[Individual](), set[Individual]()]
            assert isinstance(model, Model)
            for held in (videos[fold::FOLDS] for fold in range(FOLDS)):
                train, test = ([one for one in seen if (one[3][0] in held) == side] for side in (False, True))
                weights = fit(model, train, (), observer.last_step, labels)
                unrolled = unroll(Network(model, weights), test, Roster(model, ()), observer.last_step)
                answers = filtered(unrolled)[1][..., 0], posterior(unrolled).conditions[0, ..., 1]
                for frames, chances in zip(found, answers, strict=True):
                    for step, group in np.argwhere(chances >= model.threshold).tolist():
                        start = (unrolled.first + step) * STEP
                        frames |= {(*one, start + at) for one in unrolled.groups[group] for at in range(STEP)}
            figures = [2 * len(frames & truth) / (len(frames) + len(truth)) for frames in found]
            soft = [round(one, 1) for one in weights if math.isfinite(one)]
            print(
                f"| {activity} | {kind} |", " | ".join(f"{one:.3f}" for one in figures), "|", soft, flush=True
            )


if __name__ == "__main__":
    data, *names = [word for word in sys.argv[1:] if word != "--noisy"] or sys.exit(__doc__)
    main(Path(data) / "caviar", names, "--noisy" in sys.argv)
