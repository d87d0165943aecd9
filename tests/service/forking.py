"""Starts the command in a real process, forked from one that has imported it. Imports are most of a server's start."""

import multiprocessing
import os
import signal
import subprocess
import sys

from chronicle.cli import main

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "chronicle.cli.serve", "chronicle.service.server"])


def _run(arguments, env, folder, output, log):
    os.dup2(output.fileno(), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    output.close()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["chronicle", *arguments]
    main()


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, env, log):
        ours, theirs = FORKS.Pipe(duplex=False)
        self._process = FORKS.Process(target=_run, args=(arguments, env, os.getcwd(), theirs, log))
        with ours, theirs:
            self._process.start()
            self.stdout = os.fdopen(os.dup(ours.fileno()), "rb")
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("chronicle", timeout)
        return self.poll()

    def communicate(self, timeout=None):
        """The output ends only when the workers have gone too."""
        self.wait(timeout)
        if not self.stdout.closed:
            with self.stdout:
                self.stdout.read()
