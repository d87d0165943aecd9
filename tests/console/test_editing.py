"""The editor and the box for events lose no work, and double none."""

from playwright.sync_api import expect

from tests.service.harness import PAIR, UNANSWERED, event, eventually

READER = "chronicle again[?k] { event(pair[?k], T) }"


def edit(page, server, file):
    page.goto(f"{server.base_url}/#editor?file={file}")
    editor = page.get_by_role("textbox", name="Rules")
    expect(editor).to_have_value(server.get(f"/chronicles/{file}").text)
    return editor, page.get_by_label("Outcome")


def answering(page, *answers):
    """Answers the page's questions in turn. Gives the list in which they are noted."""
    asked, answers = [], iter(answers)

    def answer(dialog):
        asked.append(dialog.message)
        dialog.accept() if next(answers) else dialog.dismiss()

    page.on("dialog", answer)
    return asked


def test_a_save_erases_neither_anothers_work_nor_another_file(shared, page):
    shared.upload(PAIR, "a.crs")
    shared.upload(UNANSWERED, "b.crs")
    editor, outcome = edit(page, shared, "a.crs")
    shared.upload("// seen\n" + PAIR, "a.crs")
    expect(editor).to_have_value("// seen\n" + PAIR)
    editor.fill(PAIR + "// mine")
    shared.upload("// theirs\n" + PAIR, "a.crs")
    editor.press("Control+s")
    expect(outcome).to_contain_text("a.crs has been changed since it was read")
    expect(outcome.locator("del").first).to_contain_text("// theirs")
    expect(outcome.locator("ins")).to_contain_text("// mine")
    assert shared.get("/chronicles/a.crs").text == "// theirs\n" + PAIR

    held = []
    page.route("**/chronicles/a.crs?*", lambda route: held.append(route))
    page.get_by_role("button", name="Replace it with mine").click()
    page.get_by_role("combobox", name="File").select_option("b.crs")
    eventually(lambda: page.evaluate("1") and held)[0].continue_()
    expect(editor).to_have_value(UNANSWERED)
    editor.press("Control+s")
    expect(outcome).to_contain_text("Saved b.crs")
    assert [shared.get(f"/chronicles/{one}.crs").text for one in "ab"] == [PAIR + "// mine", UNANSWERED]

    asked = answering(page, True, False)
    page.get_by_role("button", name="Remove").click()
    expect(outcome).to_contain_text("Removed b.crs")
    page.get_by_role("combobox", name="File").select_option("a.crs")
    expect(page.get_by_role("combobox", name="File")).to_have_value("")
    expect(editor).to_have_value(UNANSWERED)
    assert asked[1] == "Drop the changes that are not saved?"


def test_a_trial_says_what_changes_and_a_save_asks_about_other_files(shared, page):
    shared.upload(PAIR, "a.crs")
    shared.upload(READER, "b.crs")
    shared.send_events(event("a", shared.now, k="tried"), event("b", shared.now + 9, k="tried"))
    editor, outcome = edit(page, shared, "a.crs")
    editor.fill(PAIR.replace("pair", "couple"))
    editor.press("Control+Enter")
    expect(outcome).to_contain_text("again in b.crs reads pair")
    expect(outcome.locator(".added")).to_contain_text("couple[tried]")
    expect(outcome.locator(".lost")).to_contain_text("again[tried]")

    asked = answering(page, False, True)
    editor.fill(PAIR + READER)
    expect(outcome).to_contain_text("Out of date: the text has changed")
    editor.press("Control+s")
    expect(outcome).to_contain_text("Not saved: b.crs defines again too")
    assert shared.get("/chronicles/a.crs").text == PAIR
    editor.press("Control+s")
    expect(outcome).to_contain_text("Saved a.crs")
    assert len(asked) == 2


def test_the_editor_tries_again_and_says_what_is_installed(shared, page):
    shared.upload(PAIR, "a.crs")
    shared.upload(UNANSWERED, "b.crs")
    editor, outcome = edit(page, shared, "a.crs")
    expect(page.get_by_text("No errors")).to_be_visible()
    page.route("**/chronicles/b.crs", lambda route: route.abort(), times=1)
    page.route("**/checks?file=b.crs", lambda route: route.abort(), times=1)
    with page.expect_response("**/checks?file=b.crs"):
        page.get_by_role("combobox", name="File").select_option("b.crs")
    expect(page.get_by_text("No errors")).to_be_visible()

    shared.ok("DELETE", "/chronicles/b.crs")
    expect(outcome).to_contain_text("Someone has removed b.crs")
    expect(editor).to_have_value(UNANSWERED)
    page.get_by_role("textbox", name="Name").fill("a")
    editor.press("Control+Enter")
    expect(outcome).to_contain_text("there is a file a.crs already")
    page.goto(f"{shared.base_url}/#editor?file=c.crs")
    expect(outcome).to_contain_text("c.crs is not installed")
    editor.fill("chronicle zoned { event(a[k=?k], T) lookup(zones[k=?k]) }")
    expect(page.locator(".findings")).to_contain_text("'zones', which the service has not been given")


def test_a_long_file_is_painted_where_it_is_seen(shared, page):
    shared.upload(f"// {'wide ' * 50}\n/*\n" + "state\n" * 997 + "*/ " + PAIR)
    page.goto(f"{shared.base_url}/#editor?name=pair")
    line = page.locator(".copy > div").filter(has_text="pair")
    expect(line).to_be_in_viewport()
    expect(page.locator(".token-keyword")).to_have_text(["chronicle", "in"])
    assert page.locator(".copy > div").count() < 200
    editor = page.get_by_role("textbox", name="Rules")
    assert line.bounding_box()["y"] - editor.bounding_box()["y"] == 10 + 999 * 21
    assert editor.evaluate("it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight")


def test_an_event_is_sent_once_and_can_be_found(shared, page):
    page.goto(f"{shared.base_url}/#events?type=sent")
    box, send = page.get_by_role("textbox", name="Events"), page.get_by_role("button", name="Send")
    box.fill("no events here")
    send.click()
    expect(page.locator(".sending .problem")).to_contain_text("holds no event")
    expect(page.locator(".sending .problem")).not_to_contain_text("curl")

    box.fill(f'{{"type": "sent", "time": {shared.now}, "k": "a, b=c", "Case ID": 7}}')
    send.dblclick(delay=100)
    expect(page.get_by_text("1 event accepted")).to_be_visible()
    box.fill(f'{{"type": "sent", "time": {shared.now}, "k": "a"}}')
    send.focus()
    for _ in range(2):  # the second is a repeat of the key
        page.keyboard.down("Enter")
        expect(page.get_by_text("1 event accepted")).to_be_visible()
    page.keyboard.up("Enter")
    assert len(shared.ok("GET", "/events?type=sent")["events"]) == 2
    rows = page.get_by_label("Stored events").locator("tbody tr")
    expect(rows).to_have_count(2)
    page.get_by_role("textbox", name="Where").fill('k="a, b=c", "Case ID"=7')
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["a, b=c"])
    expect(rows).to_have_count(1)
