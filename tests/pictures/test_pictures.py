import re
from xml.etree import ElementTree

import pytest

import chronicle
from chronicle.batch import Run
from chronicle.events.decoder import Decoder
from chronicle.events.time import FOREVER, SECOND
from chronicle.pictures.axis import BINS, Axis
from chronicle.pictures.network import diagram
from chronicle.pictures.report import RunReport
from chronicle.readers import Stream
from tests.reference import generate
from tests.service.harness import MIXED, command, stream

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = "</title><script>alert(1)</script>\x01"


def drawn(text):
    rules = chronicle.compile(text)
    return ElementTree.fromstring(diagram(rules.ordered, rules.unit))


def report_of(text, events, tables=None):
    rules = chronicle.compile(text, tables=tables)
    source = Stream(events, Decoder(rules.unit))
    report = RunReport(rules, rules.names, source, FOREVER)
    for results in Run(rules, source, FOREVER).in_order():
        report.add(results)
    return report.page("a run")


def lanes(page):
    """Each lane's name and count, and the sum of the counts that its bars claim."""
    svg = ElementTree.fromstring(re.search("<svg.*</svg>", page, re.DOTALL)[0])
    found = {}
    for lane in svg.findall("g[@transform]"):
        name, count = (lane.find(f"text[@class='{part}']").text for part in ("name", "count"))
        bars = [title.text.split()[0] for title in lane.iter("title") if " at about " in title.text]
        found[name] = tuple(
            int(str(n).replace(",", "")) for n in (count, sum(int(bar.replace(",", "")) for bar in bars))
        )
    return found


def test_the_diagram_shows_the_tightened_network():
    svg = drawn("""chronicle x { event(c, C) event(a, A) event(b, B) event(d, D)
        B - A in [2, 9]  C - B in ]3, 4]  C - A <= 10  D - C in [1, 2] }""")
    titles = {title.text for title in svg.iter(f"{SVG}title")}
    assert titles >= {
        "B - A in [2, 7[ (tightened)",
        "C - B in ]3, 4] (written)",
        "C - A in ]5, 10] (tightened)",
        "D - A in ]6, 12] (implied)",
    }
    points = [group.find(f"{SVG}text").text for group in svg.iter(f"{SVG}g") if group.get("class") == "point"]
    assert points == ["A", "B", "C", "D"]


def test_text_stays_text():
    svg = drawn('chronicle c { event("<b>&\x01", T) }')
    assert "<b>&" in "".join(svg.itertext())
    page = report_of("chronicle c[?k] { event(*[k=?k], T) }", [{"time": 1, "type": MARKUP, "k": MARKUP}])
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_the_report_lists_the_events_behind_a_derived_one():
    rules = "chronicle low[?k] { event(a[k=?k], T) } chronicle high[?k] { event(low[?k], T) }"
    page = report_of(rules, [{"time": 1, "type": "a", "k": "x", "user": {"name": "ann"}}])
    assert "<ul><li>time=1, type=a, k=x, user.name=ann</li></ul></li>" in page


def test_generated_rules_and_runs_can_be_drawn():
    for scenario in map(generate, range(15)):
        rules = chronicle.compile(scenario.text, tables=scenario.tables)
        assert ElementTree.fromstring(diagram(rules.ordered, rules.unit)).tag == f"{SVG}svg"
        assert f"{len(scenario.events)} event" in report_of(
            scenario.text, list(scenario.events), scenario.tables
        )


def test_the_report_counts_everything_and_stays_small():
    events = stream(5000)
    page = report_of(MIXED, events)
    results = [result.name for result in chronicle.recognize(chronicle.compile(MIXED), events, "oo")]
    shown = lanes(page)
    for type in "abc":
        assert shown[type] == (sum(event["type"] == type for event in events),) * 2
    assert shown["pair"] == (results.count("pair"),) * 2
    assert sum(count for name, (count, _) in shown.items() if name.startswith("open")) == results.count(
        "open"
    )
    assert page.count("<details") == 300
    assert not re.search(r"src=|href=\"[^#]|url\(|@import", page)


def test_an_empty_run_has_a_report():
    assert "0 events" in report_of(MIXED, [])


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("span", [0, 7, SECOND, 90 * SECOND, 10**14, 10**16, 10**18])
def test_the_axis_has_a_few_different_ticks(span, dated):
    axis = Axis(-5 * SECOND, span - 5 * SECOND, SECOND, dated)
    positions, names = zip(*axis.ticks(), strict=True)
    assert 2 <= len(names) <= 9
    assert len(set(positions)) == len(positions)
    assert axis.bin(-5 * SECOND) == 0 <= axis.bin(span - 5 * SECOND) < BINS


def test_a_picture_never_replaces_rules(tmp_path):
    rules = tmp_path / "a.crs"
    rules.write_text(MIXED)
    assert command("check", "--diagram", rules, rules).returncode == 2
    assert command("run", rules, "-", "--report", rules, input="").returncode == 2
    assert rules.read_text() == MIXED
