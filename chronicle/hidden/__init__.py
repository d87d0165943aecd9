"""Inference about what cannot be seen: models of weighted formulas, weighted states, and plans.

    observations -> roster -> network -> chains, or crowd (counts, courses)  -> verdicts, for the engine
                                      -> unrolled -> hindsight, likeliest    -> answers, and learnt weights

The engine matches the patterns, and its stage for a model calls a `Filter`. The other questions run an engine of
their own for the observations (`observing.py`). Read `network.py` first.

What must stay true:

- The meaning is Markov logic's. An answer that says it is exact agrees with a sum over all worlds.
- Results are a function of rules and events. Sampling is seeded, and no verdict depends on how events are batched.
- Importing this package loads neither NumPy nor the readers.
"""

import warnings
from typing import TYPE_CHECKING, Any

from chronicle.hidden.filters import InferenceError

if TYPE_CHECKING:
    from chronicle.compiler import Rules
    from chronicle.events.event import Record

__all__ = ["InferenceError", "infer"]


def infer(
    rules: Rules,
    events: Any,
    *,
    hindsight: bool = False,
    ahead: int = 0,
    most_likely: bool = False,
    query: str | None = None,
    only: str | None = None,
    **options: Any,
) -> list[Record]:
    """The records of `chronicle infer`. `events` and `options` are those of `chronicle.recognize`."""
    from chronicle.hidden.observing import Observer, source_of
    from chronicle.hidden.questions import Inquiry
    from chronicle.readers import Stream

    inquiry, notes = Inquiry(hindsight, ahead, most_likely, query, only), list[str]()
    stream = Stream.of(events, rules.unit, rules=rules, **options)
    stream.runs()
    source, decoder = source_of(rules, stream), stream.decoder
    records = list(
        inquiry.answer(rules, lambda one: Observer(rules, one, source, decoder), decoder.given_time, notes)
    )
    for note in [*stream.notes(), *notes]:
        warnings.warn(note, stacklevel=2)
    return records
