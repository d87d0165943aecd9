"""Alerts in the real Alertmanager."""

import time
from datetime import datetime

import httpx
import pytest

from .harness import event, eventually
from .programs import Program, free_port

RULES = """
state stuffy[?room] {
  initiated { event(high[room=?room], T) } terminated { event(low[room=?room], T) }
  meta { severity = high, text = "{?room} needs air", tags = [air, comfort] }
}
chronicle loud[?room, ?severity] {
  event(shout[room=?room, level=?severity], T) meta { severity = high, text = "{?room} shouts" }
}
"""
TIMEOUT = 1


@pytest.fixture
def manager(tmp_path, receiver):
    port, settings = free_port(), tmp_path / "alertmanager.yml"
    settings.write_text(f"""
global: {{resolve_timeout: {TIMEOUT}s}}
route: {{receiver: people, group_by: ["..."], group_wait: 0s, group_interval: 100ms}}
receivers: [{{name: people, webhook_configs: [{{url: "{receiver.url}/people"}}]}}]
""")
    flags = [f"--config.file={settings}", f"--storage.path={tmp_path}", "--cluster.listen-address="]
    flags.append(f"--web.listen-address=127.0.0.1:{port}")
    with Program(tmp_path, port, "prometheus-alertmanager", *flags) as program:
        program.url = f"http://127.0.0.1:{port}"
        program.route = f'[routes.oncall]\nurl = "{program.url}"\nformat = "alertmanager"\n'
        program.route += 'match = { severity = "high" }\n'
        yield program


def firing(manager):
    time.sleep(0.03)  # asking without a pause would keep a core busy
    alerts = httpx.get(f"{manager.url}/api/v2/alerts", trust_env=False, verify=False).json()
    return {alert["labels"]["room"]: alert for alert in alerts}


def fires_for(manager, *rooms):
    eventually(lambda: sorted(firing(manager)) == list(rooms))


def test_an_alarm_fires_until_it_ends_whoever_restarts(configured, manager, receiver):
    server = configured(manager.route + 'renew = "500ms"\nlabels = { site = "north" }', RULES)
    server.send_events(event("high", 1, room="a"))
    server.clock(2)
    first = eventually(lambda: firing(manager))["a"]
    assert first["labels"] == {"alertname": "stuffy", "room": "a", "site": "north", "severity": "high"}
    assert first["annotations"] == {"summary": "a needs air", "start": "1", "tags": "air, comfort"}
    eventually(lambda: time.time() > datetime.fromisoformat(first["updatedAt"]).timestamp() + TIMEOUT)
    eventually(lambda: firing(manager)["a"]["endsAt"] > first["endsAt"])

    server.kill()
    manager.kill()
    manager.start()
    assert firing(manager) == {}
    server.start()
    assert eventually(lambda: firing(manager))["a"]["startsAt"] == first["startsAt"]

    def told():
        return [body["status"] for body in receiver.bodies("/people")]

    eventually(lambda: told() == ["firing", "firing"])  # the manager's own restart made it forget the first
    server.send_events(event("low", 3, room="a"))
    server.clock(4)
    eventually(lambda: told() == ["firing", "firing", "resolved"])
    assert firing(manager) == {}
    assert server.ok("GET", "/health")["status"] == "ok"


def test_revisions_switches_and_reloads_resolve_only_what_has_ceased(configured, manager, tmp_path):
    server = configured("", RULES)
    server.send_events(*(event("high", 10, room=room) for room in "abc"), event("low", 20, room="c"))
    server.clock(50)
    server.reload(tmp_path / "chronicle.toml", manager.route)  # a new route gets the alarms that hold
    fires_for(manager, "a", "b")
    server.ok("DELETE", "/events/1")
    fires_for(manager, "b")
    # An earlier interval of b comes late, and the end of c is taken back.
    server.send_events(event("high", 2, room="b"), event("low", 3, room="b"))
    server.ok("DELETE", "/events/4")
    fires_for(manager, "b", "c")
    server.ok("POST", "/rules/stuffy/off")
    fires_for(manager)
    server.ok("POST", "/rules/stuffy/on")
    fires_for(manager, "b", "c")

    seq = server.send_events(*(event("shout", 60 + n, room=room, level=3) for n, room in enumerate("dde")))
    fires_for(manager, "b", "c", "d", "e")
    alert = firing(manager)["d"]
    assert alert["labels"] == {"alertname": "loud", "severity": "high", "room": "d", "arg2": "3"}
    assert alert["annotations"]["summary"] == "d shouts"
    assert 290 < datetime.fromisoformat(alert["endsAt"]).timestamp() - time.time() <= 300
    server.ok("DELETE", f"/events/{seq['first_seq']}")
    server.ok("DELETE", f"/events/{seq['first_seq'] + 2}")
    fires_for(manager, "b", "c", "d")
    server.reload(tmp_path / "chronicle.toml", manager.route + 'rules = ["loud"]')
    fires_for(manager, "d")
