"""The console, in a real browser against a real service."""

import re
import time

from playwright.sync_api import expect

from tests.service.harness import PAIR, UNANSWERED, event

OPEN = "state open[?k] { initiated { event(a[k=?k], T) } terminated { event(b[k=?k], T) } }"
MARKUP = '<img src=x onerror="alert(1)">'
LONG_ID = 12345678901234567891


def visit(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def test_watching(serve, page):
    server = serve("--workers=1", rules=PAIR + UNANSWERED + OPEN)
    page.goto(f"{server.base_url}/#recognitions")
    expect(page.get_by_text("Nothing recognized")).to_be_visible()
    server.send_events(event("a", 1, k=MARKUP), event("b", 5, k=MARKUP), event("a", 6, k=LONG_ID))
    server.send_events(event("b", 18, k=LONG_ID), event("ask", 20, k="q"), event("x", 30))
    rows, evidence = page.get_by_role("listbox").get_by_role("option"), page.get_by_label("Evidence")
    expect(rows).to_contain_text([f"pair[{LONG_ID}]", f"pair[{MARKUP}]"])

    page.get_by_role("listbox").press("Home")
    expect(evidence).to_contain_text("T1 - T0 is 12 s")
    page.keyboard.press("ArrowDown")
    expect(evidence).to_contain_text("T1 - T0 is 4 s")
    expect(evidence.get_by_role("img", name="recognized at 5").last).to_be_visible()
    assert page.locator("main img").count() == 0

    page.get_by_role("textbox", name="Where").fill(f"k={LONG_ID}")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    server.ok("DELETE", "/events/4")
    expect(rows).to_contain_text(["withdrawn"])

    visit(page, "States")
    expect(page.get_by_role("link", name="open is true from 1 to 5")).to_be_visible()
    page.get_by_role("link", name="open is true from 6 on").click()
    expect(page.get_by_text(f"with k={LONG_ID} held at 6")).to_be_visible()

    visit(page, "Instances")
    waiting = page.get_by_role("row").filter(has_text="unanswered")
    expect(waiting).to_contain_text("20 left")
    waiting.get_by_role("link").press("Enter")
    expect(page.get_by_role("heading", name="still pending until 50")).to_be_visible()

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_editing(shared, page):
    server, now = shared, shared.now
    server.send_events(event("a", now + 1, k=1), event("b", now + 5, k=1))
    page.goto(f"{server.base_url}/#editor")
    editor, outcome = page.get_by_role("textbox", name="Rules"), page.get_by_label("Outcome")
    expect(page.get_by_text("No errors")).to_be_visible()

    editor.fill("// pairs\n" + PAIR.replace("- T0", "- TO"))
    expect(page.locator(".copy u")).to_have_text("TO")
    page.get_by_role("button", name="did you mean T0").click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Delete")
    page.keyboard.type("0")
    expect(page.get_by_text("No errors")).to_be_visible()
    expect(page.locator(".copy > div")).to_have_text(["// pairs", PAIR.strip(), ""])
    page.wait_for_function("() => document.querySelector('.network img').naturalWidth > 0")

    page.keyboard.press("Control+Enter")
    expect(outcome).to_contain_text("pair[1]")
    assert server.ok("GET", "/chronicles")["files"] == []
    page.get_by_role("textbox", name="Name").fill("my pairs.crs")
    page.keyboard.press("Control+s")
    expect(outcome).to_contain_text("Saved my pairs.crs")
    assert server.get("/chronicles/my pairs.crs").text == "// pairs\n" + PAIR

    visit(page, "Events")
    page.get_by_role("textbox", name="Events").fill(f'{{"type": "b", "time": {now + 9}, "k": 1}}')
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("1 event accepted, 1 recognition")).to_be_visible()


