"""`chronicle learn`: write rules from labelled history, or find the frequent ones."""

import io
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from chronicle.cli.options import EventOptions, EventPaths, Fault, RuleOptions, TimeUnit, duration
from chronicle.cli.progress import NoteOptions
from chronicle.events.time import UNITS

if TYPE_CHECKING:
    from chronicle.compiler import Rules


@dataclass
class LabelOptions:
    labels: Annotated[
        str | None, Option(metavar="FILE", help="Episodes: chronicle (or state), start, end and the key.")
    ] = None
    label_field: Annotated[
        str | None,
        Option(metavar="FIELD", help="The field that names the chronicle which an event completes."),
    ] = None
    key: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="The field that says whose an event is; may be repeated."),
    ] = None

    def __post_init__(self) -> None:
        if self.labels and self.label_field:
            raise BadParameter("give --labels or --label-field, not both")

    @property
    def given(self) -> bool:
        return bool(self.labels or self.label_field)

    def arguments(self) -> dict[str, Any]:
        return {
            "labels": self.labels or None,
            "label_field": self.label_field or None,
            "key": self.key or None,
        }


def learn(
    events: EventPaths,
    *,
    labelling: LabelOptions,
    states: Annotated[
        bool, Option("--states", help="The labels say when something held: learn states.")
    ] = False,
    revise: Annotated[
        Path | None, Option(metavar="RULES", help="Revise this rule file on a new batch.")
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="RULES", help="Fit the weights of this file's models and states.")
    ] = None,
    table: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="With --weights: a table.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="FIELD", help="A field not to learn from.")] = None,
    within: Annotated[str | None, Option(metavar="DURATION", help="How far apart events may be.")] = None,
    support: Annotated[
        int | None, Option(min=2, metavar="N", help="With no labels: how often a chronicle must occur.")
    ] = None,
    most: Annotated[int, Option(min=1, metavar="N", help="With no labels: how many to print.")] = 10,
    time_unit: Annotated[
        TimeUnit, Option(help="What a bare number counts, in rules and events.")
    ] = TimeUnit.s,
    reading: EventOptions,
    noting: NoteOptions,
) -> None:
    """Print rules that explain the labels; with no labels, the frequent chronicles."""
    from chronicle import learn as learning

    if weights:
        from chronicle.hidden.learning import learn_weights

        if not labelling.labels or revise or ignore or within or support:
            raise BadParameter(
                "it needs --labels, and none of the options that find rules", param_hint="--weights"
            )
        rules = RuleOptions(time_unit, table).load(weights)
        fitted = learn_weights(rules, reading.stream_for(events, rules), labelling.labels, labelling.key)
        return _print(fitted.text, fitted.notes, noting)
    if table:
        raise BadParameter("it goes with --weights", param_hint="--table")
    if not labelling.given and (states or revise):
        raise BadParameter("--states and --revise need --labels")
    if labelling.given and support:
        raise BadParameter("it is for learning without labels", param_hint="--support")
    if within is not None and not duration(within, UNITS[time_unit], "--within"):
        raise BadParameter("it must be more than 0", param_hint="--within")
    if revise:
        old, rules = _rule_file(revise, time_unit)
        stream = reading.stream_for(events, rules)
    else:
        old, stream = "", reading.stream(events, UNITS[time_unit])
    common: dict[str, Any] = {"ignore": ignore or (), "within": within, "time_unit": time_unit.value}
    common["progress"] = stream.progress
    if labelling.given:
        learnt = learning.learn(stream, **labelling.arguments(), states=states, revise=old, **common)
    else:
        learnt = learning.discover(stream, labelling.key, support=support, most=most, **common)
    _print(learnt.text, learnt.notes, noting)


def _print(text: str, notes: list[str], noting: NoteOptions) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print(text, end="")
    noting.note(*notes)


def _rule_file(path: Path, time_unit: TimeUnit) -> tuple[str, Rules]:
    from chronicle.loading import compile, translated

    texts, skipped = translated(path, ())
    for warning in skipped:
        print(warning, file=sys.stderr)
    text = "\n".join(texts.values())
    if not text.strip():
        raise Fault(f"{path} is empty; if the output goes to the same file, the shell has emptied it")
    rules = compile(text, name=str(path), time_unit=time_unit.value)
    for name in rules.tables_needed:
        raise Fault(f"{path}: rules that look into a table ({name}) cannot be revised")
    return text, rules
