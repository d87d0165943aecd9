"""Models that the first release saved give the forecasts that it gave. `released/make_fixture.py` made them."""

import gzip
import json
from pathlib import Path

import chronicle
from chronicle.forecast import Model, forecast, recognize_plans
from tests.service.conftest import serve  # noqa: F401


def released(name):
    return gzip.decompress((Path(__file__).with_name("released") / f"{name}.gz").read_bytes())


EXPECTED = json.loads(released("expected.json"))


def test_a_model_file_is_migrated_and_can_be_saved_again():
    rules, saved = chronicle.compile(EXPECTED["rules"]), Model.loads(released("model.json")).dumps()
    assert json.loads(saved)["format"] == "chronicle-forecast-2"
    model = Model.loads(saved)
    assert forecast(rules, EXPECTED["events"], model) == EXPECTED["forecasts"]
    assert recognize_plans(rules, EXPECTED["events"], model) == EXPECTED["plans"]


def test_a_model_in_a_store_is_migrated(serve, tmp_path):  # noqa: F811
    (tmp_path / "data0").mkdir()
    (tmp_path / "data0" / "chronicle.db").write_bytes(released("store.db"))
    found = serve("--workers=0").ok("GET", "/forecasts")["forecasts"]
    assert found == [one | {"drivers": []} for one in EXPECTED["served"]]
