"""Writes Sigma rules for the tests."""

import yaml

import chronicle


def rule(title, /, search=None, **more):
    detection = {"selection": search or {"step": title}, "condition": "selection"}
    return {"title": title, "name": title, "logsource": {"category": "log"}, "detection": detection} | more


def correlation(title, type, rules, **more):
    section = {"type": type, "rules": rules, "group-by": ["user"], "timespan": "1m"} | more
    return {"title": title, "name": title, "correlation": section}


def text(*documents):
    return yaml.safe_dump_all(documents, sort_keys=False)


def load(folder, *documents, **options):
    (folder / "rules.yml").write_text(text(*documents))
    return chronicle.load(folder / "rules.yml", **options)


def found(rules, *events):
    """Each result's name, arguments and time. An event's time is its place, unless it says otherwise."""
    records = [{"time": time, "type": "log"} | event for time, event in enumerate(events)]
    results = [one.to_dict() for one in chronicle.recognize(rules, records, until="oo")]
    return sorted((one["chronicle"], *one["args"], one["time"]) for one in results)


def reasons(rules):
    return [warning.message for warning in rules.warnings]
