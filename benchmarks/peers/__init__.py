"""The engines that Chronicle is compared with. Each is installed in a folder of its own.

A runner takes `present|absent WINDOW EVENTS.csv`, looks for an A and then a C of the same key at most
WINDOW later, with a B present or absent between them, and prints its seconds and its count as JSON.
Those in Java also take `shop|fleet EVENTS.jsonl`, and print each recognition before that line.
"""

import os
import subprocess
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.cache import CACHE
from benchmarks.measure import Job
from benchmarks.workloads import Workload

RUNNERS = Path(__file__).parent
UV = (sys.executable, "-m", "uv", "--quiet")
NEEDS = "The peers need a JDK 17, and CORE needs Python 3.13, which PYTHON313 may name."
JVM = (
    *("java", "-Xms2g", "-XX:MaxRAMPercentage=50", "-XX:+UseParallelGC"),
    *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "util")),
)


@dataclass(frozen=True)
class Peer:
    requirement: str
    runner: str

    @property
    def home(self) -> Path:
        return CACHE / "peers" / self.requirement.replace("==", "-")

    @property
    def sources(self) -> list[Path]:
        return [RUNNERS / self.runner]

    def job(self, workload: Workload) -> Job:
        arguments = ("absent" if workload.negated else "present", workload.window, workload.stream)
        return self.asked(*arguments, events=workload.stream.events, question=workload)

    def asked(self, *arguments: object, events: int, question: Hashable) -> Job:
        return Job((*self._launcher(), *arguments), events, question, available=install(self))

    def _install_if_stale(self) -> None:
        stamp, source = self.home / "runner.txt", b"".join(path.read_bytes() for path in self.sources)
        if not stamp.exists() or stamp.read_bytes() != source:
            print(f"installing {self.requirement} in {self.home}", file=sys.stderr)
            for step in self._installation():
                subprocess.run([str(word) for word in step], check=True)
            stamp.write_bytes(source)

    def _installation(self) -> list[tuple[object, ...]]:
        raise NotImplementedError

    def _launcher(self) -> tuple[object, ...]:
        raise NotImplementedError


@dataclass(frozen=True)
class PythonPeer(Peer):
    python: str = sys.executable

    def _installation(self) -> list[tuple[object, ...]]:
        create = (*UV, "venv", "--python", self.python, self.home)
        install = (*UV, "pip", "install", "--compile-bytecode", "--python", self.home, self.requirement)
        return [install] if self.home.exists() else [create, install]

    def _launcher(self) -> tuple[object, ...]:
        return (self.home / "bin" / "python", "-I", RUNNERS / self.runner)


@dataclass(frozen=True)
class JavaPeer(Peer):
    jars: str  # where they lie in the Python package that ships them
    helpers: tuple[str, ...] = ()  # its own sources, besides the runner
    parser: JavaPeer | None = None  # the peer whose Jackson it borrows, if it ships none

    @property
    def sources(self) -> list[Path]:
        return [*super().sources, *(RUNNERS / name for name in ("Events.java", "Trial.java", *self.helpers))]

    def _installation(self) -> list[tuple[object, ...]]:
        compile = ("javac", "-proc:none", "-cp", self._class_path(), "-d", self.home, *self.sources)
        target = ("--no-deps", "--python", sys.executable, "--target")
        downloads = [(*UV, "pip", "install", *target, peer.home, peer.requirement) for peer in self._parts()]
        return [*downloads, compile]

    def _launcher(self) -> tuple[object, ...]:
        return (*JVM, "-cp", self._class_path(), Path(self.runner).stem)

    def _parts(self) -> list[JavaPeer]:
        return [self, self.parser] if self.parser else [self]

    def _class_path(self) -> str:
        jars = [peer.home / peer.jars / "*" for peer in self._parts()]
        return os.pathsep.join(map(str, [self.home, RUNNERS, *jars]))


@cache
def install(peer: Peer) -> bool:
    """Whether the peer can be had. If not, the run says so and goes on without it."""
    try:
        peer._install_if_stale()
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        print(f"warning: going on without {peer.requirement}: {error}\n{NEEDS}", file=sys.stderr)
        return False
    return True


CORE = PythonPeer("pycer==0.1.6", "core_runner.py", python=os.environ.get("PYTHON313", "3.13"))
DUCKDB = PythonPeer("duckdb==2.0.1", "duckdb_runner.py")
PYCHRONICLES = PythonPeer("pychronicles==0.2.0", "pychronicles_runner.py")
SQLITE = PythonPeer("pysigma-backend-sqlite==2.1.1", "sqlite_runner.py")
FLINK = JavaPeer("apache-flink-libraries==2.3.0", "FlinkRunner.java", "pyflink/lib", ("FlinkRules.java",))
SIDDHI = JavaPeer("pysiddhi==5.1.0", "SiddhiRunner.java", "__PySiddhiProxy/target/lib", parser=FLINK)
