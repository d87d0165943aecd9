"""The one place where the bytes of an input become text."""

import codecs
from collections.abc import Iterable, Iterator

from chronicle.readers.block import BadFile

NOT_UTF8 = "the text is not UTF-8; name its encoding with --encoding (Excel saves cp1252 or utf-16)"


def decode(chunks: Iterable[bytes], encoding: str = "utf-8", line: int = 1) -> Iterator[str]:
    """The text of `chunks`, which start on `line`. A bad byte raises BadFile, with its line."""
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text
            line += text.count("\n") or text.count("\r")
    except UnicodeDecodeError as error:
        cause = NOT_UTF8 if encoding == "utf-8" else f"cannot read the text as {encoding}: {error}"
        raise BadFile(cause, line + error.object.count(b"\n", 0, error.start)) from None


def as_utf8(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Text in the `encoding` that the user named, as the UTF-8 that Arrow and msgspec parse."""
    try:
        # This refuses codecs that are not for text, such as hex.
        "".encode(encoding)
        yield from map(str.encode, decode(chunks, encoding))
    except (UnicodeError, LookupError) as error:
        raise BadFile(f"cannot read the text as {encoding}: {error}") from None


def rule_text(data: bytes) -> str:
    """A rule file. Bytes that are not UTF-8 are kept as surrogates, so that the parser can show where they are."""
    return data.decode("utf-8-sig", errors="surrogateescape")


def binary_cell(data: bytes) -> str:
    """A cell of a table's binary column. Bytes that are not UTF-8 are escaped, so different cells stay different."""
    return data.decode(errors="backslashreplace")


def preview(data: bytes) -> str:
    """Bytes that may be no text, to tell their format or to quote a bad row. No event is made from this."""
    return data.decode("utf-8-sig", errors="replace")
