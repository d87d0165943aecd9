"""Takes small requests that wait together as one batch, since a call to the workers costs more than an event.

Each still gets the answer to its own events. Where that is not simple, as with a bad or a late event, they are taken
one by one.
"""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

from msgspec import json

from chronicle.events.error import EventError
from chronicle.events.event import Batch

from ..refusal import Refusal
from ..store.output import Finding
from ..store.receipts import Answer
from . import intake
from .intake import Content, Post
from .ledger import Ledger, News


def take(ledger: Ledger, posts: Sequence[Post]) -> Sequence[Answer | Refusal]:
    """The posts are of one source, are read alike, and have no Idempotency-Key."""
    if len(posts) > 1 and (joined := _joined(ledger, posts)):
        return _take_joined(ledger, posts[0], *joined)
    answers: list[Answer | Refusal] = []
    for post in posts:
        try:
            answers.append(intake.take(ledger, post))
        except Refusal as refusal:
            answers.append(refusal)
    return answers


def _joined(ledger: Ledger, posts: Sequence[Post]) -> tuple[list[int], Batch, bytes] | None:
    """How many events each has, and all as one batch with its form in the log. This changes nothing."""
    with suppress(EventError, Refusal):
        contents = [post.read(ledger.spaces.rulebook) for post in posts]
        if all(one.text and one.records and not (one.ids or one.shape or one.decoder) for one in contents):
            records = list(chain.from_iterable(one.records for one in contents))
            batch, packed = intake.admitted(ledger, Content(records), posts[0])
            if batch.count == len(records) and batch.earliest >= ledger.progress.watermarks.most:
                return [len(one.records) for one in contents], batch, packed
    return None


class _SharedNews(News):
    """A recognition is news to the request that brought its last event, or else to the last request."""

    def __init__(self, first_seqs: list[int]) -> None:
        super().__init__()
        self._first_seqs = first_seqs
        self.shares = [News() for _ in first_seqs]

    def add(self, first_seq: int, findings: list[Finding]) -> None:
        for seq, one in enumerate(findings, first_seq):
            self.shares[bisect_right(self._first_seqs, one.arrival) - 1].add(seq, [one])


def _take_joined(ledger: Ledger, post: Post, sizes: list[int], batch: Batch, packed: bytes) -> list[Answer]:
    first_seq, starts = ledger.progress.next_seq, list(accumulate(sizes[:-1], initial=0))
    ledger.news = news = _SharedNews([first_seq + start for start in starts])
    ahead = intake.accept(ledger, post, batch, packed).ahead
    times_ahead = set(sorted(batch.times)[batch.count - ahead :])
    answers = []
    for start, size, share in zip(starts, sizes, news.shares, strict=True):
        own = intake.Counts(
            size, ahead=sum(time in times_ahead for time in batch.times[start : start + size])
        )
        body: dict[str, Any] = intake.receipt(own, first_seq + start, batch, share)
        answers.append(Answer(200, json.encode(body)))
    return answers
