"""What an engine has to tell at the end of its events, as plain data that several engines can add up."""

from collections import Counter
from dataclasses import dataclass, field, replace

from chronicle.compiler import Rules
from chronicle.engine import Engine, Report
from chronicle.events.event import Record
from chronicle.events.time import FOREVER
from chronicle.runtime.ending import endless, pending


@dataclass
class Summary:
    suspended: dict[str, str]
    notes: list[str]
    reports: list[Report] = field(default_factory=list)
    # How many input events had each rule's name as their type.
    impostors: dict[str, int] = field(default_factory=dict)
    pending: list[Record] = field(default_factory=list)
    # Notes on schedules that would tick on for ever.
    endless: list[str] = field(default_factory=list)

    @staticmethod
    def of(engine: Engine, rules: Rules, *, brief: bool = False) -> Summary:
        """The engine may have only some of the `rules`. Unless it is `brief`, this uses the engine up."""
        summary = Summary(engine.suspended, engine.notes())
        if not brief:
            summary.reports, summary.impostors = engine.report(), engine.impostors
            if engine.watermark < FOREVER:
                summary.pending = pending(engine, use_up=True)
            else:
                summary.endless = list(map(str, endless(rules, engine)))
        return summary

    @staticmethod
    def total(parts: list[Summary]) -> Summary:
        by_rule: dict[str, Report] = {}
        for report in (report for part in parts for report in part.reports):
            known = by_rule.get(report.rule.fingerprint)
            by_rule[report.rule.fingerprint] = _added(known, report) if known else report
        reports = list(by_rule.values())
        return Summary(
            {name: reason for part in parts for name, reason in part.suspended.items()},
            list(dict.fromkeys(note for part in parts for note in part.notes)),
            sorted(reports, key=lambda report: (report.rule.file, report.rule.place.start))
            if parts[1:]
            else reports,
            dict(sum((Counter(part.impostors) for part in parts), Counter[str]())),
            [record for part in parts for record in part.pending],
            parts[0].endless,
        )


def _added(one: Report, other: Report) -> Report:
    """Of one rule, on different events."""
    patterns = [
        (pattern, matched + more, dict(Counter(lacking) + Counter(also)))
        for (pattern, matched, lacking), (_, more, also) in zip(one.patterns, other.patterns, strict=True)
    ]
    return replace(one, unknown=one.unknown + other.unknown, patterns=patterns)
