"""Results as a pandas data frame."""

from collections.abc import Iterable
from typing import Any

from chronicle.engine import Recognition, Result
from chronicle.extras import need

_TIMES = ("time", "start", "end")
_OWN = ("chronicle", "state", *_TIMES, "args", "value", "merged", "probability")


class Results(list[Result]):
    """The list that `recognize` gives."""

    def to_frame(self) -> Any:
        return to_frame(self)


def to_frame(results: Iterable[Result]) -> Any:
    """A row for each result, with a column for each variable and `meta` key. Dates are timestamps in UTC."""
    need("frames", "pandas")
    import pandas as pd

    rows = list(map(_row, results))
    names = dict.fromkeys(name for row in rows for name in row)
    own = [name for name in _OWN if name in names or name in ("chronicle", *_TIMES, "args")]
    columns = {name: [row.get(name) for row in rows] for name in [*own, *names]}
    times = {name: columns[name] for name in _TIMES}
    if any(isinstance(time, str) for time in times["start"]):
        columns |= {
            name: pd.to_datetime(column, utc=True, format="ISO8601").as_unit("ns")
            for name, column in times.items()
        }
    for name, column in columns.items():
        # pandas would make floats of integers that have gaps, and so round long ids.
        if set(map(type, column)) == {int, type(None)}:
            columns[name] = pd.Series(column, dtype=object)
    return pd.DataFrame(columns)


def _row(result: Result) -> dict[str, Any]:
    if not isinstance(result, Recognition):
        row = result.record()
        meta = row.pop("meta", {})
        return row | {f"meta.{name}": value for name, value in meta.items()}
    row = {name: getattr(result, name) for name in ("chronicle", *_TIMES, "args")}
    row |= {"merged": result.merged} if result.merged else {}
    row |= {} if result.probability is None else {"probability": result.probability}
    row |= {f"?{name}" if name in _OWN else name: value for name, value in result.bindings.items()}
    return row | {f"meta.{name}": value for name, value in result.meta.items()}
