"""The common and combined access logs of Apache, nginx and their like. Each line is a `request`.

One regular expression checks a line. Cutting it at its quotes is then several times quicker than groups would be.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.block import Dialect
from chronicle.readers.columns import Cells, Columns, text_of
from chronicle.readers.log_lines import MONTHS, cut, log_lines, unless

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINE = (
    rf'^[^ "]+ [^ "]+ (?:[^ "][^"]*|"") \[[^\[\]"]+\] {_QUOTED} (?:\d{{3}}|-) (?:\d{{1,18}}(?:\.0)?|-)'
    rf"(?: +{_QUOTED})*(?: [^\"].*| *)$"
)
_FAULT = 'is not a line of an access log, such as: 192.0.2.7 - - [14/Mar/2026:10:00:00 +0100] "GET / HTTP/1.1" 200 5'
# What may stand before the client's two dashes: a virtual host, and the proxies that a request came through.
_LONGER_HEAD = r'^(?:[^ "]+ [^ "\-][^ ]* -|[^ "]+,) '
_HEAD = r"^(?:(?P<host>[^ ]*[^ ,]) )?(?P<client>[^ ,\-][^ ,]*)(?:, [^ ,]+)* - (?P<user>.+)$"
_USUAL_TIME = rf"^\d\d/(?:{'|'.join(MONTHS)})/\d{{4}}:\d\d:\d\d:\d\d [-+]\d{{4}}$"
# Escapes are hidden behind a zero, which no line has, while a line is cut.
_ESCAPES = [("\\\\", "\0a", "\\"), ('\\"', "\0b", '"')]


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Columns]:
    cells = Cells()
    for lines in log_lines(chunks):
        lines.keep(pc.match_substring_regex(lines.texts, _LINE), _FAULT)
        yield Columns(pa.record_batch(_columns(lines.texts, dialect)), cells, lines.places, lines.bad)


def _columns(texts: pa.Array, dialect: Dialect) -> dict[str, pa.Array]:
    head, request, numbers, referrer, between, agent, rest = _cut_at_quotes(texts, 7)
    who, bracketed = cut(head, " [", 2, from_end=True)
    time = pc.binary_slice(bracketed.cast(pa.binary()), 0, -2)
    _, status, size, after = cut(numbers, " ", 4)
    # After a word that is not quoted, a quoted one is no referrer or agent.
    if (is_extra := _has_word(between)).true_count:
        agent, rest = (
            pc.if_else(is_extra, "", agent),
            pc.if_else(is_extra, _cut_at_quotes(texts, 5)[-1], rest),
        )
    if (is_extra := _has_word(after)).true_count:
        referrer, agent = (pc.if_else(is_extra, "", one) for one in (referrer, agent))
        rest = pc.if_else(is_extra, cut(_cut_at_quotes(texts, 3)[-1], " ", 4)[-1], rest)
    return {
        "time": time.view(pa.string()) if dialect.has_time_format else _as_iso(time),
        "type": pa.repeat("request", len(texts)),
        **_parties(who),
        **_request(request),
        "status": unless(status, "-").cast(pa.int64()),
        # A dash says that no byte was sent.
        "bytes": unless(pc.replace_substring(size, ".0", ""), "-").cast(pa.int64()).fill_null(0),
        "referrer": unless(referrer, "-"),
        "agent": unless(agent, "-"),
        "extra": unless(pc.ascii_trim_whitespace(rest)),
    }


def _has_word(texts: pa.Array) -> pa.Array:
    return pc.not_equal(pc.ascii_ltrim(texts, " "), "")


def _cut_at_quotes(texts: pa.Array, count: int) -> list[pa.Array]:
    whole = text_of(texts)
    if b' "" [' in whole:
        texts = pc.replace_substring_regex(texts, r'^([^"]*) "" \[', r"\1 - [")
    escapes = _ESCAPES if b"\\" in whole else []
    for written, hidden, _ in escapes:
        texts = pc.replace_substring(texts, written, hidden)
    parts = cut(texts, '"', count)
    for _, hidden, meant in escapes:
        parts = [pc.replace_substring(part, hidden, meant) for part in parts]
    return parts


def _parties(who: pa.Array) -> dict[str, pa.Array]:
    client, _, user = cut(who, " ", 3)
    host = pa.nulls(len(who), pa.string())
    if (is_longer := pc.match_substring_regex(who, _LONGER_HEAD)).true_count:
        host, *others = pc.extract_regex(pc.if_else(is_longer, who, None), _HEAD).flatten()
        client, user = map(pc.coalesce, others, (client, user), strict=True)
    return {"host": unless(host), "client": client, "user": unless(user, "-")}


def _request(written: pa.Array) -> dict[str, pa.Array]:
    """What is no HTTP, such as the bytes of a scanner, stays whole in `request`."""
    is_http = pc.match_substring_regex(written, r"^[A-Z][A-Z_-]* (?:.+ HTTP/[\d.]+|/[^ ]*)$")
    method, target = cut(pc.if_else(is_http, written, ""), " ", 2)
    path, protocol = cut(target, " HTTP/", 2, from_end=True)
    return {
        "method": unless(method),
        "path": unless(path),
        "protocol": pc.binary_join_element_wise("HTTP/", unless(protocol), ""),
        "request": unless(pc.if_else(is_http, None, written), "-"),
    }


def _as_iso(times: pa.Array) -> pa.Array:
    """Arrow reads ISO 8601 by itself, and any other spelling only with Python's help."""
    spans = (0, 2), (3, 6), (7, 11), (12, 20), (21, 24), (24, 26)
    day, month, year, clock, hours, minutes = (
        pc.binary_slice(times, *span).view(pa.string()) for span in spans
    )
    numbers = pa.array([f"-{number:02}-" for number in range(1, 13)])
    month = numbers.take(pc.index_in(month, pa.array(MONTHS)))
    iso = pc.binary_join_element_wise(year, month, day, "T", clock, hours, ":", minutes, "")
    return pc.if_else(pc.match_substring_regex(times, _USUAL_TIME), iso, times.view(pa.string()))
