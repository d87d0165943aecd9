"""`chronicle serve`: the HTTP service."""

import atexit
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from msgspec import json
from typer import Argument, BadParameter, Context, Option

from chronicle.cli.options import (
    Fault,
    FieldOptions,
    Memory,
    RuleOptions,
    UncertaintyOptions,
    default_workers,
    duration,
    memory_in_bytes,
)
from chronicle.engine import Budget
from chronicle.events.time import UNITS
from chronicle.loading import rule_files
from chronicle.sigma import read_pipelines

CONTEXT = {"auto_envvar_prefix": "CHRONICLE"}
_PORT = 8000


class ClockOption(StrEnum):
    auto = "auto"
    events = "events"
    wall = "wall"


def _option(panel: str, metavar: str | None, help: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=panel, **more)


def _port(given: str | int) -> int:
    text = str(given).strip()
    # Kubernetes sets this for a Service named chronicle. It is where clients call, not where to listen.
    if text.startswith("tcp://") and text == os.environ.get("CHRONICLE_PORT"):
        return _PORT
    if not text.isdecimal() or int(text) > 65535:
        raise BadParameter(f"a port is a number from 0 to 65535, not {text!r}")
    return int(text)


def _configuration(context: Context, path: Path | None) -> Path | None:
    """The file's options become the defaults, so that the command line and the environment go before them."""
    if path is not None:
        files = import_module("chronicle.service.configuration")
        parameters = {str(one.name): one for one in context.command.params if one.name != "config"}
        try:
            file = context.meta["configuration"] = files.read(path)
            files.refuse_unknown(file.options, [*parameters, "sources", "routes"])
        except ValueError as error:
            raise Fault(str(error)) from None
        context.default_map = {
            name: _default(name, value, parameters[name].multiple, file.located)
            for name, value in file.options.items()
        }
    return path


def _default(name: str, value: Any, repeats: bool, located: Callable[[str], str]) -> str | list[str]:
    """An option of the file, as it would be written on the command line."""
    if name == "table" and isinstance(value, dict):
        value = [f"{table}={path}" for table, path in value.items()]
    values = value if repeats and isinstance(value, list) else [value]
    if any(isinstance(one, (dict, list)) for one in values):
        raise Fault(f"{name} takes {'texts' if repeats else 'one value'}, as --{name.replace('_', '-')} does")
    words = [str(one) for one in values]
    if name in ("rules", "data"):
        words = list(map(located, words))
    elif name == "table":
        words = [
            f"{table}={path and located(path)}" for table, _, path in (one.partition("=") for one in words)
        ]
    return words if repeats else words[0]


@dataclass
class TimeOptions:
    clock: Annotated[ClockOption, _option("Time", None, "What moves the watermark.")] = ClockOption.auto
    lateness: Annotated[str, _option("Time", "DURATION", "How far the watermark trails the clock.")] = "5s"
    max_lateness: Annotated[
        str, _option("Time", "DURATION", "The widest spread of a source's delays that is waited for.")
    ] = "2min"
    grace: Annotated[str, _option("Time", "DURATION", "How long a start waits for backlogs.")] = "30s"
    retention: Annotated[str, _option("Time", "DURATION", "How long events are kept, and can be judged.")] = (
        "7d"
    )
    result_retention: Annotated[
        str | None, _option("Time", "DURATION", "How long results are kept (until they are deleted).")
    ] = None

    def settings(self, unit: int) -> dict[str, object]:
        given: dict[str, object] = {
            "clock": self.clock.value,
            "lateness": duration(self.lateness, unit, "--lateness"),
            "max_lateness": duration(self.max_lateness, unit, "--max-lateness"),
            "grace": duration(self.grace, unit, "--grace"),
            "retention": duration(self.retention, unit, "--retention"),
        }
        if self.result_retention is not None:
            given["result_retention"] = duration(self.result_retention, unit, "--result-retention")
        return given


