"""`chronicle run --follow`: results as soon as they are decided."""

import sys
from collections import Counter, defaultdict

from chronicle.batch import until_time
from chronicle.batch.hints import SAMPLE, Seen, fields_read, hints
from chronicle.batch.summary import Summary
from chronicle.cli.options import EventOptions
from chronicle.cli.output import ResultWriter
from chronicle.compiler import Rules
from chronicle.engine import Engine
from chronicle.events.error import EventError, counted
from chronicle.events.event import Event, types_of
from chronicle.readers.block import Dialect
from chronicle.readers.live import LiveStream
from chronicle.runtime.clock import Clock
from chronicle.runtime.ending import finish

# The most event types that are remembered for the hints.
_MOST_TYPES = 10_000


def follow_pipes(
    rules: Rules,
    engine: Engine,
    paths: list[str],
    reading: EventOptions,
    clock: Clock,
    until: str | None,
    writer: ResultWriter,
) -> tuple[list[str], Summary]:
    """Recognize until the pipes close or the user interrupts. Gives the notes to end with, and more."""
    left_out: Counter[str] = Counter()

    def report(kind: str, error: EventError) -> None:
        if kind == "bad row" and not reading.skip_bad:
            raise error
        left_out[kind] += 1
        print(f"warning: {error}", file=sys.stderr)

    decoder = engine.context.decoder
    dialect = Dialect.of(reading.format(), decoder)
    stream = LiveStream(paths, decoder, dialect, clock, fields_read(rules), report)
    types: Counter[str] = Counter()
    samples: defaultdict[str | None, list[Event]] = defaultdict(list)
    try:
        for batch in stream:
            for event, type in ((one, type) for one in batch.events for type in types_of(one.type)):
                count, is_read = types.get(type, 0), rules.types is None or type in rules.types
                if count or len(types) < _MOST_TYPES or (is_read and rules.types):
                    types[type] = count + 1
                    if is_read and count < SAMPLE:
                        samples[type].append(event)
            writer.write(engine.push(batch, stream.watermark))
        if stream.count:
            writer.write(finish(engine, None if until is None else until_time(decoder, until)))
    except KeyboardInterrupt:
        pass
    writer.close()
    left_out["duplicate"] += decoder.duplicates
    notes = [f"left out {counted(count, kind)}" for kind, count in left_out.items() if count]
    samples[None] = [event for events in samples.values() for event in events[:100]]
    summary = Summary.of(engine, rules)
    return [*dialect.notes, *notes, *hints(rules, summary, Seen(types, samples.__getitem__))], summary
