"""The events that a log source stands for: those of its own type, and those that Chronicle's readers make of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final

from chronicle.sigma.conditions import Condition, joined, negated


@dataclass(frozen=True)
class Part:
    """A Sigma field that a reader leaves inside a longer one."""

    field: str
    regex: str  # its group is the part
    or_whole: bool = False  # a value may also match all of the field


@dataclass(frozen=True)
class View:
    """One form that a log source's events can have. No event is in two views of the same source."""

    types: tuple[str, ...]  # empty for all
    mark: Condition | None = None  # what tells its events from others; a field is written `{name}`
    fields: Mapping[str, str | Part] = field(default_factory=dict, hash=False)  # by their names in Sigma
    keywords: tuple[str | None, ...] = (None,)  # the fields that they are looked for in; None is all


_IS_SYSLOG: Final = "{program} = {type}"
# An event of any type may be a syslog line, and a search of all its values would be slow.
_SYSLOG: Final = View((), _IS_SYSLOG, keywords=("message", "program"))
# Lines in a file have no facility.
_AUTH: Final = replace(
    _SYSLOG, mark=joined("and", [_IS_SYSLOG, '(not exists({facility}) or like({facility}, "auth*"))'])
)
_SUDO: Final = View(
    ("sudo",),
    _IS_SYSLOG,
    {name: Part("message", f"[:;] {name}=(.+?) ;") for name in ("TTY", "PWD", "USER", "GROUP")}
    | {"COMMAND": Part("message", "; COMMAND=(.+)")},
)
_ACCESS_LOG: Final = View(
    ("request", "webserver"),
    joined("and", ['{type} = "request"', "exists({client})", "exists({bytes})"]),
    {
        "c-ip": "client",
        "c-uri": "path",
        "c-useragent": "agent",
        "cs-host": "host",
        "cs-method": "method",
        "cs-referer": "referrer",
        "cs-uri": "path",
        # Most of SigmaHQ's rules look for a path in it.
        "cs-uri-query": Part("path", r"\?(.+)", or_whole=True),
        "cs-uri-stem": Part("path", "^([^?]+)"),
        "cs-user-agent": "agent",
        "cs-username": "user",
        "cs-version": "protocol",
        "sc-bytes": "bytes",
        "sc-status": "status",
    },
)
_IS_ZEEK: Final = "exists({id.orig_h})"
_ZEEK_DNS: Final = View(("dns",), _IS_ZEEK, {"answer": "answers", "record_type": "qtype_name"})
_ZEEK_HTTP: Final = View(("http",), _IS_ZEEK, {"c-uri": "uri", "c-useragent": "user_agent"})

# The other types that the syslog reader gives to a log source's lines.
_PROGRAMS: Final = {
    "apache": ("apache2", "httpd"),
    "clamav": ("clamd", "clamonacc", "clamscan", "freshclam"),
    "cron": ("CRON", "crond", "CROND", "crontab", "anacron"),
    "guacamole": ("guacd",),
    "linux": ("syslog",),
    "sshd": ("sshd-session", "sshd-auth"),
}


def views(logsource: object) -> list[View]:
    """First that with Sigma's own fields, and then any of a reader."""
    parts = logsource if isinstance(logsource, dict) else {}
    type = str(parts.get("category") or parts.get("service") or parts.get("product") or "")
    product = parts.get("product")
    own = View((type, *(_PROGRAMS.get(type, ()) if product in (None, "linux") else ())))
    if read := _read(product, type):
        assert read.mark
        return [replace(own, mark=negated(read.mark)), read]
    return [own]


def _read(product: object, type: str) -> View | None:
    match product, type:
        case (_, "syslog") | ("linux", "linux"):
            return _SYSLOG
        case "linux", "auth":
            return _AUTH
        case None | "linux", "sudo":
            return _SUDO
        case _, "webserver":
            return _ACCESS_LOG
        case None, "dns":
            return _ZEEK_DNS
        case "zeek", "http":
            return _ZEEK_HTTP
    return None
