"""A fleet of devices: few events for each key, and a great many keys open at once."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.headline.log import Log, iso
from benchmarks.streams import Record

RULES = Path(__file__).with_suffix(".crs")
START, DAY = 1767225600, 86_400
WINDOW = 30 * DAY
LENGTH = 1.1  # of the stream, in windows, so that absences fall due while all keys are open
HELD = 2  # events that an open key needs kept: its installation and its last report

# The stream is made of rounds. Each installs a device, has it report, and tells one thing of an earlier one.
ROUND = 3
NEWS = {"ping": 85, "report": 8, "inspected": 5, "fault": 2}  # by weight; no rule reads `ping`


@dataclass(frozen=True)
class Fleet(Log):
    keys: int = 1_000_000  # devices installed in one window

    @property
    def events(self) -> int:
        return ROUND * round(self.keys * LENGTH)

    @staticmethod
    def keys_in(events: int) -> float:
        return events / ROUND / LENGTH

    def arrivals(self) -> Iterator[Record]:
        rng, step = random.Random(1), WINDOW / self.keys / ROUND
        kinds, weights = list(NEWS), list(NEWS.values())
        for device in range(self.events // ROUND):
            time = START + device * ROUND * step
            yield event(time, "installed", device)
            yield event(time + step, "report", device) | {"mode": "normal"}
            [kind] = rng.choices(kinds, weights)
            news = event(time + 2 * step, kind, rng.randint(0, device))
            yield news | {"mode": rng.choice(["normal", "degraded"])} if kind == "report" else news


def event(time: float, kind: str, device: int) -> Record:
    return {"time": iso(time), "type": kind, "device": f"device-{device:08}", "site": f"site-{device % 5000}"}
