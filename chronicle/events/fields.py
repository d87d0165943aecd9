"""Which of a record's fields hold its time, its type and its identity."""

from collections.abc import Iterable, Sequence
from typing import Any, Final

from chronicle.events.error import EventError, quoted

TIME_FIELDS: Final = ("time", "timestamp", "@timestamp", "time:timestamp", "datetime", "ts", "date", "end")
# The time's field is found in any letter case, so the start's must be too.
START_FIELDS: Final = ["start", "Start", "START"]
TYPE_FIELDS: Final = ("type", "event", "event_type", "activity", "concept:name")
XES_TIME: Final = "time:timestamp"
XES_TYPE: Final = "concept:name"

# A top-level field, and the keys below it.
Path = tuple[str, ...]


def matching_name(name: str, names: Iterable[Any]) -> str | None:
    """`name` as `names` has it: exactly, or else in another letter case."""
    folded = name.casefold()
    alike = [other for other in names if isinstance(other, str) and other.strip().casefold() == folded]
    return name if name in alike else alike[0] if alike else None


def path_of(name: str, names: Sequence[Any]) -> Path | None:
    """Where `name` is among the top-level `names`. A dotted name may reach into a nested field."""
    parts = name.split(".")
    for cut in range(len(parts), 0, -1):
        if (top := matching_name(".".join(parts[:cut]), names)) is not None:
            return (top, *parts[cut:])
    return None


def value_at(record: dict[str, Any], path: Path | None) -> object:
    """The value at `path`, or None if it is missing or empty."""
    return None if path is None else value_below(record, path)


def value_below(value: object, keys: Path) -> object:
    """Below a list there is a value for each element: a list again, unless only one element has any."""
    for depth, key in enumerate(keys):
        if isinstance(value, list):
            below = [value_below(item, keys[depth:]) for item in value]
            found = [one for one in below if one is not None]
            return found if len(found) > 1 else found[0] if found else None
        value = value.get(key) if isinstance(value, dict) else None
    return None if isinstance(value, str) and not value else value


class FieldLayout:
    """Where records that have the top-level fields `names` keep their time, type and identity."""

    def __init__(
        self, names: Sequence[Any], time_fields: Sequence[str], type_field: str | None, id_field: str | None
    ) -> None:
        self.names = names
        self._time_fields = time_fields
        self._type_field = type_field
        # The parts of the time if an option names them, and otherwise the fields that may hold it.
        self.time = _named(time_fields, names) if time_fields else _likely(TIME_FIELDS, XES_TIME, names)
        self.has_choice = len(self.time) > 1 and not time_fields
        # The field that completes a time of day.
        self.date = None if time_fields else path_of("date", names)
        # The field that stands in for an empty time.
        self.end = None if time_fields else path_of("end", names)
        self.types = (
            _named([type_field], names, True) if type_field else _likely(TYPE_FIELDS, XES_TYPE, names)
        )
        self.id = path_of(id_field, names) if id_field else None

    def no_time(self) -> EventError:
        if self.time:
            empty = [".".join(path) for path in (self.time[:1] if self.has_choice else self.time)]
            return EventError(f"the event has no time: {_listed(empty)} is empty")
        if self._time_fields:
            return EventError(f"--time-field names {_listed(self._time_fields)}, but {self._has()}")
        if len(self.names) == 1 and len(str(self.names[0]).split()) > 4:
            return EventError("these look like lines of a plain log; name their fields with --line-pattern")
        likely = [name for name in self.names if any(word in str(name).lower() for word in ("time", "date"))]
        option = f"--time-field {quoted(likely[0])}" if len(likely) == 1 else "--time-field"
        return EventError(f"the event has no time; name its field with {option} ({self._has()})")

    def no_type(self) -> EventError:
        if self.types:
            return EventError(
                f"the event has no type: {quoted('.'.join(self.types[0]))} holds no text or number "
                "(--type-field names another field)"
            )
        if self._type_field:
            return EventError(f"--type-field names {quoted(self._type_field)}, but {self._has()}")
        wide = "; if each column is a sensor, add --unpivot sensor,value" if len(self.names) > 2 else ""
        return EventError(
            "the event has no type; name its field with --type-field, "
            f"or give all events one with --type ({self._has()}){wide}"
        )

    def _has(self) -> str:
        return f"the fields are {_listed(self.names)}" if self.names else "there are no fields"


def _likely(usual: Sequence[str], xes: str, names: Sequence[Any]) -> list[Path]:
    """A format's own key comes first: that of XES, except in a CloudEvent, whose keys head the usual names."""
    if xes in names and "specversion" not in names:
        usual = [xes, *[name for name in usual if name != xes]]
    return _named(usual, names, True)


def _named(wanted: Sequence[str], names: Sequence[Any], optional: bool = False) -> list[Path]:
    """The paths of the `wanted` fields; none at all if one that is not `optional` is missing."""
    parts = [part for name in wanted for part in ([name] if path_of(name, names) else name.split(","))]
    paths = [path for part in parts if (path := path_of(part.strip(), names))]
    return paths if optional or len(paths) == len(parts) else []


def _listed(names: Sequence[Any]) -> str:
    return ", ".join([quoted(name) for name in names[:12]]) + (", ..." if len(names) > 12 else "")
