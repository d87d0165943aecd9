"""All that a task must know, as plain data. Each executor compiles the rules from their text."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from chronicle.batch import until_time
from chronicle.compiler import Rules, Tables, compile_files
from chronicle.engine import Budget, Engine
from chronicle.events.decoder import Decoder
from chronicle.events.time import UNITS
from chronicle.readers.options import FormatOptions
from chronicle.runtime.recognizer import Duration, lateness_of
from chronicle.runtime.source import Lateness
from chronicle.spark.layout import ShardLayout

_MOST_LAYOUTS = 8
# Layouts are cached, since Spark keeps a Python worker for many tasks.
_layouts: dict[tuple[Any, ...], ShardLayout] = {}


@dataclass(frozen=True)
class Job:
    files: dict[str, str]
    unit: int
    tables: Tables
    # The fingerprints of the rules to run.
    fingerprints: tuple[str, ...]
    shards: int
    until: int | None = None
    lateness: Lateness = field(default_factory=Lateness)
    # The decoder's options.
    fields: dict[str, Any] = field(default_factory=dict)
    format: FormatOptions = field(default_factory=FormatOptions)
    skip_bad: bool = False
    budget: Budget = field(default_factory=Budget)
    # Whether the command line prints the results. Then they carry their order, and notes come out too.
    printed: bool = False

    @staticmethod
    def of(
        rules: Rules,
        shards: int,
        until: object = None,
        lateness: Duration = 0,
        max_lateness: Duration = "2min",
        **options: Any,
    ) -> Job:
        """Raises here, on the driver, what would otherwise fail every task."""
        decoder = Decoder(rules.unit, **options.get("fields", {}))
        Engine(rules, decoder)
        allowed = lateness_of(lateness, max_lateness, rules.unit)
        if shards < 1:
            raise ValueError("`shards` must be at least 1")
        last = None if until is None else until_time(decoder, until)
        tables = {name: rules.tables[name] for name in rules.tables_needed}
        fingerprints = tuple(rule.fingerprint for rule in rules.ordered)
        return Job(dict(rules.files), rules.unit, tables, fingerprints, shards, last, allowed, **options)

    def decoder(self) -> Decoder:
        return Decoder(self.unit, **self.fields)

    def layout(self) -> ShardLayout:
        key = (tuple(self.files.items()), self.fingerprints, self.shards)
        if key not in _layouts:
            if len(_layouts) >= _MOST_LAYOUTS:
                _layouts.clear()
            _layouts[key] = ShardLayout(self._rules(), self.shards)
        return _layouts[key]

    def stamp(self) -> str:
        """Changes with whatever decides what a shard's state means."""
        return hashlib.sha256(ascii([self.fingerprints, self.layout().outline()]).encode()).hexdigest()

    def _rules(self) -> Rules:
        unit = next(name for name, size in UNITS.items() if size == self.unit)
        rules, wanted = compile_files(self.files, unit, self.tables), set(self.fingerprints)
        rules = rules.only(rule for rule in rules.ordered if rule.fingerprint in wanted)
        if tuple(rule.fingerprint for rule in rules.ordered) != self.fingerprints:
            raise RuntimeError(
                "the rules compile differently here; install one version of Chronicle throughout"
            )
        return rules
