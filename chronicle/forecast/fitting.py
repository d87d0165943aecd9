"""Makes the model of one chronicle or state from its examples."""

from collections import defaultdict

import numpy as np
from msgspec.structs import asdict, replace

from chronicle.compiler import Rules
from chronicle.engine.inspect import Outline, Situation
from chronicle.events.time_reader import zone_named
from chronicle.forecast.boosting import Boosting
from chronicle.forecast.eras import eras
from chronicle.forecast.history import Dataset
from chronicle.forecast.model import BoostedModel, Settings
from chronicle.forecast.rates import ANY_STAGE, rate_of
from chronicle.forecast.situation import DATE
from chronicle.forecast.table import Table
from chronicle.forecast.timing import covering_shares, timings
from chronicle.forecast.training import FEWEST_EXAMPLES, fingerprint


def fitted(rules: Rules, history: Dataset, name: str, settings: Settings, trials: int) -> BoostedModel:
    outline = history.outlines[name] or Outline()
    table = Table(
        _undecided(history, name), outline, history.within, zone_named(history.zone), settings.order
    )
    table.divide(eras(table))
    settings = _tuned(table, settings, trials) if trials else settings
    stages = defaultdict(list)
    for one in history.examples[name]:
        for stage in () if one.silent else (ANY_STAGE, one.stage):
            stages[stage].append(one.wait)
    model = BoostedModel(
        fingerprint(rules, name),
        len(stages[ANY_STAGE]),
        {stage: rate_of(waits) for stage, waits in stages.items() if len(waits) >= 5},
        settings=settings,
        outline=outline,
        states={state: fingerprint(rules, state) for state in outline.states},
        zone=history.zone,
        features=table.features,
        trees=Boosting(table, settings).trees(),
        timings=timings(table, np.arange(len(table.rows))),
        shares=covering_shares(table),
    )
    for split in model.splits():  # from an era's number to its end
        if table.features[split.feature].name == DATE and isinstance(split.test, float):
            split.test = float(table.eras[int(split.test)])
    _drop_unused(model)
    return model


def _undecided(history: Dataset, name: str) -> list[Situation]:
    """Where a timer rules a start out, no tree is asked. Such examples only serve if the others are too few."""
    possible = [one for one in history.examples[name] if one.earliest <= history.within]
    return possible if sum(not one.silent for one in possible) >= FEWEST_EXAMPLES else history.examples[name]


def _drop_unused(model: BoostedModel) -> None:
    """What no tree asks about need not be tracked, and such a state may change without harm."""
    splits = model.splits()
    places = {old: new for new, old in enumerate(sorted({split.feature for split in splits}))}
    for split in splits:
        split.feature = places[split.feature]
    model.features = [model.features[old] for old in places]
    model.outline = model.outline.only({feature.name for feature in model.features})
    model.states = {state: model.states[state] for state in model.outline.states}


def _tuned(table: Table, given: Settings, trials: int) -> Settings:
    import optuna

    def loss(trial: optuna.Trial) -> float:
        trial.suggest_int("least", 5, 500, log=True)
        trial.suggest_int("leaves", 2, 64, log=True)
        trial.suggest_float("smoothing", 0.1, 300, log=True)
        return Boosting(table, replace(given, **trial.params)).loss

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    # Try the defaults first, so that the result scores no worse than they do.
    study.enqueue_trial(asdict(Settings()))
    study.optimize(loss, n_trials=trials)
    return replace(given, **study.best_params)
