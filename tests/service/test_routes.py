"""The configuration file, its routes, and their formats."""

import json
import random
from contextlib import closing

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event

from chronicle.service import configuration
from chronicle.service.configuration import ConfigurationError
from chronicle.service.core import revision
from chronicle.service.delivery.alarms import Alarms
from chronicle.service.delivery.routes import Route, RouteOptions
from chronicle.service.running import routes_of
from chronicle.service.settings import ServiceSettings
from tests.reference import generate

from .direct import Direct, deployment, standing
from .harness import THOROUGH, command, event, eventually
from .test_revision import disturbed

RULES = """
chronicle loud[?k] { event(shout[k=?k], T) meta { severity = high, text = "{?k} shouts" } }
chronicle soft[?k] { event(whisper[k=?k], T) meta { severity = low } }
state hot[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
"""


def test_the_file_holds_options_and_routes_that_sighup_reads_again(configured, receiver, tmp_path):
    def route(name, more, path=None):
        return f'[routes.{name}]\nurl = "${{BASE}}/{path or name}"\n{more}\n'

    def seqs(path):
        return [one["seq"] for one in receiver.bodies(path)]

    kept = route("high", 'match = { severity = ["high", "dire"] }\nheaders = { X-Key = "${KEY}" }')
    text = 'time-field = "at"\ntype = "wrong"\n' + kept + route("named", 'rules = "soft"', "stuck")
    environment = {"BASE": receiver.url, "KEY": 'a"b', "CHRONICLE_TYPE": "shout"}
    server = configured(text, RULES, env=environment)
    server.send_events({"at": 1, "k": 1})
    server.send_events({"at": 2, "k": 1}, type="whisper")
    eventually(lambda: seqs("/high") == [1] and len(receiver.arrivals) == 2)
    assert receiver.taken[0][1]["x-key"] == 'a"b'

    file = tmp_path / "chronicle.toml"
    assert "did you mean match?" in server.reload(file, kept + route("named", "matsh = {}"))
    assert server.ok("GET", "/health")["status"] == "degraded"
    server.reload(file, kept + route("named", 'rules = "soft"') + route("new", ""))
    server.send_events({"at": 3, "k": 1})
    eventually(lambda: (seqs("/high"), seqs("/named"), seqs("/new")) == ([1, 3], [2], [3]))
    assert [one["name"] for one in server.ok("GET", "/webhooks")["webhooks"]] == ["high", "named", "new"]
    assert server.ok("GET", "/webhooks/new/refused")["refused"] == []
    assert server.metrics()['chronicle_webhook_deliveries_total{webhook="high"}'] == 2
    assert server.ok("GET", "/health")["status"] == "ok"


def test_a_channel_that_got_too_high_gets_back_to_normal(configured, receiver):
    rules = """
private state high[?room] = reading[room=?room].co2 > 1000 meta { tags = [air] }
state stuffy[?room] = high[?room] for 10 until reading[room=?room].co2 < 900
  meta { tags = [air, comfort], text = "{?room} needs air" }
state busy[?room] = reading[room=?room].co2 > 0 meta { tags = [comfort] }
"""
    route = f'[routes.chat]\nurl = "{receiver.url}/chat"\nformat = "slack"\nmatch = {{ tags = "air" }}'
    server = configured(route, rules)

    def told():
        lines = [line for one in receiver.bodies("/chat") for line in one["text"].splitlines()]
        return [line for line in lines if " alerts (seq " not in line]

    server.send_events(*(event("reading", n, room=room, co2=1200) for n, room in enumerate("ab")))
    server.send_events(event("reading", 20, room="a", co2=800))
    server.clock(30)
    # After this edit the route would not pick the rule, but b's alarm is still open there.
    server.upload(rules.replace("air, comfort", "comfort"), "served.crs")
    server.send_events(event("reading", 40, room="b", co2=800), event("reading", 41, room="c", co2=1200))
    server.clock(60)
    eventually(lambda: len(told()) >= 4)
    assert told() == [
        "stuffy[a] started (time 10): a needs air",
        "stuffy[b] started (time 11): b needs air",
        "stuffy[a] ended (time 20): back to normal (was: a needs air)",
        "stuffy[b] ended (time 40): back to normal (was: b needs air)",
    ]
    assert server.post("/rules/high/off").status_code == 409
    counts = {name: count for name, count in server.metrics().items() if "state_keys" in name}
    assert counts == {'chronicle_state_keys{state="busy"}': 3, 'chronicle_state_keys{state="stuffy"}': 1}


