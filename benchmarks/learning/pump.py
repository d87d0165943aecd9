"""The rules that are learnt from SKAB's valve experiments. Each experiment is a key, and has one fault."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy import rows
from chronicle.learn import learn


def faults(folder: str) -> Iterator[list[object]]:
    events, labels = [], []
    for file in sorted(Path(folder).glob("valve*/*.csv")):
        run, readings = f"{file.parent.name}/{file.stem}", rows(file, ";")
        faulty = [one["datetime"] for one in readings if float(one["anomaly"])]
        labels.append({"run": run, "start": faulty[0], "end": faulty[-1]})
        events += [one | {"type": "reading", "run": run} for one in readings]
    for kind in ("state", "chronicle"):
        named = [one | {kind: "fault"} for one in labels]
        learnt = learn(events, named, "run", ignore=["anomaly", "changepoint"])
        print(learnt.text.partition("// For --revise")[0])
        score = learnt.scores["fault"]
        yield [kind, score.precision, score.recall, f"{len(learnt.rules.warnings)} warnings"]
