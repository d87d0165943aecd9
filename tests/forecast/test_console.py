from playwright.sync_api import expect

from tests.console.conftest import page, serve, window  # noqa: F401
from tests.forecast.test_service import RULES, history
from tests.service.harness import event


def test_forecasts_stand_beside_the_open_instances(serve, page):  # noqa: F811
    server = serve("--clock=events", "--workers=0", rules=RULES)
    server.send_events(*history(), event("placed", 5000, order="x"), event("confirmed", 5002, order="x"))
    page.goto(f"{server.base_url}#instances")
    panel = page.get_by_role("region", name="Forecasts")
    expect(panel).to_contain_text("There is no model yet")
    panel.get_by_role("textbox").fill("10")
    panel.get_by_role("button").click()
    expect(panel.get_by_role("row").nth(1)).to_contain_text("5006")
    expect(panel.get_by_role("row").nth(1)).to_contain_text("▲")
    expect(page.get_by_role("region", name="Open instances")).to_contain_text("payment")
