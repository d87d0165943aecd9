"""A standalone Spark cluster on loopback: a master, and workers of one core each."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from pyspark.find_spark_home import _find_spark_home

LOOPBACK = "127.0.0.1"
ENVIRONMENT = {
    "SPARK_LOCAL_IP": LOOPBACK,
    "PYSPARK_PYTHON": sys.executable,
    "PYTHONWARNINGS": "ignore::FutureWarning",
    "SPARK_DAEMON_MEMORY": "256m",
    "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
}
_PATIENCE = 180  # seconds


class Cluster:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._started = 0
        self.workers: list[subprocess.Popen[bytes]] = []
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"spark://{LOOPBACK}:{port}"
        self._master = self._start(
            "master.Master", "Successfully started service 'sparkMaster'", "-p", str(port)
        )

    def add_worker(self) -> None:
        options = ["-c", "1", "-m", "2g", "-d", str(self._folder / f"work-{self._started}"), self.url]
        self.workers.append(self._start("worker.Worker", "Successfully registered with master", *options))

    def kill_worker(self) -> None:
        """As a lost machine would: the worker and its executors die at once."""
        kill(self.workers.pop(0))

    def close(self) -> None:
        for process in [*self.workers, self._master]:
            kill(process)

    def _start(self, name: str, ready: str, *options: str) -> subprocess.Popen[bytes]:
        self._started += 1
        log, launcher = self._folder / f"{self._started}.log", Path(_find_spark_home(), "bin", "spark-class")
        command = [str(launcher), f"org.apache.spark.deploy.{name}", "-h", LOOPBACK, "--webui-port", "0"]
        scratch = {"SPARK_LOCAL_DIRS": str(self._folder / f"scratch-{self._started}")}
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*command, *options],
                env={**os.environ, **ENVIRONMENT, **scratch},
                stdout=output,
                stderr=output,
                process_group=0,
            )
        deadline = time.monotonic() + _PATIENCE
        while ready not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                kill(process)
                raise RuntimeError(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        return process


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a process that leads its own group, and all that it started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
