"""How deep an event may nest, judged by its JSON's brackets alone."""

DEEPEST = 64
TOO_DEEP = f"the event is nested more than {DEEPEST} deep"

_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_OPENINGS = bytes(set(range(256)) - set(b"[{\n"))


def is_shallow(text: bytes) -> bool:
    """Whether valid JSON is nested no more than DEEPEST deep."""
    if len(text) <= 2 * DEEPEST:
        return True
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = text.translate(_AS_SQUARE, _NOT_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    if b"[" * (DEEPEST + 1) in brackets:
        return False
    for _ in range(DEEPEST):
        brackets = brackets.replace(b"[]", b"")
    return not brackets


def are_shallow(lines: bytes) -> bool:
    """The same for JSON Lines, and quicker where no line has many brackets."""
    return b"[" * (DEEPEST + 1) not in lines.translate(_AS_SQUARE, _NOT_OPENINGS) or is_shallow(lines)
