"""An engine that stays within a bound on memory, by moving the state of keys to a temporary SQLite file.

Until the bound is first reached, this is the plain engine. From then on, each push first loads the keys that its
events name, and those that have a deadline in it. Whenever the state is too large again, all of it moves out.
"""

import pickle
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import batched, chain, islice
from typing import TYPE_CHECKING, Any, Final

from chronicle.compiler import Rules
from chronicle.compiler.planning.keyspaces import Keyspace, keyspaces
from chronicle.engine import (
    Engine,
    KeyedState,
    KeyReader,
    Result,
    Snapshot,
    StateInterval,
    Uncertainty,
    engine_for,
)
from chronicle.events.event import Batch, Record
from chronicle.events.time import FOREVER, to_column
from chronicle.events.watermarks import Watermarks
from chronicle.runtime.memory import MEGABYTE, Scales, relieve, room_for_state, size_in_bytes

if TYPE_CHECKING:
    import sqlite3

# For the interpreter, the libraries, and the part of the input that is being read.
_FIXED: Final = 300 * MEGABYTE
_KEYS_AT_ONCE: Final = 5000
_SCHEMA: Final = """
PRAGMA journal_mode = OFF;
CREATE TABLE cold (space, key, due, lasts, state, PRIMARY KEY (space, key)) WITHOUT ROWID;
CREATE INDEX by_due ON cold (due) WHERE due IS NOT NULL;
"""


def bounded_engine(
    memory: int | str | None, uncertainty: Uncertainty | None, rules: Rules, *options: Any
) -> Engine:
    """With the options of an `Engine`. Uncertain events tie all keys together, so then none can move out."""
    if uncertainty:
        return engine_for(uncertainty, rules, *options)
    return SpillingEngine(room_for_state(size_in_bytes(memory), _FIXED), rules, *options)


class _Space:
    def __init__(self, number: int, engine: Engine, keyspace: Keyspace) -> None:
        self.number = number
        self.keyspace = keyspace
        self.state = KeyedState(engine, keyspace.rules)
        self.reader = KeyReader(keyspace.fields)
        # Here an event is not shared out among its keys, so one that waits to set several attributes ties them.
        sides = [side for rule in keyspace.rules for pattern in rule.patterns() for side in pattern.sides]
        self._is_coupled = keyspace.coupled or any(side.source and side.hears_input for side in sides)

    @property
    def is_tangled(self) -> bool:
        """Whether its keys depend on each other, and so must all stay in memory."""
        return self.reader.met_list and self._is_coupled


