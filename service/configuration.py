"""The configuration file: the options of `serve`, the sources and the routes."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from chronicle.language.diagnostics import did_you_mean

type Table = dict[str, Any]

_MAX_SIZE: Final = 1 << 20
_DEEPEST: Final = 20
_VARIABLE: Final = re.compile(r"\$(\$(?=\{))|\$\{(?:(\w+)(?::-([^}]*))?\})?")
_NAME: Final = re.compile(r"[^\W\d][\w.-]{0,99}")


class ConfigurationError(ValueError):
    """The message names the setting, and quotes no value that could be a secret."""


@dataclass(frozen=True)
class Configuration:
    path: Path | None = None
    options: Table = field(default_factory=dict)
    sources: dict[str, Table] = field(default_factory=dict)
    routes: dict[str, Table] = field(default_factory=dict)

    def located(self, path: str) -> str:
        """A relative path starts at the file's folder, wherever the service was started."""
        return str((self.path.parent if self.path else Path()) / os.path.expanduser(path))


def read(path: Path) -> Configuration:
    """Raises ConfigurationError."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SIZE + 1)
    except OSError as error:
        raise ConfigurationError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_SIZE:
        raise ConfigurationError(f"{path} has over 1 MB, which is too large for a configuration")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigurationError(f"{path} must be saved as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigurationError(f"{path} is not valid TOML: {error}") from None
    except ValueError:  # Python reads no integer of thousands of digits
        raise ConfigurationError(f"{path} is not valid TOML: an integer has over 64 bits") from None
    options = _underscored({name: _expanded(value, name) for name, value in document.items()})
    sources, routes = (_named_tables(options.pop(kind, {}), kind) for kind in ("sources", "routes"))
    return Configuration(path.absolute(), options, sources, routes)


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known, f"there are {', '.join(known)}")
            raise ConfigurationError(f"there is no setting {name!r}; {hint}")


def _named_tables(given: object, kind: str) -> dict[str, Table]:
    if not isinstance(given, dict) or not all(isinstance(table, dict) for table in given.values()):
        raise ConfigurationError(f"write each of the {kind} as a table with a name: [{kind}.NAME]")
    for name in given:
        if not _NAME.fullmatch(name):
            raise ConfigurationError(
                f"{kind}.{name}: a name starts with a letter, and has up to 100 letters, digits, _, . and -"
            )
    return {name: _underscored(table) for name, table in given.items()}


def _underscored(table: Table) -> Table:
    """An option may be written as on the command line: `max-lateness`."""
    return {name.replace("-", "_"): value for name, value in table.items()}


def _expanded(value: Any, place: str, depth: int = 0) -> Any:
    """Variables are filled in after parsing, so that a quote in one stays text."""
    if depth > _DEEPEST:
        raise ConfigurationError(f"{place} is nested more than {_DEEPEST} deep")
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
        raise ConfigurationError(f"{place}: an integer may have up to 64 bits")

    def filling(found: re.Match[str]) -> str:
        dollar, name, default = found.groups()
        if dollar:
            return "$"
        if name is None:
            raise ConfigurationError(
                f"{place}: write ${{NAME}} or ${{NAME:-default}}, or $${{ for a plain ${{"
            )
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise ConfigurationError(f"{place}: the environment has no {name}")
        return os.environ[name]

    if isinstance(value, dict):
        return {name: _expanded(one, f"{place}.{name}", depth + 1) for name, one in value.items()}
    if isinstance(value, list):
        return [_expanded(one, place, depth + 1) for one in value]
    return _VARIABLE.sub(filling, value) if isinstance(value, str) else value
