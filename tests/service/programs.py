"""Real brokers and receivers, each on a port of the loopback address."""

import os
import shutil
import socket
import subprocess

import pytest

from .harness import eventually

# Debian puts daemons where a user's PATH does not look.
PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Program:
    def __init__(self, folder, port, name, *arguments):
        if not (found := shutil.which(name, path=PATH)):
            pytest.skip(f"needs {name}")
        self.port, self.log = port, folder / f"{name}.log"
        self._words = [found, *map(str, arguments)]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._words, stdout=log, stderr=log)
        eventually(lambda: listens(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait()
