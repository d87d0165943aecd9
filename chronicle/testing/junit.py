"""Outcomes as JUnit XML, which CI servers show test by test."""

import re
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from chronicle.testing.runner import CaseOutcome

_TAGS = {"failed": "failure", "broken": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(outcomes: list[CaseOutcome]) -> str:
    """One suite for each file."""
    root = Element("testsuites", _totals(outcomes))
    for path, group in groupby(outcomes, lambda outcome: outcome.path):
        members = list(group)
        suite = SubElement(root, "testsuite", _totals(members), name=str(path))
        suite.extend([_testcase(outcome) for outcome in members])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_XML.sub("?", tostring(root, "unicode"))}\n'


def _testcase(outcome: CaseOutcome) -> Element:
    file, time = str(outcome.path), f"{outcome.seconds:.3f}"
    case = Element(
        "testcase", name=outcome.name, classname=file, file=file, line=str(outcome.line), time=time
    )
    if tag := _TAGS.get(outcome.status):
        SubElement(case, tag, message=outcome.report.partition("\n")[0]).text = outcome.report
    return case


def _totals(outcomes: list[CaseOutcome]) -> dict[str, str]:
    statuses = [outcome.status for outcome in outcomes]
    return {
        "tests": str(len(statuses)),
        "failures": str(statuses.count("failed")),
        "errors": str(statuses.count("broken")),
        "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    }
