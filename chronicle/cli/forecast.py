"""`chronicle forecast`: how probable each recognition is, before it happens."""

import json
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
    ignore: Annotated[list[str] | None, _training("FIELD", "A field not to learn from; repeat for more.")] = (
        None
    )
    tune: Annotated[bool, _training("", "Search the settings on a part of the history.", "--tune")] = False
    trials: Annotated[int, _training("N", "How many settings --tune tries.", min=1)] = 30
    model: Annotated[Path | None, _training("FILE", "Use a saved model instead of --train.")] = None
    save_model: Annotated[Path | None, _training("FILE", "Save the model, as JSON.")] = None

    def obtain(
        self,
        rules: Rules,
        names: list[str],
        reading: EventOptions,
        until: str | None,
        plans: bool,
        noting: NoteOptions,
    ) -> Model:
        from chronicle.forecast import Settings, train
        from chronicle.forecast.model import BoostedModel
        from chronicle.forecast.training import how_far

        try:
            within = None if self.within is None else how_far(self.within, rules.unit)
        except ValueError as error:
            raise BadParameter(str(error), param_hint="--within") from None
        if self.model and not (self.train or self.tune or self.save_model or self.ignore):
            return _saved(self.model, within, rules.unit, plans)
        if self.model or not self.train or self.within is None:
            raise BadParameter("give --train HISTORY and --within DURATION, or else --model FILE")
        if self.save_model:
            _check_model_file(self.save_model)
        history, settings = reading.stream_for(self.train, rules), Settings(order=self.order)
        trials, plans = self.trials if self.tune else 0, plans or bool(self.save_model)
        model = train(
            rules,
            history,
            self.within,
            until,
            settings=settings,
            tune=trials,
            with_plans=plans,
            only=names,
            ignore=self.ignore or (),
        )
        noting.note(*history.notes(fields_read(rules)))
        for name, one in model.chronicles.items() if self.tune else []:
            assert isinstance(one, BoostedModel)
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
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Forecast only this chronicle or state.")
    ] = None,
    open: Annotated[
        bool, Option("--open", help="List the keys that are open now, by risk, with what drives each.")
    ] = False,
    now: Annotated[
        str | None, Option(metavar="TIME", help="For --open: the time, if it is after the last event.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="For --open: how many keys to list.")
    ] = None,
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
    """Forecast recognitions and states: after each event, how probable one is within some time, and when."""
    from chronicle.forecast import Forecaster

    if plans and (evaluate or plot):
        raise BadParameter("it cannot be combined with --evaluate", param_hint="--plans")
    if open and (plans or evaluate or plot):
        raise BadParameter("it cannot be combined with --evaluate or --plans", param_hint="--open")
    if (now or limit) and not open:
        raise BadParameter("--now and --limit are for --open")
    if plot and plot.suffix.lower() not in _PLOTS:
        raise BadParameter(f"name a file that ends in {', '.join(_PLOTS)}", param_hint="--plot")
    if plot:
        check_destination(plot, plot.suffix.lower(), "--plot")
        need("forecast", "matplotlib")
    # The states that are not wanted may still tell something about those that are.
    compiled = compiling.load(rules)
    wanted = OutputOptions(only=only).names(compiled)
    # Refuse a bad --until before the events are read.
    reading.until(until, compiled.unit)
    model = modelling.obtain(compiled, wanted, reading, until, plans, noting)
    model.chronicles = {name: one for name, one in model.chronicles.items() if name in wanted}
    stream = reading.stream_for(events, compiled)
    forecaster = Forecaster(compiled, model, confidence=confidence, decoder=stream.decoder)
    if evaluate or plot:
        _evaluate(compiled, stream, model, until, confidence, plot, noting)
    elif open:
        time = None if now is None else stream.decoder.given_time(now)
        (_list if sys.stdout.isatty() else _write)(forecaster.open_keys(stream.batches(), time, limit))
    else:
        for records in forecaster.run(stream.batches(), plans):
            _write(records)
    noting.note(*stream.notes(fields_read(compiled)))
    reasons = forecaster.reasons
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
    print(f"  {'':30}{'Brier':>10}{'AUC':>8}{'coverage':>10}{'width':>14}")
    for method, label in METHODS.items():
        scores = report[method]
        timing = "" if scores["coverage"] is None else f"{scores['coverage']:10.1%}{scores['width']:14,.2f}"
        auc = "" if scores["auc"] is None else f"{scores['auc']:.3f}"
        print(f"  {label:30}{scores['brier']:10.4f}{auc:>8}{timing}")
    print(f"  {'calibration':30}{'forecast':>10}{'observed':>10}{'forecasts':>14}")
    for one in report["model"]["calibration"]:
        print(f"  {'':30}{one['expected']:10.3f}{one['observed']:10.3f}{one['forecasts']:14,}")


def _list(records: list[Record]) -> None:
    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, default=str)

    for one in records:
        when = " to ".join(map(str, dict.fromkeys(one["interval"] or ())))
        print(f"{one['probability']:6.1%}  {one['chronicle']}{text(one['args'])}  {when}")
        for driver in one["drivers"]:
            feature = text(driver["feature"])[1:-1]
            print(f"{'':8}odds x{driver['odds']:<6g} {feature} = {text(driver['value'])}")


def _write(records: list[Record]) -> None:
    sys.stdout.buffer.write(_json.encode_lines(records))
    sys.stdout.flush()
