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
    shared.upload("// theirs\n" + PAIR, "a.crs")
    editor.fill(PAIR + "// mine")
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


def test_an_event_is_sent_once_and_can_be_found(shared, page):
    page.goto(f"{shared.base_url}/#events?type=sent")
    box, send = page.get_by_role("textbox", name="Events"), page.get_by_role("button", name="Send")
    box.fill("no events here")
    send.click()
    expect(page.locator(".sending .problem")).to_contain_text("holds no event")
    expect(page.locator(".sending .problem")).not_to_contain_text("curl")

    box.fill(f'{{"type": "sent", "time": {shared.now}, "k": "a, b=c"}}')
    send.dblclick(delay=100)
    expect(page.get_by_text("1 event accepted")).to_be_visible()
    shared.send_events(event("sent", shared.now, k="a"))
    rows = page.get_by_label("Stored events").locator("tbody tr")
    expect(rows).to_have_count(2)
    page.get_by_role("textbox", name="Where").fill('k="a, b=c"')
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["a, b=c"])
    expect(rows).to_have_count(1)
