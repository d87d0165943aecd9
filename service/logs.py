"""Structured logs: one JSON object a line, on standard error."""

import logging
from datetime import UTC, datetime

import msgspec

_logger = logging.getLogger("chronicle")
_LONGEST_LIST = 100


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{name: _abridged(fact) for name, fact in getattr(record, "facts", {}).items()},
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line, enc_hook=str).decode()


def _abridged(fact: object) -> object:
    """A pack has thousands of files and rules, and log shippers drop very long lines."""
    if isinstance(fact, list) and len(fact) > _LONGEST_LIST:
        return [*fact[:_LONGEST_LIST], f"and {len(fact) - _LONGEST_LIST:,} more"]
    return fact


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.INFO)


def info(message: str, **facts: object) -> None:
    _logger.info(message, extra={"facts": facts})


def warning(message: str, **facts: object) -> None:
    _logger.warning(message, extra={"facts": facts})


def error(message: str, bug: BaseException | None = None, **facts: object) -> None:
    _logger.error(message, exc_info=bug, extra={"facts": facts})
