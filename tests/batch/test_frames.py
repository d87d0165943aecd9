import pandas as pd

import chronicle

RULES = chronicle.compile("""
chronicle opened[?door] { meta { level = low }  event(open[door=?door, badge=?start], T) }
state ajar[?door] { initiated { event(open[door=?door], T) } terminated { event(shut[door=?door], T) } }
""")
BADGE = 2**60 + 1


def frame_at(time):
    return chronicle.recognize(
        RULES, [{"type": "open", "time": time, "door": "d", "badge": BADGE}], "oo"
    ).to_frame()


def test_dates_become_timestamps():
    opened, ajar = frame_at("2026-03-14T10:00:00.000000001+01:00").to_dict("records")
    moment = pd.Timestamp("2026-03-14T09:00:00.000000001Z")
    assert [opened[name] for name in ("chronicle", "time", "door", "?start", "meta.level")] == [
        "opened",
        moment,
        "d",
        BADGE,
        "low",
    ]
    assert [ajar[name] for name in ("state", "args", "start", "end")] == ["ajar", ["d"], moment, pd.NaT]


def test_numbers_stay_numbers():
    assert frame_at(7)["start"].tolist() == [7, 7]


def test_a_state_has_its_variables_and_meta_as_columns():
    rules = chronicle.compile("state late[?id] = ticket[id=?id].age > 3 meta { severity = high }")
    tickets = pd.DataFrame({"time": [1], "type": "ticket", "id": [BADGE], "age": [4], "owner": "ann"})
    joined = chronicle.recognize(rules, tickets, "oo").to_frame().merge(tickets, on="id")
    assert joined[["state", "id", "meta.severity", "owner"]].values.tolist() == [
        ["late", BADGE, "high", "ann"]
    ]


def test_no_results_have_the_same_columns():
    time = "2026-03-14T10:00:00Z"
    nothing, some = chronicle.recognize(RULES, [{"type": "shut", "time": time}]).to_frame(), frame_at(time)
    assert (len(nothing), list(nothing), nothing["time"].dtype) == (0, list(some), some["time"].dtype)
    assert set(chronicle.to_frame([], RULES)) >= {*some, "probability", "latest"}


def test_forecasts_make_a_frame_too():
    now, soon = "2026-03-14T10:00:00Z", "2026-03-14T11:00:00Z"
    likely = {"chronicle": "ajar", "args": ["d"], "time": now, "probability": 0.5, "interval": [now, soon]}
    frame = chronicle.to_frame([likely, likely | {"args": ["e"], "probability": 0, "interval": None}], RULES)
    assert frame[["door", "probability", "latest"]].values.tolist() == [
        ["d", 0.5, pd.Timestamp(soon)],
        ["e", 0, pd.NaT],
    ]