class SpillingEngine(Engine):
    def __init__(self, room: int, rules: Rules, *options: Any) -> None:
        super().__init__(rules, *options)
        self._keyspaces = keyspaces(rules.ordered)
        stateful = {rule for one in self._keyspaces if one.kind != "stateless" for rule in one.rules}
        # The stages that can hold anything.
        self._holding = [stage for stage in self.stages if stage.rule in stateful]
        self._room = room
        self._scales = Scales()
        self._db: sqlite3.Connection | None = None
        # The state is weighed again when so many events have come.
        self._next_weighing = 0

    @cached_property
    def _spaces(self) -> list[_Space]:
        keyed = [one for one in self._keyspaces if one.kind == "keyed"]
        return [_Space(number, self, one) for number, one in enumerate(keyed)]

    def push(self, batch: Batch, watermark: int, ahead: Watermarks | None = None) -> list[Result]:
        self._scales.note(batch.events)
        if self._db is not None:
            return self._push_with_cold_keys(self._db, batch, watermark)
        results = super().push(batch, watermark)
        if self._scales.events > self._next_weighing:
            self._weigh()
        return results

    def _weigh(self) -> None:
        """Weigh again before the room could be a fifth over, if each event stays in each rule."""
        scales, stages = self._scales, self._holding
        weight = scales.weigh(sum(stage.size() for stage in stages))
        free = max(self._room - weight, self._room // 5)
        self._next_weighing = scales.events + free // max(1, scales.weigh(3 * len(stages)))
        if weight > self._room:
            relieve(self, None, scales, self._room)
            self._move_out()

    def _push_with_cold_keys(self, db: sqlite3.Connection, batch: Batch, watermark: int) -> list[Result]:
        for space in self._spaces:
            was_tangled, keys = space.is_tangled, space.reader.by_key(batch.events)
            if not was_tangled:
                query = "SELECT key FROM cold WHERE space = ?"
                every = [key for [key] in db.execute(query, (space.number,))] if space.is_tangled else None
                self._move_in(db, space, every or list(map(ascii, keys)))
        results: list[Result] = []
        # A far watermark can wake more keys than fit, so it moves in stages.
        while True:
            query = f"SELECT due FROM cold WHERE due <= ? ORDER BY due LIMIT 1 OFFSET {_KEYS_AT_ONCE}"
            [reached] = db.execute(query, (to_column(watermark),)).fetchone() or [watermark]
            due = db.execute("SELECT space, key FROM cold WHERE due <= ?", (to_column(reached),)).fetchall()
            for space in self._spaces:
                self._move_in(db, space, [key for number, key in due if number == space.number])
            results += super().push(batch, reached)
            self._weigh()
            if reached == watermark:
                return sorted(results, key=lambda result: result.instant)
            batch = Batch()

    def _move_in(self, db: sqlite3.Connection, space: _Space, keys: list[str]) -> None:
        states = []
        for some in batched(keys, 900, strict=False):
            query = (
                f"DELETE FROM cold WHERE space = ? AND key IN ({','.join('?' * len(some))}) RETURNING state"
            )
            states += [pickle.loads(state) for [state] in db.execute(query, (space.number, *some))]
        space.state.load(states)

    def _move_out(self) -> None:
        import sqlite3

        if self._db is None:
            # With no name, SQLite makes a private file, and deletes it when the connection goes.
            self._db = sqlite3.connect("", check_same_thread=False)
            self._db.executescript(_SCHEMA)
            for space in self._spaces:
                space.reader.met_list = space.state.has_lists()
        for space in [one for one in self._spaces if not one.is_tangled]:
            relieve(self, space.state, self._scales, self._room)
            dues: dict[object, int] = {}
            for key, due in (pair for some in space.state.dues().values() for pair in some.items()):
                dues[key] = to_column(min(due, dues.get(key, due)))
            for keys in space.state.pages():
                extents = space.state.extents(keys)
                rows = [
                    (
                        space.number,
                        ascii(key),
                        dues.get(key),
                        to_column(extents[key].lasts),
                        pickle.dumps(state),
                    )
                    for key, state in space.state.save(keys).items()
                ]
                self._db.executemany("INSERT INTO cold VALUES (?, ?, ?, ?, ?)", rows)
            space.state.clear()
        self._db.execute("DELETE FROM cold WHERE lasts < ? AND due IS NULL", (to_column(self.watermark),))
        self._db.commit()

    def _of_all_keys[T](self, look: Callable[[Engine], list[T]]) -> Iterator[list[T]]:
        """Look at the cold keys, a page at a time, in an engine of their own."""
        for space in self._spaces if self._db is not None else []:
            assert self._db is not None
            rows = self._db.execute("SELECT state FROM cold WHERE space = ?", (space.number,))
            for page in batched(rows, _KEYS_AT_ONCE, strict=False):
                context = self.context
                rules = self.rules.only(space.keyspace.rules)
                engine = Engine(rules, context.decoder, context.budget, activity=context.activity)
                engine.push(Batch(), self.watermark)
                KeyedState(engine).load([pickle.loads(state) for [state] in page])
                yield look(engine)

    def states(self) -> list[StateInterval]:
        cold = self._of_all_keys(Engine.states) if self.rules.states else iter(())
        return [*super().states(), *chain.from_iterable(cold)]

    def pending(self, chronicle: str | None = None) -> list[Record]:
        cold = self._of_all_keys(lambda engine: engine.pending(chronicle))
        return [*super().pending(chronicle), *chain.from_iterable(cold)]

    def instances(self, limit: int | None = None, chronicle: str | None = None) -> list[Record]:
        cold = chain.from_iterable(self._of_all_keys(lambda engine: engine.instances(limit, chronicle)))
        return list(islice(chain(super().instances(limit, chronicle), cold), limit))

    def next_deadline(self) -> int:
        [due] = self._db.execute("SELECT min(due) FROM cold").fetchone() if self._db else [None]
        return min(super().next_deadline(), FOREVER if due is None else int(due))

    def snapshot(self) -> Snapshot:
        """This brings every key back into memory."""
        for space in self._spaces if self._db is not None else []:
            assert self._db is not None
            rows = self._db.execute("SELECT key FROM cold WHERE space = ?", (space.number,)).fetchall()
            self._move_in(self._db, space, [key for [key] in rows])
        return super().snapshot()
