"""The views show what is true, however much there is, and their addresses lead back to it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.service.harness import PAIR, UNANSWERED, event

PLANT = Path(__file__).parents[2] / "samples" / "plant"
HOT = 'state hot[?k] = heat[k=?k].c > 90 meta { severity = high, text = "{?k} is too hot" }\n'


def fill(page, **filters):
    for name, value in filters.items():
        page.locator(f"input[name={name}]:visible").fill(str(value))
    page.keyboard.press("Enter")


def test_the_first_screen_says_whether_all_is_well(shared, page):
    shared.upload(HOT + PAIR)
    page.goto(str(shared.base_url))
    expect(page.get_by_label("Summary")).to_contain_text("All is well")
    expect(page.get_by_label("Costliest rules")).to_contain_text("pair")
    shared.send_events(
        event("heat", shared.now, k="a, b=c", c=95), event("x", shared.now + 9), source="plant"
    )
    expect(page.get_by_label("Summary")).to_contain_text("1 alarm is raised")
    expect(page.get_by_label("Alarms")).to_contain_text("a, b=c is too hot")
    expect(page.get_by_label("Sources")).to_contain_text("plant")
    page.get_by_label("Alarms").get_by_role("link").click()
    expect(page.locator(".verdict")).to_contain_text(re.compile(f"a, b=c.* held at {shared.now}"))


def test_a_flood_of_alarms_hides_no_graver_one(shared, page):
    shared.upload(HOT + "state afire[?k] = smoke[k=?k].ppm > 0 meta { severity = critical }")
    flood = [event("heat", shared.now, k=key, c=95) for key in range(1001)]
    shared.send_events(*flood, event("smoke", shared.now + 1, k="lab", ppm=9), event("x", shared.now + 9))
    page.goto(str(shared.base_url))
    rows = page.get_by_label("Alarms").locator("tbody tr")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("afire[lab]")


def test_all_is_not_well_while_anything_holds_or_was_just_recognized(shared, page):
    shared.upload("""
        state ajar[?k] = door[k=?k].angle > 0
        chronicle probed[?k] { event(probe[k=?k], T) meta { level = low } }
        chronicle breached[?k] { event(breach[k=?k], T) meta { level = critical, title = "Broken into" } }
    """)
    now, summary = shared.now, page.get_by_label("Summary")
    shared.send_events(event("door", now, k="d", angle=9), event("probe", now, k="d"), event("x", now + 9))
    page.goto(str(shared.base_url))
    expect(summary).to_contain_text(
        "No alarm is raised, but 1 other state holds and something was recognized"
    )
    shared.send_events(event("breach", now + 10, k="d"), {"type": "x", "time": "never"})
    page.reload()
    expect(summary).to_contain_text("1 serious recognition in the last hour · Events were rejected")
    expect(page.get_by_label("Alarms")).to_contain_text("Broken into")
    page.get_by_role("link", name="breached[d]").click()
    expect(page.get_by_label("Evidence")).to_contain_text("breached[d]")
    expect(page.get_by_label("Evidence").locator(".title")).to_contain_text("Broken into")
    fill(page, name="ajar")
    page.get_by_role("link", name="See its intervals").click()
    expect(page.get_by_label("Intervals")).to_contain_text("ajar[d]")
    fill(page, name="ajra")
    expect(page.get_by_text("There is no state 'ajra'")).to_be_visible()
    page.goto(f"{shared.base_url}/#rules?meta=severity%3Dcritical")
    expect(page.get_by_label("Installed rules").locator("tbody tr")).to_contain_text(["breached"])


def test_seconds_since_1970_are_shown_as_dates_among_dates(serve, page):
    server = serve("--workers=0")
    server.upload(HOT + UNANSWERED.replace("30", "10min"))
    server.send_events(event("heat", 1773482400.25, k="a", c=95), event("ask", 1773482401, k="a"))
    server.send_events(event("x", "2026-03-14T10:01:00Z"))
    page.goto(str(server.base_url))
    expect(page.get_by_label("Alarms")).to_contain_text("2026-03-14 10:00:00")
    page.goto(f"{server.base_url}/#instances")
    expect(page.get_by_label("Open instances")).to_contain_text("9 min 1 s left")
    page.goto(f"{server.base_url}/#explain?name=hot&at=2026-03-14+10:00:00")
    expect(page.get_by_role("heading", name="Held from 2026-03-14 10:00:00.25")).to_be_visible()
    page.goto(f"{server.base_url}/#states")
    expect(page.get_by_label("Intervals")).to_contain_text("10:00:30")


def test_a_recognition_that_is_withdrawn_says_why_and_keeps_its_address(shared, page):
    shared.upload(UNANSWERED)
    now = shared.now
    shared.send_events(event("ask", now, k="q"), event("ask", now + 1, k="r"), event("x", now + 50))
    page.route("**/explain?*", lambda route: route.abort(), times=1)
    page.goto(f"{shared.base_url}/#recognitions")
    rows, evidence = page.get_by_role("listbox").get_by_role("option"), page.get_by_label("Evidence")
    expect(evidence.get_by_label("Timeline")).to_be_visible()
    rows.last.click()
    shared.send_events(event("reply", now + 5, k="q"))
    expect(rows.last).to_contain_text("withdrawn")
    page.reload()
    expect(evidence).to_contain_text(f"spoilt by reply at {now + 5}")

    fill(page, **{"from": now + 31, "to": "now"})
    page.reload()
    expect(rows).to_contain_text(["unanswered[r]"])
    fill(page, where="kk=r")
    expect(page.get_by_text("There is no variable 'kk'")).to_be_visible()
    fill(page, where="k=nobody", **{"from": "1h"})
    page.get_by_role("link", name="ask why not").click()
    expect(page.locator(".verdict:visible")).to_contain_text("unanswered with k=nobody was not recognized")
    shared.send_events(event("aks", now + 50, k="nobody"))
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".verdict:visible")).to_contain_text(f"aks at {now + 50} may be meant as ask")

    page.goto(f"{shared.base_url}/#recognitions")
    expect(rows).to_have_count(2)
    shared.ok("DELETE", "/results?until=oo")
    expect(rows).to_have_count(0)


def test_the_nearest_deadlines_come_first(shared, page):
    shared.upload(
        UNANSWERED.replace("30", "900").replace("unanswered", "calm") + UNANSWERED.replace("ask", "cry")
    )
    shared.send_events(
        *(event(type, shared.now + 10, k=key) for type in ("ask", "cry") for key in range(300))
    )
    page.goto(f"{shared.base_url}/#instances")
    rows = page.get_by_label("Open instances").locator("tbody tr")
    expect(rows.filter(has_text="unanswered").filter(has_text="30 left")).to_have_count(200)


def test_every_interval_can_be_reached_and_has_its_true_length(shared, page):
    shared.upload("state lit[?k] = lamp[k=?k].lit = 1")
    now = shared.now
    shared.send_events(
        *(event("lamp", now + at, k=k, lit=1 - at % 2) for at in range(40) for k in range(110))
    )
    shared.clock(now + 50)
    page.goto(f"{shared.base_url}/#states")
    chart = page.get_by_label("States", exact=True)
    expect(chart).to_contain_text(f"2,000 intervals from {now + 3} to {now + 50}; there are more")
    widths = chart.locator(".stretch").evaluate_all("bars => bars.map(bar => parseFloat(bar.style.width))")
    assert round(max(widths), 2) == round(100 / 47, 2)
    page.get_by_role("button", name="Next").click()
    expect(chart).to_contain_text("lit[109]")
    page.get_by_role("link", name="Earlier").click()
    expect(chart).to_contain_text("220 intervals")
    fill(page, key=107, to=now + 40, **{"from": now})
    expect(chart).to_contain_text("20 intervals from")
    page.get_by_role("link", name="Zoom in").click()
    expect(chart).to_contain_text(f"from {now + 10} to {now + 30}")


def test_a_rule_among_many_is_found_and_switched_off(shared, page):
    rule = "chronicle rule_%d { event(e%d, T) meta { tags = [all, t%d] } }\n"
    shared.upload("".join(rule % (n, n, n % 50) for n in range(150)) + "private " + PAIR)
    page.goto(f"{shared.base_url}/#rules")
    rows = page.get_by_label("Installed rules").locator("tbody tr")
    expect(rows).to_have_count(100)
    fill(page, search="pair")
    expect(rows).to_contain_text(["private chronicle"])
    fill(page, search="rule_1", meta="tags=t7")
    expect(rows).to_have_count(1)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Switch rule_107 off").click()
    expect(page.get_by_role("button", name="Switch rule_107 on")).to_be_visible()
    [file] = shared.ok("GET", "/chronicles")["files"]
    assert (file["off"], file["private"]) == (["rule_107"], ["pair"])


def test_rules_that_get_no_event_of_their_types_are_named(shared, page):
    shared.upload(
        PAIR + "chronicle idle { event(logn, T) } chronicle half { event(pair, T) noevent(bb, (T, T + 1)) }"
    )
    shared.send_events(*(event(type, shared.now) for type in ("a", "b", "login")))
    page.goto(str(shared.base_url))
    page.get_by_role("link", name="1 with no event of their types").click()
    rows = page.get_by_label("Installed rules").locator("tbody tr")
    expect(rows).to_contain_text(["No event of the type logn has come."])
    fill(page, meta="", search="half")
    expect(rows).to_contain_text(["No event of the type bb has come."])


def test_events_from_a_table_have_a_timeline_and_a_shown_time_finds_its_row(serve, page):
    server = serve("--workers=0", "--timezone=Asia/Tokyo", rules=(PLANT / "alarms.crs").read_text())
    rows = "time,type,pump,valve,celsius\n2026-03-01T08:00:00Z,started,p4,,\n2026-03-01T08:00:05.3Z,temperature,p4,,95"
    server.ok("POST", "/events", content=rows)
    page.goto(f"{server.base_url}/#recognitions?from=2026-03-01+08:00:05&to=2026-03-01+08:00:05")
    expect(page.get_by_label("Evidence").get_by_label("Timeline")).to_be_visible()
    fill(page, to="1 March 2026 08:00")
    expect(page.get_by_text("Cannot read '1 March 2026 08:00' as a time")).to_be_visible()
    fill(page, to="2026-03-01 8:00", **{"from": "2026-03-01 09:00 +01:00"})
    expect(page.get_by_role("listbox")).to_contain_text("overheated[p4]")
    page.goto(f"{server.base_url}/#explain?name=overheated&at=2026-03-01+08:00:05")
    expect(page.locator(".verdict")).to_contain_text("was recognized once at 2026-03-01 08:00:05.3")
