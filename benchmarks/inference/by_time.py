"""Forecasts on real logs that are split by time, beside ten lines of LightGBM.

python -m benchmarks.inference.by_time DATA [TASK...]     (docs/forecasts.md says what the folder holds)
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import pandas as pd

import chronicle
from chronicle.forecast import forecast, train
from chronicle.forecast.evaluation import judged
from chronicle.readers import read_records

# The share of the keys that are trained on: those that begin first.
TRAINED = 0.7


@dataclass
class Task:
    # Gives the columns `time`, `type` and `key`, and the fields that are known when an event happens.
    read: Callable[[Path], Any]
    rule: str
    within: str
    # Whether to also judge each key's first forecast alone, against a baseline that is trained for just that.
    when_opened: bool = False
    # Whether to draw the keys to train on at random, and not by time.
    at_random: bool = False


def process_log(rows: Any, fields: list[str]) -> Any:
    names = {"time:timestamp": "time", "concept:name": "type", "case:concept:name": "key"}
    return rows.rename(columns=names)[[*names.values(), *fields]]


def incidents(data: Path) -> Any:
    rows = pd.DataFrame(read_records(data / "bpic2013_incidents.xes.gz"))
    fields = ["org:group", "org:resource", "org:role", "resource country", "organization country"]
    return process_log(rows, [*fields, "organization involved", "impact", "product", "lifecycle:transition"])


def whole_log(name: str, data: Path) -> Any:
    rows = pd.DataFrame(read_records(data / name))
    # A case's variant is known only afterwards, and some columns only repeat the case and the activity.
    unfit = "(?i)variant|concept:name|time|^activity$|case.?id"
    return process_log(rows, rows.columns[~rows.columns.str.contains(unfit)].tolist())


def sepsis(data: Path) -> Any:
    rows = pd.read_csv(data / "sepsis.csv.gz", sep=";", keep_default_na=False, na_values=[""])
    rows = rows.rename(columns={"Complete Timestamp": "time", "Activity": "type", "Case ID": "key"})
    return rows.drop(columns=["Variant", "Variant index", "Diagnose"])  # these are known only afterwards


def pump(data: Path) -> Any:
    files = sorted((data / "skab").glob("valve*/*.csv"))
    rows = pd.concat(
        pd.read_csv(file, sep=";").assign(key=f"{file.parent.name}/{file.stem}") for file in files
    )
    rows = rows.rename(columns={"datetime": "time", "Volume Flow RateRMS": "flow"})
    return rows.drop(columns=["anomaly", "changepoint"]).assign(type="reading")


TASKS = {
    "incidents": Task(
        incidents,
        """chronicle unresolved[?k] {
          event( *[key=?k], T )  noevent( *[key=?k], (T - 1000d, T) )
          noevent( Completed[key=?k], (T, through T + 3d) )
        }""",
        "3d",
        when_opened=True,
    ),
    "sepsis": Task(
        sepsis,
        """chronicle treated[?k] {
          event( "ER Sepsis Triage"[key=?k], T0 )  event( "IV Antibiotics"[key=?k], T1 )
          T1 - T0 in [0, 1h]  consume
        }""",
        "1h",
    ),
    "pump": Task(pump, "state starved[?k] = reading[key=?k].flow < 31.5 for 10s", "60s"),
    "helpdesk": Task(
        partial(whole_log, "helpdesk.xes.gz"),
        """chronicle resolved[?k] {
          event( "Assign seriousness"[key=?k], T0 )  event( "Resolve ticket"[key=?k], T1 )
          T1 - T0 in [0, 7d]  consume
        }""",
        "7d",
    ),
    # Nothing is tuned on this one, or on the help desk.
    "fines": Task(
        partial(whole_log, "roadtraffic_10000.xes.gz"),
        """chronicle paid[?k] {
          event( "Create Fine"[key=?k], T0 )  event( Payment[key=?k], T1 )
          T1 - T0 in [0, 60d]  consume
        }""",
        "60d",
    ),
}
TASKS["incidents at random"] = replace(TASKS["incidents"], at_random=True)


def baseline(log: Any, past: Any, future: Any) -> Any:
    """The latest value of each field, the weekday, the hour, the case's age and its number of events."""
    cases = log.groupby("key")
    table = cases.ffill().drop(columns="time")
    table = table.astype({name: "category" for name in table.select_dtypes(exclude="number")})
    table["weekday"], table["hour"] = log.time.dt.day_of_week, log.time.dt.hour
    table["age"] = (log.time - cases.time.transform("first")).dt.total_seconds()
    table["events"] = cases.cumcount()
    table.columns = [f"column{at}" for at in range(table.shape[1])]
    parameters = {"objective": "binary", "num_threads": 1, "verbosity": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(table.loc[past.row], past.came))
    return booster.predict(table.loc[future.row], num_threads=1)


