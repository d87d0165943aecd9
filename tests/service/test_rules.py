"""Rules, tables and states on a running service."""

from datetime import UTC, datetime, timedelta

from .harness import PAIR, UNANSWERED, event

ON = "state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }"


def test_upload_list_and_remove(serve):
    server = serve()
    created = server.put("/chronicles/pair.crs", content=PAIR)
    assert created.status_code == 201
    assert [(c["name"], c["horizon"]) for c in created.json()["chronicles"]] == [("pair", 60)]
    assert server.put("/chronicles/pair", content="\ufeff" + PAIR.replace("\n", "\r\n")).status_code == 200
    server.upload(PAIR, "pair.crs")

    refused = server.put("/chronicles/pair.crs", content="chronicle pair {\n  evnt(a, T)\n}")
    assert refused.status_code == 422
    assert [(error["line"], error["column"]) for error in refused.json()["errors"]][-1] == (2, 3)
    assert server.put("/chronicles/pair.crs", content=b"chronicle \xff").status_code == 422
    assert server.get("/chronicles/pair.crs").text == PAIR

    server.upload(
        "chronicle twice[?k] { event(pair[?k], T) event(*[k=?k], U) U - T in [1, 5] }", "up/twice.crs"
    )
    assert [file["file"] for file in server.ok("GET", "/chronicles")["files"]] == ["pair.crs", "up/twice.crs"]
    assert server.delete("/chronicles/pair.crs").status_code == 409
    for file in ("up/twice.crs", "pair.crs"):
        assert server.delete(f"/chronicles/{file}").status_code == 204
    assert server.delete("/chronicles/pair.crs").status_code == server.get("/chronicles/x").status_code == 404
    assert server.send_events(event("a", 1, k=1), event("b", 2, k=1))["recognized"] == 0


def test_a_changed_rule_keeps_what_it_announced_and_what_is_open(serve):
    server = serve(rules=PAIR + UNANSWERED)
    server.send_events(event("a", 0, k="old"), event("b", 90, k="old"), event("ask", 95, k="asked"))
    server.send_events(event("a", 96, k="open"), event("a", 99, k="just"), event("b", 100, k="just"))
    assert server.upload(PAIR.replace("60", "120") + UNANSWERED)["recognized"] == 0
    [instance] = server.ok("GET", "/instances", params={"chronicle": "pair", "where": "k:open"})["instances"]
    assert (instance["events"], instance["deadline"]) == ([event("a", 96, k="open")], 216)
    server.restart()
    server.send_events(event("b", 200, k="open"))
    assert server.found() == [("pair", "just", 100), ("unanswered", "asked", 125), ("pair", "open", 200)]

    # The rule that stood at the time judges a late event.
    server.send_events(event("b", 70, k="old"), event("b", 50, k="old"))
    assert server.found(where="k:old") == [("pair", "old", 50)]
    assert server.upload(PAIR.replace("60", "121"), backfill=True)["recognized"] == 2
    assert len(server.standing()) == 6


def test_a_new_rule_reads_history_but_raises_no_stale_alert(serve):
    server = serve()
    server.send_events(event("a", 1, k=1), event("b", 2, k=1), event("tick", 365 * 86400))
    assert server.upload(PAIR)["recognized"] == 1

    now = datetime.now(UTC)
    times = [(now - timedelta(seconds=ago)).isoformat() for ago in (40, 30, 0)]
    server.send_events(*(event(type, time, k=2) for type, time in zip("aba", times, strict=True)))
    assert server.upload(PAIR.replace("pair", "couple"), "couple.crs")["recognized"] == 0


def test_backtests_install_nothing(serve):
    twice = "chronicle twice[?k] { event(pair[?k], T) event(pair[?k], U) U - T in [1, 9] }"
    server = serve(rules=PAIR + twice)
    server.send_events(event("a", 0, k=1), *(event("b", time, k=1) for time in (10, 30, 90, 200)))
    server.send_events(event("b", 40, k=1))
    server.ok("DELETE", "/events/3")

    def backtest(text, **params):
        answer = server.ok("POST", "/backtests", content=text, params=params)
        assert answer["recognized"] >= len(answer["recognitions"])
        return [one["time"] for one in answer["recognitions"]]

    assert backtest(PAIR.replace("60", "100")) == [10, 40, 90]
    assert backtest(PAIR.replace("60", "20")) == [10]
    assert backtest(PAIR.replace("60", "100"), since=20, limit=1) == [40]
    assert backtest(twice.replace("9]", "50]")) == [40]
    assert server.post("/backtests", content="chronicle {").json()["errors"][0]["line"] == 1
    assert server.found() == [("pair", 1, 10), ("pair", 1, 40)]
    assert len(server.ok("GET", "/chronicles")["files"]) == 1


def test_a_table_applies_from_the_watermark_on(serve):
    server, rule = (
        serve(),
        "chronicle seen[?h, ?o] { event(ping[host=?h], T) lookup(hosts[name=?h, owner=?o]) }",
    )
    assert "PUT /tables/hosts" in server.put("/chronicles/seen.crs", content=rule).json()["detail"]
    assert server.put("/tables/hosts", content="name,owner\nweb,ann\n").status_code == 201
    server.upload(rule)
    server.send_events(event("ping", 10, host="web"))
    server.clock(20)
    assert server.put("/tables/hosts", json=[{"name": "web", "owner": "bo"}]).status_code == 200
    assert server.put("/tables/hosts", json=[1]).status_code == 422
    server.restart()
    server.send_events(event("ping", 30, host="web"), event("ping", 15, host="web"))
    assert server.found() == [
        ("seen", "web", "ann", 10),
        ("seen", "web", "ann", 15),
        ("seen", "web", "bo", 30),
    ]
    assert server.ok("GET", "/tables") == {"tables": [{"name": "hosts", "rows": 1}]}
    assert server.delete("/tables/hosts").status_code == 409


