"""Finds, a column at a time, the shards of a team that need each row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chronicle.compiler.model import Field
from chronicle.compiler.planning.split import Way
from chronicle.engine import FieldReader, elements
from chronicle.events.event import types_of
from chronicle.events.fields import matching_name
from chronicle.events.rows import looked_up
from chronicle.readers.stream.input_reader import TYPE
from chronicle.readers.stream.sorting import TIME
from chronicle.readers.stream.views import ColumnPayload, Payload
from chronicle.spark.layout import Team

Numbers = NDArray[np.int64]


class RowRouter:
    """`rows` are as `InputReader` gives them, and `types` names their type codes."""

    def __init__(self, rows: pa.RecordBatch, payload: Payload, types: list[str]) -> None:
        self._rows = rows
        self._payload = payload
        self._types = types
        self._codes = rows.column(TYPE).to_numpy()

    def deal(self, team: Team) -> Iterator[tuple[int, Numbers]]:
        """Each shard that needs some of the rows, with their indexes in order."""
        count = len(self._rows)
        copies = [shards * count + indexes for indexes, shards in self._copies(team)]
        pairs = np.sort(np.concatenate([np.empty(0, np.int64), *copies]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        everywhere = self._routed_by(team, None) if team.split.way is not Way.TIME else pairs[:0]
        cuts = np.searchsorted(pairs, np.arange(team.size + 1) * count)
        for shard in range(team.size):
            indexes = pairs[cuts[shard] : cuts[shard + 1]] - shard * count
            indexes = np.union1d(indexes, everywhere) if len(everywhere) else indexes
            if len(indexes):
                yield team.first + shard, indexes

    def _copies(self, team: Team) -> Iterator[tuple[Numbers, Numbers]]:
        """Indexes of rows, and a shard for each."""
        if team.split.way is Way.TIME:
            indexes = self._routed_by(team, None)
            slices, into = np.divmod(self._rows.column(TIME).to_numpy()[indexes], team.slice)
            needed = {-1: into < team.split.after, 0: into >= 0, 1: into >= team.slice - team.split.before}
            for step, near in needed.items():
                yield indexes[near], (slices[near] + step) % team.size
        for field in {field for fields in team.split.routes.values() for field in fields if field}:
            if len(indexes := self._routed_by(team, field)):
                yield from self._holders(team, field, indexes)

    def _routed_by(self, team: Team, field: Field | None) -> Numbers:
        routes = team.split.routes
        wanted = [
            any(field in routes.get(one, ()) for one in (*types_of(type), None)) for type in self._types
        ]
        return np.flatnonzero(np.array(wanted)[self._codes])

    def _holders(self, team: Team, field: Field, indexes: Numbers) -> Iterator[tuple[Numbers, Numbers]]:
        if team.size == 1:
            yield indexes, np.zeros_like(indexes)
            return
        values, codes = self._distinct(field, indexes) or self._read(field, indexes)
        yield indexes, np.array([team.holder(value) for value in values], np.int64)[codes]
        # A list joins by its elements, so it goes to their shards too.
        lists = {
            code: set(map(team.holder, elements(one)))
            for code, one in enumerate(values)
            if isinstance(one, list)
        }
        for shard in set().union(*lists.values()):
            rows = indexes[np.isin(codes, [code for code, shards in lists.items() if shard in shards])]
            yield rows, np.full_like(rows, shard)

    def _distinct(self, field: Field, indexes: Numbers) -> tuple[list[Any], Numbers] | None:
        """The field's values and each row's among them, if one plain column has a value for every row."""
        payload = self._payload
        if not (isinstance(payload, ColumnPayload) and field.name):
            return None
        if (name := matching_name(field.name, payload.names)) is None:
            return None
        column = self._rows.column(TYPE + 1 + payload.names.index(name)).take(indexes)
        if column.null_count or column.type.num_fields:
            return None
        encoded = column.dictionary_encode()
        values = payload.cells.values(name, encoded.dictionary)
        return None if None in values else (values, encoded.indices.to_numpy())

    def _read(self, field: Field, indexes: Numbers) -> tuple[list[Any], Numbers]:
        """The same for any field, read as the engine will read it."""
        rows, reader = self._rows.take(indexes), FieldReader(field)
        types = looked_up(self._types, self._codes[indexes].tolist())
        stored = rows.select(range(TYPE + 1, rows.num_columns))
        values = [
            reader.read(event) for event in self._payload.events(stored, types, [0] * len(rows), 0, False)
        ]
        texts = pa.array(map(ascii, values), pa.large_string()).dictionary_encode().indices.to_numpy()
        _, firsts, codes = np.unique(texts, return_index=True, return_inverse=True)
        return [values[first] for first in firsts], codes
