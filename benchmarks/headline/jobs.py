"""Jobs that go from the bytes of a headline workload to its results, written out."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import peers
from benchmarks.drivers import SCRIPTS
from benchmarks.headline.fleet import Fleet
from benchmarks.headline.shop import Shop
from benchmarks.measure import Job

RUN, FEED, POST = "Chronicle, `run`", "Chronicle, `feed`", "Chronicle, `POST /events`"
PEERS = {"Flink CEP": peers.FLINK, "Siddhi": peers.SIDDHI}


@dataclass(frozen=True)
class Contest:
    """Rules and events, of which all jobs must find the same recognitions."""

    rules: Path
    log: Shop | Fleet
    environment: Path = Path(sys.prefix)  # where the Chronicle under test is installed

    def ours(self) -> dict[str, Job]:
        return {RUN: self.run(), FEED: self.feed(), POST: self.post()}

    def theirs(self, workload: str) -> dict[str, Job]:
        return {
            name: replace(
                peer.asked(workload, self.log, events=self.log.events, question=self.rules), lists=True
            )
            for name, peer in PEERS.items()
        }

    def floor(self) -> Job:
        return Job((self._python, "-P", SCRIPTS / "decoding.py", self.log), self.log.events)

    def run(self) -> Job:
        # Through `python`, since the script in a copy of an environment would start the original.
        script = self.environment / "bin" / "chronicle"
        return replace(self._job(script, "run", self.rules, self.log, "--quiet"), whole=True)

    def feed(self) -> Job:
        return self._job("-P", SCRIPTS / "decoding.py", self.log, self.rules)

    def post(self, *options: str) -> Job:
        return self._job("-m", "benchmarks.drivers.posting", self.rules, self.log, *options)

    @property
    def _python(self) -> Path:
        return self.environment / "bin" / "python"

    def _job(self, *arguments: object) -> Job:
        return Job((self._python, *arguments), self.log.events, self.rules, lists=True, cap=1800)
