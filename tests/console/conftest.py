import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.conftest import receiver, serve  # noqa: F401
from tests.service.harness import Server

expect.set_options(timeout=30_000)  # how soon is not under test


@pytest.fixture(scope="package")
def window():
    """The tests share it, since a new one costs more than most of them. The console keeps nothing outside its tab."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("the console's tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        context = playwright.chromium.launch(executable_path=program, args=flags).new_context()
        context.new_page()  # or the window would close with each test's tab
        yield context


@pytest.fixture
def page(window):
    """A script error or a breach of the Content-Security-Policy fails the test."""
    page, faults = window.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: "Failed to load" in message.text or faults.append(message.text))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def hurry(page):
    """After each change that a test makes to a server, the page asks for news without its usual pause."""

    def ask_for_news(response):
        if response.request.method != "GET" and page.url != "about:blank":
            page.evaluate("dispatchEvent(new Event('changed'))")

    return lambda server: setattr(server, "event_hooks", {"response": [ask_for_news]})


@pytest.fixture(scope="package")
def _shared(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("console") / "data", "--workers=0", "--clock=events")
    server.start()
    yield server
    server.close()


@pytest.fixture
def shared(_shared, hurry):
    """One server for many tests. Each finds no rules, and has the times from `shared.now` on to itself."""
    _shared.now = (_shared.ok("GET", "/health")["watermark"] or 0) // 1000 * 1000 + 1000
    _shared.clock(_shared.now)
    hurry(_shared)
    yield _shared
    _shared.event_hooks = {}
    for file in reversed(_shared.ok("GET", "/chronicles")["files"]):
        _shared.ok("DELETE", f"/chronicles/{file['file']}")
    _shared.ok("DELETE", "/results?until=oo")
