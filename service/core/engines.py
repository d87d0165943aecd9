"""Makes the service's engines."""

from typing import Any

from chronicle import Rules
from chronicle.engine import Engine, engine_for
from chronicle.events.time import FOREVER

from ..settings import ServiceSettings


def new_engine(
    rules: Rules, settings: ServiceSettings, snapshots: list[Any], known_from: int = -FOREVER
) -> Engine:
    known = known_from if known_from > -FOREVER else None
    options = settings.decoder, settings.budget, None, snapshots, known, settings.longest_gap
    return engine_for(settings.uncertainty, rules, *options)
