"""`chronicle test`: run the user's tests of their rules."""

from collections import Counter
from pathlib import Path
from textwrap import indent
from typing import Annotated

from typer import Argument, Exit, Option, echo, secho

from chronicle.cli.options import Fault
from chronicle.cli.pictures import check_destination

_COLOURS = {"missing": "red", "unexpected": "yellow"}


def test(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Files that end in .test, or folders of them (this one, if none)."),
    ] = None,
    match: Annotated[
        str, Option("--match", "-k", metavar="TEXT", help="Run the tests that have this in their name.")
    ] = "",
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML to this file.")] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Name the tests that pass, too.")] = False,
) -> None:
    """Run tests of rules: events, and the results that they should give."""
    from chronicle.testing import find_scripts, junit_xml, run_file

    if junit and junit.is_file():
        check_destination(junit, ".xml", "--junit")
    paths = paths or [Path()]
    outcomes = []
    for script in find_scripts(paths):
        for outcome in run_file(script, match):
            outcomes.append(outcome)
            if verbose or outcome.status != "passed":
                title = f"{outcome.status.upper()} {outcome.path}:{outcome.line}: {outcome.name}"
                _show(title, outcome.report)
    if not outcomes:
        wanted = f"test with {match!r} in its name" if match else ".test file"
        raise Fault(f"there is no {wanted} in {', '.join(map(str, paths))}")
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_text(junit_xml(outcomes), encoding="utf-8")
    counts = Counter(outcome.status for outcome in outcomes)
    echo(", ".join(f"{count} {status}" for status, count in sorted(counts.items(), reverse=True)))
    raise Exit(0 if counts.keys() == {"passed"} else 1)


def _show(title: str, report: str) -> None:
    secho(title, bold=bool(report))
    if report:
        for row in report.split("\n"):
            secho(indent(row, "  "), fg=_COLOURS.get(row.partition(" ")[0]))
        echo()
