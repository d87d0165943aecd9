"""`chronicle infer`: the probabilities of hidden atoms and of goals."""

import csv
import sys
from collections.abc import Iterator
from itertools import batched
from typing import Annotated

from msgspec import json
from typer import Option

from chronicle.cli.options import BudgetFactor, EventOptions, EventPaths, RuleOptions, RulesPath
from chronicle.cli.output import ResultFormat, harmless, visible
from chronicle.cli.progress import NoteOptions
from chronicle.events.event import Record

_COLUMNS = ["time", "name", "args", "value", "probability", "standard_error"]


def infer(
    rules: RulesPath,
    events: EventPaths,
    *,
    hindsight: Annotated[bool, Option("--hindsight", help="Each step, knowing what came later.")] = False,
    ahead: Annotated[int, Option(min=0, metavar="N", help="Predict this many steps past the last.")] = 0,
    most_likely: Annotated[bool, Option("--most-likely", help="The likeliest course of all atoms.")] = False,
    query: Annotated[
        list[str] | None,
        Option(
            metavar="'ATOM at TIME'", help="How probable it is that all of these are true; may be repeated."
        ),
    ] = None,
    only: Annotated[
        str | None, Option(metavar="NAME", help="Only this model, weighted state or plan.")
    ] = None,
    format: Annotated[ResultFormat | None, Option(help="A table on a terminal, else jsonl.")] = None,
    budget: BudgetFactor = 1,
    compiling: RuleOptions,
    reading: EventOptions,
    noting: NoteOptions,
) -> None:
    """Print how probable each hidden atom is in each step, and each goal after each event."""
    from chronicle.engine import Budget
    from chronicle.hidden.observing import Observer, source_of
    from chronicle.hidden.questions import Inquiry

    inquiry = Inquiry(hindsight, ahead, most_likely, " and ".join(query) if query else None, only)
    compiled = compiling.load(rules)
    stream = reading.stream_for(events, compiled)
    # Read the events first, since they may decide how a date is read.
    stream.runs()
    options, notes = (source_of(compiled, stream), stream.decoder, Budget().times(budget)), list[str]()
    records = inquiry.answer(
        compiled, lambda one: Observer(compiled, one, *options), stream.decoder.given_time, notes
    )
    format = format or (ResultFormat.table if sys.stdout.isatty() else ResultFormat.jsonl)
    {ResultFormat.table: _table, ResultFormat.csv: _csv, ResultFormat.jsonl: _json_lines}[format](records)
    noting.note(*stream.notes(), *notes)


def _json_lines(records: Iterator[Record]) -> None:
    for some in batched(records, 2000, strict=False):
        sys.stdout.buffer.write(json.Encoder(enc_hook=str).encode_lines(some))
    sys.stdout.flush()


def _row(record: Record) -> Record:
    name = record.get("hidden") or record.get("plan") or record["query"]
    value = record.get("goal") or "no goal fits" if "plan" in record else record.get("value", "")
    args = ", ".join(map(str, record.get("args", ())))
    return record | {
        "name": name,
        "args": args,
        "value": str(value).lower() if isinstance(value, bool) else value,
    }


def _csv(records: Iterator[Record]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(_COLUMNS)
    writer.writerows([harmless(row.get(column)) for column in _COLUMNS] for row in map(_row, records))


def _table(records: Iterator[Record]) -> None:
    for some in batched(map(_row, records), 2000, strict=False):
        subjects = [f"{row['name']}[{row['args']}]" if row["args"] else row["name"] for row in some]
        widths = [
            max(len(str(text)) for text in column)
            for column in ([row.get("time", "") for row in some], subjects, [row["value"] for row in some])
        ]
        for row, subject in zip(some, subjects, strict=True):
            cells = [
                f"{text!s:<{width}}"
                for text, width in zip((row.get("time", ""), subject, row["value"]), widths, strict=True)
                if width
            ]
            cells += [f"{row['probability']:.3f}"] if "probability" in row else []
            cells += [f"± {row['standard_error']:.3f}"] if "standard_error" in row else []
            print(visible("  ".join(cells).rstrip()))
