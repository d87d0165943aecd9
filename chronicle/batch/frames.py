"""Results as a table: its columns and rows, and a pandas data frame of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from chronicle.compiler import Rules
from chronicle.compiler.model import argument_names
from chronicle.engine import Recognition, Result
from chronicle.extras import need

_TIMES = ("time", "start", "end")
_FORECAST_TIMES = ("time", "earliest", "latest")


class Columns:
    """Those for the results of the rules `names`: the fields of a record, each variable, and each `meta` key."""

    def __init__(self, rules: Rules, names: Sequence[str], uncertain: bool = False) -> None:
        wanted = set(names)
        chronicles = [rule for rule in rules.chronicles if rule.name in wanted]
        states = [state for state in rules.states if state.name in wanted]
        self._arguments = {state.name: state.fields for state in states}
        self._fixed = [
            "chronicle",
            *_TIMES,
            "args",
            *["probability"] * uncertain,
            *["state", "value"] * bool(states),
        ]
        self._fixed += ["merged"] * any(rule.merge for rule in chronicles)
        variables = [name for rule in chronicles for name in rule.variables]
        variables += [name for state in states for name in state.fields if name]
        self._variables = [name for name in dict.fromkeys(variables) if name.isidentifier()]
        metas = [rule.meta for rule in chronicles]
        metas += [one.meta or {} for state in states for one in state.definitions]
        self._meta = list(dict.fromkeys(key for meta in metas for key in meta))
        named = [f"?{name}" if name in self._fixed else name for name in self._variables]
        self.names = [*self._fixed, *named, *[f"meta.{key}" for key in self._meta]]

    def row(self, result: Result) -> list[Any]:
        record = _summary(result)
        bindings = record.get("bindings", {})
        if "state" in record:
            bindings = dict(zip(self._arguments[record["state"]], record["args"], strict=True))
        meta = record.get("meta") or {}
        return [
            *map(record.get, self._fixed),
            *map(bindings.get, self._variables),
            *map(meta.get, self._meta),
        ]


class Results(list[Result]):
    """The list that `recognize` gives."""

    def __init__(self, results: Iterable[Result], rules: Rules, dated: bool) -> None:
        super().__init__(results)
        self._rules, self._dated = rules, dated

    def to_frame(self) -> Any:
        return _frame(_result_columns(self, self._rules), _TIMES if self._dated else ())


def to_frame(results: Iterable[Result] | Iterable[Mapping[str, Any]], rules: Rules) -> Any:
    """A row for each result of `rules`, or for each of their forecasts. Dates are timestamps in UTC."""
    found: list[Any] = list(results)
    if not found:  # which does not show the kind, so it gets the columns of both
        empty: dict[str, list[Any]] = {name: [] for name in ("probability", *_FORECAST_TIMES, "drivers")}
        return _frame(_result_columns([], rules) | empty, ())
    if isinstance(found[0], Mapping):
        dates = _FORECAST_TIMES if isinstance(found[0]["time"], str) else ()
        return _frame(_forecast_columns(found, rules), dates)
    return Results(found, rules, isinstance(found[0].start, str)).to_frame()


def _result_columns(results: Sequence[Result], rules: Rules) -> dict[str, list[Any]]:
    columns = Columns(rules, rules.public_names, any(one.probability is not None for one in results))
    rows = list(map(columns.row, results))
    return {name: [row[at] for row in rows] for at, name in enumerate(columns.names)}


def _forecast_columns(forecasts: Sequence[Mapping[str, Any]], rules: Rules) -> dict[str, list[Any]]:
    heads = {rule.name: argument_names(rule) for rule in rules.ordered}
    rows = []
    for forecast in forecasts:
        row = dict(forecast)
        row["earliest"], row["latest"] = row.pop("interval") or (None, None)
        arguments = zip(heads[row["chronicle"]], row["args"], strict=True)
        rows.append(row | {f"?{name}" if name in row else name: value for name, value in arguments if name})
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _frame(columns: dict[str, list[Any]], dates: Sequence[str]) -> Any:
    need("frames", "pandas")
    import pandas as pd

    series = {}
    for name, column in columns.items():
        if name in dates:
            series[name] = pd.to_datetime(column, utc=True, format="ISO8601").as_unit("ns")
        else:
            # pandas would make floats of integers that have gaps, and so round long ids.
            has_gaps = set(map(type, column)) == {int, type(None)}
            series[name] = pd.Series(column, dtype=object if has_gaps else None)
    return pd.DataFrame(series)


def _summary(result: Result) -> dict[str, Any]:
    """What a row needs of the record: not the events, which take longest to make."""
    if not isinstance(result, Recognition):
        return result.record()
    return {
        "chronicle": result.name,
        "args": result.args,
        "bindings": result.bindings,
        "time": result.time,
        "start": result.start,
        "end": result.end,
        "meta": result.meta,
        "merged": result.merged or None,
        "probability": result.probability,
    }
