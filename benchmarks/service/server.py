"""Starts the server under test."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Server:
    port: int
    pid: int

    def call(self, method: str, path: str, body: object = None) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(
                method, path, body if body is None or isinstance(body, str) else json.dumps(body)
            )
            response = connection.getresponse()
            content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {content[:300]!r}")
        return content

    def get(self, path: str) -> Any:
        return json.loads(self.call("GET", path))

    def metric(self, name: str) -> float:
        """The sum over its labels."""
        lines = self.call("GET", "/metrics").decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.split("{")[0].split()[0] == name)

    def recognitions(self) -> int:
        """How many stand, once revisions are done."""
        self.get("/recognitions?limit=1")
        return int(self.metric("chronicle_recognitions_total") - self.metric("chronicle_retractions_total"))


@contextmanager
def running(*command: object, **environment: str) -> Iterator[Server]:
    """`python COMMAND --port N`, from when it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, "-P", *map(str, command), "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, env=os.environ | environment) as process:
        try:
            while process.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield Server(port, process.pid)
        finally:
            process.terminate()


def chronicle(rules: Path, data: Path, *options: object) -> AbstractContextManager[Server]:
    return running(Path(sys.executable).with_name("chronicle"), "serve", rules, "--data", data, *options)


def yardstick(app: str, rules: Path, data: Path) -> Any:
    """The same stack as the service: uvicorn on uvloop and httptools, with no access log."""
    options = (
        "--app-dir",
        Path(__file__).parent,
        "--no-access-log",
        "--no-proxy-headers",
        "--log-level",
        "error",
    )
    return running(
        "-m", "uvicorn", f"empty:{app}", *options, BODIES=str(data / "bodies.db"), RULES=str(rules)
    )