def test_states_now_and_then(serve):
    server = serve(rules=ON)
    server.send_events(event("up", 10, k=1), event("down", 20, k=1), event("up", 15, k=2))
    server.clock(100)

    def states(**params):
        return [
            (*one["args"], one["start"], one["end"])
            for one in server.ok("GET", "/states", params=params)["states"]
        ]

    assert states() == states(at=20) == [(2, 15, None)]
    assert states(at=15) == states(since=0) == [(1, 10, 20), (2, 15, None)]
    assert (states(at=10), states(at=9), states(at=15, state="off")) == ([(1, 10, 20)], [], [])
    assert [kind for _, kind, _ in server.announcements()] == ["started", "started", "ended"]
    server.send_events(event("down", 12, k=1))
    assert (states(at=15), states(at=11)) == ([(2, 15, None)], [(1, 10, 12)])
    assert [(kind, one["end"]) for _, kind, one in server.announcements()[3:]] == [
        ("retracted", 20),
        ("ended", 12),
    ]
    assert server.recognitions() == []

    # No subscriber is left believing in a state that the rules no longer have.
    server.upload(
        ON.replace("event(up", "event(down").replace("terminated { event(down", "terminated { event(x")
    )
    assert [(kind, *one["args"]) for _, kind, one in server.announcements()[5:]] == [
        ("ended", 2),
        ("started", 1),
    ]
    assert (states(), states(at=99)) == ([(1, 100, None)], [(2, 15, 100)])


def test_a_state_that_a_table_ends_and_brings_back_is_announced_again(serve):
    server = serve()
    server.put("/tables/watched", json=[{"k": 1}, {"k": 2}])
    waiting = UNANSWERED.replace("[?k] {", "[?k](T) {")  # its open instance must come through each change
    server.upload(ON.replace("T) } t", "T) lookup(watched[k=?k]) } t") + waiting)
    server.send_events(event("up", 1, k=1), event("up", 2, k=2), event("ask", 5, k=1))
    for time, keys in ((10, [2]), (20, [1, 2])):
        server.clock(time)
        server.ok("PUT", "/tables/watched", json=[{"k": k} for k in keys])
    for junk in ("", "k,noteone,x", "<html>", "key\n1\n"):
        assert server.put("/tables/watched", content=junk).status_code == 422
    assert server.put("/chronicles/rules.crs", content="// stripped of breaks" + ON).status_code == 422
    server.restart()
    server.send_events(event("down", 30, k=1), event("reply", 6, k=1))
    server.clock(50)
    told = [(*one["args"], one["start"], one["end"]) for _, _, one in server.announcements()]
    assert told == [(1, 1, None), (2, 2, None), (1, 1, 10), (1, 20, None), (1, 20, 30)]


def test_an_exploding_chronicle_is_suspended_and_a_corrected_one_catches_up(serve):
    wild = "chronicle wild { event(x, T0) event(x, T1) event(x, T2) event(x, T3)"
    wild += " T0 < T1 < T2 < T3  T3 - T0 <= 900 }"
    server = serve("--budget", 0.01, rules=PAIR + wild)
    server.send_events(*(event("x", time) for time in range(600)))
    assert server.send_events(event("a", 700, k=1), event("b", 701, k=1))["recognized"] == 1
    server.restart()
    health = server.ok("GET", "/health")
    assert (health["status"], list(health["suspended"])) == ("degraded", ["wild"])
    assert server.metrics()['chronicle_suspended{chronicle="wild"}'] == 1
    server.upload(PAIR + "chronicle wild { event(x, T) occurs(4, oo, x, (T - 900, through T)) cooldown 500 }")
    assert server.ok("GET", "/health")["status"] == "ok"
    assert [one["time"] for one in server.recognitions(chronicle="wild") if len(one["events"]) == 1] == [
        3,
        503,
    ]


def test_a_restart_takes_changed_files_and_undoes_no_upload(serve, tmp_path):
    folder = tmp_path / "rules"
    folder.mkdir()
    for name, text in {"pair": PAIR, "asks": UNANSWERED, "on": ON}.items():
        (folder / f"{name}.crs").write_text(text)
    server = serve(folder)
    server.upload(PAIR.replace("60", "70"), "pair.crs")
    (folder / "asks.crs").write_text(UNANSWERED.replace("30", "40"))
    (folder / "on.crs").unlink()
    server.restart()
    listed = server.ok("GET", "/chronicles")
    assert {one["name"]: one["horizon"] for one in listed["chronicles"]} == {"pair": 70, "unanswered": 40}
    assert len(listed["files"]) == 2


def test_a_rule_uploaded_later_reads_a_column_in_another_letter_case(serve):
    server = serve()
    server.ok("POST", "/events", content="Type,Time,K\na,1,x\nb,2,x\n")
    assert server.upload(PAIR)["recognized"] == 1


def test_a_late_row_matches_a_later_rule_in_any_letter_case(serve):
    server = serve()
    for rows in ("100,ask,1", "10,ask,2"):
        server.ok("POST", "/events", content=f"Time,Type,K\n{rows}\n")
    server.upload(UNANSWERED)
    server.clock(200)
    assert server.found() == [("unanswered", 2, 40), ("unanswered", 1, 130)]
