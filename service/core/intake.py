"""Takes in one request's events: leaves out the bad and the repeated, logs the rest, and answers."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, NamedTuple

from msgspec import Raw, json

from chronicle.engine import Odds
from chronicle.events.decoder import Decoder, EventError
from chronicle.events.error import Junk
from chronicle.events.event import Batch, Event
from chronicle.events.shape import Shape
from chronicle.events.time import DURATIONS, format_time
from chronicle.readers.body import ParsedBody

from ..refusal import Refusal
from ..settings import MAX_REJECTED
from ..store import packing
from ..store.output import numbered
from ..store.receipts import Answer
from . import rejections, revision, rewinding, untangling, withholding
from .ledger import DEFAULT_SOURCE, Ledger, News
from .rulebook import Rulebook

# How long the service reports itself degraded after an event that was too old.
_DEGRADED_FOR: Final = DURATIONS["h"]


class Content(NamedTuple):
    records: list[Any]
    shape: Shape | None = None
    # The id of each record, if any has one.
    ids: list[str | None] | None = None
    # The records as JSON, if the body is exactly that.
    text: bytes | None = None
    # Tells the line of each record.
    body: ParsedBody | None = None
    notes: Sequence[str] = ()
    # Replaces the request's decoder, if the body itself showed how it must be read.
    decoder: Decoder | None = None


class Counts(NamedTuple):
    """Of one request's events, under the names that its answer has."""

    accepted: int
    duplicates: int = 0
    late: int = 0
    too_old: int = 0
    ahead: int = 0


type Read = Callable[[Rulebook], Content]


@dataclass(slots=True)
class Post:
    """`read` runs on the writer's thread, so that what waits in the queue is bytes, not ten times larger objects."""

    read: Read
    decoder: Decoder
    # The decoder's options, if they only name fields.
    preamble: bytes | None = None
    # The Idempotency-Key, and a hash of the request that came with it.
    key: str | None = None
    digest: bytes = b""
    # Whether the body is a table rather than JSON.
    columns: bool = False
    # Whether the client needs a short answer.
    brief: bool = False
    source: str = DEFAULT_SOURCE
    # Whether it came through a connector, so that nobody reads the answer.
    is_message: bool = False
    # Whether one bad event refuses it whole.
    is_all_or_none: bool = False
    # Whether events that arrived with it follow at once, so that the watermarks must stay.
    has_more: bool = False


def take(ledger: Ledger, post: Post) -> Answer:
    receipts = ledger.store.receipts
    if post.key is not None and (earlier := receipts.answer(post.key)):
        if earlier[0] != post.digest:
            raise Refusal(422, "this Idempotency-Key was used for another request; give each its own")
        return earlier[1]
    try:
        content = post.read(ledger.spaces.rulebook)
        batch, packed = admitted(ledger, content, post)
    except EventError as error:
        # `run` would refuse the whole file for this error.
        reason = rejections.in_parameters(str(error))
        raise Refusal(422, reason, accepted=0, rejected=[rejections.answered(0, str(error), None)]) from None
    answer = _answer(ledger, content, post, batch, packed)
    # A refusal is not remembered: it changed nothing, and a retry may succeed.
    if post.key is not None and answer.status == 200:
        receipts.add_answer(post.key, post.digest, answer)
    return answer


def _answer(ledger: Ledger, content: Content, post: Post, batch: Batch, packed: bytes) -> Answer:
    records, rejected, first_seq = content.records, batch.rejected, ledger.progress.next_seq
    ledger.news = News()
    counts = accept(ledger, post, batch, packed) if batch.count else Counts(0)
    if duplicates := len(records) - batch.count - len(rejected):
        ledger.tally["duplicates", ""] += duplicates
    batch.notes += content.notes
    body = receipt(counts._replace(duplicates=duplicates), first_seq, batch, ledger.news)
    if rejected:
        body["rejected"] = _keep_rejected(ledger, content, post, rejected)
    if post.brief:
        body |= {"rejected": body["rejected"][:1], "recognitions": []}
    if rejected and len(rejected) == len(records):
        detail = f"no event was accepted; the first: {body['rejected'][0]['reason']}"
        return Answer(422, json.encode(Refusal(422, detail, **body).document()))
    return Answer(200, json.encode(body))


def accept(ledger: Ledger, post: Post, batch: Batch, packed: bytes) -> Counts:
    """Log what `admitted` gave, and recognize."""
    ledger.progress.dated, marks = batch.dated, ledger.revisions.span
    # Stamped events are on time by definition, and so say nothing of their sender's clock.
    source = f"{post.source} (stamped)" if batch.stamped else post.source
    ahead = ledger.observe(source, batch)
    if ahead and ledger.clock.mode == "auto" and ledger.clock.sources[source].live:
        minutes = round((batch.latest - ledger.clock.sources[source].newest) / DURATIONS["min"])
        text = (
            f"events from {source!r} are far ahead of its clock, by {minutes:,} min, and are judged only when"
            " their time comes; if they are in local time, give them a `source` and a `timezone` of their own"
        )
        ledger.give_notice(f"fast producer of {source}", text, DURATIONS["min"])
    if any(event.time < ledger.progress.watermarks.of(event.type) for event in batch.events):
        rewinding.wait_for_slowest(ledger)
    late, too_old, last_late = ledger.take(batch, packed, post.columns, post.has_more)
    untangling.untangle(ledger)
    if late > too_old:
        withholding.note_late(ledger, post.source, late - too_old, last_late)
    if ledger.revisions.span != marks:
        revision.revise_in_request(ledger)
    if too_old:
        limit = format_time(ledger.progress.revisable, ledger.settings.unit, ledger.progress.dated)
        text = f"events from {post.source!r} were stored but not judged: --retention has purged all before {limit}"
        ledger.give_notice("too old", text, _DEGRADED_FOR)
    for name, count in {"accepted": batch.count, "late": late, "too_old": too_old}.items():
        if count:
            ledger.tally[name, ""] += count
    return Counts(batch.count, 0, late, too_old, ahead)


