"""The libraries that only some capabilities need."""

import sys
from importlib.util import find_spec


class MissingExtra(ImportError):
    """A library of an optional extra is not installed."""


def need(extra: str, *libraries: str) -> None:
    """Raise MissingExtra, with the command that installs `extra`, unless `libraries` can be imported."""
    for library in libraries:
        if library in sys.modules and sys.modules[library] is None:
            del sys.modules[library]  # the command line had put it off, to start quickly
        if find_spec(library) is None:
            raise MissingExtra(f"this needs {library}: pip install 'chronicle-recognition[{extra}]'")
