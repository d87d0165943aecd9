"""The libraries that only some capabilities need."""

import sys
from importlib.util import find_spec


class MissingExtra(ImportError):
    """A library of an optional extra is not installed."""


def need(extra: str, *libraries: str) -> None:
    """Raise MissingExtra, with the command that installs `extra`, unless `libraries` can be imported."""
    # The command line shuts these out, to start quickly. Arrow copes with that only for both or for neither.
    for name in ("numpy", "pandas") if "numpy" in libraries else ():
        if sys.modules.get(name, sys) is None:
            del sys.modules[name]
    for library in libraries:
        if find_spec(library) is None:
            raise MissingExtra(
                f"this needs {library}: in Chronicle's source folder, pip install '.[{extra}]'"
            )
