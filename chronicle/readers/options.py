"""Checks the values of the reading options, and finds those that follow a file's name."""

import os
import re
from dataclasses import dataclass, fields
from typing import Any

from chronicle.events.error import EventError, quoted
from chronicle.events.options import FORMAT_OPTIONS, FORMATS, READING_OPTIONS
from chronicle.language.diagnostics import did_you_mean

_WITH_OPTIONS = re.compile(r"(.+?)#([\w-]+=.*)", re.DOTALL)
_NEXT_OPTION = re.compile(r"&(?=[\w-]+=)")


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """Raises EventError for options that no input could satisfy."""

    encoding: str | None = None
    decimal: str | None = None
    input_format: str | None = None
    line_pattern: str | None = None
    records: str | None = None
    sheet: str | None = None
    unpivot: str | None = None
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, "comma", "point"):
            raise EventError(f"--decimal is comma or point, not {quoted(self.decimal)}")
        if self.input_format not in (None, *FORMATS):
            raise EventError(
                f"--input-format is one of {', '.join(FORMATS)}, not {quoted(self.input_format)}"
            )
        if self.unpivot is not None and not (len({*self.unpivoted} - {""}) == len(self.unpivoted) == 2):
            raise EventError(f"--unpivot names two fields, such as sensor,value, not {quoted(self.unpivot)}")
        if self.keep and not (self.unpivot or self.records):
            raise EventError("--keep goes with --unpivot or --records")
        if self.line_pattern is not None:
            from chronicle.readers.line_pattern import checked

            if self.input_format or self.records:
                raise EventError("--line-pattern is a format of its own, so give no other")
            checked(self.line_pattern)

    @property
    def unpivoted(self) -> list[str]:
        """The field for a cell's column, and the field for its value."""
        return [name.strip() for name in (self.unpivot or "").split(",")]

    @staticmethod
    def split(options: dict[str, Any]) -> tuple[FormatOptions, dict[str, Any]]:
        """Those of `options` that are about the format, and the others."""
        own = {name: value for name, value in options.items() if name in FORMAT_OPTIONS and value is not None}
        if "keep" in own:
            own["keep"] = (own["keep"],) if isinstance(own["keep"], str) else tuple(own["keep"])
        if isinstance(own.get("unpivot"), (list, tuple)):
            own["unpivot"] = ",".join(own["unpivot"])
        return FormatOptions(**own), {
            name: value for name, value in options.items() if name not in FORMAT_OPTIONS
        }

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(FormatOptions)}


def own_options(given: str) -> tuple[str, dict[str, Any]]:
    """The path, and the options after its `#`. A file that really has such a name has none."""
    found = _WITH_OPTIONS.fullmatch(given)
    if not found or os.path.exists(given):
        return given, {}
    options: dict[str, Any] = {}
    for setting in _NEXT_OPTION.split(found[2]):
        name, _, value = setting.partition("=")
        name = name.replace("-", "_")
        if name not in READING_OPTIONS:
            hint = did_you_mean(name, READING_OPTIONS, f"there are {', '.join(READING_OPTIONS)}")
            raise EventError(f"{found[1]}: there is no option {name!r}; {hint}")
        options[name] = [*options.get(name, []), value] if READING_OPTIONS[name].repeats else value
    return found[1], options
