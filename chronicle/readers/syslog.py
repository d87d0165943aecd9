"""Syslog: RFC 3164, RFC 5424, and the files that rsyslog and journalctl write. The program is the type."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.block import Dialect
from chronicle.readers.columns import Cells, Columns
from chronicle.readers.log_lines import MONTHS, groups, log_lines, unless
from chronicle.readers.years import Day

_SEVERITIES = "emerg alert crit err warning notice info debug".split()  # noqa: SIM905
_FACILITIES = [
    *"kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp audit alert clock".split(),  # noqa: SIM905
    *(f"local{number}" for number in range(8)),
]
_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?)"
# All that comes before the message. BusyBox writes the priority in words, after the host.
_CLASSIC = (
    rf"^(?:<(?P<priority>\d{{1,3}})>)?(?P<day>(?:{'|'.join(MONTHS)}) +\d\d?(?: \d{{4}})?|\d{{4}}-\d\d-\d\d)[ T]{_CLOCK}"
    r":? +(?:(?P<host>[^ ]*[^ :\]])(?: +|$))?"
    r"(?:(?P<words>[a-z0-7]+\.(?:emerg|alert|crit|err|warn|notice|info|debug)) )?"
    r"(?:(?P<program>[^ \[:]+)(?::? ?\[(?P<pid>\d{1,18})\]:?|:)(?: |$))?"
)
_ELEMENT = r'\[[^ \]"=]+(?: [^ \]"=]+="(?:[^"\\]|\\.)*")*\]'
_RFC_5424 = (
    rf"^(?:<(?P<priority>\d{{1,3}})>)?1 (?P<day>\d{{4}}-\d\d-\d\d)T{_CLOCK} (?P<host>[^ ]+) (?P<program>[^ ]+) "
    rf"(?:(?P<pid>\d{{1,18}})|(?P<procid>[^ ]+)) (?P<msgid>[^ ]+) (?:(?P<data>(?:{_ELEMENT})+)|-)(?: |$)"
)
_PARAMETER = re.compile(r' ([^ \]"=]+)="((?:[^"\\]|\\.)*)"')
_DATA = pa.map_(pa.string(), pa.map_(pa.string(), pa.string()))
# The marks of journalctl, such as "-- Boot 5c1f --".
_MARK = r"^-- .* --$"


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Columns]:
    cells, dates = Cells(), _Dates(dialect)
    for lines in log_lines(chunks):
        parts = _parts(lines.texts)
        if (fits := parts["day"].is_valid()).false_count:
            lines.texts = pc.replace_substring_regex(lines.texts, _MARK, "")
            lines.keep(fits, "is not a syslog line, such as: Mar 14 09:00:00 gate sshd[41]: text")
            parts = {name: part.filter(fits) for name, part in parts.items()}
        absent = pa.nulls(len(lines.texts), pa.string())
        named = {
            name: unless(parts[name], "-") if name in parts else absent
            for name in ("host", "program", "pid", "procid", "msgid", "data", "priority", "words")
        }
        columns = {
            "time": dates.times(parts["day"], parts["clock"]),
            "type": named["program"].fill_null("syslog"),
            "host": named["host"],
            "program": named["program"],
            "pid": named["pid"].cast(pa.int64()),
            "message": unless(pc.utf8_trim(parts["message"], " \t\ufeff")),
            **_priorities(pc.coalesce(named["priority"], named["words"])),
            "repeats": _repeats(parts["message"]),
            "procid": named["procid"],
            "msgid": named["msgid"],
            "data": _structured(named["data"]),
        }
        yield Columns(pa.record_batch(columns), cells, lines.places, lines.bad)


def _parts(texts: pa.Array) -> dict[str, pa.Array]:
    """Each part of the lines that has a name in either pattern. One log may mix the two."""
    parts: dict[str, pa.Array] = {}
    for pattern in (_CLASSIC, _RFC_5424):
        found = groups(texts, pattern)
        if found["day"].null_count == len(texts) and pattern is _CLASSIC:
            continue
        # This is quicker than a group that takes the rest of the line.
        rest = pc.replace_substring_regex(texts, pattern, "")
        found["message"] = pc.if_else(found["day"].is_valid(), rest, None)
        parts |= {
            name: pc.coalesce(parts[name], part) if name in parts else part for name, part in found.items()
        }
        if not parts["day"].null_count:
            break
    return parts


class _Dates:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._has_begun = False

    def times(self, days: pa.Array, clocks: pa.Array) -> pa.Array:
        """As ISO 8601. Python takes one step for each change of the day."""
        runs = pc.run_end_encode(days)
        written = runs.values.to_pylist()
        if self._dialect.has_time_format:
            dated = [day + ("T" if day[0].isdigit() else " ") for day in written]
        else:
            years = iter(self._years([_day(day)[1] for day in written if not _day(day)[0]]))
            dated = [
                f"{year or next(years)}-{month:02}-{day:02}T" for year, (month, day) in map(_day, written)
            ]
        spread = pc.run_end_decode(
            pa.RunEndEncodedArray.from_arrays(runs.run_ends, pa.array(dated, pa.string()))
        )
        return pc.binary_join_element_wise(spread, clocks, "")

    def _years(self, days: list[Day]) -> list[int]:
        dialect = self._dialect
        if days and not self._has_begun:
            self._has_begun = True
            if note := dialect.years.begin(days, dialect.decoder.times.year if dialect.decoder else None):
                dialect.notes.append(note)
        return dialect.years.of(days) if days else []


@lru_cache(maxsize=1024)
def _day(written: str) -> tuple[str, Day]:
    """The year, which may be empty, and the rest of a date."""
    if written[0].isdigit():
        return written[:4], (int(written[5:7]), int(written[8:]))
    month, day, *year = written.split()
    return "".join(year), (MONTHS.index(month) + 1, int(day))


def _repeats(messages: pa.Array) -> pa.Array:
    """How many lines the logger left out in favour of this one."""
    return groups(messages, r"^(?:last )?message repeated (?P<times>\d{1,9}) times")["times"].cast(pa.int64())


def _priorities(written: pa.Array) -> dict[str, pa.Array]:
    encoded = written.dictionary_encode()
    pairs = list(map(_priority, encoded.dictionary.to_pylist()))
    return {
        name: pa.array([pair[at] for pair in pairs], pa.string()).take(encoded.indices)
        for at, name in enumerate(("facility", "severity"))
    }


def _priority(written: str) -> tuple[str | None, str]:
    if not written.isdigit():
        facility, _, severity = written.partition(".")
        return facility, "warning" if severity == "warn" else severity
    number, level = divmod(int(written), 8)
    return _FACILITIES[number] if number < len(_FACILITIES) else None, _SEVERITIES[level]


def _structured(written: pa.Array) -> pa.Array:
    """`[origin ip="10.0.0.1"]` as nested fields."""
    encoded = written.dictionary_encode()
    values = list(map(_elements, encoded.dictionary.to_pylist()))
    return pa.array(values, _DATA).take(encoded.indices) if values else pa.nulls(len(written), _DATA)


def _elements(text: str) -> dict[str, dict[str, str]]:
    """A parameter that is repeated has all its values, between commas."""
    elements: dict[str, dict[str, str]] = {}
    for element in re.findall(_ELEMENT, text):
        parameters = elements.setdefault(element[1:-1].partition(" ")[0], {})
        for name, escaped in _PARAMETER.findall(element):
            value = re.sub(r'\\([\\"\]])', r"\1", escaped)
            parameters[name] = f"{parameters[name]},{value}" if name in parameters else value
    return elements