def test_tokens_and_trouble(serve, page):
    wild = "chronicle wild { event(a, T0) event(a, T1) event(a, T2) T0 < T1 < T2 T2 - T0 <= 1000 }"
    server = serve(
        "--workers=0",
        "--token",
        "a-long-enough-secret",
        "--read-token",
        "one-that-only-reads",
        "--budget",
        0.001,
    )
    policy = server.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert [server.get(path).status_code for path in ("/explain", "/console/nothing.js")] == [401, 404]
    server.headers["authorization"] = "Bearer a-long-enough-secret"
    server.upload(wild)
    server.send_events(*(event("a", time) for time in range(200)), event("a", MARKUP))

    page.goto(f"{server.base_url}/#events")
    page.get_by_label("Token", exact=True).fill("one-that-only-reads")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()
    expect(page.get_by_label("Rejected events")).to_contain_text("<img src=x")
    visit(page, "States")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    server.send_events(event("a", 200), event("a", MARKUP))
    page.get_by_label("Token", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("That did not work")
    page.get_by_label("Token", exact=True).fill("a-long-enough-secret")
    page.keyboard.press("Enter")
    expect(page.locator("#alerts p")).to_contain_text(["wild is suspended", "1 event rejected"])

    page.get_by_role("link", name="Show").click()
    expect(page.get_by_label("Rejected events")).to_contain_text("<img src=x")
    page.get_by_role("link", name="Edit it").click()
    expect(page.get_by_role("textbox", name="Rules")).to_have_value(wild)
    server.kill()
    expect(page.locator("#status")).to_have_text("offline")


def test_keys_that_are_set_aside_are_named_until_they_come_back(serve, page, hurry):
    twice = """chronicle twice[?k] {
      event(a[k=?k], T) event(a[k=?k], U) U - T in ]0, 60] noevent(b[k=?k], (U, U + 1))
    }"""
    server = serve("--workers=0", "--budget=0.02", rules=twice)
    hurry(server)
    server.send_events(*(event("a", n / 100, k=MARKUP) for n in range(1900)), event("a", 19, k="calm"))
    page.goto(str(server.base_url))
    alert = page.locator(".troubles p, #alerts p").filter(visible=True)
    expect(alert).to_contain_text(["twice has set aside a key"])
    [aside] = server.ok("GET", "/health")["set_aside"]
    expect(alert).to_contain_text(f"It ignores {MARKUP} until {aside['until']}. Its other keys go on.")

    server.send_events(*(event("a", 20 + n / 100, k=LONG_ID) for n in range(1900)))
    expect(alert).to_contain_text("twice has set aside keys")
    expect(alert).to_contain_text(f", {LONG_ID} until")
    expect(alert).not_to_contain_text(re.compile("suspended|calm"))
    assert page.locator(".troubles img").count() == 0

    alert.get_by_role("link", name="Edit it").click()
    editor = page.get_by_role("textbox", name="Rules")
    expect(editor).to_have_value(twice)
    editor.press("Control+Enter")
    expect(page.get_by_label("Outcome")).to_contain_text("twice set a key aside: the key")

    server.clock(1000)
    expect(alert).to_have_count(0)


def test_on_a_phone(serve, page):
    server = serve("--workers=0", "--probability-field=p", rules=PAIR + UNANSWERED + OPEN)
    pairs = [event(type, 100 * key, k=key, p=0.9) for key in range(30) for type in "ab"]
    server.send_events(*pairs, event("ask", 3000, k="a-key-that-is-rather-long"), event("x", 3010))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.base_url}/#recognitions")
    for link in page.get_by_role("navigation").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=1)
    page.get_by_role("listbox").get_by_role("option").nth(1).click()
    expect(page.get_by_label("Evidence").get_by_text("T1 - T0 is 0 s")).to_be_in_viewport()
    expect(page.get_by_label("Evidence")).to_contain_text("with probability 0.81")
    visit(page, "Instances")
    waits = page.get_by_role("cell").filter(has_text="noevent")
    assert waits.bounding_box()["width"] > 250
    assert page.evaluate(
        "[...document.querySelectorAll('html, .card')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_sources_routes_and_their_troubles(serve, receiver, page):
    receiver.status = 410
    server = serve("--workers=0", "--webhook", receiver.url, rules=PAIR + "chronicle any { event(a, T) }")
    server.send_events(event("a", time.time() - 90, k=1), source=MARKUP)
    server.send_events(event("a", time.time(), k=1), source="punctual")
    page.goto(str(server.base_url))
    expect(
        page.get_by_role("row").filter(has_text=MARKUP).locator("[data-heading='Holds up']")
    ).to_contain_text("1 min")
    expect(page.get_by_label("Summary")).to_contain_text("s behind the wall clock")
    assert page.locator("img").count() == 1
    expect(page.get_by_label("Routes")).to_contain_text("off")
    expect(page.get_by_label("Summary")).not_to_contain_text("POST /")
    receiver.status = 200
    page.get_by_role("button", name="Try now").click()
    expect(page.get_by_label("Routes").get_by_role("cell", name="ok")).to_be_visible()
