"""`chronicle forecast`: how probable each recognition is, before it happens."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import BadParameter, Option

from chronicle.batch.hints import briefly, fields_read
from chronicle.cli.options import EventOptions, EventPaths, Fault, RuleOptions, RulesPath
from chronicle.cli.output import OutputOptions
from chronicle.cli.pictures import check_destination
from chronicle.cli.progress import NoteOptions
from chronicle.compiler import Rules
from chronicle.events.event import Record
from chronicle.events.time import format_duration
from chronicle.extras import need

if TYPE_CHECKING:
    from chronicle.forecast import Model
    from chronicle.readers import Stream

_PLOTS = (".png", ".svg", ".pdf")
_A_STATE = "it is a state; forecast a chronicle that reads its change"
_json = msgspec.json.Encoder(enc_hook=str)


def _training(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="The model", **limits)


@dataclass
class ModelOptions:
    train: Annotated[
        list[str] | None, _training("HISTORY", "Past events to learn from; repeat for more.")
    ] = None
    within: Annotated[str | None, _training("DURATION", "How far ahead to forecast.")] = None
    order: Annotated[int, _training("N", "How many events to look back on, at most.", min=0, max=8)] = 5
    tune: Annotated[bool, _training("", "Search the settings on a part of the history.", "--tune")] = False
    trials: Annotated[int, _training("N", "How many settings --tune tries.", min=1)] = 30
    model: Annotated[Path | None, _training("FILE", "Use a saved model instead of --train.")] = None
    save_model: Annotated[Path | None, _training("FILE", "Save the model, as JSON.")] = None

    def obtain(
        self, rules: Rules, reading: EventOptions, until: str | None, plans: bool, noting: NoteOptions
    ) -> Model:
        from chronicle.forecast import Settings, train
        from chronicle.forecast.training import how_far

        try:
            within = None if self.within is None else how_far(self.within, rules.unit)
        except ValueError as error:
            raise BadParameter(str(error), param_hint="--within") from None
        if self.model and not (self.train or self.tune or self.save_model):
            return _saved(self.model, within, rules.unit, plans)
        if self.model or not self.train or self.within is None:
            raise BadParameter("give --train HISTORY and --within DURATION, or else --model FILE")
        if self.save_model:
            _check_model_file(self.save_model)
        history, settings = reading.stream(self.train, rules.unit), Settings(order=self.order)
        trials, plans = self.trials if self.tune else 0, plans or bool(self.save_model)
        model = train(rules, history, self.within, until, settings=settings, tune=trials, with_plans=plans)
        noting.note(*history.notes(fields_read(rules)))
        for name, one in model.chronicles.items() if self.tune else []:
            noting.note(f"tuned {name!r} to {_json.encode(one.settings).decode()}")
        if self.save_model:
            model.save(self.save_model)
        return model


def _saved(path: Path, within: int | None, unit: int, plans: bool) -> Model:
    from chronicle.forecast import Model, ModelError

    try:
        model = Model.load(path)
    except ModelError as error:
        raise Fault(str(error)) from None
    if within not in (None, model.within):
        raise Fault(f"{path} forecasts within {format_duration(model.within, unit)}; train another")
    if plans and model.chronicles and not model.plans:
        raise Fault(f"{path} was trained without plans")
    return model


def _check_model_file(path: Path) -> None:
    """Events can be in a .json file too, so only its content tells that a file may be replaced."""
    if not path.parent.is_dir():
        raise BadParameter(f"there is no folder {path.parent}", param_hint="--save-model")
    if path.is_file():
        with path.open("rb") as file:
            if (start := file.read(100)) and b"chronicle-forecast" not in start:
                raise BadParameter(f"{path} exists, and is no model", param_hint="--save-model")


def forecast(
    rules: RulesPath,
    events: EventPaths,
    *,
    modelling: ModelOptions,
    confidence: Annotated[
        float,
        Option(min=0.01, max=1, metavar="SHARE", help="The share of the probability that an interval holds."),
    ] = 0.9,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Forecast only this chronicle.")] = None,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Judge the forecasts by what happened next.")
    ] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Evaluate, and draw the calibration.")] = None,
    plans: Annotated[
        bool, Option("--plans", help="Say which chronicle comes first, and which event next.")
    ] = False,
    until: Annotated[
        str | None,
        Option(metavar="TIME", help="In training and evaluation: nothing else happened before this."),
    ] = None,
    compiling: RuleOptions,
    reading: EventOptions,
    noting: NoteOptions,
) -> None:
    """Forecast recognitions: after each event, how probable one is within some time, and when."""
    from chronicle.forecast import Forecaster

    if plans and (evaluate or plot):
        raise BadParameter("it cannot be combined with --evaluate", param_hint="--plans")
    if plot and plot.suffix.lower() not in _PLOTS:
        raise BadParameter(f"name a file that ends in {', '.join(_PLOTS)}", param_hint="--plot")
    if plot:
        check_destination(plot, plot.suffix.lower(), "--plot")
        need("forecast", "matplotlib")
    choice = OutputOptions(only=only)
    compiled = choice.selected(compiling.load(rules))
    # Refuse a bad --until before the events are read.
    reading.until(until, compiled.unit)
    wanted, model = choice.names(compiled), modelling.obtain(compiled, reading, until, plans, noting)
    model.chronicles = {name: one for name, one in model.chronicles.items() if name in wanted}
    stream = reading.stream(events, compiled.unit)
    forecaster = Forecaster(compiled, model, confidence=confidence, decoder=stream.decoder)
    if evaluate or plot:
        _evaluate(compiled, stream, model, until, confidence, plot, noting)
    else:
        for records in forecaster.run(stream.batches(), plans):
            _write(records)
    noting.note(*stream.notes(fields_read(compiled)))
    reasons = {name: _A_STATE for name in wanted if name not in forecaster.names} | forecaster.reasons
    noting.note(*briefly(f"no forecast for {name!r}: {reasons[name]}" for name in wanted if name in reasons))
    if forecaster.trackers.failures():
        raise Fault("the forecasts are incomplete")


def _evaluate(
    rules: Rules,
    stream: Stream,
    model: Model,
    until: str | None,
    confidence: float,
    plot: Path | None,
    noting: NoteOptions,
) -> None:
    from chronicle.forecast import evaluate, plot_calibration

    reports = evaluate(rules, stream, model, until, confidence=confidence)
    if sys.stdout.isatty():
        for report in reports:
            _show(report)
    else:
        _write(reports)
    unjudged = sorted(model.chronicles.keys() - {report["chronicle"] for report in reports})
    noting.note(*briefly(f"{name!r} has no forecast whose outcome these events tell" for name in unjudged))
    if plot:
        plot_calibration(reports, plot)


def _show(report: Record) -> None:
    from chronicle.forecast.evaluation import METHODS

    print(f"{report['chronicle']!r}: {report['forecasts']} forecasts, {report['recognized']} came true")
    print(f"  {'':30}{'Brier':>10}{'coverage':>10}{'width':>14}")
    for method, label in METHODS.items():
        scores = report[method]
        timing = "" if scores["coverage"] is None else f"{scores['coverage']:10.1%}{scores['width']:14,.2f}"
        print(f"  {label:30}{scores['brier']:10.4f}{timing}")
    print(f"  {'calibration':30}{'forecast':>10}{'observed':>10}{'forecasts':>14}")
    for one in report["model"]["calibration"]:
        print(f"  {'':30}{one['expected']:10.3f}{one['observed']:10.3f}{one['forecasts']:14,}")


def _write(records: list[Record]) -> None:
    sys.stdout.buffer.write(_json.encode_lines(records))
    sys.stdout.flush()
