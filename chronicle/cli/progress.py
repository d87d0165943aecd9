"""What goes to standard error beside the results: how far long work has come, and notes."""

import sys
import time
from dataclasses import dataclass
from typing import Annotated

from typer import Option


class ProgressLine:
    def __init__(self) -> None:
        self._due = time.monotonic() + 1 if sys.stderr.isatty() else float("inf")
        self._shown = False

    def __call__(self, text: str) -> None:
        """Show `text`, a few times a second at most. Empty text wipes the line."""
        if time.monotonic() >= self._due if text else self._shown:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
            self._shown = bool(text)
            self._due = time.monotonic() + 0.1 if text else self._due


def note(*texts: str) -> None:
    for text in texts:
        print(f"note: {text}", file=sys.stderr)


@dataclass
class NoteOptions:
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print no notes; warnings and errors remain.")] = (
        False
    )

    def note(self, *texts: str) -> None:
        if not self.quiet:
            note(*texts)