@dataclass
class AccessOptions:
    host: Annotated[str, _option("Access", None, "Any but loopback requires a token.")] = "127.0.0.1"
    port: Annotated[int, _option("Access", "PORT", "0 takes a free one.", parser=_port)] = _PORT
    token: Annotated[str | None, _option("Access", None, "A bearer token that may do anything.")] = None
    ingest_token: Annotated[str | None, _option("Access", None, "One that may only post events.")] = None
    read_token: Annotated[str | None, _option("Access", None, "One that may only read.")] = None

    def tokens(self) -> list[str | None]:
        tokens = [token and token.strip() for token in (self.token, self.ingest_token, self.read_token)]
        if "" in tokens:
            raise BadParameter("a token may not be empty", param_hint="--token")
        if len(set(filter(None, tokens))) < len(list(filter(None, tokens))):
            raise BadParameter(
                "the tokens must differ, or each can do what the other can", param_hint="--token"
            )
        return tokens


def serve(
    context: Context,
    compiling: RuleOptions,
    access: AccessOptions,
    timing: TimeOptions,
    reading: FieldOptions,
    doubting: UncertaintyOptions,
    rules: Annotated[
        Path | None,
        Argument(
            metavar="[RULES]", envvar="CHRONICLE_RULES", help="A .crs or Sigma file, or a folder of them."
        ),
    ] = None,
    config: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            is_eager=True,
            callback=_configuration,
            help="A TOML file with options, sources and routes. SIGHUP reads its routes again.",
        ),
    ] = None,
    data: Annotated[Path, Option(metavar="DIR", help="Where the store is kept.")] = Path("chronicle-data"),
    budget: Annotated[
        float,
        Option(
            metavar="FACTOR", min=1e-6, max=1e6, help="Scale what one key may use before it is set aside."
        ),
    ] = 1,
    memory: Memory = None,
    workers: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=64,
            help="Processes that recognize (one for each core but the first, up to 4); 0 uses none.",
        ),
    ] = None,
    webhook: Annotated[
        list[str] | None,
        _option(
            "Alerts", "URL", "Post results there. Options follow a #: format=slack&chronicle=NAME&meta=K:V"
        ),
    ] = None,
    webhook_secret: Annotated[str | None, _option("Alerts", None, "Sign what is posted with this.")] = None,
) -> None:
    """Serve recognition over HTTP, durably. Every option is also CHRONICLE_<NAME> in the environment."""
    # The workers start first, so that they have neither the web framework nor its threads.
    count = default_workers(spare=1) if workers is None else workers
    pools = import_module("chronicle.service.workers.pool")
    pool = pools.ProcessPool(count) if count else pools.Pool()
    atexit.register(pool.close)
    service = import_module("chronicle.service.server")
    unit = UNITS[compiling.time_unit.value]
    # Check the field options now, so that a bad one stops the start rather than each request.
    reading.decoder(unit)
    uncertainty = doubting.uncertainty()
    try:
        settings = service.configure(
            data=data,
            host=access.host,
            port=access.port,
            tokens=access.tokens(),
            time_unit=compiling.time_unit.value,
            budget=Budget().times(budget),
            memory=memory_in_bytes(memory),
            workers=count,
            uncertainty=uncertainty and replace(uncertainty, extensible=True),
            webhooks=tuple(webhook or ()),
            webhook_secret=webhook_secret,
            field_options={name: value for name, value in asdict(reading).items() if value},
            **timing.settings(unit),
            **({"configuration": context.meta["configuration"]} if config else {}),
        )
    except ValueError as error:
        is_in_file = str(error).startswith(("routes.", "sources."))
        raise (
            Fault(f"{config}: {error}") if is_in_file else BadParameter(str(error), param_hint="--webhook")
        ) from None
    definitions = {("table", name): json.encode(rows).decode() for name, rows in compiling.tables().items()}
    definitions |= {("rules", name): text for name, text in _rule_files(rules).items()}
    if pipelines := read_pipelines(compiling.sigma_pipeline or ()):
        definitions["pipelines", ""] = json.encode(pipelines).decode()
    try:
        service.serve(settings, definitions, pool)
    except (service.StoreError, service.Refusal) as error:
        raise Fault(str(error)) from None


def _rule_files(path: Path | None) -> dict[str, str]:
    """The text of each rule file, by its name within the folder. PUT /chronicles uses the same names."""
    if path is None:
        return {}
    folder = path if path.is_dir() else path.parent
    return {file.relative_to(folder).as_posix(): text for file, text in rule_files(path).items()}
