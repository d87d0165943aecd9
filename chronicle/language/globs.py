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
        self._text = text

    @cached_property
    def parts(self) -> list[str]:
        """A text that fits has all of these in its framed form."""
        runs = [run for run in _WILDCARD.split(framed(self._text)) if run not in ("", FRONT, BACK)]
        return [_ESCAPE.sub(r"\1", run) for run in runs] if "[" in self._text else runs

    @cached_property
    def longest(self) -> str:
        return max(self.parts, key=len, default="")

    @property
    def is_plain(self) -> bool:
        """Whether that is also enough."""
        return len(self.parts) <= 1 and "?" not in self._text

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(translate(_BRACKET.sub(lambda found: found[1] or "[[]", framed(self._text))))

    def fits(self, framed_text: str) -> bool:
        for part in self.parts:
            if part not in framed_text:
                return False
        return self.is_plain or self._regex.match(framed_text) is not None
