import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.conftest import receiver, serve  # noqa: F401
from tests.service.harness import Server

expect.set_options(timeout=30_000)  # how soon is not under test


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("the console's tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A script error or a breach of the Content-Security-Policy fails the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: "Failed to load" in message.text or faults.append(message.text))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="package")
def _shared(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("console") / "data", "--workers=0", "--clock=events")
    server.start()
    yield server
    server.close()


@pytest.fixture
def shared(_shared):
    """One server for many tests. Each finds no rules, and has the times from `shared.now` on to itself."""
    _shared.now = (_shared.ok("GET", "/health")["watermark"] or 0) // 1000 * 1000 + 1000
    _shared.clock(_shared.now)
    yield _shared
    for file in reversed(_shared.ok("GET", "/chronicles")["files"]):
        _shared.ok("DELETE", f"/chronicles/{file['file']}")
    _shared.ok("DELETE", "/results?until=oo")
