"""Switching rules off and on, and the count of the keys that a state holds for."""

import json
import random

import pytest

from tests.reference import generate

from .direct import Direct, deployment, end_of
from .harness import THOROUGH, event
from .test_revision import disturbed

RULES = """
state hot[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
chronicle risky[?k] { event(start[k=?k], T) hold(hot[?k]:true, T) }
"""
HOT = 'chronicle_state_keys{state="hot"}'


def test_a_rule_stays_off_through_a_restart_and_an_edit(serve):
    server = serve("--workers=2", rules=RULES)
    server.send_events(*(event("up", 1, k=k) for k in range(5)))
    server.clock(2)
    assert server.metrics()[HOT] == 5
    server.stop()
    server.start()  # every key is cold now
    server.send_events(event("down", 3, k=0), event("up", 3, k=1), event("up", 3, k=8), event("up", 3, k=9))
    server.clock(4)
    assert server.metrics()[HOT] == 6

    for _ in range(2):
        server.ok("POST", "/rules/hot/off")
    server.options = ["--workers=0"]
    server.restart()
    assert server.upload(RULES.replace("down", "stop"))["off"] == ["hot"]
    metrics = server.metrics()
    assert (metrics[HOT], metrics['chronicle_rule_off{chronicle="hot"}']) == (0, 1)
    before = len(server.announcements())
    server.send_events(event("up", 5, k=20), event("start", 6, k=20))
    server.clock(7)
    assert [record.get("chronicle") for _, _, record in server.announcements()[before:]] == ["risky"]
    assert server.ok("GET", "/states")["states"] == []

    server.ok("POST", "/rules/risky/off")
    server.send_events(event("start", 8, k=20))
    server.clock(9)
    for name in ("hot", "risky"):
        server.ok("POST", f"/rules/{name}/on")
    server.send_events(event("start", 10, k=20))
    server.clock(11)
    assert server.found() == [("risky", 20, 6), ("risky", 20, 10)]
    assert server.metrics()[HOT] == len(server.ok("GET", "/states")["states"]) == 8
    assert "did you mean risky?" in server.post("/rules/risk/off").json()["detail"]


@pytest.mark.parametrize("seed", range(8 * THOROUGH))
def test_the_other_rules_do_not_notice(tmp_path, seed):
    scenario = next(one for one in map(generate, range(seed * 50, 10**6)) if one.events)
    rng = random.Random(seed)
    calm, wild = Direct(tmp_path / "calm", scenario), Direct(tmp_path / "wild", scenario, **deployment(seed))
    name, is_off = rng.choice(calm.ledger.rules.public_names), False
    for one, is_decoy in disturbed(scenario, rng):
        if not is_decoy:
            calm.post(one)
            wild.post(one)
        if rng.random() < 0.15:
            is_off = not is_off
            wild.change({("off", name): "off" if is_off else None}, backfill=False)
        wild.shake(rng)

    def others(service):
        records = map(json.loads, service.finish(end_of(scenario)))
        service.close()
        return [one for one in records if name not in (one.get("chronicle"), one.get("state"))]

    assert others(wild) == others(calm)
