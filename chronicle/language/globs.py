"""The patterns of `like`: `*` is any run of characters, `?` is one, and `[*]`, `[?]` and `[[]` are themselves."""

import re
from fnmatch import translate
from functools import cached_property
from typing import Final

# Folded text has no capitals, so these can stand for its two ends.
FRONT: Final = "A"
BACK: Final = "Z"
_WILDCARD: Final = re.compile(r"(?<!\[)[*?]|[*?](?!\])")
_ESCAPE: Final = re.compile(r"\[([*?\[])\]")
_BRACKET: Final = re.compile(r"(\[[*?\[]\])|\[")


def framed(text: str) -> str:
    """Without letter case, and between marks, so that a test on either end is a search too."""
    return FRONT + text.casefold() + BACK


class Glob:
    def __init__(self, text: str) -> None:
        self._framed = framed(text)
        runs = _WILDCARD.split(self._framed)
        # A text that fits has all of these in its framed form.
        self.parts = [_ESCAPE.sub(r"\1", run) for run in runs if run not in ("", FRONT, BACK)]
        # Whether that is also enough.
        self.is_plain = len(self.parts) <= 1 and "?" not in text

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(translate(_BRACKET.sub(lambda found: found[1] or "[[]", self._framed)))

    def fits(self, framed_text: str) -> bool:
        for part in self.parts:
            if part not in framed_text:
                return False
        return self.is_plain or self._regex.match(framed_text) is not None
