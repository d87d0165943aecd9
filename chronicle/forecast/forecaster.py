"""Applies a model to a stream."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from operator import itemgetter
from typing import Any, Final

from chronicle.compiler import Rules
from chronicle.engine.inspect import Situation
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.event import Batch, Event, Record
from chronicle.events.time import LIMIT, format_time
from chronicle.forecast.drivers import drivers
from chronicle.forecast.history import Situations, Trackers
from chronicle.forecast.model import Model, ModelError
from chronicle.forecast.plans import NONE, OpenPlans, open_plans, posterior
from chronicle.forecast.predictor import Predictor, predictor_for
from chronicle.forecast.training import reasons, usable
from chronicle.runtime.clock import Clock
from chronicle.runtime.recognizer import LateEventWarning, Reception, Time, nanoseconds
from chronicle.runtime.source import Lateness

_NEXT_SHOWN: Final = 3


class Forecaster:
    """Feed it events, and it gives a forecast for each as it falls behind the watermark.

    `lateness` and `fields` are as for a `Recognizer`. Each interval holds `confidence` of its probability.
    `decoder` is that of events which are not fed, but come as batches.
    """

    def __init__(
        self,
        rules: Rules,
        model: Model,
        lateness: float | str | timedelta = "5s",
        *,
        confidence: float = 0.9,
        decoder: Decoder | None = None,
        **fields: Any,
    ) -> None:
        self.model = model
        self.unit = rules.unit
        clock = Clock("auto", Lateness(nanoseconds(lateness, rules.unit)))
        self._reception = Reception(rules.unit, None, clock, fields)
        self.decoder = decoder or self._reception.decoder
        self._reasons = reasons(rules, model)
        self.trackers = Trackers(rules, usable(rules, model), model.within, self.decoder)
        self.names = list(self.trackers.all)
        self.predictors = {name: predictor_for(model, name, confidence) for name in self.names}

    @property
    def reasons(self) -> dict[str, str]:
        """Why the other chronicles and states get no forecast."""
        return self._reasons | self.trackers.failures()

    def feed(self, events: Iterable[Mapping[str, Any]]) -> list[Record]:
        """Take events in any order. If one is bad, this raises EventError and takes none of them."""
        batch, watermark, late = self._reception.take(events, self.trackers.watermark)
        if late:
            warnings.warn("events behind the watermark were not used; raise `lateness`", LateEventWarning, 2)
        return self._push(batch.events, watermark)

    def advance(self, time: Time) -> list[Record]:
        """Say that all events up to and including `time` have arrived."""
        return self._push([], self.decoder.given_time(time) + 1)

    def _push(self, events: list[Event], watermark: int) -> list[Record]:
        return [
            one
            for by_chronicle in self.trackers.push(events, watermark)
            for one in self._forecasts(by_chronicle)
        ]

    def run(self, batches: Iterable[Batch], plans: bool = False) -> Iterator[list[Record]]:
        """The forecasts, or else the `plans`, of a whole stream that comes in order of time."""
        if plans and self.model.chronicles and not self.model.plans:
            raise ModelError("the model was trained without plans")
        for by_chronicle in self.trackers.run(batches, None):
            yield (
                [self._plan(one) for one in open_plans(by_chronicle)]
                if plans
                else self._forecasts(by_chronicle)
            )

    def current(self) -> list[Record]:
        """A forecast for every key that has an open instance now. They change as the clock runs."""
        return self._forecasts({name: tracker.now() for name, tracker in self.trackers.all.items()})

    def ranked(self) -> list[tuple[Record, Situation]]:
        """The current forecasts, the most probable first, each with what `explained` needs."""
        pairs: list[tuple[Record, Situation]] = []
        for name, tracker in self.trackers.all.items():
            situations = tracker.now()
            pairs += zip([record for _, record in self._records(name, situations)], situations, strict=True)
        return sorted(pairs, key=lambda pair: -pair[0]["probability"])

    def explained(self, forecast: Record, situation: Situation) -> Record:
        """The forecast with its `drivers`. A model of format 1 names none."""
        predictor = self.predictors[forecast["chronicle"]]
        effects = predictor.effects(situation) if isinstance(predictor, Predictor) else []
        return forecast | {"drivers": drivers(effects, self.unit)}

    def open_keys(self, batches: Iterable[Batch], now: int | None, limit: int | None) -> list[Record]:
        """The ranked forecasts after a whole stream, or at a later time `now`."""
        for _ in self.trackers.run(batches, None):
            pass
        if now is not None:
            if not self.trackers.watermark - 1 <= now < LIMIT:
                last = format_time(self.trackers.watermark - 1, self.unit, self.trackers.dated)
                raise EventError(
                    f"the time to forecast at must be finite, and not before the last event, at {last}"
                )
            self.trackers.skim([], now + 1)
        return [self.explained(*pair) for pair in self.ranked()[:limit]]

    def _forecasts(self, by_chronicle: Situations) -> list[Record]:
        timed = [
            pair for name, situations in by_chronicle.items() for pair in self._records(name, situations)
        ]
        return [
            record for _, record in (sorted(timed, key=itemgetter(0)) if len(by_chronicle) > 1 else timed)
        ]

    def _records(self, name: str, situations: list[Situation]) -> Iterator[tuple[int, Record]]:
        estimate, unit, dated = self.predictors[name].estimate, self.unit, self.trackers.dated
        for situation in situations:
            time = situation.time
            probability, low, high = estimate(situation)
            record: Record = {
                "chronicle": name,
                "args": situation.args,
                "time": format_time(time, unit, dated),
            }
            record["probability"] = probability
            ends = [format_time(time + low, unit, dated), format_time(min(time + high, LIMIT), unit, dated)]
            record["interval"] = ends if probability else None
            yield time, record

    def _plan(self, plans: OpenPlans) -> Record:
        belief, situation = posterior(self.model, plans), next(iter(plans.values()))
        ranked = sorted(plans, key=lambda name: -belief.firsts[name])
        nexts = sorted(belief.nexts.items(), key=lambda item: -item[1])[:_NEXT_SHOWN]
        return {
            "args": [one for one in situation.args if one is not None],
            "time": format_time(situation.time, self.unit, self.trackers.dated),
            "posterior": {name: round(belief.firsts[name], 6) for name in ranked},
            "none": round(belief.firsts[NONE], 6),
            "next": [{"type": type or None, "probability": round(share, 6)} for type, share in nexts],
        }
