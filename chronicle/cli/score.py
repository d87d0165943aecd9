"""`chronicle score`: precision and recall of any rules."""

import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from chronicle.cli.learn import LabelOptions
from chronicle.cli.options import EventOptions, EventPaths, Fault, RuleOptions, RulesPath, Until
from chronicle.cli.progress import NoteOptions
from chronicle.events.time import to_number

if TYPE_CHECKING:
    from chronicle.compiler import Rules
    from chronicle.learn import Score

_COUNTS = ("right", "recognized", "found", "labelled")


class ScoreFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"


def score(
    rules: RulesPath,
    events: EventPaths,
    *,
    labelling: LabelOptions,
    until: Until = None,
    format: Annotated[ScoreFormat | None, Option(help="A table on a terminal, else jsonl.")] = None,
    compiling: RuleOptions,
    reading: EventOptions,
    noting: NoteOptions,
) -> None:
    """Print the precision, recall and F1 of rules against labelled episodes."""
    from chronicle import learn
    from chronicle.batch import Suspended

    if not labelling.given:
        raise BadParameter("give --labels FILE or --label-field FIELD")
    compiled = compiling.load(rules)
    # Refuse a bad --until before the events are read.
    reading.until(until, compiled.unit)
    stream = reading.stream_for(events, compiled)
    try:
        scores = learn.score(compiled, stream, **labelling.arguments(), until=until, note=noting.note)
    except Suspended as error:
        raise Fault(str(error)) from None
    records = [_record(name, one, compiled) for name, one in sorted(scores.items())]
    if format == ScoreFormat.table or (format is None and sys.stdout.isatty()):
        _print_table(records)
    else:
        print("\n".join(map(json.dumps, records)))


def _record(name: str, score: Score, rules: Rules) -> dict[str, Any]:
    """A state's counts are times, in time units."""
    lasting = any(name == state.name or name.startswith(f"{state.name}:") for state in rules.states)
    shares = {share: round(getattr(score, share), 4) for share in ("precision", "recall", "f1")}
    counts = {count: to_number(getattr(score, count), rules.unit if lasting else 1) for count in _COUNTS}
    return {"state" if lasting else "chronicle": name, **shares, **counts}


def _print_table(records: list[dict[str, Any]]) -> None:
    rows = [["name", "precision", "recall", "f1", *_COUNTS]]
    for name, *figures in map(dict.values, records):
        shown = name if name.isprintable() else repr(name)
        rows.append([shown, *(f"{one:.3f}" for one in figures[:3]), *(f"{one:,.10g}" for one in figures[3:])])
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, others, strict=False), sep="  ")
