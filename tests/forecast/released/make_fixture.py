"""Made the files beside it, with the code of the release ed3f0de on the path: python make_fixture.py"""

import gzip
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-P", "-c", "from chronicle.cli import main; main()"]
RULES = """
state held[?o] { initiated { event(flagged[o=?o], T) } terminated { event(cleared[o=?o], T) } }
chronicle paid[?o] { event(placed[o=?o], T0) event(payment[o=?o], T1) T1 - T0 in [0, 30] }
chronicle unpaid[?o] { event(placed[o=?o], T) noevent(payment[o=?o], (T, T + 30)) }
chronicle stuck[?o] { event(held[?o]:(false, true), T) noevent(held[?o]:(true, false), (T, T + 9)) }
"""


def orders(first, count):
    dice, events = random.Random(first), []
    for order in range(first, first + count):
        steps, sure = [("placed", 0)], dice.random() < 0.4
        steps += [("confirmed", dice.randint(1, 4))] * sure
        steps += [("payment", dice.randint(5, 12 if sure else 90))]
        steps += [("flagged", 2), ("cleared", dice.randint(3, 20))] * (dice.random() < 0.3)
        events += [{"type": type, "time": 4 * order + wait, "o": order} for type, wait in steps]
    return sorted(events, key=lambda event: event["time"])


def main(folder):
    history, events = orders(0, 400), [one for one in orders(1000, 25) if one["time"] < 4100]
    for name, some in (("history", history), ("events", events)):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, some)))
    (folder / "rules.crs").write_text(RULES)

    def forecast(*options):
        command = [*COMMAND, "forecast", "rules.crs", "events.jsonl", *options]
        return [json.loads(line) for line in subprocess.check_output(command, cwd=folder).splitlines()]

    expected = {"rules": RULES, "events": events}
    expected["forecasts"] = forecast("--train=history.jsonl", "--within=30", "--save-model=model.json")
    expected["plans"] = forecast("--model=model.json", "--plans")
    serve = [*COMMAND, "serve", "--port=0", "--data=data"]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1], trust_env=False) as client:
                client.put("/chronicles/rules.crs", content=RULES).raise_for_status()
                client.post("/forecasts/model?within=30&confidence=0.8", json=history).raise_for_status()
                client.post("/events", json=events).raise_for_status()
                expected["served"] = client.get("/forecasts").json()["forecasts"]
        finally:
            server.terminate()
    (store,) = (folder / "data").glob("*.db")
    sqlite3.connect(store).execute("VACUUM INTO ?", [str(folder / "store.db")])
    (folder / "expected.json").write_text(json.dumps(expected))
    for name in ("model.json", "store.db", "expected.json"):
        (HERE / f"{name}.gz").write_bytes(gzip.compress((folder / name).read_bytes(), mtime=0))
    print(store.name, len(expected["forecasts"]), len(expected["served"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
