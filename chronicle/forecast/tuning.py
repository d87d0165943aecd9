"""Searches the settings of each chronicle, scored on a part of the history that is not trained on."""

from msgspec.structs import asdict

from chronicle.engine.inspect import Situation
from chronicle.forecast.history import Dataset
from chronicle.forecast.model import Settings
from chronicle.forecast.predictor import Predictor
from chronicle.forecast.situation import MOST_ORDER
from chronicle.forecast.training import Trainer, why_untrainable
from chronicle.forecast.validation import splits


def tune(history: Dataset, trials: int) -> dict[str, Settings]:
    usable = [name for name in history.examples if why_untrainable(history, name) is None]
    return {name: _search(history.examples[name], history.within, trials) for name in usable}


def _search(examples: list[Situation], within: int, trials: int) -> Settings:
    import optuna

    parts = [(Trainer(rest, within), held) for rest, held in splits(examples, within)]

    def brier(trial: optuna.Trial) -> float:
        settings = Settings(
            trial.suggest_int("order", 0, MOST_ORDER),
            trial.suggest_int("least", 5, 500, log=True),
            trial.suggest_float("penalty", 1, 200, log=True),
            trial.suggest_float("smoothing", 0.2, 30, log=True),
        )
        errors = []
        for trainer, held in parts:
            estimate = Predictor(trainer.model("", settings), 0.9).estimate
            errors += [(estimate(one)[0] - (one.wait is not None)) ** 2 for one in held]
        return sum(errors) / max(1, len(errors))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    # Try the defaults first, so that the result scores no worse than they do.
    study.enqueue_trial(asdict(Settings()))
    study.optimize(brier, n_trials=trials)
    return Settings(**study.best_params)
