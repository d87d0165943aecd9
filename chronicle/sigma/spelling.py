"""Writes a Sigma rule's names and texts so that they cannot be read as syntax."""

import re
from collections.abc import Container
from typing import Final

from chronicle.sigma.model import Body, Untranslatable, listed

UNWRITABLE: Final = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

_WORD: Final = re.compile(r"(?!(?:and|or|not|in|where|last|true|false)$)[A-Za-z_][A-Za-z0-9_]*")
_LONGEST_NAME: Final = 100


def quoted(text: str) -> str:
    if UNWRITABLE.search(text):
        raise Untranslatable(f"{text!r} has a control character")
    return f"'{text}'" if '"' in text and "'" not in text else '"' + text.replace('"', '""') + '"'


def path(name: str) -> str:
    """A type or a field."""
    parts = name.split(".")
    return (
        ".".join(part if _WORD.fullmatch(part) else quoted(part) for part in parts)
        if all(parts)
        else quoted(name)
    )


def identifier(text: str, otherwise: str) -> str:
    word = "_".join(re.findall(r"[^\W_]+", text))[:_LONGEST_NAME]
    return word if word[:1].isalpha() else f"{otherwise}_{word}".rstrip("_")


def unused(name: str, taken: Container[str]) -> str:
    found, count = name, 1
    while found in taken:
        found = f"{name}_{(count := count + 1)}"
    return found


def one_line(text: str) -> str:
    return " ".join(UNWRITABLE.sub(" ", text).split())


def meta(body: Body) -> str:
    """The author is there because the licence of most public rules wants one in each alert."""
    entries = [
        f"{key} = {_meta_text(body[key])}" for key in ("id", "title", "level", "author") if body.get(key)
    ]
    if tags := listed(body.get("tags")):
        entries.append(f"tags = {{{', '.join(map(_meta_text, tags))}}}")
    return f"meta {{ {', '.join(entries)} }}"


def _meta_text(value: object) -> str:
    return quoted(one_line(", ".join(map(str, listed(value)))).replace("{?", "{ ?"))


def chronicle(head: str, statements: list[str]) -> str:
    return "".join([f"chronicle {head} {{\n", *(f"  {statement}\n" for statement in statements), "}\n"])


def applied(name: str, arguments: list[str]) -> str:
    """A head or a pattern."""
    return f"{path(name)}[{', '.join(arguments)}]" if arguments else path(name)


class Variables:
    """Gives each field a variable that is named after it."""

    def __init__(self) -> None:
        self.of_field: dict[str | None, str] = {}  # None stands for all of the event's values
        self._taken: set[str] = set()

    def __getitem__(self, field: str | None) -> str:
        if field not in self.of_field:
            self.of_field[field] = self.fresh("all" if field is None else identifier(field, "field"))
        return self.of_field[field]

    def fresh(self, name: str) -> str:
        variable = unused(f"?{name}", self._taken)
        self._taken.add(variable)
        return variable
