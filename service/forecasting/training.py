"""Trains a model on the stored log, or on a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched
from operator import attrgetter

from chronicle import Rules
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.event import Batch, Event
from chronicle.forecast import Model, Settings
from chronicle.forecast.history import outlined, read_history
from chronicle.forecast.training import fit

from ..core import history
from ..core.progress import LedgerProgress
from ..refusal import Refusal
from ..store import Store


@dataclass
class TrainingJob:
    rules: Rules
    decoder: Decoder  # of the times in fields that rules read
    within: int
    settings: Settings
    ignore: list[str]  # fields

    def from_log(self, store: Store) -> Model:
        progress = LedgerProgress.load(store)
        return self._train(history.events(store, progress.known_from), progress.watermark, self.decoder)

    def from_batch(self, batch: Batch, reader: Decoder) -> Model:
        """`reader` has decoded the batch, and so knows which fields are its times and types."""
        if batch.rejected:
            index, reason = batch.rejected[0]
            raise Refusal(422, f"event {index}: {reason}")
        return self._train(sorted(batch.events, key=attrgetter("time")), None, reader)

    def _train(self, events: Iterable[Event], until: int | None, reader: Decoder) -> Model:
        try:
            outlines, pieces = outlined(
                self.rules, self.rules.public_names, reader, batches(events), self.ignore
            )
        except EventError as error:
            raise Refusal(422, str(error)) from None
        past = read_history(self.rules, outlines, pieces, self.within, self.decoder, until)
        return fit(self.rules, past, self.settings)


def batches(events: Iterable[Event]) -> Iterator[Batch]:
    return (Batch(list(piece)) for piece in batched(events, 10_000, strict=False))
