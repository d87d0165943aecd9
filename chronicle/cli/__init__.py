"""The `chronicle` command. It reads options and prints; the work itself belongs to the other packages.

The command NAME is the function NAME in this package's module NAME, and its docstring is its help.

What must stay true:

- Only the command that is called is imported, so that it starts quickly.
- Results go to standard output. Progress, notes and errors go to standard error.
- A user's mistake ends in a message, never a traceback.
"""

import atexit
import gc
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

from chronicle.cli.options import Fault, with_option_groups

COMMANDS = [
    "run",
    "check",
    "import",
    "peek",
    "explain",
    "infer",
    "forecast",
    "learn",
    "score",
    "generate",
    "serve",
    "backup",
    "test",
]


def main() -> None:
    """Call the command that the arguments name. A user's mistake ends in a message and exit status 1."""
    # Modules and events leave no cycles, so collect garbage seldom.
    gc.set_threshold(100_000)
    # Skip the collection at exit too.
    atexit.register(gc.freeze)
    on_spark = any(word.startswith("--spark") for word in sys.argv)
    if sys.argv[1:2] in (["run"], ["explain"], ["test"], ["peek"]) and not on_spark:
        # Arrow loads these wherever they are installed, which takes longer than most runs.
        sys.modules.update(dict.fromkeys({"numpy", "pandas"} - set(sys.modules)))  # type: ignore[arg-type]
    try:
        application(sys.argv[1:2])(prog_name="chronicle")
    except BrokenPipeError:
        # Without this, the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        sys.exit(f"{error.filename or 'chronicle'}: error: {error.strerror or error}")
    except Exception as error:
        from chronicle import RuleError
        from chronicle.events.error import EventError
        from chronicle.extras import MissingExtra
        from chronicle.hidden import InferenceError

        if not isinstance(error, (RuleError, EventError, Fault, InferenceError, MissingExtra)):
            raise
        sys.exit(str(error) if isinstance(error, RuleError) else f"error: {error}")


def application(called: list[str]) -> typer.Typer:
    """The application. It holds only the command that is `called`, if one is, so that it starts quickly."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_chronicle)
    if called != ["--version"]:
        for name in [name for name in called if name in COMMANDS] or COMMANDS:
            own = f"{name}_" if iskeyword(name) else name
            module = import_module(f"{__name__}.{own}")
            command = app.command(name, context_settings=getattr(module, "CONTEXT", None))
            command(with_option_groups(getattr(module, own)))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        from chronicle.events import decoder

        build = "not compiled" if str(decoder.__file__).endswith(".py") else "compiled"
        print(f"chronicle {version('chronicle-recognition')} ({build})")
        raise typer.Exit


def _chronicle(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and the build."
        ),
    ] = False,
) -> None:
    """Recognize chronicles: sets of events tied by time constraints."""