def receipt(counts: Counts, first_seq: int, batch: Batch, news: News) -> dict[str, Any]:
    """The answer to a request whose events were in `batch`, if none was rejected."""
    body = {
        **counts._asdict(),
        "stamped": counts.accepted if batch.stamped else 0,
        "first_seq": first_seq if counts.accepted else None,
        "rejected": [],
        **recognitions_in(news),
    }
    return body | {"notes": list(map(rejections.in_parameters, batch.notes))} if batch.notes else body


def counts_only(answer: Answer) -> Answer:
    """For a client that may not read: a recognition holds other producers' events."""
    if b'"recognitions":[{' not in answer.body:
        return answer
    return Answer(answer.status, json.encode(json.decode(answer.body) | {"recognitions": []}))


def recognitions_in(news: News) -> dict[str, Any]:
    """The part of an answer that says what a request brought about."""
    return {
        "recognized": news.count,
        "recognitions": [Raw(numbered(seq, one.record)) for seq, one in news.first],
    }


def admitted(ledger: Ledger, content: Content, post: Post) -> tuple[Batch, bytes]:
    """The events to accept, and their form in the log. Most batches need no look at each event.

    The workers read the events from that form, so the batch may leave out those that cannot be late.
    """
    (records, shape, ids, text, *_), progress = content, ledger.progress
    doubted = ledger.settings.uncertainty is not None
    decode = partial(
        (content.decoder or post.decoder).decode, records, progress.next_seq, shared=False, shape=shape
    )
    named = list(filter(None, ids or ()))
    distinct = set(named)
    seen = ledger.ids.seen(distinct, progress.revisable) if named else set()
    if post.preamble and not (
        seen or len(distinct) < len(named) or doubted or post.columns or content.decoder
    ):
        with suppress(Junk):
            batch = decode(frozenset(), late_before=progress.watermarks.most)
            if not batch.rejected:
                if named:
                    ledger.ids.add(named, batch.latest)
                return batch, packing.as_posted(post.preamble, text or json.encode(records))
    batch = Batch()
    # JSON whose events all lack a time looks like junk here, but is stamped below.
    with nullcontext() if post.columns else suppress(Junk):
        batch = decode(None)
    # If no event in JSON has a time, all get the time of their arrival.
    if not (batch.count or post.columns):
        batch = decode(None, ledger.now // 1000 * 1000)
    # If one date is ambiguous, the rows that could be read may have been read wrongly too.
    if batch.ambiguous:
        index, reason = batch.ambiguous
        [origin] = content.body.origins([index]) if content.body else [None]
        raise EventError(f"line {origin.line}: {reason}" if origin else reason)
    if post.is_all_or_none and batch.rejected:
        raise EventError(batch.rejected[0][1])
    if named or doubted:
        batch = _screened(ledger, batch, ids or [None] * len(records), seen)
    return batch, packing.decoded(batch.events, post.columns)


def _screened(ledger: Ledger, batch: Batch, ids: list[str | None], seen: set[str]) -> Batch:
    """`batch` without the events seen before or of no probability, numbered anew."""
    reasons = dict(batch.rejected)
    uncertainty = ledger.settings.uncertainty
    faults = dict(Odds(uncertainty.field).faults(batch.events)) if uncertainty else {}
    kept: list[Event] = []
    new_ids = []
    for index, event in zip([i for i in range(len(ids)) if i not in reasons], batch.events, strict=True):
        id = ids[index]
        if id in seen:
            continue
        if event in faults:
            reasons[index] = faults[event]
            continue
        if id is not None:
            seen.add(id)
            new_ids.append(id)
        event.seq = ledger.progress.next_seq + len(kept)
        kept.append(event)
    screened = Batch(kept)
    screened.rejected, screened.stamped, screened.notes = sorted(reasons.items()), batch.stamped, batch.notes
    if new_ids:
        ledger.ids.add(new_ids, screened.latest)
    return screened


def _keep_rejected(
    ledger: Ledger, content: Content, post: Post, rejected: list[tuple[int, str]]
) -> list[Any]:
    ledger.tally["rejected", ""] += len(rejected)
    indexes, reasons = zip(*rejected[:MAX_REJECTED], strict=True)
    origins = content.body.origins(indexes) if content.body else [None] * len(indexes)
    records = [content.records[index] for index in indexes]
    if content.shape:
        records = list(map(content.shape.record, records))
    kept = map(rejections.kept, records, reasons, origins, strict=True)
    ledger.store.receipts.add_rejected(
        (rejections.of_source(post.source, *one) for one in kept) if post.is_message else kept
    )
    return list(map(rejections.answered, indexes, reasons, origins, strict=True))