def test_cloudevents_and_apprise(configured, receiver):
    text = f"""
[routes.events]
url = "{receiver.url}/events"
format = "cloudevents"
[routes.people]
url = "{receiver.url.replace("http", "json")}/s3cret-path"
format = "apprise"
"""
    server = configured(text, RULES)
    receiver.status = 500
    server.send_events(event("up", 1, k="<!channel> @here"))
    server.clock(2)
    server.logged("Apprise could not")
    receiver.status = 200
    eventually(lambda: len(receiver.taken) == 2)
    server.send_events(event("down", 3, k="<!channel> @here"))
    server.clock(4)
    eventually(lambda: len(receiver.taken) == 4)

    assert [(one["type"], one["title"]) for one in receiver.bodies("/s3cret-path")] == [
        ("warning", "hot[<\u200b!channel> @\u200bhere] started"),
        ("success", "hot[<\u200b!channel> @\u200bhere] ended"),
    ]
    assert "s3cret" not in server.log.read_text() + server.get("/webhooks").text
    messages = [
        HTTPMessage(dict(headers), body) for path, headers, body in receiver.taken if path == "/events"
    ]
    assert [(one.get_type(), one.get_data()["end"]) for one in map(from_http_event, messages)] == [
        ("chronicle.started", None),
        ("chronicle.ended", 3),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("port = x", "line 1"),
        ('token = "${NOT_SET}"', "token: the environment has no NOT_SET"),
        ('token = "s3cret${"', "write ${NAME}"),
        ('[[routes]]\nurl = "x"', "[routes.NAME]"),
        ('[routes]\nurl = "x"', "[routes.NAME]"),
        ('[routes.1]\nurl = "x"', "starts with a letter"),
        ("[routes.a]", "routes.a: it needs a url"),
        ('[routes.a]\nurl = "s3cret"', "routes.a: the url must start with"),
        ('[routes.a]\nurl = "http://[s3cret"', "cannot be read"),
        ('[routes.a]\nurl = "http://u:s3cret/x@h"', "cannot be read"),
        ('[routes.a]\nurl = "http://h"\nformat = "xml"', "one of json, cloudevents"),
        ('[routes.a]\nurl = "http://h"\nmatch = "high"', "Expected `object`, got `str` - at `match`"),
        ('[routes.a]\nurl = "http://h"\nheaders = { a = "s3cret\\n" }', "one line"),
        ('[routes.a]\nurl = "http://h"\nca_file = "none.pem"', "there is no file"),
        ('[routes.a]\nurl = "http://h"\nca_file = "chronicle.toml"', "PEM"),
        ('[routes.a]\nurl = "http://h"\nformat = "alertmanager"\nrenew = "0s"', "renew is a duration"),
        ('[routes.a]\nurl = "http://h"\nformat = "alertmanager"\nlabels = { a-b = "c" }', "label"),
        ('[routes.a]\nurl = "nothing://s3cret"\nformat = "apprise"', "Apprise cannot read"),
        pytest.param(f"port = {'9' * 5000}", "64 bits", id="long integer"),
        pytest.param(f"port = 0x{'f' * 5000}", "port: an integer", id="long hexadecimal"),
        pytest.param(f"{'a.' * 500}a = 1", "nested", id="deep table"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(tmp_path, text, said):
    (path := tmp_path / "chronicle.toml").write_text(text)
    with pytest.raises(ConfigurationError) as caught:
        routes_of(ServiceSettings(tmp_path), configuration.read(path))
    assert said in str(caught.value) and "s3cret" not in str(caught.value)


def test_variables_have_defaults_and_an_escape(tmp_path, monkeypatch):
    monkeypatch.setenv("GIVEN", "${NOT_AGAIN}")
    (path := tmp_path / "c.toml").write_text("\ufeffa = ['${GIVEN:-x} ${NOT_SET:-y} $${z} ^a$ $$']\r\n")
    assert configuration.read(path).options == {"a": ["${NOT_AGAIN} y ${z} ^a$ $$"]}


def test_a_wrong_option_in_the_file_makes_no_store(tmp_path):
    (tmp_path / "c.toml").write_text('latenes = "5s"')
    run = command("serve", "--config", "c.toml", cwd=tmp_path)
    assert (run.returncode, "did you mean lateness?" in run.stderr) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["c.toml"]


def test_a_list_in_meta_matches_by_any_of_its_values():
    options = RouteOptions(url="", match={"tags": ["b", "c"], "level": 3})
    metas = [{"tags": ["a", "b"], "level": "3"}, {"tags": ["a"], "level": 3}, {"tags": "c"}]
    assert list(map(options.matches, metas)) == [True, False, False]


@pytest.mark.parametrize("seed", range(8 * THOROUGH))
def test_a_routes_alarms_are_the_intervals_that_hold(tmp_path, seed):
    """Through revisions, and through crashes of the route at any place in the output."""
    scenario = next(
        one for one in map(generate, range(seed * 50, 10**6)) if "state" in one.text and one.events
    )
    rng, route = random.Random(seed), Route("a", "route a", RouteOptions(url="", format="alertmanager"))

    def interval(record):
        return json.dumps([record[name] for name in ("state", "args", "value", "start")])

    def describe(alert):
        return interval(json.loads(alert.record))

    with closing(Direct(tmp_path, scenario, **deployment(seed))) as service:
        for one, is_decoy in disturbed(scenario, rng):
            seq = service.post(one)
            service.shake(rng)
            if is_decoy:
                service.retract(seq)
        revision.revise(service.ledger)
        store, states = service.store, [state.name for state in service.ledger.rules.states]
        position = rng.randint(0, service.ledger.progress.announced)
        while True:
            alarms = Alarms(route)
            alarms.load(store, position, states, describe)
            if not (page := store.output.after(position, 7)):
                break
            assert all(alarms.picks(alert, describe) for alert in page)
            position = rng.choice(page).seq
            alarms.saving(position)(store.deliveries)
        records = [one for one in standing(store) if "state" in one]
        ended = {interval(one) for one in records if one["end"] is not None}
        assert sorted(alarms.holding()) == sorted(set(map(interval, records)) - ended)
