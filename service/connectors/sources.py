"""Makes inlets from the sources of the configuration, and transports for the routes that lead to brokers."""

from importlib import import_module
from types import ModuleType
from typing import Any, Final

from chronicle.extras import MissingExtra, need

from ..configuration import ConfigurationError, Table, refuse_unknown
from ..delivery.channel import Transport
from ..delivery.routes import RouteOptions
from ..refusal import Refusal
from ..settings import ServiceSettings
from ..web.posts import OPTIONS, Reading
from .connector import Connector, Context
from .inlet import Inlet

# For each scheme: its module here, and the library that this needs.
BROKERS: Final = {
    "kafka": ("kafka", "confluent_kafka"),
    "mqtt": ("mqtt", "paho"),
    "mqtts": ("mqtt", "paho"),
    "nats": ("jetstream", "nats"),
}
_SCHEMES: Final = BROKERS | {"syslog": ("syslog", ""), "file": ("files", "")}


def inlets(settings: ServiceSettings) -> list[Inlet]:
    """A source with no url has only reading options, and no inlet. Raises ConfigurationError."""
    found = []
    for name, table in settings.configuration.sources.items():
        try:
            found.append(_inlet(name, table, settings))
        except (ConfigurationError, Refusal, MissingExtra) as error:
            raise ConfigurationError(f"sources.{name}: {error}") from None
    return list(filter(None, found))


def publisher(options: RouteOptions) -> Transport:
    transport: Transport = _module(options.scheme).Publisher(options)
    return transport


def _inlet(name: str, table: Table, settings: ServiceSettings) -> Inlet | None:
    reading_options = [option for option in OPTIONS if option != "source"]
    if "url" not in table:
        refuse_unknown(table, ["url", *reading_options])
        Reading({"source": name}, settings)
        return None
    scheme = str(table["url"]).partition(":")[0].lower()
    if scheme not in _SCHEMES:
        raise ConfigurationError(f"the url starts with one of {', '.join(f'{one}:' for one in _SCHEMES)}")
    kind: type[Connector[Any]] = _module(scheme).Source
    refuse_unknown(table, [*kind.options_type.__struct_fields__, *reading_options])
    own = {setting: value for setting, value in table.items() if setting not in OPTIONS}
    is_chosen = "input_format" in table or "line_pattern" in table
    reading = Reading({"source": name} | ({} if is_chosen else kind.reading), settings)
    options = kind.options_type.of(own, settings.configuration)
    return Inlet(kind(options, Context(settings.configuration, reading.format, reading.decoder)), reading)


def _module(scheme: str) -> ModuleType:
    module, library = _SCHEMES[scheme]
    if library:
        need("connectors", library)
    return import_module(f"{__package__}.{module}")
