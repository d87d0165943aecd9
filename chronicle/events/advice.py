"""Messages about reading advise options of the command line. This respells them for Python and for the service."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chronicle.events.error import EventError
from chronicle.events.options import READING_OPTIONS

_OPTION = re.compile(
    rf"(?<![^ (])--({'|'.join(READING_OPTIONS).replace('_', '-')})(?![\w-])"
    r"(?: (epoch_\w+|[dmy]{3}\b|comma|point|excel|otlp-\w+|sensor,value|%\S+)|( (?=')))?"
)


def respelled(message: str, spelling: Callable[[str, str], str]) -> str:
    """`spelling` is given each option's name, and the value after it. That is empty if it is quoted, or absent."""
    return _OPTION.sub(lambda found: spelling(found[1].replace("-", "_"), found[2] or ""), message)


def in_keywords(message: str) -> str:
    """With `time_format='dmy'` for `--time-format dmy`."""
    return respelled(message, lambda name, value: f"{name}={value and repr(value)}")


@contextmanager
def advising_keywords() -> Iterator[None]:
    """An EventError that is raised within names keyword arguments."""
    try:
        yield
    except EventError as error:
        error.args = (in_keywords(str(error)),)
        raise
