"""Routes: where each leads, which alerts it picks, and how it is doing. A `--webhook` is a route with no name."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Final
from urllib.parse import parse_qs

from msgspec import Meta, field

from chronicle.events.time import SECOND
from chronicle.events.values import canonical
from chronicle.language import literals

from .. import logs
from ..configuration import Configuration, ConfigurationError
from ..endpoint import Endpoint
from ..store.deliveries import Deliveries

FORMATS: Final = ("json", "cloudevents", "slack", "alertmanager", "apprise")

type _Value = str | int | float | bool


class RouteOptions(Endpoint, kw_only=True):
    format: str = ""
    rules: str | list[str] = field(default_factory=list)
    match: dict[str, _Value | list[_Value]] = field(default_factory=dict)
    # The seq after which it starts, if the store does not know it yet.
    after: Annotated[int, Meta(ge=0)] | None = None
    secret: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    # These are for Kafka, MQTT and NATS in turn.
    client: dict[str, str | int | float | bool] | None = None
    version: str | int = "5"
    token: str | None = None
    # These are for Alertmanager.
    labels: dict[str, str] = field(default_factory=dict)
    renew: str = "30s"
    lasts: str = "5min"

    def __post_init__(self) -> None:
        self.format = self.format or ("slack" if self.parts.hostname == "hooks.slack.com" else "json")

    @property
    def names(self) -> list[str]:
        return _listed(self.rules)

    def seconds(self, name: str) -> float:
        try:
            if (duration := literals.duration(getattr(self, name), SECOND)) > 0:
                return duration / SECOND
        except ValueError:
            pass
        raise ConfigurationError(f"{name} is a duration such as 30s or 5min")

    def matches(self, meta: dict[str, Any]) -> bool:
        """Every field must have one of the values that are asked for."""
        return all(
            not set(map(canonical, _listed(wanted))).isdisjoint(map(canonical, _listed(meta.get(name, []))))
            for name, wanted in self.match.items()
        )


@dataclass
class Route:
    name: str  # that of a webhook is its number
    key: str  # under which the store knows it
    options: RouteOptions
    position: int = 0  # the seq of the last announcement that it is done with
    off: str = ""  # why it is turned off, if it is
    stuck: str = ""  # why its alerts do not get through, if they do not
    refused: int = 0  # alerts in the store now
    # These count from the start of the service.
    delivered: int = 0
    failures: int = 0
    dropped: int = 0

    @property
    def number(self) -> int | None:
        return int(self.name) if self.name.isdecimal() else None

    @property
    def host(self) -> str:
        """Apprise's URLs often have a token where the host would be."""
        return self.options.scheme if self.options.format == "apprise" else self.options.host

    @property
    def label(self) -> str:
        """For logs and metrics. It leaves out the URL's path, which is often the password."""
        return f"{self.number}:{self.host}" if self.number else self.name

    @property
    def problem(self) -> str | None:
        title = f"{'webhook' if self.number else 'route'} {self.label}"
        if self.off:
            return f"{title} is off ({self.off}); POST /webhooks/{self.name}/resume turns it on"
        return f"{title} is stuck ({self.stuck})" if self.stuck else None

    def log_if_off(self) -> None:
        if self.off:
            logs.error("webhook is off", webhook=self.label, cause=self.off, position=self.position)

    def restore(self, store: Deliveries, announced: int) -> None:
        """Go on where it was. A new one starts with what is announced from now on, unless it says where."""
        position, after = store.position(self.key), self.options.after
        if position is None:
            position = announced if after is None else min(after, announced)
            store.set_position(self.key, position)
        self.position = position
        self.off = store.off(self.key)
        self.refused = store.count_refused(self.key)
        self.log_if_off()


def parse(specifications: Sequence[str], secret: str | None = None) -> list[Route]:
    """Read `URL#format=slack&chronicle=NAME&meta=FIELD:VALUE&after=SEQ`. Raises ConfigurationError."""
    routes: list[Route] = []
    twins: Counter[str] = Counter()
    for number, specification in enumerate(specifications, 1):
        address, _, fragment = specification.partition("#")
        given = parse_qs(fragment, keep_blank_values=True)
        shape, after = given.pop("format", [None])[-1], given.pop("after", [None])[-1]
        names, meta = given.pop("chronicle", []), [pair.partition(":") for pair in given.pop("meta", [])]
        well_formed = all(value for _, _, value in meta) and (after is None or after.isdecimal())
        if given or shape not in (None, *FORMATS) or not well_formed:
            raise ConfigurationError(
                f"webhook {number}: after # come format={'|'.join(FORMATS)}, chronicle=NAME, "
                f"meta=FIELD:VALUE and after=SEQ, joined by &; not {fragment!r}"
            )
        options = RouteOptions(
            url=address,
            format=shape or "",
            rules=names,
            match={name: [value for other, _, value in meta if other == name] for name, _, _ in meta},
            after=None if after is None else int(after),
            secret=secret,
        )
        key = f"webhook {hashlib.sha256(address.encode()).hexdigest()[:32]} {twins[address]}"
        twins[address] += 1
        routes.append(Route(str(number), key, options))
    return routes


def configured(configuration: Configuration, secret: str | None) -> list[Route]:
    """Raises ConfigurationError."""
    routes = []
    for name, table in configuration.routes.items():
        try:
            options = RouteOptions.of({"secret": secret} | table, configuration)
        except ConfigurationError as error:
            raise ConfigurationError(f"routes.{name}: {error}") from None
        routes.append(Route(name, f"route {name}", options))
    return routes


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
