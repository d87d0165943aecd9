"""`chronicle generate`: a stream with planted chronicles, and its labels."""

import csv
import io
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from chronicle.cli.options import Fault, RuleOptions, RulesPath
from chronicle.cli.progress import NoteOptions, ProgressLine
from chronicle.events.event import Record

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_UNWRITTEN = (".gz", ".zst", ".bz2", ".xz", ".zip", ".parquet", ".arrow", ".xlsx", ".xes", ".tsv")


def generate(
    rules: RulesPath,
    *,
    count: Annotated[int, Option(min=1, metavar="N", help="Instances of each chronicle.")] = 100,
    noise: Annotated[
        float, Option(min=0, max=0.99, metavar="SHARE", help="The share of noise in the events.")
    ] = 0.3,
    near_misses: Annotated[
        float, Option(min=0, metavar="RATIO", help="Near misses for each instance.")
    ] = 0.5,
    keys: Annotated[int, Option(min=1, metavar="N", help="How many values a head's argument takes.")] = 20,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same stream.")] = 0,
    start: Annotated[str, Option(metavar="TIME", help="When the stream begins: a number or a date.")] = "0",
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Plant only this chronicle.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="For the events: .csv, or else JSON Lines."),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="For the labels: .jsonl, or else CSV.")
    ] = None,
    to: Annotated[str | None, Option(metavar="URL", help="Post the events to a running service.")] = None,
    rate: Annotated[float | None, Option(min=0.001, metavar="N", help="With --to: events a second.")] = None,
    token: Annotated[
        str | None, Option(envvar="CHRONICLE_TOKEN", help="With --to: the service's token.")
    ] = None,
    compiling: RuleOptions,
    noting: NoteOptions,
) -> None:
    """Make a seeded stream of planted chronicles, near misses and noise."""
    from chronicle import generate as generating

    if rate is not None and to is None:
        raise BadParameter("it goes with --to URL", param_hint="--rate")
    files = [path.resolve() for path in (rules, output, labels) if path]
    if len(set(files)) < len(files):
        raise BadParameter("the rules, --output and --labels must be different files")
    for path in (output, labels):
        if path and path.suffix.lower() in _UNWRITTEN:
            raise BadParameter(f"{path}: a {path.suffix} file cannot be written; name a .csv or .jsonl file")
    try:
        made = generating.generate(
            compiling.load(rules),
            count,
            noise=noise,
            near_misses=near_misses,
            keys=keys,
            seed=seed,
            start=start,
            only=only or (),
            progress=ProgressLine(),
        )
    except generating.CannotGenerate as error:
        raise Fault(str(error)) from None
    if output:
        _write(output, made.events, output.suffix.lower() == ".csv")
    if labels:
        _write(labels, made.labels, labels.suffix.lower() not in _JSON_LINES)
    if to:
        _post(made.events, to, rate, token)
    elif not output:
        sys.stdout.writelines(json.dumps(event) + "\n" for event in made.events)
    kept = "" if labels else " (--labels FILE writes them)"
    if not noting.quiet:
        counts = f"{len(made.events):,} events, {len(made.planted):,} planted, {len(made.labels):,} labels"
        print(f"{counts}{kept}", file=sys.stderr)


def _write(path: Path, records: list[Record], as_csv: bool) -> None:
    text = _csv(records, path) if as_csv else "".join(json.dumps(record) + "\n" for record in records)
    path.write_text(text, encoding="utf-8", newline="")


def _csv(records: list[Record], path: Path) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(name for one in records for name in one)), lineterminator="\n"
    )
    writer.writeheader()
    for record in records:
        for name, value in record.items():
            if isinstance(value, list):
                raise Fault(f"{path}: a CSV cell cannot hold the list in {name!r}; write a .jsonl file")
        writer.writerow(
            {name: str(one).lower() if isinstance(one, bool) else one for name, one in record.items()}
        )
    return text.getvalue()


def _post(events: list[Record], url: str, rate: float | None, token: str | None) -> None:
    from chronicle.generate.posting import NotDelivered, post

    try:
        post(events, url, rate, token, ProgressLine())
    except NotDelivered as error:
        raise Fault(str(error)) from None
