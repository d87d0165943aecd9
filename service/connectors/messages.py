"""Gives messages to the ledger. Each is read as the body of a request would be.

For speed, a run of JSON objects or of lines is joined into one body. If any part of that is bad, its halves are tried
instead, down to the message that is at fault.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Final

from chronicle.events.error import EventError
from chronicle.events.time import DURATIONS
from chronicle.readers.text import preview

from ..core import intake, rejections
from ..core.ledger import Ledger
from ..core.rulebook import Rulebook
from ..refusal import Refusal
from ..settings import MAX_BODY, MEGABYTE
from ..web.posts import Reading
from .connector import Messages

_FIRST_BYTE: Final = itemgetter(slice(1))


def take(ledger: Ledger, reading: Reading, delivered: Sequence[Messages]) -> None:
    """The watermark waits for the last of them, so that one partition does not make another late."""
    runs = [run for messages in delivered for run in _runs(messages, reading)]
    rejected = ledger.tally["rejected", ""]
    for run in runs:
        _take(ledger, reading, run, has_more=run is not runs[-1])
    # Unlike a request's sender, a producer gets no answer that would tell it.
    if ledger.tally["rejected", ""] > rejected:
        text = (
            f"events from {reading.source!r} were rejected in the last minute; GET /rejected has the reasons"
        )
        ledger.give_notice(f"rejected from {reading.source}", text, DURATIONS["min"])


def _runs(messages: Messages, reading: Reading) -> Iterator[Messages]:
    """Those that can be joined."""
    if messages.header is not None or reading.is_of_lines:
        yield messages
        return
    start = 0
    for first, alike in groupby(map(_FIRST_BYTE, messages.payloads)):
        end = start + len(list(alike))
        if first == b"{":
            yield _part(messages, start, end)
        elif first:  # an empty message, such as Kafka's tombstone, holds no event
            yield from (_part(messages, at, at + 1) for at in range(start, end))
        start = end


def _part(messages: Messages, start: int, end: int) -> Messages:
    fields = messages.fields and messages.fields[start:end]
    return replace(messages, payloads=messages.payloads[start:end], fields=fields)


def _take(ledger: Ledger, reading: Reading, run: Messages, has_more: bool) -> None:
    count = len(run.payloads)
    data = b"\n".join(run.payloads)
    post = reading.post(data if run.header is None else b"%b%b\n" % (run.header, data))
    post.read = partial(_read, post.read, run, reading.is_of_lines)
    post.source = f"{reading.source}/{run.part}" if run.part else reading.source
    post.is_message, post.has_more, post.brief = True, has_more, True
    # In a format of lines that was named, no line bears on how another is read.
    post.is_all_or_none = count > 1 and not reading.is_of_lines
    try:
        if len(data) > MAX_BODY:
            raise Refusal(413, f"the message is over {MAX_BODY // MEGABYTE} MB")
        intake.take(ledger, post)
    except Refusal as refusal:
        if count > 1:
            _take(ledger, reading, _part(run, 0, count // 2), has_more=True)
            _take(ledger, reading, _part(run, count // 2, count), has_more)
        else:
            kept = rejections.kept(preview(data[:MEGABYTE]), str(refusal), None)
            ledger.store.receipts.add_rejected([rejections.of_source(post.source, *kept)])
            ledger.tally["rejected", ""] += 1


def _read(read: intake.Read, run: Messages, is_of_lines: bool, rulebook: Rulebook) -> intake.Content:
    try:
        content = read(rulebook)
    # Reading changes nothing. A message that trips a reader must not block all that are behind it.
    except Exception as error:
        raise EventError(str(error) or type(error).__name__) from None
    if not (fields := run.fields):
        return content
    records = list(map(content.shape.record, content.records)) if content.shape else content.records
    # A blank line or a comment gives no record, so with lines the counts can agree by chance.
    if len(fields) != len(records) or (
        is_of_lines and any(len(one.splitlines()) > 1 for one in run.payloads)
    ):
        if any(one != fields[0] for one in fields):
            raise EventError("some of these messages hold several events")
        fields = [fields[0]] * len(records)
    records = [
        more | record if isinstance(record, dict) else record
        for record, more in zip(records, fields, strict=True)
    ]
    return content._replace(records=records, shape=None, text=None)
