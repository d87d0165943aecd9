"""Jobs that run Chronicle. The scripts here are started by path, so they import the installed package."""

import sys
from collections.abc import Hashable
from pathlib import Path

from benchmarks.cache import rule_file
from benchmarks.measure import Job
from benchmarks.streams import Stream
from benchmarks.writers import Written

SCRIPTS = Path(__file__).parent
CHRONICLE = Path(sys.executable).with_name("chronicle")
PYTHON = (sys.executable, "-P")


def feed(rules: str, stream: Stream, *options: object, question: Hashable = None) -> Job:
    """`Recognizer.feed`, on dicts in batches of 1,000."""
    return Job((*PYTHON, SCRIPTS / "feeding.py", rule_file(rules), stream, *options), stream.events, question)


def run(rules: str, stream: Stream | Written, *options: object, question: Hashable = None) -> Job:
    """`chronicle run --count`, less its start-up, which would hide the difference between two jobs."""
    command = (*PYTHON, SCRIPTS / "running.py", rule_file(rules), stream.sized(1000), stream, *options)
    return Job(command, stream.events, question)


def whole_run(rules: str, stream: Stream, question: Hashable = None) -> Job:
    """`chronicle run --count`, from the start of its process to the exit."""
    return Job((CHRONICLE, "run", rule_file(rules), stream, "--count"), stream.events, question, whole=True)