def times(texts: Any) -> Any:
    return pd.to_datetime(texts, utc=True, format="mixed").dt.as_unit("ns")


def with_outcomes(records: list[Any], rules: chronicle.Rules, log: Any, within: Any) -> Any:
    """Each forecast with its event's `row`, and what `came` of it according to a plain run."""
    made = pd.DataFrame(records).assign(
        key=lambda one: one.args.str[0].astype(str), time=lambda one: times(one.time)
    )
    results = [one.record() for one in chronicle.recognize(rules, log, until=log.time.max().isoformat())]
    found = pd.DataFrame(
        {"key": str(one["args"][0]), "at": one.get("time") or one["start"]} for one in results
    )
    found = found.assign(at=times(found["at"])).sort_values("at")
    made = pd.merge_asof(
        made, found, left_on="time", right_on="at", by="key", direction="forward", allow_exact_matches=False
    )
    last = log.reset_index(names="row").drop_duplicates(["key", "time"], keep="last")[["key", "time", "row"]]
    return made.assign(came=made["at"] <= made.time + within).merge(last)


def figures(probabilities: Any, came: Any) -> list[float]:
    """Brier score, AUC, and the mean distance between forecast and outcome over ten bins."""
    scores = judged(list(zip(probabilities, came, strict=True)))
    error = sum(one["forecasts"] * abs(one["expected"] - one["observed"]) for one in scores["calibration"])
    return [scores["brier"], scores["auc"], error / len(came)]


def report(name: str, data: Path) -> None:
    task = TASKS[name]
    log, rules, within = (
        task.read(data),
        chronicle.compile(task.rule),
        pd.Timedelta(task.within.replace("d", "D")),
    )
    log = log.assign(time=times(log.time), key=log.key.astype(str)).sort_values(
        "time", kind="stable", ignore_index=True
    )
    starts = log.groupby("key").time.transform("min")
    early, end = starts < starts[~log.key.duplicated()].quantile(TRAINED), log.time.max()
    if task.at_random:
        early = log.key.isin(log.key.drop_duplicates().sample(frac=TRAINED, random_state=0))
    model = train(rules, log[early], task.within, end.isoformat())
    made = with_outcomes(forecast(rules, log, model), rules, log, within)
    made = made[made.time <= end - within]
    for title, some in [
        (name, made),
        *[(f"{name}, when opened", made.drop_duplicates("key"))] * task.when_opened,
    ]:
        is_past = early[some.row].to_numpy()
        print(f"| {title} | {' | '.join(cells(log, some[is_past], some[~is_past]))} |", flush=True)


def cells(log: Any, past: Any, future: Any) -> list[str]:
    ours, theirs = (figures(one, future.came) for one in (future.probability, baseline(log, past, future)))
    timed = future[future.came & future.interval.notna()]
    covered = timed["at"].between(times(timed.interval.str[0]), times(timed.interval.str[1])).sum()
    return [
        f"{len(future):,}, {future.came.sum():,}",
        f"{figures([past.came.mean()] * len(future), future.came)[0]:.3f}",
        *(f"{one:.3f} ({other:.3f})" for one, other in zip(ours, theirs, strict=True)),
        f"{covered / future.came.sum():.0%}",
    ]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for task_name in sys.argv[2:] or TASKS:
        report(task_name, Path(sys.argv[1]))
